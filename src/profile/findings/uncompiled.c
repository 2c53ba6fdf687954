/* Hot code that stays in a slow tier: for lack of room, by a refusal, or for no known reason. */
#include "base/clock.h"
#include "profile/findings/analysis.h"
#include "profile/findings/ranking.h"

static const double LEAST_SHARE = 0.02, LEAST_CACHE_SHARE = 0.05;

/* With no marker, it takes more than any warm-up leaves in one function. */
static const double LEAST_UNEXPLAINED_SHARE = 0.1;
#define LEAST_UNEXPLAINED_NS (500 * NS_PER_MS)

#define SPLIT_IT "Split it into smaller methods, or run the JVM with -XX:-DontCompileHugeMethods."

static const struct advice_rule refusal_rules[] = {
	{ "large", SPLIT_IT },
	{ "huge", SPLIT_IT },
	{ "big", SPLIT_IT },
	{ "command", "Remove the -XX:CompileCommand or the compiler directive that excludes it." },
	{ NULL, "Move its hot loop into a small method of its own, and see that no -XX:CompileCommand "
		"excludes it. -XX:+PrintCompilation shows why a compiler gave up." },
};

static const char *const unexplained_advice[] = {
	[RUNTIME_HOTSPOT] =
		"HotSpot compiles no method of more than 8000 bytes of bytecode: split it if it is that "
		"large. Otherwise look for -Xint or a -XX:CompileCommand that excludes it.",
	[RUNTIME_V8] =
		"V8 optimizes no function of more than about 60 kB of bytecode: split it if it is that "
		"large. Otherwise look for --jitless or --no-opt; node --trace-opt shows what V8 decides.",
};

struct tier_times {
	double slow_ns, saved_ns; // Its own time below the top tier, and the part that is lost.
	uint32_t stack; // One of those.
	enum runtime_family runtime;
	bool reached_top; // For HotSpot, any compiler will do, since a flag may have ruled out C2.
	bool is_explained;
};

/* By function, for the caller to free. */
static struct tier_times *tier_times_of(const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	struct tier_times *all = xcalloc(profile->functions.count, sizeof(*all));
	vec_for_each(time, &analysis->times) {
		uint32_t function = analysis_managed_frame(analysis, time->stack).function;
		if (function == PROFILE_NONE)
			continue;
		struct tier_times *times = &all[function];
		double saved_ns = analysis_unoptimized_ns(analysis, time);
		times->runtime = analysis->processes[time->process].runtime;
		times->reached_top |= analysis_managed_tier(analysis, time->stack) >
				      (times->runtime == RUNTIME_V8 ? CODE_BASELINE : CODE_INTERPRETED);
		times->saved_ns += saved_ns;
		times->slow_ns += saved_ns > 0 ? time->ns : 0;
		times->stack = saved_ns > 0 ? time->stack : times->stack;
	}
	return all;
}

static struct finding *add_function(struct analysis *analysis, uint32_t function,
				    const struct tier_times *times)
{
	const struct profile *profile = analysis->profile;
	struct profile_frame frame = analysis_start_of(analysis, function);
	struct finding *finding = analysis_add(analysis, MARKER_NOT_COMPILED, frame, times->saved_ns);
	uint32_t tier = profile_stack_location(profile, times->stack)->tier;
	finding_add_evidence(finding, "It took %s, or %.0f%% of the CPU time, in a slow tier (%s).",
			     time_text(times->slow_ns).text, percent_of(times->slow_ns, analysis->cpu_ns),
			     tier_name(&profile->tiers.items[tier]));
	struct profile_frame own = analysis_own_frame(analysis, frame, times->stack);
	if (own.function != function)
		finding_add_place(finding, own, "leads to it");
	return finding;
}

static void judge_refusal(struct analysis *analysis, const struct profile_marker *marker,
			  struct tier_times *all)
{
	const struct profile *profile = analysis->profile;
	uint32_t function = marker_frame(profile, marker).function;
	if (function == PROFILE_NONE || all[function].is_explained ||
	    !analysis_matters(analysis, all[function].saved_ns, LEAST_SHARE))
		return;
	all[function].is_explained = true;
	struct finding *finding = add_function(analysis, function, &all[function]);
	finding->reason = marker_label(profile, marker, LABEL_REASON);
	finding->summary =
		analysis_text(analysis, "%s is not compiled: %s", analysis_name(analysis, function),
			      analysis_refusal(analysis, marker));
	finding->advice = advice_for_reason(refusal_rules, finding->reason);
}

