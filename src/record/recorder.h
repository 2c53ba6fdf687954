/* Joins the stages: the samplers, the converter and the writer thread. Create and run it on one thread. */
#pragma once

#include "os/proc.h"
#include "record/sources.h"
#include "record/writer_thread.h"

struct recorder_options {
	// The target is one of these four.
	char *const *command;
	struct pid_list pids;
	const char *cgroup; // See cgroup_open.
	bool all_processes;

	int command_stdout_fd; // 0 leaves it as ours.
	struct sampling_options sampling;
	enum sampler_choice sampler;
	struct runtime_options runtimes;
	uint64_t duration_ns; // 0: until the targets exit.
	uint64_t period_ns; // If not 0, begin a new, self-contained recording this often.
	uint64_t grace_ns; // How long the old one then stays open for late announcements; a period at most.
};

struct recorder_progress {
	uint64_t elapsed_ns;
	struct converter_totals totals;
};

struct recorder_result {
	int exit_status; // The launched command's, as a shell gives it; 0 if it was we who ended it.
	pid_t left_running; // The launched command, if it has not ended.
};

struct recorder;

/** Starts sampling. If it fails, no command has run. @p options and @p output must outlive the recorder. */
struct error *recorder_start(const struct recorder_options *options, struct recording_output *output,
			     struct recorder **recorder_out);

/** Records to the end, and calls @p on_progress, which may be NULL, a few times a second. */
struct error *recorder_run(struct recorder *recorder,
			   void (*on_progress)(const struct recorder_progress *progress),
			   struct recorder_result *result_out);

/**
 * Ends the run, from any thread or from a signal handler. A launched command is given a moment to end.
 * @param signal_number Passed on to that command, unless @p already_sent says that the terminal has done so.
 */
void recorder_stop(struct recorder *recorder, int signal_number, bool already_sent);

struct converter_totals recorder_totals(const struct recorder *recorder);
void recorder_destroy(struct recorder *recorder);
DEFINE_SCOPED(recorder);

/** The running process that @p id names, or of which it names a thread. */
struct error *recorder_find_process(pid_t id, pid_t *pid_out);

/** Call before a sampler attaches, and after a command is forked. */
void recorder_raise_descriptor_limit(void);
