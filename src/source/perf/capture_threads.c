#include "source/perf/capture_threads.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "os/time_namespace.h"
#include "source/perf/capture_pace.h"
#include "source/perf/decode.h"
#include "source/perf/events.h"

/* A thread that is preempted by the wake-up loses its CPU well within this. */
#define MAX_PREEMPTION_NS (100 * NS_PER_US)

/* How long the ring reader waits for a capture. */
#define PATIENCE_NS (30 * NS_PER_MS)

/* What became of a sample that needed a capture. */
struct outcome {
	uint64_t position; // Of the sample in its ring.
	enum capture_chance chance;
	struct capture *capture; // NULL if there is none.
	pid_t tid;
	uint64_t from_ns, until_ns; // The thread must not have run in between.
};

struct capture_thread {
	const struct capture_threads *all;
	const struct perf_ring *ring;
	pthread_t thread;
	bool running;
	sem_t in_place;

	// The thread's own.
	bool is_real_time;
	struct capturer *capturer;
	struct buffer sample_scratch, scratch;
	struct capture_budgets budgets;

	pthread_mutex_t lock; // For these two. The ring is intact from that position on.
	uint64_t unexamined;
	VEC(struct outcome) finished;

	// The ring reader's own.
	VEC(struct outcome) settled;
	size_t taken;
};

struct capture_threads {
	struct ring_set *set;
	int stop_fd, crowded_fd;
	uint64_t clock_ahead_ns;
	bool stopped;
	struct buffer scratch;
	VEC(struct perf_switch) resumptions;
	struct left_out_samples left_out;
	VEC(struct capture_thread) cpus;
};

/* Any would do for the records of switches. */
static const struct perf_event_attr *attr_of(const struct capture_threads *all)
{
	return &all->set->templates.items[0].attr;
}

/* Moves on to the next sample that woke the thread. Locked. @return Its size, or 0 if there is none. */
static size_t find_sample(struct capture_thread *cpu, struct buffer *scratch, struct event *event_out)
{
	for (uint64_t end = perf_ring_written(cpu->ring); cpu->unexamined < end;) {
		const struct perf_event_header *record =
			perf_ring_record(cpu->ring, cpu->unexamined, scratch);
		struct perf_origin origin;
		struct event_use use;
		if (record->type == PERF_RECORD_SAMPLE &&
		    ring_set_decode(cpu->all->set, record, event_out, &origin, &use) && use.wakes)
			return record->size;
		cpu->unexamined += record->size;
	}
	return 0;
}

/* In the kernel a thread may go on for long, but its user state stays as it was. Locked. */
static bool lost_cpu_at_once(struct capture_thread *cpu, const struct event *sample, uint64_t position)
{
	struct perf_switch next = { 0 };
	for (uint64_t end = perf_ring_written(cpu->ring); position < end && !next.time_ns;) {
		const struct perf_event_header *record = perf_ring_record(cpu->ring, position, &cpu->scratch);
		perf_decode_switch(attr_of(cpu->all), record, &next);
		position += record->size;
	}
	return next.is_out && next.tid == sample->tid &&
	       (sample->sample.kernel_depth ||
		(next.was_preempted && next.time_ns - sample->time_ns < MAX_PREEMPTION_NS));
}

/* A wake-up comes from an interrupt, and does not mean that the thread has run. */
static bool has_other_records(struct capture_thread *cpu, uint64_t position)
{
	LOCK(&cpu->lock);
	for (uint64_t end = perf_ring_written(cpu->ring); position < end;) {
		if (position < cpu->unexamined)
			return true;
		const struct perf_event_header *record = perf_ring_record(cpu->ring, position, &cpu->scratch);
		struct event event;
		if (!ring_set_decode(cpu->all->set, record, &event, &(struct perf_origin){ 0 },
				     &(struct event_use){ 0 }) ||
		    event.kind != EVENT_SCHEDULING || event.scheduling != THREAD_IS_WOKEN)
			return true;
		position += record->size;
	}
	return false;
}

/* It is of no use if any sampled thread got the CPU meanwhile. */
static void capture_sample(struct capture_thread *cpu, const struct event *event, struct outcome *outcome)
{
	uint64_t written = perf_ring_written(cpu->ring), start_ns = clock_now_ns();
	outcome->capture = cpu->capturer->capture(cpu->capturer, event, true);
	uint64_t end_ns = clock_now_ns();
	outcome->until_ns = end_ns - cpu->all->clock_ahead_ns;
	if (has_other_records(cpu, written))
		capture_drop(TAKE(outcome->capture));
	capture_budgets_spend(&cpu->budgets, event->tid, end_ns - start_ns);
}

/*
 * After a timer's sample in user mode, only interrupts or the host keep a real-time thread waiting. Other
 * delays depend on the code, such as a slow page fault, so leaving out those samples would shift the shares.
 */
