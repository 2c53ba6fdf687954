#include "record/writer_thread.h"

#include <malloc.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/queue.h"
#include "base/thread.h"
#include "config.h"
#include "convert/symbolizer.h"

#define TRIM_INTERVAL_NS (60 * NS_PER_S)

enum { MAX_QUEUED_BYTES = 32 << 20 };

struct job {
	struct record_batch *records;
	enum writer_thread_action action;
	uint64_t time_ns;
};

struct writer_thread {
	struct recording_output *output;
	char *command;
	struct queue *jobs;
	pthread_t id;
	bool running;
	struct symbolizer *symbolizer;
	struct writer *writer;
	struct writer *last_writer; // Of the period before, while they overlap.
	uint64_t last_end_ns, trimmed_ns;
	bool was_full;
	atomic_bool wants_next_period;
	const atomic_bool *impatient;
	struct error *_Atomic error;
};

static struct error *begin_recording(struct writer_thread *thread, uint64_t time_ns)
{
	struct output_file file = { .copy_fd = -1 };
	TRY(thread->output->begin(thread->output, &file));

	struct utsname host = { 0 };
	uname(&host);
	uint64_t wall_ns = clock_wall_ns() - (clock_now_ns() - time_ns);
	struct run_info run = { time_ns,       wall_ns,	     HOST_MACHINE,    thread->command,
				host.nodename, host.release, JITSIGHT_VERSION };
	thread->writer = writer_create(file.fd, file.name, &run);
	writer_copy_to(thread->writer, file.copy_fd);
	writer_give_up_when(thread->writer, thread->impatient);
	symbolizer_begin(thread->symbolizer, thread->writer);
	thread->was_full = false;
	return writer_flush(thread->writer);
}

static struct error *end_last_recording(struct writer_thread *thread)
{
	SCOPED(writer) writer = TAKE(thread->last_writer);
	if (!writer)
		return NULL;
	writer_add_end(writer, thread->last_end_ns);
	TRY(writer_flush(writer));
	return thread->output->end ? thread->output->end(thread->output) : NULL;
}

static struct error *end_period(struct writer_thread *thread, uint64_t time_ns, bool stay_open)
{
	TRY(end_last_recording(thread));
	thread->last_writer = TAKE(thread->writer);
	thread->last_end_ns = time_ns;
	return stay_open ? writer_flush(thread->last_writer) : end_last_recording(thread);
}

static struct error *flush(struct writer_thread *thread)
{
	TRY(writer_flush(thread->writer));
	bool is_full = thread->output->is_full && thread->output->is_full(thread->output);
	if (is_full && !thread->was_full)
		thread->wants_next_period = thread->was_full = true;
	return NULL;
}

static struct error *do_job(struct writer_thread *thread, const struct job *job)
{
	symbolizer_write(thread->symbolizer, job->records, thread->last_writer);
	vec_for_each(record, &job->records->list) {
		if (record->kind == BATCH_NOTE && record->level == NOTE_WARNING && thread->output->warn)
			thread->output->warn(thread->output, record->text);
	}

	switch (job->action) {
	case WRITER_FLUSH:
		return flush(thread);
	case WRITER_NEXT_PERIOD:
	case WRITER_OVERLAP_PERIOD:
		TRY(end_period(thread, job->time_ns, job->action == WRITER_OVERLAP_PERIOD));
		return begin_recording(thread, job->time_ns);
	case WRITER_END_OVERLAP:
		return end_last_recording(thread);
	case WRITER_END:
		return end_period(thread, job->time_ns, false);
	default:
		return NULL;
	}
}

/* Otherwise the free pages that a backlog leaves between live blocks stay resident for good. */
static void trim_heap(struct writer_thread *thread, uint64_t time_ns)
{
	if (time_ns < thread->trimmed_ns + TRIM_INTERVAL_NS)
		return;
	thread->trimmed_ns = time_ns;
	malloc_trim(0);
}

static void *run(void *argument)
{
	struct writer_thread *thread = argument;
	for (struct job *job; (job = queue_pop(thread->jobs, true)); free(job)) {
		if (!thread->error)
			thread->error = do_job(thread, job);
		record_batch_destroy(job->records);
		trim_heap(thread, job->time_ns);
	}
	return NULL;
}

struct error *writer_thread_create(struct recording_output *output, const char *command,
				   const atomic_bool *impatient, struct writer_thread **thread_out)
{
	struct writer_thread *thread = NEW(struct writer_thread);
	thread->output = output;
	thread->impatient = impatient;
	thread->trimmed_ns = clock_now_ns();
	thread->command = xstrdup(command);
	thread->jobs = queue_create(MAX_QUEUED_BYTES);
	thread->symbolizer = symbolizer_create();
	struct error *err =
		begin_recording(thread, clock_now_ns()) ?: thread_start("writer", run, thread, &thread->id);
	if (err)
		return error_first(err, writer_thread_finish(thread));
	thread->running = true;
	*thread_out = thread;
	return NULL;
}

void writer_thread_submit(struct writer_thread *thread, struct record_batch *records,
			  enum writer_thread_action action, uint64_t time_ns)
{
	struct job job = { records, action, time_ns };
	queue_push(thread->jobs, xmemdup(&job, sizeof(job)), record_batch_size(records) + sizeof(job));
}

bool writer_thread_is_behind(const struct writer_thread *thread)
{
	return queue_is_full(thread->jobs);
}

const struct error *writer_thread_failure(const struct writer_thread *thread)
{
	return thread->error;
}

bool writer_thread_wants_next_period(struct writer_thread *thread)
{
	return atomic_exchange(&thread->wants_next_period, false);
}

struct error *writer_thread_finish(struct writer_thread *thread)
{
	queue_close(thread->jobs);
	if (thread->running)
		pthread_join(thread->id, NULL);
	struct error *err = thread->error;
	if (thread->writer)
		writer_destroy(thread->writer);
	if (thread->last_writer)
		writer_destroy(thread->last_writer);
	symbolizer_destroy(thread->symbolizer);
	queue_destroy(thread->jobs);
	free(thread->command);
	free(thread);
	return err;
}
