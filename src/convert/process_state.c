#include "convert/process_state.h"

#include <errno.h>

#include "base/hash.h"
#include "os/proc.h"

enum { MAX_NOTES = 64 };

/* The files of a past run may have been through an archive, which rounds their times down. */
#define COPIED_TIME_SLACK_NS (2 * NS_PER_S)

static struct space *space_of(struct target *target)
{
	return container_of(target, struct space, target);
}

void space_context_note(struct space_context *context, enum note_level level, const char *text)
{
	uint64_t hash = hash_bytes(text, strlen(text), 0);
	if (context->notes_seen.count == MAX_NOTES || map_find(&context->notes_seen, hash))
		return;
	map_insert(&context->notes_seen, hash);
	findings_add(context->findings,
		     &(struct finding){ FINDING_NOTE, .text = (char *)text, .level = level });
}

/* Forked workers may share their JIT's memory, while only the one that compiled a function announces it. */
static void share_claim(const struct space *space, const struct claim *claim)
{
	const struct mapping *own = process_mapping_at(space->target.process, claim->start);
	if (!own || !own->shared_with_forks)
		return;
	ledger_fetch_bytes(space->ledger, claim);
	map_for_each(entry, &space->context->spaces) {
		struct space *other = entry->pointer;
		const struct mapping *theirs = process_mapping_at(other->target.process, claim->start);
		if (other != space && theirs && theirs->shared_with_forks && theirs->inode == own->inode)
			ledger_add(other->ledger, claim);
	}
}

static void on_claim(struct target *target, const struct claim *claim)
{
	if (claim->kind == CLAIM_CODE)
		share_claim(space_of(target), claim);
	ledger_add(space_of(target)->ledger, claim);
}

static void on_note(struct target *target, enum note_level level, const char *text)
{
	space_context_note(space_of(target)->context, level, text);
}

static void on_count(struct target *target, const char *counter, uint64_t amount)
{
	findings_add(space_of(target)->context->findings,
		     &(struct finding){ FINDING_COUNT, .text = (char *)counter, .amount = amount });
}

static void offer_mapping(struct space *space, const struct mapping *mapping)
{
	for (size_t i = 0; i < space->runtimes.count; i++) {
		const struct runtime_ops *ops = runtime_table[i];
		struct runtime_slot *slot = &space->runtimes.items[i];
		if (slot->runtime && ops->mapped)
			ops->mapped(slot->runtime, mapping);
		if (slot->runtime || slot->failed || !ops->attach)
			continue;

		SCOPED(error) err = ops->attach(&space->target, mapping, &slot->runtime);
		slot->failed = err;
		if (err)
			space_context_note(space->context, NOTE_WARNING, err->message);
		if (slot->runtime)
			slot->runtime->ops = ops;
		if (slot->runtime && slot->runtime->stepper.step)
			unwinder_add_stepper(space->unwinder, &slot->runtime->stepper, i);
	}
	space->polled_batch = 0;
}

struct space *space_create(struct space_context *context, pid_t pid, const struct space *origin, bool forked,
			   uint64_t time_ns)
{
	static const struct target_host host = { on_claim, on_note, on_count };

	struct space *space = NEW(struct space);
	struct process *process = process_create(pid, context->live, origin ? origin->target.process : NULL);
	if (context->past)
		process_set_past(process, context->past, origin ? origin->target.process : NULL);
	space->context = context;
	space->number = ++context->last_number;
	map_insert(&context->spaces, space->number)->pointer = space;
	space->name = xstrdup(origin ? origin->name : "");
	space->ledger = ledger_create(space->number, process->memory,
				      forked && origin ? origin->ledger : NULL, time_ns);
	space->target = (struct target){ process, context->options, ledger_timeline(space->ledger), &host };
	space->unwinder = unwinder_create(process, space->target.timeline);
	while (runtime_table[space->runtimes.count])
		vec_push(&space->runtimes, (struct runtime_slot){ 0 });

	if (origin && context->past && context->past->knows_wall)
		process->began_wall_ns =
			time_before(time_ns + context->past->wall_offset_ns, COPIED_TIME_SLACK_NS);
	else if (origin && !forked)
		process->began_wall_ns = origin->target.process->began_wall_ns;
	else if (context->live)
		process->began_wall_ns =
			proc_start_wall_ns(pid) ?: clock_wall_ns() - (clock_now_ns() - time_ns);
	process->attached = origin && origin->target.process->attached;
	if (origin && forked)
		process_copy_mappings(process, origin->target.process);
	space->has_unoffered_mappings = process->mappings.count > 0;
	return space;
}

/* Most children exec at once, so those of a fork go to the runtimes only when the child proves to need them.
 */
