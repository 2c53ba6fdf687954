/* CRuby: each run of its VM is replaced by the methods and blocks that it is running. */
#include <errno.h>

#include "runtime/runtime.h"
#include "runtime/vm/ruby/classes.h"
#include "runtime/vm/ruby/machine.h"
#include "runtime/vm/ruby/names.h"
#include "unwind/interleave.h"

/* A VM that is starting, or is moving its objects, can fail the check for a while. */
enum { MAX_FAILED_CHECKS = 50 };

struct ruby {
	struct runtime runtime;
	struct target *target;
	struct ruby_vm vm;
	struct ruby_machine machine;
	struct ruby_names names;
	uint64_t object_class_addr; // Of the variable rb_cObject.
	bool checked;
	unsigned failed_checks;

	// Of the current walk.
	struct ruby_frames frames;
	size_t next_machine_frame;
};

/* How far the two stacks have been matched, from their innermost frames. */
struct matching {
	ptrdiff_t run; // Negative while there are entry frames whose run has not begun.
	size_t machine_frame; // The first that may belong to the next C method.
	size_t depth; // The frames of bytecode that this run has had so far.
	bool left_yjit; // One of them was not YJIT's, so the rest are not.
};

static struct ruby *self(struct stepper *stepper)
{
	return container_of(stepper, struct ruby, runtime.stepper);
}

static bool layout_fits(struct ruby *ruby, uint64_t ec)
{
	struct ruby_vm *vm = &ruby->vm;
	if (!ec || (!vm->symbols && !ruby_find_symbols(vm, ruby->object_class_addr)))
		return false;
	ruby_prepare_classes(vm, ec);

	// A program that embeds Ruby may have taken the variable over, leaving it empty here.
	uint64_t object_class = ruby_word(vm, ruby->object_class_addr);
	AUTO_FREE char *prefix = ruby_owner_prefix(vm, object_class);
	if (object_class && (!prefix || strcmp(prefix, "Object#") != 0))
		return false;
	vec_for_each(frame, &ruby->frames) {
		struct ruby_place place;
		if (ruby_name_frame(&ruby->names, vm, frame, &place) && place.line)
			return true;
	}
	return false;
}

/* Only a stack on which bytecode runs can tell. */
static bool check_layout(struct ruby *ruby, uint64_t ec)
{
	if (ruby->checked || (!ruby->frames.count && !ruby->machine.runs.count))
		return ruby->checked;
	ruby->checked = layout_fits(ruby, ec);
	if (!ruby->checked && ++ruby->failed_checks == MAX_FAILED_CHECKS) {
		ruby->runtime.needs_held_samples = false;
		target_note(ruby->target, NOTE_WARNING,
			    "the objects of this Ruby %d.%d are not laid out as expected, so " RUBY_FALLBACK
			    "; use a released version, built with the default options",
			    ruby->vm.layout->major, ruby->vm.layout->minor);
	}
	return ruby->checked;
}

static const struct ruby_run *current_run(const struct ruby_machine *machine, const struct matching *matching)
{
	return (size_t)matching->run < machine->runs.count ? &machine->runs.items[matching->run] : NULL;
}

/* An entry frame is pushed just before its run and popped just before the end, so count from the root. */
static ptrdiff_t first_run(const struct ruby *ruby)
{
	ptrdiff_t run = (ptrdiff_t)ruby->machine.runs.count;
	vec_for_each(frame, &ruby->frames)
		run -= frame->is_entry;
	return run;
}

/* A C method goes just above its function, unless that left no frame by ending in a jump. */
static struct native_anchor anchor_of_c_method(const struct ruby_machine *machine, struct matching *matching,
					       uint64_t function)
{
	const struct ruby_run *run = current_run(machine, matching);
	const struct machine_frame *frames = machine->frames.items;
	size_t end = run ? run->first : machine->frames.count - 1;
	for (size_t i = matching->machine_frame; i < end && matching->run >= 0; i++) {
		if (function && frames[i].function == function) {
			matching->machine_frame = i + 1;
			return (struct native_anchor){ frames[i + 1].sp };
		}
	}
	bool is_below_runs = !run && matching->run >= 0 && machine->rooted && matching->machine_frame < end;
	return (struct native_anchor){ is_below_runs ? frames[matching->machine_frame].sp : 0 };
}

static struct native_anchor anchor_of_bytecode(const struct ruby_machine *machine,
					       const struct matching *matching)
{
	const struct ruby_run *run = current_run(machine, matching);
	if (run)
		return (struct native_anchor){ machine->frames.items[run->last].sp };
	return (struct native_anchor){ matching->run < 0 ? machine->frames.items[0].sp : 0 };
}

static struct tier tier_of_bytecode(const struct ruby *ruby, const struct walk *walk,
				    const struct ruby_frame *frame, struct matching *matching)
{
	const struct ruby_run *run = current_run(&ruby->machine, matching);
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
	struct ruby_place place = { 0 };
	bool is_innermost = frame == ruby->frames.items;
	if (!ruby_name_frame(&ruby->names, &ruby->vm, frame, &place) && is_innermost)
		return;

	bool is_c = frame->kind == RUBY_FRAME_C_METHOD;
	struct native_anchor anchor = is_c ? anchor_of_c_method(&ruby->machine, matching, place.c_function)
					   : anchor_of_bytecode(&ruby->machine, matching);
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

static void interleave_frames(struct ruby *ruby, struct walk *walk, bool whole)
{
	struct matching matching = { whole && ruby->machine.rooted ? first_run(ruby) : 0 };
	vec_for_each(frame, &ruby->frames) {
		interleave_frame(ruby, walk, frame, &matching);
		if (frame->is_entry) {
			const struct ruby_run *run = current_run(&ruby->machine, &matching);
			matching = (struct matching){ matching.run + 1, run ? run->last + 1 : 0 };
		}
	}
	if (!whole)
		interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct ruby *ruby = self(stepper);
	ruby->frames.count = ruby->next_machine_frame = 0;
	if (!walk->event->sample.held || !ruby->runtime.needs_held_samples)
		return;

	ruby_names_trim(&ruby->names);
	ruby_survey(&ruby->machine, walk);
	struct ruby_context context;
	uint64_t ec = ruby_find_context(&ruby->machine, walk, &context);
	bool whole = ec && ruby_read_frames(&ruby->vm, &context, WALK_MAX_FRAMES, &ruby->frames);
	if (!check_layout(ruby, ec))
		ruby->frames.count = 0;
	if (!ruby->frames.count)
		return;
	ruby_learn_functions(&ruby->machine, vec_last(&ruby->frames)->iseq);
	interleave_frames(ruby, walk, whole);
}

static bool is_hidden(struct ruby *ruby, uint64_t sp)
{
	const struct machine_frame *frames = ruby->machine.frames.items;
	size_t count = ruby->frames.count ? ruby->machine.frames.count : 0, *next = &ruby->next_machine_frame;
	while (*next < count && frames[*next].sp < sp)
		++*next;
	return *next < count && frames[*next].sp == sp && frames[(*next)++].hidden;
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct ruby *ruby = self(stepper);
	return is_hidden(ruby, walk_sp(walk)) ? ruby_step(&ruby->machine, walk) : STEP_NOT_MINE;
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
	*ruby = (struct ruby){ { .stepper = { begin, step }, .needs_held_samples = true },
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
	vec_free(&ruby->frames);
	free(ruby);
}

const struct runtime_ops ruby_ops = {
	.name = "Ruby",
	.attach = attach,
	.detach = detach,
};
