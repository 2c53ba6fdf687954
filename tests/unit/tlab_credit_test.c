/* A thread that allocates by HotSpot's rules: the bytes that are credited must be those that were allocated.
 */
#include "runtime/vm/hotspot/tlab_credit.h"

#include <stdbool.h>

#include "unit.h"

enum { TLAB_SIZE = 1 << 20, MAX_WASTE = TLAB_SIZE / 64, SMALL_SIZE = 512, TLABS_IN_WINDOW = 8 };
enum kind { SMALL, LARGE };

struct simulation {
	unsigned new_tlab_calls, outside_calls; // Each probe is on in one window out of so many.
	uint64_t room;
	struct tlab_credit credit;
	double allocated[2], credited[2];
};

static bool is_on(const struct simulation *thread, unsigned calls, double window_size)
{
	return (uint64_t)((thread->allocated[SMALL] + thread->allocated[LARGE]) / window_size) % calls == 0;
}

static void allocate(struct simulation *thread, enum kind kind, uint64_t size)
{
	if (size <= thread->room) {
		thread->room -= size;
	} else if (thread->room > MAX_WASTE || size > TLAB_SIZE) {
		if (is_on(thread, thread->outside_calls, TLABS_IN_WINDOW * TLAB_SIZE))
			thread->credited[kind] +=
				tlab_credit_outside(&thread->credit, size, thread->outside_calls);
	} else {
		thread->room = TLAB_SIZE - size;
		if (is_on(thread, thread->new_tlab_calls, 3.7 * TLABS_IN_WINDOW * TLAB_SIZE))
			thread->credited[kind] += tlab_credit_new_tlab(&thread->credit, size, TLAB_SIZE,
								       thread->new_tlab_calls);
	}
	thread->allocated[kind] += (double)size;
}

/* Half the bytes are in objects of about @p large_size. */
static void check(struct simulation thread, uint64_t large_size, double tolerance)
{
	uint64_t seed = 1;
	while (thread.allocated[LARGE] < 4000.0 * TLAB_SIZE) {
		for (uint64_t left = random_below(&seed, 2 * large_size / SMALL_SIZE + 1); left; left--)
			allocate(&thread, SMALL, SMALL_SIZE);
		allocate(&thread, LARGE, large_size / 2 + random_below(&seed, large_size));
	}
	double allocated = thread.allocated[SMALL] + thread.allocated[LARGE];
	double credited = thread.credited[SMALL] + thread.credited[LARGE];
	assert_float_equal(credited / allocated, 1, tolerance);
	assert_float_equal(thread.credited[LARGE] / credited, thread.allocated[LARGE] / allocated, tolerance);
}

TEST(objects_of_any_size_get_their_share)
{
	for (uint64_t size = 4000; size < 10 * TLAB_SIZE; size *= 3)
		check((struct simulation){ 1, 1 }, size, 0.04);
}

TEST(shares_hold_while_either_probe_backs_off)
{
	check((struct simulation){ 4, 1 }, 50000, 0.05);
	check((struct simulation){ 1, 4 }, 50000, 0.05);
	check((struct simulation){ 3, 3 }, 50000, 0.1);
}

TEST(a_tlab_counts_once_it_is_used_up)
{
	struct tlab_credit new_thread = { 0 }, old_thread = { .had_tlab = true };
	assert_float_equal(tlab_credit_new_tlab(&new_thread, 24, 2048, 1), 24, 0);
	assert_float_equal(tlab_credit_new_tlab(&new_thread, 24, 4096, 1), 2048, 0);
	assert_float_equal(tlab_credit_new_tlab(&old_thread, 24, 2048, 1), 2048, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(objects_of_any_size_get_their_share),
		cmocka_unit_test(shares_hold_while_either_probe_backs_off),
		cmocka_unit_test(a_tlab_counts_once_it_is_used_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
