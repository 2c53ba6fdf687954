/* The DWARF sections of a packed ELF file. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "format/elf_pack.h"

/* Each function with lines is a compilation unit, so that a reader parses only the one it wants. */
struct debug_sections {
	struct buffer abbrev, info, line, aranges;
};

void debug_sections_add(struct debug_sections *debug, const struct elf_function *function,
			uint64_t elf_vaddr);
void debug_sections_deinit(struct debug_sections *debug);

struct unwind_entry {
	uint32_t elf_vaddr; // Of the code that it describes.
	uint32_t offset; // In the section.
};

struct unwind_sections {
	struct buffer eh_frame, eh_frame_hdr;
	struct intern_table cies; // Each distinct one is written once.
	VEC(uint32_t) cie_offsets;
	VEC(struct unwind_entry) entries;
};

/** Copies the entries that describe @p function, and points them at its place in the file. */
void unwind_sections_add(struct unwind_sections *unwind, const struct elf_function *function,
			 uint64_t elf_vaddr);

/** Fills in the relative pointers, for .eh_frame at @p elf_vaddr and .eh_frame_hdr right after it. */
void unwind_sections_finish(struct unwind_sections *unwind, uint64_t elf_vaddr);
void unwind_sections_deinit(struct unwind_sections *unwind);

/* DWARF's entries begin with their length: note where one begins, and end it when it is whole. */
static inline size_t dwarf_begin_length(struct buffer *out)
{
	buffer_u32(out, 0);
	return out->count;
}

static inline void dwarf_set_u32(struct buffer *out, size_t at, uint32_t value)
{
	memcpy(out->items + at, &(uint32_t){ htole32(value) }, sizeof(value));
}

static inline void dwarf_end_length(struct buffer *out, size_t begin)
{
	dwarf_set_u32(out, begin - sizeof(uint32_t), (uint32_t)(out->count - begin));
}

static inline void dwarf_put_signed(struct buffer *out, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		buffer_u8(out, (uint8_t)value | 0x80);
	buffer_u8(out, value & 0x7f);
}

static inline void dwarf_put_string(struct buffer *out, const char *text)
{
	buffer_put(out, text, strlen(text) + 1);
}
