/* CPython: each call of its interpreter loop is replaced by the Python functions that it is running. */
#include "runtime/runtime.h"
#include "runtime/vm/python/capture.h"
#include "runtime/vm/python/thread_names.h"
#include "unwind/interleave.h"

/* A trampoline of `-X perf` keeps only a return address and a frame pointer. */
enum { TRAMPOLINE_FRAME_SIZE = 16 };

struct python {
	struct runtime runtime;
	struct target *target;
	uint64_t image_serial;
	struct symbol loop;
	struct python_vm vm;
	struct python_thread_names thread_names;
};

struct python_walk {
	bool has_frames, lacks_frames;
};

static struct python *self(struct stepper *stepper)
{
	return container_of(stepper, struct python, runtime.stepper);
}

static bool is_in_cpython(const struct python *python, const struct walk *walk)
{
	return walk->mapping && walk->mapping->image &&
	       image_serial(walk->mapping->image) == python->image_serial;
}

/* Whether this machine frame shows that the thread had Python frames. */
static bool implies_frames(const struct python *python, const struct walk *walk)
{
	return is_in_cpython(python, walk) &&
	       (walk->event->sample.capture_missed ||
		walk_lookup_pc(walk) - walk->mapping->bias - python->loop.elf_vaddr < python->loop.size);
}

/* From 3.13, a frame of the interpreter's own checks what __init__ returned. */
static bool is_shim(const struct function *function)
{
	return !function->line && strcmp(function->file, "__init__") == 0;
}

static void interleave_frame(struct walk *walk, const struct python_frame *frame)
{
	struct native_anchor anchor = { frame->loop_addr, .hidden = true };
	if (!frame->function)
		interleave_mark(walk, frame->is_gap ? MARK_PARTIAL : MARK_INTERPRETED, anchor);
	else if (!is_shim(frame->function))
		interleave_source(walk, frame->function, frame->line, (struct tier){ CODE_INTERPRETED },
				  anchor);
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct attachment attachment = sample_attachment(&walk->event->sample, &python_frames_type);
	const struct python_frame *frames = attachment.items;
	bool is_torn = false;
	for (size_t i = 0; i < attachment.count; i++) {
		interleave_frame(walk, &frames[i]);
		is_torn |= frames[i].is_gap;
	}
	target_count(self(stepper)->target, "python_torn_stacks", is_torn);
	((struct python_walk *)walk->state)->has_frames = attachment.count;
}

static enum step_result end(UNUSED struct stepper *stepper, struct walk *walk, enum step_result result)
{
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
	struct python_walk *own = walk->state;
	own->lacks_frames |= !own->has_frames && implies_frames(self(stepper), walk);
	if (!is_generated(walk) || !own->has_frames)
		return STEP_NOT_MINE;
	struct walk caller = *walk;
	bool skipped = look_ahead(&caller) &&
		       (skip_trampoline(walk, &caller) || skip_trace(self(stepper), walk, &caller));
	return skipped ? STEP_CALLER : STEP_NOT_MINE;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	struct memory *memory = target->process->memory;
	struct symbol loop;
	if (!mapping->image || !memory_exists(memory) || !python_find_loop(mapping->image, &loop))
		return NULL;
	struct python_vm vm;
	TRY(python_vm_init(&vm, memory, mapping));
	if (memory_is_denied(memory))
		return error_new(
			ERROR_DENIED,
			"Python functions are missing, since the memory of process %d cannot be read; %s",
			target->process->pid, MEMORY_REMEDY);
	python_publish_reader(target->capture_plan, &vm);

	struct python *python = NEW(struct python);
	*python = (struct python){ { .stepper = { begin, step, end, sizeof(struct python_walk) } },
				   target,
				   image_serial(mapping->image),
				   loop,
				   vm };
	*runtime_out = &python->runtime;
	return NULL;
}

static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct python *python = container_of(runtime, struct python, runtime);
	return python_thread_name(&python->thread_names, &python->vm,
				  process_own_tid(python->target->process, tid));
}

static void detach(struct runtime *runtime)
{
	struct python *python = container_of(runtime, struct python, runtime);
	python_threads_deinit(&python->thread_names.threads);
	free(python);
}

static void read_release(struct image *image, struct runtime_release *release)
{
	release->version = python_version_text(image);
}

const struct runtime_ops python_ops = {
	.name = "CPython",
	.is_interpreter = true,
	.release = { PYTHON_LOOP_SYMBOL, .read = read_release },
	.attach = attach,
	.thread_name = thread_name,
	.detach = detach,
};
