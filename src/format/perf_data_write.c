#include <errno.h>

#include "base/file.h"
#include "format/perf_data.h"

enum { WRITE_SIZE = 256 * 1024 };

struct perf_data_writer {
	int fd;
	bool piped;
	const struct perf_data_header *header;
	struct perf_data_prologue prologue;
	struct buffer pending;
	uint64_t offset; // Of the next byte.
	int status;
	VEC(struct perf_data_section) aux_records;
};

int perf_data_flush(struct perf_data_writer *writer)
{
	if (!writer->status)
		writer->status = fd_write_all(writer->fd, writer->pending.items, writer->pending.count);
	writer->pending.count = 0;
	return writer->status;
}

static void put(struct perf_data_writer *writer, const void *bytes, size_t size)
{
	buffer_put(&writer->pending, bytes, size);
	writer->offset += size;
	if (writer->pending.count >= WRITE_SIZE)
		perf_data_flush(writer);
}

static size_t padding_of(size_t size)
{
	return -size % sizeof(uint64_t);
}

static void put_padded(struct perf_data_writer *writer, const void *bytes, size_t size)
{
	put(writer, bytes, size);
	put(writer, &(uint64_t){ 0 }, padding_of(size));
}

/* A record of two parts. One that cannot fit is left out, as the pipe form has no other place for it. */
static void put_record(struct perf_data_writer *writer, uint32_t type, struct cursor first,
		       struct cursor second)
{
	size_t size = sizeof(struct perf_event_header) + first.left + second.left + padding_of(second.left);
	if (size > PERF_DATA_MAX_RECORD_SIZE)
		return;
	put(writer, &(struct perf_event_header){ type, 0, (uint16_t)size }, sizeof(struct perf_event_header));
	put(writer, first.next, first.left);
	put_padded(writer, second.next, second.left);
}

/* Records are written unpacked, and the index of AUX data is made afresh. */
static bool is_copied(const struct perf_data_header *header, uint64_t feature)
{
	return header->features[feature].present && feature != PERF_FEATURE_COMPRESSED &&
	       feature != PERF_FEATURE_AUXTRACE_INDEX;
}

static void put_build_id_records(struct perf_data_writer *writer, struct cursor entries)
{
	struct perf_data_build_id entry;
	for (const uint8_t *start = entries.next; perf_data_next_build_id(&entries, &entry);
	     start = entries.next) {
		// In a file these have no type.
		put(writer, &(uint32_t){ PERF_DATA_BUILD_ID }, sizeof(uint32_t));
		put(writer, start + sizeof(uint32_t), (size_t)(entries.next - start) - sizeof(uint32_t));
	}
}

static void put_feature_record(struct perf_data_writer *writer, uint64_t feature)
{
	struct cursor bytes = buffer_cursor(&writer->header->features[feature].bytes);
	if (feature == PERF_FEATURE_BUILD_IDS) {
		put_build_id_records(writer, bytes);
	} else if (feature == PERF_FEATURE_TRACING_DATA) {
		uint64_t size = bytes.left + padding_of(bytes.left);
		put_record(writer, PERF_DATA_TRACING_DATA, cursor_over(&size, sizeof(size)),
			   cursor_over(NULL, 0));
		put_padded(writer, bytes.next, bytes.left);
	} else {
		put_record(writer, PERF_DATA_FEATURE, cursor_over(&feature, sizeof(feature)), bytes);
	}
}

static struct cursor ids_of(const struct perf_data_event *event)
{
	return cursor_over(event->ids.items, event->ids.count * sizeof(uint64_t));
}

static void begin_pipe(struct perf_data_writer *writer)
{
	writer->prologue.size = PERF_DATA_PIPE_HEADER_SIZE;
	put(writer, &writer->prologue, PERF_DATA_PIPE_HEADER_SIZE);
	if (writer->header->piped)
		return; // The records that it came from pass through.

	vec_for_each(event, &writer->header->events)
		put_record(writer, PERF_DATA_ATTR, buffer_cursor(&event->stored_attr), ids_of(event));
	for (uint64_t feature = 0; feature < PERF_FEATURE_COUNT; feature++) {
		if (is_copied(writer->header, feature))
			put_feature_record(writer, feature);
	}
}