static void judge_unexplained(struct analysis *analysis, uint32_t function, const struct tier_times *times)
{
	const char *advice =
		times->runtime < ARRAY_SIZE(unexplained_advice) ? unexplained_advice[times->runtime] : NULL;
	if (!advice || times->is_explained || times->reached_top || times->slow_ns < LEAST_UNEXPLAINED_NS ||
	    !analysis_matters(analysis, times->saved_ns, LEAST_UNEXPLAINED_SHARE))
		return;
	struct finding *finding = add_function(analysis, function, times);
	finding->summary =
		analysis_text(analysis, "%s is hot, but was never seen %s", analysis_name(analysis, function),
			      times->runtime == RUNTIME_V8 ? "optimized" : "compiled");
	finding->advice = advice;
}

static void add_code_cache(struct analysis *analysis, const struct profile_marker *marker,
			   const struct ranking *slow, double saved_ns, double compile_ns)
{
	const struct profile *profile = analysis->profile;
	struct profile_frame slowest =
		analysis_start_of(analysis, slow->entries.count ? slow->entries.items[0].key : PROFILE_NONE);
	struct finding *finding = analysis_add(analysis, MARKER_CODE_CACHE, slowest, saved_ns + compile_ns);
	const char *heap = marker_label(profile, marker, LABEL_HEAP);
	uint64_t size = marker_number(profile, marker, LABEL_SIZE);
	finding->reason = marker_label(profile, marker, LABEL_REASON);
	finding->summary = strstr(finding->reason, "nearly")
				   ? "The code cache is nearly full, so compilation is held back"
				   : "The code cache is full, so hot code is not compiled";
	finding->advice = "Raise -XX:ReservedCodeCacheSize, or remove a flag that lowers it. If it fills up "
			  "again, look for classes that are generated without end.";
	if (size)
		finding_add_evidence(finding, "%s has room for %s.", *heap ? heap : "It",
				     amount_of(STREAM_ALLOCATION, (double)size).text);
	finding_add_evidence(finding,
			     "%.0f%% of the CPU time was in the interpreter or in code that is not "
			     "optimized, and %.0f%% in the compilers.",
			     percent_of(slow->total, analysis->cpu_ns),
			     percent_of(compile_ns, analysis->cpu_ns));
	vec_for_each(entry, &slow->entries) {
		double percent = percent_of(entry->amount, analysis->cpu_ns);
		if (percent >= 1)
			finding_add_place(finding, analysis_start_of(analysis, entry->key),
					  "%.0f%% in slow tiers", percent);
	}
}

/* @p is_full has a flag for each process. What runs slowly there needs no other explanation. */
static void judge_code_cache(struct analysis *analysis, const struct profile_marker *marker,
			     const bool *is_full, struct tier_times *all)
{
	const struct profile *profile = analysis->profile;
	AUTO_RANKING slow = { 0 };
	double saved_ns = 0, compile_ns = 0;
	vec_for_each(time, &analysis->times) {
		if (!is_full[time->process])
			continue;
		double ns = analysis_unoptimized_ns(analysis, time);
		saved_ns += ns;
		compile_ns += analysis->traits[time->stack].work == WORK_COMPILE ? time->ns : 0;
		if (ns > 0)
			ranking_add(&slow, site_at(&analysis->own, time->stack).function, time->ns);
	}
	ranking_sort(&slow);
	if (!analysis_matters(analysis, saved_ns + compile_ns, LEAST_CACHE_SHARE)) {
		vec_push(&analysis->findings->notes,
			 "The code cache is short of room. That costs little so far, but code that gets hot "
			 "later may stay interpreted; -XX:ReservedCodeCacheSize makes room.");
		return;
	}
	add_code_cache(analysis, marker, &slow, saved_ns, compile_ns);
	for (size_t i = 0; i < profile->functions.count; i++)
		all[i].is_explained = true;
}

void find_uncompiled(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	AUTO_FREE struct tier_times *all = tier_times_of(analysis);
	AUTO_FREE bool *is_full = xcalloc(profile->processes.count, sizeof(*is_full));
	const struct profile_marker *full = NULL;
	vec_for_each(marker, &profile->markers) {
		if (marker_is(marker, MARKER_NOT_COMPILED))
			judge_refusal(analysis, marker, all);
		if (marker_is(marker, MARKER_CODE_CACHE)) {
			is_full[marker->process] = true;
			full = marker;
		}
	}
	if (full)
		judge_code_cache(analysis, full, is_full, all);
	for (uint32_t function = 0; function < profile->functions.count; function++)
		judge_unexplained(analysis, function, &all[function]);
}
