/* What the recorder keeps must not grow with the length of a run. The replay tests ask that of the readers.
 */
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/regs.h"
#include "base/file.h"
#include "convert/claim_filter.h"
#include "convert/symbolizer.h"
#include "native/image_code.h"
#include "process/mapped_file.h"
#include "recording/recording.h"
#include "unit.h"

enum {
	PID = 4999999,
	BASE = 1 << 20,
	PAGE = 4096,
	MINUTE = 60,
	SAMPLES_PER_S = 4,
	RARE_EVERY_S = 11 * MINUTE
};

__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static size_t heap_in_use(void)
{
	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
	struct mallinfo2 heap = mallinfo2();
	return heap.uordblks + heap.hblkhd;
}

static struct function *numbered_function(uint64_t number)
{
	AUTO_FREE char *name = xasprintf("f%lu", number);
	return function_create(name, NULL, 0, NULL);
}

/* Its weight is the number of its leaf. */
static void add_sample(struct record_batch *records, uint64_t second, struct function *leaf, uint64_t number,
		       struct code *root)
{
	struct sample_record sample = { second * NS_PER_S, number,
					.first_frame = (uint32_t)records->frames.count, .frame_count = 2 };
	vec_push(&records->frames, (struct frame){ FRAME_SOURCE, .function = function_hold(leaf) });
	vec_push(&records->frames, (struct frame){ FRAME_CODE, .address = BASE + second / MINUTE / 15,
						   .code = code_hold(root) });
	record_batch_add(records, &(struct batch_record){ BATCH_SAMPLE, .sample = sample });
}

static void check_samples(void *count, struct recording *recording)
{
	for (size_t i = 0; i < recording->samples.count; i++) {
		struct stored_sample sample = stored_sample_at(&recording->samples, i);
		struct stored_stack leaf = stored_stack_at(&recording->stacks, sample.stack);
		struct stored_stack root = stored_stack_at(&recording->stacks, leaf.caller);
		SCOPED(function) expected = numbered_function(sample.weight);
		assert_string_equal(
			recording->functions.items[stored_frame_at(&recording->frames, leaf.frame).subject]
				->name,
			expected->name);
		assert_int_equal(stored_frame_at(&recording->frames, root.frame).subject,
				 1); // It was written only once.
		++*(uint64_t *)count;
	}
}

TEST(one_long_file_of_ever_new_functions)
{
	AUTO_FD fd = memfd_create("recording", 0);
	SCOPED(writer) writer = writer_create(fd, "test", &(struct run_info){ 1, 2, 62, "a", "b", "c", "d" });
	SCOPED(symbolizer) symbolizer = symbolizer_create();
	symbolizer_begin(symbolizer, writer);
	SCOPED(function) rare = numbered_function(0);
	SCOPED(code) root = code_create(rare, (struct tier){ CODE_OPTIMIZED }, BASE, PAGE);

	uint64_t made = 0, written = 0, read = 0;
	size_t before = heap_in_use(), peaks[6] = { 0 }; // Of each ten minutes.
	for (uint64_t second = 0; second < ARRAY_SIZE(peaks) * 10 * MINUTE; second++) {
		SCOPED(record_batch) records = NEW(struct record_batch);
		for (int i = 0; i < SAMPLES_PER_S; i++) {
			SCOPED(function) function = numbered_function(++made);
			add_sample(records, second, function, made, root);
		}
		if (second % RARE_EVERY_S == 0)
			add_sample(records, second, rare, 0, root);
		written += records->list.count;
		symbolizer_write(symbolizer, records, NULL);
		if (second % MINUTE == MINUTE - 1) {
			assert_null(writer_flush(writer));
			size_t *peak = &peaks[second / MINUTE / 10];
			*peak = MAX(*peak, heap_in_use() - before);
		}
	}
	assert_in_range(peaks[5], 1, peaks[1] + peaks[1] / 10);

	lseek(fd, 0, SEEK_SET);
	assert_null(recording_read_all(fd, "test", false, check_samples, &read));
	assert_int_equal(read, written);
}

static void announce(struct claim_filter *filter, uint64_t number, uint64_t time_ns)
{
	SCOPED(function) function = numbered_function(number);
	SCOPED(code) code = code_create(function, (struct tier){ CODE_OPTIMIZED }, BASE, PAGE);
	claim_filter_add(filter, &(struct claim){ .start = BASE,
						  .size = PAGE,
						  .since_ns = time_ns,
						  .earliest_ns = time_ns,
						  .code = code });
	SCOPED(record_batch) records = NEW(struct record_batch);
	claim_filter_flush(filter, false, records);
	claim_filter_prune(filter, time_ns);
}

