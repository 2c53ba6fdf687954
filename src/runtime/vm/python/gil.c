#include "runtime/vm/python/gil.h"

#include <pthread.h>

enum { MAX_INTERPRETERS = 1024 };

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

static bool is_waiting_for(const struct python_vm *vm, uint64_t gil, struct lock_query *query)
{
	gil += sizeof(uint64_t) * (vm->layout.free_threaded ? 2 : 1);
	uint64_t offset = query->futex.remote_addr - gil;
	if (offset < offsetof(struct gil, released) || offset >= sizeof(struct gil))
		return false;
	query->wait.name = xstrdup("GIL");
	if (memory_u32(vm->memory, gil + offsetof(struct gil, locked)) == 1) {
		uint64_t holder = memory_u64(vm->memory, gil + offsetof(struct gil, holder));
		query->wait.holder_tid = holder ? (pid_t)PYTHON_WORD(vm, holder, thread_tid) : 0;
	}
	return true;
}

/* From 3.12 an interpreter may have its own. */
enum lock_verdict python_find_gil(const struct python_vm *vm, struct lock_query *query)
{
	if (!query->futex.remote_addr)
		return LOCK_NOT_MINE;
	if (vm->layout.runtime_gil != PYTHON_NO_FIELD)
		return is_waiting_for(vm, vm->runtime + (uint64_t)vm->layout.runtime_gil, query)
			       ? LOCK_WAITING
			       : LOCK_NOT_MINE;
	uint64_t interpreter = PYTHON_WORD(vm, vm->runtime, first_interpreter);
	for (unsigned i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
		if (is_waiting_for(vm, PYTHON_WORD(vm, interpreter, interpreter_gil), query))
			return LOCK_WAITING;
		interpreter = PYTHON_WORD(vm, interpreter, interpreter_next);
	}
	return LOCK_NOT_MINE;
}
