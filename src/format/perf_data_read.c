#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "format/perf_data.h"

enum {
	READ_SIZE = 256 * 1024,
	MAX_EVENTS = 1 << 16,
	MAX_PARTS = 8192, // One for each CPU.
	MAX_HEADER_BYTES = 1 << 30,
	FREE_UNPACKED_BYTES = 64 << 20,
	MAX_EXPANSION = 10000, // Beyond those. Stack copies that repeat reach about 2,000.
};

#define MAX_TRAILING_BYTES (UINT64_C(4) << 30) // An AUX buffer's size has 32 bits.
#define FIRST_PART "data"
#define USED_THE_REST "; what comes before is used"

/* Bytes that have been read and not yet taken. */
struct read_ahead {
	struct buffer bytes;
	size_t taken;
};

struct perf_data_reader {
	int fd;
	int own_fd; // A file of a folder, or a copy of the file form that came through a pipe; or -1.
	const char *name;
	VEC(struct perf_data_reader *) parts;
	struct perf_data_header header;
	uint64_t file_size, header_bytes;

	struct read_ahead stored;
	uint64_t offset, end; // Of the next read, and of the records. Without a known end, UINT64_MAX.
	bool ended;
	char *damage;

	// One zstd stream runs through all the compressed records, and an inner record can span two of them.
	ZSTD_DStream *zstd;
	struct perf_data_record *packed; // The one being unpacked.
	ZSTD_inBuffer packed_left;
	struct read_ahead unpacked;
	uint64_t unpacked_bytes;
};

static bool begins_as_magic(const void *bytes, size_t size)
{
	return memcmp(bytes, PERF_DATA_MAGIC, size) == 0 || memcmp(bytes, PERF_DATA_SWAPPED_MAGIC, size) == 0;
}

