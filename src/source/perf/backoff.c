#include "source/perf/backoff.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/thread.h"
#include "source/perf/duty_cycle.h"
#include "source/perf/hit_cost.h"

/* Hits a second, of one event and of all. Beyond that an event backs off, to half of it. */
enum { MAX_RATE = 2000, MAX_RATE_OF_ALL = 8000 };

#define SHARING_INTERVAL_NS (250 * NS_PER_MS)

enum phase { PHASE_FREE, PHASE_FLOODED, PHASE_OFF, PHASE_WINDOW };

struct pace {
	struct paced_event *event;
	enum phase phase;
	uint64_t due_ns; // Of the next switch.
	double tokens; // Each hit takes one while it is free.
	uint64_t last_hit_ns;
	struct hit_sizes sizes;
	uint64_t made_up_losses;
	struct perf_counts at_switch;
	struct duty_cycle cycle;
};

struct backoff {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping;
	struct map paces;
	double max_rate; // Of each.
	uint64_t shared_ns;
	struct exception_costs costs;
};

/* @return What the event has counted since its last switch. */
static struct perf_counts switch_to(struct pace *pace, bool on)
{
	struct perf_counts old = pace->at_switch, now = pace->event->switch_to(pace->event, on);
	pace->at_switch = now;
	return (struct perf_counts){ time_before(now.hits, old.hits), time_before(now.cpu_ns, old.cpu_ns),
				     time_before(now.lost, old.lost) };
}

static void end_flood(struct pace *pace, uint64_t now_ns)
{
	switch_to(pace, false);
	pace->phase = PHASE_OFF;
	pace->due_ns = duty_cycle_begin(&pace->cycle, now_ns);
}

static void open_window(struct pace *pace, uint64_t now_ns)
{
	uint64_t off_cpu_ns = switch_to(pace, true).cpu_ns;
	pace->phase = PHASE_WINDOW;
	pace->due_ns = duty_cycle_open(&pace->cycle, now_ns, off_cpu_ns);
}

static void close_window(struct backoff *backoff, struct pace *pace, uint64_t now_ns)
{
	uint64_t busy_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct duty_window window = { .counts = switch_to(pace, false), .end_ns = now_ns };
	window.switch_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - busy_ns;
	pace->made_up_losses += window.counts.lost;
	if (pace->event->is_breakpoint) {
		exception_costs_update(&backoff->costs, now_ns);
		window.hit = hit_cost_estimate(&backoff->costs, pace->sizes, pace->event->wake_ups,
					       window.counts.cpu_ns / MAX(window.counts.hits, 1));
	}

	pace->phase = PHASE_OFF;
	pace->due_ns = duty_cycle_close(&pace->cycle, &window, backoff->max_rate / 2);
	if (pace->due_ns)
		return;
	switch_to(pace, true);
	pace->phase = PHASE_FREE;
	pace->tokens = pace->event->burst;
}

/* @return When it is due again. */
static uint64_t advance(struct backoff *backoff, struct pace *pace)
{
	uint64_t now_ns = clock_now_ns();
	if (pace->phase == PHASE_FLOODED)
		end_flood(pace, now_ns);
	else if (pace->phase == PHASE_OFF && now_ns >= pace->due_ns)
		open_window(pace, now_ns);
	else if (pace->phase == PHASE_WINDOW && now_ns >= pace->due_ns)
		close_window(backoff, pace, now_ns);
	return pace->phase == PHASE_FREE ? UINT64_MAX : pace->due_ns;
}

static void *run(void *argument)
{
	struct backoff *backoff = argument;
	if (!thread_preempt_always())
		thread_preempt_briefly();
	pthread_mutex_lock(&backoff->lock);
	while (!backoff->stopping) {
		uint64_t due_ns = UINT64_MAX;
		map_for_each(entry, &backoff->paces) {
			uint64_t own_ns = advance(backoff, entry->pointer);
			due_ns = MIN(due_ns, own_ns);
		}
		struct timespec due = ns_timespec(due_ns);
		pthread_cond_timedwait(&backoff->changed, &backoff->lock, &due);
	}
	pthread_mutex_unlock(&backoff->lock);
	return NULL;
}

struct error *backoff_create(struct backoff **backoff_out)
{
	AUTO_FREE struct backoff *backoff = NEW(struct backoff);
	backoff->max_rate = MAX_RATE;
	thread_init_priority_lock(&backoff->lock);
	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&backoff->changed, &monotonic);
	TRY(thread_start("backoff", run, backoff, &backoff->thread));
	*backoff_out = TAKE(backoff);
	return NULL;
}

void backoff_destroy(struct backoff *backoff)
{
	pthread_mutex_lock(&backoff->lock);
	backoff->stopping = true;
	pthread_cond_signal(&backoff->changed);
	pthread_mutex_unlock(&backoff->lock);
	pthread_join(backoff->thread, NULL);
	map_for_each(entry, &backoff->paces)
		free(entry->pointer);
	map_deinit(&backoff->paces);
	free(backoff);
}

void backoff_add(struct backoff *backoff, uint32_t key, struct paced_event *event)
{
	LOCK(&backoff->lock);
	map_insert(&backoff->paces, key)->pointer =
		xmemdup(&(struct pace){ event, .tokens = event->burst }, sizeof(struct pace));
}

void backoff_remove(struct backoff *backoff, uint32_t key)
{
	LOCK(&backoff->lock);
	free(map_remove(&backoff->paces, key));
}

void backoff_stop(struct backoff *backoff)
{
	LOCK(&backoff->lock);
	backoff->stopping = true;
}

uint64_t backoff_count_losses(struct backoff *backoff, uint32_t key, uint64_t lost)
{
	LOCK(&backoff->lock);
	const struct pace *pace = map_get(&backoff->paces, key);
	return (pace->phase == PHASE_WINDOW ? pace->at_switch.lost : MAX(lost, pace->at_switch.lost)) -
	       pace->made_up_losses;
}

static void share_rate(struct backoff *backoff, uint64_t time_ns)
{
	unsigned busy = 1;
	map_for_each(entry, &backoff->paces)
		busy += ((const struct pace *)entry->pointer)->last_hit_ns > backoff->shared_ns;
	backoff->max_rate = MIN(MAX_RATE, (double)MAX_RATE_OF_ALL / busy);
	backoff->shared_ns = time_ns;
}

static void take_token(struct backoff *backoff, struct pace *pace, uint64_t time_ns)
{
	double earned = backoff->max_rate * (double)time_before(time_ns, pace->last_hit_ns) / NS_PER_S;
	pace->tokens = MIN(pace->tokens + earned, pace->event->burst) - 1;
	if (pace->tokens >= 0)
		return;
	pace->phase = PHASE_FLOODED;
	pthread_cond_signal(&backoff->changed);
}

struct hit_weight backoff_count_hit(struct backoff *backoff, uint32_t key, uint64_t time_ns,
				    const struct sample_event *sample)
{
	LOCK(&backoff->lock);
	struct pace *pace = map_get(&backoff->paces, key);
	if (!pace)
		return (struct hit_weight){ 1 };
	if (time_ns > backoff->shared_ns + SHARING_INTERVAL_NS)
		share_rate(backoff, time_ns);
	if (pace->phase == PHASE_FREE)
		take_token(backoff, pace, time_ns);
	pace->last_hit_ns = MAX(pace->last_hit_ns, time_ns);
	hit_sizes_add(&pace->sizes, sample);
	return (struct hit_weight){ duty_cycle_scale(&pace->cycle, time_ns), pace->cycle.is_too_dense };
}
