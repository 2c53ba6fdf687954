#include "record/recorder.h"

#include <ctype.h>
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "os/cgroup.h"
#include "os/descriptors.h"
#include "record/shutdown.h"

#define TICK_NS (200 * NS_PER_MS)
#define FLUSH_INTERVAL_NS (700 * NS_PER_MS)

#define STALL_NS (20 * NS_PER_MS) // Between looks at a writer that is behind.

/* When told to end, how long the queued events may take, and then the runtimes' last announcements. */
#define WIND_UP_NS (600 * NS_PER_MS)
#define LAST_READS_NS (300 * NS_PER_MS)

/* When the targets have ended by themselves, how long the queued events may take. */
#define CATCH_UP_NS (1500 * NS_PER_MS)

enum { MAX_BATCH_SIZE = 2 << 20, HEAP_SLACK = 8 << 20, MIN_DESCRIPTORS_AT_START = 24, FEW_DESCRIPTORS = 6 };

/* The descriptors that the loop waits on. One for each target follows. */
enum { WAIT_STOP, WAIT_SAMPLER, WAIT_TARGETS };

struct recorder {
	const struct recorder_options *options;
	struct sampling_options sampling;
	struct launch_setup setup;
	struct child child;
	struct converter *converter;
	struct sampler *sampler;
	struct writer_thread *writer;
	struct pid_list targets; // 0 in place of one that has ended.
	int cgroup_fd; // The target in their place, or -1.
	VEC(struct pollfd) waits;
	uint64_t start_ns, flush_at_ns, period_at_ns;
	uint64_t grace_until_ns; // 0 unless two recordings are open.
	uint64_t end_at_ns; // UINT64_MAX without a duration.
	_Atomic uint64_t deadline_ns; // See runtime_options.
	struct recompile_progress recompile;
	struct shutdown shutdown;
	atomic_int stop_fd; // Also among the waits, but a signal may catch those as they grow.
};

struct recorder *recorder_create(const struct recorder_options *options)
{
	struct recorder *recorder = NEW(struct recorder);
	recorder->options = options;
	recorder->sampling = options->sampling;
	recorder->cgroup_fd = -1;
	recorder->stop_fd = -1;
	recorder->shutdown.say = options->say;
	recorder->deadline_ns = UINT64_MAX;
	struct converter_options tracking = { options->runtimes, .live = true,
					      .cuts_stacks = sampling_copies_little(&options->sampling) };
	tracking.runtimes.launch = options->command ? &recorder->setup : NULL;
	tracking.runtimes.shared_host = options->cgroup || options->all_processes;
	tracking.runtimes.deadline_ns = &recorder->deadline_ns;
	tracking.runtimes.recompile_progress = &recorder->recompile;
	recorder->converter = converter_create(&tracking);
	vec_push(&recorder->waits, (struct pollfd){ -1, POLLIN });
	vec_push(&recorder->waits, (struct pollfd){ -1, POLLIN });
	return recorder;
}

/* Without pidfds, which came with Linux 5.3, an exit is noticed at the next tick. */
static void add_target(struct recorder *recorder, pid_t pid)
{
	vec_push(&recorder->targets, pid);
	vec_push(&recorder->waits, (struct pollfd){ (int)syscall(SYS_pidfd_open, pid, 0), POLLIN });
}

static struct error *fork_command(struct recorder *recorder, struct buffer *title)
{
	const struct recorder_options *options = recorder->options;
	recorder->setup = (struct launch_setup){ options->command, &options->runtimes };
	for (const struct runtime_ops *const *ops = runtime_table; *ops && !options->runtimes.read_only;
	     ops++) {
		if ((*ops)->prepare_launch)
			(*ops)->prepare_launch(&recorder->setup);
	}
	for (char *const *word = options->command; *word; word++)
		buffer_printf(title, "%s%s", title->count ? " " : "", *word);

	TRY(child_fork(&recorder->setup, &options->command_signals,
		       options->command_stdout_fd ?: STDOUT_FILENO, &recorder->child));
	add_target(recorder, recorder->child.pid);
	return NULL;
}

