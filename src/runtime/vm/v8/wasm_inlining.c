#include "runtime/vm/v8/wasm_inlining.h"

#include "arch/insn.h"
#include "arch/regs.h"
#include "runtime/vm/v8/position_table.h"

enum { MAX_TABLES_SIZE = 16 << 20 };

/* A position is that of its first instruction and of its calls. The others may have come from anywhere. */
static void add_position(struct code *code, uint32_t from, uint32_t to, uint32_t site)
{
	struct insn insn;
	for (uint32_t at = from;
	     at < MIN(to, code->size) &&
	     insn_decode(HOST_MACHINE, code->bytes + at, code->size - at, code->start + at, &insn);
	     at += insn.size) {
		if (at == from || insn.flow == FLOW_CALL)
			vec_push(&code->facts, (struct code_fact){ FACT_CHECK, at, site });
		if (insn.flow == FLOW_CALL) {
			code_add_span(code, at, site);
			code_add_span(code, at + insn.size, NO_SITE);
		}
	}
}

void v8_wasm_add_inlined_calls(const struct v8_heap *heap, const struct v8_wasm_code *found,
			       struct code *code,
			       struct function *(*function_at)(const void *context, uint32_t index),
			       const void *context)
{
	size_t size = (size_t)found->positions_size + found->inlinings_size;
	if (!code->bytes || !found->inlinings_size || size > MAX_TABLES_SIZE)
		return;
	AUTO_FREE uint8_t *bytes = memory_copy(heap->memory, found->positions, size);
	struct cursor inlinings = cursor_over(bytes, bytes ? size : 0);
	struct position_table table = { cursor_split(&inlinings, found->positions_size),
					heap->layout.position_flag_bits, -1 };

	// The site of each inlining is its id plus one. Its caller comes before it.
	code_add_site(code, code->function, 0, NO_SITE);
	while (inlinings.left && !inlinings.overrun) {
		uint32_t index = cursor_u32(&inlinings);
		cursor_u8(&inlinings); // Whether it was a tail call.
		uint32_t caller = (uint32_t)(position_inlining(cursor_u64(&inlinings)) + 1);
		if (inlinings.overrun || caller >= code->sites.count)
			return;
		SCOPED(function) function = function_at(context, index);
		code_add_site(code, function, 0, caller);
	}

	code->coarse = true;
	for (bool more = next_position(&table); more;) {
		uint32_t from = (uint32_t)table.code_offset;
		uint32_t site = (uint32_t)(position_inlining(table.position) + 1);
		more = next_position(&table);
		if (site < code->sites.count)
			add_position(code, from, more ? (uint32_t)table.code_offset : code->size, site);
	}
}
