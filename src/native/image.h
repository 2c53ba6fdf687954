/*
 * An ELF file that a process has mapped, or an ELF object in memory such as the vDSO. Everything beyond
 * its headers is read on first use. Any thread may call these functions.
 */
#pragma once

#include "base/buffer.h"
#include "base/shared.h"
#include "code/code.h"

#define IMAGE_VDSO_NAME "vdso"

struct image;

struct segment {
	uint64_t vaddr, file_offset, file_size, memory_size;
	bool executable;
};

struct symbol {
	uint64_t elf_vaddr, size;
	const char *name; // Mangled; lives as long as the image.
	uint8_t type; // Such as STT_FUNC. Only image_visit_symbols and image_find_symbol give it.
};

/**
 * @param fd The file, which the image takes over, even on failure.
 * @param root_fd Where the process's "/" is, for finding debug files; borrowed, and may be -1.
 * @return NULL if it is no ELF file of this CPU.
 */
struct image *image_from_file(int fd, const char *path, int root_fd);

/** Takes @p bytes, from xmalloc, over even on failure. */
struct image *image_from_memory(void *bytes, size_t size, const char *name);

struct image *image_hold(struct image *image);
void image_drop(struct image *image);
DEFINE_SCOPED_WITH(image, image_drop);

bool image_has_one_holder(const struct image *image);
uint64_t image_serial(const struct image *image);
uint64_t image_entry(const struct image *image);
const char *image_path(const struct image *image);

/** Those that are loaded. They live as long as the image. */
const struct segment *image_segments(const struct image *image, size_t *count_out);

/** The ELF address that is loaded from @p file_offset. False if no segment holds that. */
bool image_vaddr_of_offset(const struct image *image, uint64_t file_offset, uint64_t *elf_vaddr_out);

/** One that has contents. Stripping keeps it, but a file that was rebuilt from memory has none. */
bool image_find_section(const struct image *image, const char *name, struct segment *section_out);

/** What @p compute gave when it was first called for this image: NULL, or a block that the image frees. */
void *image_memo(struct image *image, void *(*compute)(struct image *image));

/** Reads what the file loads at @p elf_vaddr; .bss reads as zeroes. */
bool image_read(const struct image *image, uint64_t elf_vaddr, void *bytes, size_t size);

/**
 * Calls @p visit for each defined symbol whose name starts with @p prefix, until it returns false. Only
 * with @p unexported does that include .symtab, which can be large.
 */
void image_visit_symbols(struct image *image, const char *prefix, bool unexported,
			 bool (*visit)(void *context, const struct symbol *symbol), void *context);

/** Finds a function or a variable by its exact name. */
bool image_find_symbol(struct image *image, const char *name, bool unexported, struct symbol *symbol_out);

/** Where its constants first have these bytes, at or after the ELF address @p from. The answer is kept. */
bool image_find_bytes(struct image *image, uint64_t from, const void *bytes, size_t size,
		      uint64_t *elf_vaddr_out);

/** Whether it takes that symbol from another file. */
bool image_imports(struct image *image, const char *name);

/** The function that holds @p elf_vaddr, PLT stubs included. The first call sorts all symbols. */
bool image_symbol_at(struct image *image, uint64_t elf_vaddr, struct symbol *symbol_out);

/**
 * The function around @p elf_vaddr, if .eh_frame_hdr lists it. It gives functions their extent where symbols
 * do not.
 */
bool image_function_bounds(struct image *image, uint64_t elf_vaddr, uint64_t *start_out, uint64_t *end_out);

/** The same by the instructions alone, in code that keeps frame pointers. */
bool image_guess_bounds(struct image *image, uint64_t elf_vaddr, uint64_t *start_out, uint64_t *end_out);

/** The name to show for a symbol, for the caller to free: demangled, without parameters or clone suffix. */
char *symbol_display_name(const char *mangled);
