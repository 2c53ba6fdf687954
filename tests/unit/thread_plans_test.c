/* When the end of a thread's stack is believed. */
#include "base/clock.h"
#include "capture/thread_plans.h"
#include "unit.h"

enum { TID = 7, ROOT = 0x7000000, OTHER_ROOT = 0x6000000 };

static struct thread_plans plans;

/* @return The end that is believed afterwards. */
static uint64_t walk(unsigned count, struct stack_extent extent)
{
	while (count--)
		thread_plans_learn(&plans, &(struct event){ EVENT_SAMPLE, NS_PER_S, TID, TID }, extent);
	return thread_plans_get(&plans, TID).stack_end;
}

static int reset(UNUSED void **state)
{
	thread_plans_expire(&plans, UINT64_MAX);
	return 0;
}

TEST(it_takes_several_walks_that_reach_the_root)
{
	assert_int_equal(walk(1, (struct stack_extent){ .root_sp = ROOT }), 0);
	assert_int_equal(walk(100, (struct stack_extent){ .overflowed = true }), 0);
	assert_int_equal(walk(3, (struct stack_extent){ .root_sp = ROOT }), ROOT + ROOT_FRAME_SIZE);
}

TEST(a_thread_that_keeps_changing_stacks_soon_gets_no_plan)
{
	unsigned believed = 0;
	for (unsigned turn = 0; turn < 100; turn++)
		believed += walk(100, (struct stack_extent){ .root_sp = turn % 2 ? ROOT : OTHER_ROOT }) != 0;
	assert_in_range(believed, 1, 2);
}

TEST(only_a_miss_just_beyond_the_end_casts_doubt)
{
	walk(10, (struct stack_extent){ .root_sp = ROOT });
	assert_int_not_equal(walk(1, (struct stack_extent){ .missed_addr = 0x1234 }), 0);
	assert_int_equal(walk(1, (struct stack_extent){ .missed_addr = ROOT + 4096 }), 0);
	assert_int_not_equal(walk(4, (struct stack_extent){ .root_sp = ROOT }), 0);
}

TEST(idle_threads_are_forgotten)
{
	walk(10, (struct stack_extent){ .root_sp = ROOT });
	thread_plans_expire(&plans, 10 * NS_PER_S);
	assert_int_equal(plans.by_tid.count, 1);
	thread_plans_expire(&plans, 100 * NS_PER_S);
	assert_int_equal(plans.by_tid.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(it_takes_several_walks_that_reach_the_root, reset),
		cmocka_unit_test_teardown(a_thread_that_keeps_changing_stacks_soon_gets_no_plan, reset),
		cmocka_unit_test_teardown(only_a_miss_just_beyond_the_end_casts_doubt, reset),
		cmocka_unit_test_teardown(idle_threads_are_forgotten, reset),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
