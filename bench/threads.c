/* Many threads that take turns to compute. Usage: threads COUNT CPU_MS_EACH */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../tests/workloads/spin.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static long milliseconds;

static void *work(void *unused)
{
	pthread_mutex_lock(&turn);
	SPIN(milliseconds);
	pthread_mutex_unlock(&turn);
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	milliseconds = atol(argv[2]);

	// They all exist before a profiler attaches, and begin at the end of standard input.
	pthread_mutex_lock(&turn);
	for (long count = atol(argv[1]); count > 0; count--) {
		if (pthread_create(&(pthread_t){ 0 }, NULL, work, NULL) != 0)
			return 1;
	}
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_mutex_unlock(&turn);
	pthread_exit(NULL);
}
