#include "perf_tools/inject/mmap_plan.h"

#include "base/hash.h"
#include "code/verdict.h"

enum { SHOWS_NOTHING = 0 };

/* Addresses that every claim and mapping treats alike. It ends where the next begins. */
struct stretch {
	uint64_t start;
	uint64_t shows; // What perf believes: the fingerprint of a verdict.
	enum mapped_as mapped_as;
};

/* A moment at which a range needs another look. */
struct review {
	uint64_t time_ns, start, end;
	bool maps;
	enum mapped_as mapped_as; // That it maps.
};

struct mmap_plan {
	struct code_map *code_map;
	VEC(struct stretch) stretches;
	VEC(uint64_t) new_edges;
	VEC(struct review) reviews;
	uint64_t now_ns; // All before it has been planned.
	bool advanced;
};

void placements_deinit(struct placements *placements)
{
	vec_for_each(placement, placements)
		code_drop(placement->code);
	vec_free(placements);
}

struct mmap_plan *mmap_plan_create(uint64_t begin_ns)
{
	struct mmap_plan *plan = NEW(struct mmap_plan);
	plan->code_map = code_map_create();
	plan->now_ns = begin_ns;
	return plan;
}

void mmap_plan_destroy(struct mmap_plan *plan)
{
	code_map_destroy(plan->code_map);
	vec_free(&plan->stretches);
	vec_free(&plan->new_edges);
	vec_free(&plan->reviews);
	free(plan);
}

static void add_review(struct mmap_plan *plan, uint64_t time_ns, uint64_t start, uint64_t size)
{
	vec_push(&plan->reviews, (struct review){ MAX(time_ns, plan->now_ns), start, start + size });
}

static void add_edges(struct mmap_plan *plan, uint64_t start, uint64_t size)
{
	vec_push(&plan->new_edges, start);
	vec_push(&plan->new_edges, start + size);
}

void mmap_plan_add_claim(struct mmap_plan *plan, const struct claim *claim)
{
	claim = code_map_add(plan->code_map, claim);
	if (!claim)
		return;
	add_edges(plan, claim->start, claim->size);
	if (claim->since_ns != CLAIM_NO_TIME)
		add_review(plan, claim->since_ns, claim->start, claim->size);
	if (claim->earliest_ns < claim->since_ns && claim->earliest_ns > plan->now_ns)
		add_review(plan, claim->earliest_ns, claim->start, claim->size);
	if (plan->advanced) // The moment that its name reaches back to may have passed.
		add_review(plan, plan->now_ns, claim->start, claim->size);
}

void mmap_plan_add_mapping(struct mmap_plan *plan, uint64_t time_ns, uint64_t start, uint64_t size,
			   enum mapped_as mapped_as)
{
	if (start + size <= start)
		return;
	add_edges(plan, start, size);
	add_review(plan, time_ns, start, size);
	vec_last(&plan->reviews)->maps = true;
	vec_last(&plan->reviews)->mapped_as = mapped_as;
}

static struct verdict judge(const struct mmap_plan *plan, uint64_t remote_addr, uint64_t time_ns)
{
	struct candidates candidates = code_map_find(plan->code_map, remote_addr, time_ns);
	struct verdict verdict =
		verdict_of(&candidates, &(struct sighting){ .remote_addr = remote_addr, .time_ns = time_ns });
	if (verdict.evidence != EVIDENCE_AMBIGUOUS)
		verdict.count = MIN(verdict.count, 1);
	return verdict;
}

static struct verdict judge_stretch(const struct mmap_plan *plan, const struct stretch *stretch,
				    uint64_t time_ns)
{
	if (stretch->mapped_as == MAPPED_FILE)
		return (struct verdict){ 0 };
	struct verdict verdict = judge(plan, stretch->start, time_ns);
	bool reaches_back = verdict.count && verdict.claims[0]->since_ns > time_ns;
	if (reaches_back && stretch->mapped_as != MAPPED_GENERATED &&
	    !(stretch->mapped_as == MAPPED_INHERITED && verdict.claims[0]->untimed))
		verdict.count = 0;
	return verdict;
}

bool mmap_plan_names(const struct mmap_plan *plan, uint64_t remote_addr, uint64_t time_ns)
{
	return judge(plan, remote_addr, time_ns).count > 0;
}

