/* Chooses samples. The others are removed from the profile, so no view or exporter needs to know. */
#pragma once

#include "profile/clock_time.h"
#include "profile/frame_filter.h"

enum filter_state { FILTER_ANY_STATE, FILTER_RUNNING, FILTER_WAITING };

/* A sample stays if it passes every part. All zeroes lets everything pass. */
struct filter {
	struct filter_terms processes, threads; // Each is a list of ids such as "12,15", or a pattern.
	struct filter_terms containers;
	struct filter_terms focus, ignore; // Functions that the stack must hold, or must not.
	struct filter_terms labels; // Each is NAME=VALUE, and no pattern. Markers need not have one.
	uint64_t from_ns, to_ns; // On the profile's clock. The end is excluded; 0 means that there is none.
	struct clock_time from_clock, to_clock; // Likewise, by the time of day.
	const char *event;
	bool all_events; // Without an event, keep even samples that do not add up.
	bool lasting_markers; // Keep those that may explain a sample, whatever their time, thread and stack.
	enum filter_state state;
	bool no_idle; // See idle.h.
	bool with_warm_up; // For the caller: it is not to call filter_drop_warm_up.
	struct frame_filter frames; // For the caller, once the samples are chosen.
	struct filter_terms application; // Overrules the guess of origin.h.
	bool full_names;
	VEC(char *) options; // Those that chose samples or frames, as they were typed.
	const char *input; // For the caller: the file, if an option has named it.
	struct filter_terms source_roots; // For the reader and the views: where source maps and files are.
	const char *jit_dir; // For the reader of a perf.data: where its jitdumps and maps have gone.
	bool guess_inlining, only_sums; // For the reader: see struct profile.
};

void filter_deinit(struct filter *filter);

#define AUTO_FILTER CLEANUP(filter_deinit) struct filter

/** Fails, offering near names, if @p filter asks for a process, thread, function or event that is absent, or
 * for a time of day that was not recorded. */
struct error *filter_check(const struct filter *filter, const struct profile *profile);

/**
 * Removes the samples from before `record --recompile` took effect, except in a process that has no others.
 * Call it before filter_apply. @return How many.
 */
size_t filter_drop_warm_up(struct profile *profile);

/**
 * It removes only samples and markers; the other tables keep entries that no sample may refer to any more.
 *
 * What remains can be added up, unless the filter asks for all events.
 */
void filter_apply(const struct filter *filter, struct profile *profile);

/** The last step of that: keeps the event that is so called, or for NULL the default. See events.h. */
void filter_keep_event(const char *name, struct profile *profile);
