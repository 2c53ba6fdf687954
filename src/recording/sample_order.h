/* Puts stored samples in order of time and then of thread, without a second copy of them. */
#pragma once

#include "recording/tables.h"

/** Sorts @p samples and appends them to @p table, as one stretch for stored_samples_sort. */
void stored_samples_append(struct packed_table *table, struct stored_sample *samples, size_t count);

/** Merges the stretches that are in order. Equal samples keep theirs. */
void stored_samples_sort(struct packed_table *table);
