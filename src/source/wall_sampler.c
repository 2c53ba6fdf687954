#include "source/wall_sampler.h"

#include "base/clock.h"
#include "base/map.h"
#include "source/perf/perf_sampler.h"
#include "source/ptrace/stop_sampler.h"

/* Perf samples come this much more often than polls, so that few have to stand for two. */
enum { PERF_SAMPLES_PER_POLL = 2 };

struct wall_sampler {
	struct sampler sampler;
	struct sampler *perf, *poll;
	struct event_sink inner_sink, *sink;
	struct stream description;
	uint32_t stream, cpu_stream;
	bool wants_cpu; // As a stream of its own too.
	struct map running_ns; // By tid: time that waits for a perf sample.
	uint64_t unsampled_ns; // The same, of threads that have ended.
	bool has_hurried, is_stopped;
};

static struct wall_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct wall_sampler, sampler);
}

static struct wall_sampler *of_sink(struct event_sink *sink)
{
	return container_of(sink, struct wall_sampler, inner_sink);
}

/* The numbers of streams that the sink never hears of. */
enum { HIDDEN_CPU_STREAM = INT32_MAX - 1, POLL_STREAM };

static uint32_t add_stream(struct event_sink *sink, const struct stream *stream)
{
	struct wall_sampler *wall = of_sink(sink);
	if (stream->kind != STREAM_WALL && stream->kind != STREAM_CPU)
		return wall->sink->add_stream(wall->sink, stream);
	wall->description.limits |= stream->limits;
	if (stream->kind == STREAM_CPU)
		return wall->cpu_stream = wall->wants_cpu ? wall->sink->add_stream(wall->sink, stream)
							  : HIDDEN_CPU_STREAM;
	wall->description.frequency_hz = stream->frequency_hz;
	return POLL_STREAM;
}

static uint64_t take_running_time(struct wall_sampler *wall, pid_t tid)
{
	const struct map_entry *entry = map_find(&wall->running_ns, (uint32_t)tid);
	uint64_t running_ns = entry ? entry->value : 0;
	map_remove(&wall->running_ns, (uint32_t)tid);
	return running_ns;
}

static void on_sample(struct wall_sampler *wall, struct event event)
{
	struct sample_event *sample = &event.sample;
	bool is_out_of_sight = sample->kernel_depth && wall->description.limits & STREAM_USER_ONLY;
	if (sample->role == SAMPLE_RUNNING && !is_out_of_sight) {
		map_insert(&wall->running_ns, (uint32_t)event.tid)->value += sample->weight;
		return;
	}
	if (sample->role == SAMPLE_RUNNING)
		sample->role = SAMPLE_WHOLE;
	if (sample->stream == wall->cpu_stream)
		sample->weight = take_running_time(wall, event.tid);
	sample->stream = wall->stream;
	if (sample->weight)
		wall->sink->handle(wall->sink, &event);
}

static void handle(struct event_sink *sink, const struct event *event)
{
	struct wall_sampler *wall = of_sink(sink);
	if (event->kind == EVENT_EXIT)
		wall->unsampled_ns += take_running_time(wall, event->tid);
	bool is_sample = event->kind == EVENT_SAMPLE && event->sample.role != SAMPLE_HIT;
	bool is_cpu = is_sample && event->sample.stream == wall->cpu_stream;
	bool is_polled = is_sample && event->sample.stream == POLL_STREAM;
	if (is_cpu ? wall->wants_cpu : !is_polled)
		wall->sink->handle(wall->sink, event);
	if (is_cpu || is_polled)
		on_sample(wall, *event);
}

static void begin_batch(struct event_sink *sink)
{
	of_sink(sink)->sink->begin_batch(of_sink(sink)->sink);
}

static void note(struct event_sink *sink, enum note_level level, const char *text)
{
	of_sink(sink)->sink->note(of_sink(sink)->sink, level, text);
}

static struct capturer *create_capturer(struct event_sink *sink)
{
	return of_sink(sink)->sink->create_capturer(of_sink(sink)->sink);
}

static bool wants_captures(struct event_sink *sink)
{
	return of_sink(sink)->sink->wants_captures(of_sink(sink)->sink);
}

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	struct wall_sampler *wall = self(sampler);
	return wall->perf->ops->add_child(wall->perf, pid) ?: wall->poll->ops->add_child(wall->poll, pid);
}

