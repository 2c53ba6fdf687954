#include "runtime/vm/hotspot/walker.h"

#include "base/text.h"
#include "runtime/vm/hotspot/code_cache.h"
#include "runtime/vm/hotspot/method.h"
#include "runtime/vm/hotspot/routines.h"
#include "runtime/vm/hotspot/virtual/chunk_frames.h"

static const struct tier interpreted_tier = { CODE_INTERPRETED, "interpreter" };

static enum step_result return_to(struct walk *walk, const struct hotspot_caller *caller)
{
	return walk_return_to(walk, caller->pc, caller->sp, caller->fp);
}

/* A frame whose bytecode is not its method's is half built, or the method has been replaced. */
static bool find_bci(const struct hotspot_interpreted *frame, const struct hotspot_method *method,
		     uint32_t *bci_out)
{
	*bci_out = 0;
	if (frame->starting || !method->bytecode_size)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(frame->bytecodes); i++) {
		if (frame->bytecodes[i] - method->bytecodes < method->bytecode_size) {
			*bci_out = frame->bytecodes[i] - method->bytecodes;
			*bci_out -= frame->awaits_monitor && *bci_out;
			return true;
		}
	}
	return false;
}

static void push_stub(struct hotspot_vm *vm, struct walk *walk, const struct hotspot_blob *blob)
{
	struct hotspot_routine *routine = hotspot_routine_at(vm, blob, walk_lookup_pc(walk));
	walk_push_code(walk, routine ? hotspot_routine_code(vm, routine) : blob->code);
}

void hotspot_walker_push_interpreted(struct hotspot_vm *vm, struct walk *walk,
				     const struct hotspot_interpreted *frame)
{
	const struct hotspot_method *method =
		frame->method ? hotspot_method_at(vm, frame->method, walk->event->time_ns) : NULL;
	uint32_t bci;
	if (method && find_bci(frame, method, &bci))
		walk_push_source(walk, method->function, hotspot_method_line(method, bci), interpreted_tier);
	else
		walk_push_mark(walk, MARK_INTERPRETED);
}

static enum step_result step_interpreted(struct hotspot_walker *walker, struct hotspot_vm *vm,
					 struct walk *walk, const struct hotspot_blob *blob,
					 bool is_innermost)
{
	bool is_filled = walk_pc(walk) != walker->unfilled_pc;
	struct hotspot_interpreted frame;
	struct hotspot_caller caller;
	bool left = hotspot_frame_leave_interpreter(vm, walk, blob, &frame, &caller);
	if (!frame.method && hotspot_routine_at(vm, blob, walk_lookup_pc(walk)))
		push_stub(vm, walk, blob); // An intrinsic, or the last instructions of a return.
	else if (is_filled)
		hotspot_walker_push_interpreted(vm, walk, &frame);
	else
		walk_push_mark(walk, MARK_INTERPRETED);
	if (is_innermost && is_filled)
		walker->unoptimized_method = frame.method;
	return left ? return_to(walk, &caller) : STEP_BROKEN;
}

static void undo_deoptimization(struct walk *walk, const struct hotspot_blob *blob)
{
	uint64_t pc = walk_pc(walk);
	if ((pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]) &&
	    walk_read(walk, walk_sp(walk) + blob->original_pc_offset, &pc) &&
	    hotspot_blob_holds(blob, pc - 1)) {
		regs_set(&walk->regs, REG_PC, pc);
		walk->interrupted = false;
	}
}

static enum step_result step_nmethod(struct hotspot_vm *vm, struct walk *walk, struct hotspot_blob *blob)
{
	undo_deoptimization(walk, blob);
	struct hotspot_caller caller;
	bool left = hotspot_frame_leave_nmethod(vm, walk, blob, &caller);

	// A method calls the interpreter through a few instructions at its own end, which have no frame.
	bool in_own_stub = left && caller.sp < walk_sp(walk) + blob->frame_size &&
			   walk_pc(walk) >= blob->stubs && hotspot_blob_holds(blob, caller.pc);
	if (walk->event->time_ns < blob->validity.from_ns)
		walk_push_mark(walk, MARK_UNNAMED);
	else if (!in_own_stub)
		walk_push_code(walk, blob->code);
	return left ? return_to(walk, &caller) : STEP_BROKEN;
}

/* The VM called Java here, and saved where the thread had last been in Java. */
static enum step_result step_call_stub(struct hotspot_walker *walker, const struct hotspot_vm *vm,
				       struct walk *walk)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t anchor = hotspot_frame_call_wrapper(walk) + layout->call_anchor.offset;
	struct hotspot_caller last;
	if (walk_read(walk, anchor + layout->anchor_sp.offset, &last.sp) && last.sp > walk_sp(walk) &&
	    walk_read(walk, anchor + layout->anchor_fp.offset, &last.fp) &&
	    walk_read(walk, anchor + layout->anchor_pc.offset, &last.pc) &&
	    (last.pc || walk_read(walk, last.sp - WORD, &last.pc)))
		walker->anchor = last;
	return walk_return_by_fp(walk);
}

static enum step_result step_stub(struct hotspot_walker *walker, struct hotspot_vm *vm, struct walk *walk,
				  const struct hotspot_blob *blob)
{
	struct hotspot_caller caller;
	push_stub(vm, walk, blob);
	if (walk_pc(walk) == vm->call_stub_return)
		return step_call_stub(walker, vm, walk);
	if (!hotspot_frame_leave_stub(vm, walk, blob, &caller))
		return STEP_BROKEN;
	// These two push frames that all have one pc, and hold what was on the stack until they are filled.
	const char *name = blob->code->function->name;
	if (strstr(name, "DeoptimizationBlob") || strstr(name, "UncommonTrapBlob"))
		walker->unfilled_pc = caller.pc;
	return return_to(walk, &caller);
}