TEST(a_parent_keeps_only_the_code_that_it_or_a_fork_has)
{
	enum { LOADS = 20000, FORKS = 4 };
	struct memory *memory = memory_open(0);
	struct claim_filter *parent = claim_filter_create(1, memory, NULL, 0), *forks[FORKS];
	for (uint32_t i = 0; i < LOADS; i++) {
		announce(parent, i, (1 + i) * NS_PER_S);
		if (i % (LOADS / FORKS) == 0)
			forks[i / (LOADS / FORKS)] =
				claim_filter_create(2 + i, memory, parent, (1 + i) * NS_PER_S + NS_PER_MS);
		assert_in_range(code_map_claim_count(claim_filter_code_map(parent)), 1, 1000);
	}

	for (uint64_t i = 0; i < FORKS; i++) {
		SCOPED(record_batch) records = NEW(struct record_batch);
		struct verdict verdict = claim_filter_add_sighting(
			forks[i], &(struct sighting){ HOST_MACHINE, BASE, 2 * NS_PER_S * LOADS }, records);
		SCOPED(function) expected = numbered_function(i * (LOADS / FORKS));
		assert_int_equal(verdict.count, 1);
		assert_string_equal(verdict.claims[0]->code->function->name, expected->name);
		claim_filter_destroy(forks[i]);
	}
	claim_filter_destroy(parent);
	memory_destroy(memory);
}

TEST(a_process_keeps_only_the_paths_that_it_has_mapped)
{
	struct process *process = process_create(PID, false, NULL);
	process_map(process, &(struct mapping){ MAPPING_LOST_FILE, PAGE, BASE, .path = "/stays" });
	for (int i = 0; i < 1000; i++) {
		AUTO_FREE char *path = xasprintf("/%d", i);
		process_map(process, &(struct mapping){ MAPPING_LOST_FILE, BASE, BASE + PAGE, .path = path });
		assert_string_equal(process_mapping_at(process, BASE)->path, path);
		assert_string_equal(process_mapping_at(process, PAGE)->path, "/stays");
	}
	assert_in_range(process->paths.count, 2, 10);
	process_destroy(process);
}

TEST(a_file_is_kept_until_it_has_been_unmapped_for_a_while)
{
	CLEANUP(image_cache_deinit) struct image_cache images = { 0 };
	struct process *process = process_create(getpid(), true, NULL);
	AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
	struct mapping mapping =
		mapping_from_event(&images, process, &(struct mmap_event){ BASE, PAGE, .path = path });
	assert_non_null(mapping.image);
	process_map(process, &mapping);

	uint64_t now_ns = 0;
	for (int i = 0; i < 5; i++)
		image_cache_expire(&images, now_ns += CACHE_LONG_IDLE_NS);
	assert_int_equal(cache_count(&images.by_identity), 1);
	process_destroy(process);
	image_cache_expire(&images, now_ns + CACHE_LONG_IDLE_NS);
	assert_int_equal(cache_count(&images.by_identity), 0);
}

TEST(native_functions_are_kept_while_they_are_sampled)
{
	SCOPED(image) image = image_from_file(open("/proc/self/exe", O_RDONLY), "test", -1);
	uint64_t hot = image_entry(image), cold = 0, now_ns = CACHE_LONG_IDLE_NS;
	uint64_t hot_serial = image_code_at(image, hot, now_ns)->shared.serial;
	uint64_t cold_serial = image_code_at(image, cold, now_ns)->shared.serial;
	for (int i = 0; i < 2; i++)
		assert_int_equal(image_code_at(image, hot, now_ns += CACHE_LONG_IDLE_NS)->shared.serial,
				 hot_serial);
	assert_int_not_equal(image_code_at(image, cold, now_ns)->shared.serial, cold_serial);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_long_file_of_ever_new_functions),
		cmocka_unit_test(a_parent_keeps_only_the_code_that_it_or_a_fork_has),
		cmocka_unit_test(a_process_keeps_only_the_paths_that_it_has_mapped),
		cmocka_unit_test(a_file_is_kept_until_it_has_been_unmapped_for_a_while),
		cmocka_unit_test(native_functions_are_kept_while_they_are_sampled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
