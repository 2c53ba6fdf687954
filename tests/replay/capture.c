/*
 * Samples a running process, prints its stacks, and saves all that the readers looked at as a fixture.
 * Usage: capture PID SAMPLER SAMPLES FIXTURE
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <zstd.h>

#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "base/thread.h"
#include "elf_excerpt.h"
#include "fixture.h"
#include "os/proc.h"
#include "print_stacks.h"
#include "source/perf/perf_sampler.h"
#include "source/ptrace/stop_sampler.h"
#include "sparse_memory.h"
#include "stop_hook.h"

enum { FREQUENCY_HZ = 999, COMPRESSION_LEVEL = 19, MIN_TEXT_SIZE = 256 };

/* Perf samples are read about as soon as the recorder reads them, and now and then far too late. */
enum { USUAL_DELAY_MS = 4, LONG_DELAY_MS = 60, LONG_DELAY_EVERY = 50 };

struct mapped_file {
	char *path; // In the fixture, where it has no folder.
	int fd;
};

static struct {
	pid_t pid;
	int root_fd;
	size_t samples_wanted;
	struct converter *converter;
	struct event_sink *readers;
	struct capturer *capturer; // The readers' own.
	bool by_stops;
	pthread_mutex_t lock; // A stopped thread's sample is handled on the sampler's thread.
	VEC(struct mapped_file) files;
	struct mmap_event vdso; // A replay would see another kernel's.

	struct memory *live;
	struct sparse_memory saved;
	VEC(uint64_t) news; // The addresses of the saved bytes that this batch has added or changed.
	uint64_t now_ns;
	struct map stack_words; // Those that were read of the current sample, by offset.

	// A replay needs a batch's memory before its events.
	struct buffer records, batch_events;
} run;

static bool is_text(const uint8_t *bytes, size_t size, size_t unit_size)
{
	size_t plain = 0;
	for (size_t i = 0; i + unit_size <= size; i += unit_size)
		plain += (isprint(bytes[i]) || isspace(bytes[i])) && (unit_size == 1 || !bytes[i + 1]);
	return size >= MIN_TEXT_SIZE && plain * unit_size > size / 20 * 19 && memchr(bytes, '\n', size);
}

/* A runtime's own scripts are read for their line breaks alone, and must not end up in a fixture. */
static void blank_text(uint8_t *bytes, size_t size)
{
	if (!is_text(bytes, size, 1) && !is_text(bytes, size, 2))
		return;
	for (size_t i = 0; i < size; i++)
		bytes[i] = isprint(bytes[i]) ? ' ' : bytes[i];
}

static bool is_saved(uint64_t remote_addr, uint8_t byte)
{
	uint8_t saved;
	return sparse_memory_read(&run.saved, remote_addr, &saved, 1) && saved == byte;
}

static bool read_memory(UNUSED struct memory_source *source, uint64_t remote_addr, void *room, size_t size)
{
	uint8_t *bytes = room;
	if (!memory_read_uncached(run.live, remote_addr, bytes, size)) {
		if (sparse_memory_read(&run.saved, remote_addr, bytes, size)) {
			FIXTURE_PUT(&run.records, FIXTURE_UNMAPPED, remote_addr, size);
			sparse_memory_write(&run.saved, remote_addr, NULL, size);
		}
		return false;
	}
	blank_text(bytes, size);

	for (size_t i = 0; i < size; i++) {
		if (!is_saved(remote_addr + i, bytes[i]))
			vec_push(&run.news, remote_addr + i);
	}
	sparse_memory_write(&run.saved, remote_addr, bytes, size);
	return true;
}

static uint64_t read_clock(UNUSED struct memory_source *source, UNUSED clockid_t clock)
{
	return run.now_ns;
}

/* The linker puts this in the place of sample_read_stack. */
__typeof__(sample_read_stack) __real_sample_read_stack, __wrap_sample_read_stack;
bool __wrap_sample_read_stack(const struct sample_event *sample, uint64_t remote_addr, uint64_t *value_out)
{
	bool read = __real_sample_read_stack(sample, remote_addr, value_out);
	uint64_t offset = remote_addr - sample->stack.remote_addr;
	if (read && offset < sample->stack.size) // The rest is copied from memory, which is saved as such.
		map_insert(&run.stack_words, offset)->value = *value_out;
	return read;
}

static const struct mapped_file *find_file(const char *path)
{
	vec_for_each(file, &run.files) {
		if (strcmp(file->path, path) == 0)
			return file;
	}
	return NULL;
}

static int open_file(UNUSED struct past_run *past, UNUSED int root_fd, const struct mmap_event *mapping)
{
	return find_file(mapping->path) ? dup(find_file(mapping->path)->fd) : -ENOENT;
}

