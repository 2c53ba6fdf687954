#include "source/ptrace/proc_poll.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "os/cgroup.h"
#include "os/descriptors.h"

enum { LINKS_OF_EMPTY_FOLDER = 2, PERIODS_OF_ROUNDING = 2 };

/* Listing a cgroup may take one part in this many of the time. */
enum { LISTING_TIME_SHARE = 100 };

uint64_t proc_poll_draw(struct proc_poll *poll)
{
	poll->draws++;
	return hash_bytes(&poll->draws, sizeof(poll->draws), 0) % poll->period_ns;
}

static void tell(struct proc_poll *poll, struct event event)
{
	event.time_ns = clock_now_ns();
	if (!poll->samples_only || event.kind == EVENT_LOST_SAMPLES || event.kind == EVENT_DETACH)
		handoff_add(poll->handoff, &event);
}

static size_t thread_index(const struct watched_process *process, pid_t tid)
{
	return vec_partition_point(&process->threads, thread, thread->tid < tid);
}

struct watched_thread *proc_poll_find_thread(const struct watched_process *process, pid_t tid)
{
	size_t at = thread_index(process, tid);
	bool found = at < process->threads.count && process->threads.items[at].tid == tid;
	return found ? &process->threads.items[at] : NULL;
}

static void credit_cpu(const struct proc_poll *poll, struct watched_process *process,
		       struct watched_thread *thread, int64_t cpu_ns)
{
	if (poll->wall)
		return;
	thread->owed_ns += cpu_ns;
	process->credited_ns += cpu_ns;
}

bool proc_poll_read_usage(const struct watched_process *process, const struct watched_thread *thread,
			  struct task_usage *usage_out)
{
	if (thread->usage_fd >= 0)
		return task_read_usage(thread->usage_fd, usage_out);
	AUTO_FD fd = task_open_usage(process->tasks_fd, thread->tid);
	return task_read_usage(fd, usage_out);
}

static struct watched_thread *add_thread(struct proc_poll *poll, struct watched_process *process, pid_t tid)
{
	struct watched_thread thread = { tid, .usage_fd = -1, .phase_ns = (int64_t)proc_poll_draw(poll) };
	if (!proc_poll_read_usage(process, &thread, &thread.usage))
		return NULL;
	thread.has_run = thread.usage.cpu_ns > 0;
	thread.owed_ns = poll->wall ? 0 : -thread.phase_ns;
	struct watched_thread *slot = vec_splice(&process->threads, thread_index(process, tid), 0, 1);
	*slot = thread;
	return slot;
}

/* The time of threads that ended before they could be sampled goes to the next new one, as their like. */
static void add_new_threads(struct proc_poll *poll, struct watched_process *process)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(process->pid, &tids);
	struct watched_thread *newest = NULL;
	vec_for_each(tid, &tids) {
		struct watched_thread *thread =
			proc_poll_find_thread(process, *tid) ? NULL : add_thread(poll, process, *tid);
		if (!thread)
			continue;
		newest = thread;
		credit_cpu(poll, process, thread, (int64_t)thread->usage.cpu_ns);
		// Told before the exec, a thread would have its program attached and at once detached.
		if (*tid != process->pid && !process->awaits_exec)
			tell(poll, (struct event){ EVENT_FORK, 0, process->pid, *tid,
						   .parent = { process->pid, process->pid } });
	}
	if (newest)
		credit_cpu(poll, process, newest, MAX((int64_t)process->cpu_ns - process->credited_ns, 0));
}

static struct watched_process *add_process(struct proc_poll *poll, pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
	AUTO_FD fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	clockid_t clock;
	if (fd < 0 || clock_getcpuclockid(pid, &clock) != 0)
		return NULL;
	struct watched_process *process = NEW(struct watched_process);
	*process = (struct watched_process){ pid, fd_take(&fd), clock };
	return map_insert(&poll->processes, (uint32_t)pid)->pointer = process;
}

struct watched_process *proc_poll_add(struct proc_poll *poll, pid_t pid)
{
	struct watched_process *process = map_get(&poll->processes, (uint32_t)pid);
	if (process || !(process = add_process(poll, pid)))
		return process;

