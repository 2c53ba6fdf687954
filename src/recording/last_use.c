#include "recording/last_use.h"

#include <malloc.h>

/* The profile's large blocks do not fit in the holes, so their pages go back to the kernel. */
enum { SAMPLES_PER_TRIM = 1 << 19 };

struct watched_table {
	struct packed_table *table;
	bool *met_blocks;
};

/* The samples are gone through backwards, so a block is first met at its last use. */
struct use_search {
	const struct recording *recording;
	struct watched_table stacks, sites, spans;
	uint8_t *met_stacks, *met_frames; // A bit for each.
	struct last_uses uses;
};

static struct watched_table watch(struct packed_table *table)
{
	return (struct watched_table){ table,
				       xcalloc(howmany(table->count, PACKED_BLOCK_ROWS), sizeof(bool)) };
}

static void note_rows(struct use_search *search, struct watched_table watched, struct stored_rows rows,
		      size_t sample)
{
	for (size_t row = rows.first; row < rows.first + rows.count;
	     row += PACKED_BLOCK_ROWS - row % PACKED_BLOCK_ROWS) {
		if (!watched.met_blocks[row / PACKED_BLOCK_ROWS])
			vec_push(&search->uses, (struct last_use){ sample, watched.table, row });
		watched.met_blocks[row / PACKED_BLOCK_ROWS] = true;
	}
}

static void note_code(struct use_search *search, const struct stored_code *code, size_t sample)
{
	note_rows(search, search->sites, code->sites, sample);
	note_rows(search, search->spans, code->spans, sample);
}

static void note_frame(struct use_search *search, uint32_t number, size_t sample)
{
	if (isset(search->met_frames, number))
		return;
	setbit(search->met_frames, number);
	struct stored_frame frame = stored_frame_at(&search->recording->frames, number);
	if (frame.kind == STORED_CODE)
		note_code(search, &search->recording->codes.items[frame.subject], sample);
}

static void note_stack(struct use_search *search, uint32_t number, size_t sample)
{
	while (number && isclr(search->met_stacks, number)) {
		setbit(search->met_stacks, number);
		struct stored_stack stack = stored_stack_at(&search->recording->stacks, number);
		note_rows(search, search->stacks, (struct stored_rows){ number, 1 }, sample);
		note_frame(search, stack.frame, sample);
		number = stack.caller;
	}
}

static void use_search_deinit(struct use_search *search)
{
	free(search->stacks.met_blocks);
	free(search->sites.met_blocks);
	free(search->spans.met_blocks);
	free(search->met_stacks);
	free(search->met_frames);
}

struct last_uses last_uses_of(struct recording *recording)
{
	CLEANUP(use_search_deinit)
	struct use_search search = {
		.recording = recording,
		.stacks = watch(&recording->stacks.values),
		.sites = watch(&recording->sites),
		.spans = watch(&recording->spans),
		.met_stacks = xcalloc(howmany(recording->stacks.count, NBBY), 1),
		.met_frames = xcalloc(howmany(recording->frames.count, NBBY), 1),
	};
	// Any frame of generated code may turn out to be in claimed code.
	vec_for_each(code, &recording->codes) {
		if (code->is_claimed)
			note_code(&search, code, SIZE_MAX);
	}
	vec_for_each(marker, &recording->markers)
		note_stack(&search, marker->stack, SIZE_MAX);
	for (size_t i = recording->samples.count; i-- > 0;)
		note_stack(&search, stored_sample_at(&recording->samples, i).stack, i);
	return search.uses;
}

void recording_forget_sample(struct recording *recording, size_t sample, struct last_uses *uses)
{
	if ((sample + 1) % PACKED_BLOCK_ROWS == 0)
		packed_forget_block(&recording->samples, sample);
	for (; uses->count && vec_last(uses)->sample == sample; uses->count--)
		packed_forget_block(vec_last(uses)->table, vec_last(uses)->row);
	if ((sample + 1) % SAMPLES_PER_TRIM == 0)
		malloc_trim(0);
}
