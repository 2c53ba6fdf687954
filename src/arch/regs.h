/* The general registers of the CPU that jitsight runs on, indexed by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "arch/x86_64/regs.h"
#else
#error "jitsight does not know this CPU's registers"
#endif

struct regs {
	uint64_t value[REG_COUNT];
	uint64_t known; // A bit for each register that holds a value.
};

static inline bool regs_has(const struct regs *regs, unsigned reg)
{
	return reg < REG_COUNT && regs->known >> reg & 1;
}

static inline void regs_set(struct regs *regs, unsigned reg, uint64_t value)
{
	regs->value[reg] = value;
	regs->known |= UINT64_C(1) << reg;
}

static inline void regs_forget(struct regs *regs, unsigned reg)
{
	regs->value[reg] = 0;
	regs->known &= ~(UINT64_C(1) << reg);
}

/** The DWARF number of the register that perf events number @p perf_reg, or -1 if it is not a general one. */
int regs_from_perf_number(unsigned perf_reg);
