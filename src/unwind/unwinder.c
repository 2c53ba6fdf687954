#include "source/sampler.h"
#include "unwind/unwinder_private.h"

/* A frame may take no stack, as when a return address is in a register, but not many in a row. */
enum { MAX_STEPS_IN_PLACE = 4 };

struct unwinder *unwinder_create(struct process *process, const struct code_map *code_map)
{
	struct unwinder *unwinder = NEW(struct unwinder);
	unwinder->process = process;
	unwinder->code_map = code_map;
	unwinder->discovery = discovery_create(process);
	return unwinder;
}

void unmounted_samples_deinit(struct unmounted_samples *samples)
{
	vec_for_each(sample, samples) {
		free(sample->thread.name);
		lock_wait_deinit(&sample->lock);
	}
	vec_free(samples);
	map_deinit(&samples->holders);
}

void unwinder_destroy(struct unwinder *unwinder)
{
	for (size_t i = 0; i < MARK_COUNT; i++)
		function_drop(unwinder->marks[i]);
	discovery_destroy(unwinder->discovery);
	unwinder_forget_steps(unwinder);
	labels_free_copies(&unwinder->labels);
	virtual_thread_assign(&unwinder->virtual_thread, NULL);
	unmounted_samples_deinit(&unwinder->unmounted);
	vec_for_each(entry, &unwinder->steppers)
		free(entry->state);
	vec_free(&unwinder->steppers);
	vec_free(&unwinder->interp_frames);
	free(unwinder);
}

void unwinder_add_stepper(struct unwinder *unwinder, struct stepper *stepper, size_t rank)
{
	size_t at = vec_partition_point(&unwinder->steppers, other, other->rank <= rank);
	*vec_splice(&unwinder->steppers, at, 0, 1) =
		(struct ranked_stepper){ stepper, rank, xcalloc(1, stepper->state_size) };
}

void unwinder_ignore_claims(struct unwinder *unwinder, bool ignore)
{
	unwinder->ignores_claims = ignore;
}

static enum step_result take_step(struct walk *walk)
{
	vec_for_each(entry, &walk->unwinder->steppers) {
		walk->state = entry->state;
		enum step_result result = entry->stepper->step(entry->stepper, walk);
		if (result != STEP_NOT_MINE)
			return result;
	}
	walk_push_pc(walk);
	enum step_result result = walk_step_default(walk);
	bool is_stuck_in_file =
		result == STEP_BROKEN && !walk->ran_out && walk->mapping && walk->mapping->image;
	return is_stuck_in_file ? walk_skip_to_record(walk) : result;
}

static enum step_result climb(struct walk *walk)
{
	for (unsigned steps = 0, in_place = 0;; steps++) {
		uint64_t sp = walk_sp(walk);
		walk->ran_out = steps == WALK_MAX_FRAMES ||
				walk->frames->count - walk->first_frame >= WALK_MAX_FRAMES;
		if (walk->ran_out)
			return STEP_BROKEN;
		size_t frame_index = walk->frames->count;
		enum step_result result = take_step(walk);
		if (result != STEP_CALLER)
			return result;
		interleave_after_step(walk, MIN(frame_index, walk->frames->count), sp);
		if (!walk_pc(walk))
			return STEP_ROOT;

		// A signal handler may have had a stack of its own, anywhere.
		in_place = walk_sp(walk) > sp ? 0 : in_place + 1;
		walk->mapping = process_mapping_at(walk->process, walk_lookup_pc(walk));
		if (!walk->mapping || in_place > MAX_STEPS_IN_PLACE ||
		    (walk_sp(walk) < sp && !walk->interrupted))
			return STEP_BROKEN;
	}
}

static void begin_steppers(struct walk *walk)
{
	vec_for_each(entry, &walk->unwinder->steppers) {
		walk->state = memset(entry->state, 0, entry->stepper->state_size);
		if (entry->stepper->begin)
			entry->stepper->begin(entry->stepper, walk);
	}
}

static enum step_result end_steppers(struct walk *walk, enum step_result result)
{
	vec_for_each(entry, &walk->unwinder->steppers) {
		walk->state = entry->state;
		if (entry->stepper->end)
			result = entry->stepper->end(entry->stepper, walk, result);
	}
	interleave_finish(walk);
	if (walk->frames->count - walk->first_frame <= WALK_MAX_FRAMES)
		return result;
	frames_truncate(walk->frames, walk->first_frame + WALK_MAX_FRAMES);
	walk->ran_out = true;
	return STEP_BROKEN;
}