static struct error *find_targets(struct recorder *recorder, struct buffer *title)
{
	const char *cgroup = recorder->options->cgroup;
	if (cgroup || recorder->options->all_processes) {
		buffer_printf(title, cgroup ? "cgroup %s" : "all processes", cgroup);
		recorder->sampling.of_cgroup = true;
		return cgroup_open(cgroup, &recorder->cgroup_fd);
	}
	vec_for_each(pid, &recorder->options->pids) {
		pid_t tgid = 0;
		TRY(proc_find_process(*pid, &tgid));
		if (tgid != *pid && recorder->options->say)
			recorder->options->say("%d is a thread of process %d, all of which is recorded; "
					       "`jitsight report -t %d` shows it alone",
					       *pid, tgid, *pid);
		add_target(recorder, tgid);
		recorder->sampling.threads += proc_count_threads(tgid);
		AUTO_FREE char *line = proc_command_line(tgid);
		buffer_printf(title, "%s%s", title->count ? ", " : "", line ?: "");
	}
	recorder->sampling.threads +=
		descendants_count_threads(&recorder->targets, recorder->options->descendants);
	return NULL;
}

static struct error *need_descriptors(size_t count)
{
	if (descriptors_left() >= count)
		return NULL;
	return error_new(ERROR_SYSTEM, "the limit of %zu open files is too low to record; raise ulimit -Hn",
			 descriptors_limit());
}

static struct error *prepare_sampler(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	struct event_sink *sink = converter_sink(recorder->converter);
	sink->ready_fd = recorder->waits.items[WAIT_SAMPLER].fd = wakeup_create();
	TRY(sampler_choose(&recorder->sampling, options->sampler, sink, &recorder->sampler));

	struct sampler *sampler = recorder->sampler;
	converter_start_probes(recorder->converter, sampler, &recorder->sampling.events);
	if (options->command)
		return sampler->ops->add_child(sampler, recorder->child.pid);
	if (recorder->cgroup_fd >= 0)
		return sampler->ops->add_cgroup(sampler, recorder->cgroup_fd);
	vec_for_each(pid, &recorder->targets)
		TRY(sampler->ops->attach(sampler, *pid));
	descendants_attach(&recorder->targets, options->descendants, sampler, sink);
	return NULL;
}

struct error *recorder_start(struct recorder *recorder, struct recording_output *output)
{
	const struct recorder_options *options = recorder->options;
	AUTO_BUFFER title = { 0 };
	if (options->command)
		TRY(fork_command(recorder, &title));
	descriptors_raise_limit();
	TRY(need_descriptors(MIN_DESCRIPTORS_AT_START));
	recorder->stop_fd = wakeup_create();
	recorder->waits.items[WAIT_STOP].fd = recorder->stop_fd;
	if (!options->command)
		TRY(find_targets(recorder, &title));

	TRY(prepare_sampler(recorder));
	TRY(need_descriptors(FEW_DESCRIPTORS));
	TRY(writer_thread_create(output, buffer_text(&title), &recorder->shutdown.asked, &recorder->writer));
	recorder->start_ns = clock_now_ns();
	TRY(recorder->sampler->ops->start(recorder->sampler));
	return options->command ? child_release(&recorder->child, options->command[0]) : NULL;
}

static void submit(struct recorder *recorder, enum writer_thread_action action)
{
	writer_thread_submit(recorder->writer, converter_take_records(recorder->converter), action,
			     clock_now_ns());
}

/* @return False if nothing was waiting. */
static bool deliver_some(struct recorder *recorder)
{
	bool any = recorder->sampler->ops->deliver(recorder->sampler);
	if (converter_records_size(recorder->converter) > MAX_BATCH_SIZE)
		submit(recorder, WRITER_ADD);
	return any;
}

/* @return False if it broke off, at @p until_ns at the latest, while more was waiting. */
static bool deliver(struct recorder *recorder, uint64_t until_ns)
{
	while (deliver_some(recorder)) {
		if (clock_now_ns() >= until_ns || recorder->shutdown.asked ||
		    writer_thread_is_behind(recorder->writer))
			return false;
	}
	return true;
}

static void poll_processes(struct recorder *recorder)
{
	converter_poll(recorder->converter);
	if (descriptors_left() < FEW_DESCRIPTORS)
		converter_note(recorder->converter, NOTE_WARNING,
			       "the limit on open files was reached, so names and processes may be missing; "
			       "raise ulimit -Hn");
}

static void begin_period(struct recorder *recorder, uint64_t now_ns)
{
	const struct recorder_options *options = recorder->options;
	submit(recorder, options->grace_ns ? WRITER_OVERLAP_PERIOD : WRITER_NEXT_PERIOD);
	converter_begin_period(recorder->converter);
	recorder->grace_until_ns = options->grace_ns ? now_ns + options->grace_ns : 0;
	while (recorder->period_at_ns <= now_ns)
		recorder->period_at_ns += options->period_ns;
}

