/* The recorder's helper threads. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/** Starts a thread that takes no signals. */
struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread_out);

/** Lets a thread run ahead of a busy target, if that is permitted. What it reads goes stale. */
void thread_hurry(pid_t tid);

/* An eventfd that one thread, or a signal handler, makes readable for another's poll. */
int wakeup_create(void);
void wakeup_signal(int fd);
void wakeup_clear(int fd);
