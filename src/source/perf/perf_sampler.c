/* Samples through perf events. */
#include "source/perf/perf_sampler.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/thread.h"
#include "os/cpus.h"
#include "os/enclosing_cgroup.h"
#include "os/proc.h"
#include "source/perf/breakpoint_events.h"
#include "source/perf/cgroup_members.h"
#include "source/perf/event_templates.h"
#include "source/perf/off_cpu.h"
#include "source/perf/ring_reader.h"
#include "source/perf/target_events.h"

#define CGROUP_DENIED "not permitted to sample a whole cgroup or host"

#define CHECK_INTERVAL_NS (250 * NS_PER_MS)
#define MAX_CHECK_INTERVAL_NS (5 * NS_PER_S)

/* Checking the targets' cgroups may take one part in this many of the time. */
enum { CHECK_TIME_SHARE = 200 };

enum { MIN_SAMPLES_IN_RING = 16 };

struct perf_sampler {
	struct sampler sampler;
	struct event_sink *sink;
	struct event_sink outlet; // Takes only events and notes, on their way to the sink.
	bool is_sampling, is_waking, hits_need_captures;
	uint32_t stack_size;
	struct ring_set source;
	struct ring_reader *reader;
	struct target_events events;
	struct cgroup_members members; // It has a sink only if the target is a cgroup.
	struct family family; // Otherwise.
	struct breakpoints breakpoints;
	struct breakpoint_events breakpoint_events;
	struct off_cpu *off_cpu; // May be NULL.
	uint64_t stopped_ns; // Until the last waits have been given.

	// For a CPU that comes online later.
	struct map cpu_marks; // Of those that have had their turn.
	pid_t newest_pid; // At the last check.
	uint64_t check_at_ns;

	// For processes that events miss for a while.
	struct enclosing_cgroup enclosing; // LAYOUT_PER_CPU
	bool has_missed_changes;
	pid_t checked_pid, settled_pid; // The newest at the last check of the family, and at the one before.
	uint64_t check_family_at_ns;
};

static struct perf_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct perf_sampler, sampler);
}

static void pass_on(struct event_sink *outlet, const struct event *event)
{
	struct perf_sampler *perf = container_of(outlet, struct perf_sampler, outlet);
	if (perf->off_cpu)
		off_cpu_handle(perf->off_cpu, event);
	else
		perf->sink->handle(perf->sink, event);
}

static void pass_note_on(struct event_sink *outlet, enum note_level level, const char *text)
{
	struct event_sink *sink = container_of(outlet, struct perf_sampler, outlet)->sink;
	sink->note(sink, level, text);
}

static struct error *memory_limit(const struct perf_sampler *perf, const struct sampling_options *options)
{
	if (perf->stack_size >= ((options->stack_size ?: MAX_STACK_COPY) & ~7u))
		return NULL;
	return error_new(ERROR_DENIED,
			 "little memory may be locked, so only %u bytes of each stack are copied; "
			 "raise ulimit -l to %ld",
			 perf->stack_size, ring_set_usual_locked_kb());
}

static struct error *explain(const struct perf_sampler *perf, int status, pid_t pid)
{
	const struct event_template *blamed =
		ring_set_template(&perf->source, ROLE_SAMPLES) ?: vec_last(&perf->source.templates);
	return perf_event_explain(-status, &blamed->attr, blamed->name, pid);
}

/* Rings, and then the stack copy, shrink to fit the limit on locked memory. */
static struct error *size_rings(struct perf_sampler *perf, const struct sampling_options *options)
{
	uint32_t copy = options->stack_size ?: MAX_STACK_COPY;
	int status = ring_set_open(&perf->source, copy * event_templates_rate(&perf->source));
	if (status == -ENOMEM)
		return error_new(ERROR_SYSTEM,
				 "cannot lock memory for the sample rings; raise ulimit -l to %ld, "
				 "end other profilers, or use --sampler stop",
				 ring_set_usual_locked_kb());
	if (status < 0)
		return explain(perf, status, 0);

