#include "runtime/vm/python/qualified_names.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtime/vm/python/dicts.h"
#include "runtime/vm/python/objects.h"

enum { WORD = sizeof(uint64_t), MAX_CODES = 1 << 16, MAX_STACK_SLOTS = 32, MAX_BASES = 64, MAX_CELLS = 8 };

/* A function that only C code calls may never be found, and must not cost a search each time. */
enum { SEARCHES_AT_FIRST = 4, CAPTURES_PER_SEARCH = 64 };

/* A bound method, static or class method, property, partial or map has its functions in its first fields. */
enum { WRAPPER_FIELDS = 3 };

enum { CODE_IS_NESTED = 0x10, METATYPE_BIT = 31 };

struct name_search {
	struct python_qualifier *qualifier;
	const struct python_vm *vm;
	uint64_t code;
};

/* The searches look at stale slots and at fields that may be no pointers, so this alone decides. */
static uint64_t if_function(const struct name_search *search, uint64_t object)
{
	return object && object % WORD == 0 &&
			       PYTHON_WORD(search->vm, object, function_code) == search->code &&
			       python_is_a(search->vm, object, "function", &search->qualifier->function_type)
		       ? object
		       : 0;
}

static uint64_t field_of(const struct python_vm *vm, uint64_t object, uint64_t index)
{
	return PYTHON_WORD(vm, object + index * WORD, object_size);
}

static uint64_t in_wrapper(const struct name_search *search, uint64_t object)
{
	uint64_t function = 0;
	for (unsigned i = 0; object && i < WRAPPER_FIELDS && !function; i++)
		function = if_function(search, field_of(search->vm, object, i));
	return function;
}

static uint64_t on_stack_of(const struct name_search *search, uint64_t frame,
			    uint64_t (*look)(const struct name_search *, uint64_t object))
{
	const struct python_vm *vm = search->vm;
	uint64_t stack = frame ? PYTHON_WORD(vm, frame, frame_stack) : 0, function = 0;
	uint64_t size = stack ? PYTHON_U32(vm, PYTHON_WORD(vm, frame, frame_code), code_stack_size) : 0;
	for (uint64_t i = 0; i < MIN(size, MAX_STACK_SLOTS) && !function; i++)
		function = look(search, memory_u64(vm->memory, stack + i * WORD));
	return function;
}

static uint64_t in_bases(const struct name_search *search, uint64_t type)
{
	const struct python_vm *vm = search->vm;
	uint64_t bases = PYTHON_WORD(vm, type, type_mro), name = PYTHON_WORD(vm, search->code, code_name);
	uint64_t count = field_of(vm, bases, 0), function = 0;

	// The last is `object`.
	for (uint64_t i = 0; i + 1 < MIN(count, MAX_BASES) && !function; i++) {
		uint64_t base = PYTHON_WORD(vm, bases + i * WORD, tuple_items);
		uint64_t member = python_dict_by_object(vm, PYTHON_WORD(vm, base, type_dict), name);
		function = if_function(search, member) ?: in_wrapper(search, member);
	}
	return function;
}

static uint64_t in_class_of(const struct name_search *search, uint64_t object)
{
	uint64_t type = PYTHON_WORD(search->vm, object, object_type);
	bool is_class = PYTHON_WORD(search->vm, type, type_flags) >> METATYPE_BIT & 1;
	return (is_class ? in_bases(search, object) : 0) ?: in_bases(search, type);
}

/* An argument that an inner function uses has moved to a cell. Those come last before the stack. */
static uint64_t by_first_argument(const struct name_search *search, uint64_t frame)
{
	const struct python_vm *vm = search->vm;
	uint64_t argument = PYTHON_WORD(vm, frame, frame_locals), function = 0;
	if (argument)
		return in_class_of(search, argument);
	for (uint64_t i = 1; i <= MAX_CELLS && !function; i++) {
		uint64_t cell = memory_u64(vm->memory, PYTHON_WORD(vm, frame, frame_stack) - i * WORD);
		if (!python_is_a(vm, cell, "cell", &search->qualifier->cell_type))
			break;
		function = in_class_of(search, field_of(vm, cell, 0));
	}
	return function;
}

static uint64_t find_function(const struct name_search *search, uint64_t frame, uint64_t key)
{
	struct python_qualifier *qualifier = search->qualifier;
	const struct map_entry *last = cache_find(&qualifier->functions, key);
	if (last && if_function(search, last->value))
		return last->value;

	if (cache_count(&qualifier->functions) + cache_count(&qualifier->vain_searches) >= MAX_CODES)
		python_qualifier_deinit(qualifier);
	uint64_t misses = cache_insert(&qualifier->vain_searches, key)->value++;
	if (misses >= SEARCHES_AT_FIRST && misses % CAPTURES_PER_SEARCH)
		return 0;
	uint64_t caller = PYTHON_WORD(search->vm, frame, frame_previous);
	uint64_t function = on_stack_of(search, caller, if_function)
				    ?: by_first_argument(search, frame)
				    ?: on_stack_of(search, caller, in_wrapper);
	if (function) {
		cache_remove(&qualifier->vain_searches, key);
		cache_insert(&qualifier->functions, key)->value = function;
	}
	return function;
}

/* A function's name can be changed, and functools.wraps gives it that of another. */
static bool is_own_name(const char *qualified, const char *name, bool is_nested)
{
	const char *dot = strrchr(qualified, '.');
	return dot && strcmp(dot + 1, name) == 0 && is_nested == (bool)strchr(qualified, '<');
}

void python_qualify_name(struct python_qualifier *qualifier, const struct python_vm *vm,
			 const struct python_frame *frame, uint64_t stamp, char **name)
{
	if (strcmp(*name, "<module>") == 0)
		return;
	uint64_t generator = PYTHON_WORD(vm, frame->remote_addr, frame_generator), string = 0;
	if (generator) {
		string = PYTHON_WORD(vm, generator, generator_name);
	} else {
		uint64_t function =
			find_function(&(struct name_search){ qualifier, vm, frame->code }, frame->remote_addr,
				      hash_bytes(&frame->code, sizeof(frame->code), stamp));
		string = function ? PYTHON_WORD(vm, function, function_name) : 0;
	}
	AUTO_FREE char *qualified = string ? python_string(vm, string) : NULL;
	if (qualified &&
	    is_own_name(qualified, *name, PYTHON_U32(vm, frame->code, code_flags) & CODE_IS_NESTED)) {
		free(*name);
		*name = TAKE(qualified);
	}
}

void python_qualifier_expire(struct python_qualifier *qualifier, uint64_t now_ns)
{
	cache_expire(&qualifier->functions, &cache_of_costly_values, now_ns);
	cache_expire(&qualifier->vain_searches, &cache_of_values, now_ns);
}

void python_qualifier_deinit(struct python_qualifier *qualifier)
{
	cache_clear(&qualifier->functions, &cache_of_costly_values);
	cache_clear(&qualifier->vain_searches, &cache_of_values);
}
