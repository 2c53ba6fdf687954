/*
 * Targets that are hard to follow.
 *   exit|exec|kill MS     starts threads, does that after MS milliseconds; an exec goes on to spin
 *   flood LIBRARY         on SIGUSR1, maps more than a ring can report, then runs the plugin in that library
 *   flood-exec COMMAND... the same, but then execs
 *   flood-exit -          the same, but then exits
 *   storm FILE            maps that file over and over, each time at a new place
 *   reuse A... -- B...    runs the two commands in turn, under one pid and at the same addresses
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum { THREADS = 150, MAPPINGS = 40000, PAGE = 4096, NOT_PERMITTED = 77 };

static void *sleeper(void *unused)
{
	pause();
	return unused;
}

static void leave(char **argv)
{
	for (int i = 0; i < THREADS; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, sleeper, NULL);
	puts("ready");
	fflush(stdout);
	usleep((useconds_t)strtol(argv[2], NULL, 10) * 1000);
	if (strcmp(argv[1], "exec") == 0)
		execl(argv[0], argv[0], NULL);
	else if (strcmp(argv[1], "kill") == 0)
		raise(SIGKILL);
}

static void flood(void)
{
	sigset_t go;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	puts("ready");
	fflush(stdout);
	sigwaitinfo(&go, NULL);

	// Each CPU has a ring of its own.
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);
	for (int i = 0; i < MAPPINGS; i++)
		munmap(mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

static void run_plugin(const char *library)
{
	void (*plugin)(void) = dlsym(dlopen(library, RTLD_NOW), "plugin");
	puts("loaded");
	fflush(stdout);
	plugin();
}

static void storm(const char *path)
{
	int fd = open(path, O_RDONLY);
	puts("ready");
	fflush(stdout);
	for (uintptr_t page = UINT32_MAX;; page -= 2)
		munmap(mmap((void *)(page * PAGE), PAGE, PROT_EXEC, MAP_PRIVATE, fd, 0), PAGE);
}

static pid_t run_as(pid_t wanted, char **command)
{
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = wanted ? (uintptr_t)&wanted : 0,
				   .set_tid_size = wanted != 0 };
	pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
	if (pid < 0)
		err(NOT_PERMITTED, "cannot choose a pid");
	if (pid == 0)
		_exit(!command[0] || execv(command[0], command));
	waitpid(pid, NULL, 0);
	return pid;
}

static void reuse(char **first)
{
	char **second = first;
	while (strcmp(*second, "--") != 0)
		second++;
	*second++ = NULL;
	personality(ADDR_NO_RANDOMIZE);
	pid_t pid = run_as(0, first);
	usleep(100000); // A file's time tells who wrote it only to within a few ticks.
	run_as(pid, second);
}

__attribute__((noipa)) static void after_exec(void)
{
	SPIN(100);
}

int main(int argc, char **argv)
{
	if (argc >= 3 && strstr(argv[1], "flood"))
		flood();
	if (argc < 3)
		after_exec();
	else if (strcmp(argv[1], "flood") == 0)
		run_plugin(argv[2]);
	else if (strcmp(argv[1], "flood-exec") == 0)
		execv(argv[2], argv + 2);
	else if (strcmp(argv[1], "flood-exit") == 0)
		return 0;
	else if (strcmp(argv[1], "storm") == 0)
		storm(argv[2]);
	else if (strcmp(argv[1], "reuse") == 0)
		reuse(argv + 2);
	else
		leave(argv);
}
