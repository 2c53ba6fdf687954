#include "runtime/vm/hotspot/scopes.h"

#include "runtime/vm/hotspot/facts.h"
#include "runtime/vm/hotspot/method.h"

enum {
	NO_OFFSET = 0, // Of a scope.
	MAX_SCOPE_HEAD = 15, // Three packed integers.
	MAX_PCS_SIZE = 16 << 20,
};

struct decoder {
	struct hotspot_vm *vm;
	struct code *code;
	uint64_t time_ns;
	uint64_t pcs, pcs_end, scopes, metadata; // Their addresses.
	struct hotspot_debug_info info;
	struct map scope_by_offset;
	struct map site_by_place; // Each safepoint has scopes of its own, but most are on the same few lines.
};

/* A scope as it is stored. */
struct scope_desc {
	uint32_t caller; // The offset of its scope.
	uint32_t method_index; // In the metadata, counting from 1.
	uint32_t bci;
};

static bool read_scope(const struct decoder *decoder, uint32_t offset, struct scope_desc *scope_out)
{
	uint8_t head[MAX_SCOPE_HEAD];
	if (!memory_read(decoder->vm->memory, decoder->scopes + offset, head, sizeof(head)))
		return false;
	struct cursor stream = cursor_over(head, sizeof(head));
	const struct hotspot_layout *layout = &decoder->vm->layout;
	scope_out->caller = hotspot_layout_unpack(layout, &stream);
	scope_out->method_index = hotspot_layout_unpack(layout, &stream);
	uint32_t bci_plus_one = hotspot_layout_unpack(layout, &stream); // 0 is the method's entry.
	scope_out->bci = bci_plus_one ? bci_plus_one - 1 : 0;
	return scope_out->method_index > 0;
}

static uint32_t site_of(const struct hotspot_debug_info *info, uint32_t scope)
{
	return scope < info->scopes.count ? info->scopes.items[scope].site : NO_SITE;
}

static uint32_t site_in(struct decoder *decoder, const struct scope_desc *scope, uint64_t method_addr,
			uint32_t caller)
{
	const struct hotspot_method *method = hotspot_method_now(decoder->vm, method_addr, decoder->time_ns);
	if (!method)
		return NO_SITE;
	uint32_t line = hotspot_method_line(method, scope->bci);
	if (line > UINT16_MAX || scope->method_index > UINT16_MAX)
		return code_add_site(decoder->code, method->function, line, caller);

	struct map_entry *place =
		map_insert(&decoder->site_by_place, map_pair(caller + 1, scope->method_index << 16 | line));
	if (!place->value)
		place->value = code_add_site(decoder->code, method->function, line, caller) + 1;
	return place->value - 1;
}

static uint64_t method_of(const struct decoder *decoder, const struct scope_desc *stored)
{
	return memory_u64(decoder->vm->memory,
			  decoder->metadata + (uint64_t)(stored->method_index - 1) * WORD);
}

static uint32_t add_scope(struct decoder *decoder, const struct scope_desc *stored, uint32_t caller)
{
	struct hotspot_scope scope = { method_of(decoder, stored), stored->bci, caller };
	scope.site = site_in(decoder, stored, scope.method, site_of(&decoder->info, caller));
	if (scope.site == NO_SITE)
		return NO_SCOPE;
	vec_push(&decoder->info.scopes, scope);
	return decoder->info.scopes.count - 1;
}

/* NO_SCOPE unless the whole chain can be read: a part of it would pass for a different one. */
static uint32_t scope_at(struct decoder *decoder, uint32_t offset, unsigned depth)
{
	const struct map_entry *known = map_find(&decoder->scope_by_offset, offset);
	if (known)
		return known->value;
	struct scope_desc stored;
	if (depth == CODE_MAX_INLINE_DEPTH || !read_scope(decoder, offset, &stored))
		return NO_SCOPE;
	bool is_outermost = stored.caller == NO_OFFSET;
	uint32_t caller = is_outermost ? NO_SCOPE : scope_at(decoder, stored.caller, depth + 1);
	uint32_t scope = is_outermost || caller != NO_SCOPE ? add_scope(decoder, &stored, caller) : NO_SCOPE;
	map_insert(&decoder->scope_by_offset, offset)->value = scope;
	return scope;
}

static void add_spans(struct hotspot_blob *blob, const struct hotspot_debug_info *info)
{
	uint32_t from = 0;
	vec_for_each(position, &info->positions) {
		code_add_span(blob->code, from, site_of(info, position->scope));
		bitset_add(&blob->described, position->offset);
		from = position->offset;
	}
	code_add_span(blob->code, from, NO_SITE);
}

/* JDK 23 moved the debug information out of the blob, and JDK 25 the metadata too. */
static uint64_t metadata_base(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	if (vm->layout.blob_mutable_data.exists)
		return VM_GET(vm, blob->address, blob_mutable_data);
	return vm->layout.nmethod_immutable_data.exists ? blob->end : blob->address;
}

static bool find_tables(struct decoder *decoder, const struct hotspot_blob *blob)
{
	const struct hotspot_vm *vm = decoder->vm;
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t base = VM_GET(vm, blob->address, nmethod_immutable_data) ?: blob->address;
	decoder->pcs = hotspot_blob_address_field(vm, blob, layout->nmethod_pcs, base);
	decoder->pcs_end = hotspot_blob_address_field(vm, blob, layout->nmethod_pcs_end, base);
	decoder->scopes = hotspot_blob_address_field(vm, blob, layout->nmethod_scopes, base);
	decoder->metadata =
		hotspot_blob_address_field(vm, blob, layout->nmethod_metadata, metadata_base(vm, blob));
	return decoder->pcs_end - decoder->pcs <= MAX_PCS_SIZE && layout->pc_size;
}

void hotspot_scopes_read(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t time_ns)
{
	struct decoder decoder = { vm, blob->code, time_ns };
	if (!find_tables(&decoder, blob))
		return;

	uint32_t last = 0;
	for (uint64_t pc = decoder.pcs; pc < decoder.pcs_end; pc += vm->layout.pc_size) {
		uint32_t offset = VM_GET(vm, pc, pc_offset), scope = VM_GET(vm, pc, pc_scope);
		if (scope == NO_OFFSET || offset < last || offset > blob->code->size)
			continue;
		vec_push(&decoder.info.positions,
			 (struct hotspot_position){ offset, scope_at(&decoder, scope, 0) });
		last = offset;
	}
	hotspot_facts_read(vm, blob, &decoder.info, time_ns);
	add_spans(blob, &decoder.info);
	vec_free(&decoder.info.scopes);
	vec_free(&decoder.info.positions);
	vec_free(&decoder.info.safepoints);
	map_deinit(&decoder.scope_by_offset);
	map_deinit(&decoder.site_by_place);
}

bool hotspot_scopes_find(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc,
			 struct hotspot_scope *scope_out)
{
	struct decoder decoder = { vm };
	if (!find_tables(&decoder, blob))
		return false;
	for (uint64_t entry = decoder.pcs; entry < decoder.pcs_end; entry += vm->layout.pc_size) {
		if (VM_GET(vm, entry, pc_offset) != pc - blob->start)
			continue;
		struct scope_desc stored;
		uint32_t offset = VM_GET(vm, entry, pc_scope);
		if (offset == NO_OFFSET || !read_scope(&decoder, offset, &stored))
			return false;
		*scope_out =
			(struct hotspot_scope){ method_of(&decoder, &stored), stored.bci, NO_SCOPE, NO_SITE };
		return true;
	}
	return false;
}
