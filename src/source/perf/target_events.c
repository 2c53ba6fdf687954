#include "source/perf/target_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "source/perf/events.h"

enum { MAX_ATTACH_PASSES = 32, BURST_OF_WAITS = 256 };

/* Whose events to open. The first two are as for perf_event_open. */
struct event_target {
	int target;
	unsigned long flags;
	bool from_exec;
};

/* Locked. */
static bool is_wanted(const struct target_events *events, const struct target_event *event)
{
	if (!event_role_has_stacks(event->role))
		return true;
	return event->wakes == (events->is_waking || event_layout_always_wakes(events->layout)) &&
	       !(event->role == ROLE_WAITS && events->waits_are_off);
}

/* Locked. */
static void enable_if_wanted(const struct target_events *events, struct target_event *event)
{
	if (event->enabled == is_wanted(events, event))
		return;
	event->enabled = !event->enabled;
	ioctl(event->fd, event->enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static struct perf_counts switch_waits(struct paced_event *paced, bool on)
{
	struct target_events *events = container_of(paced, struct target_events, waits);
	LOCK(&events->lock);
	events->waits_are_off = !on;
	struct perf_counts counts = { 0 };
	vec_for_each(event, &events->list) {
		if (event->role != ROLE_WAITS)
			continue;
		if (on)
			perf_event_add_counts(event->fd, &counts);
		enable_if_wanted(events, event);
		if (!on)
			perf_event_add_counts(event->fd, &counts);
	}
	return counts;
}

void target_events_init(struct target_events *events, struct ring_set *set)
{
	*events = (struct target_events){ set, .waits = { switch_waits, BURST_OF_WAITS } };
	thread_init_priority_lock(&events->lock);
}

static void add_changes(struct perf_event_attr *attr, const struct perf_event_attr *changes)
{
	attr->mmap = changes->mmap;
	attr->mmap2 = changes->mmap2;
	attr->comm = changes->comm;
	attr->comm_exec = changes->comm_exec;
	attr->task = changes->task;
}

/* @return 0 or a negative errno. */
static int add_programs(const struct ring_set *set, enum event_role role, int fd)
{
	bool has_witness = role == ROLE_SAMPLES && set->witnesses;
	if (set->family && set->family->kernel_filter && event_role_has_stacks(role))
		return sample_filter_watch(set->family->kernel_filter, fd, has_witness);
	if (has_witness)
		witnesses_watch(set->witnesses, fd);
	return 0;
}

static int open_event(struct target_events *events, struct event_target whose, size_t first_ring,
		      struct event_use use)
{
	struct ring_set *set = events->set;
	const struct event_template *template = &set->templates.items[use.template];
	size_t ring = first_ring + (template->role == ROLE_CHANGES ? RING_CHANGES : RING_SAMPLES);
	struct target_event event = { .ring = (uint32_t)ring, .role = template->role, .wakes = use.wakes };
	bool is_of_cpu = whose.flags & PERF_FLAG_PID_CGROUP || whose.target < 0;
	if (is_of_cpu && template->role == ROLE_WAKEUPS) // Anyone may wake its members.
		whose = (struct event_target){ -1 };

	LOCK(&events->lock);
	struct perf_event_attr attr = template->attr;
	attr.enable_on_exec = event.enabled = whose.from_exec && is_wanted(events, &event);
	attr.wakeup_events = use.wakes;
	attr.context_switch |= use.wakes;
	if (events->layout == LAYOUT_FEWEST && template == ring_set_template(set, ROLE_SAMPLES))
		add_changes(&attr, &set->templates.items[0].attr);
	AUTO_FD fd = perf_event_open(&attr, whose.target, set->rings.items[ring].cpu, whose.flags);
	uint64_t id;
	int status = fd < 0 ? fd : ring_set_connect(set, fd, ring, use, &id) ?: add_programs(set, event.role, fd);
	if (status < 0)
		return status == -ENODEV && is_of_cpu ? 0 : status;
	event.fd = fd_take(&fd);

	// Changes flow before /proc is read and samples after, so no sample meets stale mappings.
	if (template->role == ROLE_CHANGES)
		enable_if_wanted(events, &event);
	vec_push(&events->list, event);
	return 0;
}

static int follow(struct target_events *events, struct event_target whose, struct ring_range rings)
{
	int status = 0;
	for (size_t first = rings.first; first < rings.end; first += RING_ROLES) {
		for (uint16_t i = 0; i < events->set->templates.count && status == 0; i++) {
			const struct event_template *template = &events->set->templates.items[i];
			unsigned count = event_layout_count(events->layout, events->set, template);
			bool wakes = event_role_has_stacks(template->role);
			for (; count && status == 0; count--, wakes = false)
				status = open_event(events, whose, first, (struct event_use){ 0, i, wakes });
		}
	}
	return status;
}

int target_events_add_child(struct target_events *events, pid_t pid, struct ring_range rings)
{
	return follow(events, (struct event_target){ pid, .from_exec = true }, rings);
}

static bool is_young(const struct target_events *events, pid_t id, pid_t newest_pid)
{
	return !newest_pid || proc_pid_is_between(id, events->first_young_pid, newest_pid);
}

/* Follows the threads of @p pid that have no events of their own yet, and counts them. */
static int follow_new_threads(struct target_events *events, pid_t pid, struct ring_range rings, size_t *count)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(pid, &tids);
	pid_t newest_pid = proc_newest_pid();
	vec_for_each(tid, &tids) {
		uint64_t key = map_pair((uint32_t)*tid, (uint32_t)rings.first);
		if (map_find(&events->threads, key))
			continue;
		map_insert(&events->threads, key);
		// A CPU's later rings may come when ids have wrapped.
		if (!rings.first && !is_young(events, *tid, newest_pid))
			ring_set_add_old_thread(events->set, *tid);
		int status = follow(events, (struct event_target){ *tid }, rings);
		if (status < 0 && status != -ESRCH)
			return status;
		++*count;
	}
	return 0;
}

static bool has_young_process(const struct target_events *events, const struct pid_list *family)
{
	pid_t newest_pid = proc_newest_pid();
	vec_for_each(pid, family) {
		if (is_young(events, *pid, newest_pid))
			return true;
	}
	return false;
}

/*
 * A thread or child that starts meanwhile inherits events only if its parent had them by then. There is
 * no way to ask, so each gets its own too, and the ring reader drops what it then hears twice.
 */
int target_events_add_family(struct target_events *events, struct pid_list *family, pid_t first_pid,
			     struct ring_range rings)
{
	events->first_young_pid = events->first_young_pid ?: first_pid;
	events->set->may_repeat |= events->list.count && has_young_process(events, family);
	size_t added = 1;
	int failure = 0;
	for (int pass = 0; added && !failure && pass <= MAX_ATTACH_PASSES; pass++) {
		added = 0;
		if (pass)
			proc_add_new_children(family, first_pid);
		vec_for_each(member, family) {
			int status = follow_new_threads(events, *member, rings, &added);
			if (member == family->items ||
			    status == -EMFILE) // A child may have become another user's.
				failure = failure ?: status;
		}
		events->set->may_repeat |= pass && added;
	}
	return failure;
}

static void close_events(struct target_events *events, struct ring_range rings)
{
	LOCK(&events->lock);
	size_t kept = 0;
	vec_for_each(event, &events->list) {
		if (event->ring >= rings.first && event->ring < rings.end)
			close(event->fd);
		else
			events->list.items[kept++] = *event;
	}
	events->list.count = kept;
}

int target_events_add_cgroup(struct target_events *events, int cgroup_fd, struct ring_range rings)
{
	close_events(events, rings);
	return follow(events, (struct event_target){ cgroup_fd, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP },
		      rings);
}

void target_events_enable(struct target_events *events, bool waking)
{
	LOCK(&events->lock);
	events->is_waking = waking;
	vec_for_each(event, &events->list)
		enable_if_wanted(events, event);
}

void target_events_disable(struct target_events *events)
{
	vec_for_each(event, &events->list) {
		if (event->role != ROLE_CHANGES)
			ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

uint64_t target_events_lost(const struct target_events *events)
{
	struct perf_counts counts = { 0 };
	vec_for_each(event, &events->list) {
		if (event->role == ROLE_SAMPLES)
			perf_event_add_counts(event->fd, &counts);
	}
	return counts.lost;
}

void target_events_deinit(struct target_events *events)
{
	vec_for_each(event, &events->list)
		close(event->fd);
	vec_free(&events->list);
	map_deinit(&events->threads);
}
