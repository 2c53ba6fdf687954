#include "function_count.h"

#include <stdio.h>
#include <string.h>

#include "code/function.h"

static size_t functions_made, functions_freed;

static bool is_churning(const struct function *function)
{
	return strstr(function->name, "kind");
}

static struct function *count_made(struct function *function)
{
	functions_made += is_churning(function);
	return function;
}

/* The linker puts these in the place of the real ones. */
__typeof__(function_create) __wrap_function_create;
__typeof__(function_create_with_signature) __real_function_create_with_signature,
	__wrap_function_create_with_signature;
__typeof__(function_drop) __real_function_drop, __wrap_function_drop;

struct function *__wrap_function_create_with_signature(const char *name, const char *signature,
						       const char *file, uint32_t line, const char *module)
{
	return count_made(__real_function_create_with_signature(name, signature, file, line, module));
}

struct function *__wrap_function_create(const char *name, const char *file, uint32_t line, const char *module)
{
	return __wrap_function_create_with_signature(name, NULL, file, line, module);
}

void __wrap_function_drop(struct function *function)
{
	functions_freed += function && function->shared.holders == 1 && is_churning(function);
	__real_function_drop(function);
}

void function_count_print(void)
{
	fprintf(stderr, "%zu of %zu functions are left\n", functions_made - functions_freed, functions_made);
}