static void tick(struct recorder *recorder, uint64_t now_ns)
{
	if (recorder->options->command)
		child_reap_orphans(&recorder->child);
	poll_processes(recorder);
	if (now_ns >= recorder->period_at_ns ||
	    (recorder->period_at_ns != UINT64_MAX && writer_thread_wants_next_period(recorder->writer))) {
		begin_period(recorder, now_ns);
	} else if (recorder->grace_until_ns && now_ns >= recorder->grace_until_ns) {
		submit(recorder, WRITER_END_OVERLAP);
		recorder->grace_until_ns = 0;
	} else if (now_ns >= recorder->flush_at_ns) {
		submit(recorder, WRITER_FLUSH);
		recorder->flush_at_ns = now_ns + FLUSH_INTERVAL_NS;
	} else if (converter_records_size(recorder->converter)) {
		submit(recorder, WRITER_ADD);
	}
}

static bool targets_remain(struct recorder *recorder, bool is_tick)
{
	bool remain = recorder->cgroup_fd >= 0 && (!is_tick || cgroup_exists(recorder->cgroup_fd));
	for (size_t i = 0; i < recorder->targets.count; i++) {
		pid_t *pid = &recorder->targets.items[i];
		struct pollfd *wait = &recorder->waits.items[WAIT_TARGETS + i];
		if (*pid && (wait->fd >= 0 ? wait->revents : is_tick && !proc_is_running(*pid))) {
			fd_close(&wait->fd);
			*pid = 0;
		}
		remain |= *pid != 0;
	}
	return remain;
}

static uint64_t delivery_due_ns(const struct recorder *recorder)
{
	struct sampler *sampler = recorder->sampler;
	uint64_t due_ns = sampler->ops->due_ns ? sampler->ops->due_ns(sampler) : UINT64_MAX;
	return due_ns == UINT64_MAX ? due_ns : due_ns + converter_delay_ns(recorder->converter);
}

/* The time that --recompile takes does not count towards the duration. */
static void postpone_end(struct recorder *recorder)
{
	if (!recorder->options->duration_ns)
		return;
	uint64_t delay_ns = recorder->recompile.unready ? UINT64_MAX : recorder->recompile.delay_ns;
	uint64_t end_ns =
		recorder->start_ns + recorder->options->duration_ns + MIN(delay_ns, RECOMPILE_MAX_DELAY_NS);

	// Unless a signal has just brought the deadline forward.
	uint64_t deadline_ns = recorder->end_at_ns + WIND_UP_NS;
	atomic_compare_exchange_strong(&recorder->deadline_ns, &deadline_ns, end_ns + WIND_UP_NS);
	recorder->end_at_ns = end_ns;
}

static void record(struct recorder *recorder, void (*on_progress)(const struct recorder_progress *))
{
	uint64_t now_ns = clock_now_ns(), tick_at_ns = now_ns + TICK_NS;
	bool caught_up = true, is_tick = false;
	while (now_ns < recorder->end_at_ns && !recorder->shutdown.asked &&
	       targets_remain(recorder, is_tick) && !writer_thread_failure(recorder->writer)) {
		// Then events wait in the samplers' queues, which drop and count the excess.
		bool stalled = writer_thread_is_behind(recorder->writer);
		uint64_t wake_ns = MIN(MIN(tick_at_ns, recorder->end_at_ns), recorder->period_at_ns);
		uint64_t due_ns = stalled     ? now_ns + STALL_NS
				  : caught_up ? MIN(wake_ns, delivery_due_ns(recorder))
					      : 0;
		struct timespec timeout = ns_timespec(time_before(due_ns, now_ns));
		ppoll(recorder->waits.items, recorder->waits.count, &timeout, NULL);
		if (recorder->shutdown.asked)
			return;
		if (recorder->waits.items[WAIT_SAMPLER].revents)
			wakeup_clear(recorder->waits.items[WAIT_SAMPLER].fd);
		caught_up = !stalled && deliver(recorder, wake_ns);

		now_ns = clock_now_ns();
		is_tick = now_ns >= wake_ns && !stalled;
		if (is_tick) {
			tick(recorder, now_ns);
			tick_at_ns = now_ns + TICK_NS;
		}
		postpone_end(recorder);
		if (is_tick && on_progress)
			on_progress(&(struct recorder_progress){ now_ns - recorder->start_ns,
								 converter_totals(recorder->converter) });
	}
}

