/* Runs the rounds on a thread of their own, so that no target stands still while a file is being parsed. */
#include "source/ptrace/stop_sampler.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "source/ptrace/stop_round.h"

#define LAST_STOPS_NS (200 * NS_PER_MS)
#define UNBLOCK_INTERVAL_NS (50 * NS_PER_MS)

enum { DEFAULT_HZ = 99, CHANGES_ONLY_HZ = 25, MAX_HZ = 10000 };

struct stop_sampler {
	struct sampler sampler;
	struct event_sink *sink;
	uint64_t unblock_at_ns;

	pthread_t thread;
	bool running;
	bool defers_suspension; // SIGTSTP is blocked everywhere, for the thread to let through.
	atomic_bool stopping;
	struct rounds rounds; // The thread's own, while it runs.
};

static struct stop_sampler *self(struct sampler *sampler)
{
	return container_of(sampler, struct stop_sampler, sampler);
}

static void wait_until(struct stop_sampler *stop, uint64_t until_ns)
{
	do {
		handoff_flush(stop->rounds.poll.handoff);
		tracer_wait(&stop->rounds.tracer, until_ns);
	} while (!stop->stopping && clock_now_ns() < until_ns);
}

static void finish_stops(struct tracer *tracer)
{
	for (uint64_t until_ns = clock_now_ns() + LAST_STOPS_NS;
	     tracer->awaited.count && clock_now_ns() < until_ns;)
		tracer_wait(tracer, until_ns);
}

/* @return Whether it was blocked before. */
static bool mask_signal(int how, int number)
{
	sigset_t signals, before;
	sigemptyset(&signals);
	sigaddset(&signals, number);
	pthread_sigmask(how, &signals, &before);
	return sigismember(&before, number);
}

