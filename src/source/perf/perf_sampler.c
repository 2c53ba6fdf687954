/*
 * Samples through perf events: one for each thread, CPU and role, which new threads and children inherit.
 * A cgroup takes one for each CPU and role.
 */
#include "source/perf/perf_sampler.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "os/descriptors.h"
#include "os/proc.h"
#include "source/perf/cgroup_members.h"
#include "source/perf/decode.h"
#include "source/perf/events.h"
#include "source/perf/ring_reader.h"

#define DEFAULT_EVENT "cpu-clock"

enum {
	DEFAULT_HZ = 999,
	RING_MS = 100, // How long a busy CPU takes to fill a ring, if there is room for one that large.
	MIN_RING_SIZE = 64 << 10,
	USUAL_RING_SIZE = 1 << 20,
	MAX_RING_SIZE = 32 << 20,
	MAX_SIZE_OF_ALL_RINGS = 512 << 20,
	MIN_SAMPLES_IN_RING = 16,
	SAMPLE_TO_CHANGE_RING_RATIO = 8,
	MAX_ATTACH_PASSES = 32,
	SPARE_DESCRIPTORS = 256,
};

struct perf_sampler {
	struct sampler sampler;
	struct event_sink *sink;
	const char *event_name;
	uint32_t stream;
	bool counts_time;
	struct ring_set source;
	struct ring_reader *reader;
	VEC(int) fds[RING_ROLES];
	VEC(int) waiting_fds; // Sample events that start enables.
	struct map followed; // The threads that have events of their own.
	struct cgroup_members members; // It has a sink only if the target is a cgroup.
};

static struct perf_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct perf_sampler, sampler);
}

static void close_rings(struct ring_set *source)
{
	vec_for_each(ring, &source->rings)
		perf_ring_close(ring);
	vec_free(&source->rings);
}

static int open_rings(struct ring_set *source, uint64_t size)
{
	uint64_t sizes[RING_ROLES] = { size,
				       MAX(size / SAMPLE_TO_CHANGE_RING_RATIO, (uint64_t)getpagesize()) };
	for (int cpu = 0, cpus = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < cpus; cpu++) {
		for (enum ring_role role = 0; role < RING_ROLES; role++) {
			struct perf_ring ring;
			int status = perf_ring_open(&ring, cpu, sizes[role]);
			if (status == -ENODEV && role == 0) // The CPU is offline.
				break;
			if (status < 0) {
				close_rings(source);
				return status;
			}
			vec_push(&source->rings, ring);
		}
	}
	return source->rings.count ? 0 : -ENODEV;
}

/* In the kilobytes of ulimit -l: what rings of the usual size take, with their control pages. */
static long usual_locked_kb(void)
{
	long each =
		USUAL_RING_SIZE + USUAL_RING_SIZE / SAMPLE_TO_CHANGE_RING_RATIO + RING_ROLES * getpagesize();
	return each / 1024 * sysconf(_SC_NPROCESSORS_CONF);
}

static struct error *memory_limit(const struct perf_sampler *perf, const struct sampling_options *options)
{
	uint32_t copied = perf->source.attrs[RING_SAMPLES].sample_stack_user;
	if (copied >= ((options->stack_size ?: MAX_STACK_COPY) & ~7u))
		return NULL;
	return error_new(ERROR_DENIED,
			 "little memory may be locked, so only %u bytes of each stack are copied; "
			 "raise ulimit -l to %ld",
			 copied, usual_locked_kb());
}

/* Rings, and then the stack copy, shrink to fit the limit on locked memory. */
static struct error *size_rings(struct perf_sampler *perf, const struct sampling_options *options)
{
	struct perf_event_attr *attr = &perf->source.attrs[RING_SAMPLES];
	uint32_t copy = options->stack_size ?: MAX_STACK_COPY;
	uint64_t wanted = (uint64_t)copy * (options->frequency_hz ?: DEFAULT_HZ) * RING_MS / 1000,
		 size = USUAL_RING_SIZE;
	while (size < MIN(wanted, MAX_RING_SIZE) &&
	       2 * size * (uint64_t)sysconf(_SC_NPROCESSORS_CONF) <= MAX_SIZE_OF_ALL_RINGS)
		size *= 2;

