/* The AArch64 decoder, which every host has. The words are what GNU as makes of the text beside them. */
#include <elf.h>

#include "arch/aarch64/decode.h"
#include "base/macros.h"
#include "code/match.h"
#include "unit.h"

enum { AT = 0x10000, NONE = A64_NO_REG, FP = A64_FP, LR = A64_LR, SP = A64_SP };

struct example {
	const char *text;
	uint32_t word;
	enum a64_op op;
	uint8_t regs[2], base;
	int64_t value, writeback;
};

static struct a64 decode(uint32_t word)
{
	struct a64 insn;
	assert_true(a64_decode((const uint8_t *)&word, sizeof(word), AT, &insn));
	return insn;
}

static void check(const struct example *examples, size_t count)
{
	for (const struct example *want = examples; want < examples + count; want++) {
		struct a64 got = decode(want->word);
		bool operands_fit = got.base == want->base && got.value == (uint64_t)want->value;
		if (got.flow != FLOW_NEXT || got.op != want->op || got.regs[0] != want->regs[0] ||
		    got.regs[1] != want->regs[1] || got.writeback != want->writeback ||
		    (want->op != A64_OTHER && !operands_fit))
			fail_msg("%s", want->text);
	}
}

TEST(arithmetic_tells_the_stack_pointer_from_the_zero_register)
{
	static const struct example examples[] = {
		{ "add x1, sp, #16", 0x910043e1, A64_ADD, { 1, NONE }, SP, 16 },
		{ "sub sp, sp, #1, lsl 12", 0xd14007ff, A64_ADD, { SP, NONE }, SP, -4096 },
		{ "mov fp, sp", 0x910003fd, A64_ADD, { FP, NONE }, SP, 0 },
		{ "mov x3, x20", 0xaa1403e3, A64_ADD, { 3, NONE }, 20, 0 },
		{ "cmp sp, #16", 0xf10043ff, A64_ADD, { NONE, NONE }, SP, -16 },
		{ "and sp, x9, #-16", 0x927ced3f, A64_AND, { SP, NONE }, 9, -16 },
		{ "sub sp, sp, x12", 0xcb2c63ff, A64_ADD_SCALED, { SP, NONE }, SP, -1 },
		{ "add x20, x20, x2, lsl 3", 0x8b020e94, A64_ADD_SCALED, { 20, NONE }, 20, 8 },
	};
	check(examples, ARRAY_SIZE(examples));
}

TEST(constants_come_in_every_encoding)
{
	static const struct example examples[] = {
		{ "mov x0, #0x5555555555555555",
		  0xb200f3e0,
		  A64_CONSTANT,
		  { 0, NONE },
		  NONE,
		  0x5555555555555555 },
		{ "mov w4, #0xff00ff", 0x32009fe4, A64_CONSTANT, { 4, NONE }, NONE, 0xff00ff },
		{ "mov x5, #-2", 0x92800025, A64_CONSTANT, { 5, NONE }, NONE, -2 },
		{ "movk x5, #0x1234, lsl 32", 0xf2c24685, A64_INSERT, { 5, NONE }, NONE, 0x123400000000 },
		{ "adrp x16, .+0x3000", 0xf0000010, A64_ADDRESS, { 16, NONE }, NONE, AT + 0x3000 },
		{ "adr x1, .-3", 0x30ffffe1, A64_ADDRESS, { 1, NONE }, NONE, AT - 3 },
	};
	check(examples, ARRAY_SIZE(examples));
}

