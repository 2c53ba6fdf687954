/* Runs in the sample's own interrupt, so the bytes that it copies are those that were being executed. */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "source/bpf/compact_sample.bpf.h"
#include "source/bpf/witness_entry.h"

enum { DROP_SAMPLE, KEEP_SAMPLE };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} entries SEC(".maps");

static __always_inline int keep_bytes_at(__u64 pc)
{
	struct witness_entry entry = { bpf_ktime_get_ns(), pc, bpf_get_smp_processor_id() };
	const void *block = (const void *)(pc & -sizeof(entry.bytes));

	// The ring reader goes by the clock and needs no waking.
	if (bpf_probe_read_user(entry.bytes, sizeof(entry.bytes), block) == 0)
		bpf_ringbuf_output(&entries, &entry, sizeof(entry), BPF_RB_NO_WAKEUP);
	return KEEP_SAMPLE;
}

/* A compact sample has its witness in it. This takes Linux 5.17, with BTF. */
SEC("perf_event")
int witness_or_compact(struct bpf_perf_event_data *context)
{
	const bpf_user_pt_regs_t *user = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u64 pc = PT_REGS_IP(user);
	return write_compact_sample(context, pc, PT_REGS_SP(user)) ? DROP_SAMPLE : keep_bytes_at(pc);
}

/* Also covers a sample in the kernel. It takes Linux 5.15, with BTF. */
SEC("perf_event")
int witness_any(void *context)
{
	const bpf_user_pt_regs_t *user = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return keep_bytes_at(PT_REGS_IP(user));
}

/* A pc in the kernel fails the read. */
SEC("perf_event")
int witness_user(struct bpf_perf_event_data *context)
{
	return keep_bytes_at(PT_REGS_IP(&context->regs));
}

// The kernel offers its helper for reading memory only to programs that may be used under the GPL.
char program_license[] SEC("license") = "Dual MIT/GPL";
