#include "record/doctor.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "convert/converter.h"
#include "convert/process_state.h"
#include "native/kernel.h"
#include "os/descriptors.h"
#include "os/proc.h"
#include "record/sampler_choice.h"
#include "source/bpf/witness.h"
#include "source/perf/perf_sampler.h"
#include "source/ptrace/tracer.h"

/* As in an error, what follows a semicolon in @p text is the fix. */
static void add(struct doctor *doctor, const char *name, enum check_status status, const char *text)
{
	const char *fix = strstr(text, "; ");
	vec_push(&doctor->checks,
		 (struct check){ name, status, xstrndup(text, fix ? (size_t)(fix - text) : strlen(text)),
				 fix ? xstrdup(fix + 2) : NULL });
}

/** Takes @p problem over. @return Whether there was none. */
static bool judge(struct doctor *doctor, const char *name, struct error *problem, const char *otherwise)
{
	SCOPED(error) err = problem;
	add(doctor, name, err ? CHECK_WARNING : CHECK_OK, err ? err->message : otherwise);
	return !err;
}

static void check_perf(struct doctor *doctor)
{
	if (!judge(doctor, "perf_events", perf_sampler_check(PERF_NEEDS_EVENTS), "perf events are allowed")) {
		add(doctor, "kernel_frames", CHECK_SKIPPED, "only perf events sample the kernel");
		add(doctor, "locked_memory", CHECK_SKIPPED, "only perf events lock memory");
		return;
	}
	judge(doctor, "kernel_frames", perf_sampler_check(PERF_NEEDS_KERNEL) ?: kernel_symbols_check(),
	      "time in the kernel is sampled and named");
	judge(doctor, "locked_memory", perf_sampler_check(PERF_NEEDS_MEMORY),
	      "the sample rings have room for whole stack copies");
}

static void find_runtimes(struct doctor *doctor, struct process_state *state)
{
	struct target *target = &state->target;
	bool lacks_names =
		process_has_generated_code(target->process) && !code_map_claim_count(target->code_map);
	for (size_t i = 0; i < state->runtimes.count; i++) {
		const struct runtime_ops *ops = runtime_table[i];
		const struct runtime_slot *slot = &state->runtimes.items[i];
		bool has_hint = ops->hint.symbol && process_export(target->process, ops->hint.symbol);
		if (ops->is_general || !(slot->runtime || slot->failed || has_hint))
			continue;
		vec_push(&doctor->runtimes, ops->name);
		if (lacks_names && !ops->hint.only_if_read_only && runtime_hint_applies(ops, target))
			target_note(target, NOTE_WARNING, "%s does not name its generated code; %s",
				    ops->name, ops->hint.remedy);
	}
	if (lacks_names && !doctor->runtimes.count)
		target_note(target, NOTE_WARNING,
			    "nothing names its generated code, which will read [jit HASH]; have it write a "
			    "jitdump or a perf map");
}

static void describe_runtimes(struct doctor *doctor, const struct process *process)
{
	AUTO_BUFFER text = { 0 };
	vec_for_each(name, &doctor->runtimes)
		buffer_printf(&text, "%s%s", text.count ? " and " : "it runs ", *name);
	if (!text.count)
		buffer_puts(&text, process_has_generated_code(process) ? "it announces its generated code"
								       : "it has only native code so far");
	add(doctor, "runtime", CHECK_OK, buffer_text(&text));
}

/* The runtimes say what is wrong in the same warnings that a recording would hold. */
static void check_runtime(struct doctor *doctor, struct converter *converter)
{
	struct process_state *state = converter_process(converter, doctor->pid);
	if (!state || !state->target.process->mappings.count) {
		add(doctor, "runtime", CHECK_SKIPPED, "its mappings cannot be read");
		return;
	}
	process_state_publish(state);
	find_runtimes(doctor, state);
	size_t before = doctor->checks.count;
	SCOPED(record_batch) records = converter_take_records(converter);
	vec_for_each(record, &records->list) {
		if (record->kind == BATCH_NOTE && record->level == NOTE_WARNING)
			add(doctor, "runtime", CHECK_WARNING, record->text);
	}
	if (doctor->checks.count == before)
		describe_runtimes(doctor, state->target.process);
}

/* Does all that a recording does before it takes its first sample. */
static struct error *rehearse(struct converter *converter, pid_t pid, const char **sampler_out)
{
	const struct sampling_options options = { .no_witness = true, .threads = proc_count_threads(pid) };
	SCOPED(sampler) sampler = NULL;
	TRY(sampler_choose(&options, SAMPLER_BEST, converter_sink(converter), &sampler));
	TRY(sampler->ops->attach(sampler, pid));
	*sampler_out = sampler->ops->name;
	return NULL;
}

/* A child that does nothing stands for a command to launch. It ends when the pipe is closed. */
static struct error *rehearse_launch(struct converter *converter, const char **sampler_out)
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
				      : rehearse(converter, child, sampler_out);
	close(ends[0]);
	close(ends[1]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return err;
}

static void check_recording(struct doctor *doctor)
{
	pid_t pid = doctor->pid;
	SCOPED(converter) converter = converter_create(&(struct converter_options){
		.runtimes = { .read_only = true, .rehearsal = true }, .live = true });
	descriptors_raise_limit();
	SCOPED(error) err = pid ? rehearse(converter, pid, &doctor->sampler)
				: rehearse_launch(converter, &doctor->sampler);
	if (pid) {
		// The runtime is worth knowing even if no sampler got as far as attaching.
		struct event_sink *sink = converter_sink(converter);
		sink->handle(sink, &(struct event){ EVENT_ATTACH, clock_now_ns(), pid, pid });
		check_runtime(doctor, converter);
	}
	AUTO_FREE char *text = err ? xstrdup(err->message)
				   : xasprintf("recording works, with the %s sampler", doctor->sampler);
	add(doctor, "record", err ? CHECK_FAILED : CHECK_OK, text);
}

struct error *doctor_run(struct doctor *doctor, pid_t pid)
{
	if (pid)
		TRY(proc_find_process(pid, &doctor->pid));
	check_perf(doctor);
	judge(doctor, "bpf", witnesses_check(), "the witness can keep the code bytes of each sample");
	judge(doctor, "ptrace", pid ? tracer_check(doctor->pid) : tracer_check_attach(),
	      pid ? "its memory can be read, and its threads stopped"
		  : "running processes can be read and stopped");
	check_recording(doctor);
	return NULL;
}

void doctor_deinit(struct doctor *doctor)
{
	vec_for_each(check, &doctor->checks) {
		free(check->finding);
		free(check->fix);
	}
	vec_free(&doctor->checks);
	vec_free(&doctor->runtimes);
}
