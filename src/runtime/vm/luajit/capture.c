#include "runtime/vm/luajit/capture.h"

enum { MAX_RUNNING_PROTOS = 64 };

struct lua_reader {
	struct frame_reader reader;
	struct lua_interpreter interpreter;
	struct lua_functions functions;
	struct lua_traces traces;
};

static void capture_deinit(void *item)
{
	struct lua_capture *captured = item;
	vec_for_each(run, &captured->runs)
		lua_trace_drop(run->trace);
	vec_for_each(frame, &captured->frames)
		lua_function_drop(frame->callee.function);
	vec_free(&captured->runs);
	vec_free(&captured->frames);
}

static const struct attachment_type capture_type = { sizeof(struct lua_capture), capture_deinit };

/* A Lua thread's frames, before they are named. */
struct thread_stack {
	struct lua_stack frames;
	struct lua_trace_place place;
	bool is_torn;
};

/* The outermost are the likeliest to have defined the others. */
static void note_running(struct lua_functions *functions, const struct lua_stack *stack)
{
	for (size_t i = stack->count; i-- && functions->running.count < MAX_RUNNING_PROTOS;) {
		const struct lua_proto *proto = &stack->items[i].proto;
		if (proto->remote_addr && (!functions->running.count ||
					   vec_last(&functions->running)->remote_addr != proto->remote_addr))
			vec_push(&functions->running, *proto);
	}
}

static struct lua_frame name_frame(struct lua_functions *functions, const struct lua_stack_frame *frame)
{
	if (frame->c_stamp)
		return (struct lua_frame){ { .c_stamp = frame->c_stamp } };
	return (struct lua_frame){ { lua_function_hold(lua_function_find(functions, &frame->proto)) },
				   lua_line(functions->memory, &frame->proto, frame->position) };
}

static void add_runs(struct lua_reader *lua, const struct lua_thread *thread,
		     const struct thread_stack *stack, struct lua_capture *captured)
{
	lua->functions.globals_table = thread->globals;
	size_t next = 0;
	for (uint32_t i = 0; i < thread->c_frames.count; i++) {
		struct lua_run run = { thread->c_frames.items[i].remote_addr, thread->global,
				       captured->frames.count,
				       .is_torn = stack->is_torn && thread->c_frames.items[i].runs_lua };
		for (; next < stack->frames.count && stack->frames.items[next].c_frame == i; next++)
			vec_push(&captured->frames, name_frame(&lua->functions, &stack->frames.items[next]));
		run.frame_count = captured->frames.count - run.first_frame;
		if (!i && run.frame_count)
			run.place = stack->place;
		if (run.place.trace)
			run.trace = lua_trace_find(
				&lua->traces, &(struct lua_trace_query){ &lua->interpreter, &lua->functions,
									 thread->global, run.place.trace,
									 run.place.pc - run.place.returns });
		vec_push(&captured->runs, run);
	}
}

static int by_c_frame(const void *a, const void *b)
{
	return COMPARE(((const struct lua_run *)a)->c_frame, ((const struct lua_run *)b)->c_frame);
}

static bool read_frames(struct frame_reader *reader, struct capture_job *job)
{
	struct lua_reader *lua = container_of(reader, struct lua_reader, reader);
	struct lua_functions *functions = &lua->functions;
	functions->cache = job->cache;
	functions->memory = job->memory;
	functions->running.count = 0;

	CLEANUP(lua_threads_deinit) struct lua_threads threads = lua_find_threads(job);
	AUTO_FREE struct thread_stack *stacks = xcalloc(threads.count, sizeof(*stacks));
	for (size_t i = threads.count; i--;) {
		stacks[i].is_torn = !lua_read_from_top(&lua->interpreter, job, &threads.items[i],
						       &stacks[i].frames, &stacks[i].place);
		note_running(functions, &stacks[i].frames);
		vec_for_each(frame, &stacks[i].frames)
			read_cache_expect_stamp(job->cache, frame->proto.remote_addr);
	}

	struct lua_capture *captured = NEW(struct lua_capture);
	for (size_t i = 0; i < threads.count; i++) {
		add_runs(lua, &threads.items[i], &stacks[i], captured);
		vec_free(&stacks[i].frames);
	}
	vec_sort(&captured->runs, by_c_frame);
	if (threads.count)
		captured->state = (int32_t)memory_u32(job->memory, threads.items[0].global + LJ_GLOBAL_STATE);
	lua_traces_expire(&lua->traces, job->event->time_ns);
	lua_functions_trim(functions, job->event->time_ns);
	capture_attach(job, &capture_type, captured, 1);
	return true;
}

static void deinit(struct frame_reader *reader)
{
	struct lua_reader *lua = container_of(reader, struct lua_reader, reader);
	lua_traces_deinit(&lua->traces);
	lua_functions_deinit(&lua->functions);
}

static const struct frame_reader_ops reader_ops = { sizeof(struct lua_reader), read_frames, deinit };

void lua_publish_reader(struct capture_plan *plan, const struct lua_interpreter *interpreter)
{
	struct lua_reader lua = { { &reader_ops }, *interpreter };
	capture_plan_add_reader(plan, &lua.reader);
}

void lua_withdraw_reader(struct capture_plan *plan)
{
	capture_plan_remove_reader(plan, &reader_ops);
}

const struct lua_capture *lua_captured(const struct sample_event *sample)
{
	return sample_attachment(sample, &capture_type).items;
}
