/*
 * Drives libjitsight for test_library.py: announcer SCENARIO [ARGUMENT]. Nothing that it announces ever runs.
 * Function N of thread T is named "fT_N", and its address, size and bytes follow from those two numbers.
 */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <jitsight.h>
#include <opagent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, MAX_SIZE = 6000, CHILDREN = 20, REPLAYER = 9 };

static struct jitsight *handles[2];
static _Atomic unsigned *returned; // By thread: how many calls have come back.
static unsigned calls_wanted = -1, pause_us;
static atomic_bool stopping;

static const void *address_of(unsigned thread, unsigned number)
{
	return (const void *)((uintptr_t)(thread + 1) << 40 | (uintptr_t)number << 13);
}

static int announce(struct jitsight *jit, unsigned thread, unsigned number)
{
	char name[32], bytes[MAX_SIZE];
	snprintf(name, sizeof(name), "f%u_%u", thread, number);
	const struct jitsight_line line = { .line = number + 1, .file = name };
	struct jitsight_code code = {
		sizeof(code), name,	      address_of(thread, number), 1 + number * 997 % MAX_SIZE,
		bytes,	      .lines = &line, .line_count = number % 2
	};
	memset(bytes, (int)(1 + number % 255), code.size);
	return number % 5 ? jitsight_announce(jit, &code) : jitsight_move(jit, &line, &code);
}

static void *compile(void *argument)
{
	unsigned thread = (uintptr_t)argument;
	for (unsigned number = 0; number < calls_wanted && !stopping; number++) {
		if (announce(handles[thread % 2] ?: handles[0], thread, number) < 0)
			break;
		returned[thread] = number + 1;
		if (pause_us)
			usleep(pause_us);
	}
	return NULL;
}

