#include "runtime/launch/bun/frames.h"

enum {
	MIN_OPCODES = 150,
	MAX_OPCODES_SIZE = 64 << 10,
	MAX_HANDLER_SIZE = 64 << 10,
	FRAME_CODE_BLOCK = 16, // From the frame pointer.
};

struct bun_frames bun_frames_make(struct target *target, const struct mapping *mapping)
{
	struct bun_frames frames = { target, image_hold(mapping->image), .searched_epoch = UINT64_MAX,
				     .interpreter = function_create("[stub LLInt]", NULL, 0, NULL) };
	struct segment table;
	if (image_find_section(mapping->image, "__DATA,__jsc_opcodes", &table) &&
	    table.memory_size <= MAX_OPCODES_SIZE) {
		frames.opcodes = table.vaddr + mapping->bias;
		frames.opcodes_size = table.memory_size;
	}
	return frames;
}

void bun_frames_deinit(struct bun_frames *frames)
{
	function_drop(frames->interpreter);
	image_drop(frames->image);
}

/* LLInt fills the table as it starts. The handlers lie together, and a few helpers elsewhere. */
static void find_interpreter(struct bun_frames *frames)
{
	const struct process *process = frames->target->process;
	if (!frames->opcodes || frames->searched_epoch == memory_epoch(process->memory))
		return;
	frames->searched_epoch = memory_epoch(process->memory);

	AUTO_FREE uint64_t *words = memory_copy(process->memory, frames->opcodes, frames->opcodes_size);
	AUTO_VEC(uint64_t) handlers = { 0 };
	for (size_t i = 0; words && i < frames->opcodes_size / sizeof(*words); i++) {
		const struct mapping *mapping = process_mapping_at(process, words[i]);
		if (mapping && mapping->image == frames->image)
			vec_push(&handlers, words[i]);
	}
	if (handlers.count < MIN_OPCODES)
		return;
	vec_sort(&handlers, compare_u64);
	const uint64_t *first = &handlers.items[handlers.count / 2], *last = first;
	while (first > handlers.items && first[0] - first[-1] < MAX_HANDLER_SIZE)
		first--;
	while (last < vec_last(&handlers) && last[1] - last[0] < MAX_HANDLER_SIZE)
		last++;
	frames->interpreter_start = *first;
	frames->interpreter_end = *last;
}

/* All this code keeps the frame pointer, but a thunk may run in the frame of its caller. */
static enum step_result leave(struct walk *walk)
{
	enum step_result result = walk_step_default(walk);
	return result == STEP_BROKEN && !walk->ran_out ? walk_skip_to_record(walk) : result;
}

/* Optimized code makes the frame of a native callee itself, and so would seem to have called itself. */
static bool is_frame_of_native_callee(const struct bun_frames *frames, struct walk *walk)
{
	const struct sample_event *sample = &walk->event->sample;
	uint64_t code_block, caller;
	if (walk->interrupted || !sample_read_stack(sample, walk_fp(walk) + FRAME_CODE_BLOCK, &code_block) ||
	    code_block || !sample_read_stack(sample, walk_fp(walk) + sizeof(caller), &caller))
		return false;
	const struct claim *claim =
		code_map_find(frames->target->code_map, walk_lookup_pc(walk), walk->event->time_ns).before;
	return claim && caller - claim->start < claim->size;
}

enum step_result bun_frames_step(struct bun_frames *frames, struct walk *walk)
{
	const struct mapping *mapping = walk->mapping;
	if (mapping && mapping->image == frames->image && !frames->interpreter_end)
		find_interpreter(frames);

	uint64_t pc = walk_lookup_pc(walk);
	if (pc >= frames->interpreter_start && pc < frames->interpreter_end) {
		walk_push_source(walk, frames->interpreter, 0, (struct tier){ CODE_INTERPRETED, "LLInt" });
		return leave(walk);
	}
	if (!mapping || mapping->kind != MAPPING_GENERATED)
		return STEP_NOT_MINE;
	if (is_frame_of_native_callee(frames, walk))
		return walk_return_by_fp(walk);
	walk_push_pc(walk);
	return leave(walk);
}