static struct recorder_result end_command(struct recorder *recorder)
{
	struct child *child = &recorder->child;
	const struct error *failure = writer_thread_failure(recorder->writer);
	if (failure)
		shutdown_outlive_failure(&recorder->shutdown, child, failure, recorder->end_at_ns);
	shutdown_end_command(&recorder->shutdown, child);
	return (struct recorder_result){ child->pid ? 0 : child_exit_status(child), child->pid };
}

static void warn_of_stopped_targets(struct recorder *recorder)
{
	vec_for_each(pid, &recorder->targets) {
		struct proc_status status;
		if (!*pid || !proc_read_status(*pid, &status) || tolower(status.state) != 't')
			continue;
		AUTO_FREE char *remedy = status.state == 'T'
						 ? xasprintf("resume it with `kill -CONT %d`", *pid)
						 : xstrdup("have its debugger continue it");
		AUTO_FREE char *text = xasprintf("no samples, since process %d is stopped; %s", *pid, remedy);
		converter_note(recorder->converter, NOTE_WARNING, text);
		converter_count(recorder->converter, COUNTER_STOPPED, 1);
	}
}

static void limit_deadline(struct recorder *recorder, uint64_t deadline_ns)
{
	if (deadline_ns < recorder->deadline_ns)
		recorder->deadline_ns = deadline_ns;
}

struct error *recorder_run(struct recorder *recorder,
			   void (*on_progress)(const struct recorder_progress *progress),
			   struct recorder_result *result_out)
{
	// Stack copies come and go by the megabyte; returning that to the kernel costs more than unwinding.
	mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
	mallopt(M_MMAP_THRESHOLD, 2 * HEAP_SLACK);

	const struct recorder_options *options = recorder->options;
	recorder->period_at_ns = options->period_ns ? recorder->start_ns + options->period_ns : UINT64_MAX;
	recorder->end_at_ns = options->duration_ns ? recorder->start_ns + options->duration_ns : UINT64_MAX;
	if (options->duration_ns)
		limit_deadline(recorder, recorder->end_at_ns + WIND_UP_NS);
	thread_hurry();
	record(recorder, on_progress);

	recorder->sampler->ops->stop(recorder->sampler);
	uint64_t end_ns = clock_now_ns();
	limit_deadline(recorder, end_ns + CATCH_UP_NS);
	while (deliver_some(recorder)) {
	}
	converter_end_probes(recorder->converter);
	poll_processes(recorder);
	if (!converter_totals(recorder->converter).samples)
		warn_of_stopped_targets(recorder);
	if (options->runtimes.recompile && !recorder->recompile.has_target)
		converter_note(recorder->converter, NOTE_WARNING,
			       "--recompile had no effect, since no HotSpot JVM was found; leave it out");
	submit(recorder, WRITER_FLUSH);

	// Some runtimes write their map only as they exit, so the recording stays open until then.
	*result_out = options->command ? end_command(recorder) : (struct recorder_result){ 0 };
	bool was_cut_off = recorder->shutdown.asked || end_ns >= recorder->end_at_ns;
	recorder->deadline_ns = was_cut_off ? clock_now_ns() + LAST_READS_NS : UINT64_MAX;
	converter_finish(recorder->converter);
	writer_thread_submit(recorder->writer, converter_take_records(recorder->converter), WRITER_END,
			     end_ns);
	return writer_thread_finish(TAKE(recorder->writer));
}

void recorder_stop(struct recorder *recorder, int signal_number)
{
	if (shutdown_ask(&recorder->shutdown, signal_number))
		limit_deadline(recorder, clock_now_ns() + WIND_UP_NS);
	wakeup_signal(recorder->stop_fd);
}

void recorder_pass_signal(struct recorder *recorder, const siginfo_t *info)
{
	child_pass_signal(&recorder->child, info);
}

struct converter_totals recorder_totals(const struct recorder *recorder)
{
	return converter_totals(recorder->converter);
}

void recorder_destroy(struct recorder *recorder)
{
	if (recorder->writer)
		error_destroy(writer_thread_finish(recorder->writer));
	converter_end_probes(recorder->converter);
	if (recorder->sampler)
		sampler_destroy(recorder->sampler);
	converter_destroy(recorder->converter);
	fd_close(&recorder->cgroup_fd);
	child_deinit(&recorder->child);
	launch_setup_deinit(&recorder->setup);

	vec_for_each(wait, &recorder->waits)
		fd_close(&wait->fd);
	vec_free(&recorder->waits);
	vec_free(&recorder->targets);
	free(recorder);
}
