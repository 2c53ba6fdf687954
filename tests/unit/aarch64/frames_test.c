/* Leaving AArch64 frames, with and without unwind data. Only that CPU builds this. */
#include <sys/auxv.h>

#include "../unit.h"
#include "arch/frame_rule.h"
#include "arch/insn.h"
#include "base/macros.h"
#include "code/extent.h"
#include "native/cfi.h"
#include "runtime/vm/v8/return_address.h"

enum { SIZE = 4, LR = REG_RETURN, STACK_WORDS = 64, CALLER_PC = 0x4000, CALLER_FP = 0x5000 };

/* Instructions to look at, which are jumped over. */
#define SNIPPET(text) \
	({ \
		const uint8_t *start_, *end_; \
		__asm__("adr %0, 8f; adr %1, 9f; b 9f; 8: " text "; 9:" : "=r"(start_), "=r"(end_)); \
		(struct code_window){ HOST_MACHINE, (uintptr_t)start_, start_, (size_t)(end_ - start_) }; \
	})

static bool never(UNUSED void *context, UNUSED uint64_t address)
{
	return false;
}

static struct frame_rule rule_to_return(struct code_window code, size_t index)
{
	struct frame_rules found;
	frame_rules_to_return(&(struct code_reader){ code_window_read, never, &code },
			      (uintptr_t)code.bytes + index * SIZE, &found);
	assert_int_not_equal(found.count, 0);
	return found.rules[0];
}

#define assert_term(term, want_base, want_loads, offset) \
	assert_true((term).base == (want_base) && (term).loads == (want_loads) && \
		    (term).offsets[0] == (offset))

TEST(the_return_address_is_followed_through_a_signed_frame)
{
	struct code_window code = SNIPPET("paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; blr x0;"
					  "ldp x29, x30, [sp], #32; autiasp; ret");
	for (size_t index = 0; index < code.size / SIZE; index++) {
		struct frame_rule rule = rule_to_return(code, index);
		bool framed = index >= 2 && index <= 4;
		assert_term(rule.regs[REG_PC], framed ? REG_SP : LR, framed, framed ? 8 : 0);
		assert_term(rule.regs[REG_FP], framed ? REG_SP : REG_FP, framed, 0);
		assert_term(rule.regs[REG_SP], REG_SP, 0, framed ? 32 : 0);
	}
}

TEST(a_frame_of_varying_size_is_left_by_its_frame_pointer)
{
	struct frame_rule rule = rule_to_return(
		SNIPPET("sub sp, sp, x1; blr x0; mov sp, x29; ldp x29, x30, [sp], #16; .inst 0xd65f0bff"),
		0); // retaa
	assert_true(frame_rule_uses_fp(&rule));
	assert_term(rule.regs[REG_SP], REG_FP, 0, 16);
}

TEST(a_large_frame_needs_no_frame_pointer)
{
	struct frame_rule rule =
		rule_to_return(SNIPPET("1: subs x0, x0, #1; b.ne 1b; ldp x19, x30, [sp, #16];"
				       "mov x12, #0x2340; movk x12, #1, lsl 16; add sp, sp, x12; br x30"),
			       0);
	assert_term(rule.regs[REG_PC], REG_SP, 1, 24);
	assert_term(rule.regs[19], REG_SP, 1, 16);
	assert_term(rule.regs[REG_SP], REG_SP, 0, 0x12340);
}

TEST(a_link_register_that_a_call_has_spoilt_is_not_believed)
{
	struct code_window code = SNIPPET("blr x0; ret");
	struct frame_rules found;
	frame_rules_to_return(&(struct code_reader){ code_window_read, never, &code }, (uintptr_t)code.bytes,
			      &found);
	assert_int_equal(found.count, 0);
}

TEST(a_function_that_never_returns_is_followed_from_its_entry)
{
	struct code_window code = SNIPPET("sub sp, sp, #48; str x30, [sp, #40]; 1: blr x0; b 1b");
	struct frame_rule rule;
	assert_true(frame_rule_from_entry(&(struct code_reader){ code_window_read, never, &code },
					  (uintptr_t)code.bytes, (uintptr_t)code.bytes + code.size - SIZE,
					  &rule));
	assert_term(rule.regs[REG_PC], REG_SP, 1, 40);
	assert_term(rule.regs[REG_SP], REG_SP, 0, 48);
}

/* A signature is a few bits that can all be 0, so this tries one modifier after another. */
static uint64_t sign(uint64_t address)
{
	for (uint64_t salt = 0; getauxval(AT_HWCAP) & HWCAP_PACA && salt < 100; salt++) {
		register uint64_t value __asm__("x17") = address, modifier __asm__("x16") = salt;
		__asm__("hint #8" : "+r"(value) : "r"(modifier)); // pacia1716
		if (value != address)
			return value;
	}
	print_message("this CPU has no pointer authentication\n");
	skip();
	return address;
}

TEST(a_signature_is_taken_off_an_address)
{
	assert_int_equal(regs_code_address(0xffff12345678), 0xffff12345678);
	assert_int_equal(regs_code_address(0x002affff12345678), 0xffff12345678);
	assert_int_equal(regs_code_address(sign(0xffff12345678)), 0xffff12345678);
}