	AUTO_FREE struct pid_list tids = { 0 };
	AUTO_FREE struct pid_list children = { 0 };
	proc_list_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		task_list_children(process->tasks_fd, *tid, &children);
		struct task_stat stat;
		struct watched_thread *thread = add_thread(poll, process, *tid);
		if (!thread || !task_read_stat(process->tasks_fd, *tid, &stat))
			continue;
		thread->kernel_ns = stat.kernel_ns;
		process->program = process->program ?: stat.program;
		process->reaped_ns = stat.reaped_ns;
	}
	vec_for_each(child, &children)
		map_insert(&poll->older_children, (uint32_t)*child)->value = (uint32_t)pid;
	process->has_news = poll->has_cgroup;
	process->cpu_ns = clock_read_ns(process->cpu_clock);
	process->credited_ns = (int64_t)process->cpu_ns;
	return process;
}

static void add_child(struct proc_poll *poll, struct event fork)
{
	if (map_find(&poll->processes, (uint32_t)fork.pid) ||
	    map_find(&poll->older_children, (uint32_t)fork.pid))
		return;
	struct watched_process *child = add_process(poll, fork.pid);
	if (!child)
		return;
	const struct watched_process *parent = map_get(&poll->processes, (uint32_t)fork.parent.pid);
	child->is_child = true;
	child->has_news = true;
	child->program = parent->program;
	vec_for_each(mapping, &parent->mappings)
		vec_push(&child->mappings, *mapping);
	tell(poll, fork);
	add_new_threads(poll, child);
}

static void end_thread(struct watched_process *process, struct watched_thread *thread)
{
	process->credited_ns -= thread->owed_ns + thread->phase_ns;
	fd_close(&thread->usage_fd);
}

void proc_poll_remove(struct proc_poll *poll, pid_t pid)
{
	AUTO_FREE struct watched_process *process = map_remove(&poll->processes, (uint32_t)pid);
	if (!process)
		return;
	vec_for_each(thread, &process->threads)
		end_thread(process, thread);
	poll->unsampled_ns += (int64_t)process->cpu_ns - process->credited_ns;
	if (process->is_child || poll->has_cgroup)
		poll->unseen_ns -= (int64_t)(process->cpu_ns + process->reaped_ns);
	vec_free(&process->threads);
	vec_free(&process->mappings);
	fd_close(&process->tasks_fd);
}

static struct pid_list list_processes(const struct proc_poll *poll)
{
	struct pid_list pids = { 0 };
	map_for_each(entry, &poll->processes)
		vec_push(&pids, (pid_t)map_key(entry));
	return pids;
}

/* A child's time may show in its parent's a survey before we see it go, so only what stays unexplained
 * counts. */
static void tell_unsampled(struct proc_poll *poll)
{
	int64_t unseen_ns = MAX(MIN(poll->unseen_ns, poll->earlier_unseen_ns), 0),
		period_ns = (int64_t)poll->period_ns;
	poll->earlier_unseen_ns = poll->unseen_ns -= unseen_ns;
	poll->unsampled_ns += unseen_ns;
	int64_t missed = poll->unsampled_ns / period_ns - PERIODS_OF_ROUNDING;
	if (poll->wall || poll->changes_only || missed <= 0)
		return;
	poll->unsampled_ns -= missed * period_ns;
	tell(poll, (struct event){ EVENT_LOST_SAMPLES, .lost = (uint64_t)missed });
}

void proc_poll_deinit(struct proc_poll *poll)
{
	AUTO_FREE struct pid_list pids = list_processes(poll);
	vec_for_each(pid, &pids)
		proc_poll_remove(poll, *pid);
	poll->unseen_ns = 0;
	tell_unsampled(poll);
	map_deinit(&poll->processes);
	map_deinit(&poll->older_children);
}

/* @return False if it has gone. */
static bool update_thread(struct proc_poll *poll, struct watched_process *process,
			  struct watched_thread *thread)
{
	// The file is kept only now, when the perf events of an attach have taken what they need.
	AUTO_FD opened = thread->usage_fd < 0 ? task_open_usage(process->tasks_fd, thread->tid) : -1;
	struct task_usage usage;
	if (!task_read_usage(MAX(opened, thread->usage_fd), &usage))
		return false;
	if (opened >= 0)
		thread->usage_fd = descriptors_keep_if_plenty(&opened);
	thread->has_run = usage.cpu_ns != thread->usage.cpu_ns || usage.turns != thread->usage.turns;
	thread->wait_is_known &= !thread->has_run;
	credit_cpu(poll, process, thread, (int64_t)time_before(usage.cpu_ns, thread->usage.cpu_ns));
	thread->usage = usage;
	return true;
}

