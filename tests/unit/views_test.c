/* Filters, sums, comparisons and listings, on profiles whose every figure is known. */
#include <elf.h>
#include <math.h>

#include "base/clock.h"
#include "profile/diff.h"
#include "profile/filter.h"
#include "profile/pattern.h"
#include "profile/sites.h"
#include "unit.h"
#include "view/browser.h"
#include "view/call_tree.h"
#include "view/jit.h"

enum { FAST_STREAM, SLOW_STREAM, FAULT_STREAM, LOCK_STREAM };

static struct profile *new_profile(void)
{
	struct profile *profile = profile_create();
	vec_push(&profile->streams, (struct stream){ STREAM_CPU, "cpu-clock", "perf", 1000 });
	vec_push(&profile->streams, (struct stream){ STREAM_CPU, "cpu", "stop", 100 });
	vec_push(&profile->streams, (struct stream){ STREAM_COUNT, "page-faults", "perf", 1000 });
	vec_push(&profile->streams, (struct stream){ STREAM_LOCK, "lock", "stop" });
	vec_push(&profile->processes, (struct profile_process){ 10, 0, "server", "" });
	vec_push(&profile->processes, (struct profile_process){ 20, 0, "client", "" });
	vec_push(&profile->threads, (struct profile_thread){ 10, 0, "main" });
	vec_push(&profile->threads, (struct profile_thread){ 11, 0, "worker" });
	vec_push(&profile->threads, (struct profile_thread){ 20, 1, "main" });
	return profile;
}

static uint32_t function_named(struct profile *profile, const char *name)
{
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	return profile_add_function(profile, function, CODE_OPTIMIZED);
}

/* Interpreted frames, as in "main;work", on top of @p stack. */
static uint32_t push_frames(struct profile *profile, uint32_t stack, const char *frames)
{
	AUTO_FREE char *copy = xstrdup(frames);
	for (char *rest = copy, *name; (name = strsep(&rest, ";"));) {
		struct profile_frame frame = { function_named(profile, name) };
		struct profile_location location = { .frame_count = 1, .code = PROFILE_NONE };
		location.tier = profile_add_tier(profile, tier_make(CODE_INTERPRETED, ""));
		stack = profile_add_stack(profile, stack, profile_add_location(profile, &location, &frame));
	}
	return stack;
}

static void add_at(struct profile *profile, uint32_t stack, size_t count)
{
	while (count--)
		samples_push(&profile->samples,
			     (struct profile_sample){ .weight = NS_PER_MS, .stack = stack });
}

static void add(struct profile *profile, const char *frames, size_t count)
{
	add_at(profile, push_frames(profile, PROFILE_NONE, frames), count);
}

static void add_one(struct profile *profile, const char *frames, struct profile_sample sample)
{
	sample.stack = push_frames(profile, PROFILE_NONE, frames);
	samples_push(&profile->samples, sample);
}

static char *text_of(struct page *page)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	page_print(page, (struct page_device){ 0 }, out);
	fclose(out);
	page_deinit(page);
	return text;
}

static void assert_holds(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no '%s' in:\n%s", part, text);
}

static bool matches(const char *text, const char *name)
{
	AUTO_PATTERN pattern;
	pattern_init(&pattern, text);
	return pattern_matches(&pattern, name);
}

TEST(a_pattern_is_text_or_a_regular_expression)
{
	assert_true(matches("Map$Node.get", "java.util.Map$Node.getKey"));
	assert_true(matches("operator(", "Less::operator()"));
	assert_true(matches("^(get|put)$", "put"));
	assert_false(matches("^(get|put)$", "putAll"));
	assert_true(matches("[broken]", "[broken]"));
	assert_false(matches("[broken]", "main"));
}

TEST(near_names_come_first)
{
	const char *names[] = { "main", "org.h2.Parser.readToken", "org.h2.Value.compareTo" };
	SCOPED(error) err = pattern_not_found("comapreto", "function", names, ARRAY_SIZE(names));
	assert_holds(err->message, "nearest: 'org.h2.Value.compareTo'");
}

/* Each of five samples weighs a different power of two, so the sum says which ones passed. */
static uint64_t passing(struct filter filter)
{
	SCOPED(profile) profile = new_profile();
	vec_push(&profile->runs, (struct profile_run){ 0 });
	uint32_t waiting = profile_add_labels(profile, &LABEL_WAITING, 1);
	add_one(profile, "main;parse", (struct profile_sample){ 0, 1 });
	add_one(profile, "main;parse;read", (struct profile_sample){ 1, 2, .thread = 1 });
	add_one(profile, "main;print", (struct profile_sample){ 2, 4, .thread = 2 });
	add_one(profile, "main;sleep", (struct profile_sample){ 3, 8, .labels = waiting });
	add_one(profile, "main;touch", (struct profile_sample){ 4, 16, .stream = FAULT_STREAM });

	filter_apply(&filter, profile);
	uint64_t sum = 0;
	samples_for_each(sample, &profile->samples)
		sum += sample->weight;
	return sum;
}

