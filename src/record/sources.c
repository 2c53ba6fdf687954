#include "record/sources.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "os/proc.h"
#include "source/perf/perf_sampler.h"
#include "source/ptrace/stop_sampler.h"
#include "source/ptrace/tracer.h"

/* In place of the time of a handover that failed. */
#define NEVER UINT64_MAX

struct sources {
	const struct sampling_options *options;
	enum sampler_choice choice;
	struct converter *converter;
	struct event_sink sink; // The samplers', which passes their events on.

	VEC(struct sampler *) samplers; // The first follows the processes.
	struct sampler *perf, *stop; // Either may be NULL.
	uint32_t first_stream;

	pid_t child;
	bool started, stopped;
	struct pid_list attached;
	struct map handover_ns; // By pid.
};

static struct error *check_handover(const struct sources *sources, pid_t pid)
{
	if (sources->choice == SAMPLER_PERF)
		return error_new(ERROR_USAGE, "the perf sampler cannot read them; leave out --sampler");
	if (sampling_kind(sources->options) != STREAM_CPU)
		return error_new(ERROR_USAGE,
				 "they can be read only for CPU time or wall time; leave out -e");
	return tracer_check(pid);
}

static struct error *start_stop_sampler(struct sources *sources)
{
	struct sampler *stop;
	TRY(stop_sampler_create(sources->options, &sources->sink, STOP_BESIDE_ANOTHER, &stop));
	stop_sampler_spare_child(stop, sources->child);
	struct error *err = stop->ops->start(stop);
	if (err)
		stop->ops->destroy(stop);
	else
		vec_push(&sources->samplers, sources->stop = stop);
	return err;
}

static struct error *hand_over(struct sources *sources, pid_t pid)
{
	TRY(check_handover(sources, pid));
	if (!sources->stop)
		TRY(start_stop_sampler(sources));
	stop_sampler_hold(sources->stop, pid, true);
	return NULL;
}

/* @param from_ns Its perf samples from then on are dropped; 0 for the moment of the handover. */
static void choose_sampler(struct sources *sources, pid_t pid, uint64_t from_ns)
{
	if (!converter_needs_held_samples(sources->converter, pid)) {
		if (map_remove(&sources->handover_ns, (uint32_t)pid) && sources->stop)
			stop_sampler_hold(sources->stop, pid, false);
		return;
	}
	if (map_find(&sources->handover_ns, (uint32_t)pid))
		return;
	SCOPED(error) err = hand_over(sources, pid);
	map_insert(&sources->handover_ns, (uint32_t)pid)->value = err ? NEVER : from_ns ?: clock_now_ns();
	if (err) {
		AUTO_FREE char *text = xasprintf("an interpreter's own frames are missing: %s", err->message);
		converter_note(sources->converter, NOTE_INFO, text);
	}
}

/* With the stop sampler alone, the only choice is whether to hold. */
static void choose_holding(struct sources *sources, const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE && event->sample.role != SAMPLE_REPEAT;
	if (!is_sample && event->kind != EVENT_ATTACH)
		return;
	bool needed = converter_needs_held_samples(sources->converter, event->pid);
	if (needed != (is_sample && event->sample.held))
		stop_sampler_hold(sources->stop, event->pid, needed);
}

static bool was_handed_over(const struct sources *sources, const struct event *event)
{
	const struct map_entry *handover = map_find(&sources->handover_ns, (uint32_t)event->pid);
	return handover && event->time_ns >= handover->value;
}

static struct sources *self(struct event_sink *sink)
{
	return container_of(sink, struct sources, sink);
}

static struct event_sink *next(struct event_sink *sink)
{
	return converter_sink(self(sink)->converter);
}

static void handle(struct event_sink *sink, const struct event *event)
{
	struct sources *sources = self(sink);
	if (event->kind == EVENT_SAMPLE && event->sample.stream == sources->first_stream &&
	    was_handed_over(sources, event))
		return;
	if (event->kind == EVENT_FORK && event->pid == event->tid) // The pid may have been another's.
		map_remove(&sources->handover_ns, (uint32_t)event->pid);
	next(sink)->handle(next(sink), event);
	if (!sources->perf)
		choose_holding(sources, event);
	else if (!sources->started && event->kind == EVENT_ATTACH)
		vec_push(&sources->attached, event->pid);
	else if (sources->started && !sources->stopped)
		choose_sampler(sources, event->pid, 0);
}

static uint32_t add_stream(struct event_sink *sink, const struct stream *stream)
{
	uint32_t number = next(sink)->add_stream(next(sink), stream);
	if (!self(sink)->samplers.count)
		self(sink)->first_stream = number;
	return number;
}

static void begin_batch(struct event_sink *sink)
{
	next(sink)->begin_batch(next(sink));
}

