#include "runtime/vm/python/stepper.h"

#include "runtime/vm/python/capture.h"
#include "unwind/interleave.h"

/* A trampoline of `-X perf` keeps only a return address and a frame pointer. */
enum { TRAMPOLINE_FRAME_SIZE = 16 };

struct python_walk {
	bool has_frames, lacks_frames;
};

static struct python *self(struct stepper *stepper)
{
	return container_of(stepper, struct python, runtime.stepper);
}

static bool is_in_cpython(const struct python *python, const struct walk *walk)
{
	return walk->mapping && walk->mapping->image == python->image;
}

static uint64_t elf_vaddr_of(const struct walk *walk)
{
	return walk_lookup_pc(walk) - walk->mapping->bias;
}

static bool is_in_loop(const struct python *python, const struct walk *walk)
{
	return is_in_cpython(python, walk) && python_is_in_loop(python->binary, elf_vaddr_of(walk));
}

/* Whether this machine frame shows that the thread had Python frames. */
static bool implies_frames(const struct python *python, const struct walk *walk)
{
	return walk->event->sample.capture_missed ? is_in_cpython(python, walk) : is_in_loop(python, walk);
}

/* From 3.13, a frame of the interpreter's own checks what __init__ returned. */
static bool is_shim(const struct function *function)
{
	return !function->line && strcmp(function->file, "__init__") == 0;
}

static enum walk_mark mark_of(const struct python_frame *unnamed)
{
	return unnamed->is_gap ? MARK_PARTIAL : MARK_INTERPRETED;
}

static void interleave_frame(struct walk *walk, const struct python_frame *frame)
{
	struct native_anchor anchor = { frame->loop_addr, .hidden = true };
	if (!frame->function)
		interleave_mark(walk, mark_of(frame), anchor);
	else if (!is_shim(frame->function))
		interleave_source(walk, frame->function, frame->line, (struct tier){ CODE_INTERPRETED },
				  anchor);
}

static struct attachment frames_of(struct python *python, const struct event *event)
{
	if (!event->sample.block_count) {
		python_compact_learn(&python->compact, &python->vm, event);
		return sample_attachment(&event->sample, &python_frames_type);
	}
	const struct python_frames *frames = python_compact_read(&python->compact, &python->vm, event);
	return (struct attachment){ &python_frames_type, frames->items, frames->count };
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct attachment attachment = frames_of(self(stepper), walk->event);
	const struct python_frame *frames = attachment.items;
	bool is_torn = false;
	for (size_t i = 0; i < attachment.count; i++) {
		if (!python_has_frame_objects(&self(stepper)->vm))
			interleave_frame(walk, &frames[i]);
		is_torn |= frames[i].is_gap;
	}
	target_count(self(stepper)->target, "python_torn_stacks", is_torn);
	((struct python_walk *)walk->state)->has_frames = attachment.count;
}

static bool is_loop_frame(const struct python *python, const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE && frame->image == python->image &&
	       python_is_in_loop(python->binary, frame->address - frame->returns);
}

static void replace_frame(struct walk *walk, size_t index, const struct python_frame *frame)
{
	if (frame->function)
		walk_push_source(walk, frame->function, frame->line, (struct tier){ CODE_INTERPRETED });
	else
		walk_push_mark(walk, mark_of(frame));
	struct frame loop = walk->frames->items[index];
	walk->frames->items[index] = *vec_last(walk->frames);
	*vec_last(walk->frames) = loop;
	frames_truncate(walk->frames, walk->frames->count - 1);
}

/*
 * Before 3.11 nothing on the machine stack leads to a frame, but each has its own call of the loop. They are
 * paired from the innermost, since a stack may be cut, and a greenlet's lies on top of another's. With just
 * one call too many, the innermost has yet to link its frame in, or has taken it out.
 */
