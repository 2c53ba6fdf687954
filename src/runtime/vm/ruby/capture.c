#include "runtime/vm/ruby/capture.h"

#include "runtime/vm/ruby/classes.h"

/* A VM that is starting, or is moving its objects, can fail the check for a while. */
enum { MAX_FAILED_CHECKS = 50 };

/* How the two stacks end. */
struct stack_ends {
	bool whole, rooted, ran_out;
};

static const struct attachment_type ends_type = { sizeof(struct stack_ends) };
static const struct attachment_type frames_type = { sizeof(struct ruby_frame) };
static const struct attachment_type machine_frames_type = { sizeof(struct machine_frame) };
static const struct attachment_type runs_type = { sizeof(struct ruby_run) };

static bool layout_fits(struct ruby *ruby, uint64_t ec, const struct ruby_sample *sample)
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
	vec_for_each(frame, &sample->frames) {
		struct ruby_place place;
		if (ruby_name_frame(&ruby->names, vm, frame, &place) && place.line)
			return true;
	}
	return false;
}

/* Only a stack on which bytecode runs can tell. */
static bool check_layout(struct ruby *ruby, uint64_t ec, const struct ruby_sample *sample)
{
	if (ruby->checked || (!sample->frames.count && !sample->machine.runs.count))
		return ruby->checked;
	ruby->checked = layout_fits(ruby, ec, sample);
	if (!ruby->checked && ++ruby->failed_checks == MAX_FAILED_CHECKS) {
		ruby->runtime.needs_held_samples = false;
		target_note(ruby->target, NOTE_WARNING,
			    "the objects of this Ruby %d.%d are not laid out as expected, so " RUBY_FALLBACK
			    "; use a released version, built with the default options",
			    ruby->vm.layout->major, ruby->vm.layout->minor);
	}
	return ruby->checked;
}

static void sample_deinit(struct ruby_sample *sample)
{
	vec_free(&sample->frames);
	vec_free(&sample->machine.frames);
	vec_free(&sample->machine.runs);
}

void ruby_capture(struct stepper *stepper, struct walk *walk)
{
	struct ruby *ruby = ruby_of(stepper);
	if (!ruby->runtime.needs_held_samples)
		return;
	CLEANUP(sample_deinit) struct ruby_sample sample = { 0 };
	struct machine_stack *machine = &sample.machine;
	ruby_read_machine_stack(&ruby->machine, walk, machine);
	struct ruby_context context;
	uint64_t ec = ruby_find_context(&ruby->machine, machine, walk, &context);
	bool whole = ec && ruby_read_frames(&ruby->vm, &context, WALK_MAX_FRAMES, &sample.frames);
	vec_for_each(frame, &sample.frames)
		frame->stamp = ruby_frame_stamp(&ruby->vm, frame);

	// A fiber that is leaving its only frame has none, but is still in the VM's code.
	if (!check_layout(ruby, ec, &sample) || (!sample.frames.count && !whole))
		return;
	if (sample.frames.count) {
		// Only now can a frame that is being pushed be told from one whose code has been freed since.
		struct ruby_frame *innermost = sample.frames.items;
		innermost->half_written =
			!ruby_name_frame(&ruby->names, &ruby->vm, innermost, &(struct ruby_place){ 0 });
		ruby_learn_functions(&ruby->machine, machine, vec_last(&sample.frames)->iseq);
	}

	walk_attach(walk, &ends_type, &(struct stack_ends){ whole, machine->rooted, machine->ran_out }, 1);
	walk_attach(walk, &frames_type, sample.frames.items, sample.frames.count);
	walk_attach(walk, &machine_frames_type, machine->frames.items, machine->frames.count);
	walk_attach(walk, &runs_type, machine->runs.items, machine->runs.count);
}

struct ruby_sample ruby_captured(const struct sample_event *sample)
{
	const struct stack_ends *ends = sample_attachment(sample, &ends_type).items;
	if (!ends)
		return (struct ruby_sample){ 0 };
	struct attachment frames = sample_attachment(sample, &frames_type);
	struct attachment machine_frames = sample_attachment(sample, &machine_frames_type);
	struct attachment runs = sample_attachment(sample, &runs_type);
	return (struct ruby_sample){
		.frames = { (void *)frames.items, frames.count },
		.whole = ends->whole,
		.machine.frames = { (void *)machine_frames.items, machine_frames.count },
		.machine.runs = { (void *)runs.items, runs.count },
		.machine.rooted = ends->rooted,
		.machine.ran_out = ends->ran_out,
	};
}