#define TERM(text) ((struct filter_terms){ (const char *[]){ text }, 1 })

TEST(each_filter_keeps_its_samples)
{
	assert_int_equal(passing((struct filter){ 0 }), 1 + 2 + 4 + 8);
	assert_int_equal(passing((struct filter){ .event = "page-faults" }), 16);
	assert_int_equal(passing((struct filter){ .processes = TERM("client") }), 4);
	assert_int_equal(passing((struct filter){ .threads = TERM("11,20") }), 2 + 4);
	assert_int_equal(passing((struct filter){ .processes = TERM("10"), .threads = TERM("main") }), 1 + 8);
	assert_int_equal(passing((struct filter){ .from_ns = 1, .to_ns = 3 }), 2 + 4);
	assert_int_equal(passing((struct filter){ .focus = TERM("parse") }), 1 + 2);
	assert_int_equal(passing((struct filter){ .focus = TERM("parse"), .ignore = TERM("read") }), 1);
	assert_int_equal(passing((struct filter){ .state = FILTER_WAITING }), 8);
	assert_int_equal(passing((struct filter){ .state = FILTER_RUNNING }), 1 + 2 + 4);
}

TEST(a_sample_at_a_tenth_of_the_rate_counts_ten)
{
	SCOPED(profile) profile = new_profile();
	add(profile, "fast", 3);
	assert_int_equal(measure_of(profile).total, 3);

	add_one(profile, "slow", (struct profile_sample){ .weight = 10 * NS_PER_MS, .stream = SLOW_STREAM });
	assert_int_equal(measure_of(profile).total, 13);
}

TEST(a_recursion_counts_once_in_totals_and_trees)
{
	SCOPED(profile) profile = new_profile();
	add(profile, "main;walk;walk;walk", 6);
	add(profile, "main;walk;visit", 3);
	add(profile, "init;walk", 1);
	SCOPED(tally) tally = tally_create(profile);
	uint32_t walk = function_named(profile, "walk");
	assert_int_equal(tally->functions[walk].self, 7);
	assert_int_equal(tally->functions[walk].total, 10);

	struct page page = { 0 };
	call_tree_report(tally, &(struct call_tree_options){ true, &(struct function_list){ &walk, 1 } },
			 &page);
	AUTO_FREE char *text = text_of(&page);
	assert_string_equal(text, "   total    self  function, above its callers\n"
				  " 100.00%  70.00%  walk\n"
				  "  60.00%  60.00%  |- walk\n"
				  "  60.00%  60.00%  |  walk\n"
				  "  60.00%  60.00%  |  main\n"
				  "  30.00%          |- main\n"
				  "  10.00%  10.00%  `- init\n");
}

static struct diff *compare(const struct profile *before, const struct profile *after, bool absolute)
{
	struct diff *diff = NULL;
	SCOPED(error) err = diff_create(before, after, &(struct diff_options){ .absolute = absolute }, &diff);
	assert_null(err);
	return diff;
}

TEST(the_function_that_changed_leads_a_diff)
{
	// With two functions, the shares move by exactly as much.
	SCOPED(profile) quick = new_profile();
	SCOPED(profile) slow = new_profile();
	add(quick, "main;another", 1000);
	add(quick, "main;changed", 1000);
	add(slow, "main;another", 1000);
	add(slow, "main;changed", 2000);

	SCOPED(diff) slower = compare(quick, slow, false);
	SCOPED(diff) faster = compare(slow, quick, false);
	SCOPED(diff) in_time = compare(quick, slow, true);
	assert_string_equal(slower->rows.items[0].function->name, "changed");
	assert_string_equal(faster->rows.items[0].function->name, "changed");
	assert_string_equal(in_time->rows.items[0].function->name, "changed");
	assert_true(in_time->rows.items[0].change.significant && !in_time->rows.items[1].change.significant);
	assert_true(fabs(in_time->rows.items[0].change.points - 50) < 1e-9);
}

