#include "native/expression.h"

#include <dwarf.h>

struct operand_stack {
	uint64_t stack[16];
	size_t depth;
	bool failed;
};

static void push(struct operand_stack *m, uint64_t value)
{
	m->failed |= m->depth == ARRAY_SIZE(m->stack);
	if (!m->failed)
		m->stack[m->depth++] = value;
}

static uint64_t pop(struct operand_stack *m)
{
	m->failed |= m->depth == 0;
	return m->failed ? 0 : m->stack[--m->depth];
}

static void push_register(struct operand_stack *m, const struct regs *regs, uint64_t reg, uint64_t offset)
{
	m->failed |= reg >= REG_COUNT || !regs_has(regs, (unsigned)reg);
	if (!m->failed)
		push(m, regs->value[reg] + offset);
}

static void dereference(struct operand_stack *m, struct stack_reader stack)
{
	uint64_t address = pop(m), value = 0;
	m->failed = m->failed || !stack.read(stack.context, address, &value);
	push(m, value);
}

static uint64_t combine(struct operand_stack *m, uint8_t atom)
{
	uint64_t b = pop(m), a = pop(m);
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_shl:
		return a << (b & 63);
	case DW_OP_shr:
		return a >> (b & 63);
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	default:
		m->failed = true;
		return 0;
	}
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_frame *frame,
			 bool is_location, uint64_t *value_out)
{
	struct operand_stack m = { .depth = 0 };
	for (const Dwarf_Op *op = ops; op < ops + count && !m.failed; op++) {
		if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			push(&m, op->atom - DW_OP_lit0);
		else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
			push(&m, op->number);
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			push_register(&m, frame->regs, op->atom - DW_OP_breg0, op->number);
		else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
			push_register(&m, frame->regs, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
		else if (op->atom == DW_OP_call_frame_cfa)
			push(&m, frame->cfa);
		else if (op->atom == DW_OP_plus_uconst)
			push(&m, pop(&m) + op->number);
		else if (op->atom == DW_OP_deref)
			dereference(&m, frame->stack);
		else if (op->atom == DW_OP_drop)
			pop(&m);
		else if (op->atom != DW_OP_stack_value)
			push(&m, combine(&m, op->atom));
		is_location &= op->atom != DW_OP_stack_value && op->atom != DW_OP_regx;
	}
	if (is_location)
		dereference(&m, frame->stack);
	*value_out = pop(&m);
	return !m.failed;
}
