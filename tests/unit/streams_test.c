/* Streams, labels and markers, from events through a recording to a filtered profile. */
#include <sys/mman.h>

#include "base/file.h"
#include "convert/converter.h"
#include "convert/process_state.h"
#include "convert/symbolizer.h"
#include "profile/diff.h"
#include "profile/filter.h"
#include "unit.h"

enum { PID = 4999999, TID = PID + 1, START_NS = 1000, END_NS = 2000 };

/* A run whose every stack is one frame, named and labelled as the test says. */
static struct {
	struct converter *converter;
	struct event_sink *sink;
	struct target *target;
	struct stepper stepper;
	const char *class;
	struct virtual_thread virtual;
} run;

static enum step_result step(UNUSED struct stepper *stepper, struct walk *walk)
{
	SCOPED(function) function = function_create("work", NULL, 0, NULL);
	walk_push_source(walk, function, 0, (struct tier){ CODE_INTERPRETED });
	if (run.class)
		walk_add_label(walk, (struct label){ "class", run.class });
	walk_set_virtual_thread(walk, &run.virtual);
	return STEP_ROOT;
}

/* One that stands for ten. There is none to be read while its id is 0. */
static bool sample_unmounted(struct stepper *stepper, struct walk *walk)
{
	if (!run.virtual.id)
		return false;
	step(stepper, walk);
	walk_end_unmounted(walk, &run.virtual, 10, true, &(struct lock_wait){ 0 });
	return true;
}

static void begin_run(void)
{
	run.converter = converter_create(&(struct converter_options){ 0 });
	run.sink = converter_sink(run.converter);
	run.sink->handle(run.sink, &(struct event){ EVENT_ATTACH, START_NS, PID, PID });
	struct process_state *process = converter_process(run.converter, PID);
	run.target = &process->target;
	run.stepper.step = step;
	run.stepper.sample_unmounted = sample_unmounted;
	run.class = NULL;
	run.virtual = (struct virtual_thread){ 0 };
	unwinder_add_stepper(process->unwinder, &run.stepper, 0);
}

static uint32_t add_stream(enum stream_kind kind, const char *event)
{
	return run.sink->add_stream(run.sink, &(struct stream){ kind, event, "test" });
}

static void add_sample(uint64_t time_ns, struct sample_event sample)
{
	regs_set(&sample.regs, REG_PC, 1);
	run.sink->handle(run.sink, &(struct event){ EVENT_SAMPLE, time_ns, PID, TID, .sample = sample });
}

static struct writer *begin_file(int fd)
{
	return writer_create(fd, "test", &(struct run_info){ START_NS, 0, HOST_MACHINE, "", "", "", "" });
}

static struct profile *read_file(struct writer *writer, int fd)
{
	writer_add_end(writer, END_NS);
	assert_null(writer_flush(writer));
	lseek(fd, 0, SEEK_SET);
	struct profile *profile = profile_create();
	assert_null(profile_read(profile, fd, "test"));
	return profile;
}

static struct profile *end_run(void)
{
	AUTO_FD fd = memfd_create("recording", 0);
	SCOPED(writer) writer = begin_file(fd);
	SCOPED(symbolizer) symbolizer = symbolizer_create();
	SCOPED(record_batch) records = converter_take_records(run.converter);
	symbolizer_begin(symbolizer, writer);
	symbolizer_write(symbolizer, records, NULL);
	converter_destroy(run.converter);
	return read_file(writer, fd);
}

static struct profile *one_sample_of(enum stream_kind kind, const char *event)
{
	begin_run();
	add_sample(START_NS, (struct sample_event){ add_stream(kind, event), 1 });
	return end_run();
}

TEST(only_streams_of_one_kind_add_up)
{
	begin_run();
	add_sample(1100, (struct sample_event){ add_stream(STREAM_CPU, "cpu-clock"), 1 });
	add_sample(1200, (struct sample_event){ add_stream(STREAM_WALL, "wall"), 2 });
	add_sample(1300, (struct sample_event){ add_stream(STREAM_LOCK, "lock"), 3 });
	add_sample(1400, (struct sample_event){ add_stream(STREAM_CPU, "task-clock"), 4 });
	SCOPED(profile) profile = end_run();
	filter_apply(&(struct filter){ 0 }, profile);
	assert_int_equal(profile->samples.count, 2);
	assert_int_equal(sample_at(&profile->samples, 1).weight, 4);
}

TEST(two_kinds_are_not_compared)
{
	SCOPED(profile) cpu = one_sample_of(STREAM_CPU, "cpu-clock");
	SCOPED(profile) wall = one_sample_of(STREAM_WALL, "wall");
	struct diff *diff;
	SCOPED(error) err = diff_create(cpu, wall, &(struct diff_options){ 0 }, &diff);
	assert_non_null(err);
	assert_non_null(strstr(err->message, "cpu-clock with wall"));
}

