/*
 * A probe tells a runtime of each call to one of the target's native functions. It is a hardware breakpoint,
 * so it changes nothing in the target. A thread has room for four, and its new threads inherit them.
 */
#pragma once

#include "runtime/runtime.h"

enum { PROBES_PER_THREAD = 4, PROBE_MAX_SYMBOLS = 4 };

/* One call. The sample has the registers and the stack of the function's entry. */
struct probe_hit {
	const struct probe *probe;
	const struct event *event;
	size_t symbol; // Which of the probe's symbols the target has.
	double calls; // That it stands for: more than one while the probe backs off.
	uint64_t whole_calls; // The same, rounded so that the sum stays true.
};

/* A row of a runtime's table. It must outlive the runtime. */
struct probe {
	enum event_source event; // SOURCE_ALLOC or SOURCE_JIT.
	const char *what; // For messages: "allocations outside a TLAB".

	// Versions differ, and so these are the starts of mangled names. The first that the file has is
	// taken.
	const char *symbols[PROBE_MAX_SYMBOLS];

	/** Called in time order, after the runtime's poll. The thread has run on since. */
	void (*handle)(struct runtime *runtime, const struct probe_hit *hit);

	/** Whether a thread that exists when the probe is armed needs it. If this is NULL, all do. */
	bool (*is_for)(struct runtime *runtime, pid_t tid);
	uint32_t stack_size; // To copy with each hit; 0 for all of it.

	// NULL, or the start of the name of the one function whose call is of interest. Others may then be
	// left out, and a hit has only the arguments.
	const char *caller;
};

/* The arguments of target_arm_probe. */
struct probe_request {
	struct runtime *runtime;
	const struct probe *probe;
	struct image *image;
	uint64_t bias;
	const struct frame_reader *reader;
};

/** @param index_out Which of the probe's symbols the file has. */
bool probe_find_symbol(const struct probe *probe, struct image *image, size_t *index_out,
		       uint64_t *elf_vaddr_out);

/* The ELF addresses of the functions that have one name. */
struct probe_functions {
	uint64_t items[PROBES_PER_THREAD];
	size_t count;
	bool are_too_many;
	bool is_indirect; // The loader chooses the code, and the symbol is only that of the chooser.
};

/** @p name is mangled, or as a profile shows it. */
struct probe_functions probe_find_functions(struct image *image, const char *name);

/** Whether the user has asked for the event, and probes can be had. */
bool target_wants(const struct target *target, enum event_source event);

/**
 * Arms a probe in @p image, unless its event is not wanted. If it cannot, it tells the user why.
 * @param reader May be NULL. It is copied, and captures what is gone soon after a hit.
 */
bool target_arm_probe(struct runtime *runtime, struct target *target, const struct probe *probe,
		      struct image *image, uint64_t bias, const struct frame_reader *reader);

/** Counts from 0. It must be one of the first six, and an integer or a pointer. */
uint64_t probe_argument(const struct event *event, unsigned index);

/**
 * Adds a sample with the language's frames of the hit.
 * @param bytes That one call stands for.
 * @param class_name As users write it, or NULL if it is not known.
 */
void target_add_allocation(struct target *target, const struct probe_hit *hit, uint64_t bytes,
			   const char *class_name);

/** Adds a marker on the thread of the hit, and at its time if it has none, for all the calls that it stands
 * for. */
void target_mark_hit(struct target *target, const struct probe_hit *hit, const struct marker *marker);
