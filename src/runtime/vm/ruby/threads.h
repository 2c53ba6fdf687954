/* Finds the VM, and in it the Ruby thread that a kernel thread is running. */
#pragma once

#include <sys/types.h>

#include "base/cache.h"
#include "runtime/vm/ruby/objects.h"

/** Looks for the pointer to the VM, which is not exported, in the data above @p bss_addr. */
bool ruby_find_vm(struct ruby_vm *vm, uint64_t bss_addr);

/* All zeroes is an empty one. Tids are those of the process's own pid namespace. */
struct ruby_threads {
	struct cache by_tid; // The last that was seen, which may have been freed since.
	struct cache misses; // By tid: how often it was asked for and not known.
	uint64_t resume_at; // The thread at which the last search ran out of time, or 0.
	unsigned ring_in_ractor; // The offset of the head of its threads; 0 before the first search.
};

bool ruby_is_thread(const struct ruby_vm *vm, uint64_t thread);

/** 0 if it is on no kernel thread. */
uint32_t ruby_thread_tid(const struct ruby_vm *vm, uint64_t thread);

/** @param is_first Whether it is the first thread of its process. @return 0 if it runs none. */
uint64_t ruby_find_thread(struct ruby_threads *threads, const struct ruby_vm *vm, pid_t own_tid,
			  bool is_first);
void ruby_threads_deinit(struct ruby_threads *threads);

/** The whole of a thread's name, of which the kernel has the beginning. For the caller to free, or NULL. */
char *ruby_thread_name(const struct ruby_vm *vm, uint64_t thread, const char *beginning);
