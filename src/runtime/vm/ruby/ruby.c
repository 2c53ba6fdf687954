/* CRuby: each run of its VM is replaced by the methods and blocks that it is running. */
#include <errno.h>

#include "runtime/vm/ruby/capture.h"
#include "unwind/interleave.h"

struct ruby_walk {
	struct ruby_sample sample;
	size_t next_machine_frame;
};

/* How far the two stacks have been matched, from their innermost frames. */
struct matching {
	ptrdiff_t run; // Negative while there are entry frames whose run has not begun.
	size_t machine_frame; // The first that may belong to the next C method.
	size_t depth; // The frames of bytecode that this run has had so far.
	bool left_yjit; // One of them was not YJIT's, so the rest are not.
};

static const struct ruby_run *current_run(const struct machine_stack *machine,
					  const struct matching *matching)
{
	return (size_t)matching->run < machine->runs.count ? &machine->runs.items[matching->run] : NULL;
}

/* An entry frame is pushed just before its run and popped just before the end, so count from the root. */
static ptrdiff_t first_run(const struct ruby_sample *sample)
{
	ptrdiff_t run = (ptrdiff_t)sample->machine.runs.count;
	vec_for_each(frame, &sample->frames)
		run -= frame->is_entry;
	return run;
}

/* A C method goes just above its function, unless that left no frame by ending in a jump. */
static struct native_anchor anchor_of_c_method(const struct machine_stack *machine, struct matching *matching,
					       uint64_t function)
{
	const struct ruby_run *run = current_run(machine, matching);
	const struct machine_frame *frames = machine->frames.items;
	size_t end = run ? run->first : machine->frames.count - 1;
	for (size_t i = matching->machine_frame; i < end && matching->run >= 0; i++) {
		if (function && frames[i].function == function) {
			matching->machine_frame = i + 1;
			return (struct native_anchor){ machine_frame_sp(&frames[i + 1]) };
		}
	}
	bool is_below_runs = !run && matching->run >= 0 && machine->rooted && matching->machine_frame < end;
	return (struct native_anchor){ is_below_runs ? machine_frame_sp(&frames[matching->machine_frame])
						     : 0 };
}

static struct native_anchor anchor_of_bytecode(const struct machine_stack *machine,
					       const struct matching *matching)
{
	const struct ruby_run *run = current_run(machine, matching);
	if (run)
		return (struct native_anchor){ machine_frame_sp(&machine->frames.items[run->last]) };
	return (struct native_anchor){ matching->run < 0 ? machine_frame_sp(machine->frames.items) : 0 };
}

static struct tier tier_of_bytecode(const struct ruby *ruby, const struct walk *walk,
				    const struct ruby_frame *frame, struct matching *matching)
{
	const struct ruby_walk *own = walk->state;
	const struct ruby_run *run = current_run(&own->sample.machine, matching);
	size_t jit_frames = run ? run->jit_frames : 0;
	matching->left_yjit |= !ruby_is_generated(walk, frame->jit_return);
	matching->depth++;
	if (jit_frames == 1 && !matching->left_yjit)
		return (struct tier){ CODE_BASELINE, "YJIT" };

	// ZJIT has a machine frame for each method, after one for the way in.
	if (ruby->vm.layout->has_zjit && matching->depth < jit_frames)
		return (struct tier){ CODE_OPTIMIZED, "ZJIT" };
	return (struct tier){ CODE_INTERPRETED };
}

static void interleave_frame(struct ruby *ruby, struct walk *walk, const struct ruby_frame *frame,
			     struct matching *matching)
{
	const struct ruby_sample *sample = &((const struct ruby_walk *)walk->state)->sample;
	struct ruby_place place = { 0 };
	bool is_innermost = frame == sample->frames.items;
	ruby_name_frame(&ruby->names, &ruby->vm, frame, &place);

