/*
 * Chooses the sampler. Where perf events work they follow every process, and the stop sampler takes over the
 * samples of those that must be held. Each moment of a process's CPU time belongs to just one of the two.
 */
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "os/proc.h"
#include "source/ptrace/stop_sampler.h"
#include "source/ptrace/tracer.h"

/* In place of the time of a handover that failed. */
#define NEVER UINT64_MAX

struct mixed_sampler {
	struct sampler sampler;
	const struct sampling_options *options;
	struct event_sink *sink;
	struct event_sink filter; // What the perf sampler takes for its sink.
	struct sampler *perf, *stop; // The second is made when a process first needs it.
	pid_t child;
	bool started, stopped;
	struct pid_list attached;
	struct map handover_ns; // By pid.
};

bool sampling_is_wall(const struct sampling_options *options)
{
	return options->event && strcmp(options->event, "wall") == 0;
}

bool sampling_is_cpu_time(const struct sampling_options *options)
{
	const char *event = options->event ?: "cpu";
	return strcmp(event, "cpu") == 0 || strcmp(event, "cpu-clock") == 0 ||
	       strcmp(event, "task-clock") == 0;
}

static struct mixed_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct mixed_sampler, sampler);
}

static struct mixed_sampler *owner(struct event_sink *filter)
{
	return container_of(filter, struct mixed_sampler, filter);
}

static struct error *hand_over(struct mixed_sampler *mixed, pid_t pid)
{
	if (mixed->options->sampler == SAMPLER_PERF)
		return error_new(ERROR_USAGE, "the perf sampler cannot read them; leave out --sampler");
	if (!sampling_is_cpu_time(mixed->options))
		return error_new(ERROR_USAGE,
				 "they can be read only for CPU time or wall time; leave out -e");
	TRY(tracer_check(pid));
	if (!mixed->stop) {
		struct sampler *stop;
		TRY(stop_sampler_create_beside(mixed->options, mixed->sink, mixed->perf->ops->fd(mixed->perf),
					       &stop));
		stop_sampler_spare_child(stop, mixed->child);
		struct error *err = stop->ops->start(stop);
		if (err) {
			stop->ops->destroy(stop);
			return err;
		}
		mixed->stop = stop;
	}
	stop_sampler_hold(mixed->stop, pid, true);
	return NULL;
}

static void take_back(struct mixed_sampler *mixed, pid_t pid)
{
	if (map_remove(&mixed->handover_ns, (uint32_t)pid) && mixed->stop)
		stop_sampler_hold(mixed->stop, pid, false);
}

/* @param from_ns Its perf samples from then on are dropped; 0 for the moment of the handover. */
static void review(struct mixed_sampler *mixed, pid_t pid, uint64_t from_ns)
{
	if (!mixed->sink->needs_held_samples(mixed->sink, pid)) {
		take_back(mixed, pid);
		return;
	}
	if (map_find(&mixed->handover_ns, (uint32_t)pid))
		return;
	SCOPED(error) err = hand_over(mixed, pid);
	map_insert(&mixed->handover_ns, (uint32_t)pid)->value = err ? NEVER : from_ns ?: clock_now_ns();
	if (err) {
		AUTO_FREE char *text = xasprintf("an interpreter's own frames are missing: %s", err->message);
		mixed->sink->note(mixed->sink, text);
	}
}

static void filter_event(struct event_sink *filter, const struct event *event)
{
	struct mixed_sampler *mixed = owner(filter);
	const struct map_entry *handover = map_find(&mixed->handover_ns, (uint32_t)event->pid);
	if (event->kind == EVENT_SAMPLE && handover && event->time_ns >= handover->value)
		return;
	mixed->sink->handle(mixed->sink, event);
	if (!mixed->started && event->kind == EVENT_ATTACH)
		vec_push(&mixed->attached, event->pid);
	else if (mixed->started && !mixed->stopped)
		review(mixed, event->pid, 0);
}

static uint32_t filter_stream(struct event_sink *filter, const struct stream *stream)
{
	return owner(filter)->sink->add_stream(owner(filter)->sink, stream);
}

static void filter_batch(struct event_sink *filter)
{
	owner(filter)->sink->begin_batch(owner(filter)->sink);
}

