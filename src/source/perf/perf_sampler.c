/* Samples through perf events. */
#include "source/perf/perf_sampler.h"

#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/thread.h"
#include "os/cpus.h"
#include "os/descriptors.h"
#include "os/proc.h"
#include "source/perf/cgroup_members.h"
#include "source/perf/decode.h"
#include "source/perf/events.h"
#include "source/perf/ring_reader.h"
#include "source/perf/target_events.h"

#define DEFAULT_EVENT "cpu-clock"
#define CGROUP_DENIED "not permitted to sample a whole cgroup or host"
#define ALLOW_KERNEL "or allow it with `sysctl kernel.perf_event_paranoid=1`"

#define CPU_CHECK_INTERVAL_NS (250 * NS_PER_MS)

/* For a period below the timer's floor. At the floor itself most samples are lost. */
#define RAISED_PERIOD_NS (100 * NS_PER_US)

enum { DEFAULT_HZ = 999, MIN_SAMPLES_IN_RING = 16, SPARE_DESCRIPTORS = 256 };

struct perf_sampler {
	struct sampler sampler;
	struct event_sink *sink;
	const char *event_name;
	uint32_t stream;
	bool counts_time;
	bool is_sampling, is_waking;
	struct ring_set source;
	struct ring_reader *reader;
	struct target_events events;
	struct cgroup_members members; // It has a sink only if the target is a cgroup.

	// For a CPU that comes online later.
	struct map cpu_marks; // Of those that have had their turn.
	struct map processes; // The pids that are followed, unless the target is a cgroup.
	pid_t newest_pid; // At the last check.
	uint64_t check_at_ns;
};

static struct perf_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct perf_sampler, sampler);
}

static struct error *memory_limit(const struct perf_sampler *perf, const struct sampling_options *options)
{
	uint32_t copied = perf->source.attrs[RING_SAMPLES].sample_stack_user;
	if (copied >= ((options->stack_size ?: MAX_STACK_COPY) & ~7u))
		return NULL;
	return error_new(ERROR_DENIED,
			 "little memory may be locked, so only %u bytes of each stack are copied; "
			 "raise ulimit -l to %ld",
			 copied, ring_set_usual_locked_kb());
}

/* Rings, and then the stack copy, shrink to fit the limit on locked memory. */
static struct error *size_rings(struct perf_sampler *perf, const struct sampling_options *options)
{
	struct perf_event_attr *attr = &perf->source.attrs[RING_SAMPLES];
	uint32_t copy = options->stack_size ?: MAX_STACK_COPY;
	uint64_t hz = attr->freq	  ? attr->sample_freq
		      : perf->counts_time ? NS_PER_S / attr->sample_period
					  : DEFAULT_HZ;
	int status = ring_set_open(&perf->source, copy * hz);
	if (status == -ENOMEM)
		return error_new(ERROR_SYSTEM,
				 "cannot lock memory for the sample rings; raise ulimit -l to %ld, "
				 "end other profilers, or use --sampler stop",
				 ring_set_usual_locked_kb());
	if (status < 0)
		return perf_event_explain(-status, &perf->source.attrs[RING_CHANGES], perf->event_name, 0);

	attr->sample_stack_user =
		(uint32_t)MIN(copy, perf->source.size / (options->stack_size ? 2 : MIN_SAMPLES_IN_RING)) &
		~7u;
	return NULL;
}

static void describe_events(struct perf_event_attr *attrs, const struct perf_event_kind *kind,
			    const struct sampling_options *options)
{
	struct perf_event_attr common = {
		.size = sizeof(common),
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.disabled = true,
		.inherit = true,
		.exclude_hv = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};

	struct perf_event_attr *samples = &attrs[RING_SAMPLES], *changes = &attrs[RING_CHANGES];
	*samples = *changes = common;
	samples->type = kind->type;
	samples->config = kind->config;
	samples->freq = !options->period;
	samples->sample_period = options->period ?: options->frequency_hz ?: DEFAULT_HZ;
	if (options->period && options->period < PERF_MIN_CLOCK_PERIOD_NS && kind->counts_time)
		samples->sample_period = RAISED_PERIOD_NS;
	samples->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	// Asked for the period, the kernel samples every software event, whatever period was set.
	samples->sample_type |= samples->freq ? PERF_SAMPLE_PERIOD : 0;
	samples->read_format = FORMAT_LOST;
	samples->sample_regs_user = REGS_PERF_MASK;
	samples->exclude_callchain_user = true;
	samples->exclude_idle = kind->counts_time;

	changes->type = PERF_TYPE_SOFTWARE;
	changes->config = PERF_COUNT_SW_DUMMY;
	changes->exclude_kernel = true;
	changes->mmap = changes->mmap2 = changes->comm = changes->comm_exec = changes->task = true;
}