	int status;
	while ((status = open_rings(&perf->source, size)) == -ENOMEM && size > MIN_RING_SIZE)
		size /= 2;
	if (status == -ENOMEM)
		return error_new(ERROR_SYSTEM,
				 "cannot lock memory for the sample rings; raise ulimit -l to %ld, "
				 "end other profilers, or use --sampler stop",
				 usual_locked_kb());
	if (status < 0)
		return perf_event_explain(-status, &perf->source.attrs[RING_CHANGES], perf->event_name, 0);

	attr->sample_stack_user =
		(uint32_t)MIN(copy, size / (options->stack_size ? 2 : MIN_SAMPLES_IN_RING)) & ~7u;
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

static struct error *check_descriptors(const struct perf_sampler *perf, size_t threads)
{
	size_t needed = threads * perf->source.rings.count + descriptors_reserved(),
	       left = descriptors_left();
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
	return error_new(ERROR_DENIED, "time in the kernel is not sampled; run as root, or allow it with "
				       "`sysctl kernel.perf_event_paranoid=1`");
}

static void note_limit(struct perf_sampler *perf, struct error *limit)
{
	SCOPED(error) err = limit;
	if (err)
		perf->sink->note(perf->sink, err->message);
}

/* @p target and @p flags are perf_event_open's. @return 0 or a negative errno. */
static int follow(struct perf_sampler *perf, int target, unsigned long flags, bool from_exec)
{
	for (size_t i = 0; i < perf->source.rings.count; i++) {
		const struct perf_ring *ring = &perf->source.rings.items[i];
		enum ring_role role = i % RING_ROLES;
		struct perf_event_attr attr = perf->source.attrs[role];
		attr.enable_on_exec = from_exec;
		int fd = perf_event_open(&attr, target, ring->cpu, flags);
		if (fd < 0)
			return fd;
		vec_push(&perf->fds[role], fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
			return -errno;
		if (role == RING_SAMPLES && perf->source.witnesses)
			witnesses_watch(perf->source.witnesses, fd);

		// Changes flow before /proc is read and samples after, so no sample meets stale mappings.
		if (!from_exec && role == RING_CHANGES)
			ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
		else if (!from_exec)
			vec_push(&perf->waiting_fds, fd);
	}
	return 0;
}

static struct error *explain(struct perf_sampler *perf, int status, pid_t pid)
{
	return perf_event_explain(-status, &perf->source.attrs[RING_SAMPLES], perf->event_name, pid);
}

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	int status = follow(self(sampler), pid, 0, true);
	return status < 0 ? explain(self(sampler), status, pid) : NULL;
}

/* Follows the threads of @p pid that have no events of their own yet, and counts them. */
static struct error *follow_new_threads(struct perf_sampler *perf, pid_t pid, size_t *count)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		if (map_find(&perf->followed, (uint64_t)*tid))
			continue;
		map_insert(&perf->followed, (uint64_t)*tid);
		int status = follow(perf, *tid, 0, false);
		if (status < 0 && status != -ESRCH)
			return explain(perf, status, pid);
		++*count;
	}
	return NULL;
}

static bool lists(const struct pid_list *list, pid_t pid)
{
	vec_for_each(other, list) {
		if (*other == pid)
			return true;
	}
	return false;
}

static void add_new_children(struct pid_list *family, pid_t first_pid)
{
	AUTO_FREE struct pid_list born = { 0 };
	proc_list_since(first_pid, &born);
	vec_for_each(pid, &born) {
		struct proc_status status;
		if (!lists(family, *pid) && proc_read_status(*pid, &status) && lists(family, status.parent))
			vec_push(family, *pid);
	}
}

/*
 * A thread or child that starts meanwhile inherits events only if its parent had them by then. There is
 * no way to ask, so each gets its own too, and the ring reader drops what it then hears twice.
 */
static struct error *attach(struct sampler *sampler, pid_t pid)
{
	struct perf_sampler *perf = self(sampler);
	pid_t first_pid = proc_newest_pid() + 1;
	AUTO_FREE struct pid_list family = { 0 };
	vec_push(&family, pid);

	perf->source.may_repeat |= perf->followed.count > 0;
	size_t added = 0;
	TRY(follow_new_threads(perf, pid, &added));
	for (int pass = 0; added && pass < MAX_ATTACH_PASSES; pass++) {
		added = 0;
		add_new_children(&family, first_pid);
		vec_for_each(member, &family) {
			struct error *err = follow_new_threads(perf, *member, &added);
			if (err && *member == pid)
				return err;
			error_destroy(err); // A child may have become another user's.
		}
		perf->source.may_repeat |= added > 0;
	}

