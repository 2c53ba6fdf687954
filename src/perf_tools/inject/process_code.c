#include "perf_tools/inject/process_code.h"

#include "base/clock.h"

static void process_code_destroy(struct process_code *owner)
{
	mmap_plan_destroy(owner->plan);
	code_list_deinit(&owner->new_code);
	map_deinit(&owner->first_sampled);
	map_deinit(&owner->checked);
	free(owner);
}

void process_codes_deinit(struct process_codes *processes)
{
	map_for_each(entry, &processes->by_number)
		process_code_destroy(entry->pointer);
	map_deinit(&processes->by_number);
	map_deinit(&processes->current_by_pid);
}

static void inherit(struct process_code *child, const struct process *process, uint64_t time_ns)
{
	vec_for_each(mapping, &process->mappings) {
		if (mapping->kind != MAPPING_GENERATED)
			continue;
		child->may_inherit_code = true;
		mmap_plan_add_mapping(child->plan, time_ns, mapping->start, mapping->end - mapping->start,
				      MAPPED_INHERITED);
	}
}

void process_codes_note_change(struct process_codes *processes, const struct event *event)
{
	const struct process_state *state = converter_process(processes->converter, event->pid);
	if (!state || map_find(&processes->by_number, state->number))
		return;

	struct process_code *owner = NEW(struct process_code);
	*owner = (struct process_code){ event->pid, state->number, UINT64_MAX,
					mmap_plan_create(event->time_ns) };
	if (event->kind == EVENT_FORK)
		inherit(owner, state->target.process, event->time_ns);

	struct map_entry *current = map_insert(&processes->current_by_pid, (uint32_t)event->pid);
	if (current->pointer)
		((struct process_code *)current->pointer)->end_ns = time_before(event->time_ns, 1);
	current->pointer = owner;
	map_insert(&processes->by_number, state->number)->pointer = owner;
}

struct address_range process_codes_new_part(const struct process_codes *processes, const struct event *event)
{
	const struct process_state *state = converter_process(processes->converter, event->pid);
	return state ? patch_new_part(state->target.process, &event->mmap)
		     : (struct address_range){ event->mmap.start, event->mmap.size };
}

void process_codes_note_mapping(struct process_codes *processes, const struct event *event,
				struct address_range part, bool executable)
{
	const struct process_state *state = converter_process(processes->converter, event->pid);
	struct process_code *owner = state ? map_get(&processes->by_number, state->number) : NULL;
	if (!owner)
		return;
	const struct mapping *mapping =
		executable ? process_mapping_at(state->target.process, part.start) : NULL;
	enum mapped_as mapped_as = !mapping				? MAPPED_UNKNOWN
				   : mapping->kind == MAPPING_GENERATED ? MAPPED_GENERATED
									: MAPPED_FILE;
	mmap_plan_add_mapping(owner->plan, event->time_ns, part.start, part.size, mapped_as);
}

void process_codes_note_sample(struct process_codes *processes, const struct process_state *state,
			       const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	struct process_code *owner = map_get(&processes->by_number, state->number);
	if (!owner || (owner->ran_generated_code && !processes->await_names))
		return;
	uint64_t pc = sample->user_depth ? sample->user_chain[0] : sample->regs.value[REG_PC];
	const struct mapping *mapping = process_mapping_at(state->target.process, pc);
	if (!mapping || mapping->kind != MAPPING_GENERATED)
		return;

	owner->ran_generated_code = true;
	if (processes->await_names && !map_find(&owner->checked, pc)) {
		struct map_entry *first = map_insert(&owner->first_sampled, pc);
		first->value = first->value ?: event->time_ns;
	}
}

void process_codes_add_claim(struct process_codes *processes, uint32_t number, const struct claim *claim)
{
	struct process_code *owner = map_get(&processes->by_number, number);
	if (!owner)
		return;
	mmap_plan_add_claim(owner->plan, claim);
	if (claim->code) {
		owner->has_own_code = true;
		vec_push(&owner->new_code, code_hold(claim->code));
	}
}

bool process_codes_have_new_code(const struct process_codes *processes)
{
	map_for_each(entry, &processes->by_number) {
		if (((const struct process_code *)entry->pointer)->new_code.count)
			return true;
	}
	return false;
}

bool process_codes_lack_names(const struct process_codes *processes)
{
	map_for_each(entry, &processes->by_number) {
		const struct process_code *owner = entry->pointer;
		map_for_each(sampled, &owner->first_sampled) {
			if (owner->has_own_code &&
			    !mmap_plan_names(owner->plan, map_key(sampled), sampled->value))
				return true;
		}
	}
	return false;
}

void process_codes_end_batch(struct process_codes *processes)
{
	AUTO_VEC(struct process_code *) gone = { 0 };
	map_for_each(entry, &processes->by_number) {
		struct process_code *owner = entry->pointer;
		map_for_each(sampled, &owner->first_sampled)
			map_insert(&owner->checked, map_key(sampled));
		map_deinit(&owner->first_sampled);
		if (owner->new_code.count)
			mmap_plan_forget_past(owner->plan);
		code_list_deinit(&owner->new_code);

		const struct process_state *state = converter_process(processes->converter, owner->pid);
		if (!state || state->number != owner->number)
			vec_push(&gone, owner);
	}
	vec_for_each(owner, &gone) {
		map_remove(&processes->by_number, (*owner)->number);
		if ((*owner)->end_ns == UINT64_MAX)
			map_remove(&processes->current_by_pid, (uint32_t)(*owner)->pid);
		process_code_destroy(*owner);
	}
}
