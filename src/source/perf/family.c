#include "source/perf/family.h"

#include "base/clock.h"
#include "base/thread.h"

void family_init(struct family *family)
{
	*family = (struct family){ 0 };
	thread_init_priority_lock(&family->lock);
}

void family_deinit(struct family *family)
{
	if (family->kernel_filter)
		sample_filter_destroy(family->kernel_filter);
	map_deinit(&family->ended_threads);
	map_deinit(&family->members);
	map_deinit(&family->strangers);
}

static bool has(const struct map *tasks, pid_t id)
{
	return map_find(tasks, (uint32_t)id);
}

static void place(struct family *family, pid_t pid, bool is_member)
{
	LOCK(&family->lock);
	map_remove(is_member ? &family->strangers : &family->members, (uint32_t)pid);
	map_insert(is_member ? &family->members : &family->strangers, (uint32_t)pid)->value = 0;
}

bool family_add(struct family *family, pid_t pid)
{
	bool is_new = !has(&family->members, pid);
	place(family, pid, true);
	if (family->kernel_filter)
		sample_filter_add(family->kernel_filter, pid);
	return is_new;
}

struct pid_list family_list(const struct family *family)
{
	struct pid_list live = { 0 };
	map_for_each(entry, &family->members) {
		if (!entry->value)
			vec_push(&live, (pid_t)map_key(entry));
	}
	return live;
}

static void follow_fork(struct family *family, const struct event *event)
{
	if (event->pid == event->parent.pid)
		return;
	if (!family->meets_strangers || has(&family->members, event->parent.pid))
		family_add(family, event->pid);
	else if (has(&family->ended_threads, event->pid)) // The pid of a member is in use again.
		place(family, event->pid, false);
}

static bool is_of_live_thread(struct family *family, const struct event *event)
{
	if (event->kind == EVENT_FORK || event->kind == EVENT_EXEC)
		map_remove(&family->ended_threads, (uint32_t)event->tid);
	if (event->tid <= 0 || has(&family->ended_threads, event->tid))
		return false;
	if (event->kind == EVENT_EXIT)
		map_insert(&family->ended_threads, (uint32_t)event->tid);
	return true;
}

bool family_admits(struct family *family, const struct event *event)
{
	if (event->kind == EVENT_FORK && event->pid > 0)
		follow_fork(family, event);

	// A wake-up has no pid, and matters only for a thread that is known to wait.
	bool is_switch = event->kind == EVENT_SCHEDULING && event->scheduling != THREAD_IS_WOKEN;
	if (!family->meets_strangers || !(event_is_of_process(event) || is_switch))
		return true;
	if (!has(&family->members, event->pid)) {
		if (event->kind == EVENT_SAMPLE && event->pid > 0)
			place(family, event->pid, false);
		return false;
	}
	if (event->kind == EVENT_EXEC)
		family_add(family, event->pid);
	return is_of_live_thread(family, event);
}

/* The waits of strangers fill the rings too, so the back-off must hear of them. That keeps them few. */
bool family_screen(struct family *family, const struct event *event, bool *may_capture)
{
	if (family->kernel_filter || event->kind != EVENT_SAMPLE || event->sample.role == SAMPLE_HIT)
		return true;
	LOCK(&family->lock);
	*may_capture &= has(&family->members, event->pid);
	return event->sample.waiting || (event->pid > 0 && !has(&family->strangers, event->pid));
}

static void prune(struct family *family, struct map *tasks, uint64_t given_until_ns)
{
	AUTO_FREE struct pid_list gone = { 0 };
	map_for_each(entry, tasks) {
		if (entry->value && entry->value < given_until_ns)
			vec_push(&gone, (pid_t)map_key(entry));
		else if (!entry->value && !proc_exists((pid_t)map_key(entry)))
			entry->value = clock_now_ns();
	}
	LOCK(&family->lock);
	vec_for_each(id, &gone)
		map_remove(tasks, (uint32_t)*id);
}

void family_prune(struct family *family, uint64_t given_until_ns)
{
	prune(family, &family->members, given_until_ns);
	prune(family, &family->strangers, given_until_ns);
	prune(family, &family->ended_threads, given_until_ns);
}
