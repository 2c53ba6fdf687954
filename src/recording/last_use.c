#include "recording/last_use.h"

/* The samples are gone through backwards, so a block is first met at its last use. */
struct use_search {
	const struct packed_tree *stacks;
	uint8_t *met_stacks; // A bit for each.
	bool *met_blocks;
	struct last_uses uses;
};

static void note_use(struct use_search *search, uint32_t stack, size_t sample)
{
	for (; stack && isclr(search->met_stacks, stack);
	     stack = stored_stack_at(search->stacks, stack).caller) {
		setbit(search->met_stacks, stack);
		if (!search->met_blocks[stack / PACKED_BLOCK_ROWS])
			vec_push(&search->uses, (struct last_use){ sample, stack });
		search->met_blocks[stack / PACKED_BLOCK_ROWS] = true;
	}
}

struct last_uses last_uses_of(const struct recording *recording)
{
	size_t count = recording->stacks.count;
	AUTO_FREE uint8_t *met_stacks = xcalloc(howmany(count, NBBY), 1);
	AUTO_FREE bool *met_blocks = xcalloc(howmany(count, PACKED_BLOCK_ROWS), sizeof(*met_blocks));
	struct use_search search = { &recording->stacks, met_stacks, met_blocks };
	vec_for_each(marker, &recording->markers)
		note_use(&search, marker->stack, SIZE_MAX);
	for (size_t i = recording->samples.count; i-- > 0;)
		note_use(&search, stored_sample_at(&recording->samples, i).stack, i);
	return search.uses;
}

void recording_forget_sample(struct recording *recording, size_t sample, struct last_uses *uses)
{
	if ((sample + 1) % PACKED_BLOCK_ROWS == 0)
		packed_forget_block(&recording->samples, sample);
	for (; uses->count && vec_last(uses)->sample == sample; uses->count--)
		packed_forget_block(&recording->stacks.values, vec_last(uses)->stack);
}
