#include "format/javascript.h"
#include "format/source_map.h"
#include "format/url.h"
#include "unit.h"

#define MAP(members) "{\"version\":3," members "}"
#define TWO_SOURCES "\"sources\":[\"a.ts\",\"b.ts\"],\"names\":[\"f\",\"g\"],"

static struct source_map *parse(const char *text)
{
	struct source_map *map = NULL;
	assert_null(source_map_parse(cursor_over(text, strlen(text)), &map));
	return map;
}

static void assert_maps(const struct source_map *map, uint32_t line, uint32_t column, const char *wanted)
{
	const struct source_mapping *found = source_map_find(map, line, column);
	AUTO_FREE char *text =
		found ? xasprintf("%s:%u:%u %s", map->sources.items[found->source].url, found->original_line,
				  found->original_column,
				  found->name == SOURCE_MAP_NONE ? "-" : map->names.items[found->name])
		      : xstrdup("");
	assert_string_equal(text, wanted);
}

TEST(mappings_are_differences)
{
	SCOPED(source_map) map = parse(MAP(TWO_SOURCES "\"mappings\":\"EAAAA,gBCgCEC,E;;IDDD\""));
	assert_maps(map, 0, 1, "");
	assert_maps(map, 0, 2, "a.ts:0:0 f");
	assert_maps(map, 0, 17, "a.ts:0:0 f");
	assert_maps(map, 0, 19, "b.ts:32:2 g");
	assert_maps(map, 0, 20, "");
	assert_maps(map, 1, 30, "");
	assert_maps(map, 2, 4, "a.ts:31:1 -");
	assert_maps(map, 3, 4, "");
}

TEST(mappings_may_be_out_of_order)
{
	SCOPED(source_map) map = parse(MAP(TWO_SOURCES "\"mappings\":\"UAAA,LCAA\""));
	assert_maps(map, 0, 5, "b.ts:0:0 -");
	assert_maps(map, 0, 10, "a.ts:0:0 -");
}

TEST(a_section_shifts_only_its_first_line_and_ends_the_one_before)
{
	SCOPED(source_map) map = parse(MAP("\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"map\":" MAP(
		TWO_SOURCES
		"\"mappings\":\"AAAAA\"") "},{\"offset\":{\"line\":0,\"column\":10},"
					  "\"map\":" MAP("\"sources\":[\"c.ts\"],\"names\":[\"h\"],"
							 "\"mappings\":\"EAAAA;EACA\"") "}]"));
	assert_maps(map, 0, 9, "a.ts:0:0 f");
	assert_maps(map, 0, 11, "");
	assert_maps(map, 0, 12, "c.ts:0:0 h");
	assert_maps(map, 1, 2, "c.ts:1:0 -");
}

TEST(sources_have_a_root_and_may_be_null)
{
	SCOPED(source_map) map = parse("\xef\xbb\xbf)]}'anything\r\n" MAP(
		"\"sourceRoot\":\"src\",\"sources\":[null,\"a.ts\"],"
		"\"sourcesContent\":[null],\"mappings\":\"AAAA,CCAA\"") "\r\n");
	assert_maps(map, 0, 0, "");
	assert_maps(map, 0, 1, "src/a.ts:0:0 -");
	assert_null(source_map_line(map, 1, 0).next);
}

TEST(lines_end_as_javascript_says)
{
	SCOPED(source_map) map = parse(MAP("\"sources\":[\"a\"],\"mappings\":\"\",\"sourcesContent\":"
					   "[\"\\ufeffa\\r\\nb\\rc\\nd\\u2028e\"]"));
	for (uint32_t line = 0; line < 5; line++) {
		assert_int_equal(source_map_line(map, 0, line).left, 1);
		assert_int_equal(*source_map_line(map, 0, line).next, 'a' + line);
	}
	assert_null(source_map_line(map, 0, 5).next);
}

static void assert_refused(const char *text, const char *why)
{
	struct source_map *map = NULL;
	SCOPED(error) err = source_map_parse(cursor_over(text, strlen(text)), &map);
	assert_non_null(err);
	assert_non_null(strstr(err->message, why));
}

