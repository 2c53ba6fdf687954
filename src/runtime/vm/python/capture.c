#include "runtime/vm/python/capture.h"

#include "runtime/vm/python/codes.h"
#include "runtime/vm/python/gil.h"
#include "runtime/vm/python/threads.h"

struct python_reader {
	struct frame_reader reader;
	struct python_vm vm;
	struct python_threads threads;
	struct python_codes codes;
	struct python_gil_reader gil;
};

static void frame_deinit(void *frame)
{
	function_drop(((struct python_frame *)frame)->function);
}

const struct attachment_type python_frames_type = { sizeof(struct python_frame), frame_deinit };
const struct attachment_type python_thread_type = { sizeof(struct python_thread) };

static uint64_t stamp_of(void *reader, const void *frame)
{
	struct python_reader *python = reader;
	return python_code_stamp(&python->codes, &python->vm, frame);
}

/* @return False if one has no code, which shows that a link was yet to be written and led astray. */
static bool stamp_frames(struct python_reader *python, struct read_cache *cache, struct python_frames *frames)
{
	vec_for_each(frame, frames)
		read_cache_expect_stamp(cache, frame->code);
	vec_for_each(frame, frames) {
		frame->stamp = read_cache_stamp(cache, frame->code, stamp_of, python, frame);
		if (!frame->stamp && !frame->is_gap && !python_has_code(&python->codes, &python->vm, frame))
			return false;
	}
	return true;
}

static void name_frame(struct python_reader *python, struct python_frame *frame)
{
	const struct python_code *code = python_code_find(&python->codes, &python->vm, frame, frame->stamp);
	if (!code)
		return;
	frame->function = function_hold(code->function);
	frame->line = python_code_line(code, &python->vm, frame->position);
}

static bool read_frames(struct frame_reader *reader, struct capture_job *job)
{
	struct python_reader *python = container_of(reader, struct python_reader, reader);
	python->vm.memory = job->memory;
	struct python_frames frames = { 0 };
	struct thread_states states = python_thread_states(&python->threads, &python->vm, job->own_tid);
	for (size_t i = 0; i < states.count; i++)
		python_read_frames(&python->vm, states.items[i], CAPTURE_MAX_FRAMES - frames.count, &frames);

	if (!stamp_frames(python, job->cache, &frames))
		python_tear_off(&frames, 0);
	vec_for_each(frame, &frames)
		name_frame(python, frame);
	python_codes_expire(&python->codes, job->event->time_ns);
	capture_attach(job, &python_frames_type, frames.items, frames.count);
	if (states.count == 1) {
		struct python_thread thread = { states.items[0],
						python_end_of_frames(&python->vm, states.items[0]),
						job->own_tid };
		capture_attach(job, &python_thread_type, xmemdup(&thread, sizeof(thread)), 1);
	}
	return states.count;
}

static enum lock_verdict find_lock(struct frame_reader *reader, struct capture_job *job,
				   struct lock_query *query)
{
	struct python_reader *python = container_of(reader, struct python_reader, reader);
	python->vm.memory = job->memory;
	return python_find_gil(&python->gil, &python->threads, &python->vm, job->own_tid, query);
}

static void deinit(struct frame_reader *reader)
{
	struct python_reader *python = container_of(reader, struct python_reader, reader);
	python_threads_deinit(&python->threads);
	python_codes_deinit(&python->codes);
}

void python_publish_reader(struct capture_plan *plan, const struct python_vm *vm)
{
	static const struct frame_reader_ops ops = { sizeof(struct python_reader), read_frames, deinit,
						     .find_lock = find_lock };

	struct python_reader python = { { &ops }, { NULL, vm->runtime, vm->layout } };
	capture_plan_add_reader(plan, &python.reader);
}
