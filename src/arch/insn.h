/* What an instruction does to control flow, and which of its bytes a JIT may patch or relocate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { INSN_MAX_SIZE = 16 };

enum insn_flow {
	FLOW_NEXT,
	FLOW_NOP,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, // Conditional.
	FLOW_RETURN,
	FLOW_TRAP,
};

struct insn {
	uint8_t size;
	uint8_t part_size; // Less than size if several instructions that build one address count as one.
	enum insn_flow flow;
	uint64_t target; // Of a direct call, jump or branch; else 0.
	uint64_t constant; // An operand that is, or may be, an address; else 0.
	bool constant_is_relative; // It was given relative to the pc, so it is an address for certain.
	uint8_t address_bits[INSN_MAX_SIZE]; // A mask of what holds the target or the constant.
};

/** Whether there is a decoder for a CPU, given as an ELF machine number. */
bool insn_can_decode(unsigned machine);

/** @return False if the bytes are no instruction, or there is no decoder. */
bool insn_decode(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address,
		 struct insn *insn_out);

/* Those behind insn_decode. */
bool insn_decode_x86_64(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out);
bool insn_decode_aarch64(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out);

/** Whether the @p size bytes before some address end with a call, as they do before a return address. */
bool insn_ends_with_call(const uint8_t *bytes, size_t size);

/** Judges by the value alone, for when the process cannot be asked. */
static inline bool insn_constant_is_pointer(const struct insn *insn)
{
	return insn->constant_is_relative || (insn->constant >> 32 && !(insn->constant >> 48));
}

struct plt_stub {
	size_t size; // At least 1.
	uint64_t slot; // The GOT slot through which it jumps, or 0.
};

/** The first stub of the @p size bytes of a PLT at @p address. @p entry_size is what the section claims. */
struct plt_stub insn_plt_stub(const uint8_t *bytes, size_t size, uint64_t address, size_t entry_size);

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

/** Where the function at @p start calls, jumps or points to beyond itself; sorted, for the caller to free. */
struct addresses insn_outside_targets(unsigned machine, const uint8_t *bytes, size_t size, uint64_t start);

/** Whether bytes that may well decode are far more likely to be data or empty memory. */
bool insn_is_data(const uint8_t *bytes, size_t size);

/** Whether the bytes can only be the start of a function. */
bool insn_is_prologue(const uint8_t *bytes, size_t size);

/** The target of the direct call that the @p size bytes before @p end finish with, or 0. */
uint64_t insn_last_call_target(const uint8_t *bytes, size_t size, uint64_t end);

/** Whether the bytes are the trampoline to which a signal handler returns. */
bool insn_is_signal_return(const uint8_t *bytes, size_t size);
