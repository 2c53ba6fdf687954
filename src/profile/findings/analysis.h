/* What the judges of all kinds of finding share. Sums are doubles, which no made-up weight overflows. */
#pragma once

#include "profile/events.h"
#include "profile/findings.h"
#include "profile/markers.h"
#include "profile/measure.h"
#include "profile/origin.h"
#include "profile/path.h"
#include "profile/sites.h"
#include "profile/stack_traits.h"

#define NO_FRAME ((struct profile_frame){ PROFILE_NONE })

/* The CPU time of one stack in one process. */
struct stack_time {
	uint32_t stack, process;
	double ns;
};

struct process_times {
	enum runtime_family runtime;
	double cpu_ns, gc_ns, safepoint_ns, compile_ns; // The first includes the others.
	double span_ns; // How long its recording lasted.
};

struct analysis {
	const struct profile *profile;
	struct findings *findings;
	struct profile_events events;
	struct stack_traits *traits; // By stack.
	uint32_t *managed; // Likewise; see stacks_find_managed.
	struct packed_table own; // Likewise, the user's line; see site_at.
	struct process_times *processes;
	VEC(struct stack_time) times;
	float *call_overhead; // By location: see call_overhead.h. NULL with no event for CPU time.
	double span_ns, cpu_ns, lock_ns; // With no event for CPU time, one thread is taken to be busy.
	double queueing_ns; // Threads were ready to run, and had no CPU. Only -e off-cpu tells.
	double sample_ns; // What a sample of CPU time weighs; 0 without any.
};

void analysis_init(struct analysis *analysis, const struct profile *profile, struct findings *findings);
void analysis_deinit(struct analysis *analysis);

static inline double analysis_share(const struct analysis *analysis, double ns)
{
	return MIN(ns / MAX(analysis->cpu_ns + analysis->lock_ns, 1), 1);
}

/** Not the waits of a VM's collector, compilers and idle workers, which the program can do nothing about. */
bool analysis_is_lock_wait(const struct analysis *analysis, const struct profile_sample *sample);

/** Whether a cost has that share, and is also more than noise, or than a nearly idle program would notice. */
bool analysis_matters(const struct analysis *analysis, double ns, double least_share);

/** Text that lives as long as the findings. */
const char *analysis_text(struct analysis *analysis, const char *format, ...) PRINTF(2, 3);

/** A compiler's reason with its figures: "hot method too big (348 bytes, limit 325)". */
const char *analysis_refusal(struct analysis *analysis, const struct profile_marker *marker);

static inline const char *analysis_name(const struct analysis *analysis, uint32_t function)
{
	return function == PROFILE_NONE ? "unknown code" : analysis->profile->functions.items[function].name;
}

static inline struct profile_frame analysis_start_of(const struct analysis *analysis, uint32_t function)
{
	return (struct profile_frame){
		function, function == PROFILE_NONE ? 0 : analysis->profile->functions.items[function].line
	};
}

/** @return The new finding, which is valid until the next is added. */
struct finding *analysis_add(struct analysis *analysis, const char *kind, struct profile_frame frame,
			     double ns);

void finding_add_evidence(struct finding *finding, const char *format, ...) PRINTF(2, 3);

/** Does nothing once the finding has enough. For the finding's own frame, it only sets the text. */
void finding_add_place(struct finding *finding, struct profile_frame frame, const char *format, ...)
	PRINTF(3, 4);

/** The innermost frame of the language, or of what it was inlined into if the code does not say. */
struct profile_frame analysis_managed_frame(const struct analysis *analysis, uint32_t stack);

/** The tier of that frame; CODE_UNKNOWN without one. */
enum code_kind analysis_managed_tier(const struct analysis *analysis, uint32_t stack);

/** The function whose machine frame is the leaf, whatever was inlined into it. */
static inline uint32_t analysis_leaf_code(const struct analysis *analysis, uint32_t stack)
{
	return profile_location_frames(analysis->profile, profile_stack_location(analysis->profile, stack))
		->function;
}

/** The part of @p time that the top tier would save. */
double analysis_unoptimized_ns(const struct analysis *analysis, const struct stack_time *time);

/** The part of @p time that the call of its leaf costs. That call is the leaf of the stack's caller. */
double analysis_call_ns(const struct analysis *analysis, const struct stack_time *time);

/** @p frame, or if that is in the runtime's library, the user's line in @p stack that led there. */
struct profile_frame analysis_own_frame(const struct analysis *analysis, struct profile_frame frame,
					uint32_t stack);

static inline uint64_t frame_key(struct profile_frame frame)
{
	return map_pair(frame.function, frame.line);
}

static inline struct profile_frame frame_of_key(uint64_t key)
{
	return (struct profile_frame){ key >> 32, (uint32_t)key };
}

static inline double percent_of(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static inline struct amount time_text(double ns)
{
	return amount_of(STREAM_WALL, ns);
}

/* Advice that depends on the runtime's word for a reason. A table ends with a row that has no part. */
struct advice_rule {
	const char *part; // Of the reason, in any case.
	const char *advice;
};

/** That of the first row that fits, which may be the last. */
const char *advice_for_reason(const struct advice_rule *rules, const char *reason);

/* The judges. */
void find_deopts(struct analysis *analysis);
void find_uncompiled(struct analysis *analysis);
void find_refused_inlining(struct analysis *analysis);
void find_megamorphic(struct analysis *analysis);
void find_memory_costs(struct analysis *analysis);
void find_contention(struct analysis *analysis);
void add_notes(struct analysis *analysis);