static uint64_t fingerprint(const struct verdict *verdict)
{
	uint64_t hash = SHOWS_NOTHING;
	for (unsigned i = 0; i < verdict->count; i++)
		hash = hash_bytes(&verdict->claims[i]->order, sizeof(uint64_t), hash);
	return hash;
}

/* Both parts of a stretch that is cut show what the whole did. */
static void cut_stretches(struct mmap_plan *plan)
{
	__auto_type old = plan->stretches;
	plan->stretches = (__typeof__(old)){ 0 };
	vec_sort(&plan->new_edges, compare_u64);

	size_t next_old = 0;
	vec_for_each(edge, &plan->new_edges) {
		while (next_old < old.count && old.items[next_old].start <= *edge)
			vec_push(&plan->stretches, old.items[next_old++]);
		struct stretch last =
			plan->stretches.count ? *vec_last(&plan->stretches) : (struct stretch){ 0 };
		if (!plan->stretches.count || last.start != *edge)
			vec_push(&plan->stretches, (struct stretch){ *edge, last.shows, last.mapped_as });
	}
	while (next_old < old.count)
		vec_push(&plan->stretches, old.items[next_old++]);
	vec_free(&old);
	vec_free(&plan->new_edges);
}

static void place(const struct verdict *verdict, struct placement placement, struct placements *out)
{
	if (verdict->count == 1) {
		placement.code = code_hold(verdict->claims[0]->code);
		placement.offset = (uint32_t)(placement.start - verdict->claims[0]->start);
	} else if (verdict->count) {
		AUTO_FREE char *name = verdict_ambiguous_name(verdict);
		SCOPED(function) function = function_create(name, NULL, 0, NULL);
		placement.code =
			code_create(function, (struct tier){ 0 }, placement.start, (uint32_t)placement.size);
		placement.in_doubt = true;
	}
	vec_push(out, placement);
}

static void carry_out(struct mmap_plan *plan, const struct review *review, struct placements *out)
{
	// Neighbouring stretches that change to the same thing share a placement.
	struct placement run = { review->time_ns };
	struct verdict run_verdict = { 0 };

	size_t at = vec_partition_point(&plan->stretches, stretch, stretch->start < review->start);
	for (; at < plan->stretches.count && plan->stretches.items[at].start < review->end; at++) {
		struct stretch *stretch = &plan->stretches.items[at];
		if (review->mapped_as != MAPPED_UNKNOWN)
			stretch->mapped_as = review->mapped_as;
		struct verdict verdict = judge_stretch(plan, stretch, review->time_ns);
		uint64_t before = review->maps ? SHOWS_NOTHING : stretch->shows;
		stretch->shows = fingerprint(&verdict);
		if (stretch->shows == before)
			continue;
		if (run.size &&
		    (run.start + run.size != stretch->start || stretch->shows != stretch[-1].shows)) {
			place(&run_verdict, run, out);
			run.size = 0;
		}
		run.start = run.size ? run.start : stretch->start;
		run.size = stretch[1].start - run.start;
		run_verdict = verdict;
	}
	if (run.size)
		place(&run_verdict, run, out);
}

/* At one time, mappings come first, as their records do. */
static int compare_reviews(const void *a, const void *b)
{
	const struct review *first = a, *second = b;
	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(second->maps, first->maps) ?:
							   COMPARE(first->start, second->start) ?:
							   COMPARE(second->end, first->end);
}

void mmap_plan_advance(struct mmap_plan *plan, uint64_t until_ns, struct placements *out)
{
	if (!code_map_claim_count(plan->code_map))
		return;
	cut_stretches(plan);
	vec_sort(&plan->reviews, compare_reviews);
	size_t due = vec_partition_point(&plan->reviews, review, review->time_ns <= until_ns);
	for (size_t i = 0; i < due; i++)
		carry_out(plan, &plan->reviews.items[i], out);
	vec_splice(&plan->reviews, 0, due, 0);
	plan->now_ns = MAX(plan->now_ns, until_ns);
	plan->advanced = true;
}

void mmap_plan_forget_past(struct mmap_plan *plan)
{
	code_map_prune(plan->code_map, plan->now_ns);
}
