/* CPython: each call of its interpreter loop is replaced by the Python functions that it is running. */
#include "runtime/runtime.h"
#include "runtime/vm/python/frames.h"
#include "runtime/vm/python/objects.h"
#include "runtime/vm/python/threads.h"
#include "unwind/interleave.h"

/* A trampoline of `-X perf` keeps only a return address and a frame pointer. */
enum { TRAMPOLINE_FRAME_SIZE = 16 };

struct python {
	struct runtime runtime;
	struct target *target;
	uint64_t image_serial;
	struct python_vm vm;
	struct python_threads threads;
	struct python_codes codes;
};

static const struct attachment_type frames_type = { sizeof(struct python_frame) };

static struct python *self(struct stepper *stepper)
{
	return container_of(stepper, struct python, runtime.stepper);
}

static bool is_in_cpython(const struct python *python, const struct walk *walk)
{
	return walk->mapping && walk->mapping->image &&
	       image_serial(walk->mapping->image) == python->image_serial;
}

/* Threads that never enter CPython, such as a library's workers, cost no search for their state. */
static bool may_run_python(const struct python *python, struct walk *walk)
{
	enum step_result result = STEP_CALLER;
	for (unsigned steps = 0;
	     steps < WALK_MAX_FRAMES && result == STEP_CALLER && !is_in_cpython(python, walk); steps++)
		result = walk_skip_frame(walk);
	return result != STEP_ROOT;
}

static void capture(struct stepper *stepper, struct walk *walk)
{
	struct python *python = self(stepper);
	if (!may_run_python(python, walk))
		return;
	AUTO_FREE struct python_frames frames = { 0 };
	struct thread_states states =
		python_thread_states(&python->threads, &python->vm, walk->process, walk->event->tid);
	for (size_t i = 0; i < states.count; i++) {
		if (!python_read_frames(&python->vm, states.items[i], WALK_MAX_FRAMES - frames.count,
					&frames))
			target_count(python->target, "python_torn_stacks", 1);
	}
	vec_for_each(frame, &frames)
		frame->stamp = python_code_stamp(&python->codes, &python->vm, frame->code);
	walk_attach(walk, &frames_type, frames.items, frames.count);
}

/* From 3.13, a frame of the interpreter's own checks what __init__ returned. */
static bool is_shim(const struct function *function)
{
	return !function->line && strcmp(function->file, "__init__") == 0;
}

static void interleave_frame(struct python *python, struct walk *walk, const struct python_frame *frame)
{
	struct native_anchor anchor = { frame->loop_addr, .hidden = true };
	const struct python_code *code =
		python_code_find(&python->codes, &python->vm, frame->code, frame->stamp);
	if (!code)
		interleave_mark(walk, frame->is_gap ? MARK_PARTIAL : MARK_INTERPRETED, anchor);
	else if (!is_shim(code->function))
		interleave_source(walk, code->function, python_line(code, frame->offset),
				  (struct tier){ CODE_INTERPRETED }, anchor);
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct attachment frames = sample_attachment(&walk->event->sample, &frames_type);
	for (size_t i = 0; i < frames.count; i++)
		interleave_frame(self(stepper), walk, (const struct python_frame *)frames.items + i);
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

/*
 * The loop enters the JIT's code through a generated shim. A trace runs through many functions, but keeps the
 * thread's frames up to date, so the innermost of them is the one that it is running.
 */
static bool skip_trace(struct python *python, struct walk *walk, const struct walk *shim)
{
	struct walk loop = *shim;
	if (!is_generated(shim) || !look_ahead(&loop) || !is_in_cpython(python, &loop))
		return false;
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
	if (!is_generated(walk) || !sample_attachment(&walk->event->sample, &frames_type).count)
		return STEP_NOT_MINE;
	struct walk caller = *walk;
	bool skipped = look_ahead(&caller) &&
		       (skip_trampoline(walk, &caller) || skip_trace(self(stepper), walk, &caller));
	return skipped ? STEP_CALLER : STEP_NOT_MINE;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (!mapping->image || !memory_exists(target->process->memory) || !python_is_in(mapping->image))
		return NULL;
	struct python_vm vm;
	TRY(python_vm_init(&vm, target->process->memory, mapping));

	struct python *python = NEW(struct python);
	*python = (struct python){ { .stepper = { begin, step, .capture = capture },
				     .needs_held_samples = true },
				   target,
				   image_serial(mapping->image),
				   vm };
	*runtime_out = &python->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct python *python = container_of(runtime, struct python, runtime);
	python_threads_deinit(&python->threads);
	python_codes_deinit(&python->codes);
	free(python);
}

const struct runtime_ops python_ops = {
	.name = "CPython",
	.attach = attach,
	.detach = detach,
};
