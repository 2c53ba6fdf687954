/* The part of the BPF program that writes compact samples. */
#pragma once

#include <linux/errno.h>

#include "source/bpf/compact_sample.h"

enum {
	ROOM = COMPACT_SAMPLE_SIZE - sizeof(struct compact_header),
	MAX_BLOCKS = ROOM / sizeof(struct copied_block),
	LOOP_ON = 0,
	LOOP_END = 1,
};

struct compact_sample {
	struct compact_header header;
	__u8 rest[ROOM];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_THREAD_PLANS);
	__type(key, __u32);
	__type(value, struct thread_plan);
} plans SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct known_codes));
} known_codes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct compact_sample));
} scratch SEC(".maps");

/* For each CPU, the event that takes these samples into its ring. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

/* The recorder's, unless that is the host's. */
const volatile struct {
	__u64 device, inode;
} pid_namespace;

static __always_inline __u32 current_tid(void)
{
	if (!pid_namespace.inode)
		return (__u32)bpf_get_current_pid_tgid();
	struct bpf_pidns_info ids = { 0 };
	bpf_get_ns_current_pid_tgid(pid_namespace.device, pid_namespace.inode, &ids, sizeof(ids));
	return ids.pid;
}

struct list_walk {
	const struct frame_list *list;
	struct known_codes *known;
	struct compact_sample *sample;
	__u64 sp, frame;
	__u64 size; // Of what follows the header.
};

static __always_inline __u64 read_word(__u64 remote_addr)
{
	__u64 word;
	bpf_probe_read_user(&word, sizeof(word), (const void *)remote_addr); // A failure leaves 0.
	return word;
}

static __always_inline __u64 word_in(const struct copied_block *block, __u64 offset)
{
	return offset <= COPIED_BLOCK_SIZE - sizeof(__u64) ? *(const __u64 *)(block->bytes + offset) : 0;
}

static __always_inline const struct copied_block *add_block(struct list_walk *walk, __u64 remote_addr)
{
	__u64 at = walk->size;
	if (at > ROOM - sizeof(struct copied_block))
		return NULL;
	struct copied_block *block = (void *)(walk->sample->rest + at);
	if (bpf_probe_read_user(block->bytes, sizeof(block->bytes), (const void *)remote_addr) != 0)
		return NULL;
	block->remote_addr = remote_addr;
	walk->size += sizeof(*block);
	walk->sample->header.block_count++;
	return block;
}

static __always_inline int is_known(struct known_codes *known, __u64 key)
{
	const __u64 *bucket = known_codes_bucket(known, key);
	return bucket[0] == key || bucket[1] == key || bucket[2] == key || bucket[3] == key;
}
_Static_assert(CODES_IN_BUCKET == 4, "is_known looks at each");

static long add_frame(__u32 index, struct list_walk *walk)
{
	const struct frame_list *list = walk->list;
	const struct copied_block *block = add_block(walk, walk->frame);
	if (!block)
		return LOOP_END;

	// A frame on the machine stack only marks a call of the interpreter.
	__u64 code = word_in(block, (__u32)list->code_offset) & ~(__u64)CODE_TAG_MASK;
	if (walk->frame - walk->sp >= walk->sample->header.stack_size &&
	    !is_known(walk->known, code ^ list->salt))
		return LOOP_END;
	walk->frame = word_in(block, (__u32)list->caller_offset);
	return walk->frame == list->end ? LOOP_END : LOOP_ON;
}

/* @return Whether it got them all. */
static __always_inline int add_frames(struct list_walk *walk)
{
	const struct frame_list *list = walk->list;
	const struct copied_block *state = add_block(walk, list->state_addr);
	walk->known = bpf_map_lookup_elem(&known_codes, &(__u32){ 0 });
	if (!state || !walk->known || read_word(list->owner_addr) != list->owner)
		return 0;
	walk->frame = word_in(state, (__u32)list->first_offset);
	if (list->hop_offset != NO_HOP)
		walk->frame = read_word(walk->frame + (__u32)list->hop_offset);
	if (walk->frame == list->end)
		return 0;
	bpf_loop(MAX_BLOCKS, add_frame, walk, 0);
	return walk->frame == list->end;
}

/* @return Whether it has dealt with the sample. */
static __always_inline int write_compact_sample(struct bpf_perf_event_data *context, __u64 pc, __u64 sp)
{
	const struct thread_plan *plan = bpf_map_lookup_elem(&plans, &(__u32){ current_tid() });
	struct compact_sample *sample = bpf_map_lookup_elem(&scratch, &(__u32){ 0 });
	if (!plan || !sample)
		return 0;
	__u64 stack_size = plan->stack_end - sp;
	if (stack_size > ROOM || stack_size % sizeof(__u64) ||
	    bpf_probe_read_user(sample->rest, stack_size, (const void *)sp) != 0)
		return 0;

	struct compact_header *header = &sample->header;
	header->period = context->sample_period;
	header->stack_size = stack_size;
	header->block_count = 0;
	struct list_walk walk = { &plan->frames, NULL, sample, sp, .size = stack_size };
	if (plan->frames.state_addr && !add_frames(&walk))
		return 0;
	header->has_witness = !bpf_probe_read_user(header->witness, sizeof(header->witness),
						   (const void *)(pc & -sizeof(header->witness)));

	__u64 size = walk.size;
	if (size > ROOM)
		return 0;
	long status =
		bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, sample, sizeof(*header) + size);
	return status == 0 || status == -ENOSPC; // The kernel has counted that loss.
}
