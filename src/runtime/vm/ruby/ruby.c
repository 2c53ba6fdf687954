/* CRuby: each run of its VM is replaced by the methods and blocks that it is running. */
#include "os/proc.h"
#include "runtime/runtime.h"
#include "runtime/vm/ruby/classes.h"
#include "runtime/vm/ruby/machine.h"
#include "runtime/vm/ruby/threads.h"
#include "unwind/interleave.h"

enum {
	MAX_FAILED_CHECKS = 200, // A VM that is starting, or is moving its objects, can fail one for a while.
	LONGEST_KERNEL_NAME = 15,
};

struct ruby {
	struct runtime runtime;
	struct target *target;
	struct ruby_vm vm;
	struct ruby_machine machine;
	struct ruby_threads threads;
	uint64_t object_class_addr; // Of the variable rb_cObject.
	bool has_reader, has_shown_lines;
	unsigned failed_checks;
};

struct ruby_walk {
	struct ruby_capture captured;
	struct machine_stack machine;
	size_t next_machine_frame;
	bool lacks_frames;
};

static struct ruby *self(struct stepper *stepper)
{
	return container_of(stepper, struct ruby, runtime.stepper);
}

static bool has_given_up(const struct ruby *ruby)
{
	return ruby->failed_checks >= MAX_FAILED_CHECKS;
}

static void fail_check(struct ruby *ruby)
{
	if (++ruby->failed_checks != MAX_FAILED_CHECKS)
		return;
	ruby_withdraw_reader(ruby->target->capture_plan);
	target_note(ruby->target, NOTE_WARNING,
		    "the objects of this Ruby %u.%u are not laid out as expected, so " RUBY_FALLBACK
		    "; use a released version, built with the default options",
		    ruby->vm.layout.version_major, ruby->vm.layout.version_minor);
}

/* Only a stack on which bytecode runs can tell. */
static bool layout_fits(struct ruby *ruby, const struct ruby_frames *frames)
{
	vec_for_each(frame, frames)
		ruby->has_shown_lines |= frame->place.line > 0;
	if (!ruby->has_shown_lines && frames->count)
		fail_check(ruby);
	return ruby->has_shown_lines;
}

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
static ptrdiff_t first_run(const struct ruby_walk *own)
{
	ptrdiff_t run = (ptrdiff_t)own->machine.runs.count;
	vec_for_each(frame, &own->captured.frames)
		run -= frame->is_entry;
	return run;
}

/* A C method goes just above its function, unless that left no frame by ending in a jump. */
static struct native_anchor anchor_of_c_method(const struct machine_stack *machine, struct matching *matching,
					       uint64_t function)
{
	if (!machine->frames.count)
		return (struct native_anchor){ 0 };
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
	const struct ruby_run *run = current_run(&own->machine, matching);
	size_t jit_frames = run ? run->jit_frames : 0;
	matching->left_yjit |= !ruby_is_generated(walk, frame->jit_return);
	matching->depth++;
	if (jit_frames == 1 && !matching->left_yjit)
		return (struct tier){ CODE_BASELINE, "YJIT" };

	// ZJIT has a machine frame for each method, after one for the way in.
	if (ruby->vm.layout.has_zjit && matching->depth < jit_frames)
		return (struct tier){ CODE_OPTIMIZED, "ZJIT" };
	return (struct tier){ CODE_INTERPRETED };
}

static void interleave_frame(struct ruby *ruby, struct walk *walk, const struct ruby_frame *frame,
			     struct matching *matching)
{
	const struct ruby_walk *own = walk->state;
	const struct ruby_place *place = &frame->place;
	bool is_innermost = frame == own->captured.frames.items;
	if (is_innermost && !place->function) // It is still being pushed.
		return;

	bool is_c = frame->kind == RUBY_FRAME_C_METHOD;
	struct native_anchor anchor = is_c ? anchor_of_c_method(&own->machine, matching, place->c_function)
					   : anchor_of_bytecode(&own->machine, matching);
	struct tier tier =
		is_c ? (struct tier){ CODE_NATIVE } : tier_of_bytecode(ruby, walk, frame, matching);

	// JIT code stores its pc only before a call.
	uint32_t line = is_innermost && tier.kind != CODE_INTERPRETED ? 0 : place->line;
	if (place->function)
		interleave_source(walk, place->function, line, tier, anchor);
	else
		interleave_mark(walk, MARK_INTERPRETED, anchor);
}

static void interleave_frames(struct ruby *ruby, struct walk *walk)
{
	struct ruby_walk *own = walk->state;
	struct matching matching = { own->captured.whole && own->machine.rooted ? first_run(own) : 0 };
	vec_for_each(frame, &own->captured.frames) {
		interleave_frame(ruby, walk, frame, &matching);
		if (frame->is_entry) {
			const struct ruby_run *run = current_run(&own->machine, &matching);
			matching = (struct matching){ matching.run + 1, run ? run->last + 1 : 0 };
		}
	}
	own->lacks_frames = !own->captured.whole;
}

/* Whether the machine stack shows that the thread had control frames. */
static bool implies_frames(const struct machine_stack *machine, const struct sample_event *sample)
{
	vec_for_each(frame, &machine->frames) {
		if (frame->in_ruby && (sample->capture_missed || frame->hidden))
			return true;
	}
	return false;
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct ruby *ruby = self(stepper);
	struct ruby_walk *own = walk->state;
	if (has_given_up(ruby))
		return;
	own->captured = ruby_captured(&walk->event->sample);
	ruby_read_machine_stack(&ruby->machine, walk, &own->captured, &own->machine);

	// A fiber that is leaving its only frame has none, but is still in the VM's code.
	if (own->captured.ec && ruby_stacks_match(&own->machine, walk, &own->captured) &&
	    layout_fits(ruby, &own->captured.frames)) {
		interleave_frames(ruby, walk);
	} else {
		own->lacks_frames = implies_frames(&own->machine, &walk->event->sample);
		own->next_machine_frame = own->machine.frames.count;
	}
}

