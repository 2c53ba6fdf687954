#include "runtime/launch/mono/pending.h"

enum { MAX_STREAMS = 1024, MAX_PENDING_SIZE = 1 << 20 };

/* The start of a FILE. Old programs have it compiled in, so glibc cannot change it. */
struct glibc_file {
	uint64_t flags, reading[3];
	uint64_t write_base, write_next, write_end;
	uint64_t other[6];
	uint64_t next_stream;
	int32_t number;
};

uint64_t pending_find_stream(const struct process *process, int number)
{
	uint64_t at = memory_u64(process->memory, process_export(process, "_IO_list_all"));
	struct glibc_file stream;
	for (int i = 0; i < MAX_STREAMS && memory_read(process->memory, at, &stream, sizeof(stream)); i++) {
		if (stream.number == number)
			return at;
		at = stream.next_stream;
	}
	return 0;
}

bool pending_read(struct memory *memory, uint64_t stream, struct buffer *out)
{
	struct glibc_file now;
	if (!memory_read_uncached(memory, stream, &now, sizeof(now)) || now.write_next == now.write_end)
		return false;
	uint64_t size = now.write_next - now.write_base;
	return size <= MAX_PENDING_SIZE &&
	       memory_read_uncached(memory, now.write_base, buffer_grow(out, size), size);
}
