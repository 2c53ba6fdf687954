#include "runtime/vm/python/gil.h"

#include <pthread.h>

enum { MAX_INTERPRETERS = 1024, MAX_SEARCHES = 8, SEARCHED_DESCRIPTOR_SIZE = 1024 };

/* The end of a _gil_runtime_state, from the member that follows its interval and any count of users. */
struct gil {
	uint64_t holder; // The last PyThreadState to have had it.
	int32_t locked;
	uint64_t switches;
	pthread_cond_t released;
	pthread_mutex_t mutex;
	pthread_cond_t switched;
	pthread_mutex_t switch_mutex;
};

/* @return The struct gil, if it has @p remote_addr among its condition variables and mutexes; else 0. */
static uint64_t if_within(const struct python_vm *vm, uint64_t state_addr, uint64_t remote_addr)
{
	uint64_t gil = state_addr + sizeof(uint64_t) * (vm->layout.free_threaded ? 2 : 1);
	uint64_t offset = remote_addr - gil;
	return offset >= offsetof(struct gil, released) && offset < sizeof(struct gil) ? gil : 0;
}

/* From 3.12 an interpreter may have its own. */
static uint64_t gil_at(const struct python_vm *vm, uint64_t remote_addr)
{
	if (!remote_addr)
		return 0;
	if (PYTHON_HAS(vm, runtime_gil))
		return if_within(vm, vm->runtime + (uint64_t)vm->layout.runtime_gil, remote_addr);
	uint64_t interpreter = PYTHON_WORD(vm, vm->runtime, first_interpreter), gil = 0;
	for (unsigned i = 0; interpreter && !gil && i < MAX_INTERPRETERS; i++) {
		gil = if_within(vm, PYTHON_WORD(vm, interpreter, interpreter_gil), remote_addr);
		interpreter = PYTHON_WORD(vm, interpreter, interpreter_next);
	}
	return gil;
}

static uint64_t descriptor_of(struct python_threads *threads, const struct python_vm *vm, pid_t own_tid)
{
	struct thread_states states = python_thread_states(threads, vm, own_tid);
	return states.count ? PYTHON_WORD(vm, states.items[0], thread_ident) : 0;
}

/*
 * A waiter wakes every few milliseconds, and then /proc does not say where it is until it has had a CPU. But
 * glibc's wait has pushed a cleanup handler. Its second word is an argument, whose second is the condvar.
 */
static uint64_t awaited_condition(struct memory *memory, uint64_t descriptor, unsigned cleanup_offset)
{
	uint64_t handler = descriptor ? memory_u64(memory, descriptor + cleanup_offset) : 0;
	uint64_t argument = handler ? memory_u64(memory, handler + sizeof(uint64_t)) : 0;
	return argument ? memory_u64(memory, argument + sizeof(uint64_t)) : 0;
}

/* With a thread that is known to wait at @p futex_addr. */
static unsigned find_cleanup_offset(struct memory *memory, uint64_t descriptor, uint64_t futex_addr)
{
	for (unsigned offset = sizeof(uint64_t); offset < SEARCHED_DESCRIPTOR_SIZE;
	     offset += sizeof(uint64_t)) {
		if (futex_addr - awaited_condition(memory, descriptor, offset) < sizeof(pthread_cond_t))
			return offset;
	}
	return 0;
}

static pid_t holder_of(struct python_threads *threads, const struct python_vm *vm, uint64_t gil)
{
	uint64_t state = memory_u64(vm->memory, gil + offsetof(struct gil, holder));
	bool is_locked = memory_u32(vm->memory, gil + offsetof(struct gil, locked)) == 1;
	return is_locked && state ? (pid_t)python_thread_tid(threads, vm, state) : 0;
}

enum lock_verdict python_find_gil(struct python_gil_reader *reader, struct python_threads *threads,
				  const struct python_vm *vm, pid_t own_tid, struct lock_query *query)
{
	uint64_t awaited = query->futex.remote_addr;
	if (!awaited && reader->cleanup_offset)
		awaited = awaited_condition(vm->memory, descriptor_of(threads, vm, own_tid),
					    reader->cleanup_offset);
	uint64_t gil = gil_at(vm, awaited);
	if (!gil)
		return LOCK_NOT_MINE;
	uint64_t descriptor = reader->cleanup_offset || reader->searches == MAX_SEARCHES
				      ? 0
				      : descriptor_of(threads, vm, own_tid);
	if (descriptor) {
		reader->searches++;
		reader->cleanup_offset = find_cleanup_offset(vm->memory, descriptor, awaited);
	}
	query->wait.name = xstrdup("GIL");
	pid_t holder = holder_of(threads, vm, gil);
	query->wait.holder_tid = holder != own_tid ? holder : 0;
	return LOCK_WAITING;
}
