/*
 * Threads, children and an exec, each with a function of its own.
 *   all       one of each in turn
 *   forever   spins in one thread
 *   relay     many sleepers, and short threads that each start the next; one spins at any time
 *   orphan    the first thread exits and leaves a spinning one
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument.
#define WORK(name, ms) \
	__attribute__((noipa)) static void *name(void *unused) \
	{ \
		SPIN(ms); \
		return unused; \
	}
// NOLINTEND(bugprone-macro-parentheses)
WORK(in_thread, 150)
WORK(in_child, 150)
WORK(after_exec, 150)
WORK(for_ever, 1000000)

static void start_detached(void *(*run)(void *))
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, NULL) != 0)
		exit(1);
	pthread_detach(thread);
}

static void *sleeper(void *unused)
{
	pause();
	return unused;
}

static void *runner(void *unused)
{
	SPIN(4);
	start_detached(runner);
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (strcmp(mode, "all") == 0) {
		pthread_t thread;
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
		if (fork() == 0)
			_exit(in_child(NULL) != NULL);
		wait(NULL);
		execl(argv[0], argv[0], NULL);
	} else if (strcmp(mode, "forever") == 0) {
		for_ever(NULL);
	} else if (strcmp(mode, "relay") == 0) {
		for (int i = 0; i < 600; i++)
			start_detached(sleeper);
		start_detached(runner);
		pause();
	} else if (strcmp(mode, "orphan") == 0) {
		start_detached(for_ever);
		pthread_exit(NULL);
	}
	after_exec(NULL);
	return 0;
}
