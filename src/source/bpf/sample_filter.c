#include "source/bpf/sample_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"

extern const unsigned char sample_filter_object[];
extern const unsigned long sample_filter_object_size;

struct sample_filter {
	struct bpf_object *object;
	struct bpf_link *on_fork;
};

static struct bpf_program *program(const struct sample_filter *filter, const char *name)
{
	return bpf_object__find_program_by_name(filter->object, name);
}

static int map(const struct sample_filter *filter, const char *name)
{
	return bpf_object__find_map_fd_by_name(filter->object, name);
}

static bool mark(const struct sample_filter *filter, pid_t pid, bool on)
{
	AUTO_FD pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	int targets = map(filter, "targets");
	return !(on ? bpf_map_update_elem(targets, &pidfd, &(int){ 0 }, BPF_ANY)
		    : bpf_map_delete_elem(targets, &pidfd));
}

static bool load(struct sample_filter *filter, int next_program_fd)
{
	libbpf_set_print(NULL);
	filter->object = bpf_object__open_mem(sample_filter_object, sample_filter_object_size, NULL);
	if (!filter->object || bpf_object__load(filter->object) != 0)
		return false;
	filter->on_fork = bpf_program__attach(program(filter, "mark_child"));
	if (next_program_fd >= 0 &&
	    bpf_map_update_elem(map(filter, "next"), &(int){ 0 }, &next_program_fd, BPF_ANY) != 0)
		return false;

	// A filter that cannot mark, as under some seccomp rules, would drop every sample.
	return filter->on_fork && mark(filter, getpid(), true) && mark(filter, getpid(), false);
}

struct sample_filter *sample_filter_create(int next_program_fd)
{
	struct sample_filter *filter = NEW(struct sample_filter);
	if (load(filter, next_program_fd))
		return filter;
	sample_filter_destroy(filter);
	return NULL;
}

void sample_filter_destroy(struct sample_filter *filter)
{
	bpf_link__destroy(filter->on_fork);
	bpf_object__close(filter->object);
	free(filter);
}

void sample_filter_add(struct sample_filter *filter, pid_t pid)
{
	mark(filter, pid, true);
}

int sample_filter_watch(struct sample_filter *filter, int event_fd, bool runs_next)
{
	int program_fd = bpf_program__fd(program(filter, runs_next ? "filter_first" : "filter_alone"));
	return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0 ? 0 : -errno;
}
