#include "runtime/vm/hotspot/unseen_calls.h"

#include "runtime/vm/hotspot/bytecode.h"
#include "runtime/vm/hotspot/method.h"

/* Each method that was inlined at some site has an id, and so has the compiled method itself. */
struct call_search {
	const struct code *code;
	struct intern_table ids;
	VEC(struct hotspot_scope) first_scopes; // By id.

	// By id and bci.
	struct map seen;
	struct map head_by_back_edge, is_plain_by_head;
};

static uint32_t id_of(struct call_search *search, const struct hotspot_scope *scope)
{
	uint64_t key[] = { scope->method,
			   scope->site == NO_SITE ? NO_SITE : search->code->sites.items[scope->site].caller };
	bool is_new;
	uint32_t id = intern(&search->ids, key, sizeof(key), &is_new);
	if (is_new)
		vec_push(&search->first_scopes, *scope);
	return id;
}

/* Notes its loops on the way. Of several back edges to one head, the last is the loop's end. */
static bool has_unseen_call(struct call_search *search, uint32_t id, const uint8_t *bytes, size_t size)
{
	size_t unseen_end = 0, head;
	for (size_t bci = 0, length; bci < size; bci += length) {
		length = hotspot_bytecode_length(bytes, size, bci);
		if (!length)
			return true;
		if (hotspot_bytecode_is_call(bytes[bci]) && !map_find(&search->seen, map_pair(id, bci)))
			unseen_end = bci + length;
		if (hotspot_bytecode_is_back_edge(bytes, bci, &head)) {
			map_insert(&search->head_by_back_edge, map_pair(id, bci))->value = map_pair(id, head);
			map_insert(&search->is_plain_by_head, map_pair(id, head))->value = unseen_end <= head;
		}
	}
	return unseen_end;
}

static bool ends_plain_loop(struct call_search *search, const struct hotspot_scope *scope)
{
	const struct map_entry *head =
		map_find(&search->head_by_back_edge, map_pair(id_of(search, scope), scope->bci));
	return head && map_find(&search->is_plain_by_head, head->value)->value;
}

static void search_deinit(struct call_search *search)
{
	intern_table_deinit(&search->ids);
	vec_free(&search->first_scopes);
	map_deinit(&search->seen);
	map_deinit(&search->head_by_back_edge);
	map_deinit(&search->is_plain_by_head);
}

void hotspot_unseen_calls_find(struct hotspot_vm *vm, struct hotspot_blob *blob,
			       const struct hotspot_debug_info *info, uint64_t time_ns)
{
	const struct hotspot_scope *scopes = info->scopes.items;
	struct code *code = blob->code;
	CLEANUP(search_deinit) struct call_search search = { code };
	id_of(&search, &(struct hotspot_scope){ blob->method, .site = NO_SITE });
	vec_for_each(safepoint, &info->safepoints) {
		for (uint32_t at = safepoint->scope; at != NO_SCOPE; at = scopes[at].caller)
			map_insert(&search.seen, map_pair(id_of(&search, &scopes[at]), scopes[at].bci));
	}

	for (uint32_t id = 0; id < search.first_scopes.count; id++) {
		const struct hotspot_scope *first = &search.first_scopes.items[id];
		const struct hotspot_method *method = hotspot_method_now(vm, first->method, time_ns);
		size_t size = method ? method->bytecode_size : 0;
		AUTO_FREE uint8_t *bytes = size ? memory_copy(vm->memory, method->bytecodes, size) : NULL;
		if (!bytes || has_unseen_call(&search, id, bytes, size))
			vec_push(&code->facts, (struct code_fact){ FACT_UNSEEN_CALL, 0, first->site });
	}
	vec_for_each(safepoint, &info->safepoints) {
		if (ends_plain_loop(&search, &scopes[safepoint->scope]))
			vec_push(&code->facts, (struct code_fact){ FACT_PLAIN_LOOP, safepoint->offset });
	}
}
