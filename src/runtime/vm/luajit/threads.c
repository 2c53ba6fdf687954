#include "runtime/vm/luajit/threads.h"

#include "capture/plan.h"

enum {
	C_FRAME_ALIGNMENT = 16,
	LOWEST_ADDRESS = 1 << 16,
	MAX_STACK_SLOTS = 1 << 17,
	MAX_CANDIDATES = 1024,
	MAX_C_FRAMES = 4096,
};

uint64_t lua_stack_word(const struct capture_job *job, uint64_t remote_addr)
{
	uint64_t word;
	return sample_read_stack(&job->event->sample, remote_addr, &word)
		       ? word
		       : memory_u64(job->memory, remote_addr);
}

static bool is_above(uint64_t remote_addr, uint64_t stack_addr)
{
	return remote_addr - stack_addr - 1 < CAPTURE_MAX_STACK;
}

static bool is_address(uint64_t word)
{
	return word >= LOWEST_ADDRESS && word == lua_pointer(word);
}

static int32_t wanted_results(const struct capture_job *job, uint64_t c_frame)
{
	return (int32_t)lua_stack_word(job, c_frame + LJ_C_FRAME_RESULTS);
}

static uint64_t previous_c_frame(const struct capture_job *job, uint64_t c_frame)
{
	return lua_stack_word(job, c_frame + LJ_C_FRAME_PREVIOUS) & ~(uint64_t)LJ_C_FRAME_FLAGS;
}

/* The stack alone rules out nearly every place, which spares a read of the target. */
static bool may_be_c_frame(const struct capture_job *job, uint64_t at)
{
	uint64_t thread = lua_stack_word(job, at + LJ_C_FRAME_THREAD);
	if (!is_address(thread) || thread % LJ_SLOT)
		return false;
	uint64_t previous = previous_c_frame(job, at);
	return (!previous || is_above(previous, at)) &&
	       labs(wanted_results(job, at)) < (long)MAX_STACK_SLOTS * LJ_SLOT &&
	       is_address(lua_stack_word(job, at + LJ_C_FRAME_SIZE - LJ_SLOT));
}

static bool read_thread(const struct capture_job *job, uint64_t c_frame, struct lua_thread *thread_out)
{
	uint8_t bytes[LJ_THREAD_STACK_SLOTS + sizeof(uint32_t)];
	uint64_t remote_addr = lua_stack_word(job, c_frame + LJ_C_FRAME_THREAD);
	if (!memory_read(job->memory, remote_addr, bytes, sizeof(bytes)) ||
	    bytes[LJ_OBJECT_TYPE] != LJ_TYPE_THREAD ||
	    (LJ_GET(uint64_t, bytes, LJ_THREAD_C_FRAME) & ~(uint64_t)LJ_C_FRAME_FLAGS) != c_frame)
		return false;

	uint64_t stack = LJ_GET(uint64_t, bytes, LJ_THREAD_STACK),
		 slots = MIN(LJ_GET(uint32_t, bytes, LJ_THREAD_STACK_SLOTS), MAX_STACK_SLOTS);
	*thread_out = (struct lua_thread){ remote_addr,
					   LJ_GET(uint64_t, bytes, LJ_THREAD_GLOBAL),
					   LJ_GET(uint64_t, bytes, LJ_THREAD_GLOBALS),
					   LJ_GET(uint64_t, bytes, LJ_THREAD_BASE),
					   stack + LJ_FRAME_HEAD,
					   stack + slots * LJ_SLOT };
	uint64_t inner;
	do {
		vec_push(&thread_out->c_frames,
			 (struct lua_c_frame){ c_frame, lua_stack_word(job, c_frame + LJ_C_FRAME_PC),
					       wanted_results(job, c_frame) >= 0 });
		inner = c_frame;
		c_frame = previous_c_frame(job, c_frame);
	} while (is_above(c_frame, inner) && thread_out->c_frames.count < MAX_C_FRAMES);
	return true;
}

struct lua_threads lua_find_threads(const struct capture_job *job)
{
	const struct stack_segment *copy = &job->event->sample.stack;
	struct lua_threads threads = { 0 };
	uint64_t at = roundup(copy->remote_addr, C_FRAME_ALIGNMENT), end = copy->remote_addr + copy->size;
	for (size_t candidates = 0; copy->bytes && at + LJ_C_FRAME_SIZE <= end && candidates < MAX_CANDIDATES;
	     at += C_FRAME_ALIGNMENT) {
		struct lua_thread thread;
		if (!may_be_c_frame(job, at))
			continue;
		candidates++;
		if (!read_thread(job, at, &thread))
			continue;
		vec_push(&threads, thread);

		// If Lua resumed it, the next C frame follows at once, though the copy may have ended.
		uint64_t next = vec_last(&thread.c_frames)->remote_addr + LJ_C_FRAME_SIZE;
		end = MAX(end, MIN(next + LJ_C_FRAME_SIZE, copy->remote_addr + CAPTURE_MAX_STACK));
	}
	return threads;
}

void lua_threads_deinit(struct lua_threads *threads)
{
	vec_for_each(thread, threads)
		vec_free(&thread->c_frames);
	vec_free(threads);
}
