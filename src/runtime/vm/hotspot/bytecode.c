#include "runtime/vm/hotspot/bytecode.h"

#include "base/cursor.h"

/* Those after OP_BREAKPOINT are HotSpot's own, and take the place of standard ones of the same length. */
enum {
	OP_IINC = 132,
	OP_IFEQ = 153,
	OP_GOTO = 167,
	OP_TABLESWITCH = 170,
	OP_LOOKUPSWITCH = 171,
	OP_INVOKEVIRTUAL = 182,
	OP_INVOKEDYNAMIC = 186,
	OP_WIDE = 196,
	OP_IFNULL = 198,
	OP_IFNONNULL = 199,
	OP_BREAKPOINT = 202,
	OP_INVOKE_FINAL = 227,
	OP_LINEAR_SWITCH = 228,
	OP_BINARY_SWITCH = 229,
	OP_INVOKE_HANDLE = 233,
	OP_COUNT = 238,
};

/* Bytes of operands, where their number is fixed. */
static const uint8_t operand_sizes[OP_COUNT] = {
	[16] = 1, // bipush
	[17] = 2, // sipush
	[18] = 1, // ldc
	[19 ... 20] = 2, // ldc_w, ldc2_w
	[21 ... 25] = 1, // Loads of local variables.
	[54 ... 58] = 1, // Stores.
	[OP_IINC] = 2,
	[153 ... 168] = 2, // Branches, goto, jsr.
	[169] = 1, // ret
	[178 ... 184] = 2, // Fields and calls.
	[185 ... 186] = 4, // invokeinterface, invokedynamic
	[187] = 2, // new
	[188] = 1, // newarray
	[189] = 2, // anewarray
	[192 ... 193] = 2, // checkcast, instanceof
	[197] = 3, // multianewarray
	[198 ... 199] = 2, // ifnull, ifnonnull
	[200 ... 201] = 4, // goto_w, jsr_w
	[203 ... 219] = 2, // Rewritten: fields,
	[234 ... 235] = 2,
	[224 ... 226] = 1, // iload,
	[237] = 1,
	[230] = 1, // ldc,
	[231] = 2, // and ldc_w.
	[OP_INVOKE_FINAL] = 2,
	[OP_INVOKE_HANDLE] = 2,
};

/* Operands are aligned words: a default target, then the bounds of a table or the number of pairs. */
static uint64_t switch_length(const uint8_t *bytes, size_t size, size_t bci)
{
	size_t head = 4 - bci % 4 + 4;
	struct cursor operands = cursor_over(bytes + bci, size - bci);
	cursor_bytes(&operands, head);
	uint32_t first = __builtin_bswap32(cursor_u32(&operands));
	if (bytes[bci] != OP_TABLESWITCH)
		return head + 4 + 8 * (uint64_t)first;
	uint32_t last = __builtin_bswap32(cursor_u32(&operands));
	return head + 8 + 4 * ((uint64_t)(last - first) + 1);
}

static uint64_t claimed_length(const uint8_t *bytes, size_t size, size_t bci)
{
	switch (bytes[bci]) {
	case OP_TABLESWITCH:
	case OP_LOOKUPSWITCH:
	case OP_LINEAR_SWITCH:
	case OP_BINARY_SWITCH:
		return switch_length(bytes, size, bci);
	case OP_WIDE:
		return bci + 1 < size && bytes[bci + 1] == OP_IINC ? 6 : 4;
	case OP_BREAKPOINT:
	case OP_COUNT ... UINT8_MAX:
		return 0;
	default:
		return 1 + operand_sizes[bytes[bci]];
	}
}

size_t hotspot_bytecode_length(const uint8_t *bytes, size_t size, size_t bci)
{
	uint64_t length = claimed_length(bytes, size, bci);
	return length <= size - bci ? length : 0;
}

bool hotspot_bytecode_is_call(uint8_t opcode)
{
	return (opcode >= OP_INVOKEVIRTUAL && opcode <= OP_INVOKEDYNAMIC) || opcode == OP_INVOKE_FINAL ||
	       opcode == OP_INVOKE_HANDLE;
}

bool hotspot_bytecode_names_method(uint8_t opcode)
{
	return hotspot_bytecode_is_call(opcode) && opcode != OP_INVOKEDYNAMIC;
}

bool hotspot_bytecode_is_back_edge(const uint8_t *bytes, size_t bci, size_t *target_out)
{
	uint8_t opcode = bytes[bci];
	if ((opcode < OP_IFEQ || opcode > OP_GOTO) && opcode != OP_IFNULL && opcode != OP_IFNONNULL)
		return false;
	*target_out = bci + (int16_t)(bytes[bci + 1] << 8 | bytes[bci + 2]);
	return *target_out <= bci;
}
