/*
 * What a JVM counts of its pauses, as jstat shows it. It is read from the JVM's memory, and so needs no
 * hsperfdata file. Under -XX:-UsePerfData all counts are 0. Times are nanoseconds since the JVM started.
 */
#pragma once

#include "runtime/vm/hotspot/vm.h"

enum {
	CYCLE_COLLECTOR = 2, // Counts the pauses of concurrent cycles.
	MAX_COLLECTORS,
};

struct pause_sum {
	uint64_t count, duration_ns;
};

/* A pause adds to the first as it begins, and to the second as it ends. */
struct pause_counter {
	uint64_t count_addr, duration_addr;
};

struct hotspot_collector {
	char *name; // "G1 young"; NULL if there is none, or it does not count pauses.
	struct pause_counter counter;
	uint64_t begin_addr, end_addr;

	struct pause_sum ended;
	uint64_t begin_ns, end_ns; // The latest of each.
};

struct hotspot_counters {
	struct pause_counter safepoints; // All pauses, collections too.
	struct hotspot_collector collectors[MAX_COLLECTORS];
	bool has_collectors;

	uint64_t cause_addr, last_cause_addr;
	char *cause,
		*last_cause; // Of the collection that runs, or else of the one before. Either may be NULL.
};

/** False until the JVM has made all that it will have. */
bool hotspot_counters_find(struct hotspot_counters *counters, const struct hotspot_vm *vm);
void hotspot_counters_deinit(struct hotspot_counters *counters);

/** Reads the collectors and the causes. */
void hotspot_counters_read(struct hotspot_counters *counters, struct memory *memory);
struct pause_sum pause_counter_read(struct pause_counter counter, struct memory *memory);

static inline bool hotspot_collector_is_pausing(const struct hotspot_collector *collector)
{
	return collector->begin_ns > collector->end_ns;
}

static inline void pause_sum_add(struct pause_sum *sum, struct pause_sum part)
{
	sum->count += part.count;
	sum->duration_ns += part.duration_ns;
}

/** No less than nothing. */
static inline struct pause_sum pause_sum_less(struct pause_sum sum, struct pause_sum part)
{
	return (struct pause_sum){ sum.count - MIN(sum.count, part.count),
				   time_before(sum.duration_ns, part.duration_ns) };
}
