#include "record/doctor.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "convert/process_state.h"
#include "native/kernel.h"
#include "record/recorder.h"
#include "source/bpf/witness.h"
#include "source/ptrace/tracer.h"

/* As in an error, what follows a semicolon in @p text is the fix. */
static void add(struct checkup *checkup, const char *name, enum check_status status, const char *text)
{
	const char *fix = strstr(text, "; ");
	vec_push(&checkup->checks,
		 (struct check){ name, status, xstrndup(text, fix ? (size_t)(fix - text) : strlen(text)),
				 fix ? xstrdup(fix + 2) : NULL });
}

/** Takes @p problem over. @return Whether there was none. */
static bool judge(struct checkup *checkup, const char *name, struct error *problem, const char *otherwise)
{
	SCOPED(error) err = problem;
	add(checkup, name, err ? CHECK_WARNING : CHECK_OK, err ? err->message : otherwise);
	return !err;
}

static void check_perf(struct checkup *checkup)
{
	if (!judge(checkup, "perf_events", perf_sampler_check(PERF_NEEDS_EVENTS),
		   "perf events are allowed")) {
		add(checkup, "kernel_frames", CHECK_SKIPPED, "only perf events sample the kernel");
		add(checkup, "locked_memory", CHECK_SKIPPED, "only perf events lock memory");
		return;
	}
	judge(checkup, "kernel_frames", perf_sampler_check(PERF_NEEDS_KERNEL) ?: kernel_symbols_check(),
	      "time in the kernel is sampled and named");
	judge(checkup, "locked_memory", perf_sampler_check(PERF_NEEDS_MEMORY),
	      "the sample rings have room for whole stack copies");
}

static bool has_generated_code(const struct process *process)
{
	vec_for_each(mapping, &process->mappings) {
		if (mapping->kind == MAPPING_GENERATED)
			return true;
	}
	return false;
}

static void find_runtimes(struct checkup *checkup, struct space *space)
{
	struct target *target = &space->target;
	bool lacks_names = has_generated_code(target->process) && !timeline_claim_count(target->timeline);
	for (size_t i = 0; i < space->runtimes.count; i++) {
		const struct runtime_ops *ops = runtime_table[i];
		const struct runtime_slot *slot = &space->runtimes.items[i];
		bool has_hint = ops->hint.symbol && process_export(target->process, ops->hint.symbol);
		if (ops->is_general || !(slot->runtime || slot->failed || has_hint))
			continue;
		vec_push(&checkup->runtimes, ops->name);
		if (has_hint && lacks_names && !ops->hint.only_if_read_only)
			target_note(target, NOTE_WARNING, "%s does not name its generated code; %s",
				    ops->name, ops->hint.remedy);
	}
	if (lacks_names && !checkup->runtimes.count)
		target_note(target, NOTE_WARNING,
			    "nothing names its generated code, which will read [jit HASH]; have it write a "
			    "jitdump or a perf map");
}

static void describe_runtimes(struct checkup *checkup, const struct process *process)
{
	AUTO_BUFFER text = { 0 };
	vec_for_each(name, &checkup->runtimes)
		buffer_printf(&text, "%s%s", text.count ? " and " : "it runs ", *name);
	if (!text.count)
		buffer_puts(&text, has_generated_code(process) ? "it announces its generated code"
							       : "it has only native code so far");
	add(checkup, "runtime", CHECK_OK, buffer_text(&text));
}

/* The runtimes say what is wrong in the same warnings that a recording would hold. */
static void check_runtime(struct checkup *checkup, struct tracker *tracker)
{
	struct space *space = tracker_space(tracker, checkup->pid);
	if (!space || !space->target.process->mappings.count) {
		add(checkup, "runtime", CHECK_SKIPPED, "its mappings cannot be read");
		return;
	}
	find_runtimes(checkup, space);
	size_t before = checkup->checks.count;
	SCOPED(findings) findings = tracker_take_findings(tracker);
	vec_for_each(finding, &findings->list) {
		if (finding->kind == FINDING_NOTE && finding->level == NOTE_WARNING)
			add(checkup, "runtime", CHECK_WARNING, finding->text);
	}
	if (checkup->checks.count == before)
		describe_runtimes(checkup, space->target.process);
}

static const char *first_sampler(struct tracker *tracker)
{
	SCOPED(findings) findings = tracker_take_findings(tracker);
	vec_for_each(finding, &findings->list) {
		if (finding->kind == FINDING_STREAM)
			return finding->stream.description.sampler;
	}
	return NULL;
}

/* Does all that a recording does before it takes its first sample. */
static struct error *rehearse(struct tracker *tracker, pid_t pid, const char **sampler_out)
{
	static const struct sampling_options options = { .no_witness = true };

	struct event_sink *sink = tracker_sink(tracker);
	struct sampler *sampler;
	TRY(sampler_create(&options, sink, &sampler));
	const char *name = first_sampler(tracker);
	struct error *err = sampler->ops->attach(sampler, pid);
	sampler->ops->destroy(sampler);
	TRY(err);

	SCOPED(error) denial = tracer_check(pid);
	*sampler_out = sink->needs_held_samples(sink, pid) && !denial ? "stop" : name;
	return NULL;
}

/* A child that does nothing stands for a command to launch. It ends when the pipe is closed. */
static struct error *rehearse_launch(struct tracker *tracker, const char **sampler_out)
{
	int ends[2];
	if (pipe(ends) != 0)
		return error_from_errno(errno, "cannot make a pipe");
	pid_t child = fork();
	if (child == 0) {
		close(ends[1]);
		_exit(read(ends[0], &(char){ 0 }, 1) != 0);
	}
	struct error *err = child < 0 ? error_from_errno(errno, "cannot start a process")
				      : rehearse(tracker, child, sampler_out);
	close(ends[0]);
	close(ends[1]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return err;
}

static void check_recording(struct checkup *checkup)
{
	pid_t pid = checkup->pid;
	SCOPED(tracker) tracker = tracker_create(&(struct tracker_options){
		.runtimes = { .read_only = true, .rehearsal = true }, .live = true });
	recorder_raise_descriptor_limit();
	SCOPED(error) err =
		pid ? rehearse(tracker, pid, &checkup->sampler) : rehearse_launch(tracker, &checkup->sampler);
	if (pid) {
		// The runtime is worth knowing even if no sampler got as far as attaching.
		struct event_sink *sink = tracker_sink(tracker);
		sink->handle(sink, &(struct event){ EVENT_ATTACH, clock_now_ns(), pid, pid });
		check_runtime(checkup, tracker);
	}
	AUTO_FREE char *text = err ? xstrdup(err->message)
				   : xasprintf("recording works, with the %s sampler", checkup->sampler);
	add(checkup, "record", err ? CHECK_FAILED : CHECK_OK, text);
}

struct error *checkup_run(struct checkup *checkup, pid_t pid)
{
	if (pid)
		TRY(recorder_find_process(pid, &checkup->pid));
	check_perf(checkup);
	judge(checkup, "bpf", witnesses_check(), "the witness can keep the code bytes of each sample");
	judge(checkup, "ptrace", pid ? tracer_check(checkup->pid) : tracer_check_attach(),
	      pid ? "its memory can be read, and its threads stopped"
		  : "running processes can be read and stopped");
	check_recording(checkup);
	return NULL;
}

void checkup_deinit(struct checkup *checkup)
{
	vec_for_each(check, &checkup->checks) {
		free(check->finding);
		free(check->fix);
	}
	vec_free(&checkup->checks);
	vec_free(&checkup->runtimes);
}
