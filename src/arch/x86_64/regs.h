#pragma once

#include <elf.h>

enum {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
	X86_RIP,

	REG_COUNT,
	REG_PC = X86_RIP,
	REG_RETURN = X86_RIP,
	REG_SP = X86_RSP,
	REG_FP = X86_RBP,
};

#define HOST_MACHINE EM_X86_64
#define REGS_PERF_MASK 0xff01ffu
#define REGS_CALLEE_SAVED (1u << X86_RBX | 1u << X86_RBP | 0xfu << X86_R12)
#define REGS_SYSCALL_ARGUMENTS (1u << X86_RDI | 1u << X86_RSI | 1u << X86_RDX | 7u << X86_R8)
#define REGS_CALL_ARGUMENTS X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9
#define BREAKPOINT_LENGTH 8
#define CALL_PUSH_SIZE 8
#define FRAME_RECORD_ENDS_FRAME true
#define INSN_ALIGNMENT 1

static inline uint64_t regs_code_address(uint64_t address)
{
	return address;
}