/* For a sample that comes too late to be converted. */
static uint64_t loss_of(struct stream stream, struct sample_event sample)
{
	_Atomic uint64_t deadline_ns = 0;
	struct converter *converter =
		converter_create(&(struct converter_options){ .runtimes.deadline_ns = &deadline_ns });
	struct event_sink *sink = converter_sink(converter);
	sample.stream = sink->add_stream(sink, &stream);
	sink->handle(sink, &(struct event){ EVENT_SAMPLE, START_NS, PID, TID, .sample = sample });
	uint64_t lost = converter_totals(converter).lost;
	converter_destroy(converter);
	return lost;
}

TEST(a_lost_sample_counts_for_all_that_it_stood_for)
{
	struct stream wall = { STREAM_WALL, "wall", "test", 999 };
	struct stream cycles = { STREAM_COUNT, "cycles", "test", 999 };
	uint64_t period_ns = NS_PER_S / wall.frequency_hz;
	assert_int_equal(loss_of(wall, (struct sample_event){ .weight = 7 * period_ns }), 7);
	assert_int_equal(loss_of(wall, (struct sample_event){ .weight = period_ns / 10 }), 1);
	assert_int_equal(loss_of(wall, (struct sample_event){ .role = SAMPLE_PREVIEW }), 0);
	assert_int_equal(loss_of(cycles, (struct sample_event){ .weight = 9000000, .left_out = 2 }), 3);
}

static void assert_thread(const struct profile *profile, size_t sample, const char *name, pid_t id)
{
	const struct profile_thread *thread =
		&profile->threads.items[sample_at(&profile->samples, sample).thread];
	assert_string_equal(thread->name, name);
	assert_int_equal(thread->tid, id);
}

TEST(virtual_threads_have_a_bounded_number_of_rows)
{
	enum { REQUESTS = 300, ODD_NAMES = 5000 };
	begin_run();
	struct sample_event sample = { add_stream(STREAM_CPU, "cpu-clock"), 1 };
	for (unsigned i = 0; i < REQUESTS + ODD_NAMES + 2; i++) {
		unsigned id = i < REQUESTS + ODD_NAMES ? i + 1 : i == REQUESTS + ODD_NAMES ? 7 : 9999;
		AUTO_FREE char *name =
			id <= REQUESTS || id == 9999
				? xasprintf("http-80-exec-%u", id)
				: xasprintf("%c%c%c", 'a' + id % 26, 'a' + id / 26 % 26, 'a' + id / 676);
		run.virtual = (struct virtual_thread){ id, name };
		add_sample(START_NS + i, sample);
	}
	SCOPED(profile) profile = end_run();
	assert_thread(profile, 255, "http-80-exec-256", 256);
	assert_thread(profile, 256, "http-*-exec-*", 0);
	assert_thread(profile, REQUESTS + ODD_NAMES - 1, "virtual threads", 0);
	assert_thread(profile, REQUESTS + ODD_NAMES, "http-80-exec-7", 7);
	assert_thread(profile, REQUESTS + ODD_NAMES + 1, "http-*-exec-*", 0);
	assert_in_range(profile->threads.count, 4096, 4100);
}

TEST(a_pinned_virtual_thread_keeps_its_name_while_it_waits)
{
	begin_run();
	uint32_t wall = add_stream(STREAM_WALL, "wall");
	run.virtual = (struct virtual_thread){ 31, "pinned" };
	add_sample(1100, (struct sample_event){ wall, .role = SAMPLE_PREVIEW });
	run.virtual = (struct virtual_thread){ 32, "" };
	add_sample(1200, (struct sample_event){ wall, 1, .role = SAMPLE_REPEAT });
	add_sample(1300, (struct sample_event){ wall, 1 });
	SCOPED(profile) profile = end_run();
	assert_thread(profile, 0, "pinned", 31);
	assert_thread(profile, 1, "virtual threads", 0);
}

TEST(unmounted_threads_get_the_time_in_which_they_could_not_be_read)
{
	begin_run();
	struct sample_event look = { add_stream(STREAM_WALL, "wall"), 3, .role = SAMPLE_UNMOUNTED };
	add_sample(1100, look);
	run.virtual = (struct virtual_thread){ 31, "parked" };
	add_sample(1200, look);
	add_sample(1300, look);
	SCOPED(profile) profile = end_run();
	assert_int_equal(profile->samples.count, 2);
	assert_thread(profile, 0, "parked", 31);
	struct profile_sample first = sample_at(&profile->samples, 0);
	assert_true(profile_sample_waits(profile, &first));
	assert_int_equal(sample_at(&profile->samples, 0).weight, 60);
	assert_int_equal(sample_at(&profile->samples, 1).weight, 30);
}

