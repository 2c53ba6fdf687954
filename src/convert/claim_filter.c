#include "convert/claim_filter.h"

enum { PAGE_BITS = 12, MIN_BYTES_TO_TIDY = 128 << 10 };

struct sampled_address {
	uint64_t remote_addr, last_ns;
	unsigned wanted; // How many more claims may turn out to name it, however late they come.
	bool wants_next; // The next claim is kept if it comes soon, in case its producer proves late.
};

struct sampled_page {
	struct sampled_address *items;
	size_t count, capacity;
};

struct claim_filter {
	unsigned holders; // Itself, and the filters of its children.
	uint32_t process;
	struct memory *memory;
	struct code_map *code_map;
	size_t settled_count, tidy_at;
	struct map pages, last_period_pages;
	struct claim_filter *parent;
	uint64_t fork_ns;
	VEC(uint64_t) child_forks_ns; // In order.
	uint64_t oldest_sample_ns; // That may yet come, as of the last pruning.
};

static size_t forks_before(const struct claim_filter *filter, uint64_t time_ns)
{
	return vec_partition_point(&filter->child_forks_ns, fork_ns, *fork_ns < time_ns);
}

struct claim_filter *claim_filter_create(uint32_t process, struct memory *memory, struct claim_filter *parent,
					 uint64_t fork_ns)
{
	struct claim_filter *filter = NEW(struct claim_filter);
	*filter = (struct claim_filter){
		1, process, memory, code_map_create(), .tidy_at = MIN_BYTES_TO_TIDY, .fork_ns = fork_ns
	};
	if (parent) {
		filter->parent = parent;
		parent->holders++;
		*vec_splice(&parent->child_forks_ns, forks_before(parent, fork_ns), 0, 1) = fork_ns;
	}
	return filter;
}

