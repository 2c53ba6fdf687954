#include "code/match.h"

#include "arch/insn.h"

/* Decoding from a wrong boundary falls into step well within this many bytes. */
enum { RUN_UP = 256 };

/* What JITs fill memory with that they have reserved, and announced, but not yet written. */
static bool is_filler(const uint8_t *bytes, size_t size)
{
	return (bytes[0] == 0 || bytes[0] == 0xcc) && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool is_switch(const struct insn *insn)
{
	return insn->flow == FLOW_NOP || (insn->flow == FLOW_JUMP && insn->target);
}

/* A pointer operand may begin or end as null, or as a placeholder. Two small numbers are just different. */
static bool may_be_pointers(const struct insn *old, const struct insn *new)
{
	return insn_constant_is_pointer(old) || insn_constant_is_pointer(new);
}

static bool is_patch(unsigned machine, const struct insn *old, const uint8_t *old_bytes,
		     const uint8_t *new_bytes, uint64_t address)
{
	struct insn new;
	if (!insn_decode(machine, new_bytes, old->size, address, &new))
		return false;
	if (is_switch(old) && is_switch(&new))
		return true;
	// A call or a branch is switched off by a nop, or made unconditional, in the same room.
	if (new.size == old->size && (old->target || is_switch(old)) && (new.target || is_switch(&new)))
		return true;
	for (unsigned i = 0; i < old->size; i++) {
		if ((old_bytes[i] ^ new_bytes[i]) & ~old->address_bits[i])
			return false;
	}
	return may_be_pointers(old, &new);
}

enum match code_match(const struct code *code, unsigned machine, int64_t offset, const uint8_t *seen,
		      size_t size)
{
	int64_t from = MAX(offset, 0), to = MIN(offset + (int64_t)size, (int64_t)code->size);
	if (!code->bytes || from >= to)
		return MATCH_UNKNOWN;
	if (memcmp(code->bytes + from, seen + (from - offset), (size_t)(to - from)) == 0)
		return MATCH_EXACT;
	if (is_filler(code->bytes + from, (size_t)(to - from)) || !insn_can_decode(machine))
		return MATCH_UNKNOWN;

	struct insn insn;
	for (int64_t at = MAX(from - RUN_UP, 0) & ~3; at < to; at += insn.size) {
		const uint8_t *old = code->bytes + at;
		uint64_t address = code->start + (uint64_t)at;
		if (!insn_decode(machine, old, code->size - (size_t)at, address, &insn))
			insn = (struct insn){ .size = 1 };

		// The instruction as it was seen; what lies outside the view is taken to be unchanged.
		uint8_t new[INSN_MAX_SIZE];
		for (int64_t i = 0; i < insn.size; i++)
			new[i] = at + i >= from &&at + i < to ? seen[at + i - offset] : old[i];
		if (memcmp(old, new, insn.size) != 0 && !is_patch(machine, &insn, old, new, address))
			return MATCH_DIFFERENT;
	}
	return MATCH_PATCHED;
}
