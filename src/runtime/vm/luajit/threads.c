#include "runtime/vm/luajit/threads.h"

#include "capture/plan.h"
#include "runtime/vm/luajit/interpreter.h"

enum {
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

static uint64_t scanned_word(const struct capture_job *job, const struct stack_segment *beyond, uint64_t at)
{
	uint64_t word = 0, offset = at - beyond->remote_addr;
	if (!sample_read_stack(&job->event->sample, at, &word) && offset < beyond->size &&
	    beyond->size - offset >= sizeof(word))
		word = LJ_GET(uint64_t, beyond->bytes, offset);
	return word;
}

/* The stack alone rules out nearly every place, which spares a read of the target. */
static bool may_be_c_frame(const struct capture_job *job, const struct stack_segment *beyond, uint64_t at)
{
	uint64_t thread = scanned_word(job, beyond, at + LJ_C_FRAME_THREAD);
	if (!is_address(thread) || thread % LJ_SLOT)
		return false;
	uint64_t previous = scanned_word(job, beyond, at + LJ_C_FRAME_PREVIOUS);
	int32_t results = (int32_t)scanned_word(job, beyond, at + LJ_C_FRAME_RESULTS);
	return (!previous || is_above(previous, at)) && labs(results) < (long)MAX_STACK_SLOTS * LJ_SLOT &&
	       is_address(scanned_word(job, beyond, at + LJ_C_FRAME_SIZE - LJ_SLOT));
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
					       (int32_t)lua_stack_word(job, c_frame + LJ_C_FRAME_RESULTS) >=
						       0 });
		inner = c_frame;
		c_frame = lua_stack_word(job, c_frame + LJ_C_FRAME_PREVIOUS) & ~(uint64_t)LJ_C_FRAME_FLAGS;
	} while (is_above(c_frame, inner) && thread_out->c_frames.count < MAX_C_FRAMES);
	return true;
}

struct lua_threads lua_find_threads(const struct capture_job *job)
{
	const struct stack_segment *copy = &job->event->sample.stack;
	struct lua_threads threads = { 0 };
	if (!copy->bytes)
		return threads;
	struct stack_segment beyond = { copy->remote_addr + copy->size };
	size_t wanted = job->stack_end > beyond.remote_addr
				? MIN(job->stack_end - beyond.remote_addr, CAPTURE_MAX_STACK)
				: 0;
	AUTO_FREE uint8_t *bytes = wanted ? xmalloc(wanted) : NULL;
	beyond.bytes = bytes;
	beyond.size = wanted ? read_cache_copy(job->cache, beyond.remote_addr, bytes, wanted) : 0;

	size_t candidates = 0;
	for (uint64_t at = roundup(copy->remote_addr, LUA_STACK_ALIGNMENT);
	     at < beyond.remote_addr + beyond.size && candidates < MAX_CANDIDATES;
	     at += LUA_STACK_ALIGNMENT) {
		struct lua_thread thread;
		if (!may_be_c_frame(job, &beyond, at))
			continue;
		candidates++;
		if (read_thread(job, at, &thread))
			vec_push(&threads, thread);
	}
	return threads;
}

void lua_threads_deinit(struct lua_threads *threads)
{
	vec_for_each(thread, threads)
		vec_free(&thread->c_frames);
	vec_free(threads);
}