/* Native code between two Java frames. If it cannot be crossed, the frames beyond it need not be lost. */
static enum step_result step_towards_anchor(struct hotspot_walker *walker, struct target *target,
					    struct walk *walk)
{
	struct regs before = walk->regs;
	walk_push_pc(walk);
	if (walk_step_default(walk) == STEP_CALLER && walk_sp(walk) <= walker->anchor.sp)
		return STEP_CALLER;
	if (walk->ran_out)
		return STEP_BROKEN;
	struct hotspot_caller anchor = walker->anchor;
	walker->anchor = (struct hotspot_caller){ 0 };
	walk->regs = before;
	walk_push_mark(walk, MARK_PARTIAL);
	target_count(target, COUNTER_PARTIAL_NATIVE, 1);
	return return_to(walk, &anchor);
}

bool hotspot_is_continuation_method(const struct function *function, const char *name)
{
	const char *own_name = text_after(function->name, "jdk.internal.vm.Continuation.");
	return own_name && strcmp(own_name, name) == 0;
}

static enum step_result step_wrapper(struct hotspot_walker *walker, struct hotspot_vm *vm, struct walk *walk,
				     struct hotspot_blob *blob)
{
	walker->carries |= hotspot_is_continuation_method(blob->code->function, "enterSpecial");
	bool yields = hotspot_is_continuation_method(blob->code->function, "doYield");
	enum step_result result = step_nmethod(vm, walk, blob);
	if (yields) {
		walker->yield_pc = walk_pc(walk);
		walker->first_movable = walk->frames->count;
	}
	return result;
}

static bool push_heap_frames(const struct hotspot_walker *walker, struct hotspot_vm *vm, struct walk *walk,
			     const struct hotspot_virtual_copy *copy)
{
	if (hotspot_chunk_frames_are_all(vm, walk, copy, walker->yield_pc))
		frames_truncate(walk->frames, walker->first_movable);
	return hotspot_chunk_frames_push(vm, walk, copy);
}

/*
 * At the barrier, the frames in the heap come next. Inside these stubs some are in neither place, so the
 * time that it takes to bring them back counts for enterSpecial, on whose frame the stubs run.
 */
static enum step_result step_thawing(struct hotspot_walker *walker, struct hotspot_virtual_threads *virtual,
				     struct walk *walk, const struct hotspot_blob *blob)
{
	struct hotspot_vm *vm = virtual->vm;
	const struct hotspot_virtual_copy *copy =
		walker->carries ? NULL : hotspot_carried_in(&walk->event->sample);
	uint64_t entry_sp = copy ? copy->entry_sp : 0;
	walker->carries = true;

	bool at_barrier = !walk->interrupted && hotspot_frame_is_return_barrier(vm, blob, walk_pc(walk));
	if (!at_barrier)
		push_stub(vm, walk, blob);
	if (at_barrier ? !copy || !push_heap_frames(walker, vm, walk, copy) : !entry_sp) {
		walk_push_mark(walk, MARK_PARTIAL);
		target_count(virtual->target, COUNTER_PARTIAL_VIRTUAL, 1);
	}
	if (!at_barrier && !entry_sp)
		return STEP_ROOT;

	uint32_t size = hotspot_virtual_threads_push_entry(virtual, walk);
	struct hotspot_caller caller;
	return hotspot_frame_leave_continuation(vm, walk, entry_sp && size ? entry_sp + size : 0, &caller)
		       ? return_to(walk, &caller)
		       : STEP_BROKEN;
}

enum step_result hotspot_walker_step(struct hotspot_walker *walker, struct hotspot_virtual_threads *virtual,
				     struct walk *walk)
{
	struct hotspot_vm *vm = virtual->vm;
	uint64_t pc = walk_pc(walk), time_ns = walk->event->time_ns;
	if (!hotspot_vm_heap_at(vm, pc))
		return walker->anchor.sp ? step_towards_anchor(walker, virtual->target, walk) : STEP_NOT_MINE;
	walker->anchor = (struct hotspot_caller){ 0 };

	struct hotspot_blob *blob = hotspot_code_cache_find(vm, pc, !walk->interrupted, time_ns);
	if (!blob) {
		walk_push_mark(walk, MARK_UNNAMED);
		return STEP_BROKEN;
	}
	if (!walker->in_code_cache)
		walker->first_movable = walk->frames->count;
	walker->in_code_cache = true;
	if (hotspot_frame_is_thawing(vm, blob))
		return step_thawing(walker, virtual, walk, blob);
	if (blob->kind != BLOB_INTERPRETER && !hotspot_blob_is_nmethod(blob))
		return step_stub(walker, vm, walk, blob);
	bool is_innermost = !walker->ran_java;
	walker->ran_java = true;
	if (blob->kind == BLOB_WRAPPER)
		return step_wrapper(walker, vm, walk, blob);
	if (blob->kind == BLOB_INTERPRETER)
		return step_interpreted(walker, vm, walk, blob, is_innermost);
	if (is_innermost && blob->code->tier.kind == CODE_BASELINE)
		walker->unoptimized_method = blob->method;
	return step_nmethod(vm, walk, blob);
}
