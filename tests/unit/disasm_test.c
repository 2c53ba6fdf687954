#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "arch/disasm.h"
#include "arch/regs.h"
#include "config.h"
#include "unit.h"

enum { ADDRESS = 0x1000 };

struct example {
	const char *bytes;
	size_t size;
	const char *mnemonic, *operands;
	enum insn_flow flow;
	uint64_t address;
};

#define BYTES(literal) literal, sizeof(literal) - 1

static void check_with(struct disassembler *disassembler, const struct example *examples, size_t count)
{
	for (const struct example *example = examples; example < examples + count; example++) {
		struct disasm_insn insn = disassembler->decode(disassembler, (const uint8_t *)example->bytes,
							       example->size, ADDRESS);
		assert_string_equal(insn.mnemonic, example->mnemonic);
		if (example->operands)
			assert_string_equal(insn.operands, example->operands);
		assert_int_equal(insn.size, example->size);
		assert_int_equal(insn.flow, example->flow);
		assert_int_equal(insn.address, example->address);
		assert_int_equal(insn.is_data, insn.mnemonic[0] == '.');
	}
}

static void check(unsigned machine, enum disasm_syntax syntax, const struct example *examples, size_t count)
{
	SCOPED(disassembler) disassembler = NULL;
	struct error *err = machine == EM_X86_64 && strstr(JITSIGHT_FEATURES, "Zydis")
				    ? error_new(ERROR_UNSUPPORTED, "this build has no Zydis")
				    : disassembler_create(machine, syntax, &disassembler);
	if (err) {
		printf("%s\n", err->message);
		error_destroy(err);
		skip();
		return;
	}
	check_with(disassembler, examples, count);
}

TEST(x86_targets_are_left_for_the_caller_to_name)
{
	static const struct example examples[] = {
		{ BYTES("\xe8\x10\x00\x00\x00"), "call", "", FLOW_CALL, ADDRESS + 0x15 },
		{ BYTES("\x75\xfe"), "jne", "", FLOW_BRANCH, ADDRESS },
		{ BYTES("\x0f\x4f\xc1"), "cmovg", "eax, ecx" },
		{ BYTES("\x41\xff\xd2"), "call", "r10", FLOW_CALL },
		{ BYTES("\xff\x25\x00\x01\x00\x00"), "jmp", NULL, FLOW_JUMP, ADDRESS + 0x106 },
		{ BYTES("\x49\xba\x00\x00\x00\x00\x00\x7f\x00\x00"), "mov", "r10, 0x7f0000000000", FLOW_NEXT,
		  0x7f0000000000 },
		{ BYTES("\xf0\x48\x0f\xb1\x0a"), "lock cmpxchg", "[rdx], rcx" },
		{ BYTES("\xc3"), "ret", "", FLOW_RETURN },
		{ BYTES("\xe8"), ".byte", "0xe8" },
	};
	check(EM_X86_64, SYNTAX_INTEL, examples, ARRAY_SIZE(examples));
}

TEST(x86_also_reads_in_att_syntax)
{
	static const struct example examples[] = { { BYTES("\x48\x8b\x47\x08"), "mov", "0x8(%rdi), %rax" } };
	check(EM_X86_64, SYNTAX_ATT, examples, ARRAY_SIZE(examples));
}

/* HotSpot emits all of these, and Capstone 4 knows none. */
TEST(avx512_is_decoded)
{
	static const struct example examples[] = {
		{ BYTES("\xc4\xe1\xfb\x92\xc8"), "kmovq", "k1, rax" },
		{ BYTES("\xc4\xe1\xf9\x98\xca"), "kortestd", "k1, k2" },
		{ BYTES("\xc4\xe1\xf8\x99\xca"), "ktestq", "k1, k2" },
		{ BYTES("\xc4\xe1\xf8\x44\xca"), "knotq", "k1, k2" },
		{ BYTES("\x62\xf3\x75\x48\x25\xc2\x96"), "vpternlogd", "zmm0, zmm1, zmm2, 0x96" },
		{ BYTES("\x62\xf1\x7d\x48\x74\xc9"), "vpcmpeqb", "k1, zmm0, zmm1" },
		{ BYTES("\x62\xf3\xfd\x48\x3e\xc9\x03"), "vpcmpuw", "k1, zmm0, zmm1, 0x3" },
		{ BYTES("\x62\xf3\xfd\x48\x39\xc8\x01"), "vextracti64x2", "xmm0, zmm1, 0x1" },
		{ BYTES("\x62\xf2\x75\x48\x8d\xc2"), "vpermb", "zmm0, zmm1, zmm2" },
		{ BYTES("\x62\xf2\x7e\x48\x30\xc8"), "vpmovwb", "ymm0, zmm1" },
		{ BYTES("\x62\xf1\x7d\x48\x72\xc9\x07"), "vprold", "zmm0, zmm1, 0x7" },
		{ BYTES("\x62\xf2\x7d\x48\x55\xc1"), "vpopcntd", "zmm0, zmm1" },
		{ BYTES("\x62\xf2\x75\x48\x52\xc2"), "vpdpwssd", "zmm0, zmm1, zmm2" },
		{ BYTES("\x62\xf2\x7d\x48\x30\xc1"), "vpmovzxbw", "zmm0, ymm1" },
		{ BYTES("\x62\xf2\x75\x48\x00\xc2"), "vpshufb", "zmm0, zmm1, zmm2" },
		{ BYTES("\x62\xf2\x75\x48\xdc\xc2"), "vaesenc", "zmm0, zmm1, zmm2" },
		{ BYTES("\x62\xf3\x75\x48\x44\xc2\x11"), "vpclmulqdq", "zmm0, zmm1, zmm2, 0x11" },
	};
	check(EM_X86_64, SYNTAX_INTEL, examples, ARRAY_SIZE(examples));
}

