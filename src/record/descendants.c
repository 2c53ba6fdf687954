#include "record/descendants.h"

#include <unistd.h>

#include "base/map.h"

struct descendants {
	struct pid_list chosen;
	size_t passed_over;
};

static void descendants_deinit(struct descendants *descendants)
{
	vec_free(&descendants->chosen);
}

static bool is_chosen(pid_t pid, pid_t target, enum descendant_choice choice)
{
	return choice == DESCENDANTS_ALL || (choice == DESCENDANTS_ALIKE && proc_runs_same_file(pid, target));
}

/* @param parents By pid, with 0 for a target. @return The nearest target above @p pid, or 0. */
static pid_t target_above(const struct map *parents, pid_t pid)
{
	const struct map_entry *entry = map_find(parents, (uint32_t)pid);
	for (size_t steps = 0; entry && entry->value && steps < parents->count; steps++)
		entry = map_find(parents, entry->value);
	return entry && !entry->value && (pid_t)map_key(entry) != pid ? (pid_t)map_key(entry) : 0;
}

/* We may descend from a target ourselves, as from the shell that started us. */
static struct descendants find_descendants(const struct pid_list *targets, enum descendant_choice choice)
{
	AUTO_FREE struct pid_list pids = { 0 };
	CLEANUP(map_deinit) struct map parents = { 0 };
	proc_list_processes(&pids);
	vec_for_each(pid, &pids) {
		pid_t parent = *pid == getpid() ? 0 : proc_parent(*pid);
		if (parent)
			map_insert(&parents, (uint32_t)*pid)->value = (uint32_t)parent;
	}
	vec_for_each(target, targets)
		map_insert(&parents, (uint32_t)*target)->value = 0;

	struct descendants found = { 0 };
	vec_for_each(pid, &pids) {
		pid_t target = target_above(&parents, *pid);
		if (!target || !proc_is_running(*pid))
			continue;
		if (is_chosen(*pid, target, choice))
			vec_push(&found.chosen, *pid);
		else
			found.passed_over++;
	}
	return found;
}

struct pid_list descendants_list(const struct pid_list *targets, enum descendant_choice choice)
{
	return find_descendants(targets, choice).chosen;
}

size_t descendants_count_threads(const struct pid_list *targets, enum descendant_choice choice)
{
	CLEANUP(descendants_deinit) struct descendants found = find_descendants(targets, choice);
	size_t count = 0;
	vec_for_each(pid, &found.chosen)
		count += proc_count_threads(*pid);
	return count;
}

static void tell(struct event_sink *sink, size_t taken, size_t passed_over, enum descendant_choice choice)
{
	AUTO_BUFFER text = { 0 };
	buffer_printf(&text, "existing child processes: %zu attached, %zu left out", taken, passed_over);
	if (passed_over)
		buffer_puts(&text, choice == DESCENDANTS_ALIKE
					   ? " for running another program; --children takes all"
					   : " as --no-children asks");
	sink->note(sink, NOTE_INFO, buffer_text(&text));
}

void descendants_attach(const struct pid_list *targets, enum descendant_choice choice,
			struct sampler *sampler, struct event_sink *sink)
{
	CLEANUP(descendants_deinit) struct descendants found = find_descendants(targets, choice);
	SCOPED(error) first_refusal = NULL;
	size_t refused = 0;
	vec_for_each(pid, &found.chosen) {
		struct error *err = sampler->ops->attach(sampler, *pid);
		refused += err != NULL;
		first_refusal = error_first(first_refusal, err);
	}
	if (found.chosen.count || found.passed_over)
		tell(sink, found.chosen.count - refused, found.passed_over, choice);
	if (!refused)
		return;
	AUTO_FREE char *text = xasprintf("%zu child process%s could not be attached: %s", refused,
					 refused == 1 ? "" : "es", first_refusal->message);
	sink->note(sink, NOTE_WARNING, text);
}
