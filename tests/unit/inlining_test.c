/* Inlined frames between known positions, in x86-64 code whose every path is known. */
#include <elf.h>

#include "base/buffer.h"
#include "code/inlining.h"
#include "runtime/vm/hotspot/bytecode.h"
#include "unit.h"

/* Each instruction takes two bytes, so the Nth is at offset 2N. Jumps count from the next one. */
#define WORK 0x31, 0xc0
#define CALL 0xff, 0xd0
#define RETURN 0xf3, 0xc3
#define BRANCH(by) 0x74, (uint8_t)(2 * (by))
#define JUMP(by) 0xeb, (uint8_t)(2 * (by))
#define EPILOGUE WORK, WORK, WORK, WORK, RETURN

#define CODE(...) coarse_code((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static struct code *coarse_code(const uint8_t *bytes, size_t size)
{
	SCOPED(function) function = function_create("outer", "Outer.java", 1, NULL);
	struct code *code = code_create(function, (struct tier){ CODE_OPTIMIZED }, 0x1000, size);
	code->bytes = xmemdup(bytes, size);
	code->coarse = true;
	code_add_site(code, function, 10, NO_SITE);
	return code;
}

enum { OUTER }; // The first site.

static uint32_t inlined(struct code *code, uint32_t caller, const char *name)
{
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	return code_add_site(code, function, 20, caller);
}

static uint32_t another_line(struct code *code, uint32_t site)
{
	struct code_site same = code->sites.items[site];
	return code_add_site(code, same.function, same.line + 1, same.caller);
}

static void add_fact(struct code *code, enum code_fact_kind kind, uint32_t instruction, uint32_t value)
{
	vec_push(&code->facts, (struct code_fact){ kind, 2 * instruction, value });
}

static void add_call(struct code *code, enum code_fact_kind kind, uint32_t instruction, uint32_t site)
{
	add_fact(code, kind, instruction + 1, site);
}

static void put_chain(struct buffer *text, const struct code *code, uint32_t site)
{
	const struct code_site *at = &code->sites.items[site];
	if (at->caller != NO_SITE)
		put_chain(text, code, at->caller);
	buffer_printf(text, "%s%s", text->count ? ";" : "", at->function->name);
}

#define assert_frames_at(code, offset, expected) \
	do { \
		AUTO_BUFFER text = { 0 }; \
		put_chain(&text, code, code_site_at(code, offset)); \
		assert_string_equal(buffer_text(&text), expected); \
	} while (0)

#define assert_frames(code, instruction, expected) assert_frames_at(code, 2 * (instruction), expected)

TEST(a_rare_call_does_not_get_the_work_before_it)
{
	SCOPED(code) code = CODE(WORK, WORK, BRANCH(-2), BRANCH(1), CALL, BRANCH(-6), EPILOGUE);
	add_call(code, FACT_SAFEPOINT, 4, inlined(code, inlined(code, OUTER, "step"), "rare"));
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;[inlined]");
	assert_frames_at(code, 9, "outer;step;rare"); // As a caller.
	assert_frames(code, 7, "outer");

	const struct function *mark = code->sites.items[code_site_at(code, 2)].function;
	assert_string_equal(mark->file, "Outer.java");
}

TEST(candidates_keep_the_frames_that_they_share)
{
	SCOPED(code) code = CODE(CALL, WORK, CALL, WORK, CALL, EPILOGUE);
	uint32_t step = inlined(code, OUTER, "step"), first = inlined(code, step, "first");
	add_call(code, FACT_SAFEPOINT, 0, first);
	add_call(code, FACT_SAFEPOINT, 2, another_line(code, first));
	add_call(code, FACT_SAFEPOINT, 4, inlined(code, another_line(code, step), "second"));
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;step;first");
	assert_frames(code, 3, "outer;step;[inlined]");

	// They are on different lines of step, so the mark is on none.
	const struct code_site *sites = code->sites.items;
	assert_int_equal(sites[sites[code_site_at(code, 6)].caller].line, 0);
}

