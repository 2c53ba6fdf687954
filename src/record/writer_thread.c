#include "record/writer_thread.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/queue.h"
#include "base/thread.h"
#include "config.h"
#include "convert/symbolizer.h"

enum { MAX_QUEUED_BYTES = 32 << 20 };

struct job {
	struct findings *findings;
	enum scribe_action action;
	uint64_t time_ns;
};

struct scribe {
	struct recording_output *output;
	char *command;
	struct queue *jobs;
	pthread_t thread;
	bool running;
	struct journal *journal;
	struct writer *writer;
	struct writer *last_writer; // Of the period before, while they overlap.
	uint64_t last_end_ns;
	bool was_full;
	atomic_bool wants_next_period;
	struct error *_Atomic error;
};

static struct error *begin_recording(struct scribe *scribe, uint64_t time_ns)
{
	struct output_file file = { .copy_fd = -1 };
	TRY(scribe->output->begin(scribe->output, &file));

	struct utsname host = { 0 };
	uname(&host);
	uint64_t wall_ns = clock_wall_ns() - (clock_now_ns() - time_ns);
	struct run_info run = { time_ns,       wall_ns,	     HOST_MACHINE,    scribe->command,
				host.nodename, host.release, JITSIGHT_VERSION };
	scribe->writer = writer_create(file.fd, file.name, &run);
	writer_copy_to(scribe->writer, file.copy_fd);
	journal_begin(scribe->journal, scribe->writer);
	scribe->was_full = false;
	return writer_flush(scribe->writer);
}

static struct error *end_last_recording(struct scribe *scribe)
{
	SCOPED(writer) writer = TAKE(scribe->last_writer);
	if (!writer)
		return NULL;
	writer_add_end(writer, scribe->last_end_ns);
	TRY(writer_flush(writer));
	return scribe->output->end ? scribe->output->end(scribe->output) : NULL;
}

static struct error *end_period(struct scribe *scribe, uint64_t time_ns, bool stay_open)
{
	TRY(end_last_recording(scribe));
	scribe->last_writer = TAKE(scribe->writer);
	scribe->last_end_ns = time_ns;
	return stay_open ? writer_flush(scribe->last_writer) : end_last_recording(scribe);
}

static struct error *flush(struct scribe *scribe)
{
	TRY(writer_flush(scribe->writer));
	bool is_full = scribe->output->is_full && scribe->output->is_full(scribe->output);
	if (is_full && !scribe->was_full)
		scribe->wants_next_period = scribe->was_full = true;
	return NULL;
}

static struct error *do_job(struct scribe *scribe, const struct job *job)
{
	journal_write(scribe->journal, job->findings, scribe->last_writer);
	vec_for_each(finding, &job->findings->list) {
		if (finding->kind == FINDING_NOTE && finding->level == NOTE_WARNING && scribe->output->warn)
			scribe->output->warn(scribe->output, finding->text);
	}

	switch (job->action) {
	case SCRIBE_FLUSH:
		return flush(scribe);
	case SCRIBE_NEXT_PERIOD:
	case SCRIBE_OVERLAP_PERIOD:
		TRY(end_period(scribe, job->time_ns, job->action == SCRIBE_OVERLAP_PERIOD));
		return begin_recording(scribe, job->time_ns);
	case SCRIBE_END_OVERLAP:
		return end_last_recording(scribe);
	case SCRIBE_END:
		return end_period(scribe, job->time_ns, false);
	default:
		return NULL;
	}
}

static void *run(void *argument)
{
	struct scribe *scribe = argument;
	for (struct job *job; (job = queue_pop(scribe->jobs, true)); free(job)) {
		if (!scribe->error)
			scribe->error = do_job(scribe, job);
		findings_destroy(job->findings);
	}
	return NULL;
}

struct error *scribe_create(struct recording_output *output, const char *command, struct scribe **scribe_out)
{
	struct scribe *scribe = NEW(struct scribe);
	scribe->output = output;
	scribe->command = xstrdup(command);
	scribe->jobs = queue_create(MAX_QUEUED_BYTES);
	scribe->journal = journal_create();
	struct error *err = begin_recording(scribe, clock_now_ns())
				    ?: thread_start("scribe", run, scribe, &scribe->thread);
	if (err)
		return error_first(err, scribe_finish(scribe));
	scribe->running = true;
	*scribe_out = scribe;
	return NULL;
}

void scribe_submit(struct scribe *scribe, struct findings *findings, enum scribe_action action,
		   uint64_t time_ns)
{
	struct job job = { findings, action, time_ns };
	queue_wait_for_room(scribe->jobs);
	queue_push(scribe->jobs, xmemdup(&job, sizeof(job)), findings_size(findings) + sizeof(job));
}

bool scribe_has_failed(const struct scribe *scribe)
{
	return scribe->error;
}

bool scribe_wants_next_period(struct scribe *scribe)
{
	return atomic_exchange(&scribe->wants_next_period, false);
}

struct error *scribe_finish(struct scribe *scribe)
{
	queue_close(scribe->jobs);
	if (scribe->running)
		pthread_join(scribe->thread, NULL);
	struct error *err = scribe->error;
	if (scribe->writer)
		writer_destroy(scribe->writer);
	if (scribe->last_writer)
		writer_destroy(scribe->last_writer);
	journal_destroy(scribe->journal);
	queue_destroy(scribe->jobs);
	free(scribe->command);
	free(scribe);
	return err;
}
