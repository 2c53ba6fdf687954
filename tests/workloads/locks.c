/*
 * Waits of every kind. Usage: locks MODE SECONDS
 *   stuck  Each thread is named after a wait that lasts for good. Only those named for-* wait for a lock.
 *   stdio  One thread waits for good for the lock of stderr.
 *   woken  One waits for a mutex, and another to take its own back after a condition variable.
 *   turns  wait_long and wait_short wait for two mutexes, about 3:1. Prints the nanoseconds of each.
 *   relay  As turns, but each wait is a tenth as long, and has a new thread.
 *   brief  Four threads take a mutex for microseconds. Prints how many nanoseconds they were blocked, and
 * queueing.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static pthread_mutex_t ledger, journal, *recursive, robust, inheriting;
static pthread_rwlock_t written, shared;
static sem_t held, done;
static long end_ns, short_us = 10000;
static atomic_long waited_ns[2];

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *hold_all(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(&ledger);
	pthread_mutex_lock(recursive);
	pthread_mutex_lock(&robust);
	pthread_mutex_lock(&inheriting);
	pthread_rwlock_wrlock(&written);
	pthread_rwlock_rdlock(&shared);
	flockfile(stderr);
	sem_post(&held);
	pause();
	return unused;
}

static pthread_cond_t work_has_come = PTHREAD_COND_INITIALIZER;

static void *signal_and_hold(void *mutex)
{
	pthread_mutex_lock(mutex);
	pthread_cond_signal(&work_has_come);
	pause();
	return NULL;
}

/* As the worker of a pool does. */
static void wake_to_a_held_mutex(pthread_mutex_t *mutex)
{
	pthread_t thread;
	pthread_mutex_lock(mutex);
	pthread_create(&thread, NULL, signal_and_hold, mutex);
	pthread_cond_wait(&work_has_come, mutex);
}

APART static void *wait_as_named(void *name)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	int word = 2; // What a contended mutex holds.
	prctl(PR_SET_NAME, name);
	sem_post(&held);
	if (!strcmp(name, "for-mutex"))
		pthread_mutex_lock(&ledger);
	else if (!strcmp(name, "for-timed"))
		pthread_mutex_timedlock(&ledger, &(struct timespec){ time(NULL) + 10000 });
	else if (!strcmp(name, "for-recursive"))
		pthread_mutex_lock(recursive);
	else if (!strcmp(name, "for-robust"))
		pthread_mutex_lock(&robust);
	else if (!strcmp(name, "for-inheriting"))
		pthread_mutex_lock(&inheriting);
	else if (!strcmp(name, "for-writer"))
		pthread_rwlock_rdlock(&written);
	else if (!strcmp(name, "for-writer-too"))
		pthread_rwlock_wrlock(&written);
	else if (!strcmp(name, "for-reader"))
		pthread_rwlock_wrlock(&shared);
	else if (!strcmp(name, "for-stdio"))
		flockfile(stderr);
	else if (!strcmp(name, "in-condition") && !pthread_mutex_lock(&own))
		pthread_cond_wait(&never, &own);
	else if (!strcmp(name, "in-wake-up"))
		wake_to_a_held_mutex(&own);
	else if (!strcmp(name, "in-semaphore"))
		sem_wait(&done);
	else if (!strcmp(name, "in-futex"))
		syscall(SYS_futex, &word, 128, word, NULL);
	abort();
}

static void stuck(char *const *names)
{
	pthread_mutexattr_t kinds[3] = { 0 };
	pthread_mutexattr_settype(&kinds[0], PTHREAD_MUTEX_RECURSIVE);
	pthread_mutexattr_setrobust(&kinds[1], PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setprotocol(&kinds[2], PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(recursive = malloc(sizeof(*recursive)), &kinds[0]);
	pthread_mutex_init(&robust, &kinds[1]);
	pthread_mutex_init(&inheriting, &kinds[2]);

	pthread_t thread;
	pthread_create(&thread, NULL, hold_all, NULL);
	sem_wait(&held);
	for (; *names; names++) {
		pthread_create(&thread, NULL, wait_as_named, *names);
		sem_wait(&held);
	}
	puts("ready");
	fflush(stdout);
	while (now_ns() < end_ns)
		usleep(10000);
	_exit(0);
}

static void *hold_in_turn(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	for (int turn = 0;; turn++) {
		pthread_mutex_t *mutex = turn % 2 ? &journal : &ledger;
		pthread_mutex_lock(mutex);
		sem_post(&held);
		usleep(turn % 2 ? short_us : 3 * short_us);
		pthread_mutex_unlock(mutex);
		sem_wait(&done);
	}
	return unused;
}

static void take(pthread_mutex_t *mutex, atomic_long *total_ns)
{
	long start_ns = now_ns();
	pthread_mutex_lock(mutex);
	*total_ns += now_ns() - start_ns;
}

APART static void wait_long(void)
{
	take(&ledger, &waited_ns[0]);
	pthread_mutex_unlock(&ledger);
}

APART static void wait_short(void)
{
	take(&journal, &waited_ns[1]);
	pthread_mutex_unlock(&journal);
}

static void *wait_in_turn(void *is_short)
{
	(is_short ? wait_short : wait_long)();
	return NULL;
}

static void turns(bool has_new_threads)
{
	pthread_t thread;
	pthread_create(&thread, NULL, hold_in_turn, NULL);
	for (int turn = 0; now_ns() < end_ns; turn++) {
		sem_wait(&held);
		void *is_short = turn % 2 ? &thread : NULL;
		if (!has_new_threads)
			wait_in_turn(is_short);
		else if (pthread_create(&thread, NULL, wait_in_turn, is_short) == 0)
			pthread_join(thread, NULL);
		sem_post(&done);
	}
}

static void spin(long ns)
{
	for (long until_ns = now_ns() + ns; now_ns() < until_ns;) {
	}
}

APART static void *wait_briefly(void *unused)
{
	long start_ns = now_ns(), running_ns, queueing_ns;
	while (now_ns() < end_ns) {
		pthread_mutex_lock(&ledger);
		spin(50000);
		pthread_mutex_unlock(&ledger);
		spin(30000);
	}
	FILE *usage = fopen("/proc/thread-self/schedstat", "r");
	if (!usage || fscanf(usage, "%ld %ld", &running_ns, &queueing_ns) != 2)
		abort();
	waited_ns[0] += now_ns() - start_ns - running_ns - queueing_ns;
	waited_ns[1] += queueing_ns;
	return unused;
}

static void brief(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, wait_briefly, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	end_ns = now_ns() + (long)(atof(argv[2]) * 1e9);
	sem_init(&held, 0, 0);
	sem_init(&done, 0, 0);
	if (!strcmp(argv[1], "stuck"))
		stuck((char *[]){ "for-mutex", "for-timed", "for-recursive", "for-robust", "for-inheriting",
				  "for-writer", "for-writer-too", "for-reader", "in-futex", "in-condition",
				  "in-semaphore", NULL });
	if (!strcmp(argv[1], "stdio"))
		stuck((char *[]){ "for-stdio", NULL });
	if (!strcmp(argv[1], "woken"))
		stuck((char *[]){ "in-wake-up", "for-mutex", NULL });
	if (!strcmp(argv[1], "relay"))
		short_us /= 10;
	if (!strcmp(argv[1], "brief"))
		brief();
	else
		turns(!strcmp(argv[1], "relay"));
	printf("%ld %ld\n", waited_ns[0], waited_ns[1]);
}
