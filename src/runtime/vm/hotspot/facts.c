#include "runtime/vm/hotspot/facts.h"

#include "arch/insn.h"
#include "runtime/vm/hotspot/bytecode.h"
#include "runtime/vm/hotspot/method.h"

enum {
	MIN_STRAY_COUNT = 5,
	MIN_STRAY_PERCENT = 25, // Of the positions. A stray call has 30 to 45%, others under 20%.
};

struct fact_reader {
	struct hotspot_vm *vm;
	struct hotspot_blob *blob;
	struct hotspot_debug_info *info;
	uint64_t time_ns;
	VEC(const struct hotspot_position *) safepoints;
};

static void add_fact(struct fact_reader *reader, enum code_fact_kind kind, uint32_t offset, uint32_t value)
{
	vec_push(&reader->blob->code->facts, (struct code_fact){ kind, offset, value });
}

/* Each safepoint has an oop map, so any further position comes from DebugNonSafepoints. */
static void find_safepoints(struct fact_reader *reader)
{
	const struct hotspot_vm *vm = reader->vm;
	uint64_t maps = VM_GET(vm, reader->blob->address, blob_oop_maps),
		 left = VM_GET(vm, maps, oop_map_count);
	bool coarse = reader->blob->code->coarse = reader->info->positions.count <= left;
	uint64_t entry = maps + vm->layout.oop_map_set_size;
	vec_for_each(position, &reader->info->positions) {
		for (; !coarse && left && vm->layout.oop_map_pc.exists; left--) {
			if (VM_GET(vm, entry, oop_map_pc) >= position->offset)
				break;
			entry += vm->layout.oop_map_entry_size;
		}
		if (position->scope != NO_SCOPE &&
		    (coarse || (left && VM_GET(vm, entry, oop_map_pc) == position->offset)))
			vec_push(&reader->safepoints, position);
	}
}

static bool follows_trap(const struct fact_reader *reader, uint32_t offset)
{
	struct hotspot_vm *vm = reader->vm;
	const struct code *code = reader->blob->code;
	if (!code->bytes || code->tier.kind != CODE_OPTIMIZED || vm->jvmci)
		return false;
	uint64_t target = insn_last_call_target(code->bytes, offset, code->start + offset);
	if (target && !vm->uncommon_trap) {
		AUTO_FREE char *name = hotspot_blob_name(vm, hotspot_blob_find(vm, target));
		if (name && strcmp(name, "UncommonTrapBlob") == 0)
			vm->uncommon_trap = target;
	}
	return target && target == vm->uncommon_trap;
}

/* The table is a count and pairs of offsets, or else empty. Until JDK 23 it was the last in the blob. */
static void add_null_checks(struct fact_reader *reader)
{
	const struct hotspot_vm *vm = reader->vm;
	const struct hotspot_blob *blob = reader->blob;
	uint64_t moved = VM_GET(vm, blob->address, nmethod_immutable_data);
	uint64_t table =
		hotspot_blob_address_field(vm, blob, vm->layout.nmethod_null_checks, moved ?: blob->address);
	uint64_t end = moved ? hotspot_blob_address_field(vm, blob, vm->layout.nmethod_handlers, moved)
			     : blob->address + VM_GET(vm, blob->address, blob_size);
	uint32_t pair[2], count = table && table < end ? memory_u32(vm->memory, table) : 0;
	table += sizeof(count);
	if (count > blob->code->size || table + count * sizeof(pair) > end)
		return;
	for (; count && memory_read(vm->memory, table, pair, sizeof(pair)); count--, table += sizeof(pair))
		add_fact(reader, FACT_NULL_CHECK, pair[0], pair[1]);
}

static bool is_call(const struct fact_reader *reader, const struct hotspot_scope *scope)
{
	const struct hotspot_method *method = hotspot_method_now(reader->vm, scope->method, reader->time_ns);
	return method && scope->bci < method->bytecode_size &&
	       hotspot_bytecode_is_call(memory_u8(reader->vm->memory, method->bytecodes + scope->bci));
}

/*
 * Once C2 has inlined a call late, as it does for boxing and method handles, it gives that call's position to
 * all the instructions that it makes from then on. They lie all over the code, between those of other places.
 */
