#include "view/jit.h"

#include <inttypes.h>

#include "base/hash.h"

enum { BAR_WIDTH = 30 };

/* A function that is in less of the samples than this is not hot, however often it was compiled. */
static const double HOT_PERCENT = 0.1;

struct jit_finding {
	uint32_t function;
	uint64_t amount; // Compilations, or interpreted self.
	uint64_t self;
	uint32_t process; // The key of the one with that many compilations.
};

struct jit_findings {
	struct jit_finding *items;
	size_t count, capacity;
};

#define AUTO_FINDINGS AUTO_FREE struct jit_findings

static int compare_findings(const void *left, const void *right)
{
	const struct jit_finding *a = left, *b = right;
	return COMPARE(b->amount, a->amount) ?: COMPARE(b->self, a->self) ?: COMPARE(a->function, b->function);
}

static enum code_kind kind_of(const struct tally *tally, uint32_t tier)
{
	return tally->profile->tiers.items[tier].kind;
}

static bool is_hot(const struct tally *tally, uint64_t amount)
{
	return measure_percent(&tally->measure, amount) >= HOT_PERCENT;
}

static bool is_sampled_compilation(const struct tally *tally, const struct profile_code *code)
{
	return tally->codes[code - tally->profile->codes.items].total && tier_is_compiled(tally, code->tier);
}

/* A process has an entry in each period that it ran in. This is the same for all of them. */
static uint32_t process_key(const struct profile *profile, const struct profile_code *code)
{
	if (code->process == PROFILE_NONE)
		return 0;
	const struct profile_process *process = &profile->processes.items[code->process];
	const char *host = process->run < profile->runs.count ? profile->runs.items[process->run].host : "";
	return (uint32_t)hash_bytes(host, strlen(host), (uint64_t)process->pid);
}

/* Counted within a process, since each one has to compile a function once. */
static struct jit_findings find_recompiled(const struct tally *tally)
{
	const struct profile *profile = tally->profile;
	AUTO_FREE struct jit_finding *most = xcalloc(profile->functions.count, sizeof(*most));
	CLEANUP(map_deinit) struct map counts = { 0 };
	vec_for_each(code, &profile->codes) {
		if (!is_sampled_compilation(tally, code))
			continue;
		uint32_t process = process_key(profile, code);
		uint64_t count = ++map_insert(&counts, map_pair(code->function, process))->value;
		if (count > most[code->function].amount)
			most[code->function] =
				(struct jit_finding){ code->function, count,
						      tally->functions[code->function].self, process };
	}

	struct jit_findings found = { 0 };
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		if (most[i].amount > 1 && is_hot(tally, tally->functions[i].total))
			vec_push(&found, most[i]);
	}
	vec_sort(&found, compare_findings);
	return found;
}

/* Those that spent most of their own time in an interpreter. */
static struct jit_findings find_interpreted(const struct tier_usage *usage)
{
	const struct tally *tally = usage->tally;
	struct jit_findings found = { 0 };
	for (uint32_t function = 0; function < tally->profile->functions.count; function++) {
		struct jit_finding finding = { .function = function,
					       .self = tally->functions[function].self };
		struct tier_uses uses = tier_usage_find(usage, function);
		vec_for_each(use, &uses)
			finding.amount += kind_of(tally, use->tier) == CODE_INTERPRETED ? use->cost.self : 0;
		if (finding.amount > finding.self / 2 && is_hot(tally, finding.amount))
			vec_push(&found, finding);
	}
	vec_sort(&found, compare_findings);
	return found;
}

static void put_tiers(const struct tier_usage *usage, struct page *page)
{
	const struct tally *tally = usage->tally;
	page_line(page, STYLE_TITLE, "%s by tier",
		  tally->measure.kind == STREAM_ALLOCATION ? "Allocation" : "Time");
	page_line(page, STYLE_TITLE, "%8s %9s  %-22s %s", "self", measure_title(&tally->measure), "tier",
		  "kind");
	vec_for_each(share, &usage->shares) {
		const struct tier *tier = &tally->profile->tiers.items[share->tier];
		page_share(page, share->self, tally->measure.total, false);
		page_put(page, STYLE_PLAIN, " %9s  ", measure_format(&tally->measure, share->self).text);
		page_put(page, STYLE_SOURCE, "%-22s ", tier_name(tier));
		page_put(page, STYLE_PLAIN, "%-12s", code_kind_name(tier->kind));
		double cells = measure_percent(&tally->measure, share->self) * BAR_WIDTH / 100;
		for (int i = 0; i + 0.5 < cells; i++)
			page_put(page, STYLE_RULE, "█");
		page_end_line(page);
	}
}

