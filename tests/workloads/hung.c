/* Two threads deadlock on mutexes, one waits deep in its stack, and the first spins or exits. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all;
static volatile unsigned long total;

static void *transfer(void *first)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&all);
	pthread_mutex_lock(first == &ledger ? &journal : &ledger); // Wants a mutex.
	return NULL;
}

static void descend(int depth)
{
	volatile char room[1000];
	room[0] = 0;
	if (depth)
		descend(depth - 1);
	pthread_barrier_wait(&all);
	pause();
}

static void *go_deep(void *unused)
{
	descend(2000);
	return unused;
}

static void start(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;
	pthread_create(&thread, NULL, run, argument);
	pthread_setname_np(thread, name);
}

static void spin(void)
{
	for (;;)
		total++;
}

int main(int argc, char **argv)
{
	pthread_barrier_init(&all, NULL, 4);
	start("billing", transfer, &ledger);
	start("refunds", transfer, &journal);
	start("deep\033[2J", go_deep, NULL);
	pthread_barrier_wait(&all);
	puts("ready");
	fflush(stdout);
	if (argc > 1 && strcmp(argv[1], "exit") == 0)
		pthread_exit(NULL);
	spin();
}