static void begin_file(struct perf_data_writer *writer)
{
	struct perf_data_prologue *prologue = &writer->prologue;
	prologue->size = sizeof(*prologue);
	put(writer, prologue, sizeof(*prologue));

	size_t attr_size = 0;
	struct perf_data_section ids = { writer->offset, 0 };
	vec_for_each(event, &writer->header->events) {
		put(writer, event->ids.items, ids_of(event).left);
		attr_size = MAX(attr_size, event->stored_attr.count);
	}

	prologue->event_size = attr_size + sizeof(ids);
	prologue->events = (struct perf_data_section){ writer->offset,
						       writer->header->events.count * prologue->event_size };
	vec_for_each(event, &writer->header->events) {
		put(writer, event->stored_attr.items, event->stored_attr.count);
		for (size_t size = event->stored_attr.count; size < attr_size; size++)
			put(writer, "", 1);
		ids = (struct perf_data_section){ ids.offset + ids.size, ids_of(event).left };
		put(writer, &ids, sizeof(ids));
	}
	prologue->records.offset = writer->offset;
}

struct perf_data_writer *perf_data_writer_create(int fd, bool piped, const struct perf_data_header *header)
{
	struct perf_data_writer *writer = NEW(struct perf_data_writer);
	*writer = (struct perf_data_writer){ fd, piped, header };
	memcpy(writer->prologue.magic, PERF_DATA_MAGIC, PERF_DATA_MAGIC_SIZE);
	if (piped)
		begin_pipe(writer);
	else
		begin_file(writer);
	return writer;
}

void perf_data_writer_destroy(struct perf_data_writer *writer)
{
	buffer_deinit(&writer->pending);
	vec_free(&writer->aux_records);
	free(writer);
}

void perf_data_write(struct perf_data_writer *writer, const struct perf_event_header *record, size_t size)
{
	if (!writer->piped && writer->header->piped && perf_data_is_header_record(record->type))
		return;
	if (!writer->piped && record->type == PERF_DATA_AUXTRACE)
		vec_push(&writer->aux_records, (struct perf_data_section){ writer->offset, record->size });
	put(writer, record, size);
}

static void put_features(struct perf_data_writer *writer)
{
	AUTO_BUFFER aux_index = { 0 };
	buffer_u64(&aux_index, writer->aux_records.count);
	buffer_put(&aux_index, writer->aux_records.items,
		   writer->aux_records.count * sizeof(struct perf_data_section));

	AUTO_VEC(const struct buffer *) sections = { 0 };
	for (unsigned i = 0; i < PERF_FEATURE_COUNT; i++) {
		const struct perf_data_feature *feature = &writer->header->features[i];
		if (i == PERF_FEATURE_AUXTRACE_INDEX && (feature->present || writer->aux_records.count))
			vec_push(&sections, &aux_index);
		else if (is_copied(writer->header, i))
			vec_push(&sections, &feature->bytes);
		else
			continue;
		writer->prologue.features[i / 64] |= UINT64_C(1) << i % 64;
	}

	struct perf_data_section row = { writer->offset + sections.count * sizeof(row), 0 };
	vec_for_each(section, &sections) {
		row = (struct perf_data_section){ row.offset + row.size, (*section)->count };
		put(writer, &row, sizeof(row));
	}
	vec_for_each(section, &sections)
		put(writer, (*section)->items, (*section)->count);
}

int perf_data_finish(struct perf_data_writer *writer)
{
	if (writer->piped)
		return perf_data_flush(writer);

	writer->prologue.records.size = writer->offset - writer->prologue.records.offset;
	put_features(writer);
	if (perf_data_flush(writer) < 0)
		return writer->status;
	if (lseek(writer->fd, 0, SEEK_SET) < 0)
		return -errno;
	return fd_write_all(writer->fd, &writer->prologue, sizeof(writer->prologue));
}
