/*
 * Every finished frame begins with the return address and the caller's frame pointer, fp.
 * The interpreter and the call stub keep fp pointing there; compiled code uses it for other things, and its
 * frames are found by their size. A caller is accepted only if its pc is a place that code returns to.
 */
#include "runtime/vm/hotspot/frames.h"

#include "runtime/vm/hotspot/code_cache.h"
#include "runtime/vm/hotspot/cpu.h"
#include "runtime/vm/hotspot/lookahead.h"
#include "runtime/vm/hotspot/routines.h"

/* Offsets from fp. */
enum { SENDER_SP_SLOT = -1 * WORD, METHOD_SLOT = -3 * WORD };

enum {
	SHORT_LOOK = 24, // Instructions: any epilogue is shorter.
	LONG_LOOK = 600,
	LINK_SIZE = 2 * WORD, // The saved fp and the return address.
	MAX_SCAN = 64 * WORD,
};

/* The frame that is being left. */
struct frame_search {
	struct hotspot_vm *vm;
	struct walk *walk;
	const struct hotspot_blob *blob;
	struct hotspot_caller *found;
};

static uint64_t stack_word(struct walk *walk, uint64_t remote_addr)
{
	uint64_t value;
	return walk_read(walk, remote_addr, &value) ? value : 0;
}

static const struct hotspot_blob *blob_returned_to(const struct frame_search *search, uint64_t pc)
{
	pc = regs_code_address(pc);
	if (!hotspot_vm_heap_at(search->vm, pc))
		return NULL;
	return hotspot_code_cache_find(search->vm, pc, true, search->walk->event->time_ns);
}

static bool follows_call(const struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc)
{
	uint8_t before[INSN_MAX_SIZE];
	size_t size = MIN(sizeof(before), pc - blob->start);
	return hotspot_blob_bytes(vm, blob, pc - size, before, size) && insn_ends_with_call(before, size);
}

bool hotspot_frame_is_thawing(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	return vm->layout.virtual_thread.exists && blob->kind == BLOB_STUB && !blob->frame_size &&
	       strstr(blob->code->function->name, "continuation");
}

/* The barrier, and the stub that takes its place in a thread that was preempted, follow no call. */
bool hotspot_frame_is_return_barrier(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				     uint64_t pc)
{
	return hotspot_frame_is_thawing(vm, blob) && !follows_call(vm, blob, pc);
}

static bool is_return_address(const struct frame_search *search, uint64_t pc)
{
	// Only stubs are called from native code.
	const struct hotspot_blob *blob = blob_returned_to(search, pc);
	if (!blob)
		return search->blob && search->blob->kind == BLOB_STUB &&
		       !hotspot_vm_heap_at(search->vm, pc) && walk_is_return_address(search->walk, pc);
	// The interpreter pushes the address that it wants to come back to, and jumps.
	return blob->kind == BLOB_INTERPRETER || pc == search->vm->call_stub_return ||
	       hotspot_blob_describes(blob, pc) ||
	       (pc && (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])) ||
	       follows_call(search->vm, blob, pc) || hotspot_frame_is_return_barrier(search->vm, blob, pc);
}

static bool accept(const struct frame_search *search, struct hotspot_caller caller)
{
	caller.pc = regs_code_address(caller.pc);
	if (!is_return_address(search, caller.pc))
		return false;
	// These callers find their frames by fp, and the stack pointer is only where the callee left it.
	const struct hotspot_blob *blob = blob_returned_to(search, caller.pc);
	uint64_t sp = walk_sp(search->walk);
	if (caller.pc == search->vm->call_stub_return || (blob && blob->kind == BLOB_INTERPRETER)) {
		if (caller.fp < sp)
			return false;
		caller.sp = caller.sp >= sp && caller.sp <= caller.fp ? caller.sp : sp;
	}
	if (caller.sp < sp)
		return false;
	*search->found = caller;
	return true;
}

/* The frame whose saved fp is at @p link. */
static bool try_link(const struct frame_search *search, uint64_t link)
{
	struct walk *walk = search->walk;
	return accept(search, (struct hotspot_caller){ stack_word(walk, link + WORD), link + LINK_SIZE,
						       stack_word(walk, link) });
}

static bool try_frame_size(const struct frame_search *search)
{
	uint32_t size = search->blob->frame_size;
	return size && try_link(search, walk_sp(search->walk) + size - LINK_SIZE);
}