	perf->stack_size =
		(uint32_t)MIN(copy, perf->source.size / (options->stack_size ? 2 : MIN_SAMPLES_IN_RING)) &
		~7u;
	vec_for_each(template, &perf->source.templates)
		template->attr.sample_stack_user =
			event_role_has_stacks(template->role) ? perf->stack_size : 0;
	return NULL;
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

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	struct perf_sampler *perf = self(sampler);
	family_add(&perf->family, pid);
	int status = target_events_add_child(&perf->events, pid, all_rings(perf));
	return status < 0 ? explain(perf, status, pid) : NULL;
}

static void announce(struct perf_sampler *perf, const struct pid_list *processes)
{
	perf->sink->begin_batch(perf->sink);
	vec_for_each(pid, processes) {
		if (family_add(&perf->family, *pid))
			pass_on(&perf->outlet, &(struct event){ EVENT_ATTACH, clock_now_ns(), *pid, *pid });
	}
}

static struct error *follow_threads(struct perf_sampler *perf, struct pid_list *processes, pid_t first_pid,
				    struct ring_range rings)
{
	int status = target_events_add_family(&perf->events, processes, first_pid, rings);
	if (status < 0)
		return explain(perf, status, processes->items[0]);
	announce(perf, processes);
	return NULL;
}

/* A kernel may lack events for cgroups, or have their controller in no hierarchy that is mounted. */
static struct error *follow_enclosing_cgroup(struct perf_sampler *perf, struct ring_range rings)
{
	if (!perf->enclosing.name) // The targets have ended.
		return NULL;
	int status = target_events_add_cgroup(&perf->events, perf->enclosing.fd, rings);
	if ((status != -ENOENT && status != -EINVAL) || perf->enclosing.fd < 0)
		return status < 0 ? explain(perf, status, 0) : NULL;
	enclosing_cgroup_give_up(&perf->enclosing);
	return follow_enclosing_cgroup(perf, all_rings(perf));
}

static struct error *follow_through_cpus(struct perf_sampler *perf, const struct pid_list *processes)
{
	// Whoever may watch a CPU may not watch every process.
	pid_t pid = processes->items[0];
	AUTO_FD fd = perf_event_open(&perf->source.templates.items[0].attr, pid, -1, 0);
	if (fd < 0 && fd != -ESRCH)
		return explain(perf, fd, pid);

	if (enclosing_cgroup_add(&perf->enclosing, pid)) {
		perf->has_missed_changes |= perf->events.list.count > 0;
		TRY(follow_enclosing_cgroup(perf, all_rings(perf)));
	}
	announce(perf, processes);
	return NULL;
}

static struct error *attach(struct sampler *sampler, pid_t pid)
{
	struct perf_sampler *perf = self(sampler);
	AUTO_FREE struct pid_list processes = { 0 };
	vec_push(&processes, pid);
	if (perf->events.layout == LAYOUT_PER_CPU)
		return follow_through_cpus(perf, &processes);
	return follow_threads(perf, &processes, proc_newest_pid() + 1, all_rings(perf));
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	struct perf_sampler *perf = self(sampler);
	perf->members.sink = &perf->outlet;
	perf->members.cgroup_fd = fd;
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
	return perf->members.sink || perf->events.layout == LAYOUT_PER_CPU ? cpu_online_mark(cpu) : 0;
}

static void start_captures(struct perf_sampler *perf)
{
	SCOPED(error) err = ring_reader_capture(perf->reader);
	if (!err)
		return;
	AUTO_FREE char *text =
		xasprintf("stacks lack the frames of interpreters, and deep ones are cut: %s", err->message);
	perf->sink->note(perf->sink, NOTE_WARNING, text);
}

static void enable_samples(struct perf_sampler *perf)
{
	perf->is_waking =
		perf->sink->wants_captures(perf->sink) || event_layout_always_wakes(perf->events.layout);
	if (perf->is_waking || perf->hits_need_captures)
		start_captures(perf);
	target_events_enable(&perf->events, perf->is_waking);
}

static struct error *set_breakpoint(struct breakpoints *breakpoints, const struct breakpoint_request *request)
{
	struct perf_sampler *perf = container_of(breakpoints, struct perf_sampler, breakpoints);
	perf->hits_need_captures |= request->needs_captures;
	if (request->needs_captures && perf->is_sampling)
		start_captures(perf);
	return breakpoint_events_set(&perf->breakpoint_events, request);
}