TEST(a_check_has_the_position_of_its_trap)
{
	SCOPED(code) code =
		CODE(WORK, WORK, WORK, BRANCH(8), WORK, WORK, JUMP(0), EPILOGUE, CALL, WORK, CALL);
	uint32_t get = inlined(code, OUTER, "get");
	add_call(code, FACT_TRAP, 12, get);
	add_call(code, FACT_TRAP, 14, another_line(code, get));
	add_fact(code, FACT_NULL_CHECK, 5, 2 * 13);
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;[inlined]");
	assert_frames(code, 2, "outer;get"); // The guard's condition.
	assert_frames(code, 3, "outer;get");
	assert_frames(code, 4, "outer;get");
	assert_frames(code, 6, "outer;[inlined]");
}

TEST(a_call_that_returns_says_nothing_of_the_branch_before_it)
{
	SCOPED(code) code = CODE(WORK, BRANCH(1), CALL, JUMP(0), EPILOGUE);
	add_call(code, FACT_SAFEPOINT, 2, inlined(code, OUTER, "log"));
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;[inlined]");
}

TEST(a_loop_belongs_to_the_method_of_its_poll)
{
	SCOPED(code) code =
		CODE(WORK, WORK, WORK, BRANCH(3), WORK, WORK, JUMP(-6), WORK, BRANCH(-9), EPILOGUE);
	add_fact(code, FACT_SAFEPOINT, 5, inlined(code, OUTER, "search"));
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;search");
	assert_frames(code, 2, "outer;search");
	assert_frames(code, 7, "outer;[inlined]"); // Only the outer loop leads from here back to the poll.
}

TEST(loops_in_a_row_are_told_apart_by_their_checks)
{
	SCOPED(code) code = CODE(WORK, WORK, BRANCH(-3), WORK, WORK, BRANCH(-3), RETURN);
	add_fact(code, FACT_CHECK, 0, OUTER);
	add_fact(code, FACT_CHECK, 3, inlined(code, OUTER, "last"));
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer");
	assert_frames(code, 4, "outer;last");
	assert_frames(code, 6, "outer");
}

TEST(a_counted_loop_has_the_poll_that_follows_it)
{
	SCOPED(code) code = CODE(WORK, BRANCH(-2), WORK, BRANCH(-2), WORK, WORK, BRANCH(-7), EPILOGUE);
	add_fact(code, FACT_SAFEPOINT, 5, inlined(code, OUTER, "sum"));
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 0, "outer;[inlined]");
	assert_frames(code, 2, "outer;sum");
}

TEST(a_loop_without_positions_is_in_doubt_if_a_call_left_no_trace)
{
	for (int has_call = false; has_call <= true; has_call++) {
		SCOPED(code) code = CODE(WORK, WORK, BRANCH(-2), EPILOGUE);
		add_fact(code, FACT_BODY, 1, 0);
		if (has_call)
			add_fact(code, FACT_UNSEEN_CALL, 0, NO_SITE);
		inlining_replace_guesses(code, EM_X86_64);
		assert_frames(code, 0, "outer");
		assert_frames(code, 1, has_call ? "outer;[inlined]" : "outer");
	}
}

TEST(an_unseen_call_outside_a_loop_casts_no_doubt_on_it)
{
	for (int is_outside = false; is_outside <= true; is_outside++) {
		SCOPED(code) code = CODE(WORK, WORK, BRANCH(-2), WORK, JUMP(0), EPILOGUE);
		add_fact(code, FACT_SAFEPOINT, 3, OUTER);
		add_fact(code, FACT_UNSEEN_CALL, 0, OUTER);
		if (is_outside)
			add_fact(code, FACT_PLAIN_LOOP, 3, 0);
		inlining_replace_guesses(code, EM_X86_64);
		assert_frames(code, 1, is_outside ? "outer" : "outer;[inlined]");
	}
}

