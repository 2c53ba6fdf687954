/* The recorder's helper threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/** Starts a thread that takes no signals. It is hurried, or it would starve beside those that are. */
struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread_out);

/** Lets the calling thread run ahead of a busy target, if that is permitted. What it reads goes stale. */
void thread_hurry(void);

/** Has the calling thread take the CPU from a target as it wakes, which any user may ask for. */
void thread_preempt_briefly(void);

/** The same for certain, and for as long as it runs. @return False if that is not permitted. */
bool thread_preempt_always(void);
bool thread_may_preempt_always(void);

/** For a lock that a real-time thread waits for: its holder then gets that priority too. */
void thread_init_priority_lock(pthread_mutex_t *lock);

static inline void thread_unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

/* Holds a mutex until the end of the block. */
#define LOCK(mutex) \
	CLEANUP(thread_unlock) pthread_mutex_t *held_ = (mutex); \
	pthread_mutex_lock(held_)

void thread_sleep(uint64_t span_ns);

/** Moves the calling thread there. @return False if its cpuset lacks that CPU. */
bool thread_pin(int cpu);

/* An eventfd that one thread, or a signal handler, makes readable for another's poll. */
int wakeup_create(void);
void wakeup_signal(int fd);
void wakeup_clear(int fd);
