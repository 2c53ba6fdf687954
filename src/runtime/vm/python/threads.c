#include "runtime/vm/python/threads.h"

#include "base/hash.h"
#include "runtime/vm/python/frames.h"
#include "runtime/vm/python/pthread_tid.h"

/* How often a thread that runs no Python, such as a library's worker, costs a search. */
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)

enum { MAX_INTERPRETERS = 1024, MAX_THREADS = 1 << 15 };

uint32_t python_thread_tid(struct python_threads *threads, const struct python_vm *vm, uint64_t state)
{
	if (PYTHON_HAS(vm, thread_tid))
		return (uint32_t)PYTHON_WORD(vm, state, thread_tid);
	return pthread_tid(vm->memory, PYTHON_WORD(vm, state, thread_ident), &threads->tid_offset);
}

/* A state that was freed had no frames left. */
static bool is_running(struct python_threads *threads, const struct python_vm *vm, uint64_t state,
		       uint64_t tid)
{
	return python_thread_tid(threads, vm, state) == tid && python_innermost_frame(vm, state);
}

/*
 * Other threads go on changing the lists, so a search may miss, or go round in circles.
 * @param from A state of @p interpreter, or 0 for its first.
 */
static struct thread_states search(struct python_threads *threads, const struct python_vm *vm,
				   uint64_t interpreter, uint64_t from, uint64_t tid)
{
	struct thread_states found = { 0 };
	unsigned budget = MAX_THREADS;
	for (unsigned i = 0; interpreter && i < MAX_INTERPRETERS && found.count < ARRAY_SIZE(found.items);
	     i++) {
		uint64_t state = i == 0 && from ? from : PYTHON_WORD(vm, interpreter, first_thread);
		for (; state && budget; budget--, state = PYTHON_WORD(vm, state, thread_next)) {
			threads->resume_at = state;
			cache_insert(&threads->states, python_thread_tid(threads, vm, state))->value = state;
			if (is_running(threads, vm, state, tid)) {
				found.items[found.count++] = state;
				break;
			}
		}
		interpreter = PYTHON_WORD(vm, interpreter, interpreter_next);
	}
	return found;
}

/* A new state goes first in its list, so a search is worth repeating once this has changed. */
static uint64_t search_conditions(struct python_threads *threads, const struct python_vm *vm,
				  uint64_t interpreter)
{
	uint64_t newest = PYTHON_WORD(vm, interpreter, first_thread);
	uint64_t conditions[] = { newest, python_thread_tid(threads, vm, newest),
				  memory_now_ns(vm->memory) / SEARCH_INTERVAL_NS };
	return hash_bytes(conditions, sizeof(conditions), 0);
}

struct thread_states python_thread_states(struct python_threads *threads, const struct python_vm *vm,
					  pid_t own_tid)
{
	if (cache_count(&threads->states) + cache_count(&threads->vain_searches) >= MAX_THREADS)
		python_threads_deinit(threads);
	uint64_t tid = (uint32_t)own_tid, interpreter = PYTHON_WORD(vm, vm->runtime, first_interpreter);
	bool is_only = !PYTHON_WORD(vm, interpreter, interpreter_next);
	const struct map_entry *last = cache_find(&threads->states, tid);
	if (last && is_only && is_running(threads, vm, last->value, tid))
		return (struct thread_states){ { last->value }, 1 };

	uint64_t conditions = search_conditions(threads, vm, interpreter);
	const struct map_entry *vain = cache_find(&threads->vain_searches, tid);
	if (vain && is_only && vain->value == conditions)
		return (struct thread_states){ 0 };
	uint64_t now_ns = memory_now_ns(vm->memory);
	cache_expire(&threads->states, &cache_of_values, now_ns);
	cache_expire(&threads->vain_searches, &cache_of_values, now_ns);
	struct thread_states found = search(threads, vm, interpreter, is_only ? threads->resume_at : 0, tid);
	if (memory_is_late(vm->memory))
		return found;
	threads->resume_at = 0;
	if (!found.count)
		cache_insert(&threads->vain_searches, tid)->value = conditions;
	return found;
}

void python_threads_deinit(struct python_threads *threads)
{
	cache_clear(&threads->states, &cache_of_values);
	cache_clear(&threads->vain_searches, &cache_of_values);
}
