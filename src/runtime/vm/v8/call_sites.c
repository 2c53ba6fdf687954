#include "runtime/vm/v8/call_sites.h"

#include "arch/insn.h"
#include "arch/regs.h"

enum { DEOPT_TRANSLATIONS = 0 };
enum { ENTRY_TRANSLATION = 1, ENTRY_PC = 2, ENTRY_WORDS = 3, EXIT_SIZE = 4 };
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

struct entry_search {
	const struct v8_heap *heap;
	uint64_t deopt_data;
	const struct code *code;
	struct cursor translations;
	void (*visit)(void *context, const struct v8_call_site *call);
	void *context;
};

static uint32_t number_at(const struct entry_search *search, uint32_t index)
{
	return (uint32_t)v8_smi(v8_array_at(search->heap, search->deopt_data, index));
}

static uint32_t entry_field(const struct entry_search *search, uint32_t entry, unsigned field)
{
	return number_at(search, search->heap->layout.deopt_entries + entry * ENTRY_WORDS + field);
}

static void visit_entry(const struct entry_search *search, uint32_t entry, uint32_t end, bool is_exit)
{
	struct v8_call_site call = { .end = end, .is_exit = is_exit };
	if (find_call(search->code, &call) &&
	    read_frames(search->translations, entry_field(search, entry, ENTRY_TRANSLATION), &call))
		search->visit(search->context, &call);
}

/* Its entries have the offsets of their exits, and its safepoints lead from the calls to those. */
static void visit_maglev_calls(const struct entry_search *search)
{
	const struct v8_heap *heap = search->heap;
	// The table of safepoints follows the instructions, with each member as wide as it needs to be.
	struct {
		uint32_t slots, count;
		uint32_t has_deopts : 1, registers_size : 3, pc_size : 3, index_size : 3;
		uint32_t tagged_slots;
	} head;
	uint64_t table = search->code->start + search->code->size;
	if (!memory_read(heap->memory, table, &head, sizeof(head)) || !head.has_deopts ||
	    head.count > MAX_SAFEPOINTS)
		return;
	size_t entry_size = 2 * head.pc_size + head.index_size + 1 + head.registers_size;
	AUTO_FREE uint8_t *copy = memory_copy(heap->memory, table + sizeof(head), head.count * entry_size);

	for (struct cursor entries = cursor_over(copy, copy ? head.count * entry_size : 0); entries.left;) {
		struct cursor entry = cursor_split(&entries, entry_size);
		uint32_t end = read_sized(&entry, head.pc_size);
		uint32_t index = read_sized(&entry, head.index_size), exit = read_sized(&entry, head.pc_size);
		if (index && entry_field(search, index - 1, ENTRY_PC) == exit - 1) // Both count from 1.
			visit_entry(search, index - 1, end, false);
	}
}

/* The entries of calls follow those of checks, and have the offsets that the calls return to. */
static void visit_turbofan_calls(const struct entry_search *search, uint32_t checks)
{
	uint32_t calls = number_at(search, search->heap->layout.deopt_check_count + 1);
	for (uint32_t entry = checks; entry < checks + MIN(calls, MAX_SAFEPOINTS); entry++)
		visit_entry(search, entry, entry_field(search, entry, ENTRY_PC), false);
}

void v8_visit_call_sites(const struct v8_heap *heap, uint64_t deopt_data, const struct code *code,
			 void (*visit)(void *context, const struct v8_call_site *call), void *context)
{
	const struct v8_layout *layout = &heap->layout;
	if (!layout->deopt_entries || !code->bytes)
		return;
	AUTO_BUFFER bytes = { 0 };
	struct entry_search search = {
		heap,  deopt_data,
		code,  v8_read_bytes(heap, v8_array_at(heap, deopt_data, DEOPT_TRANSLATIONS), &bytes),
		visit, context,
	};
	uint32_t checks = layout->deopt_check_count
				  ? MIN(number_at(&search, layout->deopt_check_count), MAX_SAFEPOINTS)
				  : 0;
	if (code->tier.kind == CODE_MIDTIER)
		visit_maglev_calls(&search);
	else if (layout->deopt_check_count)
		visit_turbofan_calls(&search, checks);

	for (uint32_t entry = 0; entry < checks; entry++)
		visit_entry(&search, entry, number_at(&search, layout->deopt_exits) + (entry + 1) * EXIT_SIZE,
			    true);
}
