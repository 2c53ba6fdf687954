#include "runtime/vm/v8/call_sites.h"

#include "arch/insn.h"
#include "arch/regs.h"

enum { DEOPT_TRANSLATIONS = 0 };
enum { ENTRY_TRANSLATION = 1, ENTRY_EXIT = 2, ENTRY_WORDS = 3 };
enum { MAX_SAFEPOINTS = 1 << 16, MAX_OPERATIONS = 1 << 14 };

/* A translation is a list of operations: a beginning, then each frame followed by its values. */
static const uint8_t operand_counts[] = { 6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
					  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1 };
enum {
	LAST_INTERPRETED_FRAME = 1,
	LAST_FRAME = 10,
	BEGIN = 14,
	BEGIN_WITH_FEEDBACK = 15,
	// The next so many are those of an earlier translation. A higher opcode has the count built in.
	REPEAT = ARRAY_SIZE(operand_counts) - 1,
};

struct deopt_operation {
	uint8_t opcode;
	uint32_t operands[2]; // The first ones. A signed one has its sign in the lowest bit.
};

static struct deopt_operation read_operation(struct cursor *stream)
{
	struct deopt_operation operation = { cursor_u8(stream) };
	if (operation.opcode > REPEAT)
		return (struct deopt_operation){ REPEAT, { operation.opcode - ARRAY_SIZE(operand_counts) } };
	for (size_t i = 0; i < operand_counts[operation.opcode]; i++) {
		uint32_t operand = (uint32_t)cursor_varint(stream);
		if (i < ARRAY_SIZE(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

static bool is_beginning(struct deopt_operation operation)
{
	return operation.opcode == BEGIN || operation.opcode == BEGIN_WITH_FEEDBACK;
}

/* A translation, and the earlier one that it repeats parts of. The two advance in step. */
struct translation {
	struct cursor own, basis;
	uint32_t repeats_left;
};

static bool next_operation(struct translation *translation, struct deopt_operation *operation_out)
{
	struct deopt_operation repeated = read_operation(&translation->basis);
	if (!translation->repeats_left) {
		*operation_out = read_operation(&translation->own);
		if (operation_out->opcode != REPEAT)
			return !translation->own.overrun && !is_beginning(*operation_out);
		translation->repeats_left = operation_out->operands[0];
	}
	*operation_out = repeated;
	return translation->repeats_left-- && !translation->basis.overrun;
}

static bool read_frames(struct cursor all, uint32_t offset, struct v8_call_site *call)
{
	struct translation translation = { all, all };
	cursor_bytes(&translation.own, offset);
	struct deopt_operation operation = read_operation(&translation.own);
	cursor_bytes(&translation.basis, offset - operation.operands[0]);
	if (!is_beginning(operation) || !is_beginning(read_operation(&translation.basis)))
		return false;

	uint32_t frames_left = operation.operands[1] >> 1;
	for (unsigned i = 0; frames_left && i < MAX_OPERATIONS && next_operation(&translation, &operation);
	     i++) {
		frames_left -= operation.opcode <= LAST_FRAME;
		if (operation.opcode > LAST_INTERPRETED_FRAME)
			continue;
		if (call->depth == ARRAY_SIZE(call->frames))
			return false;
		// The one negative offset stands for the function's entry.
		uint32_t bytecode_offset = operation.operands[0] & 1 ? 0 : operation.operands[0] >> 1;
		call->frames[call->depth++] =
			(struct v8_call_frame){ operation.operands[1] >> 1, bytecode_offset };
	}
	return !frames_left && call->depth;
}

static uint32_t read_sized(struct cursor *entry, unsigned size)
{
	uint32_t value = 0;
	for (unsigned i = 0; i < MIN(size, sizeof(value)); i++)
		value |= (uint32_t)cursor_u8(entry) << 8 * i;
	return value;
}

static bool find_call(const struct code *code, struct v8_call_site *call)
{
	for (uint32_t size = 1; size <= MIN(call->end, INSN_MAX_SIZE) && call->end <= code->size; size++) {
		struct insn insn;
		call->start = call->end - size;
		if (insn_decode(HOST_MACHINE, code->bytes + call->start, size, code->start + call->start,
				&insn) &&
		    insn.size == size && insn.flow == FLOW_CALL)
			return true;
	}
	return false;
}

void v8_visit_call_sites(const struct v8_heap *heap, uint64_t deopt_data, const struct code *code,
			 void (*visit)(void *context, const struct v8_call_site *call), void *context)
{
	// The table of safepoints follows the instructions, with each member as wide as it needs to be.
	struct {
		uint32_t slots, count;
		uint32_t has_deopts : 1, registers_size : 3, pc_size : 3, index_size : 3;
		uint32_t tagged_slots;
	} head;
	uint64_t table = code->start + code->size;
	if (!heap->layout.deopt_entries || !code->bytes ||
	    !memory_read(heap->memory, table, &head, sizeof(head)) || !head.has_deopts ||
	    head.count > MAX_SAFEPOINTS)
		return;
	size_t entry_size = 2 * head.pc_size + head.index_size + 1 + head.registers_size;
	AUTO_FREE uint8_t *copy = memory_copy(heap->memory, table + sizeof(head), head.count * entry_size);
	AUTO_BUFFER bytes = { 0 };
	struct cursor translations =
		v8_read_bytes(heap, v8_array_at(heap, deopt_data, DEOPT_TRANSLATIONS), &bytes);

	for (struct cursor entries = cursor_over(copy, copy ? head.count * entry_size : 0); entries.left;) {
		struct cursor entry = cursor_split(&entries, entry_size);
		struct v8_call_site call = { .end = read_sized(&entry, head.pc_size) };
		uint32_t index = read_sized(&entry, head.index_size), exit = read_sized(&entry, head.pc_size);
		if (!index) // Both count from 1.
			continue;
		uint32_t first = heap->layout.deopt_entries + (index - 1) * ENTRY_WORDS;
		if ((uint32_t)v8_smi(v8_array_at(heap, deopt_data, first + ENTRY_EXIT)) == exit - 1 &&
		    find_call(code, &call) &&
		    read_frames(translations,
				v8_smi(v8_array_at(heap, deopt_data, first + ENTRY_TRANSLATION)), &call))
			visit(context, &call);
	}
}
