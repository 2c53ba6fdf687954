/*
 * Follows processes by looking at /proc: their threads, children, programs and mappings, and the time that
 * each thread has had since its last sample. It tells the changes as the events that perf would give.
 */
#pragma once

#include "base/map.h"
#include "os/task.h"
#include "source/ptrace/handoff.h"

struct watched_thread {
	pid_t tid;
	int usage_fd; // Kept open, which is much faster, unless descriptors are scarce; then -1.
	struct task_usage usage;
	uint64_t name_hash;
	bool has_run; // Between the last two surveys.

	// Time that no sample stands for yet. It starts below zero by a random part of a period, which gives
	// even a brief thread its fair chance.
	int64_t owed_ns, phase_ns;
	bool wait_is_known; // It has not run since the sink saw where it waits.
	unsigned captured_needs; // For that: bits of enum capture_need.
	uint64_t turns_when_asked; // To stop.
	uint64_t spared_until_ns; // After a long stop.
	uint64_t kernel_ns; // Its time in the kernel, as far as samples stand for it.
};

struct watched_mapping {
	uint64_t start, end, hash;
};

struct watched_process {
	pid_t pid;
	int tasks_fd;
	clockid_t cpu_clock;
	uint64_t cpu_ns;
	int64_t credited_ns; // The part of cpu_ns that is on its threads' accounts, or was sampled.
	VEC(struct watched_thread) threads; // By tid.
	uint64_t reaped_ns; // See task_stat.
	bool is_child; // Of a process that we follow.
	bool has_news; // The sink may have yet to hear that it has loaded an interpreter.
	bool awaits_exec; // It is still a copy of jitsight.
	bool had_write_cut;
	unsigned refusals; // Of ptrace, in a row.

	uint64_t program, mappings_mark;
	uint64_t mappings_read_ns, mappings_cost_ns;
	VEC(struct watched_mapping) mappings; // The executable ones, by address.
};

struct proc_poll {
	struct handoff *handoff;
	uint64_t period_ns;
	bool wall; // Threads are owed all time, and not only their CPU time.
	bool samples_only; // Another sampler tells the changes.
	bool changes_only; // Another takes the samples.
	struct map processes; // By pid.
	struct map older_children; // Children from before an attach, which are not followed.
	uint64_t draws;

	// CPU time that no sample stands for: that of threads that have ended, and of children that were
	// never seen.
	int64_t unsampled_ns, unseen_ns, earlier_unseen_ns;

	bool has_cgroup; // Its members are followed, in place of children.
	int cgroup_fd;
	uint64_t list_at_ns;
};

/** Follows a process from now on. @return NULL if it has gone. */
struct watched_process *proc_poll_add(struct proc_poll *poll, pid_t pid);
void proc_poll_remove(struct proc_poll *poll, pid_t pid);
void proc_poll_deinit(struct proc_poll *poll);

/** Brings the lists and accounts up to date. @param elapsed_ns Since the last survey. */
void proc_poll_update(struct proc_poll *poll, uint64_t elapsed_ns);

struct watched_thread *proc_poll_find_thread(const struct watched_process *process, pid_t tid);

/** False once the thread has gone. */
bool proc_poll_read_usage(const struct watched_process *process, const struct watched_thread *thread,
			  struct task_usage *usage_out);

/**
 * Call before a sample, to tell what has become of the thread's name, program and mappings.
 * @return False if it cannot be sampled now.
 */
bool proc_poll_inspect(struct proc_poll *poll, struct watched_process *process, struct watched_thread *thread,
		       struct task_stat *stat_out);

/** Whether the sink can know the mapping of @p pc. If not, the next inspection reads them all again. */
bool proc_poll_knows_pc(const struct proc_poll *poll, struct watched_process *process, uint64_t pc);

/** A random time below the period. */
uint64_t proc_poll_draw(struct proc_poll *poll);
