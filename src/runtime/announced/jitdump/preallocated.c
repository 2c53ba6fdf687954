#include "runtime/announced/jitdump/preallocated.h"

#include "base/clock.h"
#include "base/file.h"
#include "format/jitdump.h"

enum { READ_SIZE = 32 * 1024 };

/* The size of the record at @p c, or 0 if it is not there to be read yet. */
static size_t settled_size(struct cursor c, bool last)
{
	uint32_t type = cursor_u32(&c), size = cursor_u32(&c);
	if (c.overrun || (type == 0 && size == 0) || (type == JITDUMP_CLOSE && !last))
		return 0;
	// Damage is passed on, for the parser to report and find its way through.
	return size >= JITDUMP_RECORD_HEADER_SIZE && size <= JITDUMP_MAX_RECORD_SIZE
		       ? size
		       : JITDUMP_RECORD_HEADER_SIZE;
}

/* Reads into the room after what is unparsed. */
static struct cursor peek(struct tail_file *file, size_t size, bool big_endian)
{
	vec_reserve(&file->unparsed, file->unparsed.count + size);
	uint8_t *room = file->unparsed.items + file->unparsed.count;
	return (struct cursor){ room, fd_read_at(file->fd, room, size, file->offset),
				.big_endian = big_endian };
}

enum tail_file_result preallocated_read(struct tail_file *file, bool big_endian, bool last)
{
	size_t extent = settled_size(peek(file, JITDUMP_RECORD_HEADER_SIZE, big_endian), last);
	if (!extent) {
		file->looked_ns = clock_now_ns();
		return TAIL_NOTHING;
	}

	struct cursor ahead = peek(file, READ_SIZE, big_endian);
	for (size_t size = extent; cursor_bytes(&ahead, size) && (size = settled_size(ahead, last));)
		extent += size;

	// A copy need not run from front to back, so the one that showed a record to be finished may not hold
	// all of it. A second one does.
	size_t got = peek(file, extent, big_endian).left;
	tail_file_date_read(file);
	file->unparsed.count += got;
	file->offset += got;
	return got ? TAIL_MORE : TAIL_NOTHING;
}
