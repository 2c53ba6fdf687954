#include "arch/regs.h"

#include <asm/perf_regs.h>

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
