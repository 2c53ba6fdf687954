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

#define ELF_NO_CALL UINT32_MAX

/* A call that was inlined. */
struct elf_call {
	const char *callee;
	const char *file; // With the line, where the call is.
	uint32_t line;
	uint32_t outer; // An earlier call, or ELF_NO_CALL.
};

/* Runs from its offset up to the next one's. */
struct elf_line {
	uint32_t offset;
	uint32_t line; // 0 if unknown.
	const char *file;
	uint32_t call; // The innermost that it is in, or ELF_NO_CALL.
};

struct elf_function {
	const char *name;
	uint64_t remote_addr; // Where it ran.
	uint32_t size;
	const uint8_t *bytes; // NULL leaves a hole in the file.
	const struct elf_line *lines; // By offset, and all inside the function.
	size_t line_count;
	const struct elf_call *calls;
	size_t call_count;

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