static void clear_breakpoint(struct breakpoints *breakpoints, uint32_t number)
{
	breakpoint_events_clear(
		&container_of(breakpoints, struct perf_sampler, breakpoints)->breakpoint_events, number);
}

static void follow_sink(struct perf_sampler *perf)
{
	if (perf->is_sampling && !event_layout_always_wakes(perf->events.layout) &&
	    perf->is_waking != perf->sink->wants_captures(perf->sink))
		enable_samples(perf);
}

static void note_cpu_events(struct perf_sampler *perf, const char *cause)
{
	const char *name = perf->enclosing.name;
	AUTO_FREE char *text = xasprintf(
		"%s, so events are opened for each CPU, on %s%s; other processes there are interrupted too, "
		"and %s",
		cause, *name ? "the cgroup " : "the whole host", name,
		perf->family.kernel_filter
			? "the kernel drops their samples"
			: "without BPF the kernel copies their stacks, which jitsight drops unread");
	perf->sink->note(perf->sink, NOTE_INFO, text);
}

/* After a time without their events, /proc tells what the targets have done. */
static void catch_up(struct perf_sampler *perf)
{
	AUTO_FREE struct pid_list processes = family_list(&perf->family);
	proc_add_new_children(&processes, perf->settled_pid + 1);
	perf->sink->handle(perf->sink, &(struct event){ EVENT_LOST_CHANGES, clock_now_ns() });
	announce(perf, &processes);
	perf->has_missed_changes = false;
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
	breakpoint_events_enable(&perf->breakpoint_events, true);
	if (perf->off_cpu)
		off_cpu_start(perf->off_cpu);
	if (perf->enclosing.name)
		note_cpu_events(perf, "the targets have many threads");
	if (perf->events.layout == LAYOUT_FEWEST || perf->has_missed_changes)
		catch_up(perf);
	return NULL;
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
	if (perf->events.layout == LAYOUT_PER_CPU)
		return follow_enclosing_cgroup(perf, rings);
	if (!perf->members.sink)
		return follow_threads(perf, processes, perf->newest_pid + 1, rings);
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
	if (perf->breakpoint_events.by_number.count && !perf->members.sink)
		perf->sink->note(perf->sink, NOTE_WARNING,
				 "probes miss the calls on a CPU that came online; record again");

	// What the targets have done there so far went unreported.
	enable_samples(perf);
	catch_up(perf);
}

