#include "convert/claim_filter.h"

enum { PAGE_BITS = 12, MIN_BYTES_TO_TIDY = 2 << 20 };

struct sampled_address {
	uint64_t remote_addr, last_ns;
	unsigned wanted; // How many more claims may turn out to name it, however late they come.
	bool wants_next; // The next claim is kept if it comes soon, in case its producer proves late.
};

struct sampled_page {
	struct sampled_address *items;
	size_t count, capacity;
};

struct ledger {
	unsigned holders; // Itself, and the ledgers of its children.
	uint32_t process;
	struct memory *memory;
	struct timeline *timeline;
	size_t settled_count, tidy_at;
	struct map pages, last_period_pages;
	struct ledger *parent;
	uint64_t fork_ns;
};

struct ledger *ledger_create(uint32_t process, struct memory *memory, struct ledger *parent, uint64_t fork_ns)
{
	struct ledger *ledger = NEW(struct ledger);
	*ledger = (struct ledger){
		1, process, memory, timeline_create(), .tidy_at = MIN_BYTES_TO_TIDY, .fork_ns = fork_ns
	};
	if (parent) {
		ledger->parent = parent;
		parent->holders++;
	}
	return ledger;
}

static void forget_samples(struct map *pages)
{
	map_for_each(entry, pages) {
		vec_free((struct sampled_page *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(pages);
}

void ledger_destroy(struct ledger *ledger)
{
	while (ledger && --ledger->holders == 0) {
		AUTO_FREE struct ledger *gone = ledger;
		forget_samples(&gone->pages);
		forget_samples(&gone->last_period_pages);
		timeline_destroy(gone->timeline);
		ledger = gone->parent;
	}
}

const struct timeline *ledger_timeline(const struct ledger *ledger)
{
	return ledger->timeline;
}

void ledger_add(struct ledger *ledger, const struct claim *claim)
{
	struct claim *added = timeline_add(ledger->timeline, claim);
	if (added)
		added->published = false;
}

void ledger_fetch_bytes(const struct ledger *ledger, const struct claim *claim)
{
	struct code *code = claim->code;
	if (!code->bytes && code->size <= CODE_MAX_BYTES && atomic_load(&code->shared.holders) == 1)
		code->bytes = memory_copy(ledger->memory, claim->start, code->size);
}

/* A perf map gives no bytes. They can be read as long as nothing says that the code has gone. */
static void fetch_bytes(struct ledger *ledger, const struct claim *claim)
{
	if (claim->code && timeline_find(ledger->timeline, claim->start, UINT64_MAX).before == claim)
		ledger_fetch_bytes(ledger, claim);
}

static void publish(struct ledger *ledger, struct claim *claim, struct findings *out)
{
	if (!claim || claim->published)
		return;
	claim->published = true;
	fetch_bytes(ledger, claim);
	findings_add(out, &(struct finding){ FINDING_CLAIM, ledger->process, .claim = *claim });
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

void ledger_settle(struct ledger *ledger, bool all, struct findings *out)
{
	for (; ledger->settled_count < timeline_claim_count(ledger->timeline); ledger->settled_count++) {
		struct claim *claim = timeline_claim(ledger->timeline, ledger->settled_count);
		if (all || samples_need(&ledger->pages, claim))
			publish(ledger, claim, out);
		if (samples_need(&ledger->last_period_pages, claim)) {
			fetch_bytes(ledger, claim);
			findings_add(out, &(struct finding){ FINDING_CLAIM, ledger->process,
							     .for_last_period = true, .claim = *claim });
		}
	}
}

static struct sampled_address *note_sample(struct ledger *ledger, uint64_t remote_addr)
{
	struct map_entry *entry = map_insert(&ledger->pages, remote_addr >> PAGE_BITS);
	if (!entry->pointer)
		entry->pointer = NEW(struct sampled_page);
	struct sampled_page *page = entry->pointer;
	size_t at = vec_partition_point(page, sampled, sampled->remote_addr < remote_addr);
	if (at == page->count || page->items[at].remote_addr != remote_addr)
		*vec_splice(page, at, 0, 1) = (struct sampled_address){ remote_addr };
	return &page->items[at];
}

/* Copies an ancestor's claim only once it is sampled, so that a fork costs nothing. */
static bool inherit(struct ledger *ledger, uint64_t remote_addr, const struct claim *own)
{
	const struct claim *best = own;
	for (const struct ledger *child = ledger;
	     child->parent && (!best || best->since_ns <= child->fork_ns); child = child->parent) {
		// A perf map's entry dates from when it was seen, which may be after the fork.
		struct candidates found = timeline_find(child->parent->timeline, remote_addr, child->fork_ns);
		const struct claim *theirs = found.before;
		if (!theirs && found.after_count && found.after[0]->earliest_ns <= child->fork_ns)
			theirs = found.after[0];
		if (theirs && (!best || (theirs->since_ns > best->since_ns && theirs->code != best->code)))
			best = theirs;
	}
	if (best == own)
		return false;
	struct claim copy = *best;
	copy.since_ns = MIN(copy.since_ns, ledger->fork_ns);
	ledger_add(ledger, &copy);
	return true;
}

struct verdict ledger_sight(struct ledger *ledger, const struct sighting *sighting, struct findings *out)
{
	struct candidates found = timeline_find(ledger->timeline, sighting->remote_addr, sighting->time_ns);
	if (inherit(ledger, sighting->remote_addr, found.before))
		found = timeline_find(ledger->timeline, sighting->remote_addr, sighting->time_ns);
	publish(ledger, found.before, out);
	if (found.after_count && found.after[0]->since_ns <= sighting->time_ns + SUSPECTED_LATENESS_NS)
		publish(ledger, found.after[0], out);

	struct verdict verdict = verdict_of(&found, sighting);
	bool open = verdict.count == 0 || verdict.overwritten || verdict.claims[0] != found.before;
	for (unsigned i = 0; i < found.after_count; i++) {
		if (open || found.after[i]->earliest_ns <= sighting->time_ns)
			publish(ledger, found.after[i], out);
	}
	publish(ledger, found.end, out);

	struct sampled_address *sampled = note_sample(ledger, sighting->remote_addr);
	sampled->last_ns = MAX(sampled->last_ns, sighting->time_ns);
	sampled->wants_next = !found.after_count;
	if (!verdict.count || verdict.overwritten)
		sampled->wanted = MAX_CANDIDATES;
	return verdict;
}

void ledger_tidy(struct ledger *ledger, uint64_t time_ns)
{
	// A child looks back to the time of its fork.
	if (timeline_bytes(ledger->timeline) < ledger->tidy_at || ledger->holders > 1 ||
	    ledger->settled_count < timeline_claim_count(ledger->timeline))
		return;
	timeline_prune(ledger->timeline, time_ns);
	ledger->settled_count = timeline_claim_count(ledger->timeline);
	ledger->tidy_at = MAX(2 * timeline_bytes(ledger->timeline), MIN_BYTES_TO_TIDY);
}

void ledger_begin_period(struct ledger *ledger)
{
	forget_samples(&ledger->last_period_pages);
	ledger->last_period_pages = ledger->pages;
	ledger->pages = (struct map){ 0 };
	for (size_t i = 0; i < timeline_claim_count(ledger->timeline); i++)
		timeline_claim(ledger->timeline, i)->published = false;
}
