/*
 * By the time of a stop this kernel has forgotten the system call, and has put the result where the first
 * argument was. An EINTR that the stop caused looks just like one that a signal caused, so it is left alone.
 */
#include "arch/tracee.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/aarch64/decode.h"
#include "base/macros.h"

enum { SYSCALL_NUMBER_REG = 8, PC_32 = 15 };

/* A call that will be restarted has had its pc set back. */
static bool is_at_syscall(pid_t tid, uint64_t pc)
{
	static const uint32_t svc = 0xd4000001;

	uint64_t both = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, pc - A64_SIZE, NULL);
	return (uint32_t)both == svc || both >> 32 == svc;
}

bool tracee_settle(pid_t tid, struct regs *regs_out, long *syscall_out)
{
	union {
		struct user_regs_struct native;
		uint32_t narrow[PC_32 + 1];
	} user;
	struct iovec room = { &user, sizeof(user) };
	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &room) != 0)
		return false;

	*regs_out = (struct regs){ 0 };
	*syscall_out = -1;
	if (room.iov_len < sizeof(user.native)) {
		regs_set(regs_out, REG_PC, user.narrow[PC_32]);
		return true;
	}
	for (unsigned reg = 0; reg < REG_SP; reg++)
		regs_set(regs_out, reg, user.native.regs[reg]);
	regs_set(regs_out, REG_SP, user.native.sp);
	regs_set(regs_out, REG_PC, user.native.pc);
	if (is_at_syscall(tid, user.native.pc))
		*syscall_out = (long)user.native.regs[SYSCALL_NUMBER_REG];
	return true;
}

bool syscall_gives_way(long number)
{
	switch (number) {
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_epoll_pwait:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_rt_sigtimedwait:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_accept:
	case SYS_accept4:
	case SYS_restart_syscall:
	case SYS_sched_yield:
	case SYS_clock_gettime:
	case SYS_times:
	case SYS_getrusage:
		return true;
	default:
		return false;
	}
}

int syscall_partly_written_fd(UNUSED long number, UNUSED const struct regs *regs)
{
	return -1;
}
