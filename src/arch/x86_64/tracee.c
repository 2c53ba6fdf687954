#include "arch/tracee.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/macros.h"

/* The kernel's own result for "begin again, or fail with EINTR if a handler runs". */
enum { ERESTARTNOHAND = 514 };
enum { CODE_SEGMENT_32 = 0x23, SYS_CLOSE_32 = 6 };

static void undo_interruption(pid_t tid, const struct user_regs_struct *user)
{
	// An interrupted close has closed the descriptor all the same.
	long number = (long)user->orig_rax,
	     close_number = user->cs == CODE_SEGMENT_32 ? SYS_CLOSE_32 : SYS_close;
	if (number >= 0 && number != close_number && (long)user->rax == -EINTR)
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)-ERESTARTNOHAND);
}

bool tracee_settle(pid_t tid, struct regs *regs_out, long *syscall_out)
{
	struct user_regs_struct user;
	if (ptrace(PTRACE_GETREGS, tid, NULL, &user) != 0)
		return false;
	undo_interruption(tid, &user);
	*regs_out = (struct regs){
		{ user.rax, user.rdx, user.rcx, user.rbx, user.rsi, user.rdi, user.rbp, user.rsp, user.r8,
		  user.r9, user.r10, user.r11, user.r12, user.r13, user.r14, user.r15, user.rip },
		(UINT64_C(1) << REG_COUNT) - 1,
	};
	*syscall_out = user.cs == CODE_SEGMENT_32 ? -1 : (long)user.orig_rax;
	return true;
}

bool syscall_gives_way(long number)
{
	static const long calls[] = { SYS_futex,	 SYS_nanosleep,	      SYS_clock_nanosleep,
				      SYS_poll,		 SYS_ppoll,	      SYS_select,
				      SYS_pselect6,	 SYS_epoll_wait,      SYS_epoll_pwait,
				      SYS_wait4,	 SYS_waitid,	      SYS_rt_sigtimedwait,
				      SYS_recvfrom,	 SYS_recvmsg,	      SYS_accept,
				      SYS_accept4,	 SYS_restart_syscall, SYS_sched_yield,
				      SYS_clock_gettime, SYS_times,	      SYS_getrusage };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (number == calls[i])
			return true;
	}
	return false;
}

int syscall_partly_written_fd(long number, const struct regs *regs)
{
	uint64_t written = regs->value[X86_RAX], size = regs->value[X86_RDX];
	bool partly = (number == SYS_write || number == SYS_sendto) && written && written < size;
	return partly ? (int)regs->value[X86_RDI] : -1;
}