static void forget_samples(struct map *pages)
{
	map_for_each(entry, pages) {
		vec_free((struct sampled_page *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(pages);
}

void claim_filter_destroy(struct claim_filter *filter)
{
	forget_samples(&filter->pages);
	forget_samples(&filter->last_period_pages);
	while (filter && --filter->holders == 0) {
		AUTO_FREE struct claim_filter *gone = filter;
		code_map_destroy(gone->code_map);
		vec_free(&gone->child_forks_ns);
		filter = gone->parent;
		if (filter)
			vec_splice(&filter->child_forks_ns, forks_before(filter, gone->fork_ns), 1, 0);
	}
}

const struct code_map *claim_filter_code_map(const struct claim_filter *filter)
{
	return filter->code_map;
}

void claim_filter_add(struct claim_filter *filter, const struct claim *claim)
{
	struct claim *added = code_map_add(filter->code_map, claim);
	if (added)
		added->published = false;
}

void claim_filter_fetch_bytes(const struct claim_filter *filter, const struct claim *claim)
{
	struct code *code = claim->code;
	if (!code->bytes && code->size <= CODE_MAX_BYTES && atomic_load(&code->shared.holders) == 1)
		code->bytes = memory_copy(filter->memory, claim->start, code->size);
}

/* A perf map gives no bytes. They can be read as long as nothing says that the code has gone. */
static void fetch_bytes(struct claim_filter *filter, const struct claim *claim)
{
	if (claim->code && code_map_find(filter->code_map, claim->start, UINT64_MAX).before == claim)
		claim_filter_fetch_bytes(filter, claim);
}

static void publish(struct claim_filter *filter, struct claim *claim, struct record_batch *out)
{
	if (!claim || claim->published)
		return;
	claim->published = true;
	fetch_bytes(filter, claim);
	record_batch_add(out, &(struct batch_record){ BATCH_CLAIM, filter->process, .claim = *claim });
}

static bool page_needs(struct sampled_page *page, const struct claim *claim)
{
	bool needed = false;
	size_t at = page ? vec_partition_point(page, sampled, sampled->remote_addr < claim->start) : 0;
	for (; page && at < page->count && page->items[at].remote_addr - claim->start < claim->size; at++) {
		struct sampled_address *sampled = &page->items[at];
		needed |=
			claim->earliest_ns <= sampled->last_ns || sampled->wanted ||
			(sampled->wants_next && claim->since_ns <= sampled->last_ns + SUSPECTED_LATENESS_NS);
		if (claim->since_ns > sampled->last_ns && claim->code) {
			sampled->wanted -= sampled->wanted > 0;
			sampled->wants_next = false;
		}
	}
	return needed;
}

static bool samples_need(const struct map *pages, const struct claim *claim)
{
	bool needed = false;
	uint64_t first = claim->start >> PAGE_BITS, last = (claim->start + claim->size - 1) >> PAGE_BITS;
	if (last - first < pages->count) {
		for (uint64_t page = first; page <= last; page++)
			needed |= page_needs(map_get(pages, page), claim);
	} else {
		map_for_each(entry, pages)
			needed |= page_needs(entry->pointer, claim);
	}
	return needed;
}

void claim_filter_flush(struct claim_filter *filter, bool all, struct record_batch *out)
{
	for (; filter->settled_count < code_map_claim_count(filter->code_map); filter->settled_count++) {
		struct claim *claim = code_map_claim(filter->code_map, filter->settled_count);
		if (all || samples_need(&filter->pages, claim))
			publish(filter, claim, out);
		if (samples_need(&filter->last_period_pages, claim)) {
			fetch_bytes(filter, claim);
			record_batch_add(out,
					 &(struct batch_record){ BATCH_CLAIM, filter->process,
								 .for_last_period = true, .claim = *claim });
		}
	}
}

static struct sampled_address *note_sample(struct claim_filter *filter, uint64_t remote_addr)
{
	struct map_entry *entry = map_insert(&filter->pages, remote_addr >> PAGE_BITS);
	if (!entry->pointer)
		entry->pointer = NEW(struct sampled_page);
	struct sampled_page *page = entry->pointer;
	size_t at = vec_partition_point(page, sampled, sampled->remote_addr < remote_addr);
	if (at == page->count || page->items[at].remote_addr != remote_addr)
		*vec_splice(page, at, 0, 1) = (struct sampled_address){ remote_addr };
	return &page->items[at];
}

/* Copies an ancestor's claim only once it is sampled, so that a fork costs nothing. */
static bool inherit(struct claim_filter *filter, uint64_t remote_addr, const struct claim *own)
{
	const struct claim *best = own;
	for (const struct claim_filter *child = filter;
	     child->parent && (!best || best->since_ns <= child->fork_ns); child = child->parent) {
		// A perf map's entry dates from when it was seen, which may be after the fork.
		struct candidates found = code_map_find(child->parent->code_map, remote_addr, child->fork_ns);
		const struct claim *theirs = found.before;
		if (!theirs && found.after_count && found.after[0]->earliest_ns <= child->fork_ns)
			theirs = found.after[0];
		if (theirs && (!best || (theirs->since_ns > best->since_ns && theirs->code != best->code)))
			best = theirs;
	}
	if (best == own)
		return false;
	struct claim copy = *best;
	copy.since_ns = MIN(copy.since_ns, filter->fork_ns);
	claim_filter_add(filter, &copy);
	return true;
}

struct verdict claim_filter_add_sighting(struct claim_filter *filter, const struct sighting *sighting,
					 struct record_batch *out)
{
	struct candidates found = code_map_find(filter->code_map, sighting->remote_addr, sighting->time_ns);
	if (inherit(filter, sighting->remote_addr, found.before))
		found = code_map_find(filter->code_map, sighting->remote_addr, sighting->time_ns);
	publish(filter, found.before, out);
	if (found.after_count && found.after[0]->since_ns <= sighting->time_ns + SUSPECTED_LATENESS_NS)
		publish(filter, found.after[0], out);

	struct verdict verdict = verdict_of(&found, sighting);
	bool open = verdict.count == 0 || verdict.overwritten || verdict.claims[0] != found.before;
	for (unsigned i = 0; i < found.after_count; i++) {
		if (open || found.after[i]->earliest_ns <= sighting->time_ns)
			publish(filter, found.after[i], out);
	}
	publish(filter, found.end, out);

	struct sampled_address *sampled = note_sample(filter, sighting->remote_addr);
	sampled->last_ns = MAX(sampled->last_ns, sighting->time_ns);
	sampled->wants_next = !found.after_count;
	if (!verdict.count || verdict.overwritten)
		sampled->wanted = MAX_CANDIDATES;
	return verdict;
}

/* A child looks back to the time of its fork. */
static bool is_obsolete(void *context, const struct claim *claim)
{
	const struct claim_filter *filter = context;
	size_t next_fork = forks_before(filter, claim->earliest_ns);
	uint64_t needed_ns = filter->oldest_sample_ns;
	if (next_fork < filter->child_forks_ns.count)
		needed_ns = MIN(needed_ns, filter->child_forks_ns.items[next_fork]);
	return code_map_is_superseded(filter->code_map, claim, needed_ns);
}

void claim_filter_prune(struct claim_filter *filter, uint64_t time_ns)
{
	if (code_map_bytes(filter->code_map) < filter->tidy_at ||
	    filter->settled_count < code_map_claim_count(filter->code_map))
		return;
	filter->oldest_sample_ns = time_ns;
	code_map_remove_if(filter->code_map, is_obsolete, filter);
	filter->settled_count = code_map_claim_count(filter->code_map);
	filter->tidy_at = MAX(2 * code_map_bytes(filter->code_map), MIN_BYTES_TO_TIDY);
}

uint64_t claim_filter_make_room(struct claim_filter *filter, uint64_t time_ns)
{
	size_t before = code_map_bytes(filter->code_map);
	filter->tidy_at = 0;
	claim_filter_prune(filter, time_ns);
	if (code_map_bytes(filter->code_map) < before - before / 4)
		return 0;

	uint64_t newest_ns = 1;
	for (size_t i = 0; i < code_map_claim_count(filter->code_map); i++)
		newest_ns = MAX(newest_ns, code_map_claim(filter->code_map, i)->since_ns);
	code_map_clear(filter->code_map);
	filter->settled_count = 0;
	filter->tidy_at = MIN_BYTES_TO_TIDY;

	// The recording has some of the old claims, and none of them may name a later sample.
	claim_filter_add(filter, &(struct claim){ CLAIM_REMAPPED, .size = UINT64_C(1) << (ADDRESS_BITS - 1),
						  .since_ns = newest_ns, .earliest_ns = newest_ns });
	return newest_ns;
}

void claim_filter_begin_period(struct claim_filter *filter)
{
	forget_samples(&filter->last_period_pages);
	filter->last_period_pages = filter->pages;
	filter->pages = (struct map){ 0 };
	for (size_t i = 0; i < code_map_claim_count(filter->code_map); i++)
		code_map_claim(filter->code_map, i)->published = false;
}
