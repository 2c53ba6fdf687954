#include "source/perf/breakpoint_events.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "os/descriptors.h"
#include "os/proc.h"

enum { USUAL_BURST = 256, LONG_BURST = 2048, MAX_PASSES = 4 };

/* Where one waits while it is off. If it were disabled, it would not count its threads' CPU time. */
enum { NOWHERE = 0 };

struct open_event {
	int fd;
	uint64_t id;
};

struct breakpoint {
	struct paced_event paced;
	struct perf_event_attr attr;
	struct event_use use;
	VEC(struct open_event) events;
	size_t failed_threads;
};

static struct perf_counts switch_to(struct paced_event *paced, bool on)
{
	const struct breakpoint *breakpoint = container_of(paced, struct breakpoint, paced);
	struct perf_event_attr attr = breakpoint->attr;
	attr.disabled = false;
	attr.bp_addr = on ? attr.bp_addr : NOWHERE;
	struct perf_counts counts = { 0 };
	vec_for_each(event, &breakpoint->events) {
		if (on)
			perf_event_add_counts(event->fd, &counts);
		ioctl(event->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr);
		if (!on)
			perf_event_add_counts(event->fd, &counts);
	}
	return counts;
}

/* @return 0 or a negative errno. */
static int open_for_thread(struct ring_set *set, struct breakpoint *breakpoint, pid_t tid)
{
	if (!descriptors_suffice(set->rings.count / RING_ROLES))
		return -EMFILE;
	for (size_t ring = RING_SAMPLES; ring < set->rings.count; ring += RING_ROLES) {
		AUTO_FD fd = perf_event_open(&breakpoint->attr, tid, set->rings.items[ring].cpu, 0);
		uint64_t id;
		int status = fd < 0 ? fd : ring_set_connect(set, fd, ring, breakpoint->use, &id);
		if (status < 0)
			return status == -ESRCH ? 0 : status;
		vec_push(&breakpoint->events, (struct open_event){ fd_take(&fd), id });
	}
	return 0;
}

static size_t limit_for_all(const struct breakpoint_events *events)
{
	size_t threads = 0;
	map_for_each(entry, &events->by_number)
		threads += ((const struct breakpoint *)entry->pointer)->failed_threads;
	return descriptors_limit_for(threads * (events->set->rings.count / RING_ROLES));
}

static struct error *explain(const struct breakpoint_events *events, int errno_value, size_t failed,
			     pid_t pid)
{
	if (errno_value == ENOSPC)
		return error_new(ERROR_UNSUPPORTED,
				 "the debug registers of %zu of its threads are taken; end the debugger or "
				 "profiler that has them, or record fewer events",
				 failed);
	if (errno_value == EMFILE)
		return error_new(ERROR_DENIED,
				 "breakpoints for %zu of its threads would pass the limit of %zu open files; "
				 "raise ulimit -Hn to %zu for the probes so far",
				 failed, descriptors_limit(), limit_for_all(events));
	return perf_event_explain(errno_value, &(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE },
				  "of a breakpoint", pid);
}

/* A thread that starts meanwhile may have inherited it or not: see target_events_add_family. */
static struct error *open_for_threads(struct breakpoint_events *events, struct breakpoint *breakpoint,
				      const struct breakpoint_request *request)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	AUTO_FREE struct pid_list tids = { 0 };
	size_t known = SIZE_MAX;
	int failure = 0;
	for (int pass = 0; pass < MAX_PASSES && known != seen.count; pass++) {
		known = seen.count;
		proc_list_threads(request->pid, &tids);
		vec_for_each(tid, &tids) {
			if (map_insert(&seen, (uint32_t)*tid)->value++ ||
			    !request->is_for(request->context, *tid))
				continue;
			int status = open_for_thread(events->set, breakpoint, *tid);
			if (status < 0 && !pass && !breakpoint->failed_threads++)
				failure = -status;
		}
	}
	return failure ? explain(events, failure, breakpoint->failed_threads, request->pid) : NULL;
}

static void enable(const struct breakpoint *breakpoint, bool on)
{
	vec_for_each(event, &breakpoint->events)
		ioctl(event->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct error *breakpoint_events_set(struct breakpoint_events *events,
				    const struct breakpoint_request *request)
{
	struct ring_set *set = events->set;
	const struct event_template *template = ring_set_template(set, ROLE_BREAKPOINT);
	struct breakpoint *breakpoint = NEW(struct breakpoint);
	*breakpoint = (struct breakpoint){
		{ switch_to, request->comes_in_bursts ? LONG_BURST : USUAL_BURST, .is_breakpoint = true },
		template->attr,
		{ request->number, (uint16_t)(template - set->templates.items), request->needs_captures },
	};
	struct perf_event_attr *attr = &breakpoint->attr;
	attr->bp_addr = request->remote_addr;
	attr->wakeup_events = attr->context_switch = request->needs_captures;
	if (request->stack_size)
		attr->sample_stack_user = MIN(attr->sample_stack_user, roundup(request->stack_size, 8));

	// A record takes the room of a whole copy, and a ring that is half full wakes its reader.
	breakpoint->paced.wake_ups =
		request->needs_captures ? 1 : 2.0 * attr->sample_stack_user / (double)set->size;

	map_insert(&events->by_number, request->number)->pointer = breakpoint;
	struct error *err = open_for_threads(events, breakpoint, request);
	backoff_add(set->backoff, request->number, &breakpoint->paced);
	if (events->are_enabled)
		enable(breakpoint, true);
	return err;
}

static uint64_t count_lost(const struct breakpoint_events *events, const struct breakpoint *breakpoint)
{
	struct perf_counts counts = { 0 };
	vec_for_each(event, &breakpoint->events)
		perf_event_add_counts(event->fd, &counts);
	return backoff_count_losses(events->set->backoff, breakpoint->use.breakpoint, counts.lost);
}

static void destroy(struct breakpoint_events *events, struct breakpoint *breakpoint)
{
	events->lost += count_lost(events, breakpoint);
	backoff_remove(events->set->backoff, breakpoint->use.breakpoint);
	vec_for_each(event, &breakpoint->events) {
		close(event->fd);
		ring_set_forget(events->set, event->id);
	}
	vec_free(&breakpoint->events);
	free(breakpoint);
}

void breakpoint_events_clear(struct breakpoint_events *events, uint32_t number)
{
	destroy(events, map_remove(&events->by_number, number));
}

void breakpoint_events_enable(struct breakpoint_events *events, bool on)
{
	events->are_enabled = on;
	map_for_each(entry, &events->by_number)
		enable(entry->pointer, on);
}

uint64_t breakpoint_events_lost(struct breakpoint_events *events)
{
	uint64_t lost = events->lost;
	map_for_each(entry, &events->by_number)
		lost += count_lost(events, entry->pointer);
	return lost;
}

void breakpoint_events_deinit(struct breakpoint_events *events)
{
	map_for_each(entry, &events->by_number)
		destroy(events, entry->pointer);
	map_deinit(&events->by_number);
}
