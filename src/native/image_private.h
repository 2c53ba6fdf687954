/* What the files of this folder share about an image. */
#pragma once

#include <gelf.h>
#include <pthread.h>

#include "native/image.h"

/* A libelf handle serves one thread at a time, so each part of an image has its own, and its own lock. */
struct elf_file {
	Elf *elf;
	int owned_fd; // -1 if the descriptor is the image's.
};

/* Made on first use, under its lock. */
struct image_part {
	pthread_mutex_t lock;
	bool tried;
	void *data;
	void (*destroy)(void *data);
};

enum image_part_id {
	PART_EXPORTED,
	PART_SYMTAB,
	PART_ANSWERS,
	PART_SEARCHES,
	PART_FUNCTIONS,
	PART_STARTS,
	PART_CFI,
	PART_CODE,
	PART_MEMOS,
	PART_COUNT
};

struct image {
	struct shared shared;
	char *path;
	int fd, root_fd;
	uint8_t *bytes; // In place of a descriptor.
	uint64_t size;
	VEC(struct segment) segments;
	uint64_t entry_vaddr;
	uint64_t eh_frame_hdr_vaddr, eh_frame_hdr_size;
	struct image_part parts[PART_COUNT];
};

/** The part, made by @p load if this is its first use; NULL if that gave NULL. */
void *image_part(struct image *image, enum image_part_id id, void *(*load)(struct image *),
		 void (*destroy)(void *));

/** Borrows @p fd, which may be negative. NULL on failure. */
Elf *elf_of_file(int fd);

/** A new handle, whose elf is NULL on failure. */
struct elf_file image_open_elf(const struct image *image);

/** The separate debug file that belongs to this very build, if one is installed. */
struct elf_file image_open_debug_file(const struct image *image, Elf *elf);

/** The file that @p build_id names under /usr/lib/debug. */
struct elf_file image_open_by_build_id(const struct image *image, const void *build_id, size_t size);

/** The file at @p path in the image's root, if it has that build id. */
struct elf_file image_open_matching(const struct image *image, const char *path, const void *build_id,
				    size_t size);

void elf_file_close(struct elf_file *file);

/** The first section of that name with contents, or NULL. */
Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header_out);

/** Shows @p visit a symbol for each PLT stub. It takes over the name, which is from xmalloc. */
void image_visit_plt(struct image *image, Elf *elf,
		     void (*visit)(void *context, uint64_t elf_vaddr, uint64_t size, char *name),
		     void *context);
