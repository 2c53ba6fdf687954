/*
 * In a chunk, frames have the shape that they have on a stack. But since the chunk may move, an interpreted
 * frame's pointers are distances in words: its fp from where that is saved, and the others from its fp.
 */
#include "runtime/vm/hotspot/virtual/chunk_frames.h"

#include "runtime/vm/hotspot/code_cache.h"
#include "runtime/vm/hotspot/cpu.h"
#include "runtime/vm/hotspot/routines.h"
#include "runtime/vm/hotspot/walker.h"

/* In words, from a frame's sp and from its fp. */
enum { PC_SLOT = -1, FP_SLOT = -2, SENDER_SP_SLOT = -1, METHOD_SLOT = -3, LINK_WORDS = 2 };

/* Places are indexes of the chunk's words. */
struct chunk_walk {
	struct hotspot_vm *vm;
	struct walk *walk;
	const struct hotspot_chunk *chunk;
	uint64_t sp;
	uint64_t own_sp; // Where the frame began before an interpreted callee stretched it.
};

static uint64_t word_at(const struct hotspot_chunk *chunk, uint64_t index)
{
	return index < chunk->count ? chunk->words[index] : 0;
}

static const struct hotspot_blob *blob_at(struct hotspot_vm *vm, const struct walk *walk, uint64_t pc)
{
	return hotspot_vm_heap_at(vm, pc) ? hotspot_code_cache_find(vm, pc, true, walk->event->time_ns)
					  : NULL;
}

static void leave_interpreted(struct chunk_walk *at, bool awaits_monitor)
{
	const struct hotspot_chunk *chunk = at->chunk;
	uint64_t fp = at->sp + FP_SLOT + word_at(chunk, at->sp + FP_SLOT);
	uint64_t bytecode_slot = fp + hotspot_cpu.bytecode_slot / WORD, locals_slot = bytecode_slot + 1;
	struct hotspot_interpreted frame = { word_at(chunk, fp + METHOD_SLOT),
					     { word_at(chunk, bytecode_slot) },
					     .awaits_monitor = awaits_monitor };
	hotspot_walker_push_interpreted(at->vm, at->walk, &frame);

	bool is_last = fp < chunk->count && fp + word_at(chunk, locals_slot) + 1 >= chunk->count;
	at->sp = is_last ? chunk->count : fp + LINK_WORDS;
	at->own_sp = fp + word_at(chunk, fp + SENDER_SP_SLOT);
}

static bool leave_compiled(struct chunk_walk *at, const struct hotspot_blob *blob, uint64_t pc)
{
	if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
		pc = word_at(at->chunk, at->own_sp + blob->original_pc_offset / WORD);
	if (!blob->frame_size || (blob->kind == BLOB_METHOD && !hotspot_blob_describes(blob, pc)))
		return false;
	if (hotspot_blob_is_nmethod(blob) && at->walk->event->time_ns < blob->validity.from_ns)
		walk_push_mark(at->walk, MARK_UNNAMED);
	else
		walk_push_code_at(at->walk, blob->code, pc, true);

	at->sp = at->own_sp += blob->frame_size / WORD;
	if (at->sp + LINK_WORDS >= at->chunk->count)
		at->sp = at->chunk->count;
	return true;
}

static bool has_room(const struct walk *walk)
{
	return walk->frames->count - walk->first_frame < WALK_MAX_FRAMES;
}

static bool push_chunk(struct hotspot_vm *vm, struct walk *walk, const struct hotspot_chunk *chunk)
{
	struct chunk_walk at = { vm, walk, chunk, LINK_WORDS, LINK_WORDS };
	while (at.sp != chunk->count && has_room(walk)) {
		uint64_t sp = at.sp, pc = regs_code_address(word_at(chunk, sp + PC_SLOT));
		const struct hotspot_blob *blob = blob_at(vm, walk, pc);
		if (blob && blob->kind == BLOB_INTERPRETER)
			leave_interpreted(&at, hotspot_routines_enter_monitor_at(vm, blob, pc));
		else if (!blob || !leave_compiled(&at, blob, pc))
			return false;
		if (at.sp <= sp)
			return false;
	}
	return true;
}

/* A frame whose name could not be told gets the benefit of the doubt. */
static bool may_be_first(const struct frame *frame)
{
	const struct function *function = frame->kind == FRAME_CODE ? frame->code->function : frame->function;
	return function->name[0] == '[' || hotspot_is_continuation_method(function, "enter");
}

bool hotspot_chunk_frames_push(struct hotspot_vm *vm, struct walk *walk,
			       const struct hotspot_virtual_copy *copy)
{
	size_t count = walk->frames->count;
	bool is_sound = true;
	vec_for_each(chunk, &copy->chunks)
		is_sound = is_sound && push_chunk(vm, walk, chunk);
	if (is_sound && walk->frames->count > count &&
	    (!has_room(walk) || may_be_first(vec_last(walk->frames))))
		return true;
	frames_truncate(walk->frames, count);
	return false;
}

/* While a thread runs, the newest frame that it has in the heap has called a Java method. */
bool hotspot_chunk_frames_are_all(struct hotspot_vm *vm, const struct walk *walk,
				  const struct hotspot_virtual_copy *copy, uint64_t yield_pc)
{
	uint64_t pc =
		copy->chunks.count ? regs_code_address(word_at(copy->chunks.items, LINK_WORDS + PC_SLOT)) : 0;
	const struct hotspot_blob *blob = blob_at(vm, walk, pc);
	if (!blob)
		return false;
	bool called_java = blob->kind == BLOB_INTERPRETER ? hotspot_routines_resume_at(vm, blob, pc)
							  : blob->kind == BLOB_METHOD;
	return pc == yield_pc || !called_java;
}
