#include "source/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>

#include "base/file.h"
#include "base/prefetch.h"
#include "source/perf/events.h"

int perf_ring_open(struct perf_ring *ring, int cpu, uint64_t size)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.watermark = true,
		.wakeup_watermark = (uint32_t)(size / 2),
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	AUTO_FD fd = perf_event_open(&attr, 0, cpu, 0);
	if (fd < 0)
		return fd;

	size_t page = (size_t)getpagesize();
	uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return errno == EPERM ? -ENOMEM : -errno;
	*ring = (struct perf_ring){ fd_take(&fd), cpu, (struct perf_event_mmap_page *)memory, memory + page,
				    size };
	return 0;
}

void perf_ring_close(struct perf_ring *ring)
{
	munmap(ring->control, (size_t)getpagesize() + ring->size);
	fd_close(&ring->fd);
}

uint64_t perf_ring_written(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

uint64_t perf_ring_consumed(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED);
}

const struct perf_event_header *perf_ring_record(const struct perf_ring *ring, uint64_t position,
						 struct buffer *scratch)
{
	uint64_t at = position & (ring->size - 1), before_end = ring->size - at;
	const struct perf_event_header *record = (const void *)(ring->data + at);
	if (record->size <= before_end)
		return record;

	scratch->count = 0;
	buffer_put(scratch, record, before_end);
	buffer_put(scratch, ring->data, record->size - before_end);
	return (const void *)scratch->items;
}

const struct perf_event_header *perf_ring_peek(const struct perf_ring *ring, struct buffer *scratch)
{
	if (ring->tail >= ring->head)
		return NULL;
	const struct perf_event_header *record = perf_ring_record(ring, ring->tail, scratch);

	// The next one is probably about as long.
	uint64_t next = ring->tail + record->size;
	prefetch(ring->data + (next & (ring->size - 1)), MIN(record->size, ring->head - next));
	return record;
}

void perf_ring_consume(struct perf_ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
