/*
 * The perf.data format, read and written as a stream of records.
 *
 * It has two forms. A file begins with the events and ends with "features": sections such as the host's
 * name and the build ids. A pipe carries both as records. The reader gathers them into one header, from
 * which the writer makes either form.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"

#define PERF_DATA_MAGIC "PERFILE2"
#define PERF_DATA_SWAPPED_MAGIC "2ELIFREP"

enum {
	PERF_DATA_MAGIC_SIZE = 8,
	PERF_DATA_PIPE_HEADER_SIZE = 16,
	PERF_DATA_BUILD_ID_SIZE = 20,
	PERF_DATA_MAX_RECORD_SIZE = UINT16_MAX & ~7,
};

/* The records that perf adds to the kernel's. */
enum {
	PERF_DATA_FIRST_OWN_TYPE = 64,
	PERF_DATA_ATTR = 64,
	PERF_DATA_TRACING_DATA = 66,
	PERF_DATA_BUILD_ID = 67,
	PERF_DATA_FINISHED_ROUND = 68,
	PERF_DATA_AUXTRACE = 71,
	PERF_DATA_TIME_CONV = 79,
	PERF_DATA_FEATURE = 80,
	PERF_DATA_COMPRESSED = 81,
	PERF_DATA_COMPRESSED_ALIGNED = 83,
};

enum perf_feature {
	PERF_FEATURE_TRACING_DATA = 1,
	PERF_FEATURE_BUILD_IDS = 2,
	PERF_FEATURE_HOST = 3,
	PERF_FEATURE_KERNEL = 4,
	PERF_FEATURE_ARCH = 6,
	PERF_FEATURE_COMMAND = 11,
	PERF_FEATURE_EVENT_NAMES = 12,
	PERF_FEATURE_AUXTRACE_INDEX = 18,
	PERF_FEATURE_DIRECTORY = 24,
	PERF_FEATURE_COMPRESSED = 27,
	PERF_FEATURE_CLOCK = 29,
	PERF_FEATURE_COUNT = 256,
};

struct perf_data_section {
	uint64_t offset, size;
};

/* How the file form begins. */
struct perf_data_prologue {
	char magic[PERF_DATA_MAGIC_SIZE];
	uint64_t size, event_size;
	struct perf_data_section events, records, unused;
	uint64_t features[PERF_FEATURE_COUNT / 64];
};

struct perf_data_event {
	struct perf_event_attr attr; // The fields that this build knows.
	struct buffer stored_attr; // All of them.
	VEC(uint64_t) ids;
};

struct perf_data_header {
	bool piped;
	VEC(struct perf_data_event) events;
	struct map event_by_id;
	struct perf_data_feature {
		bool present;
		struct buffer bytes;
	} features[PERF_FEATURE_COUNT];
};

/* One block from xmalloc. */
struct perf_data_record {
	size_t size; // More than the header says where data follows the record, as an AUX trace does.
	struct perf_event_header header; // The body follows.
};

static inline struct cursor perf_data_record_body(const struct perf_data_record *record)
{
	return cursor_over(&record->header + 1, record->size - sizeof(record->header));
}

/* The header: perf_data.c. */

void perf_data_header_deinit(struct perf_data_header *header);
void perf_data_add_event(struct perf_data_header *header, struct cursor attr, struct cursor ids);

/** Takes in a record of the pipe form that belongs to the header. @return Whether it was one. */
bool perf_data_absorb(struct perf_data_header *header, const struct perf_data_record *record);
bool perf_data_is_header_record(uint32_t type);

/** The index of the event that made one of the kernel's records. There must be at least one event. */
size_t perf_data_event_of(const struct perf_data_header *header, const struct perf_event_header *record);

/** The text of a feature that is one string, or "". */
const char *perf_data_text(const struct perf_data_header *header, enum perf_feature feature);

/** perf's own command line, for the caller to free. */
char *perf_data_command(const struct perf_data_header *header);

/** The name that the user gave for an event, or NULL. */
const char *perf_data_event_name(const struct perf_data_header *header, size_t event);

/** What turns a time of the recording into one since the epoch, if that is known. */
bool perf_data_wall_offset(const struct perf_data_header *header, uint64_t *offset_ns_out);

struct perf_data_build_id {
	const char *path;
	const uint8_t *bytes;
	size_t size;
};

/** Steps through the feature PERF_FEATURE_BUILD_IDS. */
bool perf_data_next_build_id(struct cursor *entries, struct perf_data_build_id *entry_out);

/* New records, each appended to @p out. */

void perf_data_put_build_id(struct buffer *out, const char *path, const uint8_t id[PERF_DATA_BUILD_ID_SIZE]);

struct perf_data_mapping {
	uint32_t pid;
	uint64_t time_ns, start, size, file_offset;
	const char *path; // Shorter than PATH_MAX.
	size_t order; // For the caller, to break ties in time.
};

/** An executable mapping, as the first event would have reported it. */
void perf_data_put_mapping(struct buffer *out, const struct perf_data_header *header,
			   const struct perf_data_mapping *mapping);

/* Reading: perf_data_read.c. */

struct perf_data_reader;

/** Whether a file or a pipe begins as perf's do, or a folder is perf's. It takes nothing from a pipe. */
bool perf_data_sniff(int fd);

/**
 * @param fd Borrowed; it need not be seekable, and may be a folder from `perf record --threads`.
 * @param name For messages; borrowed.
 */
struct error *perf_data_open(int fd, const char *name, struct perf_data_reader **reader_out);
void perf_data_reader_destroy(struct perf_data_reader *reader);
DEFINE_SCOPED(perf_data_reader);

/** Of the pipe form, it holds what the records so far have said. */
struct perf_data_header *perf_data_header(struct perf_data_reader *reader);

/** The next record, for the caller to free, with compressed ones unpacked. NULL at the end or at damage. */
struct perf_data_record *perf_data_next(struct perf_data_reader *reader);

/**
 * The files of a folder beyond the first, or NULL past the last. Each has records of its own, and no rounds.
 * They belong to @p reader, and serve only perf_data_next.
 */
struct perf_data_reader *perf_data_part(const struct perf_data_reader *reader, size_t index);

/** What was wrong with the input, as a sentence, or NULL. */
const char *perf_data_damage(const struct perf_data_reader *reader);

/* Writing: perf_data_write.c. */

struct perf_data_writer;

/**
 * @param fd Borrowed. The file form needs an empty, seekable one.
 * @param header Borrowed. The file form stores the events that it has now, and the features that it has
 * at the end.
 */
struct perf_data_writer *perf_data_writer_create(int fd, bool piped, const struct perf_data_header *header);
void perf_data_writer_destroy(struct perf_data_writer *writer);
DEFINE_SCOPED(perf_data_writer);

/** @p size includes any data that follows the record. A failure shows at the next flush. */
void perf_data_write(struct perf_data_writer *writer, const struct perf_event_header *record, size_t size);

/** These give 0 or a negative errno. */
int perf_data_flush(struct perf_data_writer *writer);
int perf_data_finish(struct perf_data_writer *writer);
