#include "arch/regs.h"

#include <asm/perf_regs.h>
#include <ucontext.h>

int regs_from_perf_number(unsigned perf_reg)
{
	static const int low[] = { X86_RAX, X86_RBX, X86_RCX, X86_RDX, X86_RSI,
				   X86_RDI, X86_RBP, X86_RSP, X86_RIP };

	if (perf_reg <= PERF_REG_X86_IP)
		return low[perf_reg];
	if (perf_reg >= PERF_REG_X86_R8 && perf_reg <= PERF_REG_X86_R15)
		return X86_R8 + (int)(perf_reg - PERF_REG_X86_R8);
	return -1;
}

size_t regs_offset_in_signal_frame(unsigned reg)
{
	static const uint8_t places[REG_COUNT] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
						   REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
						   REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };

	return offsetof(ucontext_t, uc_mcontext.gregs) + places[reg] * sizeof(greg_t);
}