/* Taking the frame to be finished where the lookahead has got to. */
static bool try_finished(const struct frame_search *search, struct hotspot_lookahead *ahead)
{
	uint64_t sp = hotspot_lookahead_reg(ahead, REG_SP) + search->blob->frame_size;
	return search->blob->frame_size &&
	       accept(search, (struct hotspot_caller){ hotspot_lookahead_load(ahead, sp - WORD), sp,
						       hotspot_lookahead_load(ahead, sp - LINK_SIZE) });
}

/* Taking the code to have just gone back to its caller, at @p pc. */
static bool try_returned(const struct frame_search *search, const struct hotspot_lookahead *ahead,
			 uint64_t pc)
{
	return accept(search, (struct hotspot_caller){ pc, hotspot_lookahead_reg(ahead, REG_SP),
						       hotspot_lookahead_reg(ahead, REG_FP) });
}

/* An adapter stretches its caller's frame, and then tells the interpreter where that really ends. */
static bool try_tail_call(const struct frame_search *search, struct hotspot_lookahead *ahead, bool is_adapted)
{
	uint64_t sp = is_adapted ? hotspot_lookahead_reg(ahead, hotspot_cpu_sender_sp_reg(search->vm))
				 : hotspot_lookahead_reg(ahead, REG_SP) + CALL_PUSH_SIZE;
	return accept(search,
		      (struct hotspot_caller){ term_value(emulator_return_address(&ahead->emulator, 0)), sp,
					       hotspot_lookahead_reg(ahead, REG_FP) });
}

static bool try_landmark(const struct frame_search *search, struct hotspot_lookahead *ahead)
{
	enum blob_kind kind = search->blob->kind;
	switch (ahead->landmark) {
	case LANDMARK_RETURN:
		return try_returned(search, ahead, term_value(ahead->emulator.effect.target));
	case LANDMARK_JUMP_OUT:
		// A method rethrows without its frame, but goes to its exception handler with it.
		return try_tail_call(search, ahead, false) || try_finished(search, ahead);
	case LANDMARK_JUMP_INDIRECT:
		return kind == BLOB_METHOD ? try_finished(search, ahead)
					   : try_tail_call(search, ahead, kind == BLOB_ADAPTER);
	case LANDMARK_CALL:
		// Other calls, such as those of GC barriers, are made with registers pushed.
		return hotspot_blob_describes(search->blob, ahead->emulator.state.pc) &&
		       try_finished(search, ahead);
	case LANDMARK_STEADY:
		return kind == BLOB_METHOD && try_finished(search, ahead);
	default:
		return false;
	}
}

static bool try_lookahead(const struct frame_search *search, unsigned budget)
{
	CLEANUP(hotspot_lookahead_deinit) struct hotspot_lookahead ahead;
	hotspot_lookahead_init(&ahead, search->vm, search->walk, search->blob, budget);
	while (hotspot_lookahead_step(&ahead)) {
		if (try_landmark(search, &ahead))
			return true;
	}
	return false;
}

/*
 * Most samples find a method's frame finished. That is then so for every sample at that pc, and at those that
 * the lookahead passed before anything touched the frame.
 */
static bool try_lookahead_and_learn(const struct frame_search *search, struct hotspot_blob *blob)
{
	CLEANUP(hotspot_lookahead_deinit) struct hotspot_lookahead ahead;
	hotspot_lookahead_init(&ahead, search->vm, search->walk, blob, LONG_LOOK);
	const struct emulator *emulator = &ahead.emulator;
	uint64_t passed[SHORT_LOOK] = { walk_pc(search->walk) }, sp = walk_sp(search->walk);
	size_t count = 1;
	bool is_straight = true, has_saved_link = false;
	while (hotspot_lookahead_step(&ahead)) {
		has_saved_link |=
			emulator->effect.stored & (UINT64_C(1) << REG_FP | UINT64_C(1) << REG_RETURN);
		if (try_landmark(search, &ahead)) {
			bool is_framed = !has_saved_link && search->found->sp == sp + blob->frame_size;
			while (is_framed && count)
				bitset_add(&blob->framed, passed[--count] - blob->start);
			return true;
		}
		is_straight &= !emulator->path_ended && !emulator->state.crossed_call &&
			       hotspot_lookahead_reg(&ahead, REG_SP) == sp &&
			       emulator->state.pc < blob->stubs;
		if (is_straight && count < ARRAY_SIZE(passed))
			passed[count++] = emulator->state.pc;
	}
	return false;
}

