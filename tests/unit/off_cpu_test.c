/* The lengths and kinds of waits, from made-up context switches. */
#include "base/clock.h"
#include "base/marker_kinds.h"
#include "source/perf/off_cpu.h"
#include "unit.h"

/* Beyond any pid, so that nothing can be read from outside. */
enum { TID = INT32_MAX };

static struct {
	struct off_cpu *off_cpu;
	struct capturer capturer;
	size_t stack; // Counts the previews.
	size_t warnings;
	struct {
		uint64_t blocked_us, queueing_us, samples;
	} by_stack[4]; // The first is for none.
} run;

static void handle(UNUSED struct event_sink *sink, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	if (event->kind != EVENT_SAMPLE)
		return;
	run.stack += sample->role == SAMPLE_PREVIEW;
	if (sample->role == SAMPLE_PREVIEW)
		return;
	__auto_type sums = &run.by_stack[sample->role == SAMPLE_REPEAT ? run.stack : 0];
	bool is_blocked = strcmp(sample->label.value, WAIT_IS_BLOCKED) == 0;
	*(is_blocked ? &sums->blocked_us : &sums->queueing_us) += sample->weight / NS_PER_US;
	sums->samples++;
}

static void note(UNUSED struct event_sink *sink, enum note_level level, UNUSED const char *text)
{
	run.warnings += level == NOTE_WARNING;
}

static void keep(UNUSED struct capturer *capturer)
{
}

static struct capturer *create_capturer(UNUSED struct event_sink *sink)
{
	return &run.capturer;
}

static int begin(UNUSED void **state)
{
	static struct event_sink sink = { .handle = handle,
					  .note = note,
					  .create_capturer = create_capturer };
	run = (__typeof__(run)){ .capturer.destroy = keep };
	run.off_cpu = off_cpu_create(&sink, 0, MAX_STACK_COPY);
	return 0;
}

static int end(UNUSED void **state)
{
	off_cpu_destroy(run.off_cpu);
	return 0;
}

static void at(uint64_t us, enum scheduling what)
{
	off_cpu_handle(run.off_cpu,
		       &(struct event){ EVENT_SCHEDULING, us * NS_PER_US, TID, TID, .scheduling = what });
}

static void sampled_at(uint64_t us, enum scheduling what)
{
	off_cpu_handle(run.off_cpu, &(struct event){ EVENT_SAMPLE, us * NS_PER_US, TID, TID,
						     .sample.role = SAMPLE_PREVIEW });
	at(us, what);
}

static void lose_at(uint64_t us, uint64_t records)
{
	off_cpu_handle(run.off_cpu, &(struct event){ EVENT_LOST_SWITCHES, us * NS_PER_US, .lost = records });
}

#define assert_stack_has(stack, blocked, queueing) \
	do { \
		assert_int_equal(run.by_stack[stack].blocked_us, blocked); \
		assert_int_equal(run.by_stack[stack].queueing_us, queueing); \
	} while (0)

TEST(a_wake_up_ends_the_blocking_and_a_preempted_thread_only_queues)
{
	sampled_at(100, THREAD_BLOCKS);
	at(400, THREAD_IS_WOKEN);
	at(410, THREAD_IS_WOKEN);
	at(450, THREAD_RUNS);
	at(460, THREAD_IS_WOKEN);
	sampled_at(500, THREAD_IS_PREEMPTED);
	at(510, THREAD_IS_WOKEN);
	at(570, THREAD_RUNS);
	off_cpu_finish(run.off_cpu, NS_PER_S);
	assert_stack_has(0, 0, 0);
	assert_stack_has(1, 300, 50);
	assert_stack_has(2, 0, 70);
}

TEST(a_wait_without_a_stack_goes_to_one_of_about_its_length_or_to_none)
{
	at(0, THREAD_BLOCKS);
	at(100, THREAD_RUNS);
	at(200, THREAD_BLOCKS);
	at(1100, THREAD_RUNS);
	sampled_at(2000, THREAD_BLOCKS);
	at(2400, THREAD_RUNS);
	sampled_at(3000, THREAD_BLOCKS);
	at(3110, THREAD_RUNS);
	off_cpu_handle(run.off_cpu, &(struct event){ EVENT_EXIT, NS_PER_S, TID, TID });
	assert_stack_has(0, 900, 0);
	assert_stack_has(1, 400, 0);
	assert_stack_has(2, 210, 0);
}

TEST(a_long_wait_comes_in_pieces_up_to_the_end)
{
	sampled_at(0, THREAD_BLOCKS);
	for (uint64_t ms = 100; ms <= 2500; ms += 100)
		off_cpu_poll(run.off_cpu, ms * NS_PER_MS);
	off_cpu_finish(run.off_cpu, 2600 * NS_PER_MS);
	assert_stack_has(1, 2600000, 0);
	assert_int_equal(run.by_stack[1].samples, 3);
}

TEST(lost_records_do_not_join_two_waits)
{
	sampled_at(0, THREAD_BLOCKS);
	lose_at(100, 2);
	at(90000, THREAD_RUNS);
	off_cpu_finish(run.off_cpu, NS_PER_S);
	assert_stack_has(0, 0, 0);
	assert_stack_has(1, 100, 0);
}

TEST(losses_are_told_once_they_add_up)
{
	for (uint64_t us = 0; us < 1000; us++)
		at(us, us % 2 ? THREAD_RUNS : THREAD_BLOCKS);
	lose_at(1100, 30);
	assert_int_equal(run.warnings, 0);
	lose_at(1200, 30);
	assert_int_equal(run.warnings, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_wake_up_ends_the_blocking_and_a_preempted_thread_only_queues, begin, end),
		cmocka_unit_test_setup_teardown(
			a_wait_without_a_stack_goes_to_one_of_about_its_length_or_to_none, begin, end),
		cmocka_unit_test_setup_teardown(a_long_wait_comes_in_pieces_up_to_the_end, begin, end),
		cmocka_unit_test_setup_teardown(lost_records_do_not_join_two_waits, begin, end),
		cmocka_unit_test_setup_teardown(losses_are_told_once_they_add_up, begin, end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