TEST(only_stray_spans_of_exact_code_are_replaced)
{
	SCOPED(code) code = CODE(WORK, WORK, WORK, WORK, WORK, JUMP(0), EPILOGUE);
	uint32_t hash = inlined(code, OUTER, "hash"), stray = inlined(code, OUTER, "valueOf");
	const uint32_t sites[] = { hash, stray, hash, stray, inlined(code, OUTER, "probe") };
	for (uint32_t i = 0; i < ARRAY_SIZE(sites); i++)
		code_add_span(code, 2 * i, sites[i]);
	code->coarse = false;
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;valueOf");

	add_fact(code, FACT_STRAY_SITE, 0, stray);
	inlining_replace_guesses(code, EM_X86_64);
	assert_frames(code, 1, "outer;hash");
	assert_frames(code, 2, "outer;hash");
	assert_frames(code, 3, "outer;[inlined]");
	assert_frames(code, 4, "outer;probe");
}

TEST(a_recording_without_facts_or_bytes_keeps_its_callers)
{
	for (int has_bytes = false; has_bytes <= true; has_bytes++) {
		SCOPED(code) code = CODE(WORK, WORK, CALL, JUMP(0), EPILOGUE);
		code_add_span(code, 0, inlined(code, OUTER, "rare"));
		code_add_span(code, 6, NO_SITE);
		if (!has_bytes)
			free(TAKE(code->bytes));
		inlining_replace_guesses(code, EM_X86_64);
		assert_frames(code, 1, "outer;[inlined]");
		assert_frames_at(code, 5, "outer;rare");
	}
}

TEST(bytecodes_have_their_lengths)
{
	static const uint8_t
		bytes
			[] = {
				0x2a, 0xb6, 0, 1, // aload_0, invokevirtual
				0xc4, 0x84, 0, 1,    0,	   1, // wide iinc
				0xaa, 0,    0, 0,    0,	   9, 0xff, 0xff, 0xff, 0xff, 0,
				0,    0,    0, 0,    0,	   0, 9,    0,	  0,	0,    9, // From -1 to 0.
				0xe4, 0,    0, 0,    0,	   0, 0,    9,	  0,	0,    0,
				1,    0,    0, 0,    7,	   0, 0,    0,	  9, // One pair, rewritten.
				0xe9, 0,    1, 0xca, 0x11, 0, // A call of a method handle, a breakpoint, and
							      // half a sipush.
			};
	static const uint8_t lengths[] = { 1, 3, 6, 22, 20, 3, 0 };
	size_t bci = 0;
	for (size_t i = 0; i < ARRAY_SIZE(lengths); bci += lengths[i++]) {
		assert_int_equal(hotspot_bytecode_length(bytes, sizeof(bytes), bci), lengths[i]);
		assert_int_equal(hotspot_bytecode_is_call(bytes[bci]), lengths[i] == 3);
	}
	assert_int_equal(hotspot_bytecode_length(bytes, sizeof(bytes), bci + 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rare_call_does_not_get_the_work_before_it),
		cmocka_unit_test(candidates_keep_the_frames_that_they_share),
		cmocka_unit_test(a_check_has_the_position_of_its_trap),
		cmocka_unit_test(a_call_that_returns_says_nothing_of_the_branch_before_it),
		cmocka_unit_test(a_loop_belongs_to_the_method_of_its_poll),
		cmocka_unit_test(loops_in_a_row_are_told_apart_by_their_checks),
		cmocka_unit_test(a_counted_loop_has_the_poll_that_follows_it),
		cmocka_unit_test(a_loop_without_positions_is_in_doubt_if_a_call_left_no_trace),
		cmocka_unit_test(an_unseen_call_outside_a_loop_casts_no_doubt_on_it),
		cmocka_unit_test(only_stray_spans_of_exact_code_are_replaced),
		cmocka_unit_test(a_recording_without_facts_or_bytes_keeps_its_callers),
		cmocka_unit_test(bytecodes_have_their_lengths),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
