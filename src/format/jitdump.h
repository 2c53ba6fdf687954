/* The jitdump format, from bytes to structs. Pointers in a record point into the input. */
#pragma once

#include "base/cursor.h"
#include "format/jitdump_extension.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_HEADER_SIZE = 40,
	JITDUMP_RECORD_HEADER_SIZE = 16,
	JITDUMP_MAX_RECORD_SIZE = 64 << 20,
	JITDUMP_FLAG_ARCH_TIMESTAMP = 1, // Stamps are in the CPU's counter.
};

enum jitdump_type {
	JITDUMP_LOAD,
	JITDUMP_MOVE,
	JITDUMP_DEBUG_INFO,
	JITDUMP_CLOSE,
	JITDUMP_UNWINDING_INFO,

	// libjitsight's records, which in the file pass for those above.
	JITDUMP_EXTENSION = 1 << 16,
	JITDUMP_UNFINISHED, // Room for records that a thread is still writing, or was when it died.
};

enum jitdump_status {
	JITDUMP_OK,
	JITDUMP_PARTIAL, // More bytes are needed; none were consumed.
	JITDUMP_BAD_BODY, // The record was stepped over; its type, size and stamp hold.
	JITDUMP_BAD_FRAMING, // No record begins here; none was consumed. See jitdump_resynchronize.
};

struct jitdump_header {
	uint32_t version, size, machine, pad, pid;
	uint64_t stamp, flags;
};

/* What a load record has no room for. */
struct jitdump_details {
	uint64_t late_ns, eh_frame_address;
	uint32_t flags, tier, line, inline_count;
	const char *tier_name, *file;
	struct cursor line_calls; // A u32 for each entry of the line table: the inlined call that it is in.
	struct cursor inlines; // For jitdump_next_inline.
};

struct jitdump_inline {
	uint32_t caller, call_line, line;
	const char *name, *file;
};

struct jitdump_record {
	uint32_t type, size;
	uint64_t stamp;
	struct cursor body; // All that follows the record's header.
	union {
		struct jitdump_load {
			uint32_t pid, tid;
			uint64_t vma, address, size, index;
			const char *name;
			const uint8_t *bytes; // NULL if the producer left them out.
		} load;
		struct jitdump_move {
			uint32_t pid, tid;
			uint64_t vma, from, to, size, index;
		} move;
		struct jitdump_debug_info {
			uint64_t address, count;
			struct cursor lines; // For jitdump_next_line.
		} debug_info;
		struct jitdump_unwinding_info {
			const uint8_t *eh_frame;
			uint64_t eh_frame_size, header_size, mapped_size;
		} unwinding_info;
		struct jitdump_extension {
			uint32_t kind; // One that is not known has only the members of the next line.
			uint64_t address, jit_id;
			uint32_t stop_error;
			struct jitdump_details details;
		} extension;
	};
};

struct jitdump_line {
	uint64_t address;
	uint32_t line, discriminator;
	const char *file;
};

/** Sets the byte order of @p input, which the records then need. BAD_FRAMING means that it is no jitdump. */
enum jitdump_status jitdump_read_header(struct cursor *input, struct jitdump_header *header_out);

/** A record of an unknown type is OK, and has only its body. */
enum jitdump_status jitdump_next(struct cursor *input, struct jitdump_record *record_out);

/**
 * Skips at least one byte, up to the next thing that can only be a load record.
 * @return False if there is none yet; @p input is then left where the search can go on.
 */
bool jitdump_resynchronize(struct cursor *input);

/** Call with line_out->file as the last call left it, or NULL: a line can refer to the file before. */
bool jitdump_next_line(struct cursor *lines, struct jitdump_line *line_out);

/** For the body of an extension record that was copied and kept; jitdump_next does this itself. */
bool jitdump_read_extension(struct cursor body, struct jitdump_extension *extension_out);
bool jitdump_next_inline(struct cursor *inlines, struct jitdump_inline *inline_out);

/** Whether libjitsight wrote the file, which then is filled in place and may end in zeroes. */
static inline bool jitdump_is_preallocated(const struct jitdump_header *header)
{
	return header->pad == JITDUMP_EXTENSION_MAGIC;
}