static struct profile *draw_skewed_profile(uint64_t *seed, size_t samples)
{
	enum { FUNCTIONS = 200 };
	struct profile *profile = new_profile();
	uint32_t stacks[FUNCTIONS];
	for (size_t i = 0; i < FUNCTIONS; i++) {
		AUTO_FREE char *name = xasprintf("f%zu", i);
		stacks[i] = push_frames(profile, PROFILE_NONE, name);
	}
	while (samples--)
		add_at(profile,
		       stacks[random_below(seed, 1 + random_below(seed, 1 + random_below(seed, FUNCTIONS)))],
		       1);
	return profile;
}

TEST(sampling_noise_is_hardly_ever_flagged)
{
	uint64_t seed = 1;
	size_t alarms = 0;
	for (int round = 0; round < 100; round++) {
		SCOPED(profile) before = draw_skewed_profile(&seed, 3000);
		SCOPED(profile) after = draw_skewed_profile(&seed, 9000);
		SCOPED(diff) diff = compare(before, after, false);
		alarms += diff->rows.items[0].change.significant;
	}
	assert_in_range(alarms, 0, 3);
}

/* Offsets in the code of add_compilation. */
enum { LOOP = 200, MULTIPLY = 203, AFTER_VIRTUAL = 209, AFTER_DIRECT = 216, DATA = 217, CODE_SIZE = 222 };

static uint32_t add_compilation(struct profile *profile, uint64_t start)
{
	static const uint8_t tail[CODE_SIZE - LOOP] = {
		0x48, 0x01, 0xf8, // add rax, rdi: line 2
		0x48, 0x0f, 0xaf, 0xc0, // imul rax, rax: line 7 of step, inlined at line 3
		0xff, 0xd2, // call rdx: line 4
		0x75, 0xf5, // jne LOOP
		0xe8, 0x00, 0x10, 0x00, 0x00, // call finish
		0xc3, // ret
		0xb8, // Data, which would swallow what follows.
		0x48, 0x31, 0xc0, 0xc3, // xor rax, rax; ret
	};
	SCOPED(function) run = function_create("run", NULL, 0, NULL);
	SCOPED(function) step = function_create("step", NULL, 0, NULL);
	struct code *code = code_create(run, tier_make(CODE_OPTIMIZED, "top"), start, CODE_SIZE);
	code->bytes = memset(xmalloc(CODE_SIZE), 0x50, LOOP);
	memcpy(code->bytes + LOOP, tail, sizeof(tail));
	code_add_span(code, LOOP, code_add_site(code, run, 2, NO_SITE));
	code_add_span(code, MULTIPLY, code_add_site(code, step, 7, code_add_site(code, run, 3, NO_SITE)));
	code_add_span(code, MULTIPLY + 4, code_add_site(code, run, 4, NO_SITE));

	struct profile_code entry = { .code = code,
				      .function = function_named(profile, "run"),
				      .machine = EM_X86_64 };
	entry.tier = profile_add_tier(profile, code->tier);
	vec_push(&entry.calls, (struct call_target){ start + AFTER_DIRECT + 0x1000, xstrdup("finish") });
	vec_push(&profile->codes, entry);
	return (uint32_t)profile->codes.count - 1;
}

static uint32_t stack_in_code(struct profile *profile, uint32_t code, uint32_t offset, bool returns)
{
	const struct profile_code *entry = &profile->codes.items[code];
	struct profile_frame frames[] = { { entry->function, offset == LOOP	  ? 2
							     : offset == MULTIPLY ? 3
										  : 4 },
					  { function_named(profile, "step"), 7 } };
	struct profile_location location = {
		0, offset == MULTIPLY ? 2 : 1, entry->tier, code, offset, returns
	};
	return profile_add_stack(profile, PROFILE_NONE, profile_add_location(profile, &location, frames));
}

static struct profile *compiled_profile(void)
{
	struct profile *profile = new_profile();
	uint32_t code = add_compilation(profile, 0x4000);
	add_at(profile, stack_in_code(profile, code, LOOP, false), 10);
	add_at(profile, stack_in_code(profile, code, MULTIPLY, false), 30);
	add_at(profile, stack_in_code(profile, code, DATA + 1, false), 10);
	add_at(profile,
	       push_frames(profile, stack_in_code(profile, code, AFTER_VIRTUAL, true), "Circle.area"), 40);
	add_at(profile,
	       push_frames(profile, stack_in_code(profile, code, AFTER_VIRTUAL, true), "Square.area"), 10);
	return profile;
}

static char *annotate(struct profile *profile, const char *name)
{
	uint32_t function = function_named(profile, name);
	SCOPED(tally) tally = tally_create(profile);
	SCOPED(annotation) annotation = annotation_create(tally, function);
	SCOPED(source_files) sources = source_files_create(NULL, 0);
	struct page page = { 0 };
	annotate_report(annotation, &(struct annotate_options){ sources, .min_percent = 1 }, &page);
	return text_of(&page);
}