TEST(loads_and_stores_move_their_base)
{
	static const struct example examples[] = {
		{ "stp fp, lr, [sp, #-32]!", 0xa9be7bfd, A64_STORE, { FP, LR }, SP, -32, -32 },
		{ "ldp fp, lr, [sp], #32", 0xa8c27bfd, A64_LOAD, { FP, LR }, SP, 0, 32 },
		{ "ldr lr, [sp, #24]", 0xf9400ffe, A64_LOAD, { LR, NONE }, SP, 24 },
		{ "stur x19, [fp, #-8]", 0xf81f83b3, A64_STORE, { 19, NONE }, FP, -8 },
		{ "str xzr, [sp, #-16]!", 0xf81f0fff, A64_STORE, { NONE, NONE }, SP, -16, -16 },
		{ "stp d8, d9, [sp, #-16]!", 0x6dbf27e8, A64_OTHER, { NONE, NONE }, .writeback = -16 },
		{ "st1 {v0.1d-v3.1d}, [sp], x8", 0x0c882fe0, A64_ADD_SCALED, { SP, NONE }, SP, 1 },
		{ "ld1 {v0.1d-v3.1d}, [sp], #32", 0x0cdf2fe0, A64_ADD, { SP, NONE }, SP, 32 },
		{ "ld1 {v0.2d-v1.2d}, [x1], #32", 0x4cdfac20, A64_ADD, { 1, NONE }, 1, 32 },
		{ "ldr q0, [sp], #16", 0x3cc107e0, A64_OTHER, { NONE, NONE }, .writeback = 16 },
	};
	check(examples, ARRAY_SIZE(examples));
}

TEST(other_instructions_name_the_register_that_they_spoil)
{
	static const struct example examples[] = {
		{ "add w1, w2, #1", 0x11000441, A64_OTHER, { 1, NONE } },
		{ "ldr w29, [x0]", 0xb940001d, A64_OTHER, { FP, NONE } },
		{ "ldr x7, [x1, x2]", 0xf8626827, A64_OTHER, { 7, NONE } },
		{ "prfm pldl1keep, [x0]", 0xf9800000, A64_OTHER, { NONE, NONE } },
		{ "stlxr w8, x1, [x2]", 0xc808fc41, A64_OTHER, { 8, NONE } },
		{ "casal x3, x4, [x5]", 0xc8e3fca4, A64_OTHER, { 3, NONE } },
		{ "ldaddal x1, x2, [x3]", 0xf8e10062, A64_OTHER, { 2, NONE } },
		{ "fmov fp, d0", 0x9e66001d, A64_OTHER, { FP, NONE } },
		{ "fmov d29, x0", 0x9e67001d, A64_OTHER, { NONE, NONE } },
		{ "ccmp x1, #2, #13, ne", 0xfa42182d, A64_OTHER, { NONE, NONE } },
		{ "mrs x19, tpidr_el0", 0xd53bd053, A64_OTHER, { 19, NONE } },
		{ "addvl sp, sp, #-2", 0x043f57df, A64_OTHER, { SP, NONE } },
		{ "paciasp", 0xd503233f, A64_OTHER, { NONE, NONE } },
		{ "autiasp", 0xd50323bf, A64_OTHER, { NONE, NONE } },
	};
	check(examples, ARRAY_SIZE(examples));
}

TEST(branches_are_the_same_with_pointer_authentication)
{
	static const struct branch {
		const char *text;
		uint32_t word;
		enum insn_flow flow;
		uint8_t base;
		uint64_t target;
	} examples[] = {
		{ "bl .+0x100", 0x94000040, FLOW_CALL, NONE, AT + 0x100 },
		{ "b .-8", 0x17fffffe, FLOW_JUMP, NONE, AT - 8 },
		{ "b.ne .+12", 0x54000061, FLOW_BRANCH, NONE, AT + 12 },
		{ "cbz x0, .-4", 0xb4ffffe0, FLOW_BRANCH, NONE, AT - 4 },
		{ "tbnz w1, #3, .+32", 0x37180101, FLOW_BRANCH, NONE, AT + 32 },
		{ "blr x9", 0xd63f0120, FLOW_CALL, 9 },
		{ "blraa x8, x9", 0xd73f0909, FLOW_CALL, 8 },
		{ "br x17", 0xd61f0220, FLOW_JUMP, 17 },
		{ "braaz x16", 0xd61f0a1f, FLOW_JUMP, 16 },
		{ "ret", 0xd65f03c0, FLOW_RETURN, LR },
		{ "retaa", 0xd65f0bff, FLOW_RETURN, LR },
		{ "retab", 0xd65f0fff, FLOW_RETURN, LR },
		{ "brk #1", 0xd4200020, FLOW_TRAP, NONE },
		{ "nop", 0xd503201f, FLOW_NOP, NONE },
	};
	for (const struct branch *want = examples; want < examples + ARRAY_SIZE(examples); want++) {
		struct a64 got = decode(want->word);
		if (got.flow != want->flow || got.base != want->base || got.value != want->target)
			fail_msg("%s", want->text);
	}
}

