/*
 * Programs that compute and wait, and that notice if being stopped changes anything for them.
 * Usage: waits MODE SECONDS, where SECONDS is CPU time. Each prints "ready", and at the end what it saw.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))

enum { IDLE_THREADS = 200, TIMEOUT_MS = 2, LONG_TIMEOUT_MS = 200 };

static double seconds;
static atomic_long signals_received;
static atomic_bool done;

static double read_clock(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static int has_time_left(void)
{
	return !done && read_clock(CLOCK_PROCESS_CPUTIME_ID) < seconds;
}

static FRAME void compute(double span)
{
	for (double end = now() + span; now() < end;) {
		for (volatile int i = 0; i < 5000; i++) {
		}
	}
}

static FRAME void rest(double span)
{
	nanosleep(&(struct timespec){ 0, (long)(span * 1e9) }, NULL);
}

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, NULL) != 0)
		abort();
	return thread;
}

/* Prints the share of its time that it spent computing. */
static void third(void)
{
	double began = now(), computing = 0;
	while (has_time_left()) {
		double before = now();
		compute(0.02);
		computing += now() - before;
		rest(0.04);
	}
	printf("%f\n", computing / (now() - began));
}

static atomic_long interruptions, long_waits;

static void *wait_long(void *unused)
{
	int fd = epoll_create1(0);
	for (struct epoll_event event; !done; long_waits++)
		interruptions += epoll_wait(fd, &event, 1, LONG_TIMEOUT_MS) < 0;
	return unused;
}

/* Goes in and out of the waits that a stop interrupts. Prints how many failed, and their mean length. */
static void timeouts(void)
{
	int epoll_fd = epoll_create1(0), sockets[2];
	socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1 }, sizeof(struct timeval));
	sigset_t none;
	sigemptyset(&none);
	pthread_t other = start(wait_long);

	double began = now(), waited = 0;
	long rounds = 0;
	for (struct epoll_event event; has_time_left(); rounds++) {
		compute(0.0002);
		double before = now();
		interruptions += epoll_wait(epoll_fd, &event, 1, TIMEOUT_MS) < 0;
		waited += now() - before;
		for (int i = 0; i < 20; i++)
			interruptions +=
				sigtimedwait(&none, NULL, &(struct timespec){ 0, 1 }) < 0 && errno == EINTR;
		if (rounds % 16 == 0)
			interruptions += recv(sockets[0], &event, 1, 0) < 0 && errno == EINTR;
	}
	done = 1;
	pthread_join(other, NULL);
	printf("%ld %f %f\n", interruptions, waited / (double)rounds / (TIMEOUT_MS / 1e3),
	       (now() - began) / (double)long_waits / (LONG_TIMEOUT_MS / 1e3));
}

static void on_signal(int number)
{
	if (number == SIGTERM)
		done = 1;
	else
		signals_received++;
}

/* Prints how many of its signals went missing. SIGTERM ends it early. */
static void signals(void)
{
	long sent = 0;
	while (has_time_left())
		sent += raise(SIGRTMIN) == 0;
	printf("%ld\n", sent - signals_received);
}

static FRAME void *idle(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	pthread_mutex_lock(&lock);
	while (!done)
		pthread_cond_wait(&never, &lock);
	return unused;
}

/* Since some moment: the time in which this thread has neither run nor queued for a CPU. */
static double time_stopped(void)
{
	char line[128], *rest;
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	if (!file || !fgets(line, sizeof(line), file))
		abort();
	fclose(file);
	strtod(line, &rest);
	return now() - read_clock(CLOCK_THREAD_CPUTIME_ID) - strtod(rest, NULL) / 1e9;
}

/* One busy thread among idle ones. Prints its rounds a second, and its time stopped per second of CPU. */
static void crowd(void)
{
	for (int i = 0; i < IDLE_THREADS; i++)
		start(idle);
	double stopped = time_stopped(), cpu = read_clock(CLOCK_THREAD_CPUTIME_ID), rounds = 0;
	for (double end = now() + seconds; now() < end;)
		rounds++;
	cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu;
	printf("%f %f\n", rounds / seconds, (time_stopped() - stopped) / cpu);
}

static FRAME void *brief(void *unused)
{
	while (read_clock(CLOCK_THREAD_CPUTIME_ID) < 0.005)
		compute(0.0002);
	return unused;
}

/* Threads that each end before a sampling period has passed. */
static void relay(void)
{
	while (has_time_left())
		pthread_join(start(brief), NULL);
}

static void *spin(void *unused)
{
	for (;;)
		compute(1);
	return unused;
}

static void *exec_again(void *unused)
{
	char left[32];
	snprintf(left, sizeof(left), "%f", seconds);
	compute(0.003);
	execl("/proc/self/exe", "waits", "execs", left, NULL);
	return unused;
}

/* A thread other than the first execs, again and again, while the others run. */
static void execs(void)
{
	if (!has_time_left())
		return;
	start(spin);
	start(spin);
	start(exec_again);
	spin(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "third", third }, { "timeouts", timeouts }, { "signals", signals },
		      { "crowd", crowd }, { "relay", relay },	    { "execs", execs } };

	signal(SIGRTMIN, on_signal);
	signal(SIGTERM, on_signal);
	for (size_t i = 0; argc == 3 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		seconds = strtod(argv[2], NULL);
		puts("ready");
		fflush(stdout);
		modes[i].run();
		return 0;
	}
	return 2;
}
