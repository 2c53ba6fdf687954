#include "process/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/map.h"

/* A block never crosses a page, so it is readable whole or not at all. */
enum { BLOCK_SIZE = 1024, MAX_BLOCKS = 2048, KEPT_BLOCKS = 256 };

struct memory {
	pid_t pid;
	int fd, access_error;
	struct memory_source *source; // In place of the pid.

	uint64_t epoch;
	struct map block_by_address; // To NULL if it is unreadable.
	VEC(uint8_t *) blocks;
	size_t used_blocks;
};

static int open_mem(const struct memory *memory, int flags)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", memory->pid);
	return open(path, flags | O_CLOEXEC);
}

int memory_access_error(struct memory *memory)
{
	if (memory->pid && memory->fd < 0 && !memory->access_error) {
		memory->fd = open_mem(memory, O_RDONLY);
		memory->access_error = memory->fd < 0 ? errno : 0;
	}
	return memory->access_error;
}

bool memory_is_denied(struct memory *memory)
{
	int error = memory_access_error(memory);
	return error == EACCES || error == EPERM;
}

struct memory *memory_from_source(struct memory_source *source)
{
	struct memory *memory = NEW(struct memory);
	*memory = (struct memory){ .fd = -1, .source = source, .epoch = 1 };
	return memory;
}

struct memory *memory_open(pid_t pid)
{
	struct memory *memory = memory_from_source(NULL);
	memory->pid = pid;
	return memory;
}

bool memory_exists(const struct memory *memory)
{
	return memory->pid || memory->source;
}

bool memory_is_late(const struct memory *memory)
{
	return memory->source && memory->source->is_late;
}

uint64_t memory_clock_ns(const struct memory *memory, clockid_t clock)
{
	struct memory_source *source = memory->source;
	return source && source->clock_ns ? source->clock_ns(source, clock) : clock_read_ns(clock);
}

void memory_use_thread(struct memory *memory, pid_t tid)
{
	memory->pid = tid;
}

static void empty_cache(struct memory *memory, size_t kept_blocks)
{
	map_clear(&memory->block_by_address);
	memory->used_blocks = 0;
	while (memory->blocks.count > kept_blocks)
		free(memory->blocks.items[--memory->blocks.count]);
}

void memory_destroy(struct memory *memory)
{
	empty_cache(memory, 0);
	vec_free(&memory->blocks);
	map_deinit(&memory->block_by_address);
	fd_close(&memory->fd);
	free(memory);
}

void memory_forget(struct memory *memory)
{
	empty_cache(memory, MIN(2 * memory->used_blocks, KEPT_BLOCKS));
	memory->epoch++;
}

uint64_t memory_epoch(const struct memory *memory)
{
	return memory->epoch;
}

bool memory_read_uncached(struct memory *memory, uint64_t remote_addr, void *bytes, size_t size)
{
	if (!size)
		return true;
	if (memory->source)
		return memory->source->read(memory->source, remote_addr, bytes, size);
	return memory->pid && !memory_access_error(memory) &&
	       fd_read_at(memory->fd, bytes, size, remote_addr) == size;
}

static const uint8_t *get_block(struct memory *memory, uint64_t start)
{
	const struct map_entry *known = map_find(&memory->block_by_address, start);
	if (known)
		return known->pointer;

	if (memory->block_by_address.count >= MAX_BLOCKS)
		empty_cache(memory, MAX_BLOCKS);
	if (memory->used_blocks == memory->blocks.count)
		vec_push(&memory->blocks, xmalloc(BLOCK_SIZE));
	uint8_t *block = memory->blocks.items[memory->used_blocks];
	bool readable = memory_read_uncached(memory, start, block, BLOCK_SIZE);
	memory->used_blocks += readable;
	return map_insert(&memory->block_by_address, start)->pointer = readable ? block : NULL;
}

bool memory_read(struct memory *memory, uint64_t remote_addr, void *bytes, size_t size)
{
	// What a source holds need not be made of whole blocks.
	if (size > BLOCK_SIZE || !memory->pid)
		return memory_read_uncached(memory, remote_addr, bytes, size);

	for (size_t done = 0, part; done < size; done += part) {
		size_t within = (remote_addr + done) % BLOCK_SIZE;
		const uint8_t *block = get_block(memory, remote_addr + done - within);
		if (!block)
			return false;
		part = MIN(size - done, BLOCK_SIZE - within);
		memcpy((uint8_t *)bytes + done, block + within, part);
	}
	return true;
}

#define DEFINE_READ(bits) \
	uint##bits##_t memory_u##bits(struct memory *memory, uint64_t remote_addr) \
	{ \
		uint##bits##_t value; \
		return memory_read(memory, remote_addr, &value, sizeof(value)) ? value : 0; \
	}
DEFINE_READ(8)
DEFINE_READ(16)
DEFINE_READ(32)
DEFINE_READ(64)

void *memory_copy(struct memory *memory, uint64_t remote_addr, size_t size)
{
	AUTO_FREE char *copy = xmalloc(size + 1);
	copy[size] = '\0';
	return memory_read(memory, remote_addr, copy, size) ? TAKE(copy) : NULL;
}

char *memory_string(struct memory *memory, uint64_t remote_addr, size_t max_length)
{
	AUTO_BUFFER text = { 0 };
	for (uint8_t byte;
	     text.count <= max_length && memory_read(memory, remote_addr + text.count, &byte, 1);) {
		buffer_u8(&text, byte);
		if (!byte)
			return (char *)TAKE(text.items);
	}
	return NULL;
}

bool memory_write(struct memory *memory, uint64_t remote_addr, const void *bytes, size_t size)
{
	AUTO_FD fd = memory->pid ? open_mem(memory, O_WRONLY) : -1;

	// If the old descriptor still reads, the pid has not come to mean another address space.
	uint8_t probe;
	if (fd < 0 || !memory_read_uncached(memory, remote_addr, &probe, sizeof(probe)))
		return false;
	empty_cache(memory, MAX_BLOCKS);
	return pwrite(fd, bytes, size, (off_t)remote_addr) == (ssize_t)size;
}
