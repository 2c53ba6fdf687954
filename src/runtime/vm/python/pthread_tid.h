/* Before 3.11 a thread state has only a pthread_t, which points to the C library's descriptor of the thread.
 */
#pragma once

#include "process/memory.h"

/**
 * The tid in a descriptor of glibc or musl, or 0.
 * @param offset Of the tid in every descriptor of the process; 0 until it is found.
 */
uint32_t pthread_tid(struct memory *memory, uint64_t descriptor, unsigned *offset);
