#include "runtime/vm/ruby/stack.h"

/* A frame's flags are in its environment, above the enclosing environment and the method entry. */
enum {
	ENV_OUTER = 1 * RUBY_WORD,
	ENV_ENTRY = 2 * RUBY_WORD,
	ENV_TAG_BITS = 3,
	FLAG_LOCAL = 0x2,
	FLAG_FINISH = 0x20,

	MAGIC_MASK = 0x7fff0001,
	MAGIC_METHOD = 0x11110001,
	MAGIC_BLOCK = 0x22220001,
	MAGIC_CLASS = 0x33330001,
	MAGIC_TOP = 0x44440001,
	MAGIC_C_METHOD = 0x55550001,
	MAGIC_EVAL = 0x77770001,
	MAGIC_RESCUE = 0x78880001,
	MAGIC_DUMMY = 0x79990001,

	MAX_STACK_WORDS = 1 << 30,
	MAX_NESTING = 64,
};

struct control_frame {
	uint64_t pc, sp, iseq, self, env;
};

bool ruby_read_context(const struct ruby_vm *vm, uint64_t ec, struct ruby_context *context_out)
{
	struct ruby_context context;
	if (ec % RUBY_WORD || !memory_read(vm->memory, ec, &context, sizeof(context)))
		return false;
	uint64_t end = ruby_stack_end(&context), size = vm->layout.frame_size;
	if (context.stack_words > MAX_STACK_WORDS || context.frame < context.stack || context.frame >= end ||
	    (end - context.frame) % size)
		return false;
	uint64_t first_env = ruby_word(vm, end - size + offsetof(struct control_frame, env));
	*context_out = context;
	return (ruby_word(vm, first_env) & MAGIC_MASK) == MAGIC_DUMMY;
}

/* Ruby's own backtraces leave out the same: blocks written in C, and frames that only hold a scope. */
static bool classify(const struct control_frame *frame, uint64_t flags, enum ruby_frame_kind *kind_out)
{
	switch (flags & MAGIC_MASK) {
	case MAGIC_METHOD:
		*kind_out = RUBY_FRAME_METHOD;
		return true;
	case MAGIC_C_METHOD:
		*kind_out = RUBY_FRAME_C_METHOD;
		return true;
	case MAGIC_TOP:
		*kind_out = RUBY_FRAME_CODE;
		return frame->pc;
	case MAGIC_BLOCK:
	case MAGIC_CLASS:
	case MAGIC_EVAL:
	case MAGIC_RESCUE:
		*kind_out = RUBY_FRAME_CODE;
		return true;
	default:
		return false;
	}
}

static uint64_t entry_of(const struct ruby_vm *vm, uint64_t env)
{
	for (unsigned i = 0; i < MAX_NESTING && !(ruby_word(vm, env) & FLAG_LOCAL); i++)
		env = ruby_word(vm, env - ENV_OUTER) & ~(uint64_t)ENV_TAG_BITS;
	return ruby_word(vm, env - ENV_ENTRY);
}

/* A method that has matched a pattern keeps $~ in the entry's place. */
uint64_t ruby_frame_method(const struct ruby_vm *vm, const struct ruby_frame *frame)
{
	uint64_t entry = frame->entry;
	if (ruby_is(vm, entry, RUBY_SVAR))
		entry = RUBY_FIELD(vm, entry, svar_entry);
	return ruby_is(vm, entry, RUBY_METHOD_ENTRY) ? entry : 0;
}

bool ruby_read_frames(const struct ruby_vm *vm, const struct ruby_context *context, size_t max_count,
		      struct ruby_frames *frames)
{
	uint64_t at = context->frame, end = ruby_stack_end(context);
	struct control_frame frame;
	for (size_t i = 0; i < max_count && at < end && memory_read(vm->memory, at, &frame, sizeof(frame));
	     i++, at += vm->layout.frame_size) {
		uint64_t flags = ruby_word(vm, frame.env);
		enum ruby_frame_kind kind;
		if (classify(&frame, flags, &kind))
			vec_push(frames, (struct ruby_frame){ kind, flags & FLAG_FINISH, frame.pc, frame.iseq,
							      entry_of(vm, frame.env),
							      RUBY_FIELD(vm, at, frame_jit_return), at });
	}
	return at == end;
}
