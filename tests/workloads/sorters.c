/* Two threads whose time goes to a callback from the C library. */
#include <pthread.h>
#include <stdlib.h>

enum { COUNT = 200, SPINS = 20000 };

static int compare(const void *a, const void *b)
{
	for (volatile int i = 0; i < SPINS; i++)
		;
	return *(const int *)a - *(const int *)b;
}

__attribute__((noipa)) static int sort(void)
{
	int numbers[COUNT];
	for (int i = 0; i < COUNT; i++)
		numbers[i] = i * 7919 % COUNT;
	qsort(numbers, COUNT, sizeof(*numbers), compare);
	return numbers[0];
}

static void *second_thread(void *argument)
{
	return sort() ? NULL : argument;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, second_thread, &thread);
	return sort() + pthread_join(thread, NULL);
}
