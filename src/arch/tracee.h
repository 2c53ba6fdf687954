/* What depends on the CPU in handling a thread that stands in a ptrace stop. */
#pragma once

#include <sys/types.h>

#include "arch/regs.h"

/**
 * Reads its registers. If the stop made a system call fail with EINTR, as it does epoll_wait, the call is
 * set to begin again where the CPU allows, unless a real signal turns out to have a handler.
 * @param syscall_out The number of the call that it is returning from, or -1.
 * @return False if the thread has been killed.
 */
bool tracee_settle(pid_t tid, struct regs *regs_out, long *syscall_out);

/** Whether a system call does little but let other threads run. Reading a CPU clock prompts the scheduler. */
bool syscall_gives_way(long number);

/** If the call that a thread is returning from wrote only part of its data, the descriptor; else -1. */
int syscall_partly_written_fd(long number, const struct regs *regs);
