/* What a program or library says of the CPython in it, whether or not it exports that, or is stripped. */
#pragma once

#include "native/image.h"

/* The parts of PY_VERSION_HEX. */
enum { PYTHON_MAJOR_SHIFT = 24, PYTHON_MINOR_SHIFT = 16, PYTHON_MICRO_SHIFT = 8 };

/* Of a loop that holds the code of every instruction. */
enum { PYTHON_MIN_LOOP_SIZE = 8 << 10 };

struct python_range {
	uint64_t elf_vaddr, size;
};

/* What is not known is 0. */
struct python_binary {
	uint32_t version;
	bool lacks_micro, is_prerelease;
	uint64_t size_of_type, size_of_code, size_of_frame; // As its type objects state them.
	struct python_range jit_entry;

	// Where a stripped file does not give these, the first process to run it does.
	uint64_t runtime_vaddr;
	struct python_range loop, cold_loop; // The compiler may have moved the loop's rare paths away.
};

/** NULL unless @p image has a CPython. It lives as long as the image. */
struct python_binary *python_binary_of(struct image *image);

/** Such as "3.11.2", for the caller to free, or NULL. */
char *python_version_text(const struct python_binary *binary);

/** Also finds its cold part. */
void python_set_loop(struct python_binary *binary, struct image *image, struct python_range loop);

static inline bool python_range_has(struct python_range range, uint64_t elf_vaddr)
{
	return elf_vaddr - range.elf_vaddr < range.size;
}

static inline bool python_is_in_loop(const struct python_binary *binary, uint64_t elf_vaddr)
{
	return python_range_has(binary->loop, elf_vaddr) || python_range_has(binary->cold_loop, elf_vaddr);
}