TEST(aarch64_steps_over_what_it_does_not_know)
{
	static const struct example examples[] = {
		{ BYTES("\x20\x00\x02\x8b"), "add", "x0, x1, x2" },
		{ BYTES("\x04\x00\x00\x94"), "bl", "", FLOW_CALL, ADDRESS + 16 },
		{ BYTES("\xe1\xff\xff\x54"), "b.ne", "", FLOW_BRANCH, ADDRESS - 4 },
		{ BYTES("\x40\x00\x18\x36"), "tbz", "w0, #3, ", FLOW_BRANCH, ADDRESS + 8 },
		{ BYTES("\x00\x01\x3f\xd6"), "blr", "x8", FLOW_CALL },
		{ BYTES("\xff\xff\xff\xff"), ".inst", "0xffffffff" },
		{ BYTES("\x20"), ".byte", "0x20" },
	};
	check(EM_AARCH64, SYNTAX_INTEL, examples, ARRAY_SIZE(examples));
}

/* This program's own code is the sample. Capstone gives only the text, so it is no judge. */
TEST(the_x86_decoder_agrees_with_zydis)
{
	extern const uint8_t _start[], etext[]; // NOLINT(bugprone-reserved-identifier): the linker's names.
	struct disassembler *(*create)(enum disasm_syntax) = DISASM_CREATE_X86_64;
	if (HOST_MACHINE != EM_X86_64 || !create || strstr(JITSIGHT_FEATURES, "Zydis")) {
		print_message("it takes x86-64, and Zydis\n");
		skip();
		return;
	}

	SCOPED(disassembler) disassembler = create(SYNTAX_INTEL);
	size_t count = 0;
	struct disasm_insn want;
	for (uint64_t at = (uintptr_t)_start; at < (uintptr_t)etext; at += want.size, count++) {
		const uint8_t *bytes = (const uint8_t *)at;
		struct insn got;
		want = disassembler->decode(disassembler, bytes, INSN_MAX_SIZE, at);
		if (!want.is_data &&
		    (!insn_decode(EM_X86_64, bytes, INSN_MAX_SIZE, at, &got) || got.size != want.size ||
		     got.flow != want.flow || got.target != (want.is_direct ? want.address : 0) ||
		     (got.constant_is_relative && got.constant != want.address)))
			fail_msg("%s %s", want.mnemonic, want.operands);
	}
	assert_true(count > 1000);
}

TEST(x86_addresses_are_found_among_the_bytes)
{
	static const struct {
		const char *bytes;
		size_t size, at, address_size;
		uint64_t constant;
	} examples[] = {
		{ BYTES("\xe8\x10\x00\x00\x00"), 1, 4 }, // call
		{ BYTES("\x49\xba\x01\x02\x03\x04\x05\x06\x00\x00"), 2, 8, 0x060504030201 }, // mov r10, N
		{ BYTES("\x81\x78\x08\x00\x00\x00\xf0"), 3, 4, 0xf0000000 }, // cmp dword [rax + 8], N
		{ BYTES("\x83\x3d\x09\x00\x00\x00\x01"), 2, 4, ADDRESS + 16 }, // cmp dword [rip + 9], 1
		{ BYTES("\xff\x24\xc5\x00\x20\x00\x00"), 3, 4, 0x2000 }, // jmp [8 * rax + N]
		{ BYTES("\x48\x81\xec\x00\x20\x00\x00") }, // sub rsp, N
	};
	for (__auto_type want = examples; want < examples + ARRAY_SIZE(examples); want++) {
		const uint8_t *bytes = (const uint8_t *)want->bytes;
		struct insn got;
		assert_false(insn_decode(EM_X86_64, bytes, want->size - 1, ADDRESS, &got));
		assert_true(insn_decode(EM_X86_64, bytes, want->size, ADDRESS, &got));
		assert_int_equal(got.constant, want->constant);
		for (size_t i = 0; i < INSN_MAX_SIZE; i++)
			assert_int_equal(got.address_bits[i], i - want->at < want->address_size ? 0xff : 0);
	}
}

TEST(capstone_also_lists_x86)
{
	struct disassembler *(*create)(enum disasm_syntax) = DISASM_STAND_IN_X86_64;
	if (!create) {
		print_message("this build has no Capstone\n");
		skip();
		return;
	}
	static const struct example examples[] = {
		{ BYTES("\xe8\x10\x00\x00\x00"), "callq", "", FLOW_CALL, ADDRESS + 0x15 },
		{ BYTES("\x48\x8b\x05\x09\x00\x00\x00"), "movq", "9(%rip), %rax", FLOW_NEXT, ADDRESS + 16 },
		{ BYTES("\xe8"), ".byte", "0xe8" },
	};
	SCOPED(disassembler) disassembler = create(SYNTAX_ATT);
	check_with(disassembler, examples, ARRAY_SIZE(examples));
}

TEST(an_unknown_cpu_is_an_error)
{
	struct disassembler *disassembler;
	SCOPED(error) err = disassembler_create(EM_SPARC, SYNTAX_INTEL, &disassembler);
	assert_true(err && err->kind == ERROR_UNSUPPORTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_targets_are_left_for_the_caller_to_name),
		cmocka_unit_test(x86_also_reads_in_att_syntax),
		cmocka_unit_test(avx512_is_decoded),
		cmocka_unit_test(aarch64_steps_over_what_it_does_not_know),
		cmocka_unit_test(the_x86_decoder_agrees_with_zydis),
		cmocka_unit_test(x86_addresses_are_found_among_the_bytes),
		cmocka_unit_test(capstone_also_lists_x86),
		cmocka_unit_test(an_unknown_cpu_is_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
