/* What bears on the findings without being a fault of the program, and which events would tell more. */
#include "base/buffer.h"
#include "profile/findings/analysis.h"

enum { FEW_SAMPLES = 200 };

static const double WARM_UP_PERCENT = 15, QUEUEING_PERCENT = 25, IDLE_PERCENT = 30;

static void add_note(struct analysis *analysis, const char *text)
{
	vec_push(&analysis->findings->notes, text);
}

static bool has_event(const struct analysis *analysis, const char *name)
{
	return events_find(&analysis->events, name);
}

static bool has_finding(const struct analysis *analysis, const char *kind)
{
	vec_for_each(finding, &analysis->findings->list) {
		if (strcmp(finding->kind, kind) == 0)
			return true;
	}
	return false;
}

static void note_warm_up(struct analysis *analysis)
{
	double compile_ns = 0;
	for (size_t i = 0; i < analysis->profile->processes.count; i++)
		compile_ns += analysis->processes[i].compile_ns;
	double percent = percent_of(compile_ns, analysis->cpu_ns);
	if (percent >= WARM_UP_PERCENT && analysis_matters(analysis, compile_ns, 0) &&
	    !has_finding(analysis, MARKER_DEOPT) && !has_finding(analysis, MARKER_CODE_CACHE))
		add_note(analysis, analysis_text(analysis,
						 "The JIT's compilers took %.0f%% of the CPU time, so the "
						 "program was still warming up. If it runs for longer than "
						 "this, record it later or skip the start with --from.",
						 percent));
}

static void note_queueing(struct analysis *analysis)
{
	double ns = analysis->queueing_ns;
	if (analysis->times.count && percent_of(ns, ns + analysis->cpu_ns) >= QUEUEING_PERCENT &&
	    analysis_matters(analysis, ns, 0))
		add_note(analysis, analysis_text(analysis,
						 "Threads queued for a CPU for %s, and ran for %s. There are "
						 "more busy threads, in this program or beside it, than the "
						 "machine or the container has CPUs for.",
						 time_text(ns).text, time_text(analysis->cpu_ns).text));
}

static void note_idleness(struct analysis *analysis)
{
	double percent = percent_of(analysis->cpu_ns, analysis->span_ns);
	if (!analysis->times.count || analysis->profile->is_filtered ||
	    percent_of(analysis->cpu_ns + analysis->lock_ns + analysis->queueing_ns, analysis->span_ns) >=
		    IDLE_PERCENT)
		return;
	const char *next = has_event(analysis, "off-cpu") ? "`jitsight report --event off-cpu` shows"
			   : has_event(analysis, "wall")
				   ? "`jitsight report --event wall --state waiting` shows"
				   : "Recording with -e off-cpu or -e wall would show";
	add_note(analysis,
		 analysis_text(analysis, "The program used only %.1f%% of one CPU. %s where it waits.",
			       percent, next));
}

static void note_missing_events(struct analysis *analysis)
{
	bool has_jit = false;
	for (size_t i = 0; i < analysis->profile->processes.count; i++)
		has_jit |= runtime_has_jit(analysis->processes[i].runtime);
	const struct {
		const char *name, *shows;
		bool is_missing;
	} events[] = {
		{ "cpu", "what runs", !analysis->call_overhead },
		{ FINDING_ALLOC, "the lines that allocate", has_jit && !has_event(analysis, FINDING_ALLOC) },
		{ FINDING_LOCK, "contended locks", !has_event(analysis, FINDING_LOCK) },
		{ EVENT_NAME_JIT, "deoptimizations", has_jit && !has_event(analysis, EVENT_NAME_JIT) },
	};
	AUTO_BUFFER text = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		if (!events[i].is_missing)
			continue;
		buffer_printf(&text, "%s%s (%s)", text.count ? ", " : "", events[i].name, events[i].shows);
		vec_push(&analysis->findings->missing_events, events[i].name);
	}
	if (text.count)
		add_note(analysis,
			 analysis_text(analysis,
				       "Not recorded: %s. `jitsight record -e all` would tell more.",
				       buffer_text(&text)));
}

void add_notes(struct analysis *analysis)
{
	if (analysis->times.count && analysis->cpu_ns + analysis->lock_ns < FEW_SAMPLES * analysis->sample_ns)
		add_note(analysis, "There are few samples, so only a large cause can show. Record for "
				   "longer, or under load.");
	note_warm_up(analysis);
	note_queueing(analysis);
	note_idleness(analysis);
	note_missing_events(analysis);
}