static void need_x86_decoder(void)
{
	SCOPED(disassembler) disassembler = NULL;
	struct error *err = disassembler_create(EM_X86_64, SYNTAX_INTEL, &disassembler);
	if (err) {
		puts(err->message);
		error_destroy(err);
		skip();
	}
}

TEST(a_listing_has_loops_lines_callees_and_folds)
{
	need_x86_decoder();
	SCOPED(profile) profile = compiled_profile();
	AUTO_FREE char *text = annotate(profile, "run");
	assert_holds(text, "      :       ... 196 instructions\n");
	assert_holds(text, "                        . L1:  loop of 4 instructions, 80.0%\n"
			   "                        | ; line 2\n"
			   "  20.00%             c8 |     add       rax, rdi\n"
			   "                        | ; line 3\n"
			   "                        | ;   step line 7\n"
			   "  60.00%             cb |     imul      rax, rax\n"
			   "                        | ; line 4\n"
			   "          50.00%     cf |     call      rdx   ");
	assert_holds(text, "-> Circle.area 80%, Square.area 20%\n"
			   "                     d1 `     jne       L1 ^\n"
			   "                     d3       call      finish\n");
	assert_holds(text, "                     d9       .byte     0xb8\n"
			   "  20.00%             da       xor       rax, rax\n");
}

TEST(an_inlined_function_is_shown_inside_its_host)
{
	need_x86_decoder();
	SCOPED(profile) profile = compiled_profile();
	AUTO_FREE char *text = annotate(profile, "step");
	assert_holds(text, "inlined in run");
	assert_holds(text, " 100.00%             cb |     imul");
	assert_holds(text, "                     c8 |     add");
}

TEST(code_without_bytes_says_why)
{
	SCOPED(profile) profile = compiled_profile();
	free(TAKE(profile->codes.items[0].code->bytes));
	AUTO_FREE char *compiled = annotate(profile, "run");
	AUTO_FREE char *interpreted = annotate(profile, "Circle.area");
	assert_holds(compiled, "No instructions: whatever named this code gave no bytes");
	assert_holds(interpreted, "No instructions: it was interpreted");
}

TEST(the_jit_view_counts_distinct_compilations)
{
	// The second is the first again, as another period of one process would have it.
	SCOPED(profile) profile = compiled_profile();
	add_at(profile, stack_in_code(profile, add_compilation(profile, 0x4000), LOOP, false), 50);
	add_at(profile, stack_in_code(profile, add_compilation(profile, 0x8000), LOOP, false), 50);

	SCOPED(tally) tally = tally_create(profile);
	SCOPED(tier_usage) usage = tier_usage_create(tally);
	struct page page = { 0 };
	jit_report(usage, 0, &page);
	AUTO_FREE char *text = text_of(&page);
	assert_holds(text, "  75.00%       150  top ");
	assert_holds(text, "  25.00%        50  interpreted ");
	assert_holds(text, "  60.00% 100.00%      2  2 top ");
	assert_holds(text, "  20.00%       20.00%  no             Circle.area\n");
}

static void add_waits(struct profile *profile, const char *frames, size_t count, uint64_t each_ms)
{
	while (count--)
		add_one(profile, frames,
			(struct profile_sample){ .weight = each_ms * NS_PER_MS, .stream = LOCK_STREAM });
}

/* A second of waiting is added to one of two functions. */
static bool is_significant(size_t waits)
{
	SCOPED(profile) before = new_profile();
	SCOPED(profile) after = new_profile();
	for (int i = 0; i < 2; i++) {
		add_waits(i ? after : before, "main;pay", 500, 1);
		add_waits(i ? after : before, "main;book", 500, 1);
	}
	add_waits(after, "main;pay", waits, 1000 / waits);
	SCOPED(diff) diff = NULL;
	assert_null(diff_create(before, after, &(struct diff_options){ 0 }, &diff));
	return diff->rows.items[0].change.significant;
}

TEST(one_long_wait_is_noise_and_many_short_ones_are_not)
{
	assert_false(is_significant(1));
	assert_true(is_significant(1000));
}

