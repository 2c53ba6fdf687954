/*
 * Runs code that the kernel compiles for it, one kind for each line of standard input: "bpf NAME" loads a
 * program of that name in place of the last, and "seccomp" a filter, which has no symbol.
 */
#define _GNU_SOURCE
#include <err.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LENGTH = 3000 };

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH] = { { BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	for (int i = 1; i < LENGTH; i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345 };
	code[LENGTH - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = LENGTH,
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "GPL" };
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%.15s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static int spent_a_second_since(clock_t start)
{
	return clock() - start > CLOCKS_PER_SEC;
}

static void run_program(const char *name)
{
	static int fd = -1;
	static char packet[64];
	close(fd);
	usleep(100000); // Its memory is freed a little later.
	if ((fd = load(name)) < 0)
		err(1, "bpf");
	for (clock_t start = clock(); !spent_a_second_since(start);) {
		union bpf_attr attr = { .test = { .prog_fd = fd,
						  .data_size_in = sizeof(packet),
						  .data_in = (uintptr_t)packet,
						  .repeat = 1000 } };
		syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr));
	}
}

/* The kernel does not run a filter whose answer it can work out beforehand, so this one reads an argument. */
static void run_filter(void)
{
	static struct sock_filter code[LENGTH] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
							    offsetof(struct seccomp_data, args)) };
	for (int i = 1; i < LENGTH; i++)
		code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 12345);
	code[LENGTH - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ LENGTH, code }) != 0)
		err(1, "seccomp");
	for (clock_t start = clock(); !spent_a_second_since(start);)
		getppid();
}

int main(void)
{
	for (char line[64], name[64]; fgets(line, sizeof(line), stdin);) {
		if (sscanf(line, "bpf %63s", name) == 1)
			run_program(name);
		else
			run_filter();
	}
}
