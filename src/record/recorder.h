/* Joins the stages: the samplers, the converter and the writer thread. Create and run it on one thread. */
#pragma once

#include "convert/converter.h"
#include "os/proc.h"
#include "record/child.h"
#include "record/descendants.h"
#include "record/sampler_choice.h"
#include "record/writer_thread.h"

struct recorder_options {
	// The target is one of these four.
	char *const *command;
	struct pid_list pids;
	const char *cgroup; // See cgroup_open.
	bool all_processes;

	enum descendant_choice descendants; // Of the pids.
	int command_stdout_fd; // 0 leaves it as ours.
	struct signal_settings command_signals;
	say_fn *say; // May be NULL.
	struct sampling_options sampling;
	char *event_names; // What its events point into, or NULL.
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
	int exit_status; // The launched command's: see child_exit_status.
	pid_t left_running; // The launched command, if it has not ended.
};

struct recorder;

/** @p options must outlive the recorder. */
struct recorder *recorder_create(const struct recorder_options *options);

/** Starts sampling. If it fails, no command has run. @p output must outlive the recorder. */
struct error *recorder_start(struct recorder *recorder, struct recording_output *output);

/** Records to the end, and calls @p on_progress, which may be NULL, a few times a second. */
struct error *recorder_run(struct recorder *recorder,
			   void (*on_progress)(const struct recorder_progress *progress),
			   struct recorder_result *result_out);

/**
 * Ends the sampling, from any thread or from a signal handler. The run then waits for a launched command.
 * @param signal_number The one that asked for it, after which another ends that wait too. With 0, the
 * command is sent SIGTERM.
 */
void recorder_stop(struct recorder *recorder, int signal_number);

/** See child_pass_signal. */
void recorder_pass_signal(struct recorder *recorder, const siginfo_t *info);

struct converter_totals recorder_totals(const struct recorder *recorder);
void recorder_destroy(struct recorder *recorder);
DEFINE_SCOPED(recorder);
