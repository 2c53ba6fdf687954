/* Random recordings, read back whole, cut short, and with one bit flipped. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recording/recording.h"
#include "recording/writer.h"
#include "unit.h"

enum { FLUSHES = 4, SAMPLES_PER_FLUSH = 12, SAMPLES = FLUSHES * SAMPLES_PER_FLUSH, DEPTH = 4 };

/* Each frame is told as a number, from which its name, place and bytes follow; 0 is a frame that was lost. */
struct story {
	bool present;
	uint64_t time_ns;
	uint32_t frames[DEPTH]; // Innermost first.
};

struct specimen {
	struct story samples[SAMPLES]; // By weight.
	struct buffer file;
	size_t flush_ends[FLUSHES];
};

struct reading {
	struct story samples[SAMPLES];
	uint64_t damage_count;
	bool complete;
};

static uint32_t write_frame(struct writer *writer, uint32_t id)
{
	AUTO_FREE char *name = xasprintf("f%u", id);
	SCOPED(function) function = function_create(name, "file.c", id, NULL);
	struct stored_frame frame = { id % 2 ? STORED_SOURCE : STORED_CODE, .position = id };
	if (frame.kind == STORED_SOURCE) {
		frame.subject = writer_add_function(writer, function);
	} else {
		SCOPED(code) code =
			code_create(function, (struct tier){ CODE_OPTIMIZED, "fast" }, id, sizeof(id));
		code->bytes = xmemdup(&id, sizeof(id));
		code_add_span(code, 1, code_add_site(code, function, id + 1, NO_SITE));
		frame.subject = writer_add_code(writer, code);
	}
	return writer_add_frame(writer, &frame);
}

static uint32_t read_frame(const struct recording *recording, const struct stored_frame *frame)
{
	const struct code *code =
		frame->kind == STORED_CODE ? recording->codes.items[frame->subject].code : NULL;
	const struct function *function = frame->kind == STORED_SOURCE
						  ? recording->functions.items[frame->subject]
					  : code ? code->function
						 : NULL;
	if (!function)
		return 0;

	uint32_t id = (uint32_t)frame->position;
	AUTO_FREE char *name = xasprintf("f%u", id);
	assert_string_equal(function->name, name);
	assert_int_equal(function->line, id);
	if (code) {
		assert_int_equal(code->sites.items[code_site_at(code, 1)].line, id + 1);
		assert_true(code->bytes ? !memcmp(code->bytes, &id, sizeof(id))
					: recording->damage_count > 0);
	}
	return id;
}

static void make(struct specimen *specimen, uint64_t seed)
{
	int fd = memfd_create("recording", 0);
	SCOPED(writer) writer = writer_create(fd, "test", &(struct run_info){ 1, 2, 62, "a", "b", "c", "d" });
	for (uint32_t i = 0; i < SAMPLES; i++) {
		struct story *story = &specimen->samples[i];
		*story = (struct story){ true, random_below(&seed, UINT64_C(1) << 40) };
		uint32_t frames[DEPTH], depth = 1 + (uint32_t)random_below(&seed, DEPTH);
		for (uint32_t k = 0; k < depth; k++) {
			story->frames[k] = 1 + (uint32_t)random_below(&seed, 4 + i);
			frames[depth - 1 - k] = write_frame(writer, story->frames[k]);
		}
		writer_add_sample(
			writer, &(struct stored_sample){ story->time_ns, i,
							 .stack = writer_add_stack(writer, frames, depth) });
		if (i + 1 == SAMPLES)
			writer_add_end(writer, 3);
		if ((i + 1) % SAMPLES_PER_FLUSH == 0) {
			assert_null(writer_flush(writer));
			specimen->flush_ends[i / SAMPLES_PER_FLUSH] = (size_t)lseek(fd, 0, SEEK_CUR);
		}
	}
	size_t size = specimen->flush_ends[FLUSHES - 1];
	assert_int_equal(pread(fd, buffer_grow(&specimen->file, size), size, 0), size);
	close(fd);
}

static void retell(void *context, struct recording *recording)
{
	struct reading *reading = context;
	reading->damage_count += recording->damage_count;
	reading->complete = recording->end_ns;
	for (size_t i = 0; i < recording->samples.count; i++) {
		struct stored_sample sample = stored_sample_at(&recording->samples, i);
		assert_true(sample.weight < SAMPLES);
		struct story *story = &reading->samples[sample.weight];
		*story = (struct story){ true, sample.time_ns };
		for (uint32_t stack = sample.stack, k = 0; stack;
		     stack = stored_stack_at(&recording->stacks, stack).caller) {
			assert_true(k < DEPTH);
			struct stored_frame frame = stored_frame_at(
				&recording->frames, stored_stack_at(&recording->stacks, stack).frame);
			story->frames[k++] = read_frame(recording, &frame);
		}
	}
}

