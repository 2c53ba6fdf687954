/* The packed tables, and a recording that outgrows the reader's caches. */
#include <sys/mman.h>

#include "base/file.h"
#include "profile/frame_filter.h"
#include "profile/tally.h"
#include "recording/sample_order.h"
#include "recording/writer.h"
#include "unit.h"

enum { ROWS = 3 * PACKED_BLOCK_ROWS + 7 };

/* The first two rows of each block span all of the width. */
static uint64_t value_of(size_t row, unsigned width)
{
	uint64_t most = width ? UINT64_MAX >> (64 - width) : 0, at = row % PACKED_BLOCK_ROWS;
	return (UINT64_MAX - most) / 3 + (at == 1 ? most : at * 0x9e3779b97f4a7c15 & most);
}

TEST(a_packed_table_gives_back_values_of_every_width)
{
	for (unsigned width = 0; width <= 64; width++) {
		AUTO_PACKED table = { 0 };
		bool is_odd[ROWS];
		for (size_t row = 0; row < ROWS; row++) {
			packed_push(&table, value_of(row, width), row);
			is_odd[row] = row % 2;
		}
		for (size_t row = 0; row < ROWS; row++)
			assert_int_equal(packed_get(&table, row, 0), value_of(row, width));

		packed_keep(&table, is_odd);
		assert_int_equal(table.count, ROWS / 2);
		for (size_t row = 0; row < table.count; row++) {
			assert_int_equal(packed_get(&table, row, 0), value_of(2 * row + 1, width));
			assert_int_equal(packed_get(&table, row, 1), 2 * row + 1);
		}
	}
}

TEST(a_packed_tree_gives_back_branches_of_every_length)
{
	enum { LONGEST = 2 * BRANCH_MARK_BITS + 1 };
	CLEANUP(packed_tree_deinit) struct packed_tree tree = { 0 };
	for (size_t length = 1; length <= LONGEST; length++) {
		for (size_t i = 0; i < length; i++)
			packed_tree_push(&tree, i ? 1 : length % 2 ? 0 : length, length * i);
	}
	for (size_t length = 1, node = 0; length <= LONGEST; length++) {
		for (size_t i = 0; i < length; i++, node++) {
			assert_int_equal(packed_tree_branch(&tree, node), length - 1);
			assert_int_equal(packed_tree_distance(&tree, node), i ? 1 : length % 2 ? 0 : length);
			assert_int_equal(packed_tree_value(&tree, node), length * i);
		}
	}
}

TEST(samples_are_sorted_by_time_and_thread_and_else_stay_in_order)
{
	AUTO_PACKED table = { 0 };
	uint64_t seed = 1, count = 0;
	for (uint64_t chunk = 0; chunk < 50; chunk++) {
		struct stored_sample samples[ROWS];
		size_t length = random_below(&seed, ROWS);
		for (size_t i = 0; i < length; i++) {
			uint64_t time_ns =
				random_below(&seed, 100) ? 10 * chunk + random_below(&seed, 30) : 0;
			samples[i] = (struct stored_sample){ time_ns, count++, random_below(&seed, 3) };
		}
		stored_samples_append(&table, samples, length);
	}
	stored_samples_sort(&table);

	assert_int_equal(table.count, count);
	for (size_t i = 1; i < count; i++) {
		struct stored_sample a = stored_sample_at(&table, i - 1), b = stored_sample_at(&table, i);
		assert_int_equal(COMPARE(a.time_ns, b.time_ns) ?: COMPARE(a.thread, b.thread) ?: COMPARE(a.weight, b.weight), -1);
	}
}

enum { FUNCTIONS = 64, LINES = 5000, DEPTH = 12, STACKS = 100000, MARKED = FUNCTIONS - 1 };

static struct cost expected[FUNCTIONS];

/* Each is sampled twice: when it is new, and after all the others. */
static uint32_t add_random_stack(struct writer *writer, const uint32_t *functions, uint64_t *seed)
{
	uint32_t frames[DEPTH];
	bool seen[FUNCTIONS] = { false };
	for (size_t i = 0; i < DEPTH; i++) {
		uint64_t function = random_below(seed, MARKED);
		frames[i] = writer_add_frame(
			writer, &(struct stored_frame){ STORED_SOURCE, .tier_kind = CODE_INTERPRETED,
							.subject = functions[function],
							.position = 1 + random_below(seed, LINES) });
		expected[function].self += i == DEPTH - 1 ? 2 : 0;
		expected[function].total += seen[function] ? 0 : 2;
		seen[function] = true;
	}
	return writer_add_stack(writer, frames, DEPTH);
}

