/* The ELF files that inject writes, and where in them each code version lies. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "perf_tools/code_list.h"

struct packed_elf {
	char *path; // Absolute.
	uint8_t build_id[ELF_PACK_BUILD_ID_SIZE];
	size_t function_count;
};

struct elf_files {
	char *folder;
	int folder_fd;
	VEC(struct packed_elf) files;
	struct map place_by_serial;
};

struct error *elf_files_init(struct elf_files *elf_files, const char *folder);
void elf_files_deinit(struct elf_files *elf_files);

/** Writes those of @p codes that no file holds yet into a new one, if there are any. */
struct error *elf_files_write(struct elf_files *elf_files, pid_t pid, uint16_t machine,
			      const struct code_list *codes);

/** The code must be in one of the files. */
const char *elf_files_locate(const struct elf_files *elf_files, const struct code *code,
			     uint64_t *file_offset_out);