static void update_threads(struct proc_poll *poll, struct watched_process *process)
{
	AUTO_FREE struct pid_list ended = { 0 };
	size_t kept = 0;
	vec_for_each(thread, &process->threads) {
		if (update_thread(poll, process, thread)) {
			process->threads.items[kept++] = *thread;
		} else {
			vec_push(&ended, thread->tid);
			end_thread(process, thread);
		}
	}
	process->threads.count = kept;

	struct stat folder;
	if (fstat(process->tasks_fd, &folder) == 0 && kept && folder.st_nlink != kept + LINKS_OF_EMPTY_FOLDER)
		add_new_threads(poll, process);
	vec_for_each(tid, &ended)
		tell(poll, (struct event){ EVENT_EXIT, 0, process->pid, *tid });
}

static void find_children(struct proc_poll *poll, struct watched_process *process)
{
	vec_for_each(thread, &process->threads) {
		AUTO_FREE struct pid_list children = { 0 };
		if (thread->has_run)
			task_list_children(process->tasks_fd, thread->tid, &children);

		// A child begins with what its parent has now.
		struct task_stat stat;
		if (children.count && !proc_poll_inspect(poll, process, thread, &stat))
			continue;
		vec_for_each(pid, &children)
			add_child(poll, (struct event){ EVENT_FORK, 0, *pid, *pid,
							.parent = { process->pid, thread->tid } });
	}
}

/* @return Whether any child of @p pid from before the attach has gone since the last call. */
static bool forget_older_children(struct proc_poll *poll, pid_t pid)
{
	AUTO_FREE struct pid_list gone = { 0 };
	map_for_each(entry, &poll->older_children) {
		if (entry->value == (uint32_t)pid && !proc_exists((pid_t)map_key(entry)))
			vec_push(&gone, (pid_t)map_key(entry));
	}
	vec_for_each(child, &gone)
		map_remove(&poll->older_children, (uint32_t)*child);
	return gone.count;
}

/* A child that lives between two surveys leaves no trace but its time, which its parent gets by waiting. */
static void count_reaped_time(struct proc_poll *poll, struct watched_process *process)
{
	struct task_stat stat;
	if (!task_read_stat(process->tasks_fd, process->pid, &stat) || stat.reaped_ns <= process->reaped_ns)
		return;
	if (!forget_older_children(poll, process->pid))
		poll->unseen_ns += (int64_t)(stat.reaped_ns - process->reaped_ns);
	process->reaped_ns = stat.reaped_ns;
}

static void survey_process(struct proc_poll *poll, struct watched_process *process, uint64_t elapsed_ns)
{
	// One clock tells that all the threads of an idle process are. It reads 0 once the process has gone.
	uint64_t cpu_ns = clock_read_ns(process->cpu_clock);
	if (cpu_ns && cpu_ns == process->cpu_ns && !poll->wall)
		return;
	process->cpu_ns = cpu_ns ?: process->cpu_ns;
	update_threads(poll, process);
	if (!poll->has_cgroup)
		find_children(poll, process);
	if (!poll->wall)
		count_reaped_time(poll, process);
	vec_for_each(thread, &process->threads)
		thread->owed_ns += poll->wall ? (int64_t)elapsed_ns : 0;
	if (!process->threads.count)
		proc_poll_remove(poll, process->pid);
}

static void list_members(struct proc_poll *poll)
{
	uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	AUTO_FREE struct pid_list listed = { 0 };
	cgroup_list_processes(poll->cgroup_fd, &listed);
	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
	poll->list_at_ns = clock_now_ns() + cost_ns * LISTING_TIME_SHARE;

	CLEANUP(map_deinit) struct map present = { 0 };
	vec_for_each(pid, &listed) {
		map_insert(&present, (uint32_t)*pid);
		if (!map_find(&poll->processes, (uint32_t)*pid) && *pid != getpid() &&
		    proc_poll_add(poll, *pid))
			tell(poll, (struct event){ EVENT_ATTACH, 0, *pid, *pid });
	}
	map_clear(&poll->older_children);

	AUTO_FREE struct pid_list known = list_processes(poll);
	vec_for_each(pid, &known) {
		if (map_find(&present, (uint32_t)*pid))
			continue;
		proc_poll_remove(poll, *pid);
		tell(poll, (struct event){ EVENT_DETACH, 0, *pid, *pid });
	}
}

void proc_poll_update(struct proc_poll *poll, uint64_t elapsed_ns)
{
	if (poll->has_cgroup && clock_now_ns() >= poll->list_at_ns)
		list_members(poll);
	AUTO_FREE struct pid_list pids = list_processes(poll);
	vec_for_each(pid, &pids)
		survey_process(poll, map_get(&poll->processes, (uint32_t)*pid), elapsed_ns);
	tell_unsampled(poll);
}
