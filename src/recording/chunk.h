/* The outer layer of a recording: its header, and checksummed, compressed chunks. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "recording/format.h"

struct chunk {
	uint32_t recording; // The same in all chunks of one recording.
	uint32_t kind;
	uint32_t first; // The number of its first entry, in the kinds that number theirs.
	struct cursor records;
};

struct chunk_encoder;

struct chunk_encoder *chunk_encoder_create(void);
void chunk_encoder_destroy(struct chunk_encoder *encoder);
void chunk_put_header(struct buffer *out);
void chunk_put(struct chunk_encoder *encoder, const struct chunk *chunk, struct buffer *out);

enum chunk_item { ITEM_END, ITEM_HEADER, ITEM_CHUNK };

struct chunk_decoder;

/** @p fd need not be seekable. Both it and @p name, which is for messages, must outlive the decoder. */
struct chunk_decoder *chunk_decoder_create(int fd, const char *name);
void chunk_decoder_destroy(struct chunk_decoder *decoder);

/** The next sound item; damage is stepped over. A chunk's records are valid until the next call. */
struct error *chunk_next(struct chunk_decoder *decoder, enum chunk_item *item_out, struct chunk *chunk_out);

/** How many stretches of damage have been stepped over. A last chunk that is cut short is not one. */
uint64_t chunk_damage_count(const struct chunk_decoder *decoder);
