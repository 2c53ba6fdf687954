/*
 * Plays a fixture to the readers, and prints the stacks. Usage: replay FIXTURE [late|slow|time SKIPPED]
 * With "late", a captured sample is unwound only after many more have been captured, in their memory.
 * With "slow", half a minute passes between batches, and it ends by saying how many functions are left.
 * With "time" it prints what the samples cost instead: see throughput.h.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "fixture.h"
#include "function_count.h"
#include "print_stacks.h"
#include "sparse_memory.h"
#include "throughput.h"

#define SLOW_BATCH_NS (30 * NS_PER_S)

enum { MAX_FIXTURE_SIZE = 64 << 20, EXIT_OTHER_CPU = 77, LATE_SAMPLES = 200 };

struct saved_file {
	const char *path;
	int fd;
};

static struct {
	VEC(struct saved_file) files;
	struct sparse_memory memory;
	uint64_t now_ns;
} saved;

static struct capturer *capturer;
static struct event_batch *captured;
static size_t delay;
static uint64_t pause_ns, paused_ns;

static int open_file(UNUSED struct past_run *past, UNUSED int root_fd, const struct mmap_event *mapping)
{
	vec_for_each(file, &saved.files) {
		if (strcmp(file->path, mapping->path) == 0)
			return dup(file->fd);
	}
	return -ENOENT;
}

static bool read_memory(UNUSED struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	return sparse_memory_read(&saved.memory, remote_addr, bytes, size);
}

static uint64_t read_clock(UNUSED struct memory_source *source, UNUSED clockid_t clock)
{
	return saved.now_ns;
}

static void add_file(struct cursor *c)
{
	off_t size = (off_t)cursor_varint(c);
	vec_push(&saved.files, (struct saved_file){ cursor_string(c), memfd_create("saved", MFD_CLOEXEC) });
	if (ftruncate(vec_last(&saved.files)->fd, size) != 0)
		err(1, "cannot make a file in memory");
}

static void add_bytes(struct cursor *c, enum fixture_record kind)
{
	uint64_t at = cursor_varint(c), size = cursor_varint(c);
	const uint8_t *bytes = kind == FIXTURE_UNMAPPED ? NULL : cursor_bytes(c, size);
	if (kind != FIXTURE_FILE_BYTES)
		sparse_memory_write(&saved.memory, at, bytes, size);
	else if (pwrite(vec_last(&saved.files)->fd, bytes, size, (off_t)at) != (ssize_t)size)
		err(1, "cannot fill a file in memory");
}

static struct event begin_event(struct cursor *c, enum event_kind kind)
{
	return (struct event){ kind, cursor_varint(c) + paused_ns, FIXTURE_PID, FIXTURE_PID };
}

static void play_mmap(struct cursor *c, struct event_sink *sink)
{
	struct event event = begin_event(c, EVENT_MMAP);
	event.mmap.start = cursor_varint(c);
	event.mmap.size = cursor_varint(c);
	event.mmap.file_offset = cursor_varint(c);
	event.mmap.path = cursor_string(c);
	sink->handle(sink, &event);
}

static void play_attach(struct cursor *c, struct converter *converter)
{
	struct event event = begin_event(c, EVENT_ATTACH);
	converter_sink(converter)->handle(converter_sink(converter), &event);
	converter_poll(converter);
}

static void play_sample(struct cursor *c, struct event_sink *sink)
{
	struct event event = begin_event(c, EVENT_SAMPLE);
	struct sample_event *sample = &event.sample;
	event.tid = (pid_t)cursor_varint(c);
	sample->period_ns = cursor_varint(c);
	bool was_captured = cursor_varint(c);
	sample->regs.known = cursor_varint(c);
	for (unsigned reg = 0; reg < REG_COUNT; reg++)
		sample->regs.value[reg] = cursor_varint(c);
	size_t stack_size = cursor_varint(c);
	sample->stack_cut = cursor_varint(c);

	AUTO_FREE uint8_t *stack = xcalloc(1, stack_size);
	for (uint64_t count = cursor_varint(c); count; count--) {
		uint64_t offset = cursor_varint(c), value = cursor_varint(c);
		memcpy(stack + offset, &value, sizeof(value));
	}
	sample->stack = (struct stack_segment){ sample->regs.value[REG_SP], stack, stack_size };
	if (!was_captured) {
		sink->handle(sink, &event);
		return;
	}
	UNUSED SCOPED(capture) capture = capture_if_needed(capturer, &event);
	if (!delay) {
		sink->handle(sink, &event);
		return;
	}
	event_batch_add(captured, &event);
	if (captured->events.count > delay)
		sink->handle(sink, &(vec_last(&captured->events) - delay)->event);
}

static void play_unmounted(struct cursor *c, struct event_sink *sink)
{
	struct event event = begin_event(c, EVENT_SAMPLE);
	event.sample.role = SAMPLE_UNMOUNTED;
	sink->handle(sink, &event);
}

static void play_record(struct cursor *c, struct converter *converter, struct event_sink *sink)
{
	enum fixture_record kind = cursor_varint(c);
	switch (kind) {
	case FIXTURE_MACHINE:
		if (cursor_varint(c) != HOST_MACHINE)
			errx(EXIT_OTHER_CPU, "the fixture is of another CPU");
		break;
	case FIXTURE_FILE:
		add_file(c);
		break;
	case FIXTURE_BATCH:
		paused_ns += pause_ns;
		saved.now_ns = cursor_varint(c) + paused_ns;
		sink->begin_batch(sink);
		break;
	case FIXTURE_FILE_BYTES:
	case FIXTURE_MEMORY:
	case FIXTURE_UNMAPPED:
		add_bytes(c, kind);
		break;
	case FIXTURE_MMAP:
		play_mmap(c, sink);
		break;
	case FIXTURE_ATTACH:
		play_attach(c, converter);
		break;
	case FIXTURE_SAMPLE:
		play_sample(c, sink);
		break;
	case FIXTURE_UNMOUNTED:
		play_unmounted(c, sink);
		break;
	}
}

static void unpack(const char *path, struct buffer *out)
{
	AUTO_BUFFER packed = { 0 };
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fd_read_all(fd, MAX_FIXTURE_SIZE, &packed) != 0)
		err(1, "cannot read %s", path);
	unsigned long long size = ZSTD_getFrameContentSize(packed.items, packed.count);
	if (size > MAX_FIXTURE_SIZE ||
	    ZSTD_decompress(buffer_grow(out, size), size, packed.items, packed.count) != size)
		errx(1, "%s is no fixture", path);
}

int main(int argc, char **argv)
{
	delay = argc == 3 && strcmp(argv[2], "late") == 0 ? LATE_SAMPLES : 0;
	pause_ns = argc == 3 && strcmp(argv[2], "slow") == 0 ? SLOW_BATCH_NS : 0;
	uint64_t skipped = 0;
	bool is_timed = argc == 4 && strcmp(argv[2], "time") == 0 && text_to_u64(argv[3], &skipped);
	if (argc != 2 && !delay && !pause_ns && !is_timed)
		errx(2, "usage: replay FIXTURE [late|slow|time SKIPPED]");
	captured = NEW(struct event_batch);
	AUTO_BUFFER records = { 0 };
	unpack(argv[1], &records);

	struct memory_source memory = { read_memory, read_clock };
	struct past_run past = { open_file, &memory };
	struct converter_options options = { .runtimes.read_only = true, .past = &past };
	SCOPED(converter) converter = converter_create(&options);
	capturer = converter_sink(converter)->create_capturer(converter_sink(converter));
	struct event_sink *sink = is_timed ? throughput_begin(converter, skipped) : converter_sink(converter);
	for (struct cursor c = buffer_cursor(&records); c.left && !c.overrun;) {
		play_record(&c, converter, sink);
		if (!is_timed)
			print_stacks(converter, saved.now_ns);
	}
	if (pause_ns)
		function_count_print();
	if (is_timed)
		throughput_end();
	return 0;
}
