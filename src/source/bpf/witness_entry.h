/* What the BPF program hands over for each sample. */
#pragma once

#include <linux/types.h>

struct witness_entry {
	__u64 time_ns, pc;
	__u64 cpu;
	__u8 bytes[64]; // WITNESS_SIZE
};
