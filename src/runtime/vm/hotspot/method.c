#include "runtime/vm/hotspot/method.h"

#include "runtime/vm/hotspot/names.h"
#include "runtime/vm/hotspot/signature.h"

enum {
	HAS_LINE_TABLE = 1, // Of a ConstMethod's flags.
	CLASS_LOADED = 1, // The last state before a class is linked.
	MAX_LINE_TABLE = 256 << 10,
	LINE_TABLE_END = 0,
	LINE_LONG_FORM = 0xff,
	LINE_SHORT_BITS = 3, // The short form is one byte: the step in bci above the step in line.
};

/* JDK 21 moved these bits from the access flags to a word before the intrinsic's id, which is not described.
 */
enum {
	ACCESS_NOT_C2_COMPILABLE = 1 << 25,
	ACCESS_NOT_C1_COMPILABLE = 1 << 26,
	FIRST_JDK_WITH_STATUS = 21,
	LAST_JDK_WITH_KNOWN_STATUS = 27,
	STATUS_NOT_C2_COMPILABLE = 1 << 8,
	STATUS_NOT_C1_COMPILABLE = 1 << 9,
};

static void hotspot_method_destroy(struct hotspot_method *method)
{
	if (!method)
		return;
	function_drop(method->function);
	vec_free(&method->lines);
	free(method);
}
DEFINE_SCOPED(hotspot_method);

static uint32_t unpack_signed(const struct hotspot_vm *vm, struct cursor *stream)
{
	uint32_t value = hotspot_layout_unpack(&vm->layout, stream);
	return value >> 1 ^ -(value & 1);
}

static int compare_bci(const void *a, const void *b)
{
	return COMPARE(((const struct line_start *)a)->bci, ((const struct line_start *)b)->bci);
}

/* The table follows the bytecodes. @return The lowest line, or 0. */
static uint32_t read_lines(const struct hotspot_vm *vm, uint64_t body, struct hotspot_method *method)
{
	uint64_t start = method->bytecodes + method->bytecode_size;
	uint64_t end = body + VM_GET(vm, body, body_words) * WORD;
	if (!(VM_GET(vm, body, body_flags) & HAS_LINE_TABLE) || end <= start)
		return 0;
	size_t size = MIN(end - start, MAX_LINE_TABLE);
	AUTO_FREE uint8_t *bytes = memory_copy(vm->memory, start, size);
	struct cursor table = cursor_over(bytes, bytes ? size : 0);

	struct line_start at = { 0 };
	uint32_t lowest = 0;
	for (uint8_t step; (step = cursor_u8(&table)) != LINE_TABLE_END;) {
		bool is_long = step == LINE_LONG_FORM;
		at.bci += is_long ? unpack_signed(vm, &table) : step >> LINE_SHORT_BITS;
		at.line += is_long ? unpack_signed(vm, &table) : step & ((1u << LINE_SHORT_BITS) - 1);
		vec_push(&method->lines, at);
		lowest = lowest ? MIN(lowest, at.line) : at.line;
	}
	vec_sort(&method->lines, compare_bci);
	return lowest;
}

/* A redefined class has a new pool, while its old methods run on with the old one. */
static bool is_class(const struct hotspot_vm *vm, uint64_t class)
{
	return class && VM_GET(vm, VM_GET(vm, class, class_pool), pool_class) == class;
}

/* A redefinition parses the new version as a class of its own, which is never linked. */
static bool has_yet_to_run(const struct hotspot_vm *vm, uint64_t class)
{
	return vm->redefinitions.count && vm->layout.class_state.exists &&
	       (uint8_t)VM_GET(vm, class, class_state) <= CLASS_LOADED;
}

static struct hotspot_method *method_read(const struct hotspot_vm *vm, uint64_t address)
{
	uint64_t body = address % WORD ? 0 : VM_GET(vm, address, method_body);
	uint64_t pool = VM_GET(vm, body, body_pool), class = VM_GET(vm, pool, pool_class);
	if (!is_class(vm, class) || has_yet_to_run(vm, class))
		return NULL;
	AUTO_FREE char *class_name = hotspot_symbol(vm, VM_GET(vm, class, class_name));
	AUTO_FREE char *own_name = hotspot_pool_symbol(vm, pool, VM_GET(vm, body, body_name));
	if (!class_name || !own_name)
		return NULL;
	uint64_t file_index = VM_GET(vm, pool, pool_source_file) ?: VM_GET(vm, class, class_source_file);
	AUTO_FREE char *file = hotspot_pool_symbol(vm, pool, file_index);
	AUTO_FREE char *path = file ? hotspot_source_path(class_name, file) : NULL;
	AUTO_FREE char *name = hotspot_method_name(class_name, own_name);
	AUTO_FREE char *signature = hotspot_signature(vm, body, class_name);

	struct hotspot_method *method = NEW(struct hotspot_method);
	method->pool = pool;
	method->bytecodes = body + vm->layout.body_size;
	method->bytecode_size = VM_GET(vm, body, body_code_size);
	method->function =
		function_create_with_signature(name, signature, path, read_lines(vm, body, method), NULL);
	return method;
}

