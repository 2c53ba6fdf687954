/* Collections, other pauses, and the lines whose allocation leads to collections. */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/findings/analysis.h"
#include "profile/findings/ranking.h"

static const double LEAST_SHARE = 0.1;

/* Samples cannot tell allocation from the code around it. Writing to fresh memory takes about this long. */
static const double NS_PER_BYTE = 0.1;

/* Collections cost little for objects that die young. Beyond this many times the allocation, they do not. */
static const double SURVIVAL_RATIO = 4;

#define ALLOCATE_LESS \
	"Allocate less at these lines: reuse objects and buffers, size collections in advance, and keep " \
	"temporary objects out of hot loops."
#define KEEP_LESS \
	"The collections cost far more than the allocation, so many objects survive or the heap is too " \
	"small. Give it more room, or keep less of what these lines allocate."
#define STOP_ASKING \
	"Something asks for these collections. Remove the call of System.gc(), or run the JVM with " \
	"-XX:+DisableExplicitGC or -XX:+ExplicitGCInvokesConcurrent."
#define STOP_INSPECTING "A tool keeps inspecting the heap. Have it do so less often."

/* Causes that are not the program's allocation. */
static const struct advice_rule other_cause_rules[] = {
	{ "System.gc", STOP_ASKING },
	{ "Diagnostic Command", STOP_INSPECTING },
	{ "Heap Inspection", STOP_INSPECTING },
	{ "Heap Dump", STOP_INSPECTING },
	{ "Metadata", "Classes fill the metaspace. Generate fewer, or raise -XX:MetaspaceSize." },
	{ "CodeCache", "Compiled code fills its cache. Raise -XX:ReservedCodeCacheSize." },
	{ "testing", "Something asks for these collections. Remove the call of gc()." },
	{ NULL, NULL },
};

static const char *const heap_advice[] = {
	[RUNTIME_OTHER] = "Allocate less, and keep fewer objects alive.",
	[RUNTIME_HOTSPOT] = "Give the JVM a larger heap (-Xmx) or young generation (-Xmn), keep fewer "
			    "objects alive, or allocate less.",
	[RUNTIME_V8] =
		"Give Node a larger young generation (--max-semi-space-size=64), and if the heap is nearly "
		"full a larger --max-old-space-size. Keep fewer objects alive, or allocate less.",
	[RUNTIME_PYTHON] = "Raise the first number of gc.set_threshold(), call gc.freeze() after start-up, "
			   "or make fewer containers.",
	[RUNTIME_RUBY] =
		"Allocate fewer objects, or let the heap grow sooner with the RUBY_GC_HEAP_* variables.",
};

/* The pauses of one kind, in all processes. */
struct pauses {
	uint64_t count;
	double ns, longest_ns;
	const char *reason; // The one that took longest.
	double cpu_ns; // Of the collector, in pauses or beside the program.
	double cost_ns;
	enum runtime_family runtime; // Of the process that lost most.
};

/* The work that a process could have done in its pauses. */
static double lost_in_pauses(const struct analysis *analysis, const struct process_times *process,
			     double paused_ns, double busy_ns)
{
	// The runtime is busy throughout a pause. Any time beyond that is the fault of a crowded machine.
	if (process->gc_ns + process->safepoint_ns > 0)
		paused_ns = MIN(paused_ns, busy_ns);
	// V8 stops only the thread whose heap it collects.
	if (process->runtime == RUNTIME_V8 || !analysis->times.count)
		return paused_ns;
	return process->cpu_ns * MIN(paused_ns / process->span_ns, 1);
}

/* The collector's CPU time is the same loss, seen another way. */
static void weigh_pauses(const struct analysis *analysis, const double *paused_ns, bool is_gc,
			 struct pauses *pauses)
{
	double most_ns = 0;
	for (size_t i = 0; i < analysis->profile->processes.count; i++) {
		const struct process_times *process = &analysis->processes[i];
		double cpu_ns = is_gc ? process->gc_ns : 0;
		double ns =
			MAX(lost_in_pauses(analysis, process, paused_ns[i], cpu_ns + process->safepoint_ns),
			    cpu_ns);
		pauses->cpu_ns += cpu_ns;
		pauses->cost_ns += ns;
		if (ns > most_ns) {
			most_ns = ns;
			pauses->runtime = process->runtime;
		}
	}
}