TEST(short_misaligned_and_reserved_words_are_refused)
{
	static const uint32_t words[] = { 0xd503201f, 0 };
	const uint8_t *bytes = (const uint8_t *)words;
	struct a64 insn;
	assert_false(a64_decode(bytes, A64_SIZE - 1, AT, &insn));
	assert_false(a64_decode(bytes, A64_SIZE, AT + 2, &insn));
	assert_false(a64_decode(bytes + A64_SIZE, A64_SIZE, AT, &insn));
}

TEST(any_words_give_registers_and_sizes_in_range)
{
	uint64_t seed = 1;
	for (unsigned round = 0; round < 200000; round++) {
		uint32_t words[5];
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = (uint32_t)random_below(&seed, UINT64_C(1) << 32);
		size_t size = random_below(&seed, sizeof(words) + 1);
		struct a64 first;
		struct insn whole;
		if (a64_decode((const uint8_t *)words, size, AT, &first))
			assert_true(MAX(first.regs[0], first.regs[1]) <= NONE &&
				    MAX(first.base, first.index) <= NONE);
		if (insn_decode(EM_AARCH64, (const uint8_t *)words, size, AT, &whole))
			assert_in_range(whole.size, A64_SIZE, MIN(size, INSN_MAX_SIZE));
	}
}

static const uint32_t function[] = {
	0xd28acf09, 0xf2a24689,
	0xf2cfe009, // movz x9, #0x5678; movk x9, #0x1234, lsl 16; movk x9, #0x7f00, lsl 32
	0xf0000010, 0xf9400e11, // adrp x16, .+0x3000; ldr x17, [x16, #24]
	0x94000040, // bl .+0x100
	0xd503201f, // nop
	0x92800025, // mov x5, #-2
	0xd65f03c0, // ret
};

TEST(an_address_built_in_steps_counts_as_one_instruction)
{
	const uint8_t *bytes = (const uint8_t *)function;
	struct insn insn;
	assert_true(insn_decode(EM_AARCH64, bytes, sizeof(function), AT, &insn));
	assert_int_equal(insn.size, 12);
	assert_int_equal(insn.constant, 0x7f0012345678);
	assert_true(insn_decode(EM_AARCH64, bytes + 12, sizeof(function) - 12, AT + 12, &insn));
	assert_int_equal(insn.size, 8);
	assert_int_equal(insn.constant, AT + 0x3000 + 24);
}

static enum match match_with(size_t index, uint32_t word)
{
	uint32_t seen[ARRAY_SIZE(function)];
	memcpy(seen, function, sizeof(seen));
	seen[index] = word;
	struct code code = { .start = AT, .size = sizeof(function), .bytes = (uint8_t *)function };
	return code_match(&code, EM_AARCH64, 0, (const uint8_t *)seen, sizeof(seen));
}

TEST(only_pointers_targets_and_nops_may_be_patched)
{
	assert_int_equal(match_with(0, function[0]), MATCH_EXACT);
	assert_int_equal(match_with(1, 0xf2a00029), MATCH_PATCHED); // movk x9, #1, lsl 16
	assert_int_equal(match_with(5, 0x94000080), MATCH_PATCHED); // bl .+0x200
	assert_int_equal(match_with(6, 0x17fffffe), MATCH_PATCHED); // b .-8
	assert_int_equal(match_with(7, 0x92800045), MATCH_DIFFERENT); // mov x5, #-3
	assert_int_equal(match_with(0, 0xd28acf0a), MATCH_DIFFERENT); // movz x10, #0x5678
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_tells_the_stack_pointer_from_the_zero_register),
		cmocka_unit_test(constants_come_in_every_encoding),
		cmocka_unit_test(loads_and_stores_move_their_base),
		cmocka_unit_test(other_instructions_name_the_register_that_they_spoil),
		cmocka_unit_test(branches_are_the_same_with_pointer_authentication),
		cmocka_unit_test(short_misaligned_and_reserved_words_are_refused),
		cmocka_unit_test(any_words_give_registers_and_sizes_in_range),
		cmocka_unit_test(an_address_built_in_steps_counts_as_one_instruction),
		cmocka_unit_test(only_pointers_targets_and_nops_may_be_patched),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