	perf->sink->begin_batch(perf->sink);
	vec_for_each(member, &family)
		perf->sink->handle(perf->sink,
				   &(struct event){ EVENT_ATTACH, clock_now_ns(), *member, *member });
	return NULL;
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	struct perf_sampler *perf = self(sampler);
	perf->members = (struct cgroup_members){ perf->sink, fd };
	int status = follow(perf, fd, PERF_FLAG_PID_CGROUP, false);
	if (status == -EACCES || status == -EPERM)
		return error_new(ERROR_DENIED,
				 "not permitted to sample a whole cgroup or host; run as root, or "
				 "use --sampler stop for your own processes");
	if (status == -ENOENT)
		return error_new(ERROR_NOT_FOUND,
				 "that cgroup is not in the hierarchy that has the perf_event "
				 "controller; give its name from /proc/PID/cgroup");
	return status < 0 ? explain(perf, status, 0) : NULL;
}

static struct error *start(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	TRY(ring_reader_start(&perf->source, perf->sink->ready_fd, &perf->reader));
	vec_for_each(fd, &perf->waiting_fds)
		ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
	return NULL;
}

static uint64_t due_ns(struct sampler *sampler)
{
	return ring_reader_due_ns(self(sampler)->reader);
}

static bool deliver(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	SCOPED(event_batch) batch = ring_reader_next(perf->reader);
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
		if (!perf->members.sink)
			perf->sink->handle(perf->sink, &kept->event);
	}
	if (perf->members.sink)
		cgroup_members_deliver(&perf->members, perf->reader, batch);
	return true;
}

void perf_sampler_hurry(struct sampler *sampler)
{
	ring_reader_hurry(self(sampler)->reader);
}

static void stop(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	uint64_t lost = 0;
	vec_for_each(fd, &perf->fds[RING_SAMPLES]) {
		struct {
			uint64_t value, lost;
		} counts;
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
		lost += read(*fd, &counts, sizeof(counts)) == sizeof(counts) ? counts.lost : 0;
	}
	ring_reader_stop(perf->reader);
	ring_reader_settle_losses(perf->reader, lost);
}

static void destroy(struct sampler *sampler)
{
	struct perf_sampler *perf = self(sampler);
	if (perf->reader)
		ring_reader_destroy(perf->reader);
	for (enum ring_role role = 0; role < RING_ROLES; role++) {
		vec_for_each(fd, &perf->fds[role])
			close(*fd);
		vec_free(&perf->fds[role]);
	}
	close_rings(&perf->source);
	if (perf->source.witnesses)
		witnesses_destroy(perf->source.witnesses);
	vec_free(&perf->waiting_fds);
	map_deinit(&perf->followed);
	cgroup_members_deinit(&perf->members);
	free(perf);
}

struct error *perf_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  struct sampler **sampler_out)
{
	static const struct sampler_ops ops = {
		.add_child = add_child,
		.attach = attach,
		.add_cgroup = add_cgroup,
		.start = start,
		.due_ns = due_ns,
		.deliver = deliver,
		.stop = stop,
		.destroy = destroy,
	};

	struct perf_event_kind kind;
	const char *name = options->event ?: DEFAULT_EVENT;
	TRY(perf_event_by_name(name, &kind));

	struct perf_sampler *perf = NEW(struct perf_sampler);
	*perf = (struct perf_sampler){ { &ops }, sink, name, .counts_time = kind.counts_time };
	describe_events(perf->source.attrs, &kind, options);
	struct error *err = probe(perf) ?: size_rings(perf, options) ?: check_descriptors(perf, options->threads);
	if (err) {
		destroy(&perf->sampler);
		return err;
	}

	note_limit(perf, kernel_limit(perf));
	note_limit(perf, memory_limit(perf, options));
	perf->source.witnesses = options->no_witness ? NULL : witnesses_create();

	uint32_t hz = options->period ? 0 : options->frequency_hz ?: DEFAULT_HZ;
	perf->stream = sink->add_stream(
		sink, &(struct stream){ kind.counts_time ? STREAM_CPU : STREAM_COUNT, name, "perf", hz });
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
	if (need != PERF_NEEDS_MEMORY)
		return need == PERF_NEEDS_KERNEL ? kernel_limit(&perf) : NULL;

	TRY(size_rings(&perf, &options));
	close_rings(&perf.source);
	return memory_limit(&perf, &options);
}
