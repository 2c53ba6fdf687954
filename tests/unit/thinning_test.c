/* How the rate follows a consumer's speed, on a made-up clock. */
#include "base/clock.h"
#include "source/perf/backlog.h"
#include "source/perf/thinning.h"
#include "unit.h"

enum { PERIOD_NS = 10000, REST_NS = 4000000 };

static struct thinning thinning;
static uint64_t now_ns, sampled_ns;

struct outcome {
	uint64_t weight, longest_gap_ns, longest_batch_ns;
};

/* Each batch has all that was sampled during the one before. */
static struct outcome consume(uint64_t span_ns, uint64_t cost_ns)
{
	struct outcome outcome = { 0 };
	for (uint64_t end_ns = now_ns + span_ns, kept_ns = sampled_ns; now_ns < end_ns;) {
		uint64_t batch_ns = 0;
		for (; sampled_ns < now_ns; sampled_ns += PERIOD_NS) {
			struct sample_event sample = { .weight = PERIOD_NS };
			if (!thinning_pass(&thinning, 0, 0, &sample))
				continue;
			outcome.weight += sample.weight;
			outcome.longest_gap_ns = MAX(outcome.longest_gap_ns, sampled_ns - kept_ns);
			kept_ns = sampled_ns;
			batch_ns += cost_ns;
		}
		thinning_pace(&thinning, now_ns, true);
		now_ns += batch_ns;
		outcome.longest_batch_ns = MAX(outcome.longest_batch_ns, batch_ns);
		if (batch_ns < REST_NS) {
			thinning_pace(&thinning, now_ns, false);
			now_ns += REST_NS - batch_ns;
		}
	}
	return outcome;
}

static int reset(UNUSED void **state)
{
	thinning_deinit(&thinning);
	thinning = (struct thinning){ 0 };
	now_ns = sampled_ns = NS_PER_S;
	return 0;
}

TEST(a_consumer_that_keeps_up_gets_every_sample)
{
	assert_int_equal(consume(3 * NS_PER_S, PERIOD_NS * 9 / 10).longest_gap_ns, PERIOD_NS);
}

TEST(one_long_stall_is_no_overload)
{
	thinning_pace(&thinning, now_ns, true);
	now_ns += 2 * NS_PER_S;
	assert_int_equal(consume(3 * NS_PER_S, PERIOD_NS / 20).longest_gap_ns, PERIOD_NS);
}

TEST(overload_settles_at_an_even_rate_with_the_true_weight)
{
	consume(20 * NS_PER_S, 3 * PERIOD_NS / 2);
	uint64_t from_ns = sampled_ns;
	struct outcome outcome = consume(10 * NS_PER_S, 3 * PERIOD_NS / 2);
	uint64_t span_ns = sampled_ns - from_ns, slack_ns = 8 * PERIOD_NS;
	assert_in_range(outcome.weight, span_ns - slack_ns, span_ns + slack_ns);
	assert_in_range(outcome.longest_gap_ns, 2 * PERIOD_NS, slack_ns);
	assert_in_range(outcome.longest_batch_ns, 1, REST_NS);
}

TEST(the_rate_comes_back)
{
	assert_true(consume(5 * NS_PER_S, 3 * PERIOD_NS).longest_gap_ns > PERIOD_NS);
	consume(10 * NS_PER_S, PERIOD_NS / 10);
	assert_int_equal(consume(NS_PER_S, PERIOD_NS / 10).longest_gap_ns, PERIOD_NS);
}

TEST(no_place_in_a_loop_is_favoured)
{
	enum { PLACES = 8, SHIFT = 3, ROUNDS = 8000 };
	uint64_t weights[PLACES] = { 0 };
	for (unsigned i = 0; i < ROUNDS * PLACES; i++) {
		struct sample_event sample = { .weight = 1 };
		if (thinning_pass(&thinning, 1, SHIFT, &sample))
			weights[i % PLACES] += sample.weight;
	}
	for (unsigned place = 0; place < PLACES; place++)
		assert_in_range(weights[place], ROUNDS * 9 / 10, ROUNDS * 11 / 10);
}

TEST(samples_of_unequal_weight_add_up_exactly)
{
	enum { SHIFT = 5 };
	uint64_t seed = 1, given = 0, kept = 0, told = 0;
	for (unsigned i = 0; i < 1000; i++) {
		uint32_t left_out = (uint32_t)random_below(&seed, 20);
		struct sample_event sample = { .weight = 1 + left_out, .left_out = left_out };
		given += sample.weight;
		if (!thinning_pass(&thinning, 0, SHIFT, &sample))
			continue;
		kept += sample.weight;
		told += 1 + sample.left_out + sample.thinned;
	}
	assert_in_range(kept, given - (1 << SHIFT), given + (1 << SHIFT));
	assert_in_range(told, given - (2 << SHIFT), given);
}

/* @return How many periods were sampled before the first drop, while the consumer took nothing. */
static uint64_t stall(size_t sample_size, unsigned samples_per_read, size_t *held_out)
{
	uint64_t periods = 0;
	size_t queued = 0;
	*held_out = 0;
	for (struct backlog_limits limits; !(limits = backlog_limits(queued)).drops_samples;) {
		size_t bytes = 0;
		for (unsigned i = 0; i < samples_per_read; i++, periods++) {
			if (thinning_pass(&thinning, 0, limits.halvings,
					  &(struct sample_event){ .weight = 1 }))
				bytes += sample_size;
		}
		queued += backlog_charge(queued, bytes);
		*held_out += bytes;
	}
	assert_false(backlog_limits(queued).drops_changes);
	return periods;
}

TEST(a_huge_read_lowers_the_rate_and_drops_nothing)
{
	enum { SIZE = 1 << 20, PER_READ = 100 };
	size_t held;
	assert_in_range(stall(SIZE, PER_READ, &held), 15 * 256, 18 * 256);
	assert_in_range(held, PER_READ * SIZE, (PER_READ + 17) * SIZE);
}

TEST(small_reads_count_in_full)
{
	size_t held;
	assert_true(stall(64 << 10, 4, &held) > 256 * 256);
	assert_in_range(held, 48 << 20, 49 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_consumer_that_keeps_up_gets_every_sample, reset),
		cmocka_unit_test_setup(one_long_stall_is_no_overload, reset),
		cmocka_unit_test_setup(overload_settles_at_an_even_rate_with_the_true_weight, reset),
		cmocka_unit_test_setup(the_rate_comes_back, reset),
		cmocka_unit_test_setup(samples_of_unequal_weight_add_up_exactly, reset),
		cmocka_unit_test_setup(no_place_in_a_loop_is_favoured, reset),
		cmocka_unit_test_setup(a_huge_read_lowers_the_rate_and_drops_nothing, reset),
		cmocka_unit_test_setup(small_reads_count_in_full, reset),
	};
	return cmocka_run_group_tests(tests, NULL, reset);
}
