/*
 * Packs generated functions into one ELF file, each with its symbol, lines and unwind data.
 *
 * They lie one after another, whatever addresses they ran at, and a function's ELF address is its offset
 * in the file. Code goes to the file as it comes; only the tables are held in memory.
 */
#pragma once

#include <stdint.h>

#include "base/macros.h"

enum { ELF_PACK_BUILD_ID_SIZE = 20 };

/* Runs from its offset up to the next one's. */
struct elf_line {
	uint32_t offset;
	uint32_t line; // 0 if unknown.
	const char *file;
};

struct elf_function {
	const char *name;
	uint64_t remote_addr; // Where it ran.
	uint32_t size;
	const uint8_t *bytes; // NULL leaves a hole in the file.
	const struct elf_line *lines; // By offset.
	size_t line_count;

	// Untrusted .eh_frame data, and the remote address that its relative pointers assume.
	const uint8_t *eh_frame;
	size_t eh_frame_size;
	uint64_t eh_frame_addr;
};

struct elf_pack;

/** @param fd An empty, seekable file; borrowed. */
struct elf_pack *elf_pack_create(int fd, uint16_t machine);
void elf_pack_destroy(struct elf_pack *pack);
DEFINE_SCOPED(elf_pack);

/** @return The function's offset. A failure shows at the end. */
uint64_t elf_pack_add(struct elf_pack *pack, const struct elf_function *function);

/** The build id is a hash of the contents. @return 0 or a negative errno. */
int elf_pack_finish(struct elf_pack *pack, uint8_t build_id_out[ELF_PACK_BUILD_ID_SIZE]);