static struct pauses pauses_of(const struct analysis *analysis, const char *kind)
{
	const struct profile *profile = analysis->profile;
	AUTO_FREE double *paused_ns = xcalloc(profile->processes.count, sizeof(*paused_ns));
	AUTO_RANKING reasons = { 0 };
	struct pauses pauses = { 0 };
	vec_for_each(marker, &profile->markers) {
		if (!marker_is(marker, kind))
			continue;
		uint64_t count = marker_count(profile, marker);
		double ns = (double)marker->duration_ns;
		pauses.count += count;
		pauses.longest_ns = MAX(pauses.longest_ns, ns / (double)count);
		paused_ns[marker->process] += ns;
		ranking_add_text(&reasons, marker_label(profile, marker, LABEL_REASON), ns);
	}
	pauses.ns = reasons.total;
	pauses.reason = ranking_top_text(&reasons);
	weigh_pauses(analysis, paused_ns, strcmp(kind, MARKER_GC) == 0, &pauses);
	return pauses;
}

static void tell_of_pauses(struct analysis *analysis, const struct pauses *pauses, const char *noun,
			   struct finding *finding)
{
	if (pauses->count)
		finding_add_evidence(
			finding, "%" PRIu64 " %s%s paused the program for %s in %s, the longest for %s%s%s.",
			pauses->count, noun, pauses->count == 1 ? "" : "s", time_text(pauses->ns).text,
			time_text(analysis->span_ns).text, time_text(pauses->longest_ns).text,
			*pauses->reason ? "; the main cause was " : "", pauses->reason);
	if (pauses->cpu_ns > 0)
		finding_add_evidence(finding, "The garbage collector took %.1f%% of the CPU time.",
				     percent_of(pauses->cpu_ns, analysis->cpu_ns));
}

/* The library function that the user's line called, or PROFILE_NONE. Method handles only pass a call on. */
static uint32_t library_entry(const struct analysis *analysis, uint32_t stack)
{
	const struct profile *profile = analysis->profile;
	AUTO_PATH path = { 0 };
	call_path_of_stack(profile, stack, &path);
	uint32_t entry = PROFILE_NONE;
	for (size_t i = path.count;
	     i-- > 0 && path.items[i].function != site_at(&analysis->own, stack).function;) {
		const struct profile_function *function = &profile->functions.items[path.items[i].function];
		if (is_in_language_library(function) && !text_after(function->name, "java.lang.invoke."))
			entry = path.items[i].function;
	}
	return entry;
}

/* As "60% of the bytes, byte[], in java.lang.String.format". @return The class that has most, or "". */
static const char *add_line(struct analysis *analysis, const struct profile *samples,
			    const struct ranked *line, double all_bytes, struct finding *finding)
{
	AUTO_RANKING classes = { 0 }, makers = { 0 };
	samples_for_each(sample, &samples->samples) {
		if (frame_key(site_at(&analysis->own, sample->stack)) != line->key)
			continue;
		ranking_add_text(&classes, profile_sample_label(samples, sample, LABEL_CLASS),
				 (double)sample->weight);
		ranking_add(&makers, library_entry(analysis, sample->stack), (double)sample->weight);
	}
	AUTO_BUFFER text = { 0 };
	buffer_printf(&text, "%.0f%% of the bytes", percent_of(line->amount, all_bytes));
	const char *class = ranking_top_text(&classes);
	if (*class)
		buffer_printf(&text, ", %s%s",
			      classes.entries.items[0].amount < 0.9 * classes.total ? "mainly " : "", class);
	ranking_sort(&makers);
	uint32_t maker = makers.entries.count ? makers.entries.items[0].key : PROFILE_NONE;
	if (maker != PROFILE_NONE)
		buffer_printf(&text, ", in %s", analysis_name(analysis, maker));
	finding_add_place(finding, frame_of_key(line->key), "%s", buffer_text(&text));
	return class;
}

/* A heap that is still growing gets each page from the kernel at its first use. */
static double page_faults_ns(const struct analysis *analysis, const struct ranking *lines)
{
	double ns = 0;
	vec_for_each(time, &analysis->times) {
		const struct stack_traits *traits = &analysis->traits[time->stack];
		if (traits->is_page_fault && !traits->work &&
		    ranking_amount(lines, frame_key(site_at(&analysis->own, time->stack))) > 0)
			ns += time->ns;
	}
	return ns;
}

