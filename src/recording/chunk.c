#include "recording/chunk.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "base/hash.h"

enum {
	COMPRESSION_LEVEL = 3,
	CHECKED_FIELDS_SIZE = 20,
	READ_SIZE = 64 * 1024,
	MAX_EXPANSION = 1000, // Of the whole file, beyond its first chunk's worth.
};

static uint64_t checksum(const uint8_t *chunk, size_t stored_size)
{
	return hash_bytes(chunk + CHUNK_HEADER_SIZE, stored_size,
			  hash_bytes(chunk + CHUNK_MAGIC_SIZE, CHECKED_FIELDS_SIZE, 0));
}

struct chunk_encoder {
	ZSTD_CCtx *zstd;
	struct buffer compressed;
};

struct chunk_encoder *chunk_encoder_create(void)
{
	struct chunk_encoder *encoder = NEW(struct chunk_encoder);
	encoder->zstd = ZSTD_createCCtx();
	return encoder;
}

void chunk_encoder_destroy(struct chunk_encoder *encoder)
{
	ZSTD_freeCCtx(encoder->zstd);
	buffer_deinit(&encoder->compressed);
	free(encoder);
}

void chunk_put_header(struct buffer *out)
{
	buffer_puts(out, RECORDING_MAGIC);
	buffer_u32(out, RECORDING_VERSION);
	buffer_u32(out, 0);
}

/* Threads that wait give the same samples over and over, and a reader must not take those for a bomb. */
static void pad(struct buffer *compressed, size_t plain_size)
{
	size_t least = plain_size / (MAX_EXPANSION - 1) + 1;
	if (compressed->count >= least)
		return;
	buffer_u32(compressed, ZSTD_MAGIC_SKIPPABLE_START);
	buffer_u32(compressed, (uint32_t)least);
	vec_extend_to(compressed, compressed->count + least);
}

