#include "runtime/vm/php/frames.h"

static struct php_frame read_frame(const struct php_vm *vm, uint64_t at)
{
	return (struct php_frame){ PHP_FRAME_USER, PHP_U32(vm, at, frame_flags) & vm->layout.flag_entry,
				   .remote_addr = at, .function_addr = PHP_WORD(vm, at, frame_function),
				   .saved.remote_addr = PHP_WORD(vm, at, frame_op) };
}

/* The placeholder has the outermost generator, and each of them its delegate, up to the one that runs. */
static void add_delegating(const struct php_vm *vm, uint64_t placeholder, size_t limit,
			   struct php_frames *frames)
{
	AUTO_VEC(uint64_t) waiting = { 0 };
	for (uint64_t generator = PHP_WORD(vm, placeholder, placeholder_generator), delegate;
	     waiting.count < limit && (delegate = PHP_WORD(vm, generator, generator_delegate));
	     generator = delegate)
		vec_push(&waiting, PHP_WORD(vm, generator, generator_frame));
	while (waiting.count) {
		struct php_frame frame = read_frame(vm, waiting.items[--waiting.count]);
		frame.is_delegating = true;
		vec_last(frames)->is_entry = false; // They are shown in the same run.
		vec_push(frames, frame);
	}
}

static bool is_generator(const struct php_vm *vm, uint64_t frame)
{
	return PHP_U32(vm, frame, frame_flags) & vm->layout.flag_generator;
}

/*
 * A generator becomes the innermost frame before it is linked to its new caller, and runs after that. Until
 * then the code that resumes it keeps the caller in a register, which proves the link.
 */
static bool may_be_unlinked(const struct php_vm *vm, const struct regs *regs, uint64_t frame)
{
	if (!is_generator(vm, frame) ||
	    PHP_U8(vm, PHP_WORD(vm, frame, frame_generator), generator_flags) & vm->layout.flag_running)
		return false;
	uint64_t caller = PHP_WORD(vm, frame, frame_previous);
	if (!PHP_WORD(vm, caller, frame_function))
		caller = PHP_WORD(vm, caller, frame_previous);
	for (unsigned reg = 0; reg < REG_COUNT && caller; reg++) {
		if ((uint64_t)REGS_CALLEE_SAVED >> reg & 1 && regs_has(regs, reg) &&
		    regs->value[reg] == caller)
			return false;
	}
	return true;
}

void php_read_frames(const struct php_vm *vm, const struct regs *regs, size_t limit,
		     struct php_frames *frames)
{
	uint64_t at = PHP_WORD(vm, vm->globals, globals_frame), callee = 0;
	if (at && may_be_unlinked(vm, regs, at)) {
		vec_push(frames, (struct php_frame){ PHP_FRAME_GAP });
		return;
	}
	for (size_t steps = 0; at && steps < limit && frames->count < limit; steps++) {
		if (PHP_WORD(vm, at, frame_function))
			vec_push(frames, read_frame(vm, at));
		else if (frames->count && is_generator(vm, callee))
			add_delegating(vm, at, limit - frames->count, frames);
		callee = at;
		at = PHP_WORD(vm, at, frame_previous);
	}
}

/* The constructor of an attribute is called from a frame that has no code, only a file for error messages. */
static bool classify(const struct php_vm *vm, struct php_frame *frame)
{
	if (PHP_U8(vm, frame->function_addr, function_type) != vm->layout.type_internal)
		return frame->kind == PHP_FRAME_GAP || PHP_WORD(vm, frame->function_addr, function_ops);
	frame->handler = PHP_WORD(vm, frame->function_addr, function_handler);
	frame->kind = frame->handler ? PHP_FRAME_INTERNAL : PHP_FRAME_FIBER;
	frame->is_entry = false;
	return true;
}

void php_classify_frames(const struct php_vm *vm, size_t limit, struct php_frames *frames)
{
	bool is_whole = frames->count < limit;
	size_t kept = 0;
	vec_for_each(frame, frames) {
		if (classify(vm, frame))
			frames->items[kept++] = *frame;
	}
	frames->count = kept;

	// opcache evaluates constants in a frame of its own making, which has no caller.
	if (kept && is_whole && vec_last(frames)->kind == PHP_FRAME_USER && !vec_last(frames)->is_entry) {
		frames->count = 0;
		vec_push(frames, (struct php_frame){ PHP_FRAME_GAP });
	}
}

bool php_frame_has_op(const struct php_vm *vm, const struct php_frame *frame, uint64_t op)
{
	uint64_t offset = op - PHP_WORD(vm, frame->function_addr, function_ops);
	return offset % vm->layout.op_size == 0 &&
	       offset / vm->layout.op_size < PHP_U32(vm, frame->function_addr, function_op_count);
}

/* Some versions step past the instruction when they suspend a generator, and others when they resume it. */
uint32_t php_delegating_line(const struct php_vm *vm, const struct php_frame *frame)
{
	for (uint64_t back = 0; back <= vm->layout.op_size; back += vm->layout.op_size) {
		uint64_t op = frame->saved.remote_addr - back;
		if (php_frame_has_op(vm, frame, op) && PHP_U8(vm, op, op_code) == vm->layout.code_yield_from)
			return PHP_U32(vm, op, op_line);
	}
	return 0;
}

static uint64_t element_of(const struct php_vm *vm, uint64_t variable, uint32_t index)
{
	return memory_u64(vm->memory, memory_u64(vm->memory, variable) + index * sizeof(uint64_t));
}

bool php_frameless_callee(const struct php_vm *vm, const struct php_frame *caller,
			  struct php_frame *callee_out)
{
	uint64_t op = caller->saved.remote_addr;
	if (!caller->saved.line ||
	    PHP_U8(vm, op, op_code) - vm->layout.code_frameless >= vm->layout.frameless_code_count)
		return false;
	uint32_t index = PHP_U32(vm, op, op_extended_value);
	*callee_out = (struct php_frame){ PHP_FRAME_FRAMELESS,
					  .function_addr = element_of(vm, vm->frameless_functions, index),
					  .handler = element_of(vm, vm->frameless_handlers, index) };
	return callee_out->handler;
}
