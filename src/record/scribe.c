#include "record/scribe.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/queue.h"
#include "base/thread.h"
#include "config.h"
#include "record/journal.h"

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
	return writer_flush(scribe->writer);
}

static struct error *end_recording(struct scribe *scribe, uint64_t time_ns)
{
	SCOPED(writer) writer = TAKE(scribe->writer);
	writer_add_end(writer, time_ns);
	TRY(writer_flush(writer));
	return scribe->output->end ? scribe->output->end(scribe->output) : NULL;
}

static struct error *do_job(struct scribe *scribe, const struct job *job)
{
	journal_write(scribe->journal, job->findings);
	switch (job->action) {
	case SCRIBE_FLUSH:
		return writer_flush(scribe->writer);
	case SCRIBE_NEXT_PERIOD:
		return end_recording(scribe, job->time_ns) ?: begin_recording(scribe, job->time_ns);
	case SCRIBE_END:
		return end_recording(scribe, job->time_ns);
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

struct error *scribe_finish(struct scribe *scribe)
{
	queue_close(scribe->jobs);
	if (scribe->running)
		pthread_join(scribe->thread, NULL);
	struct error *err = scribe->error;
	if (scribe->writer)
		writer_destroy(scribe->writer);
	journal_destroy(scribe->journal);
	queue_destroy(scribe->jobs);
	free(scribe->command);
	free(scribe);
	return err;
}