TEST(damage_is_refused)
{
	static const char *const malformed[] = { "AA",	 "AAA", "AAAAAA",   "AAAg",
						 "A!AA", "D",	"gggggggA", "//////P" };
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
		AUTO_FREE char *text = xasprintf(MAP(TWO_SOURCES "\"mappings\":\"%s\""), malformed[i]);
		assert_refused(text, "malformed");
	}
	assert_refused(MAP(TWO_SOURCES "\"mappings\":\"AEAA\""), "that it lacks");
	assert_refused(MAP(TWO_SOURCES "\"mappings\":\"AAAAE\""), "that it lacks");
	assert_refused(MAP("\"sections\":[{\"offset\":{\"line\":0,\"column\":0},\"url\":\"a.map\"}]"),
		       "section");
	assert_refused(MAP("\"mappings\":\"\""), "lacks");
	assert_refused("{\"version\":2}", "version 3");
	assert_refused("[]", "version 3");
	assert_refused("{\"version\":3,\"sou", "not JSON");
	assert_refused("", "not JSON");

	AUTO_BUFFER many = { 0 };
	for (int i = 0; i < SOURCE_MAP_MAX_VALUES; i++)
		buffer_puts(&many, i ? ",0" : "[0,0");
	assert_refused(buffer_text(&many), "too many values");
}

TEST(urls_become_paths)
{
	static const char *const cases[][2] = {
		{ "../src/./a%20b.ts", "/app/src/a b.ts" },
		{ "100%.ts", "/app/dist/100%.ts" },
		{ "a%00.ts", "/app/dist/a%00.ts" },
		{ "../../../../a.ts", "/a.ts" },
		{ "/b/a.ts", "/b/a.ts" },
		{ "file:///b/%C3%BC.ts", "/b/ü.ts" },
		{ "webpack://shop/./src/a.ts", "src/a.ts" },
		{ "webpack:///../lib/a.ts", "../lib/a.ts" },
		{ "https://example.com/a.ts", "https://example.com/a.ts" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *path = url_resolve("/app/dist/a.js.map", cases[i][0]);
		assert_string_equal(path, cases[i][1]);
	}
	AUTO_FREE char *module = url_script_path("file:///a%23b.mjs?v=1"),
		       *plain = url_script_path("/a%23?.js");
	assert_string_equal(module, "/a#b.mjs");
	assert_string_equal(plain, "/a%23?.js");
}

TEST(data_urls_are_base64_or_escaped)
{
	static const char *const urls[] = { "data:application/json;charset=utf-8;base64,e30=",
					    "data:;BASE64,e30", "data:;base64,e30%3D",
					    "data:application/json,%7B%7d" };
	for (size_t i = 0; i < ARRAY_SIZE(urls); i++) {
		AUTO_BUFFER text = { 0 };
		assert_true(url_decode_data(urls[i], &text));
		assert_string_equal(buffer_text(&text), "{}");
	}
	AUTO_BUFFER text = { 0 };
	assert_false(url_decode_data("data:;base64,e!0=", &text));
}

/* A caret marks the place, and is taken out. */
TEST(an_original_line_names_a_function_only_beyond_doubt)
{
	static const char *const cases[][2] = {
		{ "^export default async function* f() {", "f" },
		{ "const f = ^function (a) {", "f" },
		{ "const f = async (^a: T) => a", "f" },
		{ "  private f = ^<T>(a: T) => a", "f" },
		{ "{ a: 1, f: ^a => a }", "f" },
		{ "const f: Handler = ^(a) => a", "" },
		{ "const f: typeof g = ^(a) => a", "" },
		{ "const f = c ? g : ^(a) => a", "" },
		{ "const result = (^a => a)(1)", "" },
		{ "const result = ^((a) => a)(1)", "" },
		{ "const result = ^(function () {})()", "" },
		{ "const result = list.map((^a) => a)", "" },
		{ "const result = ^await g()", "" },
		{ "function f(^a) {", "" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int at = (int)strcspn(cases[i][0], "^");
		AUTO_FREE char *line = xasprintf("%.*s%s", at, cases[i][0], cases[i][0] + at + 1);
		struct js_word word = js_function_name(line, (size_t)at);
		AUTO_FREE char *name = xstrndup(line + word.at, word.size);
		assert_string_equal(name, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_are_differences),
		cmocka_unit_test(mappings_may_be_out_of_order),
		cmocka_unit_test(a_section_shifts_only_its_first_line_and_ends_the_one_before),
		cmocka_unit_test(sources_have_a_root_and_may_be_null),
		cmocka_unit_test(lines_end_as_javascript_says),
		cmocka_unit_test(damage_is_refused),
		cmocka_unit_test(urls_become_paths),
		cmocka_unit_test(data_urls_are_base64_or_escaped),
		cmocka_unit_test(an_original_line_names_a_function_only_beyond_doubt),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