bool hotspot_frame_leave_nmethod(struct hotspot_vm *vm, struct walk *walk, struct hotspot_blob *blob,
				 struct hotspot_caller *caller_out)
{
	struct frame_search search = { vm, walk, blob, caller_out };
	bool at_call = !walk->interrupted &&
		       (blob->kind == BLOB_WRAPPER || hotspot_blob_describes(blob, walk_pc(walk)));
	if ((at_call || bitset_has(&blob->framed, walk_pc(walk) - blob->start)) && try_frame_size(&search))
		return true;
	return try_lookahead_and_learn(&search, blob) || try_frame_size(&search);
}

/* Whether the instruction before @p pc calls straight into the blob that is being left. */
static bool is_called_from(const struct frame_search *search, uint64_t pc)
{
	const struct hotspot_blob *caller = blob_returned_to(search, pc);
	return caller && hotspot_cpu_calls_into(search->vm, caller, regs_code_address(pc), search->blob);
}

/* In a stub without a frame fp belongs to some older frame, and following it would skip those between. */
static bool try_own_fp(const struct frame_search *search)
{
	uint64_t link = walk_fp(search->walk);
	return link - walk_sp(search->walk) < search->walk->event->sample.stack.size &&
	       is_called_from(search, stack_word(search->walk, link + WORD)) && try_link(search, link);
}

/* The stubs that dispatch exceptions do not return: they pop the pc that threw, and jump to a handler. */
static bool try_exception_dispatch(const struct frame_search *search)
{
	CLEANUP(hotspot_lookahead_deinit) struct hotspot_lookahead ahead;
	hotspot_lookahead_init(&ahead, search->vm, search->walk, search->blob, LONG_LOOK);
	unsigned pc_reg = hotspot_cpu.exception_pc_reg;
	uint64_t threw = search->walk->interrupted ? hotspot_lookahead_reg(&ahead, pc_reg) : 0;
	while (hotspot_lookahead_step(&ahead)) {
		if (effect_restores(&ahead.emulator.effect, pc_reg))
			threw = hotspot_lookahead_reg(&ahead, pc_reg);
		if (ahead.landmark == LANDMARK_JUMP_INDIRECT)
			return try_returned(search, &ahead, threw);
	}
	return false;
}

bool hotspot_frame_leave_stub(struct hotspot_vm *vm, struct walk *walk, const struct hotspot_blob *blob,
			      struct hotspot_caller *caller_out)
{
	struct frame_search search = { vm, walk, blob, caller_out };
	if (!walk->interrupted && try_frame_size(&search))
		return true;
	const char *name = blob->code->function->name;
	if ((strstr(name, "ExceptionBlob") || strstr(name, "unwind_exception")) &&
	    try_exception_dispatch(&search))
		return true;
	return try_lookahead(&search, SHORT_LOOK) || try_own_fp(&search) ||
	       try_lookahead(&search, LONG_LOOK) || try_frame_size(&search);
}

/* Where a method entry has made its frame. Some never do. */
static uint64_t framed_from(const struct frame_search *search, const struct hotspot_routine *entry)
{
	const struct hotspot_blob *blob = search->blob;
	if (!blob->code->bytes || entry->start < blob->start || entry->end > blob->end)
		return entry->start;
	const uint8_t *bytes = blob->code->bytes + (entry->start - blob->start);
	return entry->start + hotspot_cpu_unframed_size(search->vm, bytes, entry->end - entry->start);
}

/* Whether the last instruction saved the sender's sp in a new interpreted frame. */
static bool has_entered(const struct frame_search *search, struct hotspot_lookahead *ahead)
{
	unsigned sender_sp = hotspot_cpu_sender_sp_reg(search->vm);
	return ahead->emulator.effect.stored >> sender_sp & 1 &&
	       hotspot_lookahead_load(ahead, hotspot_lookahead_reg(ahead, REG_FP) + SENDER_SP_SLOT) ==
		       hotspot_lookahead_reg(ahead, sender_sp);
}

static bool try_entered(const struct frame_search *search, struct hotspot_lookahead *ahead,
			struct hotspot_interpreted *frame)
{
	uint64_t fp = hotspot_lookahead_reg(ahead, REG_FP);
	frame->method = hotspot_lookahead_reg(ahead, hotspot_cpu.method_reg);
	frame->starting = true;
	return accept(search, (struct hotspot_caller){ hotspot_lookahead_load(ahead, fp + WORD),
						       hotspot_lookahead_load(ahead, fp + SENDER_SP_SLOT),
						       hotspot_lookahead_load(ahead, fp) });
}

