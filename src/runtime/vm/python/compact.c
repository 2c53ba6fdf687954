#include "runtime/vm/python/compact.h"

#include "base/hash.h"
#include "runtime/vm/python/capture.h"

/* Frames are read in the order in which they were copied. */
static bool read_copied(struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	struct python_compact *compact = container_of(source, struct python_compact, source);
	const struct sample_event *sample = compact->sample;
	if (stack_segment_read(&sample->stack, remote_addr, bytes, size))
		return true;
	for (size_t left = sample->block_count, at = compact->last_block; left--; at++) {
		at = at < sample->block_count ? at : 0;
		const struct copied_block *block = &sample->blocks[at];
		struct stack_segment copy = { block->remote_addr, block->bytes, sizeof(block->bytes) };
		if (stack_segment_read(&copy, remote_addr, bytes, size)) {
			compact->last_block = at;
			return true;
		}
	}
	return false;
}

void python_compact_init(struct python_compact *compact, struct capture_plan *plan)
{
	// No version is given out twice. The low bit keeps every key from 0, which marks a free slot.
	uint64_t salt = hash_bytes(&plan->version, sizeof(plan->version), 0) | 1;
	*compact = (struct python_compact){ plan, { plan->plans, salt }, .source.read = read_copied };
	compact->copied = memory_from_source(&compact->source);
}

void python_compact_deinit(struct python_compact *compact)
{
	python_lasting_codes_deinit(&compact->lasting);
	vec_free(&compact->frames);
	memory_destroy(compact->copied);
}

/* Earlier versions take more than a frame to qualify a name, and free-threaded builds to find a line. */
static bool fits_in_blocks(const struct python_vm *vm)
{
	const struct python_layout *layout = &vm->layout;
	const int offsets[] = { layout->thread_frame,	layout->thread_cframe, layout->thread_base_frame,
				layout->frame_previous, layout->frame_code,    layout->frame_instruction,
				layout->frame_owner };
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		if (offsets[i] + (int)sizeof(uint64_t) > COPIED_BLOCK_SIZE)
			return false;
	}
	return !python_has_frame_objects(vm) && !layout->free_threaded;
}

static struct frame_list list_of(const struct python_compact *compact, const struct python_vm *vm,
				 const struct python_thread *thread)
{
	const struct python_layout *layout = &vm->layout;
	bool hops = PYTHON_HAS(vm, thread_cframe);
	return (struct frame_list){
		.state_addr = thread->state,
		.owner_addr = thread->state + (uint64_t)layout->thread_tid,
		.owner = (uint32_t)thread->own_tid,
		.end = thread->end_of_frames,
		.salt = compact->lasting.salt,
		.first_offset = hops ? layout->thread_cframe : layout->thread_frame,
		.hop_offset = hops ? layout->cframe_frame : NO_HOP,
		.caller_offset = layout->frame_previous,
		.code_offset = layout->frame_code,
	};
}

/* With more, a thread may have a state in each. */
static bool has_one_interpreter(const struct python_vm *vm)
{
	return !PYTHON_WORD(vm, PYTHON_WORD(vm, vm->runtime, first_interpreter), interpreter_next);
}

void python_compact_learn(struct python_compact *compact, const struct python_vm *vm,
			  const struct event *event)
{
	const struct python_thread *thread = sample_attachment(&event->sample, &python_thread_type).items;
	if (!thread || !compact->plan->plans->known_codes || !fits_in_blocks(vm) || !has_one_interpreter(vm))
		return;
	struct attachment attachment = sample_attachment(&event->sample, &python_frames_type);
	const struct python_frame *frames = attachment.items;
	for (size_t i = 0; i < attachment.count; i++) {
		if (frames[i].function)
			python_lasting_codes_note(&compact->lasting, vm, &frames[i], event->time_ns);
	}
	struct frame_list list = list_of(compact, vm, thread);
	capture_plan_set_frame_list(compact->plan, event->tid, &list);
}

/* @return False if one has unknown code, which shows that a link was yet to be written and led astray. */
static bool name_frames(struct python_compact *compact, const struct python_vm *vm, uint64_t time_ns)
{
	vec_for_each(frame, &compact->frames) {
		if (!frame->is_gap && !python_lasting_codes_name(&compact->lasting, vm, frame, time_ns))
			return false;
	}
	return true;
}

const struct python_frames *python_compact_read(struct python_compact *compact, const struct python_vm *vm,
						const struct event *event)
{
	compact->frames.count = 0;
	if (!has_one_interpreter(vm)) {
		capture_plan_set_frame_list(compact->plan, event->tid, &(struct frame_list){ 0 });
		vec_push(&compact->frames, (struct python_frame){ .is_gap = true });
	}

	compact->sample = &event->sample;
	compact->last_block = 0;
	struct python_vm then = { compact->copied, vm->runtime, vm->layout };
	python_read_frames(&then, event->sample.blocks[0].remote_addr, CAPTURE_MAX_FRAMES, &compact->frames);
	if (!name_frames(compact, vm, event->time_ns))
		python_tear_off(&compact->frames, 0);
	return &compact->frames;
}
