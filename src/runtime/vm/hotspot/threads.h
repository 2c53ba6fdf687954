/* The names that Java gives its threads. The kernel keeps 15 bytes of them at best. */
#pragma once

#include "runtime/vm/hotspot/objects.h"

/* All zeroes is a fresh one. */
struct hotspot_threads {
	struct hotspot_object_format format;
	uint32_t name_offset, peer_offset; // In a java.lang.Thread; 0 until they are known.
	struct map by_tid; // The addresses of JavaThreads.
	uint64_t listed_ns;
};

/** @param tid As the JVM knows it. @return For the caller to free, or NULL. */
char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid);
void hotspot_threads_deinit(struct hotspot_threads *threads);
