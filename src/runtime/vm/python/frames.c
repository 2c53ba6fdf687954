#include "runtime/vm/python/frames.h"

enum { REFERENCE_TAG = 3 };

uint64_t python_end_of_frames(const struct python_vm *vm, uint64_t state)
{
	return PYTHON_HAS(vm, thread_base_frame) ? PYTHON_WORD(vm, state, thread_base_frame) : 0;
}

uint64_t python_innermost_frame(const struct python_vm *vm, uint64_t state)
{
	if (PYTHON_HAS(vm, thread_cframe))
		return PYTHON_WORD(vm, PYTHON_WORD(vm, state, thread_cframe), cframe_frame);
	uint64_t frame = PYTHON_WORD(vm, state, thread_frame);
	return frame == python_end_of_frames(vm, state) ? 0 : frame;
}

static uint64_t bytecode_of(const struct python_vm *vm, uint64_t frame, uint64_t code)
{
	if (!vm->layout.free_threaded || !PYTHON_HAS(vm, code_copies))
		return code + (uint64_t)vm->layout.code_bytecode;

	// The array begins with its length.
	uint64_t index = PYTHON_U32(vm, frame, frame_copy_index);
	return memory_u64(vm->memory, PYTHON_WORD(vm, code, code_copies) + (index + 1) * sizeof(uint64_t));
}

static bool is_loop_entry(const struct python_vm *vm, uint64_t frame)
{
	return PYTHON_HAS(vm, entry_owner) &&
	       memory_u8(vm->memory, frame + (uint64_t)vm->layout.frame_owner) >= vm->layout.entry_owner;
}

static int64_t position_of(const struct python_vm *vm, uint64_t frame, uint64_t code)
{
	if (python_has_frame_objects(vm))
		return (int32_t)PYTHON_U32(vm, frame, frame_instruction);

	// Before 3.13, a frame that has yet to start points just before its bytecode.
	uint64_t start = bytecode_of(vm, frame, code), at = PYTHON_WORD(vm, frame, frame_instruction);
	return (int64_t)(MAX(at, start) - start);
}

static void add_frame(const struct python_vm *vm, uint64_t frame, struct python_frames *frames)
{
	uint64_t code = PYTHON_WORD(vm, frame, frame_code) & ~(uint64_t)REFERENCE_TAG;
	vec_push(frames, (struct python_frame){ frame, code, position_of(vm, frame, code) });
}

/* A link that has yet to be written holds whatever was on the stack, and may lead back into the chain. */
struct circle_check {
	uint64_t landmark, steps;
};

static bool has_come_round(struct circle_check *check, uint64_t address)
{
	if (address == check->landmark)
		return true;
	check->steps++;
	if (!(check->steps & (check->steps - 1)))
		check->landmark = address;
	return false;
}

void python_tear_off(struct python_frames *frames, size_t first)
{
	frames->count = first;
	vec_push(frames, (struct python_frame){ .is_gap = true });
}

/* Reads the frames of one call of the loop, which must lead to @p end unless @p limit runs out. */
static bool read_call(const struct python_vm *vm, uint64_t frame, uint64_t end, size_t *limit,
		      struct python_frames *frames)
{
	for (struct circle_check check = { 0 }; *limit && frame != end; --*limit) {
		if (!frame || has_come_round(&check, frame))
			return false;
		if (is_loop_entry(vm, frame))
			return PYTHON_WORD(vm, frame, frame_previous) == end;
		add_frame(vm, frame, frames);
		frame = PYTHON_WORD(vm, frame, frame_previous);
	}
	return !*limit || !PYTHON_HAS(vm, entry_owner);
}

static void read_by_cframes(const struct python_vm *vm, uint64_t state, size_t limit,
			    struct python_frames *frames)
{
	size_t start = frames->count;
	struct circle_check check = { 0 };
	uint64_t cframe = PYTHON_WORD(vm, state, thread_cframe);
	for (uint64_t outer; limit && (outer = PYTHON_WORD(vm, cframe, cframe_previous)); cframe = outer) {
		if (has_come_round(&check, cframe)) {
			python_tear_off(frames, start);
			return;
		}
		size_t first = frames->count;
		limit--;
		if (!read_call(vm, PYTHON_WORD(vm, cframe, cframe_frame),
			       PYTHON_WORD(vm, outer, cframe_frame), &limit, frames))
			python_tear_off(frames, first);
		if (frames->count > first)
			vec_last(frames)->loop_addr = cframe;
	}
}

static void read_by_entries(const struct python_vm *vm, uint64_t state, size_t limit,
			    struct python_frames *frames)
{
	size_t start = frames->count, first = start;
	struct circle_check check = { 0 };
	uint64_t end = python_end_of_frames(vm, state);
	for (uint64_t frame = PYTHON_WORD(vm, state, thread_frame); frame && frame != end && limit; limit--) {
		if (has_come_round(&check, frame)) {
			python_tear_off(frames, start);
			return;
		}
		if (!is_loop_entry(vm, frame)) {
			add_frame(vm, frame, frames);
		} else if (frames->count > first) {
			vec_last(frames)->loop_addr = frame;
			first = frames->count;
		}
		frame = PYTHON_WORD(vm, frame, frame_previous);
	}
	if (limit && frames->count > first)
		python_tear_off(frames, first);
}

void python_read_frames(const struct python_vm *vm, uint64_t state, size_t limit,
			struct python_frames *frames)
{
	size_t first = frames->count;
	if (PYTHON_HAS(vm, thread_cframe))
		read_by_cframes(vm, state, limit, frames);
	else if (PYTHON_HAS(vm, entry_owner))
		read_by_entries(vm, state, limit, frames);
	else if (!read_call(vm, PYTHON_WORD(vm, state, thread_frame), 0, &limit, frames))
		python_tear_off(frames, first);
}