static void offer_inherited_mappings(struct space *space)
{
	if (!space->has_unoffered_mappings)
		return;
	space->has_unoffered_mappings = false;
	vec_for_each(mapping, &space->target.process->mappings)
		offer_mapping(space, mapping);
}

void space_poll(struct space *space, bool last)
{
	memory_forget(space->target.process->memory);
	vec_for_each(slot, &space->runtimes) {
		if (slot->runtime && slot->runtime->ops->poll)
			slot->runtime->ops->poll(slot->runtime, last);
	}
	ledger_settle(space->ledger, space->context->all_claims, space->context->findings);
}

void space_prepare(struct space *space, uint64_t batch)
{
	offer_inherited_mappings(space);
	if (space->polled_batch != batch)
		space_poll(space, false);
	space->polled_batch = batch;
}

void space_destroy(struct space *space)
{
	space_poll(space, true);
	vec_for_each(slot, &space->runtimes) {
		if (slot->runtime)
			slot->runtime->ops->detach(slot->runtime);
	}
	vec_free(&space->runtimes);
	map_remove(&space->context->spaces, space->number);
	map_for_each(entry, &space->threads)
		((struct thread *)entry->pointer)->exited = true;
	space_forget_ended_threads(space);
	map_deinit(&space->threads);
	map_deinit(&space->calls_named);
	unwinder_destroy(space->unwinder);
	ledger_destroy(space->ledger);
	process_destroy(space->target.process);
	free(space->name);
	free(space);
}

/*
 * The kernel reports a change of protection as a new mapping, and reports neighbours with it, so only
 * another kind of memory is sure to have replaced the code.
 */
static void end_replaced_code(struct space *space, const struct mapping *new, uint64_t time_ns)
{
	const struct process *process = space->target.process;
	for (size_t at = process_first_mapping_from(process, new->start); at < process->mappings.count;
	     at++) {
		const struct mapping *old = &process->mappings.items[at];
		uint64_t start = MAX(old->start, new->start), end = MIN(old->end, new->end);
		if (start >= end)
			return;
		if (old->kind == MAPPING_GENERATED &&
		    (new->kind != MAPPING_GENERATED || old->inode != new->inode))
			ledger_add(space->ledger,
				   &(struct claim){ CLAIM_REMAPPED, .start = start, .size = end - start,
						    .since_ns = time_ns, .earliest_ns = time_ns });
	}
}

static void warn_if_memory_is_denied(struct space *space)
{
	int error = memory_access_error(space->target.process->memory);
	if (error == EACCES || error == EPERM)
		target_note(&space->target, NOTE_WARNING,
			    "cannot read the memory of process %d, so its generated code may be unnamed; "
			    "run as root, or allow it with `sysctl kernel.yama.ptrace_scope=0`",
			    space->target.process->pid);
}

void space_map(struct space *space, const struct mmap_event *event, uint64_t time_ns)
{
	struct process *process = space->target.process;
	if (event->start + event->size <= event->start)
		return;
	offer_inherited_mappings(space);
	memory_forget(process->memory);
	struct mapping mapping = mapping_from_event(&space->context->images, process, event);
	if (mapping.kind == MAPPING_GENERATED)
		warn_if_memory_is_denied(space);
	end_replaced_code(space, &mapping, time_ns);
	process_map(process, &mapping);
	offer_mapping(space, process_mapping_at(process, mapping.start));
}

struct proc_reading {
	struct space *space;
	uint64_t time_ns;
};

static void on_listed_mapping(void *context, const struct mmap_event *event, bool executable)
{
	const struct proc_reading *reading = context;
	if (executable)
		space_map(reading->space, event, reading->time_ns);
}

void space_read_proc(struct space *space, uint64_t time_ns)
{
	pid_t pid = space->target.process->pid;
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(pid, &tids);
	vec_for_each(tid, &tids)
		space_thread(space, *tid);
	AUTO_FREE char *name = proc_thread_name(pid, pid);
	if (name)
		space_rename_thread(space, pid, name);

	// A first thread that has exited stays listed, but has no mappings to show.
	struct proc_status status;
	bool leader_left = tids.count > 1 && proc_read_status(pid, &status) && status.state == 'Z';
	if (leader_left) {
		space_end_thread(space, pid);
		memory_use_thread(space->target.process->memory, tids.items[1]);
	}
	proc_visit_mappings(leader_left ? tids.items[1] : pid, on_listed_mapping,
			    &(struct proc_reading){ space, time_ns });
}

void space_begin_period(struct space *space)
{
	space->published = false;
	map_for_each(entry, &space->threads)
		((struct thread *)entry->pointer)->published = false;
	map_clear(&space->calls_named);
	ledger_begin_period(space->ledger);
}
