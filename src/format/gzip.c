#include "format/gzip.h"

#include <zlib.h>

enum {
	GZIP_WINDOW_BITS = MAX_WBITS + 16, // Adding 16 is how zlib is asked for a gzip header.
	MEMORY_LEVEL = 8,
	STEP_SIZE = 1 << 16, // zlib counts in 32 bits, so both ends go in steps.
};

struct error *gzip_compress(const struct buffer *input, struct buffer *out)
{
	z_stream stream = { .next_in = input->items };
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
				  Z_DEFAULT_STRATEGY);
	while (status == Z_OK) {
		size_t left = input->count - stream.total_in;
		stream.avail_in = MIN(left, STEP_SIZE);
		stream.next_out = buffer_grow(out, STEP_SIZE);
		stream.avail_out = STEP_SIZE;
		status = deflate(&stream, left > STEP_SIZE ? Z_NO_FLUSH : Z_FINISH);
		out->count -= stream.avail_out;
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END ? NULL : error_new(ERROR_SYSTEM, "cannot compress: %s", zError(status));
}
