/* The probes of a converter's processes: arms them, and turns their hits into samples and markers. */
#pragma once

#include "runtime/probe.h"
#include "source/breakpoints.h"

struct process_context;
struct process_state;

struct probed_event {
	struct wanted_event wanted;
	uint32_t stream;
	bool has_target; // Some process is of a runtime, or has a function, that it applies to.
	unsigned told_of_backoff, told_of_density; // In which period, counting from 1.
};

/* All zeroes while there are none to be had. */
struct probes {
	struct breakpoints *breakpoints;
	VEC(struct probed_event) events;
	struct map by_number;
	uint32_t last_number;
	bool has_sampled; // The last hit has added a sample.
};

void probes_deinit(struct probes *probes);

/** Tells of events that no process had a use for. */
void probes_warn_of_unused(struct process_context *context);

/* These three are a target's operations. */
bool probes_are_wanted(const struct target *target, enum event_source event);
bool probes_arm(struct target *target, const struct probe_request *request);
void probes_add_allocation(struct target *target, const struct event *event, uint64_t bytes,
			   const char *class_name);

/** Arms the functions that the user has named, and that are in a new mapping. */
void probes_arm_functions(struct process_state *state, const struct mapping *mapping);

/** For a fork at @p time_ns. */
void probes_inherit(struct process_state *state, const struct process_state *parent, uint64_t time_ns);

/** Arms those again that have come to need captures. */
void probes_follow_plan(struct process_state *state);
void probes_release(struct process_state *state);

/** @return Whether that added a sample. */
bool probes_handle_hit(struct process_state *state, const struct event *event);
