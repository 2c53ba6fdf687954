#include "code/function.h"

#include <string.h>

#include "base/alloc.h"
#include "code/script.h"

struct function *function_create(const char *name, const char *file, uint32_t line, const char *module)
{
	return function_create_with_signature(name, NULL, file, line, module);
}

struct function *function_create_with_signature(const char *name, const char *signature, const char *file,
						uint32_t line, const char *module)
{
	const char *texts[] = { name, file ?: "", module ?: "", signature ?: "" };
	size_t lengths[ARRAY_SIZE(texts)], size = sizeof(struct function);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		lengths[i] = strnlen(texts[i], FUNCTION_MAX_TEXT);
		size += lengths[i] + 1;
	}

	// One block holds the strings too: a JIT can announce millions of functions.
	struct function *function = xcalloc(1, size);
	char *room = (char *)(function + 1);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		bool is_cut = texts[i][lengths[i]];
		texts[i] = memcpy(room, texts[i], lengths[i]);
		room += lengths[i] + 1;
		if (is_cut)
			memset(room - sizeof("..."), '.', strlen("..."));
	}
	shared_init(&function->shared);
	function->name = texts[0];
	function->file = texts[1];
	function->module = texts[2];
	function->signature = texts[3];
	function->line = line;
	return function;
}

bool function_names_match(const struct function *a, const struct function *b)
{
	return strcmp(a->name, b->name) == 0 && strcmp(a->signature, b->signature) == 0;
}

void function_drop(struct function *function)
{
	if (!function || !shared_drop(&function->shared))
		return;
	script_function_destroy(function->in_script);
	free(function);
}