/* Tries the event on ourselves, to tell what the machine refuses from what a target does. */
static struct error *probe(struct perf_sampler *perf)
{
	struct perf_event_attr *attr = &perf->source.attrs[RING_SAMPLES];
	AUTO_FD fd = perf_event_open(attr, 0, -1, 0);
	if (fd == -EINVAL) {
		attr->read_format = 0;
		fd = perf_event_open(attr, 0, -1, 0);
	}
	if (fd == -EACCES || fd == -EPERM) {
		attr->exclude_kernel = attr->exclude_callchain_kernel = true;
		fd = perf_event_open(attr, 0, -1, 0);
	}
	return fd < 0 ? perf_event_explain(-fd, attr, perf->event_name, 0) : NULL;
}

static struct error *check_descriptors(struct perf_sampler *perf, size_t threads)
{
	size_t sets = threads * perf->source.rings.count / RING_ROLES, left = descriptors_left();
	size_t needed = sets * (EVENT_ROLES - 1) + descriptors_reserved();
	perf->events.always_wakes = threads > 1 && needed + sets > left;
	if (threads <= 1 || needed <= left)
		return NULL;
	return error_new(ERROR_DENIED,
			 "perf events for %zu threads take more open files than the limit of %zu; raise "
			 "ulimit -Hn to %zu",
			 threads, descriptors_limit(),
			 descriptors_limit() - left + needed + SPARE_DESCRIPTORS);
}

static struct error *kernel_limit(const struct perf_sampler *perf)
{
	if (!perf->source.attrs[RING_SAMPLES].exclude_kernel)
		return NULL;
	return error_new(ERROR_DENIED, "time in the kernel is not sampled; %s, " ALLOW_KERNEL,
			 PRIVILEGE_REMEDY("CAP_PERFMON"));
}

static struct error *check_event_place(const struct perf_sampler *perf, const struct perf_event_kind *kind)
{
	if (!kind->only_in_kernel || !perf->source.attrs[RING_SAMPLES].exclude_kernel)
		return NULL;
	return error_new(ERROR_DENIED,
			 "%s happen only in the kernel, which may not be sampled; %s, " ALLOW_KERNEL,
			 perf->event_name, PRIVILEGE_REMEDY("CAP_PERFMON"));
}

static void note_limit(struct perf_sampler *perf, struct error *limit)
{
	SCOPED(error) err = limit;
	if (err)
		perf->sink->note(perf->sink, NOTE_INFO, err->message);
}

static struct ring_range all_rings(const struct perf_sampler *perf)
{
	return (struct ring_range){ 0, perf->source.rings.count };
}

static struct error *explain(struct perf_sampler *perf, int status, pid_t pid)
{
	return perf_event_explain(-status, &perf->source.attrs[RING_SAMPLES], perf->event_name, pid);
}

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	struct perf_sampler *perf = self(sampler);
	map_insert(&perf->processes, (uint32_t)pid);
	int status = target_events_add_child(&perf->events, pid, all_rings(perf));
	return status < 0 ? explain(perf, status, pid) : NULL;
}

static struct error *follow_family(struct perf_sampler *perf, struct pid_list *family, pid_t first_pid,
				   struct ring_range rings)
{
	int status = target_events_add_family(&perf->events, family, first_pid, rings);
	if (status < 0)
		return explain(perf, status, family->items[0]);
	perf->sink->begin_batch(perf->sink);
	vec_for_each(member, family) {
		if (map_find(&perf->processes, (uint32_t)*member))
			continue;
		map_insert(&perf->processes, (uint32_t)*member);
		perf->sink->handle(perf->sink,
				   &(struct event){ EVENT_ATTACH, clock_now_ns(), *member, *member });
	}
	return NULL;
}

static struct error *attach(struct sampler *sampler, pid_t pid)
{
	AUTO_FREE struct pid_list family = { 0 };
	vec_push(&family, pid);
	return follow_family(self(sampler), &family, proc_newest_pid() + 1, all_rings(self(sampler)));
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	struct perf_sampler *perf = self(sampler);
	perf->members = (struct cgroup_members){ perf->sink, fd };
	int status = target_events_add_cgroup(&perf->events, fd, all_rings(perf));
	if (status == -EACCES || status == -EPERM)
		return error_new(ERROR_DENIED,
				 CGROUP_DENIED "; %s, or use --sampler stop for your own processes",
				 PRIVILEGE_REMEDY("CAP_PERFMON"));
	if (status == -ENOENT)
		return error_new(ERROR_NOT_FOUND,
				 "that cgroup is not in the hierarchy that has the perf_event "
				 "controller; give its name from /proc/PID/cgroup");
	return status < 0 ? explain(perf, status, 0) : NULL;
}

