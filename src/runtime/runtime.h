/*
 * A runtime is whatever can name a process's code or step through its frames: a reader of a VM's memory,
 * or of a file that a JIT writes. Each is a folder here and a row of the table in runtime.c.
 * All calls for all processes come from one thread, but those of a frame reader.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/marker_kinds.h"
#include "capture/plan.h"
#include "code/code_map.h"
#include "runtime/common/name_parser.h"
#include "source/event_list.h"
#include "unwind/walk.h"

#define COUNTER_RECOMPILED "recompiled_methods"
#define COUNTER_NOT_RECOMPILED "failed_recompilations"

/* How long a warm-up is waited for, and how much longer than its duration a recording may get. */
#define RECOMPILE_MAX_DELAY_NS (30 * NS_PER_S)

/* What runtimes tell the recorder about --recompile. */
struct recompile_progress {
	bool has_target; // Some process is of a runtime that it applies to.
	unsigned unready; // Processes that are warming up, or may have to.
	uint64_t delay_ns; // The most time that one process has spent on finished warm-ups.
};

struct runtime_options {
	bool read_only; // Never ask or change the target.
	bool wake_dormant; // Even so, wake a library that is there to be woken.
	bool rehearsal; // With read_only: warn only of what would go wrong without it.
	const struct launch_setup *launch; // Of the command that jitsight started; NULL on attach.
	bool precise_inlining; // On attach, have the target give newly compiled code finer spans.
	bool recompile; // The same, and have it compile its hot code again.
	struct recompile_progress *recompile_progress; // Required with that.
	uint64_t late_window_ns; // How late an announcement may be, if more than the producer is known for.
	bool shared_host; // The processes are unrelated, so none may take much from the rest.
	const char *jit_dir; // Where else to look for jitdumps and perf maps; may be NULL.

	// NULL, or when to give up what is left to do, so that the recording ends in time. It may change.
	const _Atomic uint64_t *deadline_ns;
};

bool runtime_is_overdue(const struct runtime_options *options);

/* Something that happened in a process, such as a collection. */
struct marker {
	const char *kind;
	uint64_t time_ns, duration_ns;
	pid_t tid; // 0 if it is the whole process's.
	struct labels labels;

	// Its stack, innermost first: these frames, and then the language's frames of the sample.
	struct frames frames;
	const struct event *sample; // May be NULL. It must be, during a walk.
};

struct probe_request;

/* A process as its runtimes see it. */
struct target {
	struct process *process;
	const struct runtime_options *options;
	const struct code_map *code_map;

	// Set by whoever made the target; runtimes call the functions below.
	const struct target_ops {
		void (*claim)(struct target *target, const struct claim *claim);
		void (*note)(struct target *target, enum note_level level, const char *text);
		void (*mark)(struct target *target, const struct marker *marker);
		void (*count)(struct target *target, const char *counter, uint64_t amount);

		// See probe.h. They are NULL where there are no probes.
		bool (*wants)(const struct target *target, enum event_source event);
		bool (*arm)(struct target *target, const struct probe_request *request);
		void (*add_allocation)(struct target *target, const struct event *event, uint64_t bytes,
				       const char *class_name);
	} * ops;

	struct capture_plan *capture_plan; // Where a runtime publishes its frame reader.
	unsigned period; // Counts the files of a rotating recording, each of which must stand on its own.
	unsigned files_behind; // While some of its announcements are unread, its code map is out of date.
	bool needs_room; // No more of them are read until its code map has shrunk.
	unsigned requests, answers; // Between us and the process, about the names of its code.
	uint64_t wait_until_ns; // How long the last poll and the detach may wait for the process.
};

/** Adds to the code map. The caller keeps its own hold on the code. */
void target_claim(struct target *target, const struct claim *claim);

/** Claims the range of code that came with no time: it was not listed at one time, and was by another. */
void target_claim_seen(struct target *target, struct code *code, uint64_t absent_ns, uint64_t present_ns);

/** One line for the user, kept in the recording; a repeated one is dropped. A warning gives the remedy. */
void target_note(struct target *target, enum note_level level, const char *format, ...) PRINTF(3, 4);

/** Copies it into the recording. */
void target_mark(struct target *target, const struct marker *marker);

/** Adds to a counter that `info` shows, such as "jitdump_bad_records". */
void target_count(struct target *target, const char *counter, uint64_t amount);

