#include "runtime/vm/ruby/capture.h"

#include "base/hash.h"
#include "code/function.h"
#include "runtime/vm/ruby/gvl.h"
#include "runtime/vm/ruby/names.h"

struct ruby_reader {
	struct frame_reader reader;
	struct ruby_vm vm;
	struct ruby_threads threads;
	struct ruby_names names;
};

static void capture_deinit(void *item)
{
	struct ruby_capture *captured = item;
	vec_for_each(frame, &captured->frames)
		function_drop(frame->place.function);
	vec_free(&captured->frames);
}

static const struct attachment_type capture_type = { sizeof(struct ruby_capture), capture_deinit };

static uint64_t key_of(const struct ruby_frame *frame)
{
	uint64_t key[] = { frame->iseq, frame->pc, frame->entry };
	return hash_bytes(key, sizeof(key), frame->kind);
}

static uint64_t stamp_of(void *reader, const void *frame)
{
	return ruby_frame_stamp(&((struct ruby_reader *)reader)->vm, frame);
}

static void name_frames(struct ruby_reader *ruby, struct read_cache *cache, struct ruby_frames *frames)
{
	vec_for_each(frame, frames)
		read_cache_expect_stamp(cache, key_of(frame));
	vec_for_each(frame, frames) {
		uint64_t stamp = read_cache_stamp(cache, key_of(frame), stamp_of, ruby, frame);
		if (ruby_name_frame(&ruby->names, &ruby->vm, frame, stamp, &frame->place))
			function_hold(frame->place.function);
	}
}

static uint64_t first_instruction(const struct ruby_vm *vm, uint64_t iseq)
{
	uint64_t body = ruby_is(vm, iseq, RUBY_ISEQ) ? RUBY_FIELD(vm, iseq, iseq_body) : 0;
	return body ? ruby_word(vm, RUBY_FIELD(vm, body, body_bytecode)) : 0;
}

static bool read_frames(struct frame_reader *reader, struct capture_job *job)
{
	struct ruby_reader *ruby = container_of(reader, struct ruby_reader, reader);
	struct ruby_vm *vm = &ruby->vm;
	vm->memory = job->memory;
	uint64_t thread =
		ruby_find_thread(&ruby->threads, vm, job->own_tid, job->event->tid == job->event->pid);
	struct ruby_capture captured = { thread ? RUBY_FIELD(vm, thread, thread_context) : 0 };
	if (!captured.ec || !ruby_read_context(vm, captured.ec, &captured.context))
		return thread;

	// A thread keeps the VM's stack, a megabyte, near the root of its machine stack.
	job->gap_start = captured.context.stack;
	job->gap_end = ruby_stack_end(&captured.context);

	captured.whole = ruby_read_frames(vm, &captured.context, CAPTURE_MAX_FRAMES, &captured.frames);
	name_frames(ruby, job->cache, &captured.frames);
	if (captured.frames.count)
		captured.instruction = first_instruction(vm, vec_last(&captured.frames)->iseq);
	ruby_names_trim(&ruby->names, job->event->time_ns);
	capture_attach(job, &capture_type, xmemdup(&captured, sizeof(captured)), 1);
	return true;
}

static enum lock_verdict find_lock(struct frame_reader *reader, struct capture_job *job,
				   struct lock_query *query)
{
	struct ruby_reader *ruby = container_of(reader, struct ruby_reader, reader);
	if (!query->futex.remote_addr)
		return LOCK_NOT_MINE;
	ruby->vm.memory = job->memory;
	uint64_t thread = ruby_find_thread(&ruby->threads, &ruby->vm, job->own_tid, query->tid == query->pid);
	return ruby_find_gvl(&ruby->threads, &ruby->vm, thread, &query->wait);
}

static void deinit(struct frame_reader *reader)
{
	struct ruby_reader *ruby = container_of(reader, struct ruby_reader, reader);
	ruby_threads_deinit(&ruby->threads);
	ruby_names_deinit(&ruby->names);
}

static const struct frame_reader_ops reader_ops = { sizeof(struct ruby_reader), read_frames, deinit,
						    .find_lock = find_lock };

void ruby_publish_reader(struct capture_plan *plan, const struct ruby_vm *vm)
{
	struct ruby_reader ruby = { { &reader_ops }, *vm };
	ruby.vm.memory = NULL;
	capture_plan_add_reader(plan, &ruby.reader);
}

void ruby_withdraw_reader(struct capture_plan *plan)
{
	capture_plan_remove_reader(plan, &reader_ops);
}

bool ruby_inherit_vm(const struct capture_plan *plan, struct ruby_vm *vm)
{
	const struct frame_reader *reader = capture_plan_reader(plan, &reader_ops);
	if (!reader)
		return false;
	struct memory *memory = vm->memory;
	*vm = container_of(reader, struct ruby_reader, reader)->vm;
	vm->memory = memory;
	return true;
}

struct ruby_capture ruby_captured(const struct sample_event *sample)
{
	const struct ruby_capture *captured = sample_attachment(sample, &capture_type).items;
	return captured ? *captured : (struct ruby_capture){ 0 };
}
