/*
 * What the recorder and its BPF program agree on for compact samples.
 *
 * The kernel copies 64 KB of a stack wherever it can, and knows nothing of an interpreter's frames. For a
 * thread that has a plan, the program copies just what is needed, and writes a sample of its own in place of
 * the kernel's. Whatever it cannot do, it leaves to the kernel and to a capture.
 */
#pragma once

#include <linux/types.h>

enum {
	COMPACT_SAMPLE_SIZE = 32 << 10, // The most that the kernel keeps for each CPU in one piece.
	MAX_THREAD_PLANS = 1 << 13,
	COPIED_BLOCK_SIZE = 88,
	NO_HOP = -1,
	CODE_TAG_MASK = 3,
	CODE_BUCKET_BITS = 14,
	CODES_IN_BUCKET = 4,
};

/* An interpreter's frames, each of which points to its caller and to its code. Offsets are within a block. */
struct frame_list {
	__u64 state_addr; // Of the thread in the interpreter; 0 if there is no list.
	__u64 owner_addr, owner; // While the state is this thread's, that word has this value.
	__u64 end; // The caller of the outermost frame.
	__u64 salt; // Tells the process's code from that of others.
	__s32 first_offset; // In the state: the innermost frame,
	__s32 hop_offset; // or, unless this is NO_HOP, something that has it at this offset.
	__s32 caller_offset, code_offset;
};

struct thread_plan {
	__u64 stack_end;
	struct frame_list frames;
};

/* The code that the recorder can name after the sample. A list with any other needs a capture. */
struct known_codes {
	__u64 keys[1 << CODE_BUCKET_BITS][CODES_IN_BUCKET];
};

static inline __u64 *known_codes_bucket(struct known_codes *known, __u64 key)
{
	return known->keys[key * 0x9e3779b97f4a7c15 >> (64 - CODE_BUCKET_BITS)];
}

struct copied_block {
	__u64 remote_addr;
	__u8 bytes[COPIED_BLOCK_SIZE];
};

/* The raw data of a compact sample begins with this. The stack follows, and then the blocks. */
struct compact_header {
	__u64 period;
	__u32 stack_size;
	__u16 block_count; // The state, and then each frame.
	__u16 has_witness;
	__u8 witness[64]; // WITNESS_SIZE
};
