/* Tells whether a blocked thread is waiting for the global VM lock of its Ractor, and who has that. */
#pragma once

#include "runtime/vm/ruby/threads.h"
#include "source/lock_wait.h"

enum lock_verdict ruby_find_gvl(const struct ruby_threads *threads, const struct ruby_vm *vm, uint64_t thread,
				struct lock_wait *wait);