static void note(struct event_sink *sink, enum note_level level, const char *text)
{
	next(sink)->note(next(sink), level, text);
}

static void capture(struct event_sink *sink, const struct event *event, struct event_batch *captured)
{
	next(sink)->capture(next(sink), event, captured);
}

static struct error *create_first_sampler(struct sources *sources)
{
	const struct sampling_options *options = sources->options;
	enum stream_kind kind = sampling_kind(options);
	if (sources->choice == SAMPLER_PERF && kind == STREAM_WALL)
		return error_new(ERROR_USAGE, "-e wall needs the stop sampler; leave out --sampler");
	if (sources->choice == SAMPLER_STOP || kind == STREAM_WALL)
		return stop_sampler_create(options, &sources->sink, STOP_ALONE, &sources->stop);

	SCOPED(error) err = perf_sampler_create(options, &sources->sink, &sources->perf);
	if (!err || err->kind != ERROR_DENIED || sources->choice == SAMPLER_PERF || kind != STREAM_CPU)
		return TAKE(err);
	SCOPED(error) no_ptrace = tracer_check(getpid());
	if (no_ptrace)
		return error_new(ERROR_DENIED, "%s. The stop sampler cannot stand in: %s", err->message,
				 no_ptrace->message);
	AUTO_FREE char *text =
		xasprintf("sampled by stopping threads, without kernel frames, because %s", err->message);
	converter_note(sources->converter, NOTE_INFO, text);
	return stop_sampler_create(options, &sources->sink, STOP_ALONE, &sources->stop);
}

struct error *sources_create(const struct sampling_options *options, enum sampler_choice choice,
			     struct converter *converter, struct sources **sources_out)
{
	SCOPED(sources) sources = NEW(struct sources);
	*sources = (struct sources){ options,
				     choice,
				     converter,
				     { add_stream, begin_batch, handle, note, capture, wakeup_create() } };
	TRY(create_first_sampler(sources));
	vec_push(&sources->samplers, sources->perf ?: sources->stop);
	*sources_out = TAKE(sources);
	return NULL;
}

void sources_destroy(struct sources *sources)
{
	while (sources->samplers.count) {
		struct sampler *sampler = sources->samplers.items[--sources->samplers.count];
		sampler->ops->destroy(sampler);
	}
	vec_free(&sources->samplers);
	vec_free(&sources->attached);
	map_deinit(&sources->handover_ns);
	fd_close(&sources->sink.ready_fd);
	free(sources);
}

struct error *sources_add_child(struct sources *sources, pid_t pid)
{
	struct sampler *first = sources->samplers.items[0];
	sources->child = pid;
	return first->ops->add_child(first, pid);
}

struct error *sources_attach(struct sources *sources, pid_t pid)
{
	struct sampler *first = sources->samplers.items[0];
	return first->ops->attach(first, pid);
}

struct error *sources_add_cgroup(struct sources *sources, int fd)
{
	struct sampler *first = sources->samplers.items[0];
	return first->ops->add_cgroup(first, fd);
}

struct error *sources_start(struct sources *sources)
{
	uint64_t start_ns = clock_now_ns();
	vec_for_each(sampler, &sources->samplers)
		TRY((*sampler)->ops->start(*sampler));
	sources->started = true;
	vec_for_each(pid, &sources->attached)
		choose_sampler(sources, *pid, start_ns);
	return NULL;
}

int sources_fd(const struct sources *sources)
{
	return sources->sink.ready_fd;
}

uint64_t sources_due_ns(const struct sources *sources)
{
	uint64_t due_ns = UINT64_MAX;
	vec_for_each(sampler, &sources->samplers) {
		uint64_t own_ns = (*sampler)->ops->due_ns ? (*sampler)->ops->due_ns(*sampler) : UINT64_MAX;
		due_ns = MIN(due_ns, own_ns);
	}
	return due_ns;
}

/* A held sample needs the changes that came before it, and must not wait for more than one batch. */
bool sources_deliver(struct sources *sources)
{
	if (sources->perf && sources->stop && stop_sampler_is_holding(sources->stop))
		perf_sampler_hurry(sources->perf);
	bool any = false;
	for (size_t i = 0; i < sources->samplers.count; i++) // An event may add to them.
		any |= sources->samplers.items[i]->ops->deliver(sources->samplers.items[i]);
	return any;
}

void sources_stop(struct sources *sources)
{
	sources->stopped = true;
	vec_for_each(sampler, &sources->samplers)
		(*sampler)->ops->stop(*sampler);
}

const char *sources_sampler_of(const struct sources *sources, pid_t pid)
{
	if (!sources->perf || !converter_needs_held_samples(sources->converter, pid))
		return sources->perf ? "perf" : "stop";
	SCOPED(error) refusal = check_handover(sources, pid);
	return refusal ? "perf" : "stop";
}