/* A hidden frame is left as it was when the machine stack was listed. */
static enum step_result step(UNUSED struct stepper *stepper, struct walk *walk)
{
	struct ruby_walk *own = walk->state;
	const struct machine_stack *machine = &own->machine;
	const struct machine_frame *frames = machine->frames.items;
	size_t count = machine->frames.count, *next = &own->next_machine_frame;
	while (*next < count && machine_frame_sp(&frames[*next]) < walk_sp(walk))
		++*next;
	if (*next == count || machine_frame_sp(&frames[*next]) != walk_sp(walk) || !frames[(*next)++].hidden)
		return STEP_NOT_MINE;

	if (*next == count) {
		walk->ran_out = machine->ran_out || count == WALK_MAX_FRAMES;
		walk->missed_addr = machine->missed_addr;
		return machine->rooted ? STEP_ROOT : STEP_BROKEN;
	}
	walk->regs = frames[*next].regs;
	walk->interrupted = frames[*next].interrupted;
	walk->sp_is_low = frames[*next].sp_is_low;
	return STEP_CALLER;
}

static enum step_result end(UNUSED struct stepper *stepper, struct walk *walk, enum step_result result)
{
	struct ruby_walk *own = walk->state;
	if (own->lacks_frames)
		interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
	vec_free(&own->machine.frames);
	vec_free(&own->machine.runs);
	return result;
}

static bool find_vm(struct ruby *ruby)
{
	struct ruby_vm *vm = &ruby->vm;
	if ((!vm->address && !ruby_find_vm(vm, ruby->object_class_addr)) ||
	    (!vm->symbols && !ruby_find_symbols(vm, ruby->object_class_addr)))
		return false;
	ruby_prepare_classes(vm);

	// A program that embeds Ruby may have taken the variable over, leaving it empty here.
	uint64_t object_class = ruby_word(vm, ruby->object_class_addr);
	AUTO_FREE char *prefix = ruby_owner_prefix(vm, object_class);
	if (!object_class)
		return vm->shapes || vm->layout.class_style != RUBY_IVAR_SHAPES;
	return prefix && strcmp(prefix, "Object#") == 0;
}

static void poll_vm(struct runtime *runtime, bool last)
{
	struct ruby *ruby = container_of(runtime, struct ruby, runtime);
	if (ruby->has_reader || last || has_given_up(ruby))
		return;
	ruby->has_reader = find_vm(ruby);
	if (ruby->has_reader)
		ruby_publish_reader(ruby->target->capture_plan, &ruby->vm);
	else if (ruby->vm.address || ruby_word(&ruby->vm, ruby->object_class_addr)) // It has started.
		fail_check(ruby);
}

/* Ruby gives the kernel each name, so only one that was cut short needs reading. */
static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct ruby *ruby = container_of(runtime, struct ruby, runtime);
	const struct process *process = ruby->target->process;
	AUTO_FREE char *known =
		ruby->has_reader && process->live ? proc_thread_name(process->pid, tid) : NULL;
	if (!known || strlen(known) < LONGEST_KERNEL_NAME)
		return TAKE(known);
	uint64_t thread = ruby_find_thread(&ruby->threads, &ruby->vm, process_own_tid(process, tid),
					   tid == process->pid);
	// A kernel thread outlives its Ruby thread, whose name is then better left as it was.
	return thread ? ruby_thread_name(&ruby->vm, thread, known) : NULL;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	struct memory *memory = target->process->memory;
	struct ruby_layout layout;
	struct symbol object_class;
	if (!mapping->image || !memory_exists(target->process->memory) ||
	    !image_find_symbol(mapping->image, "rb_cObject", false, &object_class))
		return NULL;
	TRY(ruby_layout_of_image(mapping->image, &layout));
	if (!layout.version_major)
		return NULL;
	if (memory_is_denied(memory))
		return error_new(ERROR_DENIED,
				 "cannot read the memory of Ruby, so " RUBY_FALLBACK "; " MEMORY_REMEDY);

	struct ruby *ruby = NEW(struct ruby);
	*ruby = (struct ruby){ { .stepper = { begin, step, end, sizeof(struct ruby_walk) } },
			       target,
			       { memory, layout },
			       .object_class_addr = object_class.elf_vaddr + mapping->bias };
	ruby->has_reader = mapping->inherited && ruby_inherit_vm(target->capture_plan, &ruby->vm);
	ruby_machine_init(&ruby->machine, &ruby->vm, mapping);
	*runtime_out = &ruby->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct ruby *ruby = container_of(runtime, struct ruby, runtime);
	ruby_machine_deinit(&ruby->machine);
	ruby_threads_deinit(&ruby->threads);
	free(ruby);
}

static void read_release(struct image *image, struct runtime_release *release)
{
	struct symbol symbol;
	char version[sizeof("10.10.100")];
	if (image_find_symbol(image, "ruby_version", false, &symbol) &&
	    image_read(image, symbol.elf_vaddr, version, sizeof(version)))
		release->version = xstrndup(version, sizeof(version));
}

const struct runtime_ops ruby_ops = {
	.name = "Ruby",
	.is_interpreter = true,
	.release = { "ruby_version", .read = read_release },
	.attach = attach,
	.poll = poll_vm,
	.thread_name = thread_name,
	.detach = detach,
};
