/*
 * The records of a perf.data in the order of time, each with the event that it stands for.
 *
 * perf drains one CPU's ring after another, and marks the end of each round. No later record is older
 * than the newest of the round before, so only two rounds are ever held here.
 */
#pragma once

#include "format/perf_data.h"
#include "source/perf/decode.h"

/* Valid until the next one is taken. */
struct sorted_record {
	const struct perf_data_record *record;
	uint64_t time_ns; // It never goes back. A record that has no time gets that of the one before.
	size_t source; // The index of the perf event that made it, or 0 if none did.
	bool is_event; // Even if not, the event describes a mapping of data or of the kernel.
	struct event event;
	struct perf_origin origin;
};

struct record_sorter;

/** Borrows @p reader. */
struct record_sorter *record_sorter_create(struct perf_data_reader *reader);
void record_sorter_destroy(struct record_sorter *sorter);

/** @return False at the end. */
bool record_sorter_next(struct record_sorter *sorter, struct sorted_record *item_out);
