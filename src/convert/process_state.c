#include "convert/process_state.h"

#include "base/hash.h"
#include "os/proc.h"
#include "process/moved_text.h"
#include "runtime/common/read_budget.h"

enum { MAX_NOTES_OF_A_LEVEL = 1000 };

/* The files of a past run may have been through an archive, which rounds their times down. */
#define COPIED_TIME_SLACK_NS (2 * NS_PER_S)

static struct process_state *state_of(struct target *target)
{
	return container_of(target, struct process_state, target);
}

void process_context_note(struct process_context *context, enum note_level level, const char *text)
{
	uint64_t hash = hash_bytes(text, strlen(text), 0);
	if (context->note_counts[level] > MAX_NOTES_OF_A_LEVEL || map_find(&context->notes_seen, hash))
		return;
	map_insert(&context->notes_seen, hash);
	if (context->note_counts[level]++ == MAX_NOTES_OF_A_LEVEL)
		text = level == NOTE_WARNING
			       ? "there were more warnings than a recording keeps; record fewer processes"
			       : "there were more notes than a recording keeps";
	record_batch_add(context->records,
			 &(struct batch_record){ BATCH_NOTE, .text = (char *)text, .level = level });
}

/* Forked workers may share their JIT's memory, while only the one that compiled a function announces it. */
static void share_claim(const struct process_state *state, const struct claim *claim)
{
	const struct mapping *own = process_mapping_at(state->target.process, claim->start);
	if (!own || !own->shared_with_forks)
		return;
	claim_filter_fetch_bytes(state->filter, claim);
	map_for_each(entry, &state->context->processes) {
		struct process_state *other = entry->pointer;
		const struct mapping *theirs = process_mapping_at(other->target.process, claim->start);
		if (other != state && theirs && theirs->shared_with_forks && theirs->inode == own->inode)
			claim_filter_add(other->filter, claim);
	}
}

static void on_claim(struct target *target, const struct claim *claim)
{
	if (claim->kind == CLAIM_CODE)
		share_claim(state_of(target), claim);
	claim_filter_add(state_of(target)->filter, claim);
}

static void on_note(struct target *target, enum note_level level, const char *text)
{
	process_context_note(state_of(target)->context, level, text);
}

static void on_mark(struct target *target, const struct marker *marker)
{
	process_state_add_marker(state_of(target), marker);
}

static void on_count(struct target *target, const char *counter, uint64_t amount)
{
	record_batch_add(state_of(target)->context->records,
			 &(struct batch_record){ BATCH_COUNT, .text = (char *)counter, .amount = amount });
}

static void offer_mapping(struct process_state *state, const struct mapping *mapping)
{
	for (size_t i = 0; i < state->runtimes.count; i++) {
		const struct runtime_ops *ops = runtime_table[i];
		struct runtime_slot *slot = &state->runtimes.items[i];
		if (slot->runtime && ops->mapped)
			ops->mapped(slot->runtime, mapping);
		if (slot->runtime || slot->failed || !ops->attach)
			continue;

		SCOPED(error) err = ops->attach(&state->target, mapping, &slot->runtime);
		slot->failed = err;
		if (err)
			process_context_note(state->context, NOTE_WARNING, err->message);
		if (ops->is_interpreter && (err || slot->runtime))
			capture_plan_mark_interpreter(state->target.capture_plan);
		if (slot->runtime)
			slot->runtime->ops = ops;
		if (slot->runtime && slot->runtime->stepper.step)
			unwinder_add_stepper(state->unwinder, &slot->runtime->stepper, i);
	}
	probes_arm_functions(state, mapping);
	state->polled_batch = 0;
}

struct process_state *process_state_create(struct process_context *context, pid_t pid,
					   const struct process_state *origin, bool forked, uint64_t time_ns)
{
	static const struct target_ops ops = {
		on_claim, on_note, on_mark, on_count, probes_are_wanted, probes_arm, probes_add_allocation
	};

	struct process_state *state = NEW(struct process_state);
	struct process *process = process_create(pid, context->live, origin ? origin->target.process : NULL);
	if (context->past)
		process_set_past(process, context->past, origin ? origin->target.process : NULL);
	state->context = context;
	state->number = ++context->last_number;
	map_insert(&context->processes, state->number)->pointer = state;
	state->name = xstrdup(origin ? origin->name : "");
	state->filter = claim_filter_create(state->number, process->memory,
					    forked && origin ? origin->filter : NULL, time_ns);
	struct capture_plan *plan =
		capture_plan_create(&context->capture_plans, pid, process->own_pid != pid,
				    forked && origin ? origin->target.capture_plan : NULL);
	state->target = (struct target){ process, context->options, claim_filter_code_map(state->filter),
					 &ops, plan };
	state->unwinder = unwinder_create(process, state->target.code_map);
	while (runtime_table[state->runtimes.count])
		vec_push(&state->runtimes, (struct runtime_slot){ 0 });

	if (origin && context->past && context->past->knows_wall)
		process->began_wall_ns =
			time_before(time_ns + context->past->wall_offset_ns, COPIED_TIME_SLACK_NS);
	else if (origin && !forked)
		process->began_wall_ns = origin->target.process->began_wall_ns;
	else if (context->live)
		process->began_wall_ns =
			proc_start_wall_ns(pid) ?: clock_wall_ns() - (clock_now_ns() - time_ns);
	process->attached = origin && origin->target.process->attached;
	if (origin && forked) {
		process_copy_mappings(process, origin->target.process);
		probes_inherit(state, origin, time_ns);
	}
	state->has_unoffered_mappings = process->mappings.count > 0;
	return state;
}

