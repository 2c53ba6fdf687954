#pragma once

#include <elf.h>

/* x0 to x30 have their own numbers, here and in perf events. */
enum {
	REG_FP = 29,
	REG_RETURN = 30,
	REG_SP = 31,
	REG_PC = 32,
	REG_COUNT,
};

#define HOST_MACHINE EM_AARCH64

#define REGS_PERF_MASK ((UINT64_C(1) << REG_COUNT) - 1)

/* x19 to x29. */
#define REGS_CALLEE_SAVED (UINT64_C(0x7ff) << 19)

/* x0 to x5. */
#define REGS_SYSCALL_ARGUMENTS 0x3fu

#define REGS_CALL_ARGUMENTS 0, 1, 2, 3, 4, 5
#define BREAKPOINT_LENGTH 4
#define CALL_PUSH_SIZE 0
#define FRAME_RECORD_ENDS_FRAME false
#define INSN_ALIGNMENT 4

static inline uint64_t regs_code_address(uint64_t signed_address)
{
	// xpaclri knows how wide this kernel's addresses are, and does nothing on a CPU without
	// authentication. The mask is for a perf.data that comes from one that has it.
	register uint64_t link __asm__("x30") = signed_address;
	__asm__("hint #7" : "+r"(link));
	return link & ((UINT64_C(1) << 48) - 1);
}