static int open_part(int folder_fd, const char *name)
{
	return openat(folder_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool perf_data_sniff(int fd)
{
	AUTO_FD first_part = open_part(fd, FIRST_PART);
	fd = first_part >= 0 ? first_part : fd;
	char bytes[PERF_DATA_MAGIC_SIZE];
	ssize_t size = pread(fd, bytes, sizeof(bytes), 0);
	if (size < 0)
		size = recv(fd, bytes, sizeof(bytes), MSG_PEEK);

	int copy[2];
	if (size < 0 && pipe2(copy, O_CLOEXEC) == 0) {
		size = TEMP_FAILURE_RETRY(tee(fd, copy[1], sizeof(bytes), 0));
		size = size > 0 ? read(copy[0], bytes, (size_t)size) : size;
		close(copy[0]);
		close(copy[1]);
	}
	return size > 0 && begins_as_magic(bytes, (size_t)size);
}

/* The first damage is the cause of any other. */
PRINTF(2, 3) static void note_damage(struct perf_data_reader *reader, const char *format, ...)
{
	if (reader->damage)
		return;
	va_list args;
	va_start(args, format);
	AUTO_FREE char *what = xvasprintf(format, args);
	va_end(args);
	reader->damage = xasprintf("%s %s", reader->name, what);
}

static struct cursor window_cursor(const struct read_ahead *window)
{
	size_t left = window->bytes.count - window->taken;
	return cursor_over(left ? window->bytes.items + window->taken : NULL, left);
}

/* @return Room for READ_SIZE bytes, which do not count yet. */
static uint8_t *window_make_room(struct read_ahead *window)
{
	if (window->taken)
		buffer_drop_front(&window->bytes, window->taken);
	window->taken = 0;
	vec_reserve(&window->bytes, window->bytes.count + READ_SIZE);
	return window->bytes.items + window->bytes.count;
}

static bool read_more(struct perf_data_reader *reader)
{
	uint8_t *room = window_make_room(&reader->stored);
	size_t size = MIN(READ_SIZE, reader->end - reader->offset);
	ssize_t got = TEMP_FAILURE_RETRY(reader->header.piped
						 ? read(reader->fd, room, size)
						 : pread(reader->fd, room, size, (off_t)reader->offset));
	if (got < 0)
		note_damage(reader, "could not be read to its end: %s" USED_THE_REST, strerror(errno));
	if (got <= 0)
		return false;
	reader->stored.bytes.count += (size_t)got;
	reader->offset += (size_t)got;
	return true;
}

static bool read_section(struct perf_data_reader *reader, struct perf_data_section section,
			 struct buffer *out)
{
	if (section.offset > reader->file_size || section.size > reader->file_size - section.offset ||
	    section.size > MAX_HEADER_BYTES - reader->header_bytes)
		return false;
	reader->header_bytes += section.size;
	return fd_read_at(reader->fd, buffer_grow(out, section.size), section.size, section.offset) ==
	       section.size;
}

static struct perf_data_section next_section(struct cursor *c)
{
	uint64_t offset = cursor_u64(c);
	return (struct perf_data_section){ offset, cursor_u64(c) };
}

static bool read_events(struct perf_data_reader *reader, const struct perf_data_prologue *prologue)
{
	AUTO_BUFFER table = { 0 };
	if (prologue->event_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_data_section) ||
	    prologue->events.size / prologue->event_size > MAX_EVENTS ||
	    !read_section(reader, prologue->events, &table))
		return false;

	for (struct cursor c = buffer_cursor(&table); c.left >= prologue->event_size;) {
		struct cursor attr =
			cursor_split(&c, prologue->event_size - sizeof(struct perf_data_section));
		AUTO_BUFFER ids = { 0 };
		if (!read_section(reader, next_section(&c), &ids))
			return false;
		perf_data_add_event(&reader->header, attr, buffer_cursor(&ids));
	}
	return reader->header.events.count > 0;
}

/* Their table follows the records, with a row for each bit that is set. */
static void read_features(struct perf_data_reader *reader, const struct perf_data_prologue *prologue)
{
	uint64_t row_offset = reader->end;
	for (unsigned i = 0; i < PERF_FEATURE_COUNT; i++) {
		if (!(prologue->features[i / 64] >> i % 64 & 1))
			continue;
		struct perf_data_feature *feature = &reader->header.features[i];
		struct perf_data_section row;
		feature->present = fd_read_at(reader->fd, &row, sizeof(row), row_offset) == sizeof(row) &&
				   read_section(reader, row, &feature->bytes);
		row_offset += sizeof(row);
		if (!feature->present)
			note_damage(reader,
				    "was cut short in its closing sections; its records are whole, and used");
	}
}

static struct error *copy_pipe_to_file(struct perf_data_reader *reader)
{
	if (reader->own_fd >= 0)
		return error_new(ERROR_BAD_INPUT, "%s/" FIRST_PART " is not a regular file; record it again",
				 reader->name);
	TRY(scratch_file_open(NULL, &reader->own_fd));
	reader->header.piped = true;
	do {
		int status =
			fd_write_all(reader->own_fd, reader->stored.bytes.items, reader->stored.bytes.count);
		if (status < 0)
			return error_from_errno(-status, "cannot keep a temporary copy of %s", reader->name);
		reader->stored.bytes.count = 0;
	} while (read_more(reader));
	reader->fd = reader->own_fd;
	return NULL;
}

static struct error *open_file_form(struct perf_data_reader *reader)
{
	struct stat status;
	if (fstat(reader->fd, &status) < 0 || !S_ISREG(status.st_mode))
		TRY(copy_pipe_to_file(reader));
	reader->header.piped = false;
	reader->stored.bytes.count = 0;
	reader->file_size = (uint64_t)MAX(lseek(reader->fd, 0, SEEK_END), 0);

	struct perf_data_prologue prologue;
	if (fd_read_at(reader->fd, &prologue, sizeof(prologue), 0) < sizeof(prologue) ||
	    !read_events(reader, &prologue) || prologue.records.offset > reader->file_size)
		return error_new(ERROR_BAD_INPUT, "%s is cut short or damaged in its header; record it again",
				 reader->name);

	reader->offset = prologue.records.offset;
	if (!prologue.records.size) {
		note_damage(reader, "was cut short: perf record was killed, or is still running; "
				    "its whole records are used");
	} else if (prologue.records.size > reader->file_size - reader->offset) {
		note_damage(reader,
			    "was cut short: %" PRIu64 " of %" PRIu64 " bytes of records are there, and used",
			    reader->file_size - reader->offset, (uint64_t)prologue.records.size);
	} else {
		reader->end = reader->offset + prologue.records.size;
		read_features(reader, &prologue);
	}
	return NULL;
}

/* @param folder_fd -1 if the input is not a folder. */
static struct error *open_parts(struct perf_data_reader *reader, int folder_fd)
{
	struct perf_data_feature *layout = &reader->header.features[PERF_FEATURE_DIRECTORY];
	if (layout->present && folder_fd < 0)
		return error_new(ERROR_BAD_INPUT,
				 "%s is one part of a recording made with --threads; name its folder",
				 reader->name);
	layout->present = false; // What is written from here is one file.

	while (folder_fd >= 0) {
		AUTO_FREE char *name = xasprintf(FIRST_PART ".%zu", reader->parts.count);
		int fd = open_part(folder_fd, name);
		if (fd < 0 && errno == ENOENT)
			break;
		if (fd < 0)
			return error_from_errno(errno, "cannot open %s/%s", reader->name, name);
		struct perf_data_reader *part = NEW(struct perf_data_reader);
		*part = (struct perf_data_reader){ fd, fd, reader->name, .end = UINT64_MAX };
		vec_push(&reader->parts, part);
		if (reader->parts.count > MAX_PARTS)
			return error_new(ERROR_BAD_INPUT, "%s has more than %d parts; record it again",
					 reader->name, MAX_PARTS);
	}
	return NULL;
}

struct error *perf_data_open(int fd, const char *name, struct perf_data_reader **reader_out)
{
	SCOPED(perf_data_reader) reader = NEW(struct perf_data_reader);
	int first_part = open_part(fd, FIRST_PART);
	*reader = (struct perf_data_reader){ first_part >= 0 ? first_part : fd, first_part, name,
					     .header.piped = true, .end = UINT64_MAX };
	while (reader->stored.bytes.count < PERF_DATA_PIPE_HEADER_SIZE && read_more(reader))
		continue;

	struct cursor c = window_cursor(&reader->stored);
	const uint8_t *magic = cursor_bytes(&c, PERF_DATA_MAGIC_SIZE);
	if (!magic || !begins_as_magic(magic, PERF_DATA_MAGIC_SIZE))
		return error_new(ERROR_BAD_INPUT, "%s is %s; name a file that perf record wrote", name,
				 reader->stored.bytes.count ? "not a perf.data file" : "empty");
	if (memcmp(magic, PERF_DATA_MAGIC, PERF_DATA_MAGIC_SIZE) != 0)
		return error_new(ERROR_UNSUPPORTED,
				 "%s was recorded on a big-endian machine; read it with perf", name);

	if (cursor_u64(&c) == PERF_DATA_PIPE_HEADER_SIZE)
		reader->stored.taken = PERF_DATA_PIPE_HEADER_SIZE;
	else
		TRY(open_file_form(reader) ?: open_parts(reader, first_part >= 0 ? fd : -1));
	*reader_out = TAKE(reader);
	return NULL;
}

void perf_data_reader_destroy(struct perf_data_reader *reader)
{
	vec_for_each(part, &reader->parts)
		perf_data_reader_destroy(*part);
	vec_free(&reader->parts);
	fd_close(&reader->own_fd);
	perf_data_header_deinit(&reader->header);
	buffer_deinit(&reader->stored.bytes);
	buffer_deinit(&reader->unpacked.bytes);
	ZSTD_freeDStream(reader->zstd);
	free(reader->packed);
	free(reader->damage);
	free(reader);
}

struct perf_data_header *perf_data_header(struct perf_data_reader *reader)
{
	return &reader->header;
}

struct perf_data_reader *perf_data_part(const struct perf_data_reader *reader, size_t index)
{
	return index < reader->parts.count ? reader->parts.items[index] : NULL;
}

const char *perf_data_damage(const struct perf_data_reader *reader)
{
	const char *damage = reader->damage;
	vec_for_each(part, &reader->parts)
		damage = damage ?: (*part)->damage;
	return damage;
}

/* @return NULL if the window holds no whole record, or if the reader has come to damage. */
static struct perf_data_record *take_record(struct perf_data_reader *reader, struct read_ahead *window)
{
	struct cursor c = window_cursor(window), whole = c;
	uint32_t type = cursor_u32(&c);
	cursor_u16(&c);
	uint64_t size = cursor_u16(&c);
	uint64_t trailing = type == PERF_DATA_AUXTRACE	     ? cursor_u64(&c)
			    : type == PERF_DATA_TRACING_DATA ? cursor_u32(&c)
							     : 0;
	if (c.overrun)
		return NULL;
	// perf compresses no record that has data behind it.
	if (size < whole.left - c.left || trailing > (window == &reader->stored ? MAX_TRAILING_BYTES : 0)) {
		note_damage(reader, "has a record of an impossible size near byte %" PRIu64 USED_THE_REST,
			    reader->offset - window_cursor(&reader->stored).left);
		reader->ended = true;
		return NULL;
	}

	size += trailing;
	const uint8_t *bytes = cursor_bytes(&whole, size);
	if (!bytes)
		return NULL;
	window->taken += size;
	struct perf_data_record *record = xmalloc(offsetof(struct perf_data_record, header) + size);
	record->size = size;
	memcpy((char *)record + offsetof(struct perf_data_record, header), bytes, size);
	return record;
}

static void begin_unpacking(struct perf_data_reader *reader, struct perf_data_record *record)
{
	struct cursor body = perf_data_record_body(record);
	if (record->header.type == PERF_DATA_COMPRESSED_ALIGNED)
		body = cursor_split(&body, cursor_u64(&body));
	reader->zstd = reader->zstd ?: ZSTD_createDStream();
	reader->packed = record;
	reader->packed_left = (ZSTD_inBuffer){ body.next, body.left, 0 };
}

static void unpack_more(struct perf_data_reader *reader)
{
	ZSTD_outBuffer room = { window_make_room(&reader->unpacked), READ_SIZE, 0 };
	size_t status = ZSTD_decompressStream(reader->zstd, &room, &reader->packed_left);
	if (ZSTD_isError(status)) {
		note_damage(reader, "has a compressed record that cannot be unpacked (%s)" USED_THE_REST,
			    ZSTD_getErrorName(status));
		reader->ended = true;
	}
	reader->unpacked.bytes.count += room.pos;
	reader->unpacked_bytes += room.pos;
	if (reader->unpacked_bytes > FREE_UNPACKED_BYTES + reader->offset * MAX_EXPANSION) {
		note_damage(reader, "expands to more than %d times its size" USED_THE_REST, MAX_EXPANSION);
		reader->ended = true;
	}
	if (reader->packed_left.pos == reader->packed_left.size && room.pos < room.size)
		free(TAKE(reader->packed));
}

static void read_more_or_end(struct perf_data_reader *reader)
{
	if (reader->ended || read_more(reader))
		return;
	reader->ended = true;
	if (window_cursor(&reader->stored).left || window_cursor(&reader->unpacked).left)
		note_damage(reader, "was cut short in the middle of a record" USED_THE_REST);
}

struct perf_data_record *perf_data_next(struct perf_data_reader *reader)
{
	while (!reader->ended) {
		struct perf_data_record *record = take_record(reader, &reader->unpacked);
		if (record)
			return record;
		if (reader->packed) {
			unpack_more(reader);
			continue;
		}

		record = take_record(reader, &reader->stored);
		if (!record) {
			read_more_or_end(reader);
		} else if (record->header.type == PERF_DATA_COMPRESSED ||
			   record->header.type == PERF_DATA_COMPRESSED_ALIGNED) {
			begin_unpacking(reader, record);
		} else {
			if (reader->header.piped && reader->header.events.count < MAX_EVENTS)
				perf_data_absorb(&reader->header, record);
			return record;
		}
	}
	return NULL;
}
