#include "arch/regs.h"

#include <signal.h>
#include <ucontext.h>

int regs_from_perf_number(unsigned perf_reg)
{
	return perf_reg < REG_COUNT ? (int)perf_reg : -1;
}

size_t regs_offset_in_signal_frame(unsigned reg)
{
	// sp and pc follow x30.
	return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs) + reg * sizeof(uint64_t);
}
