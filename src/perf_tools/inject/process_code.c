#include "perf_tools/inject/process_code.h"

#include "base/clock.h"

static void subject_destroy(struct subject *subject)
{
	plan_destroy(subject->plan);
	code_list_deinit(&subject->new_code);
	map_deinit(&subject->first_sampled);
	map_deinit(&subject->checked);
	free(subject);
}

void subjects_deinit(struct subjects *subjects)
{
	map_for_each(entry, &subjects->by_number)
		subject_destroy(entry->pointer);
	map_deinit(&subjects->by_number);
	map_deinit(&subjects->current_by_pid);
}

static void inherit(struct subject *child, const struct process *process, uint64_t time_ns)
{
	vec_for_each(mapping, &process->mappings) {
		if (mapping->kind != MAPPING_GENERATED)
			continue;
		child->may_inherit_code = true;
		plan_add_mapping(child->plan, time_ns, mapping->start, mapping->end - mapping->start,
				 GROUND_INHERITED);
	}
}

void subjects_note_change(struct subjects *subjects, const struct event *event)
{
	const struct space *space = tracker_space(subjects->tracker, event->pid);
	if (!space || map_find(&subjects->by_number, space->number))
		return;

	struct subject *subject = NEW(struct subject);
	*subject = (struct subject){ event->pid, space->number, UINT64_MAX, plan_create(event->time_ns) };
	if (event->kind == EVENT_FORK)
		inherit(subject, space->target.process, event->time_ns);

	struct map_entry *current = map_insert(&subjects->current_by_pid, (uint32_t)event->pid);
	if (current->pointer)
		((struct subject *)current->pointer)->end_ns = time_before(event->time_ns, 1);
	current->pointer = subject;
	map_insert(&subjects->by_number, space->number)->pointer = subject;
}

struct address_range subjects_new_part(const struct subjects *subjects, const struct event *event)
{
	const struct space *space = tracker_space(subjects->tracker, event->pid);
	return space ? amend_new_part(space->target.process, &event->mmap)
		     : (struct address_range){ event->mmap.start, event->mmap.size };
}

void subjects_note_mapping(struct subjects *subjects, const struct event *event, struct address_range part,
			   bool executable)
{
	const struct space *space = tracker_space(subjects->tracker, event->pid);
	struct subject *subject = space ? map_get(&subjects->by_number, space->number) : NULL;
	if (!subject)
		return;
	const struct mapping *mapping =
		executable ? process_mapping_at(space->target.process, part.start) : NULL;
	enum ground ground = !mapping				  ? GROUND_UNKNOWN
			     : mapping->kind == MAPPING_GENERATED ? GROUND_GENERATED
								  : GROUND_FILE;
	plan_add_mapping(subject->plan, event->time_ns, part.start, part.size, ground);
}

void subjects_note_sample(struct subjects *subjects, const struct space *space, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	struct subject *subject = map_get(&subjects->by_number, space->number);
	if (!subject || (subject->ran_generated_code && !subjects->await_names))
		return;
	uint64_t pc = sample->user_depth ? sample->user_chain[0] : sample->regs.value[REG_PC];
	const struct mapping *mapping = process_mapping_at(space->target.process, pc);
	if (!mapping || mapping->kind != MAPPING_GENERATED)
		return;

	subject->ran_generated_code = true;
	if (subjects->await_names && !map_find(&subject->checked, pc)) {
		struct map_entry *first = map_insert(&subject->first_sampled, pc);
		first->value = first->value ?: event->time_ns;
	}
}

void subjects_add_claim(struct subjects *subjects, uint32_t number, const struct claim *claim)
{
	struct subject *subject = map_get(&subjects->by_number, number);
	if (!subject)
		return;
	plan_add_claim(subject->plan, claim);
	if (claim->code) {
		subject->has_own_code = true;
		vec_push(&subject->new_code, code_hold(claim->code));
	}
}

bool subjects_have_new_code(const struct subjects *subjects)
{
	map_for_each(entry, &subjects->by_number) {
		if (((const struct subject *)entry->pointer)->new_code.count)
			return true;
	}
	return false;
}

bool subjects_lack_names(const struct subjects *subjects)
{
	map_for_each(entry, &subjects->by_number) {
		const struct subject *subject = entry->pointer;
		map_for_each(sampled, &subject->first_sampled) {
			if (subject->has_own_code &&
			    !plan_names(subject->plan, map_key(sampled), sampled->value))
				return true;
		}
	}
	return false;
}

void subjects_end_batch(struct subjects *subjects)
{
	AUTO_VEC(struct subject *) gone = { 0 };
	map_for_each(entry, &subjects->by_number) {
		struct subject *subject = entry->pointer;
		map_for_each(sampled, &subject->first_sampled)
			map_insert(&subject->checked, map_key(sampled));
		map_deinit(&subject->first_sampled);
		if (subject->new_code.count)
			plan_forget_past(subject->plan);
		code_list_deinit(&subject->new_code);

		const struct space *space = tracker_space(subjects->tracker, subject->pid);
		if (!space || space->number != subject->number)
			vec_push(&gone, subject);
	}
	vec_for_each(subject, &gone) {
		map_remove(&subjects->by_number, (*subject)->number);
		if ((*subject)->end_ns == UINT64_MAX)
			map_remove(&subjects->current_by_pid, (uint32_t)(*subject)->pid);
		subject_destroy(*subject);
	}
}
