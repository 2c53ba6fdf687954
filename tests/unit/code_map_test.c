/* The code map against a list that is searched from end to end. */
#include "code/code_map.h"
#include "unit.h"

enum { BASE = 0x7f0000000f00, SPAN = 700, END_NS = 400, CLAIMS = 300 };

struct model {
	struct claim claims[CLAIMS]; // By time, and then by order of arrival.
	size_t count;
};

static struct claim random_claim(uint64_t *seed, struct code *code)
{
	struct claim claim = { .kind = random_below(seed, 4) ? CLAIM_CODE : 1 + random_below(seed, 2) };
	claim.start = BASE + random_below(seed, SPAN);
	claim.size = 1 + random_below(seed, random_below(seed, 8) ? 40 : SPAN);
	claim.since_ns = random_below(seed, END_NS);
	claim.earliest_ns = claim.since_ns - random_below(seed, MIN(claim.since_ns, 20) + 1);
	claim.code = claim.kind == CLAIM_CODE ? code : NULL;
	return claim;
}

static void add_to_both(struct code_map *code_map, struct model *model, const struct claim *claim)
{
	size_t at = model->count++;
	for (; at && model->claims[at - 1].since_ns > claim->since_ns; at--)
		model->claims[at] = model->claims[at - 1];
	model->claims[at] = *code_map_add(code_map, claim);
}

static struct candidates model_find(struct model *model, uint64_t address, uint64_t time_ns)
{
	struct candidates found = { .next_ns = UINT64_MAX };
	unsigned seen = 0;
	for (struct claim *claim = model->claims; claim < model->claims + model->count; claim++) {
		if (address - claim->start >= claim->size)
			continue;
		if (claim->since_ns <= time_ns) {
			found.before = claim;
			continue;
		}
		if (found.end || found.after_count == MAX_CANDIDATES || ++seen > 2 * MAX_CANDIDATES)
			break;
		found.next_ns = MIN(found.next_ns, claim->since_ns);
		if (claim->code)
			found.after[found.after_count++] = claim;
		else if (claim->earliest_ns > time_ns)
			found.end = claim;
	}
	return found;
}

static uint64_t identity(const struct claim *claim)
{
	return claim ? claim->order : UINT64_MAX;
}

static void compare(const struct code_map *code_map, struct model *model, uint64_t *seed, uint64_t from_ns)
{
	for (int i = 0; i < 500; i++) {
		uint64_t address = BASE - 8 + random_below(seed, SPAN + 64);
		uint64_t time_ns = from_ns + random_below(seed, END_NS + 1 - from_ns);
		struct candidates got = code_map_find(code_map, address, time_ns);
		struct candidates expected = model_find(model, address, time_ns);

		assert_int_equal(identity(got.before), identity(expected.before));
		assert_int_equal(identity(got.end), identity(expected.end));
		assert_int_equal(got.next_ns, expected.next_ns);
		assert_int_equal(got.after_count, expected.after_count);
		for (unsigned k = 0; k < got.after_count; k++)
			assert_int_equal(identity(got.after[k]), identity(expected.after[k]));
	}
}

static struct code *some_code(void)
{
	SCOPED(function) function = function_create("f", NULL, 0, NULL);
	return code_create(function, (struct tier){ CODE_GENERATED }, BASE, 1);
}

TEST(lookups_agree_with_the_model_before_and_after_pruning)
{
	SCOPED(code) code = some_code();
	size_t pruned = 0;

	for (uint64_t round = 1; round <= 100; round++) {
		SCOPED(code_map) code_map = code_map_create();
		struct model model = { 0 };
		uint64_t seed = round;
		for (uint64_t count = 1 + random_below(&seed, CLAIMS); count; count--) {
			struct claim claim = random_claim(&seed, code);
			add_to_both(code_map, &model, &claim);
		}
		compare(code_map, &model, &seed, 0);

		uint64_t now_ns = random_below(&seed, END_NS);
		code_map_prune(code_map, now_ns);
		pruned += model.count - code_map_claim_count(code_map);
		compare(code_map, &model, &seed, now_ns);
	}
	assert_true(pruned > 1000);
}

TEST(one_address_used_for_ever_prunes_to_one_claim)
{
	SCOPED(code) code = some_code();
	SCOPED(code_map) code_map = code_map_create();
	for (uint64_t i = 0; i < 100000; i++)
		code_map_add(code_map,
			     &(struct claim){ .start = BASE, .size = 100, .since_ns = i, .code = code });
	assert_int_equal(code_map_find(code_map, BASE + 99, 777).before->since_ns, 777);
	code_map_prune(code_map, 100000);
	assert_int_equal(code_map_claim_count(code_map), 1);
}

TEST(impossible_ranges_are_refused)
{
	SCOPED(code) code = some_code();
	SCOPED(code_map) code_map = code_map_create();
	assert_null(code_map_add(code_map, &(struct claim){ .start = BASE, .size = 0, .code = code }));
	assert_null(
		code_map_add(code_map, &(struct claim){ .start = BASE, .size = -BASE + 1, .code = code }));
	assert_null(code_map_add(code_map, &(struct claim){ .start = BASE, .size = 1 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_agree_with_the_model_before_and_after_pruning),
		cmocka_unit_test(one_address_used_for_ever_prunes_to_one_claim),
		cmocka_unit_test(impossible_ranges_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
