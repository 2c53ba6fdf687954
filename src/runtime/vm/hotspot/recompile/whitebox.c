#include "runtime/vm/hotspot/recompile/whitebox.h"

#include <elf.h>
#include <string.h>

#include "base/vec.h"

enum { MAX_SEGMENTS = 32, MAX_SEGMENT_SIZE = 128 << 20, MAX_NAME = 64 };

/* A JNINativeMethod: a row of the table that the JVM would register. */
struct native_method {
	uint64_t name_addr, signature_addr, function_addr;
};

static uint64_t find_text(const struct image *libjvm, const Elf64_Phdr *segment, const char *text)
{
	AUTO_FREE char *bytes = xmalloc(segment->p_filesz);
	const char *found = image_read(libjvm, segment->p_vaddr, bytes, segment->p_filesz)
				    ? memmem(bytes, segment->p_filesz, text, strlen(text) + 1)
				    : NULL;
	return found ? segment->p_vaddr + (uint64_t)(found - bytes) : 0;
}

/* Older releases lack the "0" at the end of a name. */
static bool is_named(struct memory *memory, uint64_t name_addr, const char *name)
{
	AUTO_FREE char *found = memory_string(memory, name_addr, MAX_NAME);
	size_t length = strlen(name);
	return found && strncmp(found, name, length) == 0 &&
	       (!found[length] || strcmp(found + length, "0") == 0);
}

static uint64_t find_row(struct memory *memory, uint64_t remote_addr, size_t size, const char *name,
			 uint64_t signature_addr)
{
	AUTO_FREE uint8_t *bytes = memory_copy(memory, remote_addr, size);
	struct native_method row;
	for (size_t at = -remote_addr % sizeof(uint64_t); bytes && at + sizeof(row) <= size;
	     at += sizeof(uint64_t)) {
		memcpy(&row, bytes + at, sizeof(row));
		if (row.signature_addr == signature_addr && is_named(memory, row.name_addr, name))
			return row.function_addr;
	}
	return 0;
}

uint64_t hotspot_whitebox_find(struct memory *memory, const struct image *libjvm, uint64_t bias,
			       const char *name, const char *signature)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	if (!image_read(libjvm, 0, &header, sizeof(header)) || header.e_phnum > MAX_SEGMENTS ||
	    !image_read(libjvm, header.e_phoff, segments, header.e_phnum * sizeof(*segments)))
		return 0;

	// Most linkers put the strings after the code, which then need not be read.
	uint64_t signature_vaddr = 0, function_addr = 0;
	for (size_t i = header.e_phnum; i-- && !signature_vaddr;) {
		const Elf64_Phdr *segment = &segments[i];
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
		    segment->p_filesz <= MAX_SEGMENT_SIZE)
			signature_vaddr = find_text(libjvm, segment, signature);
	}
	for (size_t i = 0; i < header.e_phnum && signature_vaddr && !function_addr; i++) {
		const Elf64_Phdr *segment = &segments[i];
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    segment->p_filesz <= MAX_SEGMENT_SIZE)
			function_addr = find_row(memory, bias + segment->p_vaddr, segment->p_filesz, name,
						 bias + signature_vaddr);
	}
	return function_addr;
}
