#include "format/perf_data.h"

#include <sys/mman.h>

enum {
	BUILD_ID_FIELD_SIZE = 24, // The id, its length, and padding.
	MISC_BUILD_ID_HAS_SIZE = 1 << 15,
	MMAP2_IDENTITY_SIZE = 24, // Device, inode and generation.
};

void perf_data_header_deinit(struct perf_data_header *header)
{
	vec_for_each(event, &header->events) {
		buffer_deinit(&event->stored_attr);
		vec_free(&event->ids);
	}
	vec_free(&header->events);
	map_deinit(&header->event_by_id);
	for (size_t i = 0; i < PERF_FEATURE_COUNT; i++)
		buffer_deinit(&header->features[i].bytes);
}

void perf_data_add_event(struct perf_data_header *header, struct cursor attr, struct cursor ids)
{
	struct perf_data_event event = { 0 };
	buffer_put(&event.stored_attr, attr.next, attr.left);
	memcpy(&event.attr, attr.next, MIN(attr.left, sizeof(event.attr)));
	while (ids.left >= sizeof(uint64_t)) {
		vec_push(&event.ids, cursor_u64(&ids));
		map_insert(&header->event_by_id, *vec_last(&event.ids))->value = header->events.count;
	}
	vec_push(&header->events, event);
}

static void absorb_event(struct perf_data_header *header, struct cursor body)
{
	struct cursor peek = body;
	cursor_u32(&peek); // The type.
	struct cursor attr = cursor_split(&body, cursor_u32(&peek));
	if (attr.left >= PERF_ATTR_SIZE_VER0)
		perf_data_add_event(header, attr, body);
}

static void extend_feature(struct perf_data_feature *feature, const void *bytes, size_t size)
{
	feature->present = true;
	buffer_put(&feature->bytes, bytes, size);
}

static void absorb_feature(struct perf_data_header *header, struct cursor body)
{
	uint64_t number = cursor_u64(&body);
	if (number >= PERF_FEATURE_COUNT || !body.left) // An empty one ends the list.
		return;
	header->features[number].bytes.count = 0;
	extend_feature(&header->features[number], body.next, body.left);
}

bool perf_data_is_header_record(uint32_t type)
{
	return type == PERF_DATA_ATTR || type == PERF_DATA_FEATURE || type == PERF_DATA_TRACING_DATA ||
	       type == PERF_DATA_BUILD_ID;
}

bool perf_data_absorb(struct perf_data_header *header, const struct perf_data_record *record)
{
	const struct perf_event_header *head = &record->header;
	if (head->type == PERF_DATA_ATTR)
		absorb_event(header, perf_data_record_body(record));
	else if (head->type == PERF_DATA_FEATURE)
		absorb_feature(header, perf_data_record_body(record));
	else if (head->type == PERF_DATA_TRACING_DATA)
		extend_feature(&header->features[PERF_FEATURE_TRACING_DATA], (const char *)head + head->size,
			       record->size - head->size);
	else if (head->type == PERF_DATA_BUILD_ID)
		extend_feature(&header->features[PERF_FEATURE_BUILD_IDS], head, head->size);
	return perf_data_is_header_record(head->type);
}

static size_t size_of_fields(uint64_t fields)
{
	return (size_t)__builtin_popcountll(fields) * sizeof(uint64_t);
}

/* All events of a recording keep their id in one place: from a sample's start, else from the end. */
static uint64_t id_of(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));
	uint64_t fields = attr->sample_type;
	if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return 0;

	uint64_t others = fields & PERF_SAMPLE_IDENTIFIER ? 0 : fields;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	if (record->type == PERF_RECORD_SAMPLE)
		cursor_bytes(&body, size_of_fields(others & before));
	else if (attr->sample_id_all)
		cursor_bytes(&body, body.left - sizeof(uint64_t) - size_of_fields(others & after));
	else
		return 0;
	return cursor_u64(&body);
}

size_t perf_data_event_of(const struct perf_data_header *header, const struct perf_event_header *record)
{
	if (header->events.count == 1)
		return 0;
	const struct map_entry *found =
		map_find(&header->event_by_id, id_of(&header->events.items->attr, record));
	return found ? found->value : 0;
}

static struct cursor feature_cursor(const struct perf_data_header *header, enum perf_feature feature)
{
	return buffer_cursor(&header->features[feature].bytes);
}

static const char *read_text(struct cursor *c)
{
	struct cursor text = cursor_split(c, cursor_u32(c));
	return cursor_string(&text);
}

const char *perf_data_text(const struct perf_data_header *header, enum perf_feature feature)
{
	struct cursor c = feature_cursor(header, feature);
	return read_text(&c);
}

char *perf_data_command(const struct perf_data_header *header)
{
	struct cursor c = feature_cursor(header, PERF_FEATURE_COMMAND);
	struct buffer command = { 0 };
	for (uint32_t left = cursor_u32(&c); left && c.left && !c.overrun; left--)
		buffer_printf(&command, "%s%s", command.count ? " " : "", read_text(&c));
	return buffer_text(&command);
}