/* Whoever has a handler for SIGTSTP also chooses the thread that runs it. */
static bool suspends_by_default(void)
{
	struct sigaction action;
	return sigaction(SIGTSTP, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

/* If Ctrl-Z took effect at once, a thread that we had stopped would stay so for as long as we do. */
static void allow_suspension(struct stop_sampler *stop)
{
	sigset_t pending;
	if (!stop->defers_suspension || sigpending(&pending) != 0 || !sigismember(&pending, SIGTSTP) ||
	    !suspends_by_default())
		return;
	finish_stops(&stop->rounds.tracer);
	if (stop->rounds.tracer.awaited.count)
		return;
	mask_signal(SIG_UNBLOCK, SIGTSTP);
	mask_signal(SIG_BLOCK, SIGTSTP);
}

static void *run(void *argument)
{
	struct stop_sampler *stop = argument;
	struct proc_poll *poll = &stop->rounds.poll;
	prctl(PR_SET_TIMERSLACK, 1); // Or our timer would tend to fire together with the target's.

	// Each round comes at a random moment of its period, so as not to keep step with the target.
	for (uint64_t period_start_ns = clock_now_ns();;) {
		allow_suspension(stop);
		wait_until(stop, period_start_ns + proc_poll_draw(poll));
		uint64_t late_ns =
			time_before(clock_now_ns(), period_start_ns) / poll->period_ns * poll->period_ns;
		stop->rounds.unpolled_ns += late_ns;
		if (stop->stopping)
			break;
		period_start_ns += late_ns + poll->period_ns;
		rounds_run_one(&stop->rounds, poll->period_ns);
	}

	// A thread that has still not stopped after this is released by the end of ours.
	finish_stops(&stop->rounds.tracer);
	rounds_count_unpolled(&stop->rounds);
	proc_poll_deinit(poll);
	handoff_flush(poll->handoff);
	return NULL;
}

bool stop_sampler_has_events(struct sampler *sampler)
{
	return handoff_has_events(self(sampler)->rounds.poll.handoff);
}

static struct error *check_access(const struct stop_sampler *stop, pid_t pid)
{
	bool stops = stop->rounds.role != STOP_NO_THREAD && !stop->rounds.poll.changes_only;
	return stops ? tracer_check(pid) : tracer_check_reading(pid);
}

static struct error *add_child(struct sampler *sampler, pid_t pid)
{
	struct stop_sampler *stop = self(sampler);
	TRY(check_access(stop, pid));
	stop->rounds.tracer.own_child = pid;
	struct watched_process *process = proc_poll_add(&stop->rounds.poll, pid);
	if (process)
		process->awaits_exec = true;
	return NULL;
}

static struct error *attach(struct sampler *sampler, pid_t pid)
{
	struct stop_sampler *stop = self(sampler);
	TRY(check_access(stop, pid));
	stop->sink->begin_batch(stop->sink);
	stop->sink->handle(stop->sink, &(struct event){ EVENT_ATTACH, clock_now_ns(), pid, pid });
	proc_poll_add(&stop->rounds.poll, pid);
	return NULL;
}

static struct error *add_cgroup(struct sampler *sampler, int fd)
{
	self(sampler)->rounds.poll.cgroup_fd = fd;
	self(sampler)->rounds.poll.has_cgroup = true;
	return NULL;
}

static struct error *start(struct sampler *sampler)
{
	struct stop_sampler *stop = self(sampler);
	mask_signal(SIG_BLOCK, SIGCHLD);
	stop->defers_suspension = !mask_signal(SIG_BLOCK, SIGTSTP);
	TRY(thread_start("stop", run, stop, &stop->thread));
	stop->running = true;
	return NULL;
}

static bool deliver(struct sampler *sampler)
{
	struct stop_sampler *stop = self(sampler);
	if (handoff_deliver(stop->rounds.poll.handoff, stop->sink))
		return true;
	uint64_t now_ns = clock_now_ns();
	if (stop->running && now_ns >= stop->unblock_at_ns) {
		tracer_unblock(&stop->rounds.tracer);
		stop->unblock_at_ns = now_ns + UNBLOCK_INTERVAL_NS;
	}
	return false;
}

static void stop_sampling(struct sampler *sampler)
{
	struct stop_sampler *stop = self(sampler);
	stop->stopping = true;
	while (stop->running) {
		pthread_kill(stop->thread, SIGCHLD);
		tracer_unblock(&stop->rounds.tracer);
		struct timespec deadline = ns_timespec(clock_wall_ns() + UNBLOCK_INTERVAL_NS);
		stop->running = pthread_timedjoin_np(stop->thread, NULL, &deadline) != 0;
	}
	if (stop->defers_suspension && suspends_by_default())
		mask_signal(SIG_UNBLOCK, SIGTSTP);
	stop->defers_suspension = false;
}

static void destroy(struct sampler *sampler)
{
	struct stop_sampler *stop = self(sampler);
	stop_sampling(sampler);
	rounds_deinit(&stop->rounds);
	handoff_destroy(stop->rounds.poll.handoff);
	free(stop);
}

const struct wanted_event *stop_sampler_event(const struct sampling_options *options)
{
	vec_for_each(event, event_list_or_default(&options->events)) {
		if (event->source == SOURCE_CPU || event->source == SOURCE_WALL)
			return event;
	}
	return NULL;
}

static uint64_t choose_period(const struct sampling_options *options)
{
	if (!stop_sampler_event(options))
		return NS_PER_S / CHANGES_ONLY_HZ;
	return MIN(options->period, NS_PER_S) ?: NS_PER_S / (options->frequency_hz ?: DEFAULT_HZ);
}

static struct error *check(uint64_t period_ns)
{
	if (period_ns < NS_PER_S / MAX_HZ)
		return error_new(ERROR_USAGE, "the stop sampler takes at most %d samples a second; lower -F",
				 MAX_HZ);

	AUTO_FD fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	struct task_usage usage;
	if (!task_read_usage(fd, &usage) || !usage.turns)
		return error_new(ERROR_UNSUPPORTED,
				 "the stop sampler needs /proc/PID/schedstat; use a kernel "
				 "that has CONFIG_SCHED_INFO");
	return NULL;
}

struct error *stop_sampler_create(const struct sampling_options *options, struct event_sink *sink,
				  enum stop_role role, struct sampler **sampler_out)
{
	static const struct sampler_ops ops = {
		.name = "stop",
		.add_child = add_child,
		.attach = attach,
		.add_cgroup = add_cgroup,
		.start = start,
		.deliver = deliver,
		.stop = stop_sampling,
		.destroy = destroy,
	};

	uint64_t period_ns = choose_period(options);
	TRY(check(period_ns));

	struct stop_sampler *stop = NEW(struct stop_sampler);
	stop->sampler.ops = &ops;
	stop->sink = sink;

	const struct wanted_event *event =
		role == STOP_NO_THREAD ? sampling_find(options, SOURCE_WALL) : stop_sampler_event(options);
	stop->rounds.poll = (struct proc_poll){ handoff_create(sink->ready_fd),
						period_ns,
						event && event->source == SOURCE_WALL,
						.samples_only = role == STOP_NO_THREAD,
						.changes_only = !event,
						.draws = clock_now_ns() };
	stop->rounds.role = role;
	stop->rounds.serves_locks = sampling_find(options, SOURCE_LOCK);
	stop->rounds.capturer = sink->create_capturer(sink);
	if (event)
		stop->rounds.stream = sink->add_stream(
			sink, &(struct stream){ event_source_kind(event->source), event->name, ops.name,
						(uint32_t)(NS_PER_S / period_ns),
						sampling_copies_little(options) ? STREAM_SMALL_COPY : 0 });
	stop->rounds.stack_size = options->stack_size ?: MAX_STACK_COPY;
	rounds_init(&stop->rounds);
	*sampler_out = &stop->sampler;
	return NULL;
}
