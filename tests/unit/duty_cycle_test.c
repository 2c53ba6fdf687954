/* The weights of a probe that backs off, on a made-up thread. */
#include "base/clock.h"
#include "source/perf/duty_cycle.h"
#include "unit.h"

enum { HIT_NS = 8000, RATE = 1000, SECONDS = 20 };

struct machine {
	uint64_t gap_ns[2]; // Between the calls of two phases, which take turns every PHASE_NS of work.
	uint64_t late_ns; // At most, for the end of a window.
	unsigned lost_percent;
	uint64_t switch_ns;
	bool wakes_reader;
	unsigned rivals; // Threads that take turns with it on its CPU.
	uint64_t seed, seconds;
};

#define SLICE_NS (3 * NS_PER_MS)
#define PHASE_NS (37 * NS_PER_MS)

struct run {
	struct duty_cycle cycle;
	uint64_t now_ns, work_ns, seed;
	double calls[2], estimate[2];
	uint64_t hits, windows;
	uint64_t slice_end_ns;
	bool is_queueing;
};

static bool has_lost_cpu(struct run *run, const struct machine *machine)
{
	if (run->now_ns >= run->slice_end_ns) {
		run->slice_end_ns = run->now_ns + SLICE_NS;
		run->is_queueing = random_below(&run->seed, machine->rivals + 1);
	}
	return run->is_queueing;
}

static struct perf_counts run_until(struct run *run, const struct machine *machine, uint64_t until_ns,
				    bool is_on)
{
	struct perf_counts counts = { 0 };
	while (run->now_ns < until_ns) {
		if (has_lost_cpu(run, machine)) {
			run->now_ns = MIN(run->slice_end_ns, until_ns);
			continue;
		}
		size_t phase = run->work_ns / PHASE_NS % 2;
		bool is_lost = is_on && random_below(&run->seed, 100) < machine->lost_percent;
		run->calls[phase]++;
		run->estimate[phase] += is_on && !is_lost ? duty_cycle_scale(&run->cycle, run->now_ns) : 0;
		run->work_ns += machine->gap_ns[phase];
		uint64_t step_ns = machine->gap_ns[phase] + (is_on ? HIT_NS : 0);
		run->now_ns += step_ns;
		counts.cpu_ns += step_ns;
		counts.hits += is_on;
		counts.lost += is_lost;
	}
	run->hits += counts.hits;
	return counts;
}

static struct run play(struct machine machine)
{
	struct run run = { .now_ns = 1, .seed = machine.seed };
	struct hit_cost hit = { HIT_NS, HIT_NS * (machine.wakes_reader ? 0.5 : 0.1) };
	uint64_t due_ns = duty_cycle_begin(&run.cycle, run.now_ns);
	for (; due_ns && run.now_ns < (machine.seconds ?: SECONDS) * NS_PER_S; run.windows++) {
		uint64_t off_cpu_ns = run_until(&run, &machine, due_ns, false).cpu_ns;
		due_ns = duty_cycle_open(&run.cycle, run.now_ns, off_cpu_ns);
		due_ns += random_below(&run.seed, machine.late_ns + 1);
		struct perf_counts counts = run_until(&run, &machine, due_ns, true);
		due_ns = duty_cycle_close(&run.cycle,
					  &(struct duty_window){ counts, run.now_ns, hit, machine.switch_ns },
					  RATE);
	}
	return run;
}

static void assert_weights_are_true(const struct run *run)
{
	double calls = run->calls[0] + run->calls[1], estimate = run->estimate[0] + run->estimate[1];
	assert_float_equal(estimate / calls, 1, 0.05);
	assert_float_equal(run->estimate[0] / estimate, run->calls[0] / calls, 0.03);
	assert_false(run->cycle.is_too_dense);
}

TEST(weights_are_true_though_hits_slow_the_thread)
{
	struct run run = play((struct machine){ { 16000, 16000 } });
	assert_weights_are_true(&run);
	assert_in_range(run.hits, RATE * SECONDS * 8 / 10, RATE * SECONDS * 12 / 10);
}

TEST(phases_with_different_rates_keep_their_shares)
{
	struct run run = play((struct machine){ { 60000, 240000 } });
	assert_weights_are_true(&run);
}

TEST(late_windows_and_lost_samples_are_made_up_for)
{
	struct run run =
		play((struct machine){ { 50000, 50000 }, .late_ns = 3 * NS_PER_MS, .lost_percent = 30 });
	assert_weights_are_true(&run);
}

TEST(windows_that_miss_the_thread_do_not_add_up_on_a_crowded_machine)
{
	for (uint64_t seed = 1; seed <= 50; seed++) {
		struct run run =
			play((struct machine){ { 20000, 20000 }, .rivals = 2, .seed = seed, .seconds = 4 });
		assert_float_equal((run.estimate[0] + run.estimate[1]) / (run.calls[0] + run.calls[1]), 1,
				   0.06);
	}
}

TEST(slow_switches_make_the_cycles_longer)
{
	struct run run = play((struct machine){ { 200000, 200000 }, .switch_ns = 2 * NS_PER_MS });
	assert_in_range(run.windows, 1, SECONDS * 6);
}

TEST(calls_that_are_closer_than_a_hit_are_flagged)
{
	assert_true(play((struct machine){ { 2000, 2000 } }).cycle.is_too_dense);
}

TEST(hits_of_a_doubtful_cost_are_flagged_sooner)
{
	assert_true(play((struct machine){ { 16000, 16000 }, .wakes_reader = true }).cycle.is_too_dense);
	assert_false(play((struct machine){ { 60000, 60000 }, .wakes_reader = true }).cycle.is_too_dense);
}

TEST(a_rate_that_has_fallen_ends_the_back_off)
{
	struct run run = play((struct machine){ { 900000, 900000 } });
	assert_in_range(run.now_ns, 1, NS_PER_S);
	assert_float_equal(duty_cycle_scale(&run.cycle, run.now_ns), 1, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(weights_are_true_though_hits_slow_the_thread),
		cmocka_unit_test(phases_with_different_rates_keep_their_shares),
		cmocka_unit_test(late_windows_and_lost_samples_are_made_up_for),
		cmocka_unit_test(windows_that_miss_the_thread_do_not_add_up_on_a_crowded_machine),
		cmocka_unit_test(slow_switches_make_the_cycles_longer),
		cmocka_unit_test(calls_that_are_closer_than_a_hit_are_flagged),
		cmocka_unit_test(hits_of_a_doubtful_cost_are_flagged_sooner),
		cmocka_unit_test(a_rate_that_has_fallen_ends_the_back_off),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