/* Most children exec at once, so those of a fork go to the runtimes only when the child needs them. */
static void offer_inherited_mappings(struct process_state *state)
{
	if (!state->has_unoffered_mappings)
		return;
	state->has_unoffered_mappings = false;
	vec_for_each(mapping, &state->target.process->mappings)
		offer_mapping(state, mapping);
}

static void offer_moved_text(void *state, const struct mapping *mapping)
{
	offer_mapping(state, mapping);
}

void process_state_poll(struct process_state *state, bool last)
{
	memory_forget(state->target.process->memory);
	if (!last)
		moved_text_restore(&state->context->images, state->target.process, offer_moved_text, state);
	vec_for_each(slot, &state->runtimes) {
		if (slot->runtime && slot->runtime->ops->poll)
			slot->runtime->ops->poll(slot->runtime, last);
	}
	if (!last)
		probes_follow_plan(state);
	claim_filter_flush(state->filter, state->context->all_claims, state->context->records);
}

void process_state_prepare(struct process_state *state, uint64_t batch)
{
	offer_inherited_mappings(state);
	if (state->polled_batch != batch)
		process_state_poll(state, false);
	state->polled_batch = batch;
}

void process_state_prune(struct process_state *state, uint64_t time_ns)
{
	struct target *target = &state->target;
	if (!target->needs_room) {
		claim_filter_prune(state->filter, time_ns);
		return;
	}
	target->needs_room = false;
	uint64_t forgotten_ns = claim_filter_make_room(state->filter, time_ns);
	if (!forgotten_ns)
		return;
	state->claims_from_ns = forgotten_ns;
	target_note(target, NOTE_WARNING,
		    "process %d announces more code than its share of the memory holds, so its older code is "
		    "unnamed; %s",
		    target->process->pid, read_budget_remedy(target));
}

void process_state_destroy(struct process_state *state, uint64_t wait_until_ns)
{
	state->target.wait_until_ns = wait_until_ns;
	process_state_poll(state, true);
	probes_release(state);
	vec_for_each(slot, &state->runtimes) {
		if (slot->runtime)
			slot->runtime->ops->detach(slot->runtime);
	}
	vec_free(&state->runtimes);
	map_remove(&state->context->processes, state->number);
	map_for_each(entry, &state->threads)
		((struct thread *)entry->pointer)->exited = true;
	process_state_forget_ended_threads(state);
	map_deinit(&state->threads);
	process_state_forget_virtual_threads(state);
	map_deinit(&state->native_locks.variables);
	cache_clear(&state->calls_named, &cache_of_costly_values);
	capture_plan_destroy(state->target.capture_plan);
	unwinder_destroy(state->unwinder);
	claim_filter_destroy(state->filter);
	process_destroy(state->target.process);
	free(state->name);
	free(state);
}

/*
 * The kernel reports a change of protection as a new mapping, and reports neighbours with it, so only
 * another kind of memory is sure to have replaced the code.
 */
static void end_replaced_code(struct process_state *state, const struct mapping *new, uint64_t time_ns)
{
	const struct process *process = state->target.process;
	for (size_t at = process_first_mapping_from(process, new->start); at < process->mappings.count;
	     at++) {
		const struct mapping *old = &process->mappings.items[at];
		uint64_t start = MAX(old->start, new->start), end = MIN(old->end, new->end);
		if (start >= end)
			return;
		if (old->kind == MAPPING_GENERATED &&
		    (new->kind != MAPPING_GENERATED || old->inode != new->inode))
			claim_filter_add(state->filter,
					 &(struct claim){ CLAIM_REMAPPED, .start = start, .size = end - start,
							  .since_ns = time_ns, .earliest_ns = time_ns });
	}
}

static void warn_if_memory_is_denied(struct process_state *state)
{
	if (memory_is_denied(state->target.process->memory))
		target_note(&state->target, NOTE_WARNING,
			    "cannot read the memory of process %d, so its generated code may be unnamed; "
			    "%s, or allow it with `sysctl kernel.yama.ptrace_scope=0`",
			    state->target.process->pid, PRIVILEGE_REMEDY("CAP_SYS_PTRACE"));
}

void process_state_map(struct process_state *state, const struct mmap_event *event, uint64_t time_ns)
{
	struct process *process = state->target.process;
	if (event->start + event->size <= event->start)
		return;
	offer_inherited_mappings(state);
	memory_forget(process->memory);
	struct mapping mapping = mapping_from_event(&state->context->images, process, event);
	if (mapping.kind == MAPPING_GENERATED)
		warn_if_memory_is_denied(state);
	end_replaced_code(state, &mapping, time_ns);
	process_map(process, &mapping);
	offer_mapping(state, process_mapping_at(process, mapping.start));
}

void process_state_begin_period(struct process_state *state)
{
	state->published = false;
	state->target.period++;
	map_for_each(entry, &state->threads)
		((struct thread *)entry->pointer)->published = false;
	process_state_forget_virtual_threads(state);
	cache_clear(&state->calls_named, &cache_of_costly_values);
	claim_filter_begin_period(state->filter);
}
