#include "runtime/vm/php/capture.h"

#include "runtime/vm/php/cpu.h"
#include "runtime/vm/php/functions.h"

enum { MAX_FRAME_SIZE = 1 << 16 }; // A register that is further from a frame is not worth a read.

struct php_reader {
	struct frame_reader reader;
	struct php_vm vm;
	struct php_functions functions;
};

static void frame_deinit(void *frame)
{
	function_drop(((struct php_frame *)frame)->function);
}

const struct attachment_type php_frames_type = { sizeof(struct php_frame), frame_deinit };

static uint64_t stamp_of(void *vm, const void *frame)
{
	return php_function_stamp(vm, ((const struct php_frame *)frame)->function_addr);
}

static void name_frame(struct php_reader *php, struct read_cache *cache, struct php_frame *frame)
{
	frame->stamp = read_cache_stamp(cache, frame->function_addr, stamp_of, &php->vm, frame);
	frame->function = php_function_find(&php->functions, &php->vm, frame->function_addr, frame->stamp);
	if (frame->function)
		function_hold(frame->function);
}

static uint64_t line_of(void *vm, const void *op)
{
	return PHP_U32((struct php_vm *)vm, ((const struct php_op *)op)->remote_addr, op_line);
}

/* A line is read as a stamp, so that the next capture fetches it with the rest. */
static void read_line(struct php_vm *vm, struct read_cache *cache, const struct php_frame *frame,
		      struct php_op *op)
{
	if (php_frame_has_op(vm, frame, op->remote_addr))
		op->line = (uint32_t)read_cache_stamp(cache, op->remote_addr, line_of, vm, op);
}

static void read_lines(struct php_vm *vm, struct read_cache *cache, struct php_frame *frame)
{
	read_line(vm, cache, frame, &frame->running);
	if (frame->is_delegating)
		frame->saved.line = php_delegating_line(vm, frame);
	else
		read_line(vm, cache, frame, &frame->saved);
}

static void describe(struct php_reader *php, struct read_cache *cache, const struct php_frames *chain,
		     struct php_frames *frames)
{
	bool tops_run = true; // Only such a frame can be seen in compiled code.
	vec_for_each(frame, chain) {
		name_frame(php, cache, frame);
		if (frame->kind == PHP_FRAME_USER) {
			read_lines(&php->vm, cache, frame);
			frame->is_traced = tops_run && php_function_is_traced(&php->vm, frame->function_addr);

			struct php_frame callee;
			if (tops_run && php_frameless_callee(&php->vm, frame, &callee)) {
				name_frame(php, cache, &callee);
				vec_push(frames, callee);
			}
			tops_run = frame->is_entry;
		}
		vec_push(frames, *frame);
	}
}

/* The walk will tell whether these are still the interpreter's. */
static void note_registers(const struct php_vm *vm, const struct regs *regs, struct php_frame *innermost)
{
	uint64_t frame = regs->value[php_registers.frame];
	innermost->running.remote_addr = regs->value[php_registers.op];
	if (frame - innermost->remote_addr < MAX_FRAME_SIZE &&
	    PHP_WORD(vm, frame, frame_previous) == innermost->remote_addr)
		innermost->callee_addr = frame;
}

/* The process has one chain of frames, and only the walk can tell whether it is this thread's. */
static bool read_frames(struct frame_reader *reader, struct capture_job *job)
{
	struct php_reader *php = container_of(reader, struct php_reader, reader);
	php->vm.memory = job->memory;
	AUTO_FREE struct php_frames chain = { 0 };
	const struct regs *regs = &job->event->sample.regs;
	php_read_frames(&php->vm, regs, CAPTURE_MAX_FRAMES, &chain);
	if (chain.count)
		note_registers(&php->vm, regs, &chain.items[0]);
	vec_for_each(frame, &chain) {
		read_cache_expect_stamp(job->cache, frame->function_addr);
		read_cache_expect_stamp(job->cache, frame->saved.remote_addr);
		read_cache_expect_stamp(job->cache, frame->running.remote_addr);
	}

	php_classify_frames(&php->vm, CAPTURE_MAX_FRAMES, &chain);
	struct php_frames frames = { 0 };
	describe(php, job->cache, &chain, &frames);
	php_functions_expire(&php->functions, job->event->time_ns);
	capture_attach(job, &php_frames_type, frames.items, frames.count);
	return true;
}

static void deinit(struct frame_reader *reader)
{
	php_functions_deinit(&container_of(reader, struct php_reader, reader)->functions);
}

void php_publish_reader(struct capture_plan *plan, const struct php_vm *vm)
{
	static const struct frame_reader_ops ops = { sizeof(struct php_reader), read_frames, deinit };

	struct php_reader php = { { &ops }, *vm };
	php.vm.memory = NULL;
	capture_plan_add_reader(plan, &php.reader);
}