TEST(a_probe_counts_calls_though_all_samples_stand_for_as_many)
{
	SCOPED(profile) profile = new_profile();
	profile->streams.items[FAST_STREAM] = (struct stream){ STREAM_COUNT, "probe:malloc", "perf" };
	add_one(profile, "main;malloc", (struct profile_sample){ .weight = 8 });
	add_one(profile, "main;malloc", (struct profile_sample){ .weight = 8 });
	struct measure measure = measure_of(profile);
	assert_string_equal(measure_format_with_unit(&measure, measure.total).text, "16 calls");
}

struct test_frame {
	const char *name, *file, *module;
	enum code_kind kind;
};

static void assert_site(const struct test_frame *frames, size_t count, const char *expected)
{
	SCOPED(profile) profile = new_profile();
	uint32_t stack = PROFILE_NONE;
	for (const struct test_frame *at = frames; at < frames + count; at++) {
		SCOPED(function) function = function_create(at->name, at->file, 0, at->module);
		struct profile_frame frame = { profile_add_function(profile, function, at->kind) };
		struct profile_location location = { .frame_count = 1, .code = PROFILE_NONE };
		location.tier = profile_add_tier(profile, tier_make(at->kind, ""));
		stack = profile_add_stack(profile, stack, profile_add_location(profile, &location, &frame));
	}
	AUTO_PACKED sites = sites_of_stacks(profile, SITE_IN_PROGRAM);
	assert_string_equal(profile->functions.items[site_at(&sites, stack).function].name, expected);
}

TEST(a_site_is_the_innermost_frame_that_is_most_the_users)
{
	const struct test_frame frames[] = {
		{ "main", "app.py", NULL, CODE_INTERPRETED },
		{ "send", "/usr/lib/python3/dist-packages/requests/api.py", NULL, CODE_INTERPRETED },
		{ "wait", "/usr/lib/python3.11/threading.py", NULL, CODE_INTERPRETED },
		{ "acquire_timed", NULL, "/usr/bin/python3", CODE_NATIVE },
		{ "sem_wait", NULL, "/lib/libc.so.6", CODE_NATIVE },
		{ "schedule", NULL, NULL, CODE_KERNEL },
		{ "[lock GIL]", NULL, NULL, CODE_UNKNOWN },
	};
	const char *const sites[] = { "send",	  "send",     "wait",	   "acquire_timed",
				      "sem_wait", "schedule", "[lock GIL]" };
	for (size_t first = 0; first < ARRAY_SIZE(frames); first++)
		assert_site(frames + first, ARRAY_SIZE(frames) - first, sites[first]);
}

static struct profile *two_events(void)
{
	struct profile *profile = new_profile();
	add(profile, "main;work", 3);
	add_waits(profile, "main;pay", 2, 150);
	return profile;
}

static void assert_shows(struct browser *browser, const char *part, const char *absent)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	page_print(browser_draw(browser, 20).body, (struct page_device){ 0 }, out);
	fclose(out);
	assert_holds(text, part);
	assert_null(strstr(text, absent));
	free(text);
}

TEST(top_goes_round_the_events_and_keeps_the_choice)
{
	SCOPED(browser) browser =
		browser_create(&(struct annotate_options){ 0 }, &(struct frame_filter){ 0 });
	browser_press(browser, '\t');
	browser_show(browser, two_events());
	assert_shows(browser, "work", "pay");
	browser_press(browser, '\t');
	assert_shows(browser, "samples", "main"); // No page faults.
	browser_press(browser, '\t');
	browser_show(browser, two_events());
	assert_shows(browser, "300 ms  pay", "work");
	browser_press(browser, '\t');
	assert_shows(browser, "work", "pay");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pattern_is_text_or_a_regular_expression),
		cmocka_unit_test(near_names_come_first),
		cmocka_unit_test(each_filter_keeps_its_samples),
		cmocka_unit_test(a_sample_at_a_tenth_of_the_rate_counts_ten),
		cmocka_unit_test(a_recursion_counts_once_in_totals_and_trees),
		cmocka_unit_test(the_function_that_changed_leads_a_diff),
		cmocka_unit_test(sampling_noise_is_hardly_ever_flagged),
		cmocka_unit_test(a_listing_has_loops_lines_callees_and_folds),
		cmocka_unit_test(an_inlined_function_is_shown_inside_its_host),
		cmocka_unit_test(code_without_bytes_says_why),
		cmocka_unit_test(the_jit_view_counts_distinct_compilations),
		cmocka_unit_test(one_long_wait_is_noise_and_many_short_ones_are_not),
		cmocka_unit_test(a_probe_counts_calls_though_all_samples_stand_for_as_many),
		cmocka_unit_test(a_site_is_the_innermost_frame_that_is_most_the_users),
		cmocka_unit_test(top_goes_round_the_events_and_keeps_the_choice),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