const char *perf_data_event_name(const struct perf_data_header *header, size_t event)
{
	struct cursor c = feature_cursor(header, PERF_FEATURE_EVENT_NAMES);
	uint32_t count = cursor_u32(&c), attr_size = cursor_u32(&c);
	for (size_t i = 0; i < count && !c.overrun; i++) {
		cursor_bytes(&c, attr_size);
		uint64_t id_count = cursor_u32(&c);
		const char *name = read_text(&c);
		if (i == event)
			return *name ? name : NULL;
		cursor_bytes(&c, id_count * sizeof(uint64_t));
	}
	return NULL;
}

bool perf_data_wall_offset(const struct perf_data_header *header, uint64_t *offset_ns_out)
{
	struct cursor c = feature_cursor(header, PERF_FEATURE_CLOCK);
	cursor_bytes(&c, 2 * sizeof(uint32_t)); // The version, and the clock's number.
	uint64_t wall_ns = cursor_u64(&c), time_ns = cursor_u64(&c);
	if (!c.overrun)
		*offset_ns_out = wall_ns - time_ns;
	return !c.overrun;
}

bool perf_data_next_build_id(struct cursor *entries, struct perf_data_build_id *entry_out)
{
	cursor_u32(entries); // The type.
	uint16_t misc = cursor_u16(entries), size = cursor_u16(entries);
	struct cursor body = cursor_split(entries, size - sizeof(struct perf_event_header));
	cursor_u32(&body); // The pid of a guest.
	const uint8_t *id = cursor_bytes(&body, BUILD_ID_FIELD_SIZE);
	const char *path = cursor_string(&body);
	if (body.overrun)
		return false;

	size_t id_size =
		misc & MISC_BUILD_ID_HAS_SIZE ? id[PERF_DATA_BUILD_ID_SIZE] : PERF_DATA_BUILD_ID_SIZE;
	*entry_out = (struct perf_data_build_id){ path, id, MIN(id_size, PERF_DATA_BUILD_ID_SIZE) };
	return true;
}

static void put_zeroes(struct buffer *out, size_t size)
{
	memset(buffer_grow(out, size), 0, size);
}

/* @return Where it begins, for put_path and end_record. */
static size_t begin_record(struct buffer *out, uint32_t type, uint16_t misc)
{
	buffer_put(out, &(struct perf_event_header){ type, misc, 0 }, sizeof(struct perf_event_header));
	return out->count - sizeof(struct perf_event_header);
}

static void put_path(struct buffer *out, size_t record_at, const char *path)
{
	buffer_puts(out, path);
	put_zeroes(out, sizeof(uint64_t) - (out->count - record_at) % sizeof(uint64_t));
}

static void end_record(struct buffer *out, size_t record_at)
{
	uint16_t size = (uint16_t)(out->count - record_at);
	memcpy(out->items + record_at + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void perf_data_put_build_id(struct buffer *out, const char *path, const uint8_t id[PERF_DATA_BUILD_ID_SIZE])
{
	size_t at = begin_record(out, PERF_DATA_BUILD_ID, PERF_RECORD_MISC_USER | MISC_BUILD_ID_HAS_SIZE);
	buffer_u32(out, UINT32_MAX); // The host, and no guest.
	buffer_put(out, id, PERF_DATA_BUILD_ID_SIZE);
	buffer_u32(out, PERF_DATA_BUILD_ID_SIZE);
	put_path(out, at, path);
	end_record(out, at);
}

static void put_trailer(struct buffer *out, const struct perf_data_event *event, uint32_t pid,
			uint64_t time_ns)
{
	uint64_t id = event->ids.count ? event->ids.items[0] : 0;
	const struct {
		uint64_t field, value;
	} trailer[] = {
		{ PERF_SAMPLE_TID, map_pair(pid, pid) },
		{ PERF_SAMPLE_TIME, time_ns },
		{ PERF_SAMPLE_ID, id },
		{ PERF_SAMPLE_STREAM_ID, id },
		{ PERF_SAMPLE_CPU, 0 },
		{ PERF_SAMPLE_IDENTIFIER, id },
	};
	for (size_t i = 0; i < ARRAY_SIZE(trailer); i++) {
		if (event->attr.sample_id_all && event->attr.sample_type & trailer[i].field)
			buffer_u64(out, trailer[i].value);
	}
}

void perf_data_put_mapping(struct buffer *out, const struct perf_data_header *header,
			   const struct perf_data_mapping *mapping)
{
	size_t at = begin_record(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
	buffer_u32(out, mapping->pid);
	buffer_u32(out, mapping->pid);
	buffer_u64(out, mapping->start);
	buffer_u64(out, mapping->size);
	buffer_u64(out, mapping->file_offset);
	put_zeroes(out, MMAP2_IDENTITY_SIZE);
	buffer_u32(out, PROT_READ | PROT_EXEC);
	buffer_u32(out, MAP_PRIVATE);
	put_path(out, at, mapping->path);
	put_trailer(out, header->events.items, mapping->pid, mapping->time_ns);
	end_record(out, at);
}
