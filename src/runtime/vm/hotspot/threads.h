/* The JVM's platform threads, and the names that Java gives them. The kernel keeps 15 bytes of them at best.
 */
#pragma once

#include "runtime/vm/hotspot/objects.h"

/* All zeroes is a fresh one. */
struct hotspot_threads {
	struct hotspot_object_format format;
	uint32_t name_offset, peer_offset, id_offset; // In a java.lang.Thread; 0 until they are known.
	struct map by_tid; // The addresses of JavaThreads.
	uint64_t listed_ns;
};

/** False until the JVM has loaded its first classes. */
bool hotspot_threads_load(struct hotspot_threads *threads, const struct hotspot_vm *vm);

/* The addresses of all JavaThreads, as an array in the target. JDK 8 has none. */
struct hotspot_thread_list {
	uint64_t items_addr;
	uint32_t count;
};

struct hotspot_thread_list hotspot_threads_list(const struct hotspot_vm *vm);

static inline uint64_t hotspot_thread_at(const struct hotspot_vm *vm, struct hotspot_thread_list list,
					 uint64_t index)
{
	return memory_u64(vm->memory, list.items_addr + index * WORD);
}

/* Goes through the JavaThreads of any JDK, newest first. */
struct hotspot_thread_cursor {
	struct hotspot_thread_list left;
	uint64_t next;
};

struct hotspot_thread_cursor hotspot_threads_begin(const struct hotspot_vm *vm);

/** 0 after the last. */
uint64_t hotspot_threads_next(const struct hotspot_vm *vm, struct hotspot_thread_cursor *cursor);

/** @param tid As the JVM knows it. @return Its JavaThread, or 0. */
uint64_t hotspot_threads_find(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid);
pid_t hotspot_thread_tid(const struct hotspot_vm *vm, uint64_t thread);

/** The java.lang.Thread of a JavaThread, or 0. */
uint64_t hotspot_thread_object(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
			       uint64_t thread);

/** The same, or the virtual thread that it carries. */
uint64_t hotspot_thread_current(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
				uint64_t thread);

/** The name in a java.lang.Thread, for the caller to free. NULL if that is empty. */
char *hotspot_thread_object_name(const struct hotspot_threads *threads, const struct hotspot_vm *vm,
				 uint64_t object);

/** @param tid As the JVM knows it. @return For the caller to free, or NULL. */
char *hotspot_threads_name(struct hotspot_threads *threads, const struct hotspot_vm *vm, pid_t tid);
void hotspot_threads_deinit(struct hotspot_threads *threads);
