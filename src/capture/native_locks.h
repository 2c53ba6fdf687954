/* Tells from a futex call whether a thread may be waiting for a lock of the C library, and who holds that. */
#pragma once

#include "process/memory.h"
#include "source/lock_wait.h"

/** It is quick, and errs towards yes. */
bool native_lock_find(struct memory *memory, struct lock_query *query);