/* A thread's events outlast a CPU's time offline. Those of a cgroup belong to the CPU, and die with it. */
static uint64_t cpu_mark(const struct perf_sampler *perf, int cpu)
{
	return perf->members.sink ? cpu_online_mark(cpu) : 0;
}

static void enable_samples(struct perf_sampler *perf)
{
	perf->is_waking = perf->sink->wants_captures(perf->sink) || perf->events.always_wakes;
	SCOPED(error) err = perf->is_waking ? ring_reader_capture(perf->reader) : NULL;
	if (err) {
		AUTO_FREE char *text = xasprintf(
			"stacks lack the frames of interpreters, and deep ones are cut: %s", err->message);
		perf->sink->note(perf->sink, NOTE_WARNING, text);
	}
	target_events_enable(&perf->events, perf->is_waking);
}

static void follow_sink(struct perf_sampler *perf)
{
	if (perf->is_sampling && !perf->events.always_wakes &&
	    perf->is_waking != perf->sink->wants_captures(perf->sink))
		enable_samples(perf);
}

static struct error *start(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	vec_for_each(ring, &perf->source.rings)
		map_insert(&perf->cpu_marks, (uint32_t)ring->cpu)->value = cpu_mark(perf, ring->cpu);
	perf->newest_pid = proc_newest_pid();
	TRY(ring_reader_start(&perf->source, perf->sink, &perf->reader));
	perf->is_sampling = true;
	enable_samples(perf);
	return NULL;
}

static struct pid_list list_live_processes(struct perf_sampler *perf)
{
	struct pid_list live = { 0 };
	map_for_each(entry, &perf->processes) {
		if (proc_exists((pid_t)map_key(entry)))
			vec_push(&live, (pid_t)map_key(entry));
	}
	map_clear(&perf->processes);
	vec_for_each(pid, &live)
		map_insert(&perf->processes, (uint32_t)*pid);
	return live;
}

static struct error *follow_on_cpu(struct perf_sampler *perf, int cpu, struct pid_list *processes)
{
	struct ring_set *source = &perf->source;
	size_t first = 0;
	while (first < source->rings.count && source->rings.items[first].cpu != cpu)
		first++;
	int status = first < source->rings.count ? 0 : ring_set_add_cpu(source, cpu);
	if (status < 0)
		return error_from_errno(-status, "cannot open its rings");

	struct ring_range rings = { first, first + RING_ROLES };
	if (!perf->members.sink)
		return follow_family(perf, processes, perf->newest_pid + 1, rings);
	status = target_events_add_cgroup(&perf->events, perf->members.cgroup_fd, rings);
	return status < 0 ? explain(perf, status, 0) : NULL;
}

static void add_cpu(struct perf_sampler *perf, int cpu, struct pid_list *processes)
{
	ring_reader_stop(perf->reader);
	struct error *failure = follow_on_cpu(perf, cpu, processes);
	SCOPED(error) err = error_first(failure, ring_reader_resume(perf->reader));
	AUTO_FREE char *text =
		err ? xasprintf("CPU %d came online, and is not sampled: %s", cpu, err->message)
		    : xasprintf("CPU %d came online, and was sampled from a moment later", cpu);
	perf->sink->note(perf->sink, err ? NOTE_WARNING : NOTE_INFO, text);

	// What the targets have done there so far went unreported.
	perf->sink->handle(perf->sink, &(struct event){ EVENT_LOST_CHANGES, clock_now_ns() });
	enable_samples(perf);
}

static void check_cpus(struct perf_sampler *perf)
{
	if (clock_now_ns() < perf->check_at_ns)
		return;
	perf->check_at_ns = clock_now_ns() + CPU_CHECK_INTERVAL_NS;
	pid_t newest_pid = proc_newest_pid();
	AUTO_FREE struct pid_list processes = list_live_processes(perf);
	AUTO_FREE struct cpu_list cpus = cpus_online();
	vec_for_each(cpu, &cpus) {
		const struct map_entry *known = map_find(&perf->cpu_marks, (uint32_t)*cpu);
		uint64_t mark = cpu_mark(perf, *cpu);
		if (known && known->value == mark)
			continue;
		map_insert(&perf->cpu_marks, (uint32_t)*cpu)->value = mark;
		add_cpu(perf, *cpu, &processes);
	}
	perf->newest_pid = newest_pid;
}

static uint64_t due_ns(struct sampler *sampler)
{
	return ring_reader_due_ns(self(sampler)->reader);
}

