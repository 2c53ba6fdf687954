#include "dump.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "format/jitdump.h"

enum {
	MIN_STEP = 16 << 10,
	MAX_STEP = 256 << 10,
	RESIDENT_BYTES = 2 << 20, // Written pages leave the host's resident set in blocks of this size.
};

/* Bytes of the file that stand for locks. */
enum { LOCK_IN_USE, LOCK_GROWING };

static uint64_t file_size(const struct dump *dump)
{
	struct stat status;
	return fstat(dump->file.fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int jitsight_dump_open(struct dump *dump, const char *directory, uint64_t max_size)
{
	int status = jitsight_dump_file_open(directory, &dump->file, dump->path);
	if (status < 0)
		return status;
	void *base = mmap(NULL, max_size, PROT_READ | PROT_WRITE, MAP_SHARED, dump->file.fd, 0);
	status = base == MAP_FAILED ? -errno
				    : descriptor_lock(&dump->file, F_OFD_SETLKW, F_RDLCK, LOCK_IN_USE);
	if (status < 0) {
		if (base != MAP_FAILED)
			munmap(base, max_size);
		descriptor_close(&dump->file);
		return status;
	}
	dump->pid = getpid();
	dump->base = base;
	dump->max_size = max_size;
	dump->size = JITDUMP_HEADER_SIZE;
	dump->tail = JITDUMP_HEADER_SIZE;
	pthread_mutex_init(&dump->growing, NULL);
	return 0;
}

/*
 * Writing zeroes, unlike ftruncate, claims the disk space now: a full disk is an error here and not a SIGBUS
 * later. It also fills the page cache in large pieces, which makes the faults cheap.
 */
static int append_zeroes(struct dump *dump, uint64_t needed)
{
	static uint8_t zeroes[MAX_STEP]; // Not const, which would put them in the library's file.
	uint64_t limit = MIN(dump->max_size, jitsight_file_size_limit());
	uint64_t size = file_size(dump);
	int status = 0;
	while (status == 0 && size < needed) {
		uint64_t step = MIN(MAX(size - size % MIN_STEP, MIN_STEP), MAX_STEP);
		uint64_t end = MIN(size - size % step + step, limit);
		ssize_t written =
			end > size ? TEMP_FAILURE_RETRY(write(dump->file.fd, zeroes, end - size)) : 0;
		if (written > 0)
			size += written;
		else
			status = written < 0 ? -errno : -EFBIG;
	}
	dump->size = MIN(size, dump->max_size);
	return dump->size >= needed ? 0 : status ?: -EFBIG;
}

static void release_pages(struct dump *dump, uint64_t old_size)
{
	uint64_t blocks = dump->size / RESIDENT_BYTES;
	if (blocks > 1 && blocks > old_size / RESIDENT_BYTES)
		madvise(dump->base, (blocks - 1) * RESIDENT_BYTES, MADV_DONTNEED);
}

/* Called with the mutex held. The lock on the file keeps other handles from overshooting the cap with us. */
static int grow(struct dump *dump, uint64_t needed)
{
	uint64_t old_size = dump->size;
	if (old_size >= needed)
		return 0;
	if (!descriptor_intact(&dump->file))
		return -EBADF;
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	int status = descriptor_lock(&dump->file, F_OFD_SETLKW, F_WRLCK, LOCK_GROWING);
	if (status == 0) {
		status = append_zeroes(dump, needed);
		descriptor_lock(&dump->file, F_OFD_SETLK, F_UNLCK, LOCK_GROWING);
		release_pages(dump, old_size);
	}
	pthread_setcancelstate(cancel_state, NULL);
	return status;
}

/* One thread grows the file ahead of need while the others go on. They wait only if they catch up with it. */
static int make_room(struct dump *dump, uint64_t needed)
{
	uint64_t size = atomic_load_explicit(&dump->size, memory_order_acquire);
	uint64_t ahead = MIN(needed + MIN(size, MAX_STEP) / 2, dump->max_size);
	if (needed > dump->max_size)
		return -EFBIG;
	if (size >= ahead)
		return 0;
	if (size < needed)
		pthread_mutex_lock(&dump->growing);
	else if (pthread_mutex_trylock(&dump->growing) != 0)
		return 0;
	int status = grow(dump, ahead);
	pthread_mutex_unlock(&dump->growing);
	return dump->size >= needed ? 0 : status;
}

/* A head that is not aligned lies inside a committed stretch, so it no longer changes. */
static union record_head head_at(const struct dump *dump, uint64_t offset)
{
	union record_head head;
	if (offset % DUMP_ALIGNMENT)
		memcpy(&head, dump->base + offset, sizeof(head));
	else
		head.word =
			atomic_load_explicit((_Atomic uint64_t *)(dump->base + offset), memory_order_acquire);
	return head;
}

int jitsight_dump_reserve(struct dump *dump, uint32_t size, uint32_t spare, struct stretch *stretch_out)
{
	const union record_head unfinished = { .type = JITDUMP_CLOSE, .size = size };
	uint64_t offset = atomic_load_explicit(&dump->tail, memory_order_relaxed);
	for (;;) {
		int status = make_room(dump, offset + size + spare);
		if (status < 0)
			return status;
		union record_head head = head_at(dump, offset);
		if (head.word == 0 && offset % DUMP_ALIGNMENT == 0) {
			*stretch_out = (struct stretch){ dump->base + offset, offset, clock_now_ns() };
			if (atomic_compare_exchange_strong((_Atomic uint64_t *)stretch_out->bytes, &head.word,
							   unfinished.word))
				break;
		}
		if (head.size < JITDUMP_RECORD_HEADER_SIZE)
			return -EIO;
		offset += head.size;
	}
	atomic_store_explicit(&dump->tail, offset + size, memory_order_relaxed);
	return 0;
}

static int cut_zeroes(struct dump *dump)
{
	uint64_t size = file_size(dump), offset = dump->tail;
	while (offset + sizeof(union record_head) <= MIN(size, dump->max_size)) {
		uint32_t record_size = head_at(dump, offset).size;
		if (record_size == 0)
			return ftruncate(dump->file.fd, (off_t)offset);
		offset += record_size;
	}
	return 0;
}

void jitsight_dump_close(struct dump *dump)
{
	if (dump->base && descriptor_intact(&dump->file)) {
		if (descriptor_lock(&dump->file, F_OFD_SETLK, F_WRLCK, LOCK_IN_USE) == 0)
			cut_zeroes(dump);
		// Closing would not drop the lock, for the marker keeps the file open.
		descriptor_lock(&dump->file, F_OFD_SETLK, F_UNLCK, LOCK_IN_USE);
	}
	jitsight_dump_abandon(dump);
}

void jitsight_dump_abandon(struct dump *dump)
{
	if (dump->base)
		munmap(TAKE(dump->base), dump->max_size);
	descriptor_close(&dump->file);
}