static void compile_while(void (*meanwhile)(void))
{
	pthread_t threads[THREADS];
	for (uintptr_t i = 0; i < THREADS; i++)
		assert(pthread_create(&threads[i], NULL, compile, (void *)i) == 0);
	if (meanwhile) {
		meanwhile();
		stopping = true;
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void replay(struct jitsight *jit, void *context)
{
	unsigned *replays = context;
	announce(jit, REPLAYER, ++*replays);
}

static void open_handle(int which, uint64_t flags, uint64_t max_bytes)
{
	static unsigned replays[2];
	struct jitsight_options options = {
		sizeof(options), flags, ".", max_bytes, 0, replay, &replays[which]
	};
	int status = jitsight_open(&options, &handles[which]);
	if (status < 0) {
		printf("%s\n", strerrorname_np(-status));
		exit(1);
	}
}

static void wait_for_input(void)
{
	puts("ready");
	getchar();
}

static void fork_children(void)
{
	for (int i = 0; i < CHILDREN; i++) {
		int status;
		if (fork() == 0) {
			assert(announce(handles[0], THREADS, 1) == 0);
			jitsight_close(handles[0]);
			_exit(0);
		}
		assert(wait(&status) > 0 && status == 0);
	}
}

static void run_threads(void)
{
	open_handle(0, JITSIGHT_PERF_MAP, 0);
	open_handle(1, JITSIGHT_PERF_MAP, 0);
	calls_wanted = 1000;
	compile_while(NULL);
}

static void run_until_killed(void)
{
	open_handle(0, 0, 64 << 20);
	compile_while(wait_for_input);
}

static void run_forks(void)
{
	open_handle(0, 0, 0);
	pause_us = 200;
	compile_while(fork_children);
}

static void run_until_full(uint64_t max_bytes)
{
	open_handle(0, 0, max_bytes);
	open_handle(1, 0, max_bytes);
	compile_while(NULL);
	assert(!jitsight_active(handles[0]));
	printf("%s\n", strerrorname_np(-jitsight_retire(handles[0], address_of(0, 0))));
}

static void run_dormant(void)
{
	open_handle(0, JITSIGHT_DORMANT, 0);
	pause_us = 2000;
	compile_while(wait_for_input);
}

static void run_dormant_child(void)
{
	open_handle(0, JITSIGHT_DORMANT, 0);
	if (fork() == 0) {
		printf("%d %d\n", getpid(), jitsight_active(handles[0]));
		getchar();
	} else {
		wait(NULL);
	}
}

/* libopagent holds a second copy of the library. */
static void run_copies(void)
{
	open_handle(0, 0, 0);
	op_agent_t agent = op_open_agent();
	assert(announce(handles[0], 0, 0) == 0);
	assert(op_write_native_code(agent, "f1_0", (uintptr_t)address_of(1, 0), "\1", 1) == 0);
	assert(op_close_agent(agent) == 0);
	assert(announce(handles[0], 0, 1) == 0);
	jitsight_close(handles[0]);
	open_handle(0, 0, 0);
	assert(announce(handles[0], 0, 2) == 0);
}

static void run_closed_descriptors(void)
{
	open_handle(0, 0, 0);
	closefrom(STDERR_FILENO + 1);
	int fd = open("hosts-own", O_RDWR | O_CREAT, 0600), status;
	for (unsigned number = 0; (status = announce(handles[0], 0, number)) == 0; number++)
		returned[0]++;
	jitsight_close(handles[0]);
	handles[0] = NULL;
	assert(status == -EBADF && write(fd, "intact", strlen("intact")) > 0);
}

#define ANNOUNCE_WITH(change) \
	({ \
		struct jitsight_code code = { sizeof(code), "f0_0", address_of(0, 0), 1, "\1" }; \
		change; \
		jitsight_announce(handles[0], &code); \
	})

static void run_mistakes(void)
{
	const struct jitsight_line past_end = { 1 }, no_such_call = { .inlined = 1 },
				   falling[] = { { 1 }, { 0 } };
	const struct jitsight_inline own_caller = { "g", .caller = 1 }, nameless = { 0 };
	struct jitsight *jit;
	assert(jitsight_open(&(struct jitsight_options){ 0 }, &jit) == -EINVAL && !jit);
	assert(jitsight_open(&(struct jitsight_options){ sizeof(struct jitsight_options), 64 }, &jit) ==
	       -EINVAL);
	assert(jitsight_open(&(struct jitsight_options){ sizeof(struct jitsight_options), 0, "none" },
			     &jit) == -ENOENT);
	assert(ANNOUNCE_WITH() == 0 && !jitsight_active(NULL));

	open_handle(0, 0, 0);
	assert(jitsight_announce(handles[0], NULL) == -EINVAL);
	assert(jitsight_retire(handles[0], NULL) == -EINVAL);
	assert(ANNOUNCE_WITH(code.struct_size = 8) == -EINVAL);
	assert(ANNOUNCE_WITH(code.name = NULL) == -EINVAL);
	assert(ANNOUNCE_WITH(code.size = 0) == -EINVAL);
	assert(ANNOUNCE_WITH(code.size = SIZE_MAX) == -E2BIG);
	assert(ANNOUNCE_WITH(code.tier = 99) == -EINVAL);
	assert(ANNOUNCE_WITH(code.line_count = 1) == -EINVAL);
	assert(ANNOUNCE_WITH(code.eh_frame_size = 32) == -EINVAL);
	assert(ANNOUNCE_WITH(code.lines = &past_end; code.line_count = 1) == -EINVAL);
	assert(ANNOUNCE_WITH(code.lines = &no_such_call; code.line_count = 1) == -EINVAL);
	assert(ANNOUNCE_WITH(code.lines = falling; code.line_count = code.size = 2) == -EINVAL);
	assert(ANNOUNCE_WITH(code.inlines = &own_caller; code.inline_count = 1) == -EINVAL);
	assert(ANNOUNCE_WITH(code.inlines = &nameless; code.inline_count = 1) == -EINVAL);

	// A program built with a later header works unless it uses what is new.
	struct {
		struct jitsight_code code;
		uint64_t later;
	} grown = { { sizeof(grown), "f0_0", address_of(0, 0), 1, "\1" }, 1 };
	assert(jitsight_announce(handles[0], &grown.code) == -EINVAL);
	grown.later = 0;
	assert(jitsight_announce(handles[0], &grown.code) == 0);
}

static void run_once_told(void)
{
	wait_for_input();
	open_handle(0, JITSIGHT_PERF_MAP, 0);
	assert(announce(handles[0], 0, 0) == 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = { { "threads", run_threads },
			  { "killed", run_until_killed },
			  { "forks", run_forks },
			  { "dormant", run_dormant },
			  { "dormant-child", run_dormant_child },
			  { "copies", run_copies },
			  { "closed", run_closed_descriptors },
			  { "mistakes", run_mistakes },
			  { "told", run_once_told } };
	// The counts are in a file, where they outlive the process.
	int fd = open("returned", O_RDWR | O_CREAT | O_TRUNC, 0600);
	assert(argc > 1 && write(fd, (unsigned[THREADS]){ 0 }, THREADS * sizeof(unsigned)) > 0);
	returned = mmap(NULL, THREADS * sizeof(unsigned), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	setlinebuf(stdout);

	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) == 0)
			scenarios[i].run();
	}
	if (strcmp(argv[1], "full") == 0)
		run_until_full(strtoull(argv[2], NULL, 10));
	jitsight_close(handles[0]);
	jitsight_close(handles[1]);
}
