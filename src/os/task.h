/* What /proc says about one thread, read cheaply enough to ask a hundred times a second. */
#pragma once

#include <sys/uio.h>

#include "arch/regs.h"
#include "os/proc.h"

enum { TASK_NAME_SIZE = 64 };

/* Both stand still for as long as the thread is off the CPU. */
struct task_usage {
	uint64_t cpu_ns; // While it runs, this is up to a scheduler tick behind.
	uint64_t turns; // How often it has been given a CPU.
};

struct task_stat {
	char state;
	uint64_t program; // Changes with an exec. It is 0 during one, and once the thread has exited.
	char name[TASK_NAME_SIZE];
	int cpu; // That it runs on, queues for, or last ran on.
	uint64_t kernel_ns; // CPU time, to a clock tick.
	uint64_t reaped_ns; // The same, of all the children that its process has waited for.
};

enum task_place {
	TASK_UNREADABLE,
	TASK_RUNNING,
	TASK_BLOCKED,
	TASK_OF_KERNEL, // It has no user code, like the workers of an io_uring.
};

/* The first arguments of futex(2). */
struct futex_call {
	uint64_t remote_addr;
	int op;
	uint32_t value;
};

/** That of task_stat, which a fork keeps. */
uint64_t task_program(pid_t tid);

/** Reads ranges of its memory, one after another, up to the first byte that it cannot. @return How many. */
size_t task_read_ranges(pid_t tid, const struct iovec *ranges, size_t count, void *bytes);
size_t task_read_memory(pid_t tid, uint64_t remote_addr, void *bytes, size_t size);

/* From here on, @p tasks_fd is the folder /proc/PID/task. */

/** A descriptor for task_read_usage, or -1. */
int task_open_usage(int tasks_fd, pid_t tid);

/** False once the thread has gone. */
bool task_read_usage(int usage_fd, struct task_usage *usage_out);
bool task_read_stat(int tasks_fd, pid_t tid, struct task_stat *stat_out);

/** A number that changes with nearly every change to the mappings of its process. */
uint64_t task_mappings_mark(int tasks_fd, pid_t tid);

/**
 * Gives the stack pointer and pc of a blocked thread, without waking it.
 * @param futex_out Written only if it is in that call. May be NULL.
 */
enum task_place task_locate(int tasks_fd, pid_t tid, struct regs *regs_out, struct futex_call *futex_out);

/** For a thread that is not running. */
bool task_is_in_syscall(int tasks_fd, pid_t tid);

/** Whether reads and writes on the descriptor @p fd of the thread wait. */
bool task_fd_blocks(int tasks_fd, pid_t tid, int fd);

/** Appends the processes that the thread has started. */
void task_list_children(int tasks_fd, pid_t tid, struct pid_list *pids);
