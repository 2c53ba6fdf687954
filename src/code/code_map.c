/*
 * A range is cut into aligned blocks whose sizes are powers of two, and each block keeps its claims in
 * time order. An address lies in one block of each size, so a lookup is a few binary searches, however
 * the ranges overlap and however often an address is used again.
 */
#include "code/code_map.h"

struct history {
	struct claim **items;
	size_t count, capacity;
};

struct code_map {
	struct map blocks; // To a tagged claim if there is only one, as is usual; else to a struct history.
	uint64_t sizes; // A bit for each size of block in use.
	struct history claims;
	uint64_t next_order;
	size_t bytes;
};

enum { TAG_SINGLE = 1, CLAIM_OVERHEAD = 256, BLOCK_OVERHEAD = 32 };

static uint64_t block_key(uint64_t remote_addr, uint64_t size)
{
	return (remote_addr & -size) << 1 | size;
}

/* The largest block that begins at @p start and ends by @p end. */
static uint64_t block_size(uint64_t start, uint64_t end)
{
	uint64_t fits = UINT64_C(1) << (63 - __builtin_clzll(end - start));
	return start ? MIN(start & -start, fits) : fits;
}

static bool is_older(const struct claim *a, const struct claim *b)
{
	return a->since_ns != b->since_ns ? a->since_ns < b->since_ns : a->order < b->order;
}

/* @p single is the room for a history of one. */
static struct history history_of(const struct map_entry *block, struct claim **single)
{
	if (!block || !block->pointer)
		return (struct history){ 0 };
	if (!(block->value & TAG_SINGLE))
		return *(struct history *)block->pointer;
	*single = (struct claim *)((char *)block->pointer - TAG_SINGLE);
	return (struct history){ single, 1, 1 };
}

static void add_to_block(struct map_entry *block, struct claim *claim)
{
	if (!block->pointer) {
		block->pointer = (char *)claim + TAG_SINGLE;
		return;
	}
	if (block->value & TAG_SINGLE) {
		struct claim *single = NULL;
		history_of(block, &single);
		block->pointer = NEW(struct history);
		vec_push((struct history *)block->pointer, single);
	}
	struct history *history = block->pointer;
	*vec_splice(history, vec_partition_point(history, other, is_older(*other, claim)), 0, 1) = claim;
}

static void index_claim(struct code_map *code_map, struct claim *claim)
{
	const struct code *code = claim->code;
	code_map->bytes +=
		CLAIM_OVERHEAD + (code ? strlen(code->function->name) + (code->bytes ? code->size : 0) : 0);
	for (uint64_t at = claim->start, end = at + claim->size, size; at < end; at += size) {
		size = block_size(at, end);
		code_map->sizes |= size;
		code_map->bytes += BLOCK_OVERHEAD;
		add_to_block(map_insert(&code_map->blocks, block_key(at, size)), claim);
	}
}

static void drop_index(struct code_map *code_map)
{
	map_for_each(block, &code_map->blocks) {
		if (!(block->value & TAG_SINGLE)) {
			vec_free((struct history *)block->pointer);
			free(block->pointer);
		}
	}
	map_deinit(&code_map->blocks);
	code_map->sizes = code_map->bytes = 0;
}

static void claim_destroy(struct claim *claim)
{
	code_drop(claim->code);
	free(claim);
}

struct code_map *code_map_create(void)
{
	return NEW(struct code_map);
}

void code_map_clear(struct code_map *code_map)
{
	drop_index(code_map);
	vec_for_each(claim, &code_map->claims)
		claim_destroy(*claim);
	vec_free(&code_map->claims);
}

void code_map_destroy(struct code_map *code_map)
{
	code_map_clear(code_map);
	free(code_map);
}

struct claim *code_map_add(struct code_map *code_map, const struct claim *claim)
{
	if (!claim->size || (claim->start | claim->size | (claim->start + claim->size)) >> ADDRESS_BITS ||
	    (claim->kind == CLAIM_CODE) != (claim->code != NULL))
		return NULL;

	struct claim *copy = xmemdup(claim, sizeof(*claim));
	copy->order = code_map->next_order++;
	copy->earliest_ns = MIN(copy->earliest_ns, copy->since_ns);
	if (copy->code)
		code_hold(copy->code);
	vec_push(&code_map->claims, copy);
	index_claim(code_map, copy);
	return copy;
}

