/* Usage: idle_threads COUNT. That many threads wait, and the main one works in work(). */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sum;

__attribute__((noipa)) static void work(void)
{
	for (long i = 0; i < 3000000; i++)
		sum += i;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--) {
		if (pthread_create(&(pthread_t){ 0 }, &small, idle, NULL))
			return 1;
	}
	puts("ready");
	fflush(stdout);
	for (;;)
		work();
}
