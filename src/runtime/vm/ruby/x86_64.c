/*
 * YJIT's code has one machine frame, however many methods it runs, and no frame pointer. It returns through
 * the control frames, where analysis cannot follow it. ZJIT's frames are ordinary ones.
 */
#include "runtime/vm/ruby/cpu.h"

enum { FRAME_REGISTER = X86_R13, EC_REGISTER = X86_R12, MAX_PUSHED_WORDS = 24 };

static const unsigned saved_on_entry[] = { X86_R13, X86_R12, X86_RBX };

static bool is_in_yjit(const struct ruby_machine *machine, const struct ruby_capture *captured,
		       const struct walk *walk)
{
	uint64_t frame_addr = walk->regs.value[FRAME_REGISTER];
	if (!regs_has(&walk->regs, EC_REGISTER) || !regs_has(&walk->regs, FRAME_REGISTER) ||
	    walk->regs.value[EC_REGISTER] != captured->ec || frame_addr < captured->context.stack ||
	    frame_addr >= ruby_stack_end(&captured->context))
		return false;

	// For an instruction or two, the register has a new frame that the context has yet to hear of.
	size_t at = vec_partition_point(&captured->frames, frame, frame->remote_addr < frame_addr);
	return !machine->vm->layout.has_zjit ||
	       (at < captured->frames.count &&
		ruby_is_generated(walk, captured->frames.items[at].jit_return));
}

static void restore(struct walk *walk, unsigned reg, uint64_t slot)
{
	uint64_t value;
	if (slot >= walk_sp(walk) && walk_read(walk, slot, &value))
		regs_set(&walk->regs, reg, value);
}

static enum step_result leave_at(struct walk *walk, uint64_t return_slot, uint64_t pc)
{
	// With --yjit-perf it has a frame pointer after all.
	uint64_t slot = return_slot;
	if (walk_fp(walk) == slot - RUBY_WORD)
		restore(walk, REG_FP, slot -= RUBY_WORD);
	for (size_t i = 0; i < ARRAY_SIZE(saved_on_entry); i++)
		restore(walk, saved_on_entry[i], slot -= RUBY_WORD);
	walk->regs.known &= REGS_CALLEE_SAVED;
	regs_set(&walk->regs, REG_PC, pc);
	regs_set(&walk->regs, REG_SP, return_slot + RUBY_WORD);
	walk->interrupted = false;
	return STEP_CALLER;
}

/* YJIT only ever pushes, so no stale return address lies below the real one. */
static enum step_result leave_yjit(const struct ruby_machine *machine, struct walk *walk)
{
	uint64_t slot = walk_sp(walk), pc;
	for (unsigned i = 0; i < MAX_PUSHED_WORDS && walk_read(walk, slot, &pc); i++, slot += RUBY_WORD) {
		const struct mapping *mapping = process_mapping_at(walk->process, pc);
		if (mapping && mapping->image && walk_is_return_address(walk, pc))
			return mapping->image == machine->image ? leave_at(walk, slot, pc) : STEP_BROKEN;
	}
	return STEP_BROKEN;
}

enum step_result ruby_step_generated(const struct ruby_machine *machine, const struct ruby_capture *captured,
				     struct walk *walk)
{
	if (is_in_yjit(machine, captured, walk) && leave_yjit(machine, walk) == STEP_CALLER)
		return STEP_CALLER;

	// On the way in, YJIT has yet to load its registers.
	enum step_result result = walk_step_default(walk);
	return result == STEP_BROKEN && walk->interrupted ? leave_yjit(machine, walk) : result;
}
