/* Code that is optimized and thrown away again and again. Every warm-up does so a few times at many lines. */
#include <inttypes.h>

#include "base/clock.h"
#include "profile/findings/analysis.h"

/* Threads that run into the same check at once make one round. HotSpot lets a check fail up to four times. */
#define ROUND_NS (20 * NS_PER_MS)
enum { LEAST_ROUNDS = 5 };

/* The more rounds, the surer it is that they will go on, and the less they need to cost. */
static const double LEAST_SHARE = 0.005, LEAST_SHARE_TIMES_ROUNDS = 0.05;

/* About what it takes to optimize a small function. That is too brief for samples to measure well. */
static const double LEAST_NS_PER_ROUND = NS_PER_MS;

#define WARM_IT_UP "let it meet every case while it warms up"

static const struct advice_rule advice_rules[] = {
	// HotSpot
	{ "unstable",
	  "The compiler leaves out a branch that was never taken, and the code is thrown away when it is. If "
	  "this class is loaded or generated anew each time, reuse it, so that the JVM remembers. "
	  "Otherwise " WARM_IT_UP ", or move the rare case into a method of its own." },
	{ "class_check",
	  "The compiler expected the classes that it had seen here. Keep to one or two, or " WARM_IT_UP "." },
	{ "morphic",
	  "The compiler expected the classes that it had seen here. Keep to one or two, or " WARM_IT_UP "." },
	{ "null_", "The compiler had never seen null here. Test for it instead of catching the exception, or "
		   "avoid it." },
	{ "range_check", "An index was out of bounds. Test it instead of catching the exception." },
	{ "div0", "A divisor was zero. Test it instead of catching the exception." },
	{ "loaded", "The code uses a class that was not loaded when it was compiled. Load it earlier, and "
		    "reuse classes instead of generating them." },
	{ "initialized",
	  "The code uses a class that is not initialized yet. Move long work out of static initializers." },
	// V8
	{ "wrong map", "An object had another shape than the code was optimized for. Create such objects "
		       "with the same properties in the same order, and add or delete none later. If the "
		       "function is made anew each time, as by eval, reuse it." },
	{ "feedback", "This line had not run yet when the function was optimized. If the function is made "
		      "anew each time, reuse it; otherwise " WARM_IT_UP "." },
	{ "call target",
	  "Another function was called here than before. Pass the same one instead of a new closure." },
	{ "smi", "A value was not the kind of number that the code was optimized for. Keep each variable to "
		 "one type." },
	{ "number", "A value was not the kind of number that the code was optimized for. Keep each variable "
		    "to one type." },
	{ "overflow", "A small integer overflowed. Use `| 0` or Math.imul if it should wrap around." },
	{ "precision",
	  "A result was no longer an integer. Round it, or start the variable with a fraction." },
	{ "bounds", "An index was outside its array. Test it against the length first." },
	{ "hole", "An array had a hole. Fill arrays in order, and delete no elements." },
	{ NULL, "An assumption of the compiler keeps failing here. Keep the types and paths of this line "
		"steady, and reuse code instead of generating it again." },
};

struct deopt_rounds {
	uint64_t count, last_ns;
};

/* The deoptimizations at one line for one reason. */
struct deopt_site {
	const struct profile_marker *first;
	uint64_t count;
	struct deopt_rounds rounds;
	uint64_t most_rounds_of_a_caller; // A line that is inlined all over fails once in each of its copies.
};

struct deopts {
	struct analysis *analysis;
	VEC(struct deopt_site) sites;
	double rounds, compilations; // Of all sites, and of the top tier.
	double compile_ns, deopt_ns;
	double *unoptimized_ns; // By function. A finding takes what it counts.
};

static void count_round(struct deopt_rounds *rounds, uint64_t time_ns)
{
	if (!rounds->count || time_ns - rounds->last_ns >= ROUND_NS)
		*rounds = (struct deopt_rounds){ rounds->count + 1, time_ns };
}

/* V8 also leaves optimized code to get into better code, or once a loop has ended. */
static bool is_failure(const struct profile *profile, const struct profile_marker *marker)
{
	return marker_is(marker, MARKER_DEOPT) && marker->stack != PROFILE_NONE &&
	       !strstr(marker_label(profile, marker, LABEL_REASON), "OSR");
}