static void try_capture(struct capture_thread *cpu, const struct event *event, bool stands_still,
			struct outcome *outcome)
{
	if (!capture_budgets_earn(&cpu->budgets, event->tid))
		outcome->chance = CAPTURE_UNAFFORDABLE;
	else if (stands_still)
		capture_sample(cpu, event, outcome);
	else if (cpu->is_real_time && event->sample.period_ns && !event->sample.kernel_depth)
		outcome->chance = CAPTURE_DELAYED;
}

/* @return False if no sample was waiting. */
static bool examine_sample(struct capture_thread *cpu)
{
	struct event event;
	pthread_mutex_lock(&cpu->lock);
	size_t size = find_sample(cpu, &cpu->sample_scratch, &event);
	uint64_t position = cpu->unexamined;
	bool stands_still = size && lost_cpu_at_once(cpu, &event, position + size);
	pthread_mutex_unlock(&cpu->lock);
	if (!size)
		return false;

	struct outcome outcome = { position, .tid = event.tid, .from_ns = event.time_ns };
	bool is_needed =
		event.sample.stack.size && capture_is_needed(cpu->capturer->needs(cpu->capturer, &event));
	if (is_needed)
		try_capture(cpu, &event, stands_still, &outcome);

	pthread_mutex_lock(&cpu->lock);
	bool is_in_time = cpu->unexamined == position;
	cpu->unexamined += is_in_time ? size : 0;
	if (is_in_time && is_needed)
		vec_push(&cpu->finished, outcome);
	pthread_mutex_unlock(&cpu->lock);
	if (!is_in_time)
		capture_drop(outcome.capture);
	return true;
}

static void *run(void *argument)
{
	struct capture_thread *cpu = argument;
	cpu->is_real_time = thread_preempt_always();
	if (!cpu->is_real_time)
		thread_preempt_briefly();
	thread_pin(cpu->ring->cpu);
	sem_post(&cpu->in_place);

	struct pollfd waits[] = { { cpu->all->stop_fd, POLLIN }, { cpu->ring->fd, POLLIN } };
	while (!waits[0].revents) {
		while (examine_sample(cpu)) {
		}
		if (perf_ring_written(cpu->ring) - perf_ring_consumed(cpu->ring) >= cpu->ring->size / 2)
			wakeup_signal(cpu->all->crowded_fd);
		poll(waits, ARRAY_SIZE(waits), -1);
	}
	return NULL;
}

struct error *capture_threads_start(struct ring_set *set, struct event_sink *sink, int crowded_fd,
				    struct capture_threads **threads_out)
{
	int stop_fd = wakeup_create();
	if (stop_fd < 0)
		return error_from_errno(errno, "cannot start to capture threads");
	struct capture_threads *all = NEW(struct capture_threads);
	*all = (struct capture_threads){ set, stop_fd, crowded_fd, time_offsets_own().monotonic_ns };
	const struct event_template *samples = ring_set_template(set, ROLE_SAMPLES);
	uint64_t period_ns = samples && samples->attr.freq ? NS_PER_S / samples->attr.sample_freq : 0;
	for (size_t i = RING_SAMPLES; i < set->rings.count; i += RING_ROLES) {
		const struct perf_ring *ring = &set->rings.items[i];
		vec_push(&all->cpus,
			 (struct capture_thread){ all, ring, .capturer = sink->create_capturer(sink),
						  .budgets = { period_ns }, .unexamined = ring->tail });
	}
	vec_for_each(cpu, &all->cpus) {
		thread_init_priority_lock(&cpu->lock);
		sem_init(&cpu->in_place, 0, 0);
	}
	vec_for_each(cpu, &all->cpus) {
		struct error *err = thread_start("capture", run, cpu, &cpu->thread);
		if (err) {
			capture_threads_destroy(all);
			return err;
		}
		cpu->running = true;
	}

	// On a busy machine a new thread waits for milliseconds, and would miss the samples of that time.
	vec_for_each(cpu, &all->cpus) {
		while (sem_wait(&cpu->in_place) != 0) {
		}
	}
	*threads_out = all;
	return NULL;
}

void capture_threads_stop(struct capture_threads *threads)
{
	wakeup_signal(threads->stop_fd);
	vec_for_each(cpu, &threads->cpus) {
		if (cpu->running)
			pthread_join(cpu->thread, NULL);
		cpu->running = false;
	}
	threads->stopped = true;
}

static void drop_settled(struct capture_thread *cpu, size_t count)
{
	for (size_t i = 0; i < count; i++)
		capture_drop(cpu->settled.items[i].capture);
	vec_splice(&cpu->settled, 0, count, 0);
	cpu->taken = 0;
}

