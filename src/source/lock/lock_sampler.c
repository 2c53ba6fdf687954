#include "source/lock/lock_sampler.h"

#include <poll.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "source/lock/lock_poll.h"
#include "source/ptrace/tracer.h"

#define LONGEST_PERIOD_NS NS_PER_S

enum {
	DEFAULT_HZ = 99,
	MAX_HZ = 10000,
	TIME_SHARE = 50, // Rounds take one part in this many of a CPU at the default rate, or are spaced out.
};

struct lock_sampler {
	struct sampler sampler, *other;
	struct sampler_ops ops; // They have the other's name.
	struct event_sink *sink;
	bool is_optional, is_alone;
	bool has_hurried;

	uint64_t period_ns;
	pthread_t thread;
	bool running;
	int stop_fd;
	struct lock_poll poll; // The thread's own, while it runs.
};

static struct lock_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct lock_sampler, sampler);
}

/* @return False once it is to stop. */
static bool sleep_until(const struct lock_sampler *lock, uint64_t until_ns)
{
	struct timespec timeout = ns_timespec(time_before(until_ns, clock_now_ns()));
	return ppoll(&(struct pollfd){ lock->stop_fd, POLLIN }, 1, &timeout, NULL) <= 0;
}

/* Whoever asks for a higher rate allows a greater share. */
static uint64_t period_for_cost(const struct lock_sampler *lock, uint64_t cost_ns)
{
	uint64_t default_ns = NS_PER_S / DEFAULT_HZ;
	uint64_t affordable_ns = cost_ns * TIME_SHARE * MIN(lock->period_ns, default_ns) / default_ns;
	return MAX(lock->period_ns, MIN(affordable_ns, LONGEST_PERIOD_NS));
}

/* Each round comes at a random moment of its period, so as not to keep step with the target. */
static void *run(void *argument)
{
	struct lock_sampler *lock = argument;
	struct handoff *handoff = lock->poll.looks.handoff;
	prctl(PR_SET_TIMERSLACK, 1);
	thread_preempt_briefly(); // Or it would mostly get a CPU just when a target has blocked.

	uint64_t start_ns = clock_now_ns(), period_ns = lock->period_ns, last_cost_ns = 0, owed_ns = 0;
	while (sleep_until(lock, start_ns + lock_poll_draw(&lock->poll, period_ns))) {
		uint64_t end_ns = MAX(start_ns + period_ns, clock_now_ns());
		uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		owed_ns += end_ns - start_ns;
		if (!handoff_is_full(handoff)) {
			lock_poll_run_round(&lock->poll, owed_ns);
			owed_ns = 0;
		}
		handoff_flush(handoff);
		start_ns = end_ns;

		// A first round reads every thread, and must not put off the next for long.
		uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
		period_ns = period_for_cost(lock, MIN(cost_ns, last_cost_ns));
		last_cost_ns = cost_ns;
	}
	lock_poll_deinit(&lock->poll);
	handoff_flush(handoff);
	return NULL;
}

static struct error *check_access(struct lock_sampler *lock, pid_t pid)
{
	SCOPED(error) err = tracer_check_reading(pid);
	if (!err || lock->is_alone)
		return TAKE(err);
	AUTO_FREE char *text = xasprintf("-e lock is unavailable: %s", err->message);
	lock->sink->note(lock->sink, lock->is_optional ? NOTE_INFO : NOTE_WARNING, text);
	return NULL;
}

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	struct lock_sampler *lock = self(sampler);
	return lock->other->ops->add_child(lock->other, pid) ?: check_access(lock, pid);
}

static struct error *attach(struct sampler *sampler, pid_t pid)
{
	struct lock_sampler *lock = self(sampler);
	return lock->other->ops->attach(lock->other, pid) ?: check_access(lock, pid);
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	return self(sampler)->other->ops->add_cgroup(self(sampler)->other, fd);
}

static struct error *start(struct sampler *sampler)
{
	struct lock_sampler *lock = self(sampler);
	TRY(lock->other->ops->start(lock->other));
	TRY(thread_start("locks", run, lock, &lock->thread));
	lock->running = true;
	return NULL;
}

static uint64_t due_ns(struct sampler *sampler)
{
	struct sampler *other = self(sampler)->other;
	return other->ops->due_ns ? other->ops->due_ns(other) : UINT64_MAX;
}

/* A sample needs the changes that came before it. */
static bool deliver(struct sampler *sampler)
{
	struct lock_sampler *lock = self(sampler);
	struct handoff *handoff = lock->poll.looks.handoff;
	bool was_polled = handoff_has_events(handoff);
	if (was_polled && !lock->has_hurried && lock->other->ops->hurry)
		lock->other->ops->hurry(lock->other);
	lock->has_hurried = was_polled;
	if (lock->other->ops->deliver(lock->other))
		return true;
	lock->has_hurried = false;
	return was_polled && handoff_deliver(handoff, lock->sink);
}

static void stop_polling(struct lock_sampler *lock)
{
	if (!lock->running)
		return;
	wakeup_signal(lock->stop_fd);
	pthread_join(lock->thread, NULL);
	lock->running = false;
}

static void stop(struct sampler *sampler)
{
	struct lock_sampler *lock = self(sampler);
	stop_polling(lock);
	lock->other->ops->stop(lock->other);
}

static void destroy(struct sampler *sampler)
{
	struct lock_sampler *lock = self(sampler);
	stop_polling(lock);
	sampler_destroy(lock->other);
	lock->poll.looks.capturer->destroy(lock->poll.looks.capturer);
	handoff_destroy(lock->poll.looks.handoff);
	fd_close(&lock->stop_fd);
	free(lock);
}

/* Beside other events, -F and -c are meant for those. */
static uint64_t choose_period(const struct sampling_options *options)
{
	if (options->events.count > 1)
		return NS_PER_S / DEFAULT_HZ;
	uint64_t period_ns =
		MIN(options->period, NS_PER_S) ?: NS_PER_S / (options->frequency_hz ?: DEFAULT_HZ);
	return MAX(period_ns, NS_PER_S / MAX_HZ);
}

struct sampler *lock_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				    struct sampler *other)
{
	struct lock_sampler *lock = NEW(struct lock_sampler);
	lock->ops = (struct sampler_ops){
		.name = other->ops->name,
		.add_child = add_child,
		.attach = attach,
		.add_cgroup = add_cgroup,
		.start = start,
		.due_ns = due_ns,
		.deliver = deliver,
		.stop = stop,
		.destroy = destroy,
	};
	lock->sampler = (struct sampler){ &lock->ops, other->breakpoints };
	lock->other = other;
	lock->sink = sink;
	lock->is_optional = sampling_find(options, SOURCE_LOCK)->is_optional;
	lock->is_alone = options->events.count == 1;
	lock->period_ns = choose_period(options);
	lock->stop_fd = wakeup_create();
	lock->poll.draws = clock_now_ns();

	struct stream stream = { STREAM_LOCK, "lock", other->ops->name,
				 (uint32_t)(NS_PER_S / lock->period_ns),
				 sampling_copies_little(options) ? STREAM_SMALL_COPY : 0 };
	struct lock_looks *looks = &lock->poll.looks;
	looks->handoff = handoff_create(sink->ready_fd);
	looks->capturer = sink->create_capturer(sink);
	looks->stream = sink->add_stream(sink, &stream);
	looks->stack_size = options->stack_size ?: MAX_STACK_COPY;
	return &lock->sampler;
}