static void check_cpus(struct perf_sampler *perf)
{
	pid_t newest_pid = proc_newest_pid();
	AUTO_FREE struct pid_list processes = family_list(&perf->family);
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

static void follow_moves(struct perf_sampler *perf)
{
	AUTO_FREE struct pid_list processes = family_list(&perf->family);
	bool has_widened = false;
	vec_for_each(pid, &processes)
		has_widened |= enclosing_cgroup_add(&perf->enclosing, *pid);
	if (!has_widened)
		return;
	SCOPED(error) err = follow_enclosing_cgroup(perf, all_rings(perf));
	enable_samples(perf);
	perf->has_missed_changes = true;
	note_cpu_events(perf, "a process left the targets' cgroup, and went unsampled for a moment");
	if (err)
		perf->sink->note(perf->sink, NOTE_WARNING, err->message);
}

static void check_family(struct perf_sampler *perf)
{
	uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	pid_t newest_pid = proc_newest_pid();
	if (perf->events.layout == LAYOUT_PER_CPU)
		follow_moves(perf);
	if (perf->has_missed_changes)
		catch_up(perf);
	perf->settled_pid = perf->checked_pid;
	perf->checked_pid = newest_pid;
	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
	perf->check_family_at_ns = clock_now_ns() + MIN(cost_ns * CHECK_TIME_SHARE, MAX_CHECK_INTERVAL_NS);
}

static uint64_t due_ns(struct sampler *sampler)
{
	return ring_reader_due_ns(self(sampler)->reader);
}

static void settle_losses(struct perf_sampler *perf)
{
	ring_reader_settle_losses(perf->reader, target_events_lost(&perf->events) +
							breakpoint_events_lost(&perf->breakpoint_events));
}

static void use_idle_time(struct perf_sampler *perf)
{
	if (clock_now_ns() >= perf->check_at_ns) {
		perf->check_at_ns = clock_now_ns() + CHECK_INTERVAL_NS;
		family_prune(&perf->family, ring_reader_given_until_ns(perf->reader));
		check_cpus(perf);
		if (clock_now_ns() >= perf->check_family_at_ns)
			check_family(perf);
		if (ring_reader_has_untold_losses(perf->reader))
			settle_losses(perf);
	}
	if (perf->members.sink)
		cgroup_members_update(&perf->members);
	if (perf->off_cpu && perf->is_sampling)
		off_cpu_poll(perf->off_cpu, ring_reader_given_until_ns(perf->reader));
	if (perf->off_cpu && perf->stopped_ns)
		off_cpu_finish(perf->off_cpu, perf->stopped_ns);
	perf->stopped_ns = 0;
}

/* A fork that decides what is followed may have been lost, or changes among the samples. */
static bool needs_catching_up(const struct perf_sampler *perf, const struct event *event)
{
	return (event->kind == EVENT_LOST_CHANGES && perf->events.layout == LAYOUT_PER_CPU) ||
	       (event->kind == EVENT_LOST_SAMPLES && perf->events.layout == LAYOUT_FEWEST);
}

static bool deliver(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	follow_sink(perf);
	SCOPED(event_batch) batch = ring_reader_next(perf->reader);
	if (!batch) {
		use_idle_time(perf);
		return false;
	}
	perf->sink->begin_batch(perf->sink);
	if (perf->members.sink) {
		cgroup_members_deliver(&perf->members, perf->reader, batch);
		return true;
	}
	vec_for_each(kept, &batch->events) {
		event_batch_prefetch_after(batch, kept);
		if (!family_admits(&perf->family, &kept->event))
			continue;
		perf->has_missed_changes |= needs_catching_up(perf, &kept->event);
		pass_on(&perf->outlet, &kept->event);
		follow_sink(perf);
	}
	return true;
}

static void hurry(struct sampler *sampler)
{
	ring_reader_hurry(self(sampler)->reader);
}

static void stop(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	perf->stopped_ns = clock_now_ns();
	if (perf->source.backoff)
		backoff_stop(perf->source.backoff);
	breakpoint_events_enable(&perf->breakpoint_events, false);
	target_events_disable(&perf->events);
	perf->is_sampling = false;
	perf->check_at_ns = UINT64_MAX;
	ring_reader_stop(perf->reader);
	settle_losses(perf);
}

static void destroy(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	if (perf->reader)
		ring_reader_destroy(perf->reader);
	breakpoint_events_deinit(&perf->breakpoint_events);
	if (perf->source.backoff)
		backoff_destroy(perf->source.backoff);
	target_events_deinit(&perf->events);
	ring_set_deinit(&perf->source);
	if (perf->off_cpu)
		off_cpu_destroy(perf->off_cpu);
	map_deinit(&perf->cpu_marks);
	family_deinit(&perf->family);
	enclosing_cgroup_deinit(&perf->enclosing);
	cgroup_members_deinit(&perf->members);
	free(perf);
}

/* Without the filter, the witness would copy the code of strangers. */
static void keep_strangers_out(struct perf_sampler *perf)
{
	struct ring_set *set = &perf->source;
	set->family = &perf->family;
	perf->family.meets_strangers = true;
	perf->family.kernel_filter =
		sample_filter_create(set->witnesses ? witnesses_program(set->witnesses) : -1);
	if (set->witnesses && !perf->family.kernel_filter)
		witnesses_destroy(TAKE(set->witnesses));
}

static struct error *descriptor_limit(const struct perf_sampler *perf, size_t threads)
{
	if (perf->events.layout != LAYOUT_FEWEST || !ring_set_template(&perf->source, ROLE_SAMPLES))
		return NULL;
	return error_new(
		ERROR_DENIED,
		"few files may be open, so each sample wakes jitsight, which costs the target more; %s, or "
		"raise ulimit -Hn to %zu",
		PRIVILEGE_REMEDY("CAP_PERFMON"), event_layout_limit(LAYOUT_FULL, &perf->source, threads));
}

static struct error *prepare(struct perf_sampler *perf, const struct sampling_options *options)
{
	struct ring_set *set = &perf->source;
	TRY(event_templates_choose(set, options, perf->sink));
	TRY(size_rings(perf, options));
	TRY(event_layout_choose(set, options->threads, &perf->events.layout));
	if (ring_set_template(set, ROLE_WAITS) || ring_set_template(set, ROLE_BREAKPOINT))
		TRY(backoff_create(&set->backoff));
	if (ring_set_template(set, ROLE_WAITS))
		backoff_add(set->backoff, WAITS_KEY, &perf->events.waits);
	if (ring_set_template(set, ROLE_BREAKPOINT))
		perf->sampler.breakpoints = &perf->breakpoints;
	if (ring_set_template(set, ROLE_SAMPLES) && !options->no_witness)
		set->witnesses = witnesses_create();
	if (perf->events.layout == LAYOUT_PER_CPU)
		keep_strangers_out(perf);
	return NULL;
}

static void add_stream(struct perf_sampler *perf, struct event_template *template,
		       const struct sampling_options *options)
{
	const struct perf_event_attr *attr = &template->attr;
	struct stream stream = {
		template->role == ROLE_WAITS ? STREAM_OFF_CPU
		: perf_event_is_clock(attr)  ? STREAM_CPU
					     : STREAM_COUNT,
		template->name,
		perf->sampler.ops->name,
		attr->freq ? (uint32_t)attr->sample_freq : 0,
		(attr->exclude_kernel ? STREAM_USER_ONLY : 0) |
			(perf->source.witnesses ? 0 : STREAM_NO_WITNESS) |
			(sampling_copies_little(options) ? STREAM_SMALL_COPY : 0) |
			(perf->source.has_shrunk ? STREAM_SMALL_RINGS : 0) |
			(thread_may_preempt_always() ? 0 : STREAM_NO_REAL_TIME),
	};
	template->stream = perf->sink->add_stream(perf->sink, &stream);
	if (template->role == ROLE_WAITS)
		perf->off_cpu = off_cpu_create(perf->sink, template->stream, perf->stack_size);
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

	struct perf_sampler *perf = NEW(struct perf_sampler);
	*perf = (struct perf_sampler){ { &ops },
				       sink,
				       { .handle = pass_on, .note = pass_note_on },
				       .breakpoints = { set_breakpoint, clear_breakpoint },
				       .breakpoint_events = { &perf->source },
				       .enclosing.fd = -1 };
	const struct wanted_event *lock = sampling_find(options, SOURCE_LOCK);
	perf->members.attaches_idle = lock && !lock->is_optional;
	thread_init_priority_lock(&perf->source.lock);
	target_events_init(&perf->events, &perf->source);
	family_init(&perf->family);
	perf->checked_pid = perf->settled_pid = proc_newest_pid();
	struct error *err = prepare(perf, options);
	if (err) {
		destroy(&perf->sampler);
		return err;
	}

	note_limit(perf, event_templates_kernel_limit(&perf->source));
	note_limit(perf, memory_limit(perf, options));
	note_limit(perf, descriptor_limit(perf, options->threads));
	vec_for_each(template, &perf->source.templates) {
		if (template->role == ROLE_SAMPLES || template->role == ROLE_WAITS)
			add_stream(perf, template, options);
	}
	*sampler_out = &perf->sampler;
	return NULL;
}

static struct error *check_need(struct perf_sampler *perf, enum perf_need need)
{
	const struct sampling_options options = { 0 };
	TRY(event_templates_choose(&perf->source, &options, NULL));
	if (need == PERF_NEEDS_CGROUP && !event_layout_may_use_cpus(&perf->source))
		return error_new(ERROR_DENIED, CGROUP_DENIED "; %s", PRIVILEGE_REMEDY("CAP_PERFMON"));
	if (need != PERF_NEEDS_MEMORY)
		return need == PERF_NEEDS_KERNEL ? event_templates_kernel_limit(&perf->source) : NULL;
	return size_rings(perf, &options) ?: memory_limit(perf, &options);
}

struct error *perf_sampler_check(enum perf_need need)
{
	struct perf_sampler perf = { 0 };
	struct error *err = check_need(&perf, need);
	ring_set_deinit(&perf.source);
	return err;
}
