#include "base/cache.h"

#include "code/cache_policies.h"
#include "code/function.h"
#include "unit.h"

enum { KEYS = 300, IDLE = 100, LONGEST_STEP = 3 };

struct item {
	bool is_cached;
	uint64_t used_ns;
};

static void drop_item(void *pointer)
{
	struct item *item = pointer;
	assert_true(item->is_cached);
	item->is_cached = false;
}

TEST(entries_go_between_one_and_two_spans_after_their_last_use)
{
	static const struct cache_policy policy = { IDLE, drop_item };
	struct item items[KEYS] = { 0 };
	struct cache cache = { 0 };
	for (uint64_t seed = 1, now_ns = 1000; now_ns < 20000;
	     now_ns += random_below(&seed, LONGEST_STEP + 1)) {
		cache_expire(&cache, &policy, now_ns);
		cache_expire(&cache, &policy, now_ns - random_below(&seed, 1000));
		size_t count = 0;
		for (struct item *item = items; item < items + KEYS; item++) {
			assert_true(item->is_cached ? now_ns - item->used_ns < 2 * (IDLE + LONGEST_STEP)
						    : now_ns - item->used_ns >= IDLE);
			count += item->is_cached;
		}
		assert_int_equal(cache_count(&cache), count);

		uint64_t key = random_below(&seed, 1 + random_below(&seed, KEYS));
		struct item *item = &items[key], *expected = item->is_cached ? item : NULL;
		if (random_below(&seed, 10) == 0) {
			assert_ptr_equal(cache_remove(&cache, key), expected);
			*item = (struct item){ 0 };
			continue;
		}
		struct map_entry *entry = cache_insert(&cache, key);
		assert_ptr_equal(entry->pointer, expected);
		entry->pointer = item;
		*item = (struct item){ true, now_ns };
	}
	cache_clear(&cache, &policy);
	for (size_t i = 0; i < KEYS; i++)
		assert_false(items[i].is_cached);
}

TEST(a_function_stays_while_it_is_held)
{
	struct cache cache = { 0 };
	struct function *held = function_create("held", NULL, 0, NULL);
	cache_insert(&cache, 1)->pointer = function_hold(held);
	cache_insert(&cache, 2)->pointer = function_create("idle", NULL, 0, NULL);
	uint64_t now_ns = 0;
	for (int i = 0; i < 5; i++)
		cache_expire(&cache, &cache_of_functions, now_ns += CACHE_IDLE_NS);
	assert_int_equal(cache_count(&cache), 1);
	assert_ptr_equal(cache_get(&cache, 1), held);

	function_drop(held);
	for (int i = 0; i < 2; i++)
		cache_expire(&cache, &cache_of_functions, now_ns += CACHE_IDLE_NS);
	assert_int_equal(cache_count(&cache), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_go_between_one_and_two_spans_after_their_last_use),
		cmocka_unit_test(a_function_stays_while_it_is_held),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
