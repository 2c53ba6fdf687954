/* The emulator on x86-64 code, and the rules that come of it. Only that CPU builds this. */
#include "../unit.h"
#include "arch/code_window.h"
#include "arch/emulator.h"
#include "arch/frame_rule.h"
#include "runtime/vm/hotspot/lookahead.h"
#include "runtime/vm/v8/return_address.h"

enum { AT = 0x10000, STACK = 0x7000 };

/* Instructions to look at, in Intel's syntax. They are read as if at AT. */
#define SNIPPET(text) \
	({ \
		const uint8_t *start_, *end_; \
		__asm__("lea 8f(%%rip), %0; lea 9f(%%rip), %1; jmp 9f; .intel_syntax noprefix; 8: " text \
			"; 9: .att_syntax" \
			: "=r"(start_), "=r"(end_)); \
		(struct code_window){ HOST_MACHINE, AT, start_, (size_t)(end_ - start_) }; \
	})

#define assert_term(term, want_base, want_loads, offset) \
	assert_true((term).base == (want_base) && (term).loads == (want_loads) && \
		    (term).offsets[0] == (offset))

static bool never(UNUSED void *context, UNUSED uint64_t address)
{
	return false;
}

/* Each word of this stack holds its own address plus one. */
static struct term read_stack(UNUSED void *context, uint64_t address)
{
	return term_constant(address + 1);
}

/* Follows every target, and gives the state at the first return. */
static struct cpu_state run(struct code_window code, bool with_values)
{
	CLEANUP(emulator_deinit) struct emulator emulator;
	emulator_init(&emulator, (struct emulator_input){ code_window_read, read_stack, &code }, AT, 100);
	if (with_values)
		emulator.state.regs[REG_SP] = term_constant(STACK);
	while (emulator_has_path(&emulator) && emulator_step(&emulator)->flow != FLOW_RETURN) {
		if (effect_has_target(&emulator.effect))
			emulator_follow(&emulator, term_value(emulator.effect.target));
	}
	assert_int_equal(emulator.effect.flow, FLOW_RETURN);
	emulator.state.regs[REG_PC] = emulator.effect.target;
	return emulator.state;
}

static struct frame_rule rule_to_return(struct code_window code, size_t offset)
{
	struct frame_rules found;
	frame_rules_to_return(&(struct code_reader){ code_window_read, never, &code }, AT + offset, &found);
	assert_int_not_equal(found.count, 0);
	return found.rules[0];
}

TEST(saved_registers_come_back)
{
	struct cpu_state end =
		run(SNIPPET("push rbx; sub rsp, 0x1000; mov [rsp + 8], r12; xor ebx, ebx;"
			    "mov r12d, 1; mov r12, [rsp + 8]; lea rsp, [rsp + 0x1000]; pop rbx;"
			    "ret 16"),
		    false);
	assert_term(end.regs[X86_RBX], X86_RBX, 0, 0);
	assert_term(end.regs[X86_R12], X86_R12, 0, 0);
	assert_term(end.regs[REG_PC], REG_SP, 1, 0);
	assert_term(end.regs[REG_SP], REG_SP, 0, 24);
}

TEST(a_register_is_cleared_by_xor_with_itself)
{
	struct cpu_state end = run(SNIPPET("xor eax, eax; xor r9, r9; xor ecx, edx; ret"), false);
	assert_term(end.regs[X86_RAX], TERM_CONSTANT, 0, 0);
	assert_term(end.regs[X86_R9], TERM_CONSTANT, 0, 0);
	assert_int_equal(end.regs[X86_RCX].base, TERM_UNKNOWN);
}

TEST(other_instructions_spoil_only_the_registers_that_they_set)
{
	struct cpu_state end = run(SNIPPET("mov ch, 1; sete ah; cmp rbx, 1; bt rbx, 3; vmovq r12, xmm5;"
					   "vpaddd zmm5, zmm4, [rbp - 64]; movq xmm3, xmm5; blsr r13, rbx;"
					   "kmovq r14, k1; lock add dword ptr [rsp], 0; ret"),
				   false);
	unsigned spoilt = 1 << X86_RCX | 1 << X86_RAX | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14;
	for (unsigned reg = 0; reg < REG_PC; reg++)
		assert_int_equal(end.regs[reg].base, spoilt >> reg & 1 ? TERM_UNKNOWN : reg);
	assert_term(end.regs[REG_PC], REG_SP, 1, 0);
}