/* What a command that jitsight launches will start with. */
struct launch_setup {
	char *const *argv;
	const struct runtime_options *options;
	VEC(char *) environment; // "NAME=value", over jitsight's own.
	char *scratch_dir; // NULL until asked for.
};

/** The value that the command would get so far, or NULL. */
const char *launch_getenv(const struct launch_setup *setup, const char *name);
void launch_setenv(struct launch_setup *setup, const char *name, const char *value);

/** Sets it unless the user has. */
void launch_setenv_default(struct launch_setup *setup, const char *name, const char *value);

/** Whether the target owes its value of a variable to the launch, as far as can still be told. */
bool launch_gave(const struct target *target, const char *name);

/**
 * A private folder, or NULL if none can be made. When the recording ends it is removed with its contents,
 * and so is any file beside it that is named FOLDER.SOMETHING.
 */
const char *launch_scratch_dir(struct launch_setup *setup);
void launch_setup_deinit(struct launch_setup *setup);

/* The first member of each runtime's own state. A stepper without a step function is never asked. */
/* For a stepper to which the delay makes little difference. */
#define RUNTIME_LONGEST_DELAY_NS (200 * NS_PER_MS)

struct runtime {
	const struct runtime_ops *ops;
	struct stepper stepper;

	// How much later than usual its stepper may get a sample, and still prove a name or give a mark.
	uint64_t max_delay_ns;
};

/* As `jitsight ps` shows it. */
struct runtime_release {
	const char *name;
	char *version; // NULL if it is not known.
};

/* Only name is required; attach and detach come together. */
struct runtime_ops {
	const char *name;
	bool is_general; // It serves any JIT, so that it attaches says nothing of what a process runs.
	bool is_interpreter; // Its processes are stopped only on the user's word, even if attach failed.

	// For a runtime that names its code only if asked: a symbol that it exports, and how to ask.
	struct {
		const char *symbol, *remedy;
		bool only_if_read_only; // Otherwise we do the asking.
		bool (*is_followed)(const struct target *target); // The user has asked already. May be NULL.
	} hint;

	// How to know it by its file alone.
	struct {
		const char *symbol; // That it exports. If this is NULL, the hint's serves.
		const char
			*version_prefix; // What comes before its version in one of its strings. May be NULL.
		void (*read)(struct image *image, struct runtime_release *release); // Amends it. May be NULL.
		bool (*is_in)(struct image *image); // In place of a symbol, if it may export none.
	} release;

	name_parser_fn *parse_name; // For the names that it gives in files and in objects for debuggers.

	/** Switches on what helps, keeping the user's own settings. Not called under --read-only. */
	void (*prepare_launch)(struct launch_setup *setup);

	/**
	 * Called with each new mapping of a process until it gives a runtime or an error, so it must be quick
	 * to leave both NULL. The VM may not have started yet. An error becomes a warning, and the profile
	 * goes on without this runtime.
	 */
	struct error *(*attach)(struct target *target, const struct mapping *mapping,
				struct runtime **runtime_out);

	/** Called with each mapping after the one that attached it. */
	void (*mapped)(struct runtime *runtime, const struct mapping *mapping);

	/**
	 * Called before the process's samples of each batch are unwound, now and then while it is idle, and
	 * with @p last when it has exited or the recording ends.
	 */
	void (*poll)(struct runtime *runtime, bool last);

	/** A better name than the kernel's, for the caller to free, or NULL. Asked again now and then. */
	char *(*thread_name)(struct runtime *runtime, pid_t tid);

	/** The name of the code at an address that sampled code calls, for the caller to free, or NULL. */
	char *(*name_call_target)(struct runtime *runtime, uint64_t remote_addr);

	/** Shows @p visit all the code that exists now. The visitor takes a hold on what it keeps. */
	struct error *(*list_code)(struct runtime *runtime, void (*visit)(void *context, struct code *code),
				   void *context);

	/** Undoes what it asked of the target, if that is still alive, and frees the runtime. */
	void (*detach)(struct runtime *runtime);
};

/** Whether the process is of that runtime, and its hint would be news. The process should still be there. */
bool runtime_hint_applies(const struct runtime_ops *ops, const struct target *target);

/** Asked in this order, so the general sources come last. Ends with NULL. */
extern const struct runtime_ops *const runtime_table[];