/* @return The line that allocates most, even if that is no finding. */
static struct profile_frame judge_allocation(struct analysis *analysis, const struct profile_event *event,
					     const struct pauses *gc)
{
	AUTO_EVENT_VIEW view = event_view_of(analysis->profile, event);
	AUTO_RANKING lines = { 0 };
	samples_for_each(sample, &view.profile.samples)
		ranking_add(&lines, frame_key(site_at(&analysis->own, sample->stack)),
			    (double)sample->weight);
	double faults_ns = page_faults_ns(analysis, &lines);
	ranking_sort(&lines);
	if (!lines.entries.count)
		return NO_FRAME;

	struct profile_frame top = frame_of_key(lines.entries.items[0].key);
	double most_ns = MAX(analysis->cpu_ns - gc->cost_ns, 0);
	double writes_ns = MIN(event->weight * NS_PER_BYTE, most_ns);
	double gc_ns = advice_for_reason(other_cause_rules, gc->reason) ? 0 : gc->cost_ns;
	// Any young heap has page faults, so the rest of the time decides.
	double rest = 1 - analysis_share(analysis, faults_ns);
	if (!analysis_matters(analysis, writes_ns + gc_ns, LEAST_SHARE * rest))
		return top;

	double ns = MIN(writes_ns + faults_ns, most_ns);
	struct finding *finding = analysis_add(analysis, FINDING_ALLOC, top, ns + gc_ns);
	finding->summary =
		analysis_text(analysis, "The program allocates %s a second, %.0f%% of it in %s",
			      amount_of(STREAM_ALLOCATION, event->weight * NS_PER_S / analysis->span_ns).text,
			      percent_of(lines.entries.items[0].amount, event->weight),
			      analysis_name(analysis, top.function));
	finding_add_evidence(finding, "Filling %s of fresh memory takes about %.0f%% of the CPU time.",
			     amount_of(STREAM_ALLOCATION, event->weight).text,
			     percent_of(ns, analysis->cpu_ns));
	if (faults_ns > ns / 2)
		finding_add_evidence(
			finding, "Most of that is page faults, which end once the heap has stopped growing.");
	finding_add_evidence(finding, "Garbage collections take %.1f%% of the time.",
			     100 * analysis_share(analysis, gc->cost_ns));
	if (gc->count)
		finding_add_evidence(finding, "They paused the program %" PRIu64 " time%s, for %s in all.",
				     gc->count, gc->count == 1 ? "" : "s", time_text(gc->ns).text);
	finding->reason = add_line(analysis, &view.profile, &lines.entries.items[0], event->weight, finding);
	for (size_t i = 1; i < MIN(lines.entries.count, FINDING_MAX_PLACES); i++) {
		if (percent_of(lines.entries.items[i].amount, event->weight) >= 1)
			add_line(analysis, &view.profile, &lines.entries.items[i], event->weight, finding);
	}
	finding->advice = gc_ns > SURVIVAL_RATIO * ns ? KEEP_LESS : ALLOCATE_LESS;
	return top;
}

static void judge_collections(struct analysis *analysis, const struct pauses *gc,
			      struct profile_frame allocator)
{
	if (!analysis_matters(analysis, gc->cost_ns, LEAST_SHARE))
		return;
	const char *other_advice = advice_for_reason(other_cause_rules, gc->reason);
	struct finding *finding =
		analysis_add(analysis, MARKER_GC, other_advice ? NO_FRAME : allocator, gc->cost_ns);
	finding->reason = gc->reason;
	finding->summary =
		analysis_text(analysis, "Garbage collection takes %.0f%% of the time", 100 * finding->share);
	tell_of_pauses(analysis, gc, "collection", finding);
	finding_add_place(finding, finding->frame, "allocates most");
	finding->advice = other_advice ?: heap_advice[gc->runtime];
}

static void judge_safepoints(struct analysis *analysis)
{
	struct pauses pauses = pauses_of(analysis, MARKER_SAFEPOINT);
	if (!analysis_matters(analysis, pauses.cost_ns, LEAST_SHARE))
		return;
	struct finding *finding = analysis_add(analysis, MARKER_SAFEPOINT, NO_FRAME, pauses.cost_ns);
	finding->reason = pauses.reason;
	finding->summary = "The JVM keeps stopping all threads, for other reasons than collecting";
	tell_of_pauses(analysis, &pauses, "safepoint", finding);
	finding->advice = "Look for what asks for them, such as a monitor that dumps threads or an agent "
			  "that redefines classes. -Xlog:safepoint names each one.";
}

void find_memory_costs(struct analysis *analysis)
{
	struct pauses gc = pauses_of(analysis, MARKER_GC);
	const struct profile_event *alloc = events_find(&analysis->events, FINDING_ALLOC);
	judge_collections(analysis, &gc, alloc ? judge_allocation(analysis, alloc, &gc) : NO_FRAME);
	judge_safepoints(analysis);
}