static void group_markers(struct deopts *deopts)
{
	const struct profile *profile = deopts->analysis->profile;
	CLEANUP(intern_table_deinit) struct intern_table site_ids = { 0 }, caller_ids = { 0 };
	AUTO_VEC(struct deopt_rounds) by_caller = { 0 };
	vec_for_each(marker, &profile->markers) {
		if (!is_failure(profile, marker))
			continue;
		uint64_t key[] = { frame_key(marker_frame(profile, marker)),
				   (uintptr_t)marker_label(profile, marker, LABEL_REASON) };
		uint32_t id = intern(&site_ids, key, sizeof(key), NULL);
		if (id >= deopts->sites.count)
			vec_push(&deopts->sites, (struct deopt_site){ marker });
		// Each process has to warm up.
		uint32_t caller_key[] = { id, marker->process, marker_caller(profile, marker).function };
		uint32_t caller = intern(&caller_ids, caller_key, sizeof(caller_key), NULL);
		if (caller >= by_caller.count)
			vec_push(&by_caller, (struct deopt_rounds){ 0 });

		struct deopt_site *site = &deopts->sites.items[id];
		site->count += marker_count(profile, marker);
		count_round(&site->rounds, marker->time_ns);
		count_round(&by_caller.items[caller], marker->time_ns);
		site->most_rounds_of_a_caller =
			MAX(site->most_rounds_of_a_caller, by_caller.items[caller].count);
	}
	vec_for_each(site, &deopts->sites)
		deopts->rounds += (double)site->rounds.count;
}

static void add_up_costs(struct deopts *deopts)
{
	const struct analysis *analysis = deopts->analysis;
	const struct profile *profile = analysis->profile;
	vec_for_each(time, &analysis->times) {
		enum runtime_work work = analysis->traits[time->stack].work;
		uint32_t function = analysis_managed_frame(analysis, time->stack).function;
		deopts->compile_ns += work == WORK_COMPILE ? time->ns : 0;
		deopts->deopt_ns += work == WORK_DEOPT ? time->ns : 0;
		if (function != PROFILE_NONE)
			deopts->unoptimized_ns[function] += analysis_unoptimized_ns(analysis, time);
	}
	vec_for_each(code, &profile->codes)
		deopts->compilations += profile->tiers.items[code->tier].kind == CODE_OPTIMIZED;
}

/* The code that is lost is that of the function, and of those that it was inlined into. */
static double take_unoptimized_ns(struct deopts *deopts, const struct profile_marker *marker)
{
	const struct profile *profile = deopts->analysis->profile;
	uint32_t depth = MAX(profile_stack_location(profile, marker->stack)->frame_count, 2);
	double ns = 0;
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t function = stack_frame_at(profile, marker->stack, i).function;
		if (function != PROFILE_NONE) {
			ns += deopts->unoptimized_ns[function];
			deopts->unoptimized_ns[function] = 0;
		}
	}
	return ns;
}

static void judge_site(struct deopts *deopts, const struct deopt_site *site, double all_count)
{
	struct analysis *analysis = deopts->analysis;
	const struct profile *profile = analysis->profile;
	double rounds = (double)site->rounds.count;
	double slow_ns = take_unoptimized_ns(deopts, site->first);
	double runtime_ns = deopts->deopt_ns * (double)site->count / all_count +
			    deopts->compile_ns * rounds / MAX(deopts->rounds, deopts->compilations);
	runtime_ns = MAX(runtime_ns, LEAST_NS_PER_ROUND * rounds);
	if (!analysis_matters(analysis, slow_ns + runtime_ns,
			      MAX(LEAST_SHARE, LEAST_SHARE_TIMES_ROUNDS / rounds)))
		return;

	struct profile_frame frame = marker_frame(profile, site->first);
	struct profile_frame own = analysis_own_frame(analysis, frame, site->first->stack);
	struct finding *finding = analysis_add(analysis, MARKER_DEOPT, own, slow_ns + runtime_ns);
	const char *reason = finding->reason = marker_label(profile, site->first, LABEL_REASON);
	finding->summary = analysis_text(analysis, "%s was deoptimized %" PRIu64 " times%s%s%s",
					 analysis_name(analysis, frame.function), site->count,
					 *reason ? " (" : "", reason, *reason ? ")" : "");
	finding_add_evidence(
		finding,
		"Running in slower tiers cost about %s, and leaving and compiling the code again about %s.",
		time_text(slow_ns).text, time_text(runtime_ns).text);
	if (own.function != frame.function)
		finding_add_place(finding, frame, "the check that fails");
	else
		finding_add_place(finding, marker_caller(profile, site->first), "its caller, the first time");
	finding->advice = advice_for_reason(advice_rules, reason);
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct deopt_site *a = left, *b = right;
	return COMPARE(b->count, a->count) ?: COMPARE(a->first, b->first);
}

void find_deopts(struct analysis *analysis)
{
	AUTO_FREE double *unoptimized_ns = xcalloc(analysis->profile->functions.count, sizeof(double));
	struct deopts deopts = { analysis, .unoptimized_ns = unoptimized_ns };
	group_markers(&deopts);
	add_up_costs(&deopts);
	vec_sort(&deopts.sites, most_frequent_first);
	double all_count = 0;
	vec_for_each(site, &deopts.sites)
		all_count += (double)site->count;
	vec_for_each(site, &deopts.sites) {
		if (site->most_rounds_of_a_caller >= LEAST_ROUNDS)
			judge_site(&deopts, site, all_count);
	}
	vec_free(&deopts.sites);
}