static bool read_word(void *stack, uint64_t remote_addr, uint64_t *value_out)
{
	*value_out = ((const uint64_t *)stack)[remote_addr / 8 % STACK_WORDS];
	return true;
}

TEST(unwind_data_gives_a_caller_without_its_signature)
{
	// clang-format off
	static const uint8_t eh_frame[] = {
		12, 0, 0, 0,  0, 0, 0, 0,  1, 0, SIZE, 0x78, LR, // A CIE: data counts in steps of -8,
		0x0c, REG_SP, 0, // and the CFA is sp.
		32, 0, 0, 0,  20, 0, 0, 0,  0, 1, 0, 0, 0, 0, 0, 0,  16, 0, 0, 0, 0, 0, 0, 0, // An FDE for 0x100.
		0x41, 0x2d, // After paciasp: negate_ra_state.
		0x41, 0x0e, 16, 0x80 | REG_FP, 2, 0x80 | LR, 1, 0, 0, 0, // After stp fp, lr, [sp, #-16]!
		0, 0, 0, 0,
	};
	// clang-format on
	uint64_t stack[STACK_WORDS] = { [8] = CALLER_FP, sign(CALLER_PC) };
	struct cfi *cfi = cfi_from_eh_frame(eh_frame, sizeof(eh_frame), 0x1000);
	for (unsigned index = 0; index < 3; index++) {
		bool framed = index == 2;
		struct regs regs = { 0 };
		regs_set(&regs, REG_SP, framed ? 64 : 80);
		regs_set(&regs, REG_FP, framed ? 0 : CALLER_FP);
		regs_set(&regs, LR, framed ? 0 : index ? stack[9] : CALLER_PC);

		const struct cfi_row *row = cfi_find(cfi, 0x100 + index * SIZE);
		assert_non_null(row);
		assert_int_equal(cfi_step(row, (struct stack_reader){ read_word, stack }, &regs), CFI_CALLER);
		assert_int_equal(regs.value[REG_PC], CALLER_PC);
		assert_int_equal(regs.value[REG_FP], CALLER_FP);
		assert_int_equal(regs.value[REG_SP], 80);
	}
	cfi_destroy(cfi);
}

TEST(v8_code_has_its_return_address_in_the_link_register_until_it_has_a_frame)
{
	struct code_window code =
		SNIPPET("cbz x0, 1f; stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; mov sp, x29;"
			"ldp x29, x30, [sp], #16; 1: add sp, sp, #16; ret");
	for (size_t index = 0; index < code.size / SIZE; index++)
		assert_int_equal(v8_find_return(code.bytes, code.size, index * SIZE).where,
				 index >= 3 && index <= 5 ? RETURN_IN_FRAME : RETURN_IN_REGISTER);

	code = SNIPPET("add sp, sp, #16; ldp xzr, x30, [sp], #16; ret");
	assert_int_equal(v8_find_return(code.bytes, code.size, 0).where, RETURN_ON_STACK);
	assert_int_equal(v8_find_return(code.bytes, code.size, 0).at, 24);
}

TEST(a_plt_stub_may_have_a_landing_pad_and_authentication)
{
	// bti c; adrp x16, .+0x3000; ldr x17, [x16, #24]; add x16, x16, #24; autia1716; br x17; and the next.
	static const uint32_t plt[] = { 0xd503245f, 0xf0000010, 0xf9400e11, 0x91006210,
					0xd503219f, 0xd61f0220, 0xd503245f };
	struct plt_stub stub = insn_plt_stub((const uint8_t *)plt, sizeof(plt), 0x10000, 0);
	assert_int_equal(stub.size, sizeof(plt) - SIZE);
	assert_int_equal(stub.slot, 0x13018);
}

TEST(an_unnamed_function_has_the_same_extent_from_every_instruction)
{
	struct code_window code = SNIPPET("mov x0, #0; ret; udf #0;"
					  "cbz x0, 1f; ret; 1: mov x9, #1; movk x9, #2, lsl 16; ret;"
					  "udf #0; mov x0, #1; ret");
	struct code_window window = { EM_AARCH64, 0x10000, code.bytes, code.size };
	for (size_t index = 3; index < 8; index++) {
		struct extent extent;
		assert_true(extent_find(&window, index * SIZE, false, &extent));
		assert_int_equal(extent.start, 3 * SIZE);
		assert_int_equal(extent.end, 8 * SIZE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_return_address_is_followed_through_a_signed_frame),
		cmocka_unit_test(a_frame_of_varying_size_is_left_by_its_frame_pointer),
		cmocka_unit_test(a_large_frame_needs_no_frame_pointer),
		cmocka_unit_test(a_link_register_that_a_call_has_spoilt_is_not_believed),
		cmocka_unit_test(a_function_that_never_returns_is_followed_from_its_entry),
		cmocka_unit_test(a_signature_is_taken_off_an_address),
		cmocka_unit_test(unwind_data_gives_a_caller_without_its_signature),
		cmocka_unit_test(v8_code_has_its_return_address_in_the_link_register_until_it_has_a_frame),
		cmocka_unit_test(a_plt_stub_may_have_a_landing_pad_and_authentication),
		cmocka_unit_test(an_unnamed_function_has_the_same_extent_from_every_instruction),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