static struct error *read_back(const uint8_t *bytes, size_t size, struct reading *reading)
{
	int fd = memfd_create("copy", 0);
	assert_int_equal(pwrite(fd, bytes, size, 0), size);
	struct error *err = recording_read_all(fd, "test", false, retell, reading);
	close(fd);
	return err;
}

static bool same(const struct story *a, const struct story *b)
{
	return a->present && a->time_ns == b->time_ns && memcmp(a->frames, b->frames, sizeof(a->frames)) == 0;
}

/* How many samples lie in the flushes that end by @p offset. */
static size_t samples_before(const struct specimen *specimen, size_t offset)
{
	size_t flushes = 0;
	while (flushes < FLUSHES && specimen->flush_ends[flushes] <= offset)
		flushes++;
	return flushes * SAMPLES_PER_FLUSH;
}

TEST(what_is_written_is_read)
{
	for (uint64_t seed = 1; seed <= 50; seed++) {
		struct specimen specimen = { 0 };
		struct reading reading = { 0 };
		make(&specimen, seed);
		assert_null(read_back(specimen.file.items, specimen.file.count, &reading));
		assert_true(reading.complete && !reading.damage_count);
		for (size_t i = 0; i < SAMPLES; i++)
			assert_true(same(&reading.samples[i], &specimen.samples[i]));
		buffer_deinit(&specimen.file);
	}
}

TEST(every_prefix_opens_with_its_whole_flushes)
{
	struct specimen specimen = { 0 };
	make(&specimen, 7);
	for (size_t size = RECORDING_HEADER_SIZE; size < specimen.file.count; size++) {
		struct reading reading = { 0 };
		assert_null(read_back(specimen.file.items, size, &reading));
		assert_true(!reading.complete && !reading.damage_count);
		for (size_t i = 0; i < SAMPLES; i++) {
			if (reading.samples[i].present || i < samples_before(&specimen, size))
				assert_true(same(&reading.samples[i], &specimen.samples[i]));
		}
	}
	buffer_deinit(&specimen.file);
}

/* Earlier flushes are whole, one chunk of samples at most is gone, and a frame is right or missing. */
static void check_damage(const struct specimen *specimen, const struct reading *reading, size_t offset)
{
	size_t present = 0;
	for (size_t i = 0; i < SAMPLES; i++) {
		const struct story *got = &reading->samples[i], *written = &specimen->samples[i];
		present += got->present;
		if (i < samples_before(specimen, offset))
			assert_true(same(got, written));
		assert_true(!got->present || got->time_ns == written->time_ns);
		for (size_t k = 0; k < DEPTH; k++)
			assert_true(!got->frames[k] || got->frames[k] == written->frames[k]);
	}
	assert_true(present >= SAMPLES - SAMPLES_PER_FLUSH);
}

TEST(flipped_bit_is_noticed_and_costs_only_what_depends_on_it)
{
	struct specimen specimen = { 0 };
	uint64_t seed = 11;
	make(&specimen, seed);
	for (size_t at = 0; at < specimen.file.count; at++) {
		struct reading reading = { 0 };
		uint8_t bit = 1 << random_below(&seed, 8);
		specimen.file.items[at] ^= bit;
		SCOPED(error) err = read_back(specimen.file.items, specimen.file.count, &reading);
		specimen.file.items[at] ^= bit;

		// A higher version number is taken at its word.
		if (err) {
			assert_in_range(at, RECORDING_MAGIC_SIZE, RECORDING_MAGIC_SIZE + 3);
			continue;
		}
		assert_true(reading.damage_count || !reading.complete);
		check_damage(&specimen, &reading, at);
	}
	buffer_deinit(&specimen.file);
}

TEST(unknown_chunks_are_skipped)
{
	struct specimen specimen = { 0 };
	struct reading reading = { 0 };
	make(&specimen, 3);
	struct cursor header = cursor_over(specimen.file.items + RECORDING_HEADER_SIZE + CHUNK_MAGIC_SIZE, 4);
	struct chunk_encoder *encoder = chunk_encoder_create();
	chunk_put(encoder, &(struct chunk){ cursor_u32(&header), 1000, 1, cursor_over("\xff\xff", 2) },
		  &specimen.file);
	chunk_encoder_destroy(encoder);

	assert_null(read_back(specimen.file.items, specimen.file.count, &reading));
	assert_true(reading.complete && !reading.damage_count);
	buffer_deinit(&specimen.file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(every_prefix_opens_with_its_whole_flushes),
		cmocka_unit_test(flipped_bit_is_noticed_and_costs_only_what_depends_on_it),
		cmocka_unit_test(unknown_chunks_are_skipped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