static void write_recording(int fd)
{
	SCOPED(writer) writer = writer_create(fd, "test", &(struct run_info){ 1, 1, 0, "", "", "", "" });
	writer_add_stream(writer, 0, &(struct stream){ STREAM_CPU, "cpu-clock", "perf", 1000 });
	uint32_t functions[FUNCTIONS];
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		AUTO_FREE char *name = xasprintf("%u", i);
		SCOPED(function) function = function_create(name, "app.py", 1, NULL);
		functions[i] = writer_add_function(writer, function);
	}
	uint32_t marked = writer_add_frame(
		writer, &(struct stored_frame){ STORED_SOURCE, .subject = functions[MARKED] });
	writer_add_marker(writer,
			  &(struct stored_marker){ 1, .stack = writer_add_stack(writer, &marked, 1) });

	AUTO_VEC(uint32_t) stacks = { 0 };
	for (uint64_t i = 0, seed = 1; i < 2 * STACKS; i++) {
		if (i < STACKS)
			vec_push(&stacks, add_random_stack(writer, functions, &seed));
		writer_add_sample(writer,
				  &(struct stored_sample){ 1 + i, 1000, 1, stacks.items[i % STACKS] });
	}
	assert_true(*vec_last(&stacks) > 1 << 20);
	assert_null(writer_flush(writer));
}

static unsigned long number_of(const struct profile *profile, uint32_t function)
{
	return strtoul(profile->functions.items[function].name, NULL, 10);
}

static void assert_sums(const struct profile *profile)
{
	SCOPED(tally) tally = tally_create(profile);
	size_t sampled = 0;
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		if (!tally->functions[i].total)
			continue;
		assert_memory_equal(&tally->functions[i], &expected[number_of(profile, i)],
				    sizeof(struct cost));
		sampled++;
	}
	assert_int_equal(sampled, MARKED);
	assert_int_equal(number_of(profile, marker_frame(profile, profile->markers.items).function), MARKED);
}

TEST(sums_are_right_with_more_stacks_and_frames_than_are_cached)
{
	AUTO_FD fd = memfd_create("test", 0);
	write_recording(fd);
	SCOPED(profile) profile = profile_create();
	profile->only_sums = true;
	lseek(fd, 0, SEEK_SET);
	assert_null(profile_read(profile, fd, "test"));
	assert_sums(profile);
	frame_filter_apply(&(struct frame_filter){ FRAMES_MANAGED }, profile);
	assert_sums(profile);
}

enum { CODES = 3 * PACKED_BLOCK_ROWS, LATE_CODE = 1, MARKED_CODE = PACKED_BLOCK_ROWS + 1 };

static uint32_t add_code_stack(struct writer *writer, const struct code *code, uint64_t offset)
{
	uint32_t frame =
		writer_add_frame(writer, &(struct stored_frame){ STORED_CODE, .position = offset,
								 .subject = writer_add_code(writer, code) });
	return writer_add_stack(writer, &frame, 1);
}

/* Code N is all line N + 1. */
static void write_short_lived_codes(int fd)
{
	SCOPED(writer) writer = writer_create(fd, "test", &(struct run_info){ 1, 1, 0, "", "", "", "" });
	writer_add_stream(writer, 0, &(struct stream){ STREAM_CPU, "cpu-clock", "perf", 1000 });
	SCOPED(function) function = function_create("f", "app.js", 1, NULL);
	uint32_t late = 0;
	for (uint32_t i = 0; i < CODES; i++) {
		SCOPED(code) code = code_create(function, tier_make(CODE_OPTIMIZED, ""), 0x1000, 16);
		code_add_span(code, 0, code_add_site(code, function, i + 1, NO_SITE));
		writer_add_sample(writer,
				  &(struct stored_sample){ 1 + i, 1000, 1, add_code_stack(writer, code, 0) });
		if (i == LATE_CODE)
			late = add_code_stack(writer, code, 1);
		if (i == MARKED_CODE)
			writer_add_marker(writer, &(struct stored_marker){
							  1, .stack = add_code_stack(writer, code, 1) });
	}
	writer_add_sample(writer, &(struct stored_sample){ 1 + CODES, 1000, 1, late });
	assert_null(writer_flush(writer));
}

static uint32_t line_of(const struct profile *profile, uint32_t stack)
{
	return profile_location_frames(profile, profile_stack_location(profile, stack))->line;
}

TEST(positions_last_until_their_last_sample_or_marker)
{
	AUTO_FD fd = memfd_create("test", 0);
	write_short_lived_codes(fd);
	SCOPED(profile) profile = profile_create();
	profile->only_sums = true;
	lseek(fd, 0, SEEK_SET);
	assert_null(profile_read(profile, fd, "test"));
	for (uint32_t i = 0; i < CODES; i++)
		assert_int_equal(line_of(profile, sample_at(&profile->samples, i).stack), i + 1);
	assert_int_equal(line_of(profile, sample_at(&profile->samples, CODES).stack), LATE_CODE + 1);
	assert_int_equal(line_of(profile, profile->markers.items->stack), MARKED_CODE + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_packed_table_gives_back_values_of_every_width),
		cmocka_unit_test(a_packed_tree_gives_back_branches_of_every_length),
		cmocka_unit_test(samples_are_sorted_by_time_and_thread_and_else_stay_in_order),
		cmocka_unit_test(sums_are_right_with_more_stacks_and_frames_than_are_cached),
		cmocka_unit_test(positions_last_until_their_last_sample_or_marker),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
