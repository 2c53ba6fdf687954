/* An address takes several instructions to build. They count as one here, so that it is seen whole. */
#include <endian.h>
#include <string.h>

#include "arch/aarch64/decode.h"
#include "base/cursor.h"

enum { POINTER_SIZE = 8 };

static void add_part(struct insn *insn, uint32_t value_bits)
{
	value_bits = htole32(value_bits);
	memcpy(insn->address_bits + insn->size, &value_bits, sizeof(value_bits));
	insn->size += A64_SIZE;
}

static bool decode_next(const struct insn *insn, const uint8_t *bytes, size_t size, struct a64 *next_out)
{
	return insn->size + A64_SIZE <= INSN_MAX_SIZE &&
	       a64_decode(bytes + insn->size, size - insn->size, 0, next_out);
}

/* movz, then a movk for each further 16 bits. */
static void add_pieces(struct insn *insn, unsigned reg, const uint8_t *bytes, size_t size)
{
	struct a64 next;
	while (decode_next(insn, bytes, size, &next) && next.op == A64_INSERT && next.regs[0] == reg) {
		insn->constant = (insn->constant & next.kept) | next.value;
		add_part(insn, next.value_bits);
	}
}

/* adrp, then an add or an access with the offset in that page. */
static void add_page_offset(struct insn *insn, unsigned reg, const uint8_t *bytes, size_t size)
{
	struct a64 next;
	if (decode_next(insn, bytes, size, &next) && next.flow == FLOW_NEXT && next.base == reg &&
	    next.value_bits) {
		insn->constant += next.value;
		add_part(insn, next.value_bits);
	}
}

/* JITs keep pools of pointers among their instructions. The upper half of one can only read as a udf. */
static bool decode_pointer(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out)
{
	struct cursor input = cursor_over(bytes, size);
	struct insn pointer = { .flow = FLOW_TRAP, .part_size = A64_SIZE, .constant = cursor_u64(&input) };
	if (address % POINTER_SIZE || !insn_constant_is_pointer(&pointer))
		return false;
	add_part(&pointer, UINT32_MAX);
	add_part(&pointer, UINT32_MAX);
	*insn_out = pointer;
	return true;
}

bool insn_decode_aarch64(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out)
{
	struct a64 first;
	bool decoded = a64_decode(bytes, size, address, &first);
	if ((!decoded || first.flow == FLOW_NEXT) && decode_pointer(bytes, size, address, insn_out))
		return true;
	if (!decoded)
		return false;

	bool is_constant = first.op == A64_CONSTANT || first.op == A64_ADDRESS;
	*insn_out = (struct insn){
		.part_size = A64_SIZE,
		.flow = first.flow,
		.target = a64_is_direct(&first) ? first.value : 0,
		.constant = is_constant ? first.value : 0,
		.constant_is_relative = first.op == A64_ADDRESS,
	};
	add_part(insn_out, is_constant || a64_is_direct(&first) ? first.value_bits : 0);
	if (first.op == A64_CONSTANT)
		add_pieces(insn_out, first.regs[0], bytes, size);
	else if (first.op == A64_ADDRESS)
		add_page_offset(insn_out, first.regs[0], bytes, size);
	return true;
}
