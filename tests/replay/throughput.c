#include "throughput.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "record/writer_thread.h"

enum { SAMPLES_IN_BATCH = 200, SAMPLES_IN_FLUSH = 1000 }; // About what one busy core gives the recorder.

static struct {
	struct converter *converter;
	struct event_sink sink;
	struct writer_thread *writer;
	uint64_t skipped, seen;
	uint64_t frames, reading_ns, writing_from_ns, time_ns;
} run;

static uint64_t own_cpu_ns(void)
{
	return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static uint64_t writer_cpu_ns(void)
{
	uint64_t own_ns = own_cpu_ns();
	return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

static void submit(enum writer_thread_action action)
{
	struct record_batch *records = converter_take_records(run.converter);
	run.frames += records->frames.count;
	writer_thread_submit(run.writer, records, action, run.time_ns);
}

static void handle(UNUSED struct event_sink *sink, const struct event *event)
{
	uint64_t start_ns = own_cpu_ns();
	converter_sink(run.converter)->handle(converter_sink(run.converter), event);
	run.time_ns = event->time_ns;
	if (event->kind == EVENT_SAMPLE && (++run.seen % SAMPLES_IN_BATCH == 0 || run.seen == run.skipped))
		submit(run.seen % SAMPLES_IN_FLUSH ? WRITER_ADD : WRITER_FLUSH);
	run.reading_ns += own_cpu_ns() - start_ns;
	if (event->kind == EVENT_SAMPLE && run.seen == run.skipped) {
		run.frames = run.reading_ns = 0;
		run.writing_from_ns = writer_cpu_ns();
	}
}

static void begin_batch(UNUSED struct event_sink *sink)
{
	converter_sink(run.converter)->begin_batch(converter_sink(run.converter));
}

static struct error *open_nowhere(UNUSED struct recording_output *output, struct output_file *file_out)
{
	*file_out = (struct output_file){ open("/dev/null", O_WRONLY | O_CLOEXEC), -1, "/dev/null" };
	return NULL;
}

static void check(const struct error *failure)
{
	if (failure)
		errx(1, "%s", failure->message);
}

struct event_sink *throughput_begin(struct converter *converter, uint64_t skipped)
{
	static struct recording_output output = { open_nowhere };
	check(writer_thread_create(&output, "replay", NULL, &run.writer));
	run.converter = converter;
	run.skipped = skipped;
	run.sink = (struct event_sink){ .begin_batch = begin_batch, .handle = handle };
	converter_sink(converter)->add_stream(converter_sink(converter),
					      &(struct stream){ STREAM_CPU, "cpu-clock", "perf" });
	return &run.sink;
}

void throughput_end(void)
{
	submit(WRITER_END);
	check(writer_thread_finish(run.writer));
	if (run.seen <= run.skipped)
		errx(1, "the fixture has only %" PRIu64 " samples", run.seen);
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", run.seen - run.skipped, run.frames,
	       run.reading_ns + writer_cpu_ns() - run.writing_from_ns);
}
