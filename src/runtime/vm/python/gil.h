/* Tells whether a blocked thread is waiting for a global interpreter lock, and which thread has that. */
#pragma once

#include "runtime/vm/python/layout.h"
#include "source/lock_wait.h"

enum lock_verdict python_find_gil(const struct python_vm *vm, struct lock_query *query);
