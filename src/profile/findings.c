#include "profile/findings.h"

#include "profile/findings/analysis.h"

enum { MAX_FINDINGS = 8 };

static int largest_first(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	return COMPARE(b->share, a->share) ?: strcmp(a->kind, b->kind) ?: strcmp(a->summary, b->summary);
}

static void finding_deinit(struct finding *finding)
{
	vec_for_each(sentence, &finding->evidence)
		free(*sentence);
	vec_for_each(place, &finding->places)
		free(place->text);
	vec_free(&finding->evidence);
	vec_free(&finding->places);
}

static void keep_first(struct findings *findings, size_t count)
{
	while (findings->list.count > count)
		finding_deinit(&findings->list.items[--findings->list.count]);
}

struct findings *findings_create(const struct profile *profile)
{
	struct findings *findings = NEW(struct findings);
	// The runtime's frames are the evidence, so none may be left out.
	struct profile whole = *profile;
	if (whole.whole_stacks.count)
		packed_swap_column(&whole.samples.rows, COLUMN_STACK, &whole.whole_stacks);
	whole.whole_stacks = (struct packed_table){ 0 };
	CLEANUP(analysis_deinit) struct analysis analysis;
	analysis_init(&analysis, &whole, findings);
	findings->cpu_ns = analysis.times.count ? analysis.cpu_ns : 0;
	findings->lock_ns = analysis.lock_ns;

	find_deopts(&analysis);
	find_uncompiled(&analysis);
	find_refused_inlining(&analysis);
	find_megamorphic(&analysis);
	find_memory_costs(&analysis);
	find_contention(&analysis);
	vec_sort(&findings->list, largest_first);
	keep_first(findings, MAX_FINDINGS);
	add_notes(&analysis);
	return findings;
}

void findings_destroy(struct findings *findings)
{
	keep_first(findings, 0);
	vec_free(&findings->list);
	vec_free(&findings->notes);
	vec_free(&findings->missing_events);
	intern_table_deinit(&findings->strings);
	free(findings);
}
