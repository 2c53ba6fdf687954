/* The two changes that inject makes to the input's own records. */
#pragma once

#include "convert/process_state.h"
#include "source/perf_data/record_sorter.h"

struct address_range {
	uint64_t start, size;
};

/**
 * The kernel reports a change of protection as a new mapping, together with any like it on either side,
 * and perf then forgets every name in it. This gives the part that was not the same generated memory before.
 */
struct address_range patch_new_part(const struct process *process, const struct mmap_event *mapping);

/** Cuts a mapping record down to a part of its range. */
void patch_narrow_mapping(struct perf_event_header *record, struct address_range part);

/**
 * Writes a sample again, with a call chain in place of its copy of the stack.
 * @return False if it is better left to perf.
 */
bool patch_unwind_sample(struct process_state *state, const struct sorted_record *item, struct buffer *out);