TEST(aligning_the_stack_takes_its_value_but_pushes_still_pair_up)
{
	struct code_window code = SNIPPET("pop rax; and rsp, -32; push rax; ret");
	struct cpu_state end = run(code, false);
	assert_term(end.regs[REG_PC], REG_SP, 1, 0);
	assert_int_equal(end.regs[REG_SP].base, TERM_LOST_SP);

	end = run(code, true);
	assert_int_equal(term_value(end.regs[REG_PC]), STACK + 1);
	assert_int_equal(term_value(end.regs[REG_SP]), STACK);
}

TEST(a_branch_is_taken_once_the_other_way_has_looped_or_trapped)
{
	struct cpu_state end =
		run(SNIPPET("jz 2f; 1: push rax; jmp 1b; 2: jz 3f; pop rax; ud2; 3: ret"), false);
	assert_term(end.regs[REG_PC], REG_SP, 1, 0);
}

TEST(the_return_address_is_followed_through_a_frame)
{
	struct code_window code = SNIPPET("push rbp; mov rbp, rsp; sub rsp, rax; call rax; leave; ret");
	assert_term(rule_to_return(code, 0).regs[REG_PC], REG_SP, 1, 0);
	assert_term(rule_to_return(code, 1).regs[REG_PC], REG_SP, 1, 8);
	struct frame_rule rule = rule_to_return(code, 4);
	assert_true(frame_rule_uses_fp(&rule));
	assert_term(rule_to_return(code, code.size - 1).regs[REG_PC], REG_SP, 1, 0);
}

TEST(a_path_across_a_call_comes_last)
{
	// What follows a call that does not return is some other function.
	struct frame_rule rule = rule_to_return(SNIPPET("jz 1f; call rax; ret; 1: add rsp, 24; ret"), 0);
	assert_term(rule.regs[REG_PC], REG_SP, 1, 24);
}

TEST(a_jump_into_the_next_function_counts_if_it_is_the_only_way)
{
	// The last byte of each is the next function.
	struct code_window code = SNIPPET("pop rax; jmp 1f; int3; 1: ret");
	struct code_reader reader = { code_window_read, never, &code, AT + code.size - 1 };
	struct frame_rules found;
	frame_rules_to_return(&reader, AT, &found);
	assert_int_equal(found.count, 1);
	assert_term(found.rules[0].regs[REG_PC], REG_SP, 1, 8);

	code = SNIPPET("jz 1f; jmp 2f; 1: add rsp, 24; ret; 2: ret");
	reader.end = AT + code.size - 1;
	frame_rules_to_return(&reader, AT, &found);
	assert_int_equal(found.count, 1);
	assert_term(found.rules[0].regs[REG_PC], REG_SP, 1, 24);
}

TEST(a_function_that_never_returns_is_followed_from_its_entry)
{
	struct code_window code = SNIPPET("push rbx; sub rsp, 32; call rax");
	struct code_reader reader = { code_window_read, never, &code, AT + code.size };
	struct frame_rule rule;
	assert_true(frame_rule_from_entry(&reader, AT, reader.end, &rule));
	assert_term(rule.regs[REG_PC], REG_SP, 1, 40);
	assert_term(rule.regs[X86_RBX], REG_SP, 1, 32);
}

TEST(v8_code_has_its_frame_until_a_tail_call_drops_it)
{
	struct code_window code =
		SNIPPET("mov rbp, [rbp]; mov r10, [rsp + 24]; mov [rsp + 32], r10; add rsp, 32; jmp rax");
	assert_int_equal(v8_find_return(code.bytes, code.size, 0).where, RETURN_IN_FRAME);
	assert_int_equal(v8_find_return(code.bytes, code.size, 4).where, RETURN_ON_STACK);
	assert_int_equal(v8_find_return(code.bytes, code.size, 4).at, 24);
	assert_int_equal(v8_find_return(code.bytes, code.size, 9).where, RETURN_IN_REGISTER);
	assert_int_equal(v8_find_return(code.bytes, code.size, 9).at, X86_R10);
}

