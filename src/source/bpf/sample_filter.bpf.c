/* Drops the samples of other processes in their interrupt, before the kernel has copied anything. */
#include <linux/bpf.h>
#include <linux/sched.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum { DROP_SAMPLE, KEEP_SAMPLE };

/* The loader finds the offset. */
struct task_struct {
	struct task_struct *group_leader;
} __attribute__((preserve_access_index));

/* A mark on the first thread of each target. Unlike a pid, it is in no namespace and ends with the process.
 */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, int);
} targets SEC(".maps");

/* An event takes only one program, so this one hands over to the other. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, int);
} next SEC(".maps");

static __always_inline int is_in_target(void)
{
	return bpf_task_storage_get(&targets, bpf_get_current_task_btf()->group_leader, NULL, 0) != NULL;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(mark_child, struct task_struct *child, __u64 clone_flags)
{
	if (!(clone_flags & CLONE_THREAD) && is_in_target())
		bpf_task_storage_get(&targets, child, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

SEC("perf_event")
int filter_alone(void *context)
{
	return is_in_target() ? KEEP_SAMPLE : DROP_SAMPLE;
}

SEC("perf_event")
int filter_first(void *context)
{
	if (!is_in_target())
		return DROP_SAMPLE;
	bpf_tail_call(context, &next, 0);
	return KEEP_SAMPLE;
}

// The kernel shows its tasks only to programs that may be used under the GPL.
char program_license[] SEC("license") = "Dual MIT/GPL";
