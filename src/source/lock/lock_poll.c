#include "source/lock/lock_poll.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "os/descriptors.h"

/* A stride is at most a fraction of the time that its thread has stood still: a larger one in a crowd. */
enum { USUAL_DIVISOR = 16, USUAL_MAX_STRIDE = 8, CROWDED_DIVISOR = 2, CROWDED_MAX_STRIDE = 128 };

enum {
	IDLE_LOOKS_PER_ROUND = 32, // About so many, however many threads there are.
	LINKS_OF_EMPTY_FOLDER = 2,
};

struct polled_thread {
	struct looked_thread looked;
	uint64_t ran_round; // The last in which it was found to have run.
	uint64_t look_round, stride_end, stride;
};

struct polled_process {
	pid_t pid;
	int tasks_fd;
	uint64_t version, listed_round;
	bool has_virtual_threads;
	VEC(struct polled_thread) threads; // By tid.
};

uint64_t lock_poll_draw(struct lock_poll *poll, uint64_t limit)
{
	poll->draws++;
	return hash_bytes(&poll->draws, sizeof(poll->draws), 0) % limit;
}

static void end_thread(struct lock_poll *poll, struct polled_thread *thread)
{
	lock_look_deinit(&poll->looks, &thread->looked);
	poll->thread_count--;
}

static void begin_stride(struct lock_poll *poll, struct polled_thread *thread)
{
	uint64_t still_rounds = poll->round - thread->ran_round;
	uint64_t needed = MIN(poll->thread_count / IDLE_LOOKS_PER_ROUND, CROWDED_MAX_STRIDE);
	uint64_t usual = MIN(still_rounds / USUAL_DIVISOR, USUAL_MAX_STRIDE);
	uint64_t crowded = MIN(still_rounds / CROWDED_DIVISOR, needed);
	thread->stride = MAX(usual, crowded) ?: 1;
	thread->look_round = thread->stride_end + lock_poll_draw(poll, thread->stride);
	thread->stride_end += thread->stride;
}

/* @return False if it has gone. */
static bool visit_thread(struct lock_poll *poll, struct polled_thread *thread, uint64_t weight)
{
	if (poll->round < thread->look_round)
		return true;
	enum look_result result = lock_look(&poll->looks, &thread->looked, weight * thread->stride);
	if (result == LOOK_HAS_RUN)
		thread->ran_round = poll->round;
	begin_stride(poll, thread);
	return result != LOOK_GONE;
}

static void add_thread(struct lock_poll *poll, struct polled_process *process, pid_t tid, uint64_t weight)
{
	size_t at = vec_partition_point(&process->threads, thread, thread->looked.tid < tid);
	if (at < process->threads.count && process->threads.items[at].looked.tid == tid)
		return;
	AUTO_FD fd = task_open_usage(process->tasks_fd, tid);
	int usage_fd = descriptors_keep_if_plenty(&fd);
	struct polled_thread thread = { { process->pid, tid, process->tasks_fd, usage_fd },
					.ran_round = poll->round,
					.stride_end = poll->round + 1,
					.stride = 1 };
	poll->thread_count++;
	if (visit_thread(poll, &thread, weight))
		*vec_splice(&process->threads, at, 0, 1) = thread;
	else
		end_thread(poll, &thread);
}

/* Call once those that have ended are dropped, or as many new ones would leave the count as it was. */
static void add_new_threads(struct lock_poll *poll, struct polled_process *process, uint64_t weight)
{
	struct stat folder;
	if (fstat(process->tasks_fd, &folder) != 0 ||
	    folder.st_nlink == process->threads.count + LINKS_OF_EMPTY_FOLDER)
		return;
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(process->pid, &tids);
	vec_for_each(tid, &tids)
		add_thread(poll, process, *tid, weight);
}

static void visit_process(struct lock_poll *poll, struct polled_process *process, uint64_t weight)
{
	size_t kept = 0;
	vec_for_each(thread, &process->threads) {
		process->has_virtual_threads |= thread->looked.has_virtual_threads;
		if (!visit_thread(poll, thread, weight))
			end_thread(poll, thread);
		else if (thread != &process->threads.items[kept++])
			process->threads.items[kept - 1] = *thread;
	}
	process->threads.count = kept;
	add_new_threads(poll, process, weight);
	if (process->has_virtual_threads)
		lock_look_unmounted(&poll->looks, process->pid, weight);
}

static void remove_process(struct lock_poll *poll, pid_t pid)
{
	AUTO_FREE struct polled_process *process = map_remove(&poll->processes, (uint32_t)pid);
	vec_for_each(thread, &process->threads)
		end_thread(poll, thread);
	vec_free(&process->threads);
	fd_close(&process->tasks_fd);
}

static void remove_unlisted(struct lock_poll *poll)
{
	AUTO_FREE struct pid_list gone = { 0 };
	map_for_each(entry, &poll->processes) {
		if (((const struct polled_process *)entry->pointer)->listed_round != poll->round)
			vec_push(&gone, (pid_t)map_key(entry));
	}
	vec_for_each(pid, &gone)
		remove_process(poll, *pid);
}

/* A new version may be another process with that pid, so nothing is kept of the old one. */
static struct polled_process *find_process(struct lock_poll *poll, const struct known_process *known)
{
	struct polled_process *process = map_get(&poll->processes, (uint32_t)known->pid);
	if (process && process->version == known->version)
		return process;
	if (process)
		remove_process(poll, known->pid);
	AUTO_FREE char *path = xasprintf("/proc/%d/task", known->pid);
	process = NEW(struct polled_process);
	*process = (struct polled_process){ known->pid, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
					    known->version };
	return map_insert(&poll->processes, (uint32_t)known->pid)->pointer = process;
}

void lock_poll_run_round(struct lock_poll *poll, uint64_t weight)
{
	poll->round++;
	AUTO_FREE struct known_processes all = { 0 };
	poll->looks.capturer->list_processes(poll->looks.capturer, &all);
	vec_for_each(known, &all) {
		if (known->pid == getpid())
			continue;
		struct polled_process *process = find_process(poll, known);
		process->listed_round = poll->round;
		visit_process(poll, process, weight);
	}
	remove_unlisted(poll);
}

void lock_poll_deinit(struct lock_poll *poll)
{
	poll->round++;
	remove_unlisted(poll);
	map_deinit(&poll->processes);
}
