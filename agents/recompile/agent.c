/*
 * Discards the compiled code of some methods, for `record --recompile`. It links with nothing, so that it
 * loads beside any libc, and keeps no state, thread or hook. docs/recompile.md says why it does not
 * retransform their classes.
 */
#include <jvmti.h>
#include <stdbool.h>

#include "runtime/vm/hotspot/recompile/agent_request.h"

enum { ACC_STATIC = 8, SPARE_REFERENCES = 16 };

/* HotSpot's WhiteBox.deoptimizeMethod, which ignores its receiver. */
typedef jint deoptimize_fn(JNIEnv *jni, jobject receiver, jobject method, jboolean is_osr);

struct request {
	JNIEnv *jni;
	jvmtiEnv *jvmti;
	deoptimize_fn *deoptimize;
	struct agent_method methods[AGENT_MAX_METHODS];
	int count;
};

static uint32_t take_word(const char **text)
{
	uint32_t word = 0;
	for (int i = 0; i < AGENT_WORD_DIGITS && **text; i++, ++*text)
		word = word << 4 | (uint32_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	return word;
}

static bool parse(const char *text, struct request *request)
{
	if (!text || take_word(&text) != AGENT_VERSION)
		return false;
	uint64_t high = take_word(&text);
	request->deoptimize = (deoptimize_fn *)(high << 32 | take_word(&text));
	for (request->count = 0; *text && request->count < AGENT_MAX_METHODS; request->count++) {
		request->methods[request->count].class_hash = take_word(&text);
		request->methods[request->count].own_hash = take_word(&text);
	}
	return request->count > 0;
}

static void deallocate(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

static void deoptimize(const struct request *request, jclass class, jmethodID id, bool loops)
{
	JNIEnv *jni = request->jni;
	jint modifiers = 0;
	(*request->jvmti)->GetMethodModifiers(request->jvmti, id, &modifiers);

	// This throws if a type in the signature cannot be loaded, and the method then stays as it is.
	jobject method = (*jni)->ToReflectedMethod(jni, class, id, (modifiers & ACC_STATIC) != 0);
	if (method)
		request->deoptimize(jni, NULL, method, loops);
	(*jni)->ExceptionClear(jni);
	(*jni)->DeleteLocalRef(jni, method);
}

static void visit_method(const struct request *request, jclass class, uint32_t class_hash, jmethodID id)
{
	jvmtiEnv *jvmti = request->jvmti;
	char *name, *signature;
	if ((*jvmti)->GetMethodName(jvmti, id, &name, &signature, NULL) != JVMTI_ERROR_NONE)
		return;
	uint32_t hash = agent_hash_method(name, signature);
	deallocate(jvmti, name);
	deallocate(jvmti, signature);
	for (int i = 0; i < request->count; i++) {
		const struct agent_method *wanted = &request->methods[i];
		if (wanted->class_hash == class_hash && (wanted->own_hash & ~AGENT_LOOP_BIT) == hash)
			deoptimize(request, class, id, wanted->own_hash & AGENT_LOOP_BIT);
	}
}

static bool wants_class(const struct request *request, uint32_t hash)
{
	for (int i = 0; i < request->count; i++) {
		if (request->methods[i].class_hash == hash)
			return true;
	}
	return false;
}

static void visit_class(const struct request *request, jclass class)
{
	jvmtiEnv *jvmti = request->jvmti;
	char *signature;
	if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
		return;
	uint32_t hash = agent_hash_class(signature + 1); // After the 'L'.
	deallocate(jvmti, signature);

	// The JVM would first initialize any other class, or wait for the thread that does.
	jint status, count;
	jmethodID *ids;
	if (!wants_class(request, hash) ||
	    (*jvmti)->GetClassStatus(jvmti, class, &status) != JVMTI_ERROR_NONE ||
	    !(status & JVMTI_CLASS_STATUS_INITIALIZED) ||
	    (*jvmti)->GetClassMethods(jvmti, class, &count, &ids) != JVMTI_ERROR_NONE)
		return;
	for (jint i = 0; i < count; i++)
		visit_method(request, class, hash, ids[i]);
	deallocate(jvmti, ids);
}

static jint visit_classes(const struct request *request)
{
	JNIEnv *jni = request->jni;
	jint count;
	jclass *classes;
	if ((*request->jvmti)->GetLoadedClasses(request->jvmti, &count, &classes) != JVMTI_ERROR_NONE)
		return JNI_ERR;

	// Or -Xcheck:jni would warn of all those references.
	(*jni)->EnsureLocalCapacity(jni, count + SPARE_REFERENCES);
	(*jni)->ExceptionClear(jni);
	for (jint i = 0; i < count; i++)
		visit_class(request, classes[i]);
	deallocate(request->jvmti, classes);
	return JNI_OK;
}

/* The JVM frees the local references when this returns. */
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	struct request request;
	if (!parse(options, &request) ||
	    (*vm)->GetEnv(vm, (void **)&request.jni, JNI_VERSION_1_6) != JNI_OK ||
	    (*vm)->GetEnv(vm, (void **)&request.jvmti, JVMTI_VERSION_1_0) != JNI_OK)
		return JNI_ERR;
	jint result = visit_classes(&request);
	(*request.jvmti)->DisposeEnvironment(request.jvmti);
	return result;
}