/* A class that replaces another can have all the same addresses, so only the names tell them apart. */
static bool is_same(const struct hotspot_method *a, const struct hotspot_method *b)
{
	return a->pool == b->pool && a->bytecodes == b->bytecodes && a->bytecode_size == b->bytecode_size &&
	       a->function->line == b->function->line && function_names_match(a->function, b->function);
}

/* For a method that has been found gone, with or without another in its place. */
static bool lasted_until(struct hotspot_vm *vm, const struct hotspot_method *method, bool is_replaced,
			 uint64_t time_ns)
{
	uint64_t redefinitions = vm->redefinitions.count - method->redefinitions;
	if (redefinitions > 1 || (redefinitions && is_replaced))
		return false;
	return (redefinitions && method->validity.checked_ns > vm->collections.noticed_ns) ||
	       hotspot_validity_lasted_until(&method->validity, &vm->collections, time_ns);
}

static bool needs_no_check(const struct hotspot_vm *vm, const struct hotspot_method *method, uint64_t time_ns)
{
	// Without redefinitions, only unloading frees a method.
	bool every_free_shows = vm->collections.young_free_nothing && !method->redefinitions;
	return hotspot_validity_checked_this_batch(&method->validity, &vm->collections) ||
	       (hotspot_validity_is_undisturbed(&method->validity, &vm->collections) &&
		(every_free_shows || hotspot_validity_is_fresh(&method->validity, time_ns)));
}

static struct hotspot_method *look_up(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns,
				      bool may_be_gone)
{
	struct hotspot_collections *collections = &vm->collections;
	uint64_t redefinitions = hotspot_redefinitions_before_batch(vm);
	struct hotspot_method *cached = map_get(&vm->methods, address);
	if (cached && cached->redefinitions == redefinitions && needs_no_check(vm, cached, time_ns))
		return cached;

	SCOPED(hotspot_method) present = method_read(vm, address);
	if (cached && present && is_same(cached, present)) {
		hotspot_validity_confirm(&cached->validity, collections, time_ns);
		cached->redefinitions = redefinitions;
		return cached;
	}
	hotspot_redefinitions_poll(vm);
	if (cached && lasted_until(vm, cached, present, time_ns) && may_be_gone)
		return cached;
	hotspot_method_destroy(map_remove(&vm->methods, address));
	if (!present)
		return NULL;
	// What was read while a collection began may be part old and part new.
	if (hotspot_collections_poll(collections)) {
		hotspot_method_destroy(present);
		present = method_read(vm, address);
		if (!present || hotspot_collections_poll(collections))
			return NULL;
		hotspot_redefinitions_poll(vm);
	}
	present->validity = hotspot_validity_begin(collections, time_ns);
	present->validity.from_ns = MAX(present->validity.from_ns, vm->redefinitions.last_but_one_ns);
	present->redefinitions = redefinitions;
	map_insert(&vm->methods, address)->pointer = present;
	return TAKE(present);
}

const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns)
{
	struct hotspot_method *method = look_up(vm, address, time_ns, true);
	if (!method || time_ns < method->validity.from_ns)
		return NULL;
	method->validity.used_ns = time_ns;
	return method;
}

const struct hotspot_method *hotspot_method_now(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns)
{
	return look_up(vm, address, time_ns, false);
}

uint32_t hotspot_method_line(const struct hotspot_method *method, uint32_t bci)
{
	size_t before = vec_partition_point(&method->lines, start, start->bci <= bci);
	return before ? method->lines.items[before - 1].line : 0;
}

struct hotspot_bans hotspot_method_bans(const struct hotspot_vm *vm, uint64_t address)
{
	const struct hotspot_layout *layout = &vm->layout;
	if (layout->jdk < FIRST_JDK_WITH_STATUS) {
		uint32_t access = VM_GET(vm, address, method_access);
		return (struct hotspot_bans){ access & ACCESS_NOT_C1_COMPILABLE,
					      access & ACCESS_NOT_C2_COMPILABLE };
	}
	uint32_t status = 0;
	if (layout->jdk <= LAST_JDK_WITH_KNOWN_STATUS && layout->method_intrinsic.exists)
		status = memory_u32(vm->memory, address + layout->method_intrinsic.offset - sizeof(status));
	return (struct hotspot_bans){ status & STATUS_NOT_C1_COMPILABLE, status & STATUS_NOT_C2_COMPILABLE };
}

void hotspot_methods_expire(struct hotspot_vm *vm, uint64_t now_ns)
{
	struct map kept = { 0 };
	map_for_each(entry, &vm->methods) {
		struct hotspot_method *method = entry->pointer;
		if (hotspot_validity_is_idle(&method->validity, now_ns))
			hotspot_method_destroy(method);
		else
			map_insert(&kept, map_key(entry))->pointer = method;
	}
	map_deinit(&vm->methods);
	vm->methods = kept;
}
