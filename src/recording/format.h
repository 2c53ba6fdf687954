/* The constants of the recording format, which docs/dev/format.md specifies. */
#pragma once

#include <stdint.h>

#define RECORDING_MAGIC "JITSIGHT"
#define CHUNK_MAGIC "\xc4JSc"

enum {
	RECORDING_VERSION = 1,
	RECORDING_MAGIC_SIZE = 8,
	RECORDING_HEADER_SIZE = 16,
	CHUNK_MAGIC_SIZE = 4,
	CHUNK_HEADER_SIZE = 32,
	CHUNK_MAX_SIZE = 64 << 20,
	RECORDING_MAX_DEPTH = 16384, // Of a stack.
	RECORDING_MAX_LABELS = 64, // In a set.
};

enum chunk_kind {
	CHUNK_RUN = 1,
	CHUNK_STREAMS,
	CHUNK_PROCESSES,
	CHUNK_THREADS,
	CHUNK_STRINGS,
	CHUNK_FUNCTIONS,
	CHUNK_CODE,
	CHUNK_BYTES,
	CHUNK_CALLS,
	CHUNK_CLAIMS,
	CHUNK_WITNESSES,
	CHUNK_FRAMES,
	CHUNK_STACKS,
	CHUNK_SAMPLES,
	CHUNK_NOTES,
	CHUNK_COUNTERS,
	CHUNK_END,
	CHUNK_LABELS,
	CHUNK_MARKERS,
	CHUNK_SCRIPTS,
	CHUNK_SOURCE_LINES,
	CHUNK_KIND_COUNT,
};

#define COUNTER_LOST "lost"
#define COUNTER_MISSED_CAPTURES "missed_captures"
#define COUNTER_LEFT_OUT "left_out_samples" // Others have their weight.
#define COUNTER_THINNED "thinned_samples" // Likewise.
#define COUNTER_COMPACT "compact_samples"
#define COUNTER_DISPLACED "displaced_samples"
#define COUNTER_STOPPED "stopped_targets" // Which is why there are no samples.

struct run_info {
	uint64_t start_ns, wall_ns;
	uint16_t machine;
	const char *command, *host, *kernel, *recorder_version;
};

enum { STORED_COARSE = 1, STORED_SHORT_LIVED = 2 }; // Flags of code.

enum stored_frame_kind { STORED_SOURCE = 1, STORED_CODE, STORED_GENERATED };

/* Numbers of entries count from 1, and 0 is none. */
struct stored_frame {
	uint16_t kind;
	uint8_t returns;
	uint8_t tier_kind; // SOURCE
	uint32_t subject; // The function of SOURCE; the code of CODE; what was discovered for GENERATED.
	uint32_t process; // CODE and GENERATED; 0 for code in a file.
	uint32_t tier_name; // SOURCE: a string.
	uint64_t position; // A line, an offset, or a remote address.
	uint32_t column; // SOURCE
};

enum { SAMPLE_WAITING = 1, SAMPLE_WITNESS_IS_LATER = 2 };

struct stored_sample {
	uint64_t time_ns, weight;
	uint32_t thread, stack, witness, witness_delay_us, labels;
	uint16_t stream, flags;
};

struct stored_marker {
	uint64_t time_ns, duration_ns;
	uint32_t kind; // A string.
	uint32_t process, thread, labels, stack; // The last three may be 0.
};
