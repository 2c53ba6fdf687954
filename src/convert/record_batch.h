/* What the tracker has found out, in a batch that owns its contents and so can go to another thread. */
#pragma once

#include "runtime/runtime.h"

enum finding_kind {
	FINDING_STREAM,
	FINDING_PROCESS,
	FINDING_THREAD,
	FINDING_SAMPLE,
	FINDING_CLAIM,
	FINDING_CALL,
	FINDING_NOTE,
	FINDING_COUNT,
};

struct found_sample {
	uint64_t time_ns, weight;
	uint32_t thread, stream;
	uint32_t first_frame, frame_count; // In findings.frames, innermost first.
	bool waiting, has_witness, witness_is_later;
	uint32_t witness_delay_us; // Given only where it matters: see struct sighting.
	uint8_t witness[WITNESS_SIZE];
};

/* Something that sampled code calls: it has a name, or is an ELF address in an image. */
struct found_call {
	struct code *caller;
	uint64_t address;
	struct image *image;
	uint64_t elf_vaddr;
};

/* Processes and threads go by numbers that the tracker never uses again, unlike their ids. */
struct finding {
	enum finding_kind kind;
	uint32_t process;
	char *text; // The name of a process, thread, call or counter; a note.
	bool for_last_period; // A claim that came after the recording of its samples had been rotated.
	union {
		struct {
			uint32_t number;
			struct stream description; // Its strings outlive the recording.
		} stream;
		struct {
			uint32_t number;
			pid_t id;
			char *container; // Of a process, or NULL.
		} task; // PROCESS, THREAD
		struct found_sample sample;
		struct claim claim;
		struct found_call call;
		enum note_level level;
		uint64_t amount;
	};
};

struct findings {
	VEC(struct finding) list;
	struct frames frames;
};

/** Copies the text, and takes its own holds. */
void findings_add(struct findings *findings, const struct finding *finding);
size_t findings_size(const struct findings *findings);
void findings_destroy(struct findings *findings);
DEFINE_SCOPED(findings);
