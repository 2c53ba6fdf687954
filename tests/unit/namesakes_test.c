/* Functions that share a name: their labels, and how they pair up after an edit. */
#include "profile/namesakes.h"

#include "base/buffer.h"
#include "profile/pairing.h"
#include "unit.h"

struct described {
	const char *name;
	uint32_t line, column;
	const char *signature;
};

#define FUNCTIONS(...) ((const struct described[]){ __VA_ARGS__, { 0 } })

static struct profile *profile_with(const struct described *functions)
{
	struct profile *profile = profile_create();
	for (const struct described *at = functions; at->name; at++) {
		SCOPED(function) function =
			function_create_with_signature(at->name, at->signature, "a.js", at->line, NULL);
		function->column = at->column;
		profile_add_function(profile, function, CODE_OPTIMIZED);
	}
	namesakes_label(profile);
	return profile;
}

/* @p expected has a letter for each function of each side, the same for those that pair. */
static void check(const struct described *before, const struct described *after, const char *expected)
{
	SCOPED(profile) first = profile_with(before);
	SCOPED(profile) second = profile_with(after);
	CLEANUP(pairing_deinit) struct pairing pairing = pairing_of(first, second);
	CLEANUP(intern_table_deinit) struct intern_table keys = { 0 };
	AUTO_BUFFER letters = { 0 };
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		buffer_puts(&letters, side ? " " : "");
		for (size_t i = 0; i < (side ? second : first)->functions.count; i++)
			buffer_u8(&letters,
				  'a' + intern(&keys, &pairing.keys[side][i], sizeof(uint32_t), NULL));
	}
	assert_string_equal(buffer_text(&letters), expected);
}

TEST(only_namesakes_have_longer_labels)
{
	SCOPED(profile) profile =
		profile_with(FUNCTIONS({ "alone", 1, 5, "(int)" }, { "f", 2, 0, "(int)" },
				       { "f", 2, 0, "(long)" }, { "g", 3, 4 }, { "g", 3, 9 }, { "g", 4, 4 }));
	static const char *const labels[] = { "alone",	    "f (int)",	  "f (long)",
					      "g a.js:3:4", "g a.js:3:9", "g a.js:4" };
	assert_int_equal(profile->functions.count, ARRAY_SIZE(labels));
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		assert_string_equal(profile->functions.items[i].label, labels[i]);
	assert_string_equal(vec_last(&profile->functions)->export_name, "g");
}

TEST(overloads_pair_by_signature)
{
	check(FUNCTIONS({ "f", 1, 0, "(int)" }, { "f", 2, 0, "(long)" }),
	      FUNCTIONS({ "f", 1, 0, "(long)" }, { "f", 2, 0, "(int)" }), "ab ba");
	check(FUNCTIONS({ "f", 1, 0, "(int)" }, { "f", 2, 0, "(long)" }),
	      FUNCTIONS({ "f", 1, 0, "(int)" }, { "f", 2, 0, "(char)" }), "ab ac");
	check(FUNCTIONS({ "f", 1, 0, "(int)" }), FUNCTIONS({ "f", 5, 0, "(int, int)" }), "a a");
}

TEST(a_recording_without_signatures_or_columns_still_pairs)
{
	check(FUNCTIONS({ "f", 1 }, { "f", 2 }), FUNCTIONS({ "f", 2, 0, "(int)" }, { "f", 3, 0, "(long)" }),
	      "ab ab");
	check(FUNCTIONS({ "apply" }), FUNCTIONS({ "apply", 0, 0, "() -> f" }, { "apply", 0, 0, "() -> g" }),
	      "a aa");
	check(FUNCTIONS({ "f", 1, 4 }, { "f", 1, 9 }, { "f", 2, 4 }), FUNCTIONS({ "f", 1 }, { "f", 2 }),
	      "aab ab");
}

TEST(namesakes_move_with_their_neighbours)
{
	check(FUNCTIONS({ "top", 1 }, { "f", 5 }, { "f", 6 }, { "f", 7 }),
	      FUNCTIONS({ "top", 2 }, { "f", 6 }, { "f", 7 }), "abcd abc");
	check(FUNCTIONS({ "top", 1 }, { "f", 5 }, { "f", 6 }, { "f", 9 }, { "end", 20 }),
	      FUNCTIONS({ "top", 1 }, { "f", 6 }, { "f", 7 }, { "end", 21 }), "abcde abce");
	check(FUNCTIONS({ "top", 1, 3 }, { "f", 1, 20 }, { "f", 1, 30 }),
	      FUNCTIONS({ "top", 1, 13 }, { "f", 1, 30 }), "abc ab");
	check(FUNCTIONS({ "top", 1 }, { "(anonymous) a.js:5", 5 }),
	      FUNCTIONS({ "top", 3 }, { "(anonymous) a.js:7", 7 }), "ab ab");
}

TEST(namesakes_that_stayed_pair_in_place_whichever_were_sampled)
{
	check(FUNCTIONS({ "f", 5 }, { "f", 6 }, { "end", 20 }),
	      FUNCTIONS({ "f", 6 }, { "f", 7 }, { "end", 20 }), "abc bac");
	check(FUNCTIONS({ "(anonymous) a.js:5", 5 }), FUNCTIONS({ "(anonymous) a.js:9", 9 }), "a b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_namesakes_have_longer_labels),
		cmocka_unit_test(overloads_pair_by_signature),
		cmocka_unit_test(a_recording_without_signatures_or_columns_still_pairs),
		cmocka_unit_test(namesakes_move_with_their_neighbours),
		cmocka_unit_test(namesakes_that_stayed_pair_in_place_whichever_were_sampled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