/* For the stretches of the interpreter in which fp is the caller's. False if this is not one. */
static bool try_unframed(const struct frame_search *search, const struct hotspot_routine *routine,
			 struct hotspot_interpreted *frame)
{
	bool entering =
		routine->role == ROUTINE_METHOD_ENTRY && walk_pc(search->walk) < framed_from(search, routine);
	if (!entering && !search->walk->interrupted)
		return false;

	CLEANUP(hotspot_lookahead_deinit) struct hotspot_lookahead ahead;
	hotspot_lookahead_init(&ahead, search->vm, search->walk, search->blob,
			       entering ? LONG_LOOK : SHORT_LOOK);
	ahead.start = routine->start;
	ahead.end = routine->end;

	// Where leaving takes two instructions, the frame's slots are gone after the first.
	bool has_slots = walk_sp(search->walk) != walk_fp(search->walk);
	const struct insn_effect *effect = &ahead.emulator.effect;
	while (hotspot_lookahead_step(&ahead)) {
		if (!entering &&
		    (ahead.landmark == LANDMARK_CALL || (has_slots && effect_restores(effect, REG_FP))))
			break;
		if (entering && has_entered(search, &ahead))
			return try_entered(search, &ahead, frame);
		if (ahead.landmark == LANDMARK_JUMP_INDIRECT &&
		    try_returned(search, &ahead, term_value(effect->target)))
			return true;
	}
	return false;
}

/* A slot of an interpreted frame. While the frame is being built, the value is still in its register. */
static uint64_t slot_or_register(struct walk *walk, int slot, unsigned reg)
{
	uint64_t address = walk_fp(walk) + slot;
	return address >= walk_sp(walk) ? stack_word(walk, address) : walk->regs.value[reg];
}

bool hotspot_frame_leave_interpreter(struct hotspot_vm *vm, struct walk *walk,
				     const struct hotspot_blob *blob, struct hotspot_interpreted *frame_out,
				     struct hotspot_caller *caller_out)
{
	struct frame_search search = { vm, walk, blob, caller_out };
	*frame_out = (struct hotspot_interpreted){ 0 };
	const struct hotspot_routine *known = hotspot_routine_at(vm, blob, walk_lookup_pc(walk));
	if (known) {
		struct hotspot_routine routine = *known;
		if (try_unframed(&search, &routine, frame_out))
			return true;
		if (routine.role == ROUTINE_METHOD_ENTRY && walk_pc(walk) < framed_from(&search, &routine))
			return false;
	}

	uint64_t fp = walk_fp(walk);
	if (fp < walk_sp(walk))
		return false;
	uint64_t bytecode_slot = fp + (vm->layout.only_code_heap.exists ? hotspot_cpu.bytecode_slot_jdk8
									: hotspot_cpu.bytecode_slot);
	*frame_out = (struct hotspot_interpreted){
		.method = slot_or_register(walk, METHOD_SLOT, hotspot_cpu.method_reg),
		.bytecodes = { walk->interrupted ? walk->regs.value[hotspot_cpu.bytecode_reg] : 0,
			       stack_word(walk, bytecode_slot) },
		.starting = bytecode_slot < walk_sp(walk),
		.awaits_monitor =
			!walk->interrupted && hotspot_routines_enter_monitor_at(vm, blob, walk_pc(walk)),
	};
	return accept(&search, (struct hotspot_caller){
				       stack_word(walk, fp + WORD),
				       slot_or_register(walk, SENDER_SP_SLOT, hotspot_cpu_sender_sp_reg(vm)),
				       stack_word(walk, fp) });
}

bool hotspot_frame_leave_continuation(struct hotspot_vm *vm, struct walk *walk, uint64_t end,
				      struct hotspot_caller *caller_out)
{
	struct frame_search search = { vm, walk, NULL, caller_out };
	if (end)
		return try_link(&search, end - LINK_SIZE);

	// It lies above the arguments of the frame that was left.
	for (uint64_t link = walk_sp(walk); link < walk_sp(walk) + MAX_SCAN; link += WORD) {
		const struct hotspot_blob *blob = blob_returned_to(&search, stack_word(walk, link + WORD));
		if (blob && blob->kind != BLOB_STUB && try_link(&search, link))
			return true;
	}
	return false;
}

uint64_t hotspot_frame_call_wrapper(struct walk *walk)
{
	return stack_word(walk, walk_fp(walk) + hotspot_cpu.call_wrapper_slot);
}
