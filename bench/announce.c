/*
 * What an announcement costs, beside the usual way to write a jitdump: a mutex and one write(2) a record.
 * Usage: announce [DIRECTORY]. Each figure is the median of rounds that take turns, in time per call per
 * thread.
 */
#include <err.h>
#include <fcntl.h>
#include <jitsight.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "format/jitdump.h"

enum { ROUNDS = 15, CALLS = 50000, MAX_THREADS = 2, CODE_SIZE = 256 };
enum method { BASELINE, LOGGING, DORMANT, METHOD_COUNT };

static const char name[] = "some.package.SomeClass.someMethod";
static const uint8_t instructions[CODE_SIZE] = { 0xc3 };
static struct jitsight *jit;
static int baseline_fd;

static void *write_baseline(void *calls)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct __attribute__((packed)) {
		uint32_t type, size;
		uint64_t stamp;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
		char name[sizeof(name)];
		uint8_t code[CODE_SIZE];
	} record = { JITDUMP_LOAD, sizeof(record), .pid = getpid(), .tid = gettid(), .code_size = CODE_SIZE };
	for (; record.index < (uintptr_t)calls; record.index++) {
		memcpy(record.name, name, sizeof(name));
		memcpy(record.code, instructions, CODE_SIZE);
		pthread_mutex_lock(&lock);
		record.stamp = clock_now_ns();
		if (write(baseline_fd, &record, sizeof(record)) < 0)
			err(1, "write");
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void *announce(void *calls)
{
	const struct jitsight_code code = { sizeof(code), name, instructions, CODE_SIZE };
	for (uintptr_t i = 0; i < (uintptr_t)calls; i++) {
		if (jitsight_announce(jit, &code) < 0)
			errx(1, "an announcement failed");
	}
	return NULL;
}

static double run_round(enum method method, int thread_count)
{
	char path[32];
	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	struct jitsight_options options = { sizeof(options), method == DORMANT ? JITSIGHT_DORMANT : 0, "." };
	if (method == BASELINE ? (baseline_fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600)) < 0
			       : jitsight_open(&options, &jit) < 0)
		errx(1, "cannot create %s", path);
	unlink(path);

	uintptr_t calls = method == DORMANT ? CALLS * 100 : CALLS;
	pthread_t threads[MAX_THREADS];
	uint64_t start_ns = clock_now_ns();
	for (int i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, method == BASELINE ? write_baseline : announce,
			       (void *)calls);
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return (double)(clock_now_ns() - start_ns) / calls;
}

/* In a process of its own, so that every round begins a new file. */
static void measure(enum method method, int thread_count, double *shared_result)
{
	int status;
	if (fork() == 0) {
		*shared_result = run_round(method, thread_count);
		_exit(0);
	}
	if (wait(&status) < 0 || status != 0)
		exit(1);
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), compare_doubles);
	return values[ROUNDS / 2];
}

int main(int argc, char **argv)
{
	double(*ns)[ROUNDS] = mmap(NULL, METHOD_COUNT * sizeof(*ns), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (ns == MAP_FAILED || chdir(argc > 1 ? argv[1] : "/tmp") < 0)
		err(1, "cannot start");
	puts("threads  mutex+write    announcing           dormant");
	for (int threads = 1; threads <= MAX_THREADS; threads++) {
		for (int round = 0; round < ROUNDS; round++) {
			for (enum method method = 0; method < METHOD_COUNT; method++)
				measure(method, threads, &ns[method][round]);
		}
		double baseline = median(ns[BASELINE]), logging = median(ns[LOGGING]),
		       dormant = median(ns[DORMANT]);
		printf("%7d  %8.0f ns  %5.0f ns (%2.0f%%)  %4.1f ns (%.2f%%)\n", threads, baseline, logging,
		       100 * logging / baseline, dormant, 100 * dormant / baseline);
	}
}
