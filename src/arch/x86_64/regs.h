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
	REG_SP = X86_RSP,
	REG_FP = X86_RBP,
};

#define HOST_MACHINE EM_X86_64

/* The general registers, in the numbering of perf events. */
#define REGS_PERF_MASK 0xff01ffu

/* Those that a function leaves as it found them. */
#define REGS_CALLEE_SAVED (1u << X86_RBX | 1u << X86_RBP | 0xfu << X86_R12)

/* Bytes below the stack pointer that a leaf may use. The kernel does not copy them. */
#define RED_ZONE_SIZE 128
