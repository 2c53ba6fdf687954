/* What the converter has found out, in a batch that owns its contents and so can go to another thread. */
#pragma once

#include "recording/format.h"
#include "runtime/runtime.h"

enum batch_record_kind {
	BATCH_STREAM,
	BATCH_PROCESS,
	BATCH_THREAD,
	BATCH_SAMPLE,
	BATCH_MARKER,
	BATCH_CLAIM,
	BATCH_CALL,
	BATCH_NOTE,
	BATCH_COUNT,
};

struct sample_record {
	uint64_t time_ns, weight;
	uint32_t thread, stream;
	uint32_t first_frame, frame_count; // In the batch's frames, innermost first.
	bool waiting, has_witness, witness_is_later;
	uint32_t witness_delay_us; // Given only where it matters: see struct sighting.
	uint8_t witness[WITNESS_SIZE];
};

/* Something that sampled code calls: it has a name, or is an ELF address in an image. */
struct call_record {
	struct code *caller;
	uint64_t address;
	struct image *image;
	uint64_t elf_vaddr;
};

/* Processes and threads go by numbers that the converter never uses again, unlike their ids. */
struct batch_record {
	enum batch_record_kind kind;
	uint32_t process;
	char *text; // The name of a process, thread, call or counter; a marker's kind; a note.
	struct labels labels; // Of a sample or a marker.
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
		struct sample_record sample;
		struct {
			struct stored_marker stored; // Its kind, labels and stack have no numbers yet.
			struct frames frames;
		} marker;
		struct claim claim;
		struct call_record call;
		enum note_level level;
		uint64_t amount;
	};
};

struct record_batch {
	VEC(struct batch_record) list;
	struct frames frames;
};

/** Copies the text and the labels, and takes its own holds. It takes a marker's frames over. */
void record_batch_add(struct record_batch *records, const struct batch_record *record);
size_t record_batch_size(const struct record_batch *records);
void record_batch_destroy(struct record_batch *records);
DEFINE_SCOPED(record_batch);
