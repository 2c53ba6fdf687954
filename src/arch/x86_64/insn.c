#include "arch/insn.h"

#include <string.h>

#include "arch/x86_64/decode.h"

enum { MIN_ADDRESS_SIZE = 4 };

/* Gives the number, and marks its bytes as those that hold an address. */
static uint64_t take_address(struct insn *insn, struct x64_number number)
{
	memset(insn->address_bits + number.at, 0xff, number.size);
	return (uint64_t)number.value;
}

static void find_address(const struct x64 *decoded, uint64_t next, struct insn *insn)
{
	bool may_take_address =
		decoded->op == X64_MOVE || decoded->op == X64_PUSH || decoded->op == X64_COMPARE;
	if (decoded->flow != FLOW_NEXT && decoded->from == X64_IMMEDIATE) {
		insn->target = next + take_address(insn, decoded->immediate);
	} else if (decoded->displacement.size && decoded->base >= X64_PC) {
		insn->constant_is_relative = decoded->base == X64_PC;
		insn->constant =
			take_address(insn, decoded->displacement) + (insn->constant_is_relative ? next : 0);
	} else if (decoded->immediate.size >= MIN_ADDRESS_SIZE && may_take_address) {
		insn->constant = take_address(insn, decoded->immediate);
		if (decoded->width == sizeof(uint32_t))
			insn->constant &= UINT32_MAX;
	}
}

bool insn_decode_x86_64(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out)
{
	struct x64 decoded;
	if (!x64_decode(bytes, size, &decoded))
		return false;

	*insn_out = (struct insn){ .size = decoded.size, .part_size = decoded.size, .flow = decoded.flow };
	if (decoded.flow != FLOW_NOP)
		find_address(&decoded, address + decoded.size, insn_out);
	return true;
}