static const char *add_file(const char *path)
{
	AUTO_FD fd = path[0] == '/' ? rooted_open(run.root_fd, path) : -1;
	if (fd < 0)
		return path;
	if (!find_file(strrchr(path, '/')))
		vec_push(&run.files, (struct mapped_file){ xstrdup(strrchr(path, '/')), fd_take(&fd) });
	return strrchr(path, '/');
}

static void on_mapping(UNUSED void *context, const struct mmap_event *real, bool executable)
{
	if (strcmp(real->path, "[vdso]") == 0)
		run.vdso = *real;
	if (!executable || real->start == run.vdso.start)
		return;
	struct mmap_event mapping = { real->start, real->size, real->file_offset,
				      .path = add_file(real->path) };
	FIXTURE_PUT(&run.batch_events, FIXTURE_MMAP, run.now_ns, mapping.start, mapping.size,
		    mapping.file_offset);
	fixture_put_path(&run.batch_events, mapping.path);
	run.readers->handle(run.readers, &(struct event){ EVENT_MMAP, run.now_ns, FIXTURE_PID, FIXTURE_PID,
							  .mmap = mapping });
}

static void on_attach(void)
{
	proc_visit_mappings(run.pid, on_mapping, NULL);
	FIXTURE_PUT(&run.batch_events, FIXTURE_ATTACH, run.now_ns);
	run.readers->handle(run.readers,
			    &(struct event){ EVENT_ATTACH, run.now_ns, FIXTURE_PID, FIXTURE_PID });
	converter_poll(run.converter);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void put_sample(struct buffer *out, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	FIXTURE_PUT(out, FIXTURE_SAMPLE, event->time_ns, (uint64_t)event->tid, sample->period_ns,
		    run.by_stops, sample->regs.known);
	fixture_put_numbers(out, sample->regs.value, REG_COUNT);
	FIXTURE_PUT(out, sample->stack.size, sample->stack_cut, run.stack_words.count);

	AUTO_VEC(uint64_t) offsets = { 0 };
	map_for_each(entry, &run.stack_words)
		vec_push(&offsets, map_key(entry));
	vec_sort(&offsets, by_value);
	vec_for_each(offset, &offsets)
		FIXTURE_PUT(out, *offset, map_find(&run.stack_words, *offset)->value);
}

static void on_sample(const struct event *real)
{
	const struct sample_event *sample = &real->sample;
	if (!run.samples_wanted || !sample->stack.bytes ||
	    sample->regs.value[REG_PC] - run.vdso.start < run.vdso.size)
		return;
	run.samples_wanted--;
	struct event event = { EVENT_SAMPLE, real->time_ns, FIXTURE_PID, real->tid,
			       .sample = { .period_ns = sample->period_ns,
					   .regs = sample->regs,
					   .stack = sample->stack,
					   .stack_cut = sample->stack_cut } };
	map_clear(&run.stack_words);
	SCOPED(capture) capture = run.by_stops ? capture_if_needed(run.capturer, &event) : NULL;
	run.readers->handle(run.readers, &event);
	put_sample(&run.batch_events, &event);
	print_stacks(run.converter, run.now_ns);
}

static void put_news(void)
{
	vec_sort(&run.news, by_value);
	const uint64_t *news = run.news.items;
	for (size_t first = 0, last = 0; first < run.news.count; first = ++last) {
		while (last + 1 < run.news.count && news[last + 1] - news[last] <= 1)
			last++;
		size_t size = news[last] - news[first] + 1;
		FIXTURE_PUT(&run.records, FIXTURE_MEMORY, news[first], size);
		sparse_memory_read(&run.saved, news[first], buffer_grow(&run.records, size), size);
	}
	run.news.count = 0;
}

static void end_batch(void)
{
	put_news();
	buffer_put(&run.records, run.batch_events.items, run.batch_events.count);
	run.batch_events.count = 0;
}

static void next_batch(void)
{
	end_batch();
	run.now_ns = clock_now_ns();
	FIXTURE_PUT(&run.records, FIXTURE_BATCH, run.now_ns);
	run.readers->begin_batch(run.readers);
}

static void begin_batch(UNUSED struct event_sink *sink)
{
	pthread_mutex_lock(&run.lock);
	next_batch();
	pthread_mutex_unlock(&run.lock);
}

static void handle(UNUSED struct event_sink *sink, const struct event *event)
{
	if (event->pid != run.pid)
		return;
	pthread_mutex_lock(&run.lock);
	if (event->kind == EVENT_ATTACH)
		on_attach();
	else if (event->kind == EVENT_MMAP)
		on_mapping(NULL, &event->mmap, true);
	else if (event->kind == EVENT_SAMPLE && !run.by_stops)
		on_sample(event);
	pthread_mutex_unlock(&run.lock);
}

/* The readers both capture and unwind the sample during the stop, so that all they read is of one moment. */
static void on_stop(const struct event *event)
{
	pthread_mutex_lock(&run.lock);
	next_batch();
	on_sample(event);
	pthread_mutex_unlock(&run.lock);
}

static struct capturer *create_capturer(UNUSED struct event_sink *sink)
{
	return stop_hook_create(on_stop);
}

static bool wants_captures(UNUSED struct event_sink *sink)
{
	return false;
}

static uint32_t add_stream(UNUSED struct event_sink *sink, const struct stream *stream)
{
	return run.readers->add_stream(run.readers, stream);
}

static void note(UNUSED struct event_sink *sink, UNUSED enum note_level level, const char *text)
{
	warnx("%s", text);
}

static void stop_target(void)
{
	AUTO_FREE struct pid_list tids = { 0 };
	kill(run.pid, SIGSTOP);
	proc_list_threads(run.pid, &tids);
	vec_for_each(tid, &tids) {
		for (struct proc_status status;
		     proc_read_status(*tid, &status) && !strchr("TZ", status.state);)
			usleep(50);
	}
}

static bool wants_samples(void)
{
	pthread_mutex_lock(&run.lock);
	bool wants = run.samples_wanted;
	pthread_mutex_unlock(&run.lock);
	return wants;
}

/* The stop sampler holds the thread while its sample is handled. For perf, that is done here. */
static struct error *take_samples(void)
{
	struct event_sink sink = { add_stream,	    begin_batch,    handle,	    note,
				   create_capturer, wants_captures, wakeup_create() };
	struct sampling_options options = { .frequency_hz = FREQUENCY_HZ, .no_witness = true };
	struct sampler *sampler;
	TRY(run.by_stops ? stop_sampler_create(&options, &sink, STOP_ANY_THREAD, &sampler)
			 : perf_sampler_create(&options, &sink, &sampler));
	stop_target();
	struct error *err = sampler->ops->attach(sampler, run.pid) ?: sampler->ops->start(sampler);
	for (unsigned round = 1; !err && wants_samples() && kill(run.pid, SIGCONT) == 0; round++) {
		poll(NULL, 0, round % LONG_DELAY_EVERY ? USUAL_DELAY_MS : LONG_DELAY_MS);
		if (!run.by_stops)
			stop_target();
		while (sampler->ops->deliver(sampler) && wants_samples())
			;
	}
	sampler_destroy(sampler);
	end_batch();
	return err;
}

/* Each look gives many samples, or none if the target was stopped in a pause of its collector. */
static struct error *take_unmounted_samples(void)
{
	stop_target();
	next_batch();
	on_attach();
	while (converter_totals(run.converter).samples < run.samples_wanted && kill(run.pid, SIGCONT) == 0) {
		poll(NULL, 0, LONG_DELAY_MS);
		stop_target();
		next_batch();
		FIXTURE_PUT(&run.batch_events, FIXTURE_UNMOUNTED, run.now_ns);
		run.readers->handle(run.readers,
				    &(struct event){ EVENT_SAMPLE, run.now_ns, FIXTURE_PID, FIXTURE_PID,
						     .sample.role = SAMPLE_UNMOUNTED });
		print_stacks(run.converter, run.now_ns);
	}
	end_batch();
	return NULL;
}

static void write_fixture(const char *path)
{
	AUTO_BUFFER whole = { 0 };
	FIXTURE_PUT(&whole, FIXTURE_MACHINE, HOST_MACHINE);
	vec_for_each(file, &run.files)
		elf_excerpt_put(&whole, file->path, file->fd);
	buffer_put(&whole, run.records.items, run.records.count);

	size_t room = ZSTD_compressBound(whole.count);
	AUTO_FREE void *packed = xmalloc(room);
	size_t size = ZSTD_compress(packed, room, whole.items, whole.count, COMPRESSION_LEVEL);
	AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0 || ZSTD_isError(size) || fd_write_all(fd, packed, size) != 0)
		err(1, "cannot write %s", path);
}

int main(int argc, char **argv)
{
	uint64_t pid;
	if (argc != 5 || !text_to_u64(argv[1], &pid) || !text_to_u64(argv[3], &run.samples_wanted))
		errx(2, "usage: capture PID perf|stop|unmounted SAMPLES FIXTURE");
	run.pid = (pid_t)pid;
	run.live = memory_open(run.pid);
	AUTO_FREE char *root = xasprintf("/proc/%d/root", run.pid);
	run.root_fd = open(root, O_PATH | O_CLOEXEC);

	struct memory_source memory = { read_memory, read_clock };
	struct past_run past = { open_file, &memory };
	struct converter_options options = { .runtimes.read_only = true, .past = &past };
	run.converter = converter_create(&options);
	run.readers = converter_sink(run.converter);
	run.capturer = run.readers->create_capturer(run.readers);
	run.by_stops = strcmp(argv[2], "stop") == 0;
	struct error *error = strcmp(argv[2], "unmounted") == 0 ? take_unmounted_samples() : take_samples();
	if (error)
		errx(1, "%s", error->message);

	write_fixture(argv[4]);
	return 0;
}
