#include "format/zip.h"

#define ZLIB_CONST
#include <zlib.h>

enum { FILE_MAGIC = 0x04034b50, DIRECTORY_MAGIC = 0x02014b50, END_MAGIC = 0x06054b50 };
enum { END_SIZE = 22, MAX_COMMENT_SIZE = UINT16_MAX };
enum { METHOD_STORED = 0, METHOD_DEFLATED = 8 };

static struct cursor from_offset(struct cursor archive, size_t offset)
{
	cursor_bytes(&archive, offset);
	return archive;
}

bool zip_directory(struct cursor archive, struct cursor *directory_out)
{
	// The record that ends an archive may be followed by a comment.
	for (size_t back = END_SIZE; back <= MIN(archive.left, END_SIZE + MAX_COMMENT_SIZE); back++) {
		struct cursor end = from_offset(archive, archive.left - back);
		if (cursor_u32(&end) != END_MAGIC)
			continue;
		cursor_bytes(&end, 4 * sizeof(uint16_t)); // Disks, and counts that may have overflowed.
		uint32_t size = cursor_u32(&end);
		struct cursor rest = from_offset(archive, cursor_u32(&end));
		*directory_out = cursor_split(&rest, size);
		if (!rest.overrun)
			return true;
	}
	return false;
}

bool zip_next(struct cursor *directory, struct zip_entry *entry_out)
{
	if (cursor_u32(directory) != DIRECTORY_MAGIC)
		return false;
	cursor_bytes(directory, 3 * sizeof(uint16_t)); // Versions and flags.
	entry_out->method = cursor_u16(directory);
	cursor_bytes(directory, 2 * sizeof(uint32_t)); // Time and checksum.
	entry_out->stored_size = cursor_u32(directory);
	entry_out->size = cursor_u32(directory);
	size_t name_size = cursor_u16(directory), extra_size = cursor_u16(directory);
	size_t comment_size = cursor_u16(directory);
	cursor_bytes(directory, 2 * sizeof(uint32_t)); // Disk and attributes.
	entry_out->header_offset = cursor_u32(directory);
	entry_out->name = cursor_split(directory, name_size);
	cursor_bytes(directory, extra_size + comment_size);
	return !directory->overrun;
}

static bool inflate_whole(struct cursor stored, uint8_t *bytes, uint32_t size)
{
	z_stream stream = {
		.next_in = stored.next, .avail_in = (uInt)stored.left, .next_out = bytes, .avail_out = size
	};
	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return false;
	bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
	inflateEnd(&stream);
	return whole;
}

bool zip_extract(struct cursor archive, const struct zip_entry *entry, struct buffer *out)
{
	enum { REPEATED_FIELDS_SIZE = 22 };

	struct cursor file = from_offset(archive, entry->header_offset);
	uint32_t magic = cursor_u32(&file);
	cursor_bytes(&file, REPEATED_FIELDS_SIZE);
	size_t name_size = cursor_u16(&file), extra_size = cursor_u16(&file);
	cursor_bytes(&file, name_size + extra_size);
	struct cursor stored = cursor_split(&file, entry->stored_size);
	if (magic != FILE_MAGIC || file.overrun)
		return false;

	if (entry->method == METHOD_STORED && stored.left == entry->size) {
		buffer_put(out, stored.next, stored.left);
		return true;
	}
	if (entry->method != METHOD_DEFLATED)
		return false;
	bool whole = inflate_whole(stored, buffer_grow(out, entry->size), entry->size);
	out->count -= whole ? 0 : entry->size;
	return whole;
}