static uint32_t find_stray_scope(const struct fact_reader *reader)
{
	const struct hotspot_debug_info *info = reader->info;
	AUTO_FREE uint32_t *counts = xcalloc(info->scopes.count, sizeof(*counts));
	uint32_t needed = MAX(MIN_STRAY_COUNT, info->positions.count * MIN_STRAY_PERCENT / 100 + 1);
	vec_for_each(position, &info->positions) {
		uint32_t scope = position->scope;
		if (scope != NO_SCOPE && ++counts[scope] == needed &&
		    is_call(reader, &info->scopes.items[scope]))
			return scope;
	}
	return NO_SCOPE;
}

/* A site of its own keeps it apart from the other instructions of its line. */
static void set_stray_scope_apart(struct fact_reader *reader)
{
	struct code *code = reader->blob->code;
	uint32_t stray =
		code->tier.kind == CODE_OPTIMIZED && !code->coarse ? find_stray_scope(reader) : NO_SCOPE;
	if (stray == NO_SCOPE)
		return;
	struct hotspot_scope *scope = &reader->info->scopes.items[stray];
	struct code_site site = code->sites.items[scope->site];
	scope->site = code_add_site(code, site.function, site.line, site.caller);
	add_fact(reader, FACT_STRAY_SITE, 0, scope->site);
}

/* A method as it was inlined at one site, or the compiled method itself. */
struct inlined_method {
	uint64_t method;
	uint64_t caller_site;
};

/* A call that is in no safepoint's chain was inlined without a trace, unless it was left out as never made.
 */
static bool has_unseen_call(const struct fact_reader *reader, const struct map *seen, uint32_t id,
			    uint64_t address)
{
	const struct hotspot_method *method = hotspot_method_now(reader->vm, address, reader->time_ns);
	size_t size = method ? method->bytecode_size : 0;
	AUTO_FREE uint8_t *bytes = size ? memory_copy(reader->vm->memory, method->bytecodes, size) : NULL;
	for (size_t bci = 0, length; bytes && bci < size; bci += length) {
		length = hotspot_bytecode_length(bytes, size, bci);
		if (!length || (hotspot_bytecode_is_call(bytes[bci]) && !map_find(seen, map_pair(id, bci))))
			return true;
	}
	return !bytes;
}

static void add_unseen_calls(struct fact_reader *reader)
{
	const struct hotspot_debug_info *info = reader->info;
	const struct code *code = reader->blob->code;
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	CLEANUP(map_deinit) struct map seen = { 0 };
	AUTO_VEC(struct hotspot_scope) first_scopes = { 0 }; // By id.

	struct inlined_method key = { VM_GET(reader->vm, reader->blob->address, nmethod_method), NO_SITE };
	intern(&ids, &key, sizeof(key), NULL);
	vec_push(&first_scopes, (struct hotspot_scope){ key.method, .site = NO_SITE });
	vec_for_each(safepoint, &reader->safepoints) {
		for (uint32_t at = (*safepoint)->scope; at != NO_SCOPE; at = info->scopes.items[at].caller) {
			const struct hotspot_scope *scope = &info->scopes.items[at];
			key = (struct inlined_method){ scope->method, code->sites.items[scope->site].caller };
			bool is_new;
			uint32_t id = intern(&ids, &key, sizeof(key), &is_new);
			if (is_new)
				vec_push(&first_scopes, *scope);
			map_insert(&seen, map_pair(id, scope->bci));
		}
	}
	for (uint32_t id = 0; id < first_scopes.count; id++) {
		if (has_unseen_call(reader, &seen, id, first_scopes.items[id].method))
			add_fact(reader, FACT_UNSEEN_CALL, 0, first_scopes.items[id].site);
	}
}

void hotspot_facts_read(struct hotspot_vm *vm, struct hotspot_blob *blob, struct hotspot_debug_info *info,
			uint64_t time_ns)
{
	struct fact_reader reader = { vm, blob, info, time_ns };
	find_safepoints(&reader);
	add_fact(&reader, FACT_BODY, MAX((int16_t)VM_GET(vm, blob->address, blob_frame_complete), 0), 0);
	vec_for_each(safepoint, &reader.safepoints) {
		uint32_t offset = (*safepoint)->offset, site = info->scopes.items[(*safepoint)->scope].site;
		add_fact(&reader, follows_trap(&reader, offset) ? FACT_TRAP : FACT_SAFEPOINT, offset, site);
	}
	add_null_checks(&reader);
	add_unseen_calls(&reader);
	set_stray_scope_apart(&reader);
	vec_free(&reader.safepoints);
}