static void pair_with_loops(const struct python *python, struct walk *walk)
{
	struct attachment attachment = sample_attachment(&walk->event->sample, &python_frames_type);
	const struct python_frame *frames = attachment.items;
	size_t loops = 0, paired = 0;
	for (size_t i = walk->first_frame; i < walk->frames->count; i++)
		loops += is_loop_frame(python, &walk->frames->items[i]);

	bool is_spare = loops == attachment.count + 1;
	for (size_t i = walk->first_frame; i < walk->frames->count && paired < attachment.count; i++) {
		if (!is_loop_frame(python, &walk->frames->items[i]))
			continue;
		if (!is_spare)
			replace_frame(walk, i, &frames[paired++]);
		is_spare = false;
	}
	while (paired < attachment.count)
		interleave_frame(walk, &frames[paired++]);
}

static enum step_result end(struct stepper *stepper, struct walk *walk, enum step_result result)
{
	if (python_has_frame_objects(&self(stepper)->vm))
		pair_with_loops(self(stepper), walk);
	if (((const struct python_walk *)walk->state)->lacks_frames)
		interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
	return result;
}

static bool is_generated(const struct walk *walk)
{
	return walk->mapping && walk->mapping->kind == MAPPING_GENERATED;
}

static bool look_ahead(struct walk *trial)
{
	return walk_skip_frame(trial) == STEP_CALLER;
}

/* It stands for the function that was just pushed, which would otherwise show twice. */
static bool skip_trampoline(struct walk *walk, const struct walk *caller)
{
	if (walk->frames->count == walk->first_frame || vec_last(walk->frames)->kind != FRAME_SOURCE ||
	    walk_sp(caller) - walk_sp(walk) > TRAMPOLINE_FRAME_SIZE)
		return false;
	*walk = *caller;
	return true;
}

/* In a build that has a function for each instruction, the loop only calls the first, which jumps on. */
static bool skip_instruction(const struct python *python, struct walk *walk)
{
	uint64_t loop_size = python->binary->loop.size;
	if (!loop_size || loop_size >= PYTHON_MIN_LOOP_SIZE || !is_in_cpython(python, walk))
		return false;
	struct walk caller = *walk;
	if (!look_ahead(&caller) || !is_in_loop(python, &caller))
		return false;
	*walk = caller;
	return true;
}

/* It only changes the calling convention. Before 3.15 it is generated too. */
static bool may_enter_jit(const struct python *python, const struct walk *walk)
{
	return is_generated(walk) || (is_in_cpython(python, walk) &&
				      python_range_has(python->binary->jit_entry, elf_vaddr_of(walk)));
}

/*
 * The loop enters the JIT's code through a shim. A trace runs through many functions, but keeps the thread's
 * frames up to date, so the innermost of them is the one that it is running.
 */
static bool skip_trace(struct python *python, struct walk *walk, const struct walk *shim)
{
	struct walk loop = *shim;
	if (!may_enter_jit(python, shim) || !look_ahead(&loop) || !is_in_cpython(python, &loop))
		return false;
	skip_instruction(python, &loop);
	struct walk beyond = loop;
	struct frame *running =
		look_ahead(&beyond) ? interleave_next_in(walk, walk_sp(&loop), walk_sp(&beyond)) : NULL;
	if (!running)
		return false;
	running->tier = (struct tier){ CODE_BASELINE, "JIT" };
	*walk = loop;
	return true;
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct python_walk *own = walk->state;
	own->lacks_frames |= !own->has_frames && implies_frames(self(stepper), walk);
	if (!own->has_frames || python_has_frame_objects(&self(stepper)->vm))
		return STEP_NOT_MINE;
	if (!is_generated(walk))
		return skip_instruction(self(stepper), walk) ? STEP_CALLER : STEP_NOT_MINE;
	struct walk caller = *walk;
	bool skipped = look_ahead(&caller) &&
		       (skip_trampoline(walk, &caller) || skip_trace(self(stepper), walk, &caller));
	return skipped ? STEP_CALLER : STEP_NOT_MINE;
}

const struct stepper python_stepper = { begin, step, end, sizeof(struct python_walk) };
