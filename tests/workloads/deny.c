/*
 * Runs a command in which some system calls fail with EPERM, as they do under a container's seccomp filter.
 * Usage: deny CALL[,CALL] COMMAND...
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int deny(unsigned number)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ sizeof(filter) / sizeof(*filter), filter });
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		unsigned number;
	} calls[] = { { "perf_event_open", SYS_perf_event_open },
		      { "ptrace", SYS_ptrace },
		      { "bpf", SYS_bpf },
		      { "process_vm_readv", SYS_process_vm_readv } };

	if (argc < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
		return 2;
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		if (strstr(argv[1], calls[i].name) && deny(calls[i].number) != 0) {
			perror("seccomp");
			return 2;
		}
	}
	// LeakSanitizer needs ptrace.
	if (strstr(argv[1], "ptrace"))
		setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
	execvp(argv[2], argv + 2);
	perror(argv[2]);
	return 2;
}
