/* What /proc tells of a process whose events were never seen, or were lost. */
#include <sys/stat.h>

#include "convert/process_state.h"
#include "os/proc.h"

/* A start time is known only to a clock tick, and the wall clock is steered. */
#define START_TIME_SLACK_NS NS_PER_S

struct proc_reading {
	struct process_state *state;
	uint64_t time_ns;
};

static void on_listed_mapping(void *context, const struct mmap_event *event, bool executable)
{
	const struct proc_reading *reading = context;
	if (executable)
		process_state_map(reading->state, event, reading->time_ns);
}

/* An empty list ends none: the process has gone, and its last events may still be queued. */
static void list_threads(struct process_state *state, const struct pid_list *tids)
{
	CLEANUP(map_deinit) struct map listed = { 0 };
	vec_for_each(tid, tids) {
		process_state_thread(state, *tid);
		map_insert(&listed, (uint32_t)*tid);
	}
	map_for_each(entry, &state->threads) {
		if (listed.count && !map_find(&listed, map_key(entry)))
			process_state_end_thread(state, (pid_t)map_key(entry));
	}
}

void process_state_read_proc(struct process_state *state, uint64_t time_ns)
{
	pid_t pid = state->target.process->pid;
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(pid, &tids);
	list_threads(state, &tids);
	AUTO_FREE char *name = proc_thread_name(pid, pid);
	if (name)
		process_state_rename_thread(state, pid, name);

	// A first thread that has exited stays listed, but has no mappings to show.
	pid_t living = tids.count > 1 ? proc_living_thread(pid) : pid;
	if (living != pid) {
		process_state_end_thread(state, pid);
		memory_use_thread(state->target.process->memory, living);
	}
	proc_visit_mappings(living, on_listed_mapping, &(struct proc_reading){ state, time_ns });
}

struct program_check {
	const struct process *process;
	uint64_t program_inode;
	bool differs;
};

/* Libraries come and go, but only an exec changes the executable or moves the vDSO. */
static void check_mapping(void *context, const struct mmap_event *listed, bool executable)
{
	struct program_check *check = context;
	if (!executable || (listed->inode != check->program_inode && strcmp(listed->path, "[vdso]") != 0))
		return;
	const struct mapping *known = process_mapping_at(check->process, listed->start);
	check->differs |= !known || known->inode != listed->inode ||
			  known->start - known->file_offset != listed->start - listed->file_offset;
}

bool process_state_missed_exec(const struct process_state *state)
{
	const struct process *process = state->target.process;
	AUTO_FREE char *program = xasprintf("/proc/%d/exe", process->pid);
	struct stat status;
	if (stat(program, &status) != 0)
		return false;
	struct program_check check = { process, status.st_ino };
	proc_visit_mappings(process->pid, check_mapping, &check);
	return check.differs ||
	       proc_start_wall_ns(process->pid) > process->began_wall_ns + START_TIME_SLACK_NS;
}