static void filter_note(struct event_sink *filter, const char *text)
{
	owner(filter)->sink->note(owner(filter)->sink, text);
}

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	struct mixed_sampler *mixed = self(sampler);
	mixed->child = pid;
	return mixed->perf->ops->add_child(mixed->perf, pid);
}

static struct error *attach(struct sampler *sampler, pid_t pid)
{
	return self(sampler)->perf->ops->attach(self(sampler)->perf, pid);
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	return self(sampler)->perf->ops->add_cgroup(self(sampler)->perf, fd);
}

static struct error *start(struct sampler *sampler)
{
	struct mixed_sampler *mixed = self(sampler);
	uint64_t start_ns = clock_now_ns();
	TRY(mixed->perf->ops->start(mixed->perf));
	mixed->started = true;
	vec_for_each(pid, &mixed->attached)
		review(mixed, *pid, start_ns);
	return NULL;
}

static uint64_t due_ns(struct sampler *sampler)
{
	return self(sampler)->perf->ops->due_ns(self(sampler)->perf);
}

static int ready_fd(struct sampler *sampler)
{
	return self(sampler)->perf->ops->fd(self(sampler)->perf);
}

/* A held sample needs the changes that came before it, and must not wait for more than one batch. */
static bool deliver(struct sampler *sampler)
{
	struct mixed_sampler *mixed = self(sampler);
	bool any = mixed->perf->ops->deliver(mixed->perf);
	return (mixed->stop && mixed->stop->ops->deliver(mixed->stop)) || any;
}

static void stop(struct sampler *sampler)
{
	struct mixed_sampler *mixed = self(sampler);
	mixed->stopped = true;
	mixed->perf->ops->stop(mixed->perf);
	if (mixed->stop)
		mixed->stop->ops->stop(mixed->stop);
}

static void destroy(struct sampler *sampler)
{
	struct mixed_sampler *mixed = self(sampler);
	if (mixed->stop)
		mixed->stop->ops->destroy(mixed->stop);
	if (mixed->perf)
		mixed->perf->ops->destroy(mixed->perf);
	map_deinit(&mixed->handover_ns);
	vec_free(&mixed->attached);
	free(mixed);
}

static struct error *create_mixed(const struct sampling_options *options, struct event_sink *sink,
				  struct sampler **sampler_out)
{
	static const struct sampler_ops ops = {
		.add_child = add_child,
		.attach = attach,
		.add_cgroup = add_cgroup,
		.start = start,
		.fd = ready_fd,
		.due_ns = due_ns,
		.deliver = deliver,
		.stop = stop,
		.destroy = destroy,
	};

	struct mixed_sampler *mixed = NEW(struct mixed_sampler);
	*mixed = (struct mixed_sampler){
		{ &ops }, options, sink, { filter_stream, filter_batch, filter_event, filter_note }
	};
	struct error *err = perf_sampler_create(options, &mixed->filter, &mixed->perf);
	if (err)
		destroy(&mixed->sampler);
	else
		*sampler_out = &mixed->sampler;
	return err;
}

struct error *sampler_create(const struct sampling_options *options, struct event_sink *sink,
			     struct sampler **sampler_out)
{
	if (options->sampler == SAMPLER_PERF && sampling_is_wall(options))
		return error_new(ERROR_USAGE, "-e wall needs the stop sampler; leave out --sampler");
	if (options->sampler == SAMPLER_STOP || sampling_is_wall(options))
		return stop_sampler_create(options, sink, sampler_out);

	SCOPED(error) err = create_mixed(options, sink, sampler_out);
	if (!err || err->kind != ERROR_DENIED || options->sampler == SAMPLER_PERF ||
	    !sampling_is_cpu_time(options))
		return TAKE(err);
	SCOPED(error) no_ptrace = tracer_check(getpid());
	if (no_ptrace)
		return error_new(ERROR_DENIED, "%s. The stop sampler cannot stand in: %s", err->message,
				 no_ptrace->message);
	AUTO_FREE char *text =
		xasprintf("sampled by stopping threads, without kernel frames, because %s", err->message);
	sink->note(sink, text);
	return stop_sampler_create(options, sink, sampler_out);
}
