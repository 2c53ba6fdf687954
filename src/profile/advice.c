#include "profile/advice.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/events.h"
#include "profile/measure.h"
#include "recording/format.h"
#include "runtime/runtime.h"

#define BRIEF_NS (100 * NS_PER_MS)

enum { ENOUGH_SAMPLES = 1000 }; // To tell shares to within 3 points.

/* How the profile came about, over all runs and the streams of its event. */
struct circumstances {
	enum stream_kind kind;
	bool is_periodic, is_jit;
	uint32_t limits, frequency_hz;
	bool by_perf_events, from_perf_data;
	bool is_brief, is_cut, is_damaged, was_stopped;
};

static uint64_t count_of(const struct profile *profile, const char *name)
{
	vec_for_each(counter, &profile->counters) {
		if (strcmp(counter->name, name) == 0)
			return counter->value;
	}
	return 0;
}

static bool has_periodic_stream(const struct profile *profile)
{
	vec_for_each(stream, &profile->streams) {
		if (stream_is_periodic(stream))
			return true;
	}
	return false;
}

/*
 * Counters are of the whole recording, so they say nothing of what a filter has left. Among several events
 * they are taken to be about the periodic one.
 */
static double counted_percent(const struct profile *profile, const struct health *health, const char *name)
{
	bool is_of_another =
		profile->chosen.kind && !stream_is_periodic(&profile->chosen) && has_periodic_stream(profile);
	return profile->is_filtered || is_of_another ? 0 : health_percent(health, count_of(profile, name));
}

static struct circumstances circumstances_of(const struct profile *profile)
{
	struct circumstances how = { .is_brief = profile->duration_ns < BRIEF_NS || !profile->streams.count,
				     .is_periodic = true };
	vec_for_each(stream, &profile->streams) {
		if (profile->chosen.kind && !streams_add_up(stream, &profile->chosen))
			continue;
		how.is_periodic = stream_is_periodic(stream);
		how.is_jit = stream_is_jit(stream);
		how.kind = stream->kind;
		how.frequency_hz = stream->frequency_hz;
		how.limits |= stream->limits;
		how.by_perf_events |= strcmp(stream->sampler, "perf") == 0;
		how.from_perf_data |= strcmp(stream->sampler, "perf.data") == 0;
		how.is_brief |=
			stream->frequency_hz && profile->duration_ns < 2 * NS_PER_S / stream->frequency_hz;
	}
	vec_for_each(run, &profile->runs) {
		how.is_cut |= !run->complete;
		how.is_damaged |= run->damaged;
	}
	how.was_stopped = count_of(profile, COUNTER_STOPPED);
	return how;
}

/* NULL if a warning has said why. */
static const char *for_no_samples(const struct circumstances *how)
{
	if (how->was_stopped || how->is_cut || how->is_damaged)
		return NULL;
	if (how->is_jit)
		return "No samples: this event makes only markers, which `jitsight report --markers` lists.";
	if (how->kind == STREAM_ALLOCATION)
		return "No samples: no allocation was seen.";
	if (how->kind == STREAM_LOCK)
		return "No samples: no thread was seen waiting for a lock.";
	if (how->kind == STREAM_OFF_CPU)
		return "No samples: no thread was seen to leave its CPU. `-e wall` also shows older waits.";
	if (!how->is_periodic)
		return "No samples: no call of the function was seen.";
	if (how->kind == STREAM_COUNT)
		return "No samples: the event was too rare. Record for longer, or sample each one with -c 1.";
	if (how->is_brief || how->kind != STREAM_CPU)
		return "No samples: the run was too brief. Record for longer, or raise -F.";
	if (how->limits & STREAM_USER_ONLY)
		return "No samples: the target was idle or in the kernel. `-e wall` shows which, and where "
		       "it waits.";
	return "No samples: the target was idle. `-e wall` shows where it waits.";
}

#define FELL_BEHIND "Samples were lost because the recorder fell behind. "

