#include "runtime/vm/python/pthread_tid.h"

/* Both libraries keep their descriptors in rings, whose links show where the tid is on any CPU. */
enum { WORD = sizeof(uint64_t), SEARCHED_SIZE = 1024 };

/*
 * It begins with its own address, on some CPUs the dtv, and then prev, next and sysinfo. With the dtv there
 * follows a canary, and up to 1.2.1 an unused second one.
 */
static unsigned offset_in_musl(struct memory *memory, uint64_t descriptor)
{
	if (memory_u64(memory, descriptor) != descriptor)
		return 0;
	for (unsigned prev = WORD; prev <= 2 * WORD; prev += WORD) {
		if (memory_u64(memory, memory_u64(memory, descriptor + prev + WORD) + prev) != descriptor)
			continue;
		unsigned offset = prev + (prev == WORD ? 3 : 4) * WORD;
		return memory_u32(memory, descriptor + offset) ? offset : offset + WORD;
	}
	return 0;
}

/* The tid follows the first pair of next and prev, which point to other such pairs. */
static unsigned offset_in_glibc(struct memory *memory, uint64_t descriptor)
{
	for (uint64_t link = descriptor + WORD; link < descriptor + SEARCHED_SIZE; link += WORD) {
		uint64_t next = memory_u64(memory, link);
		if (next && memory_u64(memory, next + WORD) == link &&
		    memory_u64(memory, memory_u64(memory, link + WORD)) == link)
			return (unsigned)(link - descriptor) + 2 * WORD;
	}
	return 0;
}

uint32_t pthread_tid(struct memory *memory, uint64_t descriptor, unsigned *offset)
{
	if (!descriptor)
		return 0;
	if (!*offset)
		*offset = offset_in_musl(memory, descriptor) ?: offset_in_glibc(memory, descriptor);
	return *offset ? memory_u32(memory, descriptor + *offset) : 0;
}
