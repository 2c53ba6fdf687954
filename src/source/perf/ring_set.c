#include "source/perf/ring_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/thread.h"
#include "os/cpus.h"

enum {
	RING_MS = 100, // How long a busy CPU takes to fill a ring, if there is room for one that large.
	MIN_RING_SIZE = 64 << 10,
	USUAL_RING_SIZE = 1 << 20,
	MAX_RING_SIZE = 32 << 20,
	MAX_SIZE_OF_ALL_RINGS = 512 << 20,
	SAMPLE_TO_CHANGE_RING_RATIO = 8,
};

int ring_set_add_cpu(struct ring_set *set, int cpu)
{
	struct perf_ring samples, changes;
	int status = perf_ring_open(&samples, cpu, set->size);
	if (status < 0)
		return status;
	status = perf_ring_open(&changes, cpu,
				MAX(set->size / SAMPLE_TO_CHANGE_RING_RATIO, (uint64_t)getpagesize()));
	if (status < 0) {
		perf_ring_close(&samples);
		return status;
	}
	vec_push(&set->rings, samples);
	vec_push(&set->rings, changes);
	return 0;
}

static void close_rings(struct ring_set *set)
{
	vec_for_each(ring, &set->rings)
		perf_ring_close(ring);
	vec_free(&set->rings);
}

void ring_set_deinit(struct ring_set *set)
{
	close_rings(set);
	if (set->witnesses)
		witnesses_destroy(set->witnesses);
	vec_free(&set->templates);
	map_deinit(&set->uses);
	map_deinit(&set->old_threads);
}

void ring_set_add_old_thread(struct ring_set *set, pid_t tid)
{
	LOCK(&set->lock);
	map_insert(&set->old_threads, (uint32_t)tid);
}

void ring_set_forget_thread(struct ring_set *set, pid_t tid)
{
	LOCK(&set->lock);
	map_remove(&set->old_threads, (uint32_t)tid);
}

bool ring_set_may_repeat(struct ring_set *set, pid_t tid)
{
	if (!set->may_repeat)
		return false;
	LOCK(&set->lock);
	return !map_find(&set->old_threads, (uint32_t)tid);
}

static int add_cpus(struct ring_set *set, const struct cpu_list *cpus)
{
	vec_for_each(cpu, cpus) {
		int status = ring_set_add_cpu(set, *cpu);
		if (status < 0 && status != -ENODEV) {
			close_rings(set);
			return status;
		}
	}
	return set->rings.count ? 0 : -ENODEV;
}

int ring_set_open(struct ring_set *set, uint64_t bytes_per_s)
{
	AUTO_FREE struct cpu_list cpus = cpus_online();
	set->size = USUAL_RING_SIZE;
	while (set->size < MIN(bytes_per_s * RING_MS / 1000, MAX_RING_SIZE) &&
	       2 * set->size * cpus.count <= MAX_SIZE_OF_ALL_RINGS)
		set->size *= 2;

	int status;
	while ((status = add_cpus(set, &cpus)) == -ENOMEM && set->size > MIN_RING_SIZE) {
		set->size /= 2;
		set->has_shrunk = true;
	}
	return status;
}

struct event_template *ring_set_template(const struct ring_set *set, enum event_role role)
{
	vec_for_each(template, &set->templates) {
		if (template->role == role)
			return template;
	}
	return NULL;
}

int ring_set_connect(struct ring_set *set, int fd, size_t ring, struct event_use use, uint64_t *id_out)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->rings.items[ring].fd) != 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ID, id_out) != 0)
		return -errno;
	_Static_assert(sizeof(use) == sizeof(uint64_t), "a use is kept as a map's value");
	LOCK(&set->lock);
	memcpy(&map_insert(&set->uses, *id_out)->value, &use, sizeof(use));
	return 0;
}

void ring_set_forget(struct ring_set *set, uint64_t id)
{
	LOCK(&set->lock);
	map_remove(&set->uses, id);
}

bool ring_set_find_use(struct ring_set *set, uint64_t id, struct event_use *use_out)
{
	LOCK(&set->lock);
	const struct map_entry *entry = map_find(&set->uses, id);
	if (entry)
		memcpy(use_out, &entry->value, sizeof(*use_out));
	return entry;
}

static void make_wakeup(const struct ring_set *set, struct cursor raw, struct event *event)
{
	cursor_bytes(&raw, set->woken_tid_offset);
	*event = (struct event){ EVENT_SCHEDULING, event->time_ns, .tid = (pid_t)cursor_u32(&raw),
				 .scheduling = THREAD_IS_WOKEN };
}

static bool decode_sample(struct ring_set *set, const struct perf_event_header *record, struct event *event,
			  struct perf_origin *origin, struct event_use *use)
{
	if (!ring_set_find_use(set, *(const uint64_t *)(record + 1), use))
		return false;
	const struct event_template *template = &set->templates.items[use->template];
	if (!(use->is_compact ? perf_decode_compact : perf_decode)(&template->attr, record, event, origin))
		return false;

	struct sample_event *sample = &event->sample;
	sample->stream = template->stream;
	sample->period_ns = perf_event_is_clock(&template->attr) ? sample->weight : 0;
	sample->hit.breakpoint = use->breakpoint;
	sample->waiting = template->role == ROLE_WAITS;
	sample->role = use->breakpoint ? SAMPLE_HIT : sample->waiting ? SAMPLE_PREVIEW : SAMPLE_WHOLE;
	if (template->role == ROLE_WAKEUPS)
		make_wakeup(set, origin->raw, event);
	return !set->family || family_screen(set->family, event, &use->wakes);
}

bool ring_set_decode(struct ring_set *set, const struct perf_event_header *record, struct event *event_out,
		     struct perf_origin *origin_out, struct event_use *use_out)
{
	*use_out = (struct event_use){ 0 };
	if (record->type == PERF_RECORD_SAMPLE)
		return decode_sample(set, record, event_out, origin_out, use_out);

	// All other records end alike.
	const struct perf_event_attr *attr = &set->templates.items[0].attr;
	struct perf_switch change;
	if (!perf_decode_switch(attr, record, &change))
		return perf_decode(attr, record, event_out, origin_out);
	*origin_out = (struct perf_origin){ change.id, .tid = change.tid };
	*event_out = (struct event){ EVENT_SCHEDULING, change.time_ns, change.pid, change.tid,
				     .scheduling = !change.is_out	  ? THREAD_RUNS
						   : change.was_preempted ? THREAD_IS_PREEMPTED
									  : THREAD_BLOCKS };
	return ring_set_find_use(set, change.id, use_out) &&
	       set->templates.items[use_out->template].role == ROLE_SWITCHES;
}

long ring_set_usual_locked_kb(void)
{
	AUTO_FREE struct cpu_list cpus = cpus_online();
	long each =
		USUAL_RING_SIZE + USUAL_RING_SIZE / SAMPLE_TO_CHANGE_RING_RATIO + RING_ROLES * getpagesize();
	return each / 1024 * (long)cpus.count;
}
