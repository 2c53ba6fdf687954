#include "source/perf/event_layout.h"

#include <sched.h>

#include "base/file.h"
#include "os/descriptors.h"

/* So many take about a tenth of a second to open. */
enum { MAX_EVENTS_WITH_PRIVILEGE = 4096 };

enum { BREAKPOINTS_OF_A_THREAD = 4, DESCRIPTORS_OF_BPF = 16 };

unsigned event_layout_count(enum event_layout layout, const struct ring_set *set,
			    const struct event_template *template)
{
	if (template->role == ROLE_BREAKPOINT)
		return 0;
	if (template->role == ROLE_CHANGES)
		return layout != LAYOUT_FEWEST || !ring_set_template(set, ROLE_SAMPLES);
	return event_role_has_stacks(template->role) && !event_layout_always_wakes(layout) ? 2 : 1;
}

static size_t count_cpus(const struct ring_set *set)
{
	return set->rings.count / RING_ROLES;
}

static size_t count_events(enum event_layout layout, const struct ring_set *set, size_t threads)
{
	size_t in_set = 0;
	vec_for_each(template, &set->templates)
		in_set += event_layout_count(layout, set, template);
	return in_set * (layout == LAYOUT_PER_CPU ? 1 : threads) * count_cpus(set);
}

/* Breakpoints come later, and have no other layout, so room is left for them where a smaller one would do. */
static size_t count_descriptors(enum event_layout layout, const struct ring_set *set, size_t threads)
{
	if (layout == LAYOUT_PER_CPU)
		return count_events(layout, set, threads) + DESCRIPTORS_OF_BPF;
	bool leaves_room = layout != LAYOUT_FEWEST && ring_set_template(set, ROLE_BREAKPOINT);
	size_t breakpoints = leaves_room ? BREAKPOINTS_OF_A_THREAD * threads * count_cpus(set) : 0;
	return count_events(layout, set, threads) + breakpoints;
}

static bool fits(enum event_layout layout, const struct ring_set *set, size_t threads)
{
	return descriptors_suffice(count_descriptors(layout, set, threads));
}

size_t event_layout_limit(enum event_layout layout, const struct ring_set *set, size_t threads)
{
	return descriptors_limit_for(count_descriptors(layout, set, threads));
}

bool event_layout_may_use_cpus(const struct ring_set *set)
{
	AUTO_FD fd = perf_event_open(&set->templates.items[0].attr, -1, sched_getcpu(), 0);
	return fd >= 0;
}

struct error *event_layout_choose(const struct ring_set *set, size_t threads, enum event_layout *layout_out)
{
	bool are_many = count_events(LAYOUT_FULL, set, threads) > MAX_EVENTS_WITH_PRIVILEGE;
	if (threads > 1 && (are_many || !fits(LAYOUT_FULL, set, threads)) &&
	    fits(LAYOUT_PER_CPU, set, threads) && event_layout_may_use_cpus(set)) {
		*layout_out = LAYOUT_PER_CPU;
		return NULL;
	}
	for (enum event_layout layout = LAYOUT_FULL; layout <= LAYOUT_FEWEST; layout++) {
		if (threads <= 1 || fits(layout, set, threads)) {
			*layout_out = layout;
			return NULL;
		}
	}
	return error_new(
		ERROR_DENIED,
		"perf events for %zu threads on %zu CPUs take %zu open files, too many for the limit of "
		"%zu; %s, or raise ulimit -Hn to %zu",
		threads, count_cpus(set), count_events(LAYOUT_FEWEST, set, threads), descriptors_limit(),
		PRIVILEGE_REMEDY("CAP_PERFMON"), event_layout_limit(LAYOUT_FEWEST, set, threads));
}