/* The oldest few of the claims that came after some time. Unloads and loads alternate, hence twice. */
struct upcoming {
	struct claim *claims[2 * MAX_CANDIDATES];
	size_t count;
};

static bool offer(struct upcoming *upcoming, struct claim *claim)
{
	size_t at = upcoming->count;
	if (at == ARRAY_SIZE(upcoming->claims) && !is_older(claim, upcoming->claims[--at]))
		return false;
	upcoming->count = at + 1;
	for (; at && is_older(claim, upcoming->claims[at - 1]); at--)
		upcoming->claims[at] = upcoming->claims[at - 1];
	upcoming->claims[at] = claim;
	return true;
}

struct candidates code_map_find(const struct code_map *code_map, uint64_t remote_addr, uint64_t time_ns)
{
	struct candidates found = { 0 };
	struct upcoming upcoming;
	upcoming.count = 0;

	for (uint64_t sizes = remote_addr >> ADDRESS_BITS ? 0 : code_map->sizes; sizes; sizes &= sizes - 1) {
		struct claim *single;
		struct history history = history_of(
			map_find(&code_map->blocks, block_key(remote_addr, sizes & -sizes)), &single);
		size_t at = vec_partition_point(&history, claim, (*claim)->since_ns <= time_ns);
		if (at && (!found.before || is_older(found.before, history.items[at - 1])))
			found.before = history.items[at - 1];
		while (at < history.count && offer(&upcoming, history.items[at]))
			at++;
	}

	found.next_ns = upcoming.count ? upcoming.claims[0]->since_ns : UINT64_MAX;
	for (size_t i = 0; i < upcoming.count && found.after_count < MAX_CANDIDATES && !found.end; i++) {
		struct claim *claim = upcoming.claims[i];
		if (claim->earliest_ns > time_ns && (claim->kind != CLAIM_CODE || claim->code->short_lived))
			found.end = claim;
		else if (claim->kind == CLAIM_CODE)
			found.after[found.after_count++] = claim;
	}
	return found;
}

size_t code_map_claim_count(const struct code_map *code_map)
{
	return code_map->claims.count;
}

size_t code_map_bytes(const struct code_map *code_map)
{
	return code_map->bytes;
}

struct claim *code_map_claim(const struct code_map *code_map, size_t index)
{
	return code_map->claims.items[index];
}

/* Whether, by @p time_ns, this very block has a newer claim than @p claim. */
static bool block_has_newer(const struct code_map *code_map, uint64_t key, const struct claim *claim,
			    uint64_t time_ns)
{
	struct claim *single;
	struct history history = history_of(map_find(&code_map->blocks, key), &single);
	size_t at = vec_partition_point(&history, other, (*other)->since_ns <= time_ns);
	return at && is_older(claim, history.items[at - 1]);
}

bool code_map_is_superseded(const struct code_map *code_map, const struct claim *claim, uint64_t time_ns)
{
	for (uint64_t at = claim->start; at < claim->start + claim->size;) {
		uint64_t covered_to = at;
		for (uint64_t sizes = code_map->sizes; sizes; sizes &= sizes - 1) {
			uint64_t size = sizes & -sizes;
			if (block_has_newer(code_map, block_key(at, size), claim, time_ns))
				covered_to = (at & -size) + size;
		}
		if (covered_to == at)
			return false;
		at = covered_to;
	}
	return true;
}

void code_map_remove_if(struct code_map *code_map,
			bool (*is_obsolete)(void *context, const struct claim *claim), void *context)
{
	struct history kept = { 0 }, dropped = { 0 };
	vec_for_each(claim, &code_map->claims) {
		struct history *group = is_obsolete(context, *claim) ? &dropped : &kept;
		vec_push(group, *claim);
	}
	vec_free(&code_map->claims);
	code_map->claims = kept;
	if (!dropped.count)
		return;

	drop_index(code_map);
	vec_for_each(claim, &dropped)
		claim_destroy(*claim);
	vec_free(&dropped);
	vec_for_each(claim, &kept)
		index_claim(code_map, *claim);
}

struct pruning {
	const struct code_map *code_map;
	uint64_t time_ns;
};

static bool is_pruned(void *context, const struct claim *claim)
{
	const struct pruning *pruning = context;
	return code_map_is_superseded(pruning->code_map, claim, pruning->time_ns);
}

void code_map_prune(struct code_map *code_map, uint64_t time_ns)
{
	code_map_remove_if(code_map, is_pruned, &(struct pruning){ code_map, time_ns });
}
