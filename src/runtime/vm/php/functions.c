#include "runtime/vm/php/functions.h"

#include "base/hash.h"
#include "base/text.h"
#include "code/cache_policies.h"

enum { MAX_FUNCTIONS = 1 << 16 };

/* The code of an eval is said to be in "FILE(LINE) : eval()'d code". */
#define EVAL_SUFFIX ") : eval()'d code"

/* What a function says. One that is internal has no file, and the code of a file or an eval has no name. */
struct function_text {
	char *name, *class_name, *file;
	uint32_t line;
};

static void function_text_deinit(struct function_text *text)
{
	free(text->name);
	free(text->class_name);
	free(text->file);
}

/* The allocator links a freed string into a list by the bytes that held its type. */
static bool read_string(const struct php_vm *vm, uint64_t string, char **text_out)
{
	if ((PHP_U32(vm, string, string_type) & ~vm->layout.string_flags) != vm->layout.type_string)
		return false;
	*text_out = memory_copy(vm->memory, string + vm->layout.string_text,
				MIN(PHP_WORD(vm, string, string_length), FUNCTION_MAX_TEXT + 1));
	return *text_out;
}

static bool read_text(const struct php_vm *vm, uint64_t function, struct function_text *text)
{
	uint64_t name = PHP_WORD(vm, function, function_name), class = PHP_WORD(vm, function, function_class);
	if (name && (!read_string(vm, name, &text->name) || !*text->name ||
		     (class && !read_string(vm, PHP_WORD(vm, class, class_name), &text->class_name))))
		return false;

	uint8_t type = PHP_U8(vm, function, function_type);
	if (type != vm->layout.type_user && type != vm->layout.type_eval)
		return name && type == vm->layout.type_internal;
	text->line = PHP_U32(vm, function, function_line);
	return read_string(vm, PHP_WORD(vm, function, function_file), &text->file);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return text ? hash_bytes(text, strlen(text), seed) : seed + 1;
}

static uint64_t stamp_of(const struct function_text *text)
{
	return hash_text(text->name, hash_text(text->class_name, hash_text(text->file, text->line)));
}

uint64_t php_function_stamp(const struct php_vm *vm, uint64_t remote_addr)
{
	CLEANUP(function_text_deinit) struct function_text text = { 0 };
	return read_text(vm, remote_addr, &text) ? stamp_of(&text) : 0;
}

/* Such as "cart.php:12". What an eval made goes by the place of the eval. */
static char *place_of(const struct function_text *text)
{
	const char *base = path_base(text->file), *end = strstr(base, EVAL_SUFFIX);
	const char *open = end ? memrchr(base, '(', (size_t)(end - base)) : NULL;
	return open ? xasprintf("%.*s:%.*s", (int)(open - base), base, (int)(end - open - 1), open + 1)
		    : xasprintf("%s:%u", base, text->line);
}

/* Closures are "Space\{closure}" until 8.3, and then "{closure:Cart::total():12}" or with a path. */
static char *name_of(const struct function_text *text)
{
	if (text->name && (!text->file || !strstr(text->name, "{closure")))
		return text->class_name ? xasprintf("%s::%s", text->class_name, text->name)
					: xstrdup(text->name);
	if (!text->name && !text_ends_with(text->file, EVAL_SUFFIX))
		return xasprintf("{main} %s", path_base(text->file));
	AUTO_FREE char *place = place_of(text);
	return xasprintf("%s %s", text->name ? "{closure}" : "{eval}", place);
}

struct function *php_function_find(struct php_functions *functions, const struct php_vm *vm,
				   uint64_t remote_addr, uint64_t stamp)
{
	struct function *function = cache_get(&functions->by_stamp, stamp);
	CLEANUP(function_text_deinit) struct function_text text = { 0 };
	if (function || !stamp || !read_text(vm, remote_addr, &text) || stamp_of(&text) != stamp)
		return function;

	if (cache_count(&functions->by_stamp) == MAX_FUNCTIONS)
		php_functions_deinit(functions);
	AUTO_FREE char *name = name_of(&text);
	return cache_insert(&functions->by_stamp, stamp)->pointer =
		       function_create(name, text.file, text.line, NULL);
}

void php_functions_expire(struct php_functions *functions, uint64_t now_ns)
{
	cache_expire(&functions->by_stamp, &cache_of_functions, now_ns);
}

void php_functions_deinit(struct php_functions *functions)
{
	cache_clear(&functions->by_stamp, &cache_of_functions);
}

bool php_function_is_traced(const struct php_vm *vm, uint64_t remote_addr)
{
	uint64_t index = memory_u32(vm->memory, vm->info_index);
	uint64_t info = PHP_WORD(vm, remote_addr + index * sizeof(uint64_t), function_extensions);
	return info && PHP_U32(vm, info, info_flags) & vm->layout.flag_traced;
}