void chunk_put(struct chunk_encoder *encoder, const struct chunk *chunk, struct buffer *out)
{
	struct buffer *compressed = &encoder->compressed;
	vec_reserve(compressed, ZSTD_compressBound(chunk->records.left));
	size_t size = ZSTD_compressCCtx(encoder->zstd, compressed->items, compressed->capacity,
					chunk->records.next, chunk->records.left, COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		abort(); // With that much room, only a lack of memory can fail it.
	compressed->count = size;
	pad(compressed, chunk->records.left);
	size = compressed->count;

	size_t start = out->count;
	buffer_puts(out, CHUNK_MAGIC);
	buffer_u32(out, chunk->recording);
	buffer_u32(out, chunk->kind);
	buffer_u32(out, chunk->first);
	buffer_u32(out, (uint32_t)size);
	buffer_u32(out, (uint32_t)chunk->records.left);
	buffer_u64(out, 0);
	buffer_put(out, compressed->items, size);
	uint64_t sum = htole64(checksum(out->items + start, size));
	memcpy(out->items + start + CHUNK_HEADER_SIZE - sizeof(sum), &sum, sizeof(sum));
}

struct chunk_decoder {
	int fd, read_errno;
	const char *name;
	ZSTD_DCtx *zstd;
	struct buffer input, records;
	size_t at;
	bool at_end, begun, after_end_chunk;
	uint64_t damage_count, read_size, work_size;
};

struct chunk_decoder *chunk_decoder_create(int fd, const char *name)
{
	struct chunk_decoder *decoder = NEW(struct chunk_decoder);
	*decoder = (struct chunk_decoder){ .fd = fd, .name = name, .zstd = ZSTD_createDCtx() };
	return decoder;
}

void chunk_decoder_destroy(struct chunk_decoder *decoder)
{
	ZSTD_freeDCtx(decoder->zstd);
	buffer_deinit(&decoder->input);
	buffer_deinit(&decoder->records);
	free(decoder);
}

uint64_t chunk_damage_count(const struct chunk_decoder *decoder)
{
	return decoder->damage_count;
}

/* The input from the present place on: at least @p size bytes, unless it ends first. */
static struct cursor peek(struct chunk_decoder *decoder, size_t size)
{
	struct buffer *input = &decoder->input;
	while (input->count - decoder->at < size && !decoder->at_end) {
		buffer_drop_front(input, decoder->at);
		decoder->at = 0;
		vec_reserve(input, input->count + READ_SIZE);
		ssize_t got = TEMP_FAILURE_RETRY(
			read(decoder->fd, input->items + input->count, input->capacity - input->count));
		decoder->read_errno = got < 0 ? errno : 0;
		decoder->at_end = got <= 0;
		input->count += (size_t)MAX(got, 0);
		decoder->read_size += (size_t)MAX(got, 0);
	}
	return cursor_over(input->items + decoder->at, input->count - decoder->at);
}

static bool take_magic(struct cursor *c, const char *magic)
{
	return c->left >= strlen(magic) && memcmp(c->next, magic, strlen(magic)) == 0 &&
	       cursor_bytes(c, strlen(magic));
}

enum outcome { FOUND, NOT_HERE, CUT_SHORT };

static enum outcome take_header(struct chunk_decoder *decoder, uint32_t *version_out)
{
	struct cursor c = peek(decoder, RECORDING_HEADER_SIZE);
	if (!take_magic(&c, RECORDING_MAGIC))
		return NOT_HERE;
	*version_out = cursor_u32(&c);
	uint32_t reserved = cursor_u32(&c);
	if (c.overrun)
		return CUT_SHORT;
	if (*version_out == 0 || (*version_out <= RECORDING_VERSION && reserved))
		return NOT_HERE;
	decoder->at += RECORDING_HEADER_SIZE;
	return FOUND;
}

static enum outcome take_chunk(struct chunk_decoder *decoder, struct chunk *chunk)
{
	struct cursor c = peek(decoder, CHUNK_HEADER_SIZE);
	if (c.left < CHUNK_HEADER_SIZE)
		return CUT_SHORT;
	if (!take_magic(&c, CHUNK_MAGIC))
		return NOT_HERE;
	chunk->recording = cursor_u32(&c);
	chunk->kind = cursor_u32(&c);
	chunk->first = cursor_u32(&c);
	uint32_t stored_size = cursor_u32(&c), size = cursor_u32(&c);
	uint64_t sum = cursor_u64(&c);
	if (size > CHUNK_MAX_SIZE || stored_size > ZSTD_compressBound(size))
		return NOT_HERE;

	c = peek(decoder, CHUNK_HEADER_SIZE + stored_size);
	if (c.left < CHUNK_HEADER_SIZE + stored_size)
		return CUT_SHORT;
	decoder->work_size += stored_size;
	if (checksum(c.next, stored_size) != sum)
		return NOT_HERE;
	decoder->work_size += size;
	vec_reserve(&decoder->records, size);
	if (ZSTD_decompressDCtx(decoder->zstd, decoder->records.items, size, c.next + CHUNK_HEADER_SIZE,
				stored_size) != size)
		return NOT_HERE;
	chunk->records = cursor_over(decoder->records.items, size);
	decoder->at += CHUNK_HEADER_SIZE + stored_size;
	return FOUND;
}

/* A damaged header is no reason to refuse the sound chunks behind it. */
static struct error *check_beginning(struct chunk_decoder *decoder)
{
	struct cursor c = peek(decoder, RECORDING_HEADER_SIZE + CHUNK_MAGIC_SIZE);
	if (decoder->read_errno)
		return error_from_errno(decoder->read_errno, "cannot read %s", decoder->name);
	if (c.left < RECORDING_HEADER_SIZE)
		return error_new(ERROR_BAD_INPUT,
				 "%s is too short to be a recording; make one with `jitsight record`",
				 decoder->name);
	struct cursor header = cursor_split(&c, RECORDING_HEADER_SIZE);
	if (!take_magic(&header, RECORDING_MAGIC) && !take_magic(&c, CHUNK_MAGIC))
		return error_new(ERROR_BAD_INPUT,
				 "%s is not a jitsight recording; make one with `jitsight record`",
				 decoder->name);
	decoder->begun = true;
	return NULL;
}

struct error *chunk_next(struct chunk_decoder *decoder, enum chunk_item *item_out, struct chunk *chunk_out)
{
	if (!decoder->begun)
		TRY(check_beginning(decoder));

	bool skipped = false, cut_short = false;
	for (*item_out = ITEM_END; *item_out == ITEM_END && peek(decoder, 1).left;) {
		uint32_t version = 0;
		enum outcome header = take_header(decoder, &version);
		enum outcome outcome = header == NOT_HERE ? take_chunk(decoder, chunk_out) : header;
		if (header == FOUND && version > RECORDING_VERSION)
			return error_new(ERROR_UNSUPPORTED,
					 "%s has format version %u, and this jitsight reads up to %d; "
					 "upgrade jitsight",
					 decoder->name, version, RECORDING_VERSION);
		if (decoder->work_size > CHUNK_MAX_SIZE + decoder->read_size * MAX_EXPANSION)
			return error_new(ERROR_BAD_INPUT,
					 "%s expands to more than %d times its size, which no recording "
					 "does; record again",
					 decoder->name, MAX_EXPANSION);
		if (outcome == FOUND) {
			*item_out = header == FOUND ? ITEM_HEADER : ITEM_CHUNK;
		} else {
			cut_short |= !skipped && outcome == CUT_SHORT;
			skipped = true;
			decoder->at++;
		}
	}

	// A recording that is cut short shows that by lacking its end. After an end, nothing else would.
	decoder->damage_count +=
		skipped && (!cut_short || *item_out == ITEM_CHUNK || decoder->after_end_chunk);
	decoder->after_end_chunk = *item_out == ITEM_CHUNK && chunk_out->kind == CHUNK_END;
	return decoder->read_errno ? error_from_errno(decoder->read_errno, "cannot read %s", decoder->name)
				   : NULL;
}
