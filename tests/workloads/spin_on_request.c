/* With an argument, works that many microseconds. Without, works where each line of input says. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long cpu_us(void)
{
	struct timespec t;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

#define SPIN(name) \
	__attribute__((noinline)) static void name(long us) \
	{ \
		for (long end = cpu_us() + us; cpu_us() < end;) \
			for (volatile int i = 0; i < 50000; i++) \
				; \
	}
SPIN(spin_briefly)
SPIN(spin_inside)
SPIN(spin_outside)

int main(int argc, char **argv)
{
	if (argc > 1) {
		spin_briefly(strtol(argv[1], NULL, 10));
		return 0;
	}
	for (char line[16]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		(line[0] == 'i' ? spin_inside : spin_outside)(200000);
		puts("done");
	}
#ifdef THEN
	execl(THEN, THEN, (char *)NULL);
#endif
	return 0;
}
