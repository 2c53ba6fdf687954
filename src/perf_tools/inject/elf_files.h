/* The ELF files that inject writes, and where in them each code version lies. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "perf_tools/code_list.h"

struct pack {
	char *path; // Absolute.
	uint8_t build_id[ELF_PACK_BUILD_ID_SIZE];
	size_t function_count;
};

struct packs {
	char *folder;
	int folder_fd;
	VEC(struct pack) files;
	struct map place_by_serial;
};

struct error *packs_init(struct packs *packs, const char *folder);
void packs_deinit(struct packs *packs);

/** Writes those of @p codes that no file holds yet into a new one, if there are any. */
struct error *packs_write(struct packs *packs, pid_t pid, uint16_t machine, const struct code_list *codes);

/** The code must be in one of the files. */
const char *packs_locate(const struct packs *packs, const struct code *code, uint64_t *file_offset_out);
