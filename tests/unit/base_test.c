#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/text.h"
#include "unit.h"

TEST(map_agrees_with_an_array)
{
	CLEANUP(map_deinit) struct map map = { 0 };
	uint64_t model[512] = { 0 }, seed = 1;

	for (uint64_t step = 1; step < 100000; step++) {
		uint64_t key = random_below(&seed, ARRAY_SIZE(model));
		const struct map_entry *entry = map_find(&map, key << 12);
		assert_int_equal(entry ? entry->value : 0, model[key]);
		model[key] = random_below(&seed, 2) ? step : 0;
		if (model[key])
			map_insert(&map, key << 12)->value = step;
		else
			map_remove(&map, key << 12);
	}
}

TEST(interned_strings_keep_their_number_and_place)
{
	CLEANUP(intern_table_deinit) struct intern_table table = { 0 };
	const char *first = intern_copy(&table, "");

	for (int round = 0; round < 2; round++) {
		for (int i = 1; i < 20000; i++) {
			AUTO_FREE char *text = xasprintf("name %d", i);
			assert_int_equal(intern_string(&table, text), i);
		}
	}
	assert_ptr_equal(intern_copy(&table, ""), first);
}

TEST(cursor_reads_what_buffer_wrote_and_then_stays_failed)
{
	AUTO_BUFFER buffer = { 0 };
	buffer_varint(&buffer, UINT64_MAX);
	buffer_zigzag(&buffer, INT64_MIN);
	buffer_u32(&buffer, 7);
	buffer_puts(&buffer, "unterminated");

	struct cursor c = buffer_cursor(&buffer);
	assert_true(cursor_varint(&c) == UINT64_MAX);
	assert_true(cursor_zigzag(&c) == INT64_MIN);
	assert_int_equal(cursor_u32(&c), 7);
	assert_false(c.overrun);
	assert_string_equal(cursor_string(&c), "");
	assert_int_equal(cursor_u8(&c), 0);
	assert_true(c.overrun);
}

TEST(printable_text_spells_out_controls_and_bad_bytes)
{
	AUTO_FREE char *text = text_printable("a\x1b[2J\n\xc2\x9b\xff\xc3\xa9\xed\xa0\x80");
	assert_string_equal(text, "a\\x1b[2J\\x0a\\xc2\\x9b\\xff\xc3\xa9\\xed\\xa0\\x80");
}

TEST(durations_take_units)
{
	uint64_t ns;
	assert_true(text_to_duration("1.5", &ns) && ns == 1500000000);
	assert_true(text_to_duration("4ms", &ns) && ns == 4000000);
	assert_false(text_to_duration("-1", &ns) || text_to_duration("nan", &ns) ||
		     text_to_duration("3x", &ns));
}

TEST(json_cannot_close_a_script)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	struct json json = { open_memstream(&text, &size) };
	json_begin_array(&json, NULL);
	json_string(&json, NULL, "</script>\"\xff");
	json_int(&json, NULL, -1);
	json_end_array(&json);
	fclose(json.out);
	assert_string_equal(text, "[\"\\u003c/script>\\\"\\ufffd\",-1]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(interned_strings_keep_their_number_and_place),
		cmocka_unit_test(cursor_reads_what_buffer_wrote_and_then_stays_failed),
		cmocka_unit_test(printable_text_spells_out_controls_and_bad_bytes),
		cmocka_unit_test(durations_take_units),
		cmocka_unit_test(json_cannot_close_a_script),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