static bool deliver(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	follow_sink(perf);
	SCOPED(event_batch) batch = ring_reader_next(perf->reader);
	if (!batch)
		check_cpus(perf);
	if (!batch && perf->members.sink)
		cgroup_members_update(&perf->members);
	if (!batch)
		return false;
	perf->sink->begin_batch(perf->sink);
	vec_for_each(kept, &batch->events) {
		struct sample_event *sample = &kept->event.sample;
		if (kept->event.kind == EVENT_SAMPLE) {
			sample->stream = perf->stream;
			sample->period_ns = perf->counts_time ? sample->weight : 0;
		}
		if (perf->members.sink)
			continue;
		if (kept->event.kind == EVENT_FORK)
			map_insert(&perf->processes, (uint32_t)kept->event.pid);
		perf->sink->handle(perf->sink, &kept->event);
		follow_sink(perf);
	}
	if (perf->members.sink)
		cgroup_members_deliver(&perf->members, perf->reader, batch);
	return true;
}

static void hurry(struct sampler *sampler)
{
	ring_reader_hurry(self(sampler)->reader);
}

static void stop(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	uint64_t lost = target_events_disable(&perf->events);
	perf->is_sampling = false;
	perf->check_at_ns = UINT64_MAX;
	ring_reader_stop(perf->reader);
	ring_reader_settle_losses(perf->reader, lost);
}

static void destroy(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	if (perf->reader)
		ring_reader_destroy(perf->reader);
	target_events_deinit(&perf->events);
	ring_set_close(&perf->source);
	if (perf->source.witnesses)
		witnesses_destroy(perf->source.witnesses);
	map_deinit(&perf->cpu_marks);
	map_deinit(&perf->processes);
	cgroup_members_deinit(&perf->members);
	free(perf);
}

static struct error *prepare(struct perf_sampler *perf, const struct perf_event_kind *kind,
			     const struct sampling_options *options)
{
	TRY(probe(perf));
	TRY(check_event_place(perf, kind));
	TRY(size_rings(perf, options));
	return check_descriptors(perf, options->threads);
}

static uint32_t limits_of(const struct perf_sampler *perf, const struct sampling_options *options)
{
	return (perf->source.attrs[RING_SAMPLES].exclude_kernel ? STREAM_USER_ONLY : 0) |
	       (perf->source.witnesses ? 0 : STREAM_NO_WITNESS) |
	       (sampling_copies_little(options) ? STREAM_SMALL_COPY : 0) |
	       (perf->source.has_shrunk ? STREAM_SMALL_RINGS : 0) |
	       (thread_may_preempt_always() ? 0 : STREAM_NO_REAL_TIME);
}

struct error *perf_sampler_create(const struct sampling_options *options, struct event_sink *sink,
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

	struct perf_event_kind kind;
	const char *name = event_list_or_default(&options->events)->items[0].name;
	TRY(perf_event_by_name(name, &kind));

	struct perf_sampler *perf = NEW(struct perf_sampler);
	*perf = (struct perf_sampler){
		{ &ops }, sink, name, .counts_time = kind.counts_time, .events = { &perf->source }
	};
	describe_events(perf->source.attrs, &kind, options);
	struct error *err = prepare(perf, &kind, options);
	if (err) {
		destroy(&perf->sampler);
		return err;
	}

	note_limit(perf, kernel_limit(perf));
	note_limit(perf, memory_limit(perf, options));
	if (options->period && options->period < perf->source.attrs[RING_SAMPLES].sample_period)
		sink->note(sink, NOTE_INFO,
			   "-c was raised to 100000: it counts nanoseconds, and the kernel's timer stops at "
			   "10000");
	perf->source.witnesses = options->no_witness ? NULL : witnesses_create();

	uint32_t hz = options->period ? 0 : options->frequency_hz ?: DEFAULT_HZ;
	perf->stream =
		sink->add_stream(sink, &(struct stream){ kind.counts_time ? STREAM_CPU : STREAM_COUNT, name,
							 ops.name, hz, limits_of(perf, options) });
	*sampler_out = &perf->sampler;
	return NULL;
}

struct error *perf_sampler_check(enum perf_need need)
{
	const struct sampling_options options = { 0 };
	struct perf_sampler perf = { .event_name = DEFAULT_EVENT };
	struct perf_event_kind kind;
	TRY(perf_event_by_name(perf.event_name, &kind));
	describe_events(perf.source.attrs, &kind, &options);
	TRY(probe(&perf));
	if (need == PERF_NEEDS_CGROUP) {
		AUTO_FD fd = perf_event_open(&perf.source.attrs[RING_CHANGES], -1, sched_getcpu(), 0);
		return fd < 0 ? error_new(ERROR_DENIED, CGROUP_DENIED "; %s", PRIVILEGE_REMEDY("CAP_PERFMON"))
			      : NULL;
	}
	if (need != PERF_NEEDS_MEMORY)
		return need == PERF_NEEDS_KERNEL ? kernel_limit(&perf) : NULL;

	TRY(size_rings(&perf, &options));
	ring_set_close(&perf.source);
	return memory_limit(&perf, &options);
}