static struct stack_extent unwind_copy(struct walk *walk)
{
	const struct sample_event *sample = &walk->event->sample;
	begin_steppers(walk);
	enum step_result result = climb(walk);
	uint64_t missed_depth = walk->missed_addr - sample->stack.remote_addr;
	struct stack_extent extent = {
		.overflowed = result == STEP_BROKEN && walk->ran_out && missed_depth < CAPTURE_MAX_STACK &&
			      (sample->stack_cut || missed_depth >= MAX_STACK_COPY),
		.root_sp = result == STEP_ROOT ? walk_sp(walk) : 0,
		.missed_addr = walk->missed_addr,
	};
	if (end_steppers(walk, result) != STEP_ROOT)
		walk_push_mark(walk, walk->ran_out ? MARK_TRUNCATED : MARK_BROKEN);
	return extent;
}

/* A thread that was read without a stop has no registers, and only an interpreter's frames. */
static void list_captured_frames(struct walk *walk)
{
	begin_steppers(walk);
	if (end_steppers(walk, STEP_ROOT) != STEP_ROOT)
		walk_push_mark(walk, MARK_TRUNCATED);
	else if (walk->frames->count == walk->first_frame)
		walk_push_mark(walk, MARK_PARTIAL);
}

/* The kernel followed frame pointers, and ran into garbage wherever there were none. */
static void copy_chain(struct walk *walk, const uint64_t *chain, size_t depth)
{
	for (size_t i = 0; i < depth && chain[i]; i++) {
		regs_set(&walk->regs, REG_PC, chain[i]);
		walk->interrupted = i == 0;
		walk->mapping = process_mapping_at(walk->process, walk_lookup_pc(walk));
		if (!walk->mapping && i > 0)
			return;
		walk_push_pc(walk);
	}
}

static struct walk walk_of_sample(struct unwinder *unwinder, const struct event *event)
{
	unwinder_expire_steps(unwinder, event->time_ns);
	unwinder->suspects.remote_addr = 0;
	return (struct walk){
		.process = unwinder->process,
		.event = event,
		.regs = event->sample.regs,
		.interrupted = !event->sample.is_at_return,
		.mapping = process_mapping_at(unwinder->process, event->sample.regs.value[REG_PC]),
		.unwinder = unwinder,
	};
}

struct stack_extent unwinder_walk(struct unwinder *unwinder, const struct event *event, struct frames *frames)
{
	const struct sample_event *sample = &event->sample;
	struct walk walk = walk_of_sample(unwinder, event);
	walk.frames = frames;
	walk.first_frame = frames->count;
	labels_free_copies(&unwinder->labels);
	virtual_thread_assign(&unwinder->virtual_thread, NULL);
	for (size_t i = 0; i < sample->kernel_depth; i++)
		vec_push(frames, (struct frame){ FRAME_KERNEL, .returns = i > 0,
						 .address = sample->kernel_chain[i] });

	// During an exec the registers still belong to the program that has gone.
	bool has_user_stack = regs_has(&walk.regs, REG_PC) && (walk.mapping || !sample->kernel_depth);
	struct stack_extent extent = { 0 };
	if (!walk.regs.known && !sample->kernel_depth && (sample->capture || sample->capture_missed)) {
		list_captured_frames(&walk);
	} else if (!has_user_stack || (!sample->stack.bytes && sample->user_depth > 1)) {
		copy_chain(&walk, sample->user_chain, sample->user_depth);
	} else if (walk.process->is_32_bit) {
		walk_push_pc(&walk);
		walk_push_mark(&walk, MARK_PARTIAL);
	} else {
		extent = unwind_copy(&walk);
	}
	if (frames->count == walk.first_frame)
		walk_push_mark(&walk, MARK_UNKNOWN);
	return extent;
}

bool unwinder_is_mark(const struct unwinder *unwinder, const struct frame *frame, enum walk_mark mark)
{
	return frame->kind == FRAME_SOURCE && frame->function == unwinder->marks[mark];
}

const struct labels *unwinder_labels(const struct unwinder *unwinder)
{
	return &unwinder->labels;
}

const struct virtual_thread *unwinder_virtual_thread(const struct unwinder *unwinder)
{
	return &unwinder->virtual_thread;
}

const struct unmounted_samples *unwinder_sample_unmounted(struct unwinder *unwinder,
							  const struct event *event, struct frames *frames)
{
	struct walk walk = walk_of_sample(unwinder, event);
	walk.frames = frames;
	walk.first_frame = frames->count;
	unmounted_samples_deinit(&unwinder->unmounted);
	vec_for_each(entry, &unwinder->steppers) {
		struct stepper *stepper = entry->stepper;
		if (stepper->sample_unmounted && !stepper->sample_unmounted(stepper, &walk))
			return NULL;
	}
	return &unwinder->unmounted;
}
