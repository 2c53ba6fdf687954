/*
 * Programs for probes and off-CPU time. Usage: probed MODE [NUMBER...]
 * Each prints "ready", begins at the first line of its input, and prints what it has done or measured.
 */
#define _GNU_SOURCE
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

static long numbers[2];
static atomic_long calls;

static long read_clock_ns(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, argument) != 0)
		abort();
	return thread;
}

FRAME void probed(void);
FRAME void probed(void)
{
	calls++;
}

static void work_for(long ns)
{
	for (long end_ns = read_clock_ns(CLOCK_MONOTONIC) + ns; read_clock_ns(CLOCK_MONOTONIC) < end_ns;) {
	}
}

static void call(int count)
{
	while (count--) {
		probed();
		if (numbers[1])
			work_for(numbers[1]);
	}
}

#define CALLER(name, count) \
	static FRAME void name(void) \
	{ \
		call(count); \
		__asm__ volatile(""); \
	}
CALLER(ten, 1)
CALLER(thirty, 3)
CALLER(sixty, 6)

static void *make_calls(void *unused)
{
	for (long round = 0; round < numbers[0]; round++) {
		ten();
		thirty();
		sixty();
	}
	printf("%ld\n", calls);
	exit(0);
	return unused;
}

/* ROUNDS WORK: the calls are of a thread that has only inherited the probe, from one that has ended. */
static void run_calls(void)
{
	start(make_calls, NULL);
	pthread_exit(NULL);
}

static void *call_once(void *unused)
{
	probed();
	return unused;
}

static void wait_for(pid_t child)
{
	int status;
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		abort();
}

/* ROUNDS: one call in a new thread, one in a fork, and one just before an exec. */
static void run_family(void)
{
	for (long round = 0; round < numbers[0]; round++) {
		pthread_join(start(call_once, NULL), NULL);
		for (int execs = 0; execs < 2; execs++) {
			pid_t child = fork();
			if (!child)
				probed();
			if (!child)
				_exit(execs && execlp("true", "true", NULL));
			wait_for(child);
		}
	}
}

static void take_registers(void)
{
	struct perf_event_attr attr = { PERF_TYPE_BREAKPOINT,	    sizeof(attr),
					.bp_type = HW_BREAKPOINT_X, .bp_addr = (unsigned long)abort,
					.exclude_kernel = 1,	    .exclude_hv = 1 };
	for (attr.bp_len = HW_BREAKPOINT_LEN_8; attr.bp_len >= HW_BREAKPOINT_LEN_4; attr.bp_len /= 2) {
		while (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0) {
		}
	}
}

static FRAME void *wait_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void *bounce(void *pipes)
{
	char byte = 0;
	while (write(((int *)pipes)[1], &byte, 1) == 1 && read(((int *)pipes)[0], &byte, 1) == 1)
		work_for(numbers[1]);
	return NULL;
}

#define SLEEPER(name, ms) \
	static FRAME long name(void) \
	{ \
		long before_ns = read_clock_ns(CLOCK_MONOTONIC); \
		usleep((ms)*1000); \
		return read_clock_ns(CLOCK_MONOTONIC) - before_ns; \
	}
SLEEPER(nap, 3)
SLEEPER(doze, 40)
SLEEPER(slumber, 1200)

/* ROUNDS TURN_NS: prints how long each of three functions took. Two more threads take turns, unless 0. */
static void run_sleeps(void)
{
	static int there[2], back[2], ends[2][2];
	if (numbers[1] && pipe(there) == 0 && pipe(back) == 0) {
		memcpy(ends, (int[][2]){ { back[0], there[1] }, { there[0], back[1] } }, sizeof(ends));
		start(bounce, ends[0]);
		start(bounce, ends[1]);
	}
	long nap_ns = 0, doze_ns = 0;
	for (long round = 0; round < numbers[0]; round++) {
		nap_ns += nap();
		doze_ns += doze();
	}
	printf("%ld %ld %ld\n", nap_ns, doze_ns, slumber());
}

static FRAME void *compete(void *queued_ns)
{
	long began_ns = read_clock_ns(CLOCK_MONOTONIC), used_ns;
	while ((used_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID)) < numbers[0] * 1000000)
		call(1);
	*(long *)queued_ns = read_clock_ns(CLOCK_MONOTONIC) - began_ns - used_ns;
	return NULL;
}

/* MS WORK: two threads share a CPU. Prints how long they have queued for it. */
static void run_queue(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	long queued_ns[2];
	pthread_t first = start(compete, &queued_ns[0]), second = start(compete, &queued_ns[1]);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
	printf("%ld\n", queued_ns[0] + queued_ns[1]);
}

/* ROUNDS WORK */
static void run_plain(void)
{
	make_calls(NULL);
}

/* Runs a function below more stack than a sample copies. */
static FRAME void *descend(void *(*run)(void *), int levels)
{
	volatile char room[2048]; // Every page is touched, since a copy ends at one that is not.
	room[0] = 0;
	void *result = levels ? descend(run, levels - 1) : run(NULL);
	return room[0] ? NULL : result;
}

/* ROUNDS WORK */
static void run_deep(void)
{
	descend(make_calls, 80);
}

static void *work_now_and_then(void *unused)
{
	for (;; usleep(20000))
		work_for(2000000);
	return unused;
}

static void *be_deep(void *unused)
{
	descend(work_now_and_then, 80);
	return unused;
}

static void start_deep_thread(void)
{
	start(be_deep, NULL);
}

static void start_idle_thread(void)
{
	start(wait_for_ever, NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void), (*prepare)(void);
	} modes[] = { { "calls", run_calls },
		      { "family", run_family },
		      { "plain", run_plain },
		      { "deep", run_deep },
		      { "beside-deep", run_plain, start_deep_thread },
		      { "taken", run_plain, take_registers },
		      { "sleeps", run_sleeps, start_idle_thread },
		      { "queue", run_queue } };

	for (int i = 2; i < argc && i < 4; i++)
		numbers[i - 2] = strtol(argv[i], NULL, 10);
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		if (modes[i].prepare)
			modes[i].prepare();
		puts("ready");
		fflush(stdout);
		getchar();
		modes[i].run();
		return 0;
	}
	return 2;
}
