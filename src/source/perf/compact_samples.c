#include "source/perf/compact_samples.h"

#include "base/file.h"
#include "source/perf/events.h"

struct compact_samples {
	struct ring_set *set;
	struct capturer *capturer;
	const struct event_template *template; // NULL if the samples must all be the kernel's.
	bool has_tried_outputs;
	VEC(int) outputs;
	struct map plans; // By tid: copies of those that the program has.
};

/* The program cannot tell events apart, so there must be only one that runs it. */
static const struct event_template *only_samples(const struct ring_set *set)
{
	const struct event_template *first = ring_set_template(set, ROLE_SAMPLES);
	vec_for_each(template, &set->templates) {
		if (template->role == ROLE_SAMPLES && template != first)
			return NULL;
	}
	return first;
}

struct compact_samples *compact_samples_create(struct ring_set *set, struct event_sink *sink)
{
	struct compact_samples *compact = NEW(struct compact_samples);
	*compact = (struct compact_samples){ set, sink->create_capturer(sink) };
	struct known_codes *known = set->witnesses ? witnesses_known_codes(set->witnesses) : NULL;
	compact->template = known ? only_samples(set) : NULL;
	if (compact->template)
		compact->capturer->use_known_codes(compact->capturer, known);
	return compact;
}

void compact_samples_destroy(struct compact_samples *compact)
{
	compact->capturer->use_known_codes(compact->capturer, NULL);
	compact->capturer->destroy(compact->capturer);
	vec_for_each(fd, &compact->outputs)
		fd_close(fd);
	vec_free(&compact->outputs);
	map_for_each(entry, &compact->plans)
		free(entry->pointer);
	map_deinit(&compact->plans);
	free(compact);
}

/* A CPU that has none, such as one that comes online later, goes on with the kernel's samples. */
static void open_outputs(struct compact_samples *compact)
{
	struct ring_set *set = compact->set;
	struct perf_event_attr attr = perf_compact_attr(&compact->template->attr);
	struct event_use use = { .template = (uint16_t)(compact->template - set->templates.items),
				 .is_compact = true };
	for (size_t ring = RING_SAMPLES; ring < set->rings.count; ring += RING_ROLES) {
		int cpu = set->rings.items[ring].cpu;
		AUTO_FD fd = perf_event_open(&attr, -1, cpu, 0);
		if (fd >= 0 && ring_set_connect(set, fd, ring, use, &(uint64_t){ 0 }) == 0 &&
		    witnesses_set_output(set->witnesses, cpu, fd))
			vec_push(&compact->outputs, fd_take(&fd));
	}
	compact->has_tried_outputs = true;
}

static void withdraw(struct compact_samples *compact, pid_t tid)
{
	AUTO_FREE struct thread_plan *plan = map_remove(&compact->plans, (uint32_t)tid);
	if (plan)
		witnesses_set_plan(compact->set->witnesses, tid, NULL);
}

static void publish(struct compact_samples *compact, pid_t tid, const struct thread_plan *plan)
{
	const struct thread_plan *old = map_get(&compact->plans, (uint32_t)tid);
	if (old && memcmp(old, plan, sizeof(*plan)) == 0)
		return;
	if (!compact->has_tried_outputs)
		open_outputs(compact);
	withdraw(compact, tid);
	if (compact->plans.count < MAX_THREAD_PLANS && witnesses_set_plan(compact->set->witnesses, tid, plan))
		map_insert(&compact->plans, (uint32_t)tid)->pointer = xmemdup(plan, sizeof(*plan));
}

void compact_samples_fit(struct compact_samples *compact, struct event *event)
{
	struct sample_event *sample = &event->sample;
	struct thread_plan plan;
	bool suffices = compact->capturer->plan_thread(compact->capturer, event, &plan);
	if (plan.stack_end - sample->stack.remote_addr < sample->stack.size) {
		sample->stack.size = plan.stack_end - sample->stack.remote_addr;
		sample->stack_cut = false;
	}
	if (!compact->template || sample->role != SAMPLE_WHOLE)
		return;

	// Compact samples have no id by which to drop a repeat, and heed no smaller --stack-size.
	if (suffices && !ring_set_may_repeat(compact->set, event->tid) &&
	    compact->template->attr.sample_stack_user >= COMPACT_SAMPLE_SIZE)
		publish(compact, event->tid, &plan);
	else
		withdraw(compact, event->tid);
}

void compact_samples_forget_ended(struct compact_samples *compact, const struct event_batch *batch)
{
	vec_for_each(kept, &batch->events) {
		if (kept->event.kind == EVENT_EXIT) {
			withdraw(compact, kept->event.tid);
			ring_set_forget_thread(compact->set, kept->event.tid);
		}
	}
}

uint64_t compact_samples_lost(const struct compact_samples *compact)
{
	struct perf_counts counts = { 0 };
	vec_for_each(fd, &compact->outputs)
		perf_event_add_counts(*fd, &counts);
	return counts.lost;
}