static struct error *attach(struct sampler *sampler, pid_t pid)
{
	struct wall_sampler *wall = self(sampler);
	return wall->perf->ops->attach(wall->perf, pid) ?: wall->poll->ops->attach(wall->poll, pid);
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	struct wall_sampler *wall = self(sampler);
	return wall->perf->ops->add_cgroup(wall->perf, fd) ?: wall->poll->ops->add_cgroup(wall->poll, fd);
}

static struct error *start(struct sampler *sampler)
{
	struct wall_sampler *wall = self(sampler);
	return wall->perf->ops->start(wall->perf) ?: wall->poll->ops->start(wall->poll);
}

static uint64_t due_ns(struct sampler *sampler)
{
	return self(sampler)->perf->ops->due_ns(self(sampler)->perf);
}

static void hurry(struct sampler *sampler)
{
	self(sampler)->perf->ops->hurry(self(sampler)->perf);
}

static void tell_unsampled(struct wall_sampler *wall)
{
	uint64_t period_ns = NS_PER_S / wall->description.frequency_hz, lost = wall->unsampled_ns / period_ns;
	wall->unsampled_ns %= period_ns;
	if (lost)
		wall->sink->handle(wall->sink,
				   &(struct event){ EVENT_LOST_SAMPLES, clock_now_ns(), .lost = lost });
}

/* A polled thread needs the changes that came before it. */
static bool deliver(struct sampler *sampler)
{
	struct wall_sampler *wall = self(sampler);
	bool was_polled = stop_sampler_has_events(wall->poll);
	if (was_polled && !wall->has_hurried)
		hurry(sampler);
	wall->has_hurried = was_polled;
	if (wall->perf->ops->deliver(wall->perf))
		return true;
	wall->has_hurried = false;
	bool any = (was_polled || wall->is_stopped) && wall->poll->ops->deliver(wall->poll);
	tell_unsampled(wall);
	return any;
}

static void stop(struct sampler *sampler)
{
	struct wall_sampler *wall = self(sampler);
	wall->poll->ops->stop(wall->poll);
	wall->perf->ops->stop(wall->perf);
	wall->is_stopped = true;
}

static void destroy(struct sampler *sampler)
{
	struct wall_sampler *wall = self(sampler);
	if (wall->poll)
		wall->poll->ops->destroy(wall->poll);
	if (wall->perf)
		wall->perf->ops->destroy(wall->perf);
	map_deinit(&wall->running_ns);
	free(wall);
}

static struct error *create_both(struct wall_sampler *wall, const struct sampling_options *options)
{
	if (options->of_cgroup) // Unlike CPU time, wall time of one's own processes needs no flag then.
		TRY(perf_sampler_check(PERF_NEEDS_CGROUP));
	TRY(stop_sampler_create(options, &wall->inner_sink, STOP_NO_THREAD, &wall->poll));
	struct sampling_options perf_options = *options;
	vec_for_each(event, &perf_options.events) {
		if (event->source == SOURCE_WALL && !wall->wants_cpu)
			*event = (struct wanted_event){ "cpu-clock", SOURCE_CPU,
							.frequency_hz = PERF_SAMPLES_PER_POLL *
									wall->description.frequency_hz };
	}
	TRY(perf_sampler_create(&perf_options, &wall->inner_sink, &wall->perf));
	wall->sampler.breakpoints = wall->perf->breakpoints;
	return NULL;
}

struct error *wall_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  struct sampler **sampler_out)
{
	static const struct sampler_ops ops = {
		.name = "perf",
		.add_child = add_child,
		.attach = attach,
		.add_cgroup = add_cgroup,
		.start = start,
		.due_ns = due_ns,
		.hurry = hurry,
		.deliver = deliver,
		.stop = stop,
		.destroy = destroy,
	};

	struct wall_sampler *wall = NEW(struct wall_sampler);
	*wall = (struct wall_sampler){
		{ &ops },
		.inner_sink = { add_stream, begin_batch, handle, note, create_capturer, wants_captures,
				sink->ready_fd },
		.sink = sink,
		.wants_cpu = sampling_find(options, SOURCE_CPU),
		.description = { STREAM_WALL, "wall", ops.name },
	};
	struct error *err = create_both(wall, options);
	if (err) {
		destroy(&wall->sampler);
		return err;
	}
	wall->stream = sink->add_stream(sink, &wall->description);
	*sampler_out = &wall->sampler;
	return NULL;
}