TEST(samples_keep_their_labels)
{
	begin_run();
	uint32_t wall = add_stream(STREAM_WALL, "wall");
	add_sample(1100, (struct sample_event){ wall, 1 });
	run.class = "a\033b";
	add_sample(1200, (struct sample_event){ wall, 1 });
	add_sample(1300, (struct sample_event){ wall, 1, .role = SAMPLE_PREVIEW });
	run.class = "other";
	add_sample(1400, (struct sample_event){ wall, 1 });
	add_sample(1500, (struct sample_event){ wall, 1, .role = SAMPLE_REPEAT, .waiting = true });
	add_sample(1600, (struct sample_event){ wall, 1 });

	SCOPED(profile) profile = end_run();
	const char *classes[] = { "", "a\\x1bb", "other", "a\\x1bb", "other" };
	assert_int_equal(profile->samples.count, ARRAY_SIZE(classes));
	samples_for_each(sample, &profile->samples) {
		size_t i = sample_index(sample);
		assert_string_equal(profile_sample_label(profile, sample, "class"), classes[i]);
		assert_int_equal(profile_sample_waits(profile, sample), i == 3);
	}
	assert_int_equal(sample_at(&profile->samples, 2).labels, sample_at(&profile->samples, 4).labels);
}

TEST(markers_come_in_time_order_and_are_filtered)
{
	begin_run();
	struct label cause = { "cause", "full" };
	target_mark(run.target, &(struct marker){ "deopt", 1500, .tid = TID });
	target_mark(run.target, &(struct marker){ "gc", START_NS - 100, 300, .labels = { &cause, 1 } });
	SCOPED(profile) profile = end_run();

	assert_int_equal(profile->markers.count, 2);
	const struct profile_marker *gc = &profile->markers.items[0], *deopt = gc + 1;
	assert_string_equal(gc->kind, "gc");
	assert_true(gc->time_ns == 0 && gc->duration_ns == 200);
	assert_true(gc->thread == PROFILE_NONE && gc->stack == PROFILE_NONE);
	assert_int_equal(profile->processes.items[gc->process].pid, PID);
	assert_string_equal(labels_find(&profile->label_sets.items[gc->labels], "cause"), "full");
	assert_int_equal(profile->threads.items[deopt->thread].tid, TID);

	filter_apply(&(struct filter){ .from_ns = 400 }, profile);
	assert_int_equal(profile->markers.count, 1);
	assert_string_equal(profile->markers.items[0].kind, "deopt");
}

/* Its stack is named as of its own time, though a later sample has been named first. */
TEST(a_marker_has_the_names_of_its_time)
{
	AUTO_FD fd = memfd_create("recording", 0);
	SCOPED(writer) writer = begin_file(fd);
	const char *names[] = { "old", "new" };
	for (uint64_t i = 0; i < ARRAY_SIZE(names); i++) {
		SCOPED(function) function = function_create(names[i], NULL, 0, NULL);
		SCOPED(code) code = code_create(function, (struct tier){ CODE_GENERATED }, 0x1000, 16);
		uint64_t time_ns = START_NS + 500 * i;
		writer_add_claim(writer, 1,
				 &(struct claim){ .start = 0x1000, 16, time_ns, time_ns, i, code });
	}
	uint32_t frame = writer_add_frame(
		writer, &(struct stored_frame){ STORED_GENERATED, .process = 1, .position = 0x1004 });
	uint32_t stack = writer_add_stack(writer, &frame, 1);
	writer_add_sample(writer, &(struct stored_sample){ 1900, 1, .stack = stack });
	writer_add_marker(writer, &(struct stored_marker){ 1100, .process = 1, .stack = stack });

	SCOPED(profile) profile = read_file(writer, fd);
	uint32_t stacks[] = { profile->markers.items[0].stack, sample_at(&profile->samples, 0).stack };
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		const struct profile_frame *named =
			profile_location_frames(profile, profile_stack_location(profile, stacks[i]));
		assert_string_equal(profile->functions.items[named->function].name, names[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_streams_of_one_kind_add_up),
		cmocka_unit_test(two_kinds_are_not_compared),
		cmocka_unit_test(a_lost_sample_counts_for_all_that_it_stood_for),
		cmocka_unit_test(virtual_threads_have_a_bounded_number_of_rows),
		cmocka_unit_test(a_pinned_virtual_thread_keeps_its_name_while_it_waits),
		cmocka_unit_test(unmounted_threads_get_the_time_in_which_they_could_not_be_read),
		cmocka_unit_test(samples_keep_their_labels),
		cmocka_unit_test(markers_come_in_time_order_and_are_filtered),
		cmocka_unit_test(a_marker_has_the_names_of_its_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