/* Such as "1 C1, 3 C2". */
static void put_compilations(const struct tally *tally, const struct jit_finding *finding, struct page *page)
{
	const struct profile *profile = tally->profile;
	AUTO_FREE uint32_t *counts = xcalloc(profile->tiers.count, sizeof(*counts));
	vec_for_each(code, &profile->codes) {
		if (code->function == finding->function && process_key(profile, code) == finding->process)
			counts[code->tier] += is_sampled_compilation(tally, code);
	}

	AUTO_BUFFER text = { 0 };
	for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++) {
		for (uint32_t tier = 0; tier < profile->tiers.count; tier++) {
			if (counts[tier] && kind_of(tally, tier) == kind)
				buffer_printf(&text, "%s%u %s", text.count ? ", " : "", counts[tier],
					      tier_name(&profile->tiers.items[tier]));
		}
	}
	page_put(page, STYLE_SOURCE, "%-26s  ", buffer_text(&text));
}

static void put_recompiled(const struct tally *tally, size_t limit, struct page *page)
{
	AUTO_FINDINGS found = find_recompiled(tally);
	page_line(page, STYLE_TITLE, "Seen in most compilations");
	if (!found.count) {
		page_line(page, STYLE_FAINT, "  No hot function was sampled in more than one.");
		return;
	}
	page_line(page, STYLE_TITLE, "%8s%8s %6s  %-26s  function", "self", "total", "count", "tiers");
	for (size_t i = 0; i < limited(found.count, limit); i++) {
		const struct jit_finding *finding = &found.items[i];
		page_share(page, finding->self, tally->measure.total, true);
		page_share(page, tally->functions[finding->function].total, tally->measure.total, false);
		page_put(page, STYLE_PLAIN, " %6" PRIu64 "  ", finding->amount);
		put_compilations(tally, finding, page);
		page_function(page, &tally->profile->functions.items[finding->function]);
		page_end_line_of(page, finding->function);
	}
}

static void put_interpreted(const struct tier_usage *usage, size_t limit, struct page *page)
{
	const struct tally *tally = usage->tally;
	AUTO_FINDINGS found = find_interpreted(usage);
	page_line(page, STYLE_TITLE, "Stayed interpreted");
	if (!found.count) {
		page_line(page, STYLE_FAINT, "  No hot function spent most of its time in an interpreter.");
		return;
	}
	page_line(page, STYLE_TITLE, "%8s %12s  %-13s  function", "self", "interpreted", "seen compiled");
	for (size_t i = 0; i < limited(found.count, limit); i++) {
		const struct jit_finding *finding = &found.items[i];
		page_share(page, finding->self, tally->measure.total, true);
		page_put(page, STYLE_PLAIN, "%5s", "");
		page_share(page, finding->amount, tally->measure.total, false);
		page_put(page, STYLE_SOURCE, "  %-13s  ",
			 tier_usage_saw_compiled(usage, finding->function) ? "yes" : "no");
		page_function(page, &tally->profile->functions.items[finding->function]);
		page_end_line_of(page, finding->function);
	}
}

void jit_report(const struct tier_usage *usage, size_t limit, struct page *page)
{
	put_tiers(usage, page);
	page_end_line(page);
	put_recompiled(usage->tally, limit, page);
	page_end_line(page);
	put_interpreted(usage, limit, page);
}

static void write_findings(const struct tally *tally, const char *key, const char *amount_key,
			   const struct jit_findings *found, size_t limit, struct json *json)
{
	json_begin_array(json, key);
	for (size_t i = 0; i < limited(found->count, limit); i++) {
		json_begin_object(json, NULL);
		function_write_json(&tally->profile->functions.items[found->items[i].function], json);
		cost_write_json(tally->functions[found->items[i].function], json);
		json_uint(json, amount_key, found->items[i].amount);
		json_end_object(json);
	}
	json_end_array(json);
}

void jit_report_json(const struct tier_usage *usage, size_t limit, struct json *json)
{
	AUTO_FINDINGS recompiled = find_recompiled(usage->tally);
	AUTO_FINDINGS interpreted = find_interpreted(usage);
	write_findings(usage->tally, "recompiled", "compilations", &recompiled, limit, json);
	write_findings(usage->tally, "interpreted", "interpreted_self", &interpreted, limit, json);
}
