#include "runtime/vm/python/threads.h"

#include "os/proc.h"
#include "runtime/vm/python/frames.h"

enum { MAX_INTERPRETERS = 1024, MAX_THREADS = 1 << 15 };

static uint64_t own_tid(struct python_threads *threads, const struct process *process, pid_t tid)
{
	if (process->own_pid == process->pid)
		return (uint64_t)tid;
	struct map_entry *entry = map_insert(&threads->own_tids, (uint32_t)tid);
	struct proc_status status;
	if (!entry->value && proc_read_status(tid, &status))
		entry->value = (uint64_t)status.own_tid;
	return entry->value;
}

/* A state that was freed had no frames left. */
static bool is_running(const struct python_vm *vm, uint64_t state, uint64_t tid)
{
	return PYTHON_WORD(vm, state, thread_tid) == tid && python_innermost_frame(vm, state);
}

/* Other threads go on changing the lists, so a search may miss, or go round in circles. */
static struct thread_states search(const struct python_vm *vm, uint64_t interpreter, uint64_t tid)
{
	struct thread_states found = { 0 };
	unsigned budget = MAX_THREADS;
	for (unsigned i = 0; interpreter && i < MAX_INTERPRETERS && found.count < ARRAY_SIZE(found.items);
	     i++) {
		uint64_t state = PYTHON_WORD(vm, interpreter, first_thread);
		for (; state && budget; budget--, state = PYTHON_WORD(vm, state, thread_next)) {
			if (is_running(vm, state, tid)) {
				found.items[found.count++] = state;
				break;
			}
		}
		interpreter = PYTHON_WORD(vm, interpreter, interpreter_next);
	}
	return found;
}

struct thread_states python_thread_states(struct python_threads *threads, const struct python_vm *vm,
					  const struct process *process, pid_t tid)
{
	if (threads->states.count >= MAX_THREADS)
		python_threads_deinit(threads);
	uint64_t own = own_tid(threads, process, tid),
		 interpreter = PYTHON_WORD(vm, vm->runtime, first_interpreter);
	struct map_entry *last = map_insert(&threads->states, own);
	if (last->value && !PYTHON_WORD(vm, interpreter, interpreter_next) &&
	    is_running(vm, last->value, own))
		return (struct thread_states){ { last->value }, 1 };

	struct thread_states found = search(vm, interpreter, own);
	last->value = found.items[0];
	if (!found.count) // The tid may have come to mean another thread.
		map_remove(&threads->own_tids, (uint32_t)tid);
	return found;
}

void python_threads_deinit(struct python_threads *threads)
{
	map_deinit(&threads->own_tids);
	map_deinit(&threads->states);
}
