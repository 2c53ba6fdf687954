#include "runtime/vm/ruby/threads.h"

#include "base/text.h"

/* A thread that is not found may be just starting. One that runs no Ruby must not cost a search each time. */
enum { SEARCHES_AT_FIRST = 8, SAMPLES_PER_SEARCH = 32 };

enum {
	MAX_BSS_SIZE = 128 << 10,
	MIN_POINTER = 1 << 16,
	MAX_THREADS = 1 << 15,
	MAX_THREAD_SIZE = 768,
	MAX_RACTOR_SIZE = 1024,
};

static bool is_thread_of(const struct ruby_vm *vm, uint64_t thread, uint64_t vm_addr)
{
	return RUBY_FIELD(vm, thread, thread_vm) == vm_addr &&
	       RUBY_FIELD(vm, RUBY_FIELD(vm, thread, thread_context), context_thread) == thread;
}

bool ruby_find_vm(struct ruby_vm *vm, uint64_t bss_addr)
{
	uint64_t word;
	for (uint64_t at = bss_addr;
	     at - bss_addr < MAX_BSS_SIZE && memory_read(vm->memory, at, &word, sizeof(word));
	     at += RUBY_WORD) {
		if (word >= MIN_POINTER && word % RUBY_WORD == 0 &&
		    is_thread_of(vm, RUBY_FIELD(vm, word, vm_main_thread), word)) {
			vm->address = word;
			return true;
		}
	}
	return false;
}

bool ruby_is_thread(const struct ruby_vm *vm, uint64_t thread)
{
	return is_thread_of(vm, thread, vm->address);
}

/* From 3.3, threads may take turns on a kernel thread, and have none in between. */
uint32_t ruby_thread_tid(const struct ruby_vm *vm, uint64_t thread)
{
	uint64_t owner = vm->layout.thread_native ? RUBY_FIELD(vm, thread, thread_native) : thread;
	return memory_u32(vm->memory, owner + vm->layout.thread_tid);
}

/*
 * The head of a ring of threads lies in a Ractor. The main one, which comes first, shows where the others
 * have their link and their ring: that depends on the C library. @return The next one's head, or 0.
 */
static uint64_t next_ring(struct ruby_threads *threads, const struct ruby_vm *vm, uint64_t head)
{
	uint64_t ractors = vm->address + vm->layout.vm_ractors;
	uint64_t main_ractor = RUBY_FIELD(vm, vm->address, vm_main_ractor);
	uint64_t link_in_ractor = ruby_word(vm, ractors) - main_ractor;
	if (head - main_ractor < MAX_RACTOR_SIZE)
		threads->ring_in_ractor = (unsigned)(head - main_ractor);
	if (!threads->ring_in_ractor || link_in_ractor >= MAX_RACTOR_SIZE)
		return 0;
	uint64_t link = ruby_word(vm, head - threads->ring_in_ractor + link_in_ractor);
	return link && link != ractors ? link - link_in_ractor + threads->ring_in_ractor : 0;
}

/* The main thread is the first of its ring. Thousands of threads take several captures to list. */
static void list_threads(struct ruby_threads *threads, const struct ruby_vm *vm)
{
	uint64_t link = threads->resume_at && ruby_is_thread(vm, threads->resume_at)
				? threads->resume_at
				: RUBY_FIELD(vm, vm->address, vm_main_thread);
	for (unsigned budget = MAX_THREADS; link && budget; budget--, link = ruby_word(vm, link)) {
		if (ruby_is_thread(vm, link)) {
			cache_insert(&threads->by_tid, ruby_thread_tid(vm, link))->value = link;
			threads->resume_at = link;
		} else if (!(link = next_ring(threads, vm, link))) {
			break;
		}
	}
	if (!memory_is_late(vm->memory))
		threads->resume_at = 0;
}

static uint64_t known_thread(struct ruby_threads *threads, const struct ruby_vm *vm, uint32_t tid)
{
	const struct map_entry *last = cache_find(&threads->by_tid, tid);
	return last && ruby_thread_tid(vm, last->value) == tid && ruby_is_thread(vm, last->value)
		       ? last->value
		       : 0;
}

uint64_t ruby_find_thread(struct ruby_threads *threads, const struct ruby_vm *vm, pid_t own_tid,
			  bool is_first)
{
	if (is_first && vm->layout.fork_keeps_tid)
		return RUBY_FIELD(vm, vm->address, vm_main_thread);
	if (cache_count(&threads->by_tid) + cache_count(&threads->misses) >= MAX_THREADS)
		ruby_threads_deinit(threads);
	uint32_t tid = (uint32_t)own_tid;
	uint64_t thread = known_thread(threads, vm, tid);
	if (thread || !tid)
		return thread;

	// One that has run Ruby before is between two threads, and soon has the next.
	uint64_t misses =
		cache_find(&threads->by_tid, tid) ? 0 : cache_insert(&threads->misses, tid)->value++;
	if (misses >= SEARCHES_AT_FIRST && misses % SAMPLES_PER_SEARCH && !threads->resume_at)
		return 0;
	uint64_t now_ns = memory_now_ns(vm->memory);
	cache_expire(&threads->by_tid, &cache_of_values, now_ns);
	cache_expire(&threads->misses, &cache_of_values, now_ns);
	list_threads(threads, vm);
	return known_thread(threads, vm, tid);
}

void ruby_threads_deinit(struct ruby_threads *threads)
{
	cache_clear(&threads->by_tid, &cache_of_values);
	cache_clear(&threads->misses, &cache_of_values);
}

/* Its place depends on the C library and on the build, but no other string of a thread begins like that. */
char *ruby_thread_name(const struct ruby_vm *vm, uint64_t thread, const char *beginning)
{
	for (uint64_t at = thread; at - thread < MAX_THREAD_SIZE; at += RUBY_WORD) {
		AUTO_FREE char *name = ruby_string(vm, ruby_word(vm, at));
		if (name && text_after(name, beginning))
			return TAKE(name);
	}
	return NULL;
}