/* Locked. */
static void take_finished(struct capture_thread *cpu)
{
	vec_for_each(outcome, &cpu->finished)
		vec_push(&cpu->settled, *outcome);
	cpu->finished.count = 0;
}

void capture_threads_destroy(struct capture_threads *threads)
{
	capture_threads_stop(threads);
	vec_for_each(cpu, &threads->cpus) {
		take_finished(cpu);
		drop_settled(cpu, cpu->settled.count);
		capture_budgets_deinit(&cpu->budgets);
		cpu->capturer->destroy(cpu->capturer);
		vec_free(&cpu->finished);
		vec_free(&cpu->settled);
		buffer_deinit(&cpu->sample_scratch);
		buffer_deinit(&cpu->scratch);
	}
	vec_free(&threads->cpus);
	vec_free(&threads->resumptions);
	left_out_samples_deinit(&threads->left_out);
	buffer_deinit(&threads->scratch);
	fd_close(&threads->stop_fd);
	free(threads);
}

/* @return The time of the sample that the CPU's thread has yet to finish, or @p now_ns. */
static uint64_t settle_cpu(struct capture_threads *all, struct capture_thread *cpu, struct perf_ring *ring,
			   uint64_t now_ns)
{
	drop_settled(cpu, cpu->taken);
	pthread_mutex_lock(&cpu->lock);
	take_finished(cpu);
	struct event event;
	size_t size;
	while ((size = find_sample(cpu, &all->scratch, &event)) &&
	       (all->stopped || event.time_ns + PATIENCE_NS < now_ns ||
		perf_ring_written(ring) - cpu->unexamined > ring->size / 2)) {
		vec_push(&cpu->settled, (struct outcome){ cpu->unexamined });
		cpu->unexamined += size;
	}
	ring->head = cpu->unexamined;
	pthread_mutex_unlock(&cpu->lock);
	return size ? MIN(event.time_ns, now_ns) : now_ns;
}

static int by_thread_and_time(const void *a, const void *b)
{
	const struct perf_switch *x = a, *y = b;
	return COMPARE(x->tid, y->tid) ?: COMPARE(x->time_ns, y->time_ns);
}

/* Whichever CPU a thread gets, the record of that is written before the thread runs. */
static void list_resumptions(struct capture_threads *all)
{
	all->resumptions.count = 0;
	vec_for_each(cpu, &all->cpus) {
		for (uint64_t at = cpu->ring->tail, end = perf_ring_written(cpu->ring); at < end;) {
			const struct perf_event_header *record =
				perf_ring_record(cpu->ring, at, &all->scratch);
			struct perf_switch change;
			if (perf_decode_switch(attr_of(all), record, &change) && !change.is_out)
				vec_push(&all->resumptions, change);
			at += record->size;
		}
	}
	vec_sort(&all->resumptions, by_thread_and_time);
}

static bool was_disturbed(const struct capture_threads *all, const struct outcome *outcome)
{
	const struct perf_switch from = { outcome->tid, outcome->from_ns },
				 until = { outcome->tid, outcome->until_ns };
	size_t at = vec_partition_point(&all->resumptions, change, by_thread_and_time(change, &from) < 0);
	return at < all->resumptions.count && by_thread_and_time(&all->resumptions.items[at], &until) < 0;
}

uint64_t capture_threads_settle(struct capture_threads *threads, struct ring_set *set, uint64_t now_ns)
{
	uint64_t until_ns = now_ns;
	for (size_t i = 0; i < threads->cpus.count; i++) {
		uint64_t own_ns = settle_cpu(threads, &threads->cpus.items[i],
					     &set->rings.items[i * RING_ROLES + RING_SAMPLES], now_ns);
		until_ns = MIN(until_ns, own_ns);
	}
	list_resumptions(threads);
	vec_for_each(cpu, &threads->cpus) {
		vec_for_each(outcome, &cpu->settled) {
			if (outcome->capture && was_disturbed(threads, outcome))
				capture_drop(TAKE(outcome->capture));
		}
	}
	return until_ns;
}

bool capture_threads_complete(struct capture_threads *threads, size_t ring_index, struct event *event)
{
	struct capture_thread *cpu = &threads->cpus.items[ring_index / RING_ROLES];
	while (cpu->taken < cpu->settled.count && cpu->settled.items[cpu->taken].position < cpu->ring->tail)
		cpu->taken++;
	if (cpu->taken == cpu->settled.count || cpu->settled.items[cpu->taken].position != cpu->ring->tail)
		return true;
	const struct outcome *outcome = &cpu->settled.items[cpu->taken++];
	event->sample.capture = outcome->capture;
	event->sample.capture_missed = !outcome->capture;
	if (event->sample.role == SAMPLE_PREVIEW) // A wait keeps its time without one.
		return outcome->capture;
	return left_out_samples_pass(&threads->left_out, event, outcome->chance);
}
