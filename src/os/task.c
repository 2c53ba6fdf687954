#include "os/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

enum { MAX_LINE = 2048, MAX_PATH = 32, MAX_CHILDREN_SIZE = 1 << 20 };

/* Fields of stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_KERNEL_TIME = 15,
	STAT_CHILDREN_USER_TIME,
	STAT_CHILDREN_KERNEL_TIME,
	STAT_START_CODE = 26, // The end of the code and the start of the stack follow.
	STAT_CPU = 39,
};

static int open_file(int tasks_fd, pid_t tid, const char *name)
{
	char path[MAX_PATH];
	snprintf(path, sizeof(path), "%d/%s", tid, name);
	return openat(tasks_fd, path, O_RDONLY | O_CLOEXEC);
}

static bool read_line(int fd, char line[static MAX_LINE])
{
	ssize_t size = fd < 0 ? -1 : pread(fd, line, MAX_LINE - 1, 0);
	line[MAX(size, 0)] = '\0';
	return size > 0;
}

static bool read_file(int tasks_fd, pid_t tid, const char *name, char line[static MAX_LINE])
{
	AUTO_FD fd = open_file(tasks_fd, tid, name);
	return read_line(fd, line);
}

static void parse_numbers(char *text, uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		numbers[i] = strtoull(text, &text, 10);
}

int task_open_usage(int tasks_fd, pid_t tid)
{
	return open_file(tasks_fd, tid, "schedstat");
}

bool task_read_usage(int usage_fd, struct task_usage *usage_out)
{
	enum { CPU, QUEUED, TURNS, COUNT };
	char line[MAX_LINE];
	if (!read_line(usage_fd, line))
		return false;
	uint64_t numbers[COUNT];
	parse_numbers(line, numbers, COUNT);
	*usage_out = (struct task_usage){ numbers[CPU], numbers[TURNS] };
	return true;
}

bool task_read_stat(int tasks_fd, pid_t tid, struct task_stat *stat_out)
{
	char line[MAX_LINE];
	if (!read_file(tasks_fd, tid, "stat", line))
		return false;
	char *name = strchr(line, '('), *rest = strrchr(line, ')');
	if (!name || !rest || strlen(rest) < strlen(") R"))
		return false;

	uint64_t fields[STAT_CPU + 1], tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	parse_numbers(rest + strlen(") R"), fields + STAT_STATE + 1, STAT_CPU - STAT_STATE);
	*stat_out = (struct task_stat){
		rest[2],
		.cpu = (int)fields[STAT_CPU],
		.kernel_ns = fields[STAT_KERNEL_TIME] * tick_ns,
		.reaped_ns = (fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_KERNEL_TIME]) * tick_ns,
	};
	if (fields[STAT_START_CODE])
		stat_out->program = hash_bytes(fields + STAT_START_CODE, 3 * sizeof(*fields), 0);
	snprintf(stat_out->name, sizeof(stat_out->name), "%.*s", (int)(rest - name - 1), name + 1);
	return true;
}

uint64_t task_program(pid_t tid)
{
	AUTO_FD fd = open("/proc", O_PATH | O_CLOEXEC);
	struct task_stat stat;
	return task_read_stat(fd, tid, &stat) ? stat.program : 0;
}

size_t task_read_ranges(pid_t tid, const struct iovec *ranges, size_t count, void *bytes)
{
	struct iovec room = { bytes };
	for (size_t i = 0; i < count; i++)
		room.iov_len += ranges[i].iov_len;
	ssize_t got = process_vm_readv(tid, &room, 1, ranges, count, 0);
	if (got >= 0 || (errno != EPERM && errno != ENOSYS))
		return (size_t)MAX(got, 0);

	// Some seccomp filters deny only that call.
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t done = 0;
	for (size_t i = 0, wanted = 0; fd >= 0 && i < count && done == wanted; wanted += ranges[i++].iov_len)
		done += fd_read_at(fd, (char *)bytes + done, ranges[i].iov_len,
				   (uintptr_t)ranges[i].iov_base);
	return done;
}

size_t task_read_memory(pid_t tid, uint64_t remote_addr, void *bytes, size_t size)
{
	return task_read_ranges(tid, &(struct iovec){ (void *)(uintptr_t)remote_addr, size }, 1, bytes);
}

uint64_t task_mappings_mark(int tasks_fd, pid_t tid)
{
	enum { ALL_PAGES, WRITABLE_PAGES = 5, COUNT };
	char line[MAX_LINE];
	uint64_t numbers[COUNT];
	read_file(tasks_fd, tid, "statm", line);
	parse_numbers(line, numbers, COUNT);
	return hash_bytes(&numbers[ALL_PAGES], sizeof(*numbers), numbers[WRITABLE_PAGES]);
}

static void parse_futex(char *line, struct futex_call *futex_out)
{
	if (strtol(line, &line, 10) != SYS_futex)
		return;
	futex_out->remote_addr = strtoull(line, &line, 16);
	futex_out->op = (int)strtoull(line, &line, 16);
	futex_out->value = (uint32_t)strtoull(line, &line, 16);
}

enum task_place task_locate(int tasks_fd, pid_t tid, struct regs *regs_out, struct futex_call *futex_out)
{
	char line[MAX_LINE];
	if (!read_file(tasks_fd, tid, "syscall", line))
		return TASK_UNREADABLE;
	if (text_after(line, "running"))
		return TASK_RUNNING;

	// The line ends with the two, after the arguments of the call if there is one.
	char *pc = strrchr(line, ' '), *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
	if (!sp)
		return TASK_UNREADABLE;
	if (futex_out)
		parse_futex(line, futex_out);
	*regs_out = (struct regs){ 0 };
	regs_set(regs_out, REG_SP, strtoull(sp, NULL, 16));
	regs_set(regs_out, REG_PC, strtoull(pc, NULL, 16));
	return regs_out->value[REG_PC] ? TASK_BLOCKED : TASK_OF_KERNEL;
}

bool task_is_in_syscall(int tasks_fd, pid_t tid)
{
	char line[MAX_LINE];
	return read_file(tasks_fd, tid, "syscall", line) && line[0] != '-';
}

bool task_fd_blocks(int tasks_fd, pid_t tid, int fd)
{
	AUTO_FREE char *name = xasprintf("fdinfo/%d", fd);
	char line[MAX_LINE];
	const char *flags = read_file(tasks_fd, tid, name, line) ? strstr(line, "flags:") : NULL;
	return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

void task_list_children(int tasks_fd, pid_t tid, struct pid_list *pids)
{
	AUTO_FD fd = open_file(tasks_fd, tid, "children");
	AUTO_BUFFER text = { 0 };
	if (fd < 0 || fd_read_all(fd, MAX_CHILDREN_SIZE, &text) != 0)
		return;
	char *rest = buffer_text(&text);
	for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10));)
		vec_push(pids, pid);
}
