#include "source/perf/cgroup_members.h"

#include "base/clock.h"
#include "os/cgroup.h"

#define UNIDENTIFIED "[unidentified]"
#define LISTING_INTERVAL_NS NS_PER_S

/* Listings may take one part in this many of the time. */
enum { LISTING_TIME_SHARE = 500 };

/* /proc shows a process as it is now. If an exec has come between, those mappings would give wrong names. */
static void introduce(struct cgroup_members *members, struct ring_reader *reader,
		      const struct event_batch *batch, pid_t pid, uint64_t time_ns)
{
	struct event_sink *sink = members->sink;
	if (map_find(&members->by_pid, (uint32_t)pid))
		return;
	if (pid)
		sink->handle(sink, &(struct event){ EVENT_ATTACH, time_ns, pid, pid });
	if (!pid || event_batch_has_exec(batch, pid, time_ns) || ring_reader_has_exec(reader, pid))
		sink->handle(sink, &(struct event){ EVENT_EXEC, time_ns, pid, pid, .name = UNIDENTIFIED });
}

/* @return Whether the sink should have the event. */
static bool admit(struct cgroup_members *members, struct ring_reader *reader, const struct event_batch *batch,
		  struct event *event)
{
	if (!event_is_of_process(event))
		return true;

	// A fork that has been moved out still has its breakpoints.
	if (event->kind == EVENT_SAMPLE && event->sample.role == SAMPLE_HIT &&
	    !map_find(&members->by_pid, (uint32_t)event->pid))
		return false;

	// A task has no pid outside our pid namespace, or in its last moments. Its time still counts.
	if (event->pid <= 0 && event->kind != EVENT_SAMPLE)
		return false;
	if (event->pid <= 0)
		event->pid = event->tid = 0;
	if (event->tid < 0)
		event->tid = event->pid;
	if (!event->pid && regs_has(&event->sample.regs, REG_PC) && !event->sample.kernel_depth)
		members->sink->note(members->sink, NOTE_INFO,
				    "processes outside jitsight's pid namespace are " UNIDENTIFIED
				    "; run it in the host's");

	if (event->kind == EVENT_FORK && event->parent.pid <= 0)
		return false;
	if (event->kind == EVENT_FORK) {
		introduce(members, reader, batch, event->parent.pid, event->time_ns);
		map_insert(&members->by_pid, (uint32_t)event->parent.pid)->value = false;
	} else if (event->kind != EVENT_EXEC && event->kind != EVENT_EXIT) {
		introduce(members, reader, batch, event->pid, event->time_ns);
	}
	if (event->kind != EVENT_EXIT)
		map_insert(&members->by_pid, (uint32_t)event->pid)->value = false;
	return true;
}

void cgroup_members_deliver(struct cgroup_members *members, struct ring_reader *reader,
			    struct event_batch *batch)
{
	vec_for_each(kept, &batch->events) {
		event_batch_prefetch_after(batch, kept);
		if (admit(members, reader, batch, &kept->event))
			members->sink->handle(members->sink, &kept->event);
	}
}

/* A process that moves within the cgroup can slip past one listing, so it takes two. */
void cgroup_members_update(struct cgroup_members *members)
{
	uint64_t now_ns = clock_now_ns(), cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	if (now_ns < members->list_at_ns)
		return;
	AUTO_FREE struct pid_list listed = { 0 };
	cgroup_list_processes(members->cgroup_fd, &listed);
	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
	members->list_at_ns = now_ns + MAX(LISTING_INTERVAL_NS, cost_ns * LISTING_TIME_SHARE);

	CLEANUP(map_deinit) struct map present = { 0 };
	vec_for_each(pid, &listed) {
		map_insert(&present, (uint32_t)*pid);
		if (members->attaches_idle && *pid > 0 && !map_find(&members->by_pid, (uint32_t)*pid)) {
			map_insert(&members->by_pid, (uint32_t)*pid);
			members->sink->handle(members->sink,
					      &(struct event){ EVENT_ATTACH, now_ns, *pid, *pid });
		}
	}
	AUTO_FREE struct pid_list gone = { 0 };
	map_for_each(member, &members->by_pid) {
		bool missed = !map_find(&present, map_key(member));
		if (missed && member->value)
			vec_push(&gone, (pid_t)map_key(member));
		member->value = missed;
	}
	vec_for_each(pid, &gone) {
		map_remove(&members->by_pid, (uint32_t)*pid);
		members->sink->handle(members->sink, &(struct event){ EVENT_DETACH, now_ns, *pid, *pid });
	}
}

void cgroup_members_deinit(struct cgroup_members *members)
{
	map_deinit(&members->by_pid);
}