static char *for_lost(const struct circumstances *how, uint64_t lost)
{
	double seconds = (double)lost / MAX(how->frequency_hz, 1);
	if (how->from_perf_data)
		return xstrdup("perf lost samples. Give `perf record` a lower -F or a larger -m.");
	if (!how->is_periodic)
		return xstrdup(FELL_BEHIND
			       "The total is too low. Record fewer events at once, or lower --stack-size.");
	if (how->kind == STREAM_WALL)
		return xasprintf(
			"%.2f s of wall time has no sample: its threads were too brief or could not be "
			"read, or the recorder fell behind.",
			seconds);
	if (!how->by_perf_events)
		return xasprintf(
			"%.2f s of CPU time has no sample, so shares are suspect: its threads or processes "
			"were too brief or could not be stopped, or the recorder fell behind. Perf events "
			"miss no brief thread.",
			seconds);
	return xstrdup(how->limits & STREAM_SMALL_RINGS ? FELL_BEHIND "Sample less often, or raise ulimit -l."
							: FELL_BEHIND
			       "Sample less often, or lower --stack-size.");
}

#define RAN_ON "Some threads ran on while they were being read, so those stacks are [partial] or [truncated]."

static const char *for_missed_captures(const struct circumstances *how)
{
	return how->limits & STREAM_NO_REAL_TIME ? RAN_ON
		       " CAP_SYS_NICE or `ulimit -r 1` lets jitsight take the CPU from them at once."
						 : RAN_ON;
}

#define REUSED "Addresses were reused faster than their names could be dated. "

static const char *for_ambiguous(const struct circumstances *how)
{
	if (how->from_perf_data)
		return REUSED "Use a jitdump with `perf record -k mono`, or record with jitsight.";
	if (how->limits & STREAM_NO_WITNESS)
		return REUSED "Record with the BPF witness (see `jitsight doctor`), or use a jitdump in "
			      "place of a perf map.";
	return REUSED "If the runtime writes a perf map, have it write a jitdump.";
}

#define TOO_DEEP \
	"Some stacks were deeper than the copy and lack their outer frames; self times are not affected."

static const char *for_truncated(const struct circumstances *how)
{
	if (how->limits & STREAM_SMALL_COPY)
		return TOO_DEEP " Raise --stack-size.";
	return how->from_perf_data ? TOO_DEEP
		       " `perf record --call-graph dwarf,SIZE` copies up to 65528 bytes."
				   : TOO_DEEP;
}

#define IN_NATIVE "Some stacks are broken where code has neither unwind data nor a frame pointer"

static const char *for_broken(const struct circumstances *how, const struct health *health)
{
	if (health->broken_in_native <= health->broken / 2)
		return "Some stacks are broken in code that was generated at run time; self times are not "
		       "affected. "
		       "Look at what [broken] calls. If its JIT can keep frame pointers, switch that on.";
	if (how->kind == STREAM_WALL)
		return IN_NATIVE
			", or where a thread waits in a frame of varying size. Look at what [broken] calls.";
	return IN_NATIVE ". Look at what [broken] calls, and build that with one of them.";
}

#define UNMAPPED "Some addresses were in no known mapping, as after lost events. "

static const char *for_unknown(const struct circumstances *how)
{
	if (how->kind == STREAM_OFF_CPU)
		return "Some waits have no stack, as threads switched too often to take one each time. "
		       "-e wall has a stack for every sample.";
	return how->is_periodic ? UNMAPPED "Record again with a lower -F."
				: UNMAPPED "Record fewer events at once.";
}

/* Where captures were missed, the sentence about those has the remedy. */
static char *for_partial(const struct profile *profile, const struct health *health, bool missed_captures)
{
	const char *cause = "";
	if (counted_percent(profile, health, COUNTER_PARTIAL_NATIVE) > 2)
		cause = " Native code there has neither unwind data nor a frame pointer. "
			"Look at what [partial] calls, and build that with one of them.";
	else if (!missed_captures && counted_percent(profile, health, COUNTER_PARTIAL_VIRTUAL) > 2)
		cause = " A virtual thread's older frames are in the heap, and are not read in the first "
			"moments of the thread that carries it. Record for longer.";
	return xasprintf("%.1f%% of stacks are [partial], so the totals of their callers are too low.%s",
			 health_percent(health, health->partial), cause);
}

