/* The native methods of Shapes.java. It declares the little of JNI that it uses, so that it needs no JDK. */

enum { GET_STATIC_METHOD_ID = 113, CALL_STATIC_VOID_METHOD = 141 };

typedef void **const *jni_env;

void call_back(jni_env env, void *class);
void Java_Shapes_throughC(jni_env env, void *class);

__attribute__((noinline)) void call_back(jni_env env, void *class)
{
	void *(*find)(jni_env, void *, const char *, const char *) = (*env)[GET_STATIC_METHOD_ID];
	void (*call)(jni_env, void *, void *, ...) = (*env)[CALL_STATIC_VOID_METHOD];
	call(env, class, find(env, class, "calledBack", "()V"));
}

void Java_Shapes_throughC(jni_env env, void *class)
{
	call_back(env, class);
}

/* No unwind data, no frame pointer, and a return address that is not on the stack as such. */
__asm__(".text\n"
	".globl Java_Shapes_throughOpaqueCode\n"
	".type Java_Shapes_throughOpaqueCode, @function\n"
	"Java_Shapes_throughOpaqueCode:\n"
	"	notq (%rsp)\n"
	"	push %rbp\n"
	"	xor %ebp, %ebp\n"
	"	call call_back@PLT\n"
	"	pop %rbp\n"
	"	notq (%rsp)\n"
	"	ret\n"
	".size Java_Shapes_throughOpaqueCode, . - Java_Shapes_throughOpaqueCode\n");
