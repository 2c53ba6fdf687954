#include "perf_tools/map/snapshot.h"

#include <errno.h>

#include "base/clock.h"
#include "convert/process_state.h"
#include "os/proc.h"

static void keep_code(void *context, struct code *code)
{
	vec_push((struct code_list *)context, code_hold(code));
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE((*(struct code *const *)a)->start, (*(struct code *const *)b)->start);
}

/* Two runtimes may list the same code: HotSpot, and an agent inside it. */
static void drop_repeats(struct code_list *codes)
{
	size_t kept = 0;
	vec_for_each(code, codes) {
		if (kept && codes->items[kept - 1]->start == (*code)->start)
			code_drop(*code);
		else
			codes->items[kept++] = *code;
	}
	codes->count = kept;
}

/* A runtime that was recognised and could not be read has left a warning that says why. */
static struct error *explain_no_runtime(struct converter *converter, const struct process *process)
{
	SCOPED(record_batch) records = converter_take_records(converter);
	vec_for_each(record, &records->list) {
		if (record->kind == BATCH_NOTE && record->level == NOTE_WARNING)
			return error_new(ERROR_UNSUPPORTED, "%s", record->text);
	}
	return error_new(ERROR_UNSUPPORTED,
			 "process %d runs no JIT whose code can be listed, such as HotSpot or V8; "
			 "try `jitsight record -p %d`",
			 process->pid, process->pid);
}

struct error *snapshot_take(struct snapshot *snapshot, pid_t pid)
{
	TRY(proc_find_process(pid, &pid));
	snapshot->converter = converter_create(&(struct converter_options){
		.runtimes = { .read_only = true, .wake_dormant = true }, .live = true });
	snapshot->time_ns = clock_now_ns() - time_offsets_own().monotonic_ns; // As in perf's records.
	struct event_sink *sink = converter_sink(snapshot->converter);
	sink->handle(sink, &(struct event){ EVENT_ATTACH, snapshot->time_ns, pid, pid });
	const struct process_state *state = converter_process(snapshot->converter, pid);
	snapshot->process = state->target.process;
	int denial = memory_access_error(snapshot->process->memory);
	if (denial)
		return error_from_errno(denial, "cannot read the memory of process %d", pid);

	vec_for_each(slot, &state->runtimes) {
		if (slot->runtime && slot->runtime->ops->list_code)
			TRY(slot->runtime->ops->list_code(slot->runtime, keep_code, &snapshot->codes));
	}
	vec_sort(&snapshot->codes, compare_starts);
	drop_repeats(&snapshot->codes);
	return snapshot->codes.count ? NULL : explain_no_runtime(snapshot->converter, snapshot->process);
}

void snapshot_deinit(struct snapshot *snapshot)
{
	code_list_deinit(&snapshot->codes);
	if (snapshot->converter)
		converter_destroy(snapshot->converter);
}
