#include "export/used.h"

/* Until a table is numbered, a 1 marks each entry that is used. */
static struct used_table table_create(size_t count)
{
	return (struct used_table){ .numbers = xcalloc(count, sizeof(uint32_t)) };
}

static void mark(struct used_table *table, uint32_t index)
{
	if (index != PROFILE_NONE)
		table->numbers[index] = 1;
}

static void number_marked(struct used_table *table, size_t count)
{
	for (uint32_t index = 0; index < count; index++) {
		bool marked = table->numbers[index];
		table->numbers[index] = marked ? (uint32_t)table->indexes.count : PROFILE_NONE;
		if (marked)
			vec_push(&table->indexes, index);
	}
}

static void mark_location(struct used *used, const struct profile *profile, uint32_t index)
{
	const struct profile_location *location = &profile->locations.items[index];
	mark(&used->tiers, location->tier);
	for (uint32_t f = 0; f < location->frame_count; f++)
		mark(&used->functions, profile_location_frames(profile, location)[f].function);
	if (location->code == PROFILE_NONE)
		return;
	const struct profile_code *code = &profile->codes.items[location->code];
	mark(&used->codes, location->code);
	mark(&used->functions, code->function);
	mark(&used->tiers, code->tier);
	mark(&used->processes, code->process);
}

struct used used_of(const struct profile *profile)
{
	struct used used = {
		.stacks = table_create(profile->stacks.count),
		.locations = table_create(profile->locations.count),
		.functions = table_create(profile->functions.count),
		.codes = table_create(profile->codes.count),
		.tiers = table_create(profile->tiers.count),
		.threads = table_create(profile->threads.count),
		.processes = table_create(profile->processes.count),
	};
	samples_for_each(sample, &profile->samples) {
		mark(&used.stacks, sample->stack);
		mark(&used.threads, sample->thread);
		mark(&used.processes, profile->threads.items[sample->thread].process);
	}
	// Callers come first, so one pass from the end reaches them all.
	for (size_t stack = profile->stacks.count; stack-- > 0;) {
		if (used.stacks.numbers[stack]) {
			mark(&used.stacks, profile_stack_at(profile, stack).caller);
			mark(&used.locations, profile_stack_at(profile, stack).location);
		}
	}
	number_marked(&used.locations, profile->locations.count);
	vec_for_each(location, &used.locations.indexes)
		mark_location(&used, profile, *location);

	number_marked(&used.stacks, profile->stacks.count);
	number_marked(&used.functions, profile->functions.count);
	number_marked(&used.codes, profile->codes.count);
	number_marked(&used.tiers, profile->tiers.count);
	number_marked(&used.threads, profile->threads.count);
	number_marked(&used.processes, profile->processes.count);
	return used;
}

int64_t used_include(struct used_table *table, uint32_t index)
{
	if (index != PROFILE_NONE && table->numbers[index] == PROFILE_NONE) {
		table->numbers[index] = (uint32_t)table->indexes.count;
		vec_push(&table->indexes, index);
	}
	return used_number(table, index);
}

void used_deinit(struct used *used)
{
	struct used_table *tables[] = { &used->stacks, &used->locations, &used->functions, &used->codes,
					&used->tiers,  &used->threads,	 &used->processes };
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		vec_free(&tables[i]->indexes);
		free(tables[i]->numbers);
	}
}
