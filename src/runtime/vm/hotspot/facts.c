#include "runtime/vm/hotspot/facts.h"

#include "arch/insn.h"
#include "runtime/vm/hotspot/bytecode.h"
#include "runtime/vm/hotspot/method.h"
#include "runtime/vm/hotspot/unseen_calls.h"

enum {
	MIN_STRAY_COUNT = 5,
	MIN_STRAY_PERCENT = 25, // Of the positions. A stray call has 30 to 45%, others under 20%.
};

struct fact_reader {
	struct hotspot_vm *vm;
	struct hotspot_blob *blob;
	struct hotspot_debug_info *info;
	uint64_t time_ns;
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
			vec_push(&reader->info->safepoints, *position);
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

void hotspot_facts_read(struct hotspot_vm *vm, struct hotspot_blob *blob, struct hotspot_debug_info *info,
			uint64_t time_ns)
{
	struct fact_reader reader = { vm, blob, info, time_ns };
	find_safepoints(&reader);
	add_fact(&reader, FACT_BODY, MAX((int16_t)VM_GET(vm, blob->address, blob_frame_complete), 0), 0);
	vec_for_each(safepoint, &info->safepoints) {
		uint32_t offset = safepoint->offset, site = info->scopes.items[safepoint->scope].site;
		add_fact(&reader, follows_trap(&reader, offset) ? FACT_TRAP : FACT_SAFEPOINT, offset, site);
	}
	add_null_checks(&reader);
	hotspot_unseen_calls_find(vm, blob, info, time_ns);
	set_stray_scope_apart(&reader);
}