TEST(only_optimized_v8_code_shows_its_frame_by_a_spill_slot)
{
	struct code_window code = SNIPPET("mov rax, [rbp - 24]; ret");
	assert_int_equal(v8_find_return(code.bytes, code.size, 0).where, RETURN_ON_STACK);
	assert_int_equal(v8_find_optimized_return(code.bytes, code.size, 0).where, RETURN_IN_FRAME);
	code = SNIPPET("push rbp; mov rbp, rsp; mov [rbp - 24], rax");
	assert_int_equal(v8_find_optimized_return(code.bytes, code.size, 0).where, RETURN_ON_STACK);
	assert_int_equal(v8_find_optimized_return(code.bytes, code.size, 1).at, 8);
}

TEST(v8_code_may_abort_without_a_frame)
{
	struct code_window code = SNIPPET("jz 1f; call rax; int3; 1: ret");
	assert_int_equal(v8_find_return(code.bytes, code.size, 0).where, RETURN_ON_STACK);
	code = SNIPPET("jz 1f; call rax; int3; 1: jmp rax");
	assert_int_equal(v8_find_return(code.bytes, code.size, 0).where, RETURN_IN_FRAME);
}

/* The stack pointer at the first place where HotSpot's lookahead takes the frame to be finished. */
static uint64_t steady_sp(struct code_window code, uint64_t sp)
{
	struct code compiled = { .bytes = (uint8_t *)code.bytes };
	struct hotspot_blob blob = { .start = AT, .end = AT + code.size, .code = &compiled };
	struct walk walk = { .event = &(struct event){ EVENT_SAMPLE } };
	regs_set(&walk.regs, REG_PC, AT);
	regs_set(&walk.regs, REG_SP, sp);

	CLEANUP(hotspot_lookahead_deinit) struct hotspot_lookahead ahead;
	hotspot_lookahead_init(&ahead, NULL, &walk, &blob, 200);
	while (hotspot_lookahead_step(&ahead)) {
		if (ahead.landmark == LANDMARK_STEADY)
			return hotspot_lookahead_reg(&ahead, REG_SP);
	}
	return 0;
}

#define MOVES(text) ".rept 20; " text "; .endr; "
#define RESTORE_AND_GO_ON \
	MOVES("mov r10, [rsp + 8]") "add rsp, 0x30; " MOVES("mov r8, r9") "jne 1f; nop; 1: ud2"

TEST(registers_saved_around_a_gc_barrier_are_no_part_of_the_frame)
{
	struct code_window before =
		SNIPPET("sub rsp, 0x30; " MOVES("mov [rsp + 8], r10") "call rax; " RESTORE_AND_GO_ON);
	assert_int_equal(steady_sp(before, STACK), STACK);
	assert_int_equal(steady_sp(SNIPPET(RESTORE_AND_GO_ON), STACK - 0x30), STACK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(saved_registers_come_back),
		cmocka_unit_test(a_register_is_cleared_by_xor_with_itself),
		cmocka_unit_test(other_instructions_spoil_only_the_registers_that_they_set),
		cmocka_unit_test(aligning_the_stack_takes_its_value_but_pushes_still_pair_up),
		cmocka_unit_test(a_branch_is_taken_once_the_other_way_has_looped_or_trapped),
		cmocka_unit_test(the_return_address_is_followed_through_a_frame),
		cmocka_unit_test(a_path_across_a_call_comes_last),
		cmocka_unit_test(a_jump_into_the_next_function_counts_if_it_is_the_only_way),
		cmocka_unit_test(a_function_that_never_returns_is_followed_from_its_entry),
		cmocka_unit_test(v8_code_has_its_frame_until_a_tail_call_drops_it),
		cmocka_unit_test(only_optimized_v8_code_shows_its_frame_by_a_spill_slot),
		cmocka_unit_test(v8_code_may_abort_without_a_frame),
		cmocka_unit_test(registers_saved_around_a_gc_barrier_are_no_part_of_the_frame),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