	bool is_c = frame->kind == RUBY_FRAME_C_METHOD;
	struct native_anchor anchor = is_c ? anchor_of_c_method(&sample->machine, matching, place.c_function)
					   : anchor_of_bytecode(&sample->machine, matching);
	struct tier tier =
		is_c ? (struct tier){ CODE_NATIVE } : tier_of_bytecode(ruby, walk, frame, matching);

	// JIT code stores its pc only before a call.
	if (is_innermost && tier.kind != CODE_INTERPRETED)
		place.line = 0;
	if (place.function)
		interleave_source(walk, place.function, place.line, tier, anchor);
	else
		interleave_mark(walk, MARK_INTERPRETED, anchor);
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct ruby *ruby = ruby_of(stepper);
	struct ruby_sample *sample = &((struct ruby_walk *)walk->state)->sample;
	*sample = ruby_captured(&walk->event->sample);
	ruby_names_trim(&ruby->names);

	struct matching matching = { sample->whole && sample->machine.rooted ? first_run(sample) : 0 };
	vec_for_each(frame, &sample->frames) {
		if (!frame->half_written)
			interleave_frame(ruby, walk, frame, &matching);
		if (frame->is_entry) {
			const struct ruby_run *run = current_run(&sample->machine, &matching);
			matching = (struct matching){ matching.run + 1, run ? run->last + 1 : 0 };
		}
	}
	if (sample->frames.count && !sample->whole)
		interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
}

/* A hidden frame is left as the capture left it: the way out of a JIT's depends on the VM's state. */
static enum step_result step(UNUSED struct stepper *stepper, struct walk *walk)
{
	struct ruby_walk *own = walk->state;
	const struct machine_stack *machine = &own->sample.machine;
	const struct machine_frame *frames = machine->frames.items;
	size_t count = machine->frames.count, *next = &own->next_machine_frame;
	while (*next < count && machine_frame_sp(&frames[*next]) < walk_sp(walk))
		++*next;
	if (*next == count || machine_frame_sp(&frames[*next]) != walk_sp(walk) || !frames[(*next)++].hidden)
		return STEP_NOT_MINE;

	if (*next == count) {
		walk->ran_out = machine->ran_out || count == WALK_MAX_FRAMES;
		return machine->rooted ? STEP_ROOT : STEP_BROKEN;
	}
	walk->regs = frames[*next].regs;
	walk->interrupted = frames[*next].interrupted;
	walk->sp_is_low = frames[*next].sp_is_low;
	return STEP_CALLER;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	struct memory *memory = target->process->memory;
	const struct ruby_layout *layout;
	struct symbol object_class;
	if (!mapping->image || !memory_exists(target->process->memory) ||
	    !image_find_symbol(mapping->image, "rb_cObject", false, &object_class))
		return NULL;
	TRY(ruby_layout_of_image(mapping->image, &layout));
	if (!layout)
		return NULL;
	int denial = memory_access_error(memory);
	if (denial == EACCES || denial == EPERM)
		return error_new(ERROR_DENIED, "cannot read the memory of Ruby, so " RUBY_FALLBACK
					       "; run with CAP_SYS_PTRACE");

	struct ruby *ruby = NEW(struct ruby);
	*ruby = (struct ruby){ { .stepper = { begin, step, .capture = ruby_capture,
					      sizeof(struct ruby_walk) },
				 .needs_held_samples = true },
			       target,
			       { memory, layout },
			       .object_class_addr = object_class.elf_vaddr + mapping->bias };
	ruby_machine_init(&ruby->machine, &ruby->vm, mapping);
	*runtime_out = &ruby->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct ruby *ruby = container_of(runtime, struct ruby, runtime);
	ruby_machine_deinit(&ruby->machine);
	ruby_names_deinit(&ruby->names);
	free(ruby);
}

const struct runtime_ops ruby_ops = {
	.name = "Ruby",
	.attach = attach,
	.detach = detach,
};