static const char *how_to_get_positions(const struct profile *profile)
{
	if (count_of(profile, COUNTER_RECOMPILED) || count_of(profile, COUNTER_NOT_RECOMPILED))
		return "For exact ones, launch the JVM through jitsight.";
	vec_for_each(entry, &profile->codes) {
		if (!entry->code->coarse || text_after(entry->code->function->name, "[wasm"))
			continue;
		const char *tier = tier_name(&entry->code->tier);
		if (strcmp(tier, "TurboFan") == 0 || strcmp(tier, "Maglev") == 0)
			return "For exact ones, give Deno --v8-flags=--detailed-line-info.";
		return "For exact ones, attach with --recompile or launch the JVM through jitsight.";
	}
	return "For exact frames, run Node with --no-wasm-inlining.";
}

static char *for_inlining(const struct profile *profile)
{
	return xasprintf("%s, as this code has only approximate positions. %s",
			 profile->guess_inlining
				 ? "Inlined frames are guesses and may name methods that take no time"
				 : "[inlined] is time in its caller or in anything inlined there",
			 how_to_get_positions(profile));
}

struct advice advice_for(const struct profile *profile, const struct health *health)
{
	struct circumstances how = circumstances_of(profile);
	AUTO_FREE char *lost = for_lost(&how, health->lost);
	AUTO_FREE char *inlining = for_inlining(profile);
	uint64_t unsure =
		profile->guess_inlining ? health->approximate : MIN(health->approximate, health->inlined);
	bool missed_captures = counted_percent(profile, health, COUNTER_MISSED_CAPTURES) > 2;
	AUTO_FREE char *partial = for_partial(profile, health, missed_captures);
	const struct {
		bool applies;
		const char *text;
	} rules[MAX_ADVICE] = {
		{ !health->samples && !health->lost && !profile->is_filtered, for_no_samples(&how) },
		{ health_lost_percent(health) > 1, lost },
		{ counted_percent(profile, health, COUNTER_DISPLACED) > 2,
		  "Shares are suspect: many samples found a thread queueing for a CPU, so calls that wake "
		  "others get time that was spent elsewhere. Perf events have no such bias." },
		{ health_percent(health, health->partial) > 2, partial },
		{ missed_captures, for_missed_captures(&how) },
		{ counted_percent(profile, health, COUNTER_LEFT_OUT) > 20 && health->samples < ENOUGH_SAMPLES,
		  "Stacks were slow to read, so fewer samples were taken and each weighs more; shares are "
		  "not affected. Record for longer to get more." },
		{ health_percent(health, health->unnamed) > 5,
		  "Some generated code has no name. Unless a warning says why, have the runtime write a "
		  "jitdump or a perf map." },
		{ health_percent(health, health->ambiguous) > 2, for_ambiguous(&how) },
		{ health_percent(health, health->broken) > 2, for_broken(&how, health) },
		{ health_percent(health, health->truncated) > 2, for_truncated(&how) },
		{ health_percent(health, health->unknown) > 2 && !how.is_damaged, for_unknown(&how) },
		{ health_percent(health, unsure) > 5, inlining },
	};

	struct advice advice = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].applies && rules[i].text)
			snprintf(advice.items[advice.count++], MAX_ADVICE_SIZE, "%s", rules[i].text);
	}
	return advice;
}

static bool advice_holds(const struct advice *advice, const char *sentence)
{
	for (size_t i = 0; i < advice->count; i++) {
		if (text_ends_with(advice->items[i], sentence))
			return true;
	}
	return false;
}

struct advice advice_for_all_events(const struct profile *profile)
{
	AUTO_EVENT_VIEW first = event_view_of_default(profile);
	struct health health = health_of(&first.profile);
	struct advice all = advice_for(&first.profile, &health);
	AUTO_EVENTS events = profile->chosen.kind ? (struct profile_events){ 0 } : events_of(profile);
	for (size_t i = 0; i < MIN(events.count, MAX_EVENTS_SHOWN); i++) {
		const struct profile_event *event = &events.items[i];
		if (streams_add_up(&event->stream, &first.profile.chosen))
			continue;
		AUTO_EVENT_VIEW view = event_view_of(profile, event);
		health = health_of(&view.profile);
		if (!health.samples && !health.lost)
			continue;
		struct advice more = advice_for(&view.profile, &health);
		vec_for_each(sentence, &more) {
			if (all.count < MAX_ADVICE && !advice_holds(&all, *sentence))
				snprintf(all.items[all.count++], MAX_ADVICE_SIZE, "%.30s: %.287s",
					 event->stream.event, *sentence);
		}
	}
	return all;
}
