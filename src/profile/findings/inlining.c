/* Short, frequent calls that the compiler refused to inline. Most refusals are right, and cost nothing. */
#include "profile/findings/analysis.h"
#include "profile/findings/ranking.h"

static const double LEAST_SHARE = 0.02;

#define SPLIT_IT "Move its rarely used parts into methods of their own, so that the hot path is small enough"
#define CALLER_IS_FULL \
	"The caller has inlined all that it may. Move its hot loop into a small method of its own."

/* A reason with no advice is one that nobody can act on, or that another kind of finding tells of. */
static const struct advice_rule advice_rules[] = {
	{ "recursive", NULL },
	{ "already compiled", SPLIT_IT ", or try a larger -XX:InlineSmallCode." },
	{ "hot method too big", SPLIT_IT ", or try a larger -XX:FreqInlineSize." },
	{ "too big to inline", SPLIT_IT ", or try a larger -XX:FreqInlineSize." },
	{ "too big", "The call was rare when its caller was compiled, so a low limit applied. Warm up with a "
		     "load like the real one, or try a larger -XX:MaxInlineSize." },
	{ "too deep", "Shorten the chain of calls that leads to it, or try a larger -XX:MaxInlineLevel." },
	{ "NodeCount", CALLER_IS_FULL },
	{ "DesiredMethodLimit", CALLER_IS_FULL },
	{ "CompileCommand", "Remove the -XX:CompileCommand that forbids it." },
	{ NULL, NULL },
};

struct refused_call {
	uint32_t callee;
	struct profile_frame site;
};

/* The calls that were refused, each with the last marker about it. */
struct refusals {
	struct intern_table calls;
	VEC(const struct profile_marker *) markers;
};

static void refusals_deinit(struct refusals *refusals)
{
	intern_table_deinit(&refusals->calls);
	vec_free(&refusals->markers);
}

/* Gives room for the marker of any call. */
static const struct profile_marker **refusal_of(struct refusals *refusals, struct refused_call call)
{
	uint32_t id = intern(&refusals->calls, &call, sizeof(call), NULL);
	vec_extend_to(&refusals->markers, id + 1);
	return &refusals->markers.items[id];
}

/* C1 has tight limits, and its code is soon replaced. The runtime's library is not the user's to split. */
static bool can_act_on(const struct profile *profile, const struct profile_marker *marker)
{
	return marker_is(marker, MARKER_NOT_INLINED) &&
	       marker_caller(profile, marker).function != PROFILE_NONE &&
	       strcasecmp(marker_label(profile, marker, LABEL_COMPILER), "C1") != 0 &&
	       !is_in_language_library(&profile->functions.items[marker_frame(profile, marker).function]) &&
	       advice_for_reason(advice_rules, marker_label(profile, marker, LABEL_REASON));
}

static const struct refused_call *call_at(const struct refusals *refusals, uint64_t id)
{
	return (const struct refused_call *)intern_get(&refusals->calls, id);
}

static void add_callee(struct analysis *analysis, const struct ranked *callee,
		       const struct refusals *refusals, const struct ranking *calls)
{
	const struct profile *profile = analysis->profile;
	struct profile_frame frame = analysis_start_of(analysis, callee->key);
	struct finding *finding = analysis_add(analysis, MARKER_NOT_INLINED, frame, callee->amount);
	const struct profile_marker *costliest = NULL;
	vec_for_each(entry, &calls->entries) {
		const struct refused_call *call = call_at(refusals, entry->key);
		if (call->callee != frame.function)
			continue;
		costliest = costliest ?: refusals->markers.items[entry->key];
		finding_add_place(finding, call->site, "calls it");
	}
	double self_ns = 0;
	vec_for_each(time, &analysis->times)
		self_ns += analysis_leaf_code(analysis, time->stack) == frame.function ? time->ns : 0;

	finding->reason = marker_label(profile, costliest, LABEL_REASON);
	finding->summary =
		analysis_text(analysis, "%s is not inlined: %s", analysis_name(analysis, frame.function),
			      analysis_refusal(analysis, costliest));
	finding_add_evidence(finding,
			     "It takes %.0f%% of the CPU time. To judge by its instructions, the calls are "
			     "short and cost about %s.",
			     percent_of(self_ns, analysis->cpu_ns), time_text(callee->amount).text);
	finding->advice = advice_for_reason(advice_rules, finding->reason);
}

void find_refused_inlining(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	CLEANUP(refusals_deinit) struct refusals refusals = { 0 };
	vec_for_each(marker, &profile->markers) {
		if (can_act_on(profile, marker))
			*refusal_of(&refusals, (struct refused_call){ marker_frame(profile, marker).function,
								      marker_caller(profile, marker) }) =
				marker;
	}

	AUTO_RANKING callees = { 0 }, calls = { 0 };
	vec_for_each(time, &analysis->times) {
		uint32_t caller = profile_stack_at(profile, time->stack).caller;
		double ns = analysis_call_ns(analysis, time);
		if (ns <= 0 || analysis_managed_tier(analysis, caller) != CODE_OPTIMIZED)
			continue;
		struct refused_call call = { analysis_leaf_code(analysis, time->stack),
					     stack_frame_at(profile, caller, 0) };
		const struct profile_marker **marker = refusal_of(&refusals, call);
		if (*marker) {
			ranking_add(&callees, call.callee, ns);
			ranking_add(&calls, marker - refusals.markers.items, ns);
		}
	}
	ranking_sort(&calls);
	vec_for_each(callee, &callees.entries) {
		if (analysis_matters(analysis, callee->amount, LEAST_SHARE))
			add_callee(analysis, callee, &refusals, &calls);
	}
}
