#include "runtime/common/read_budget.h"

#include "base/clock.h"

struct allowance {
	uint64_t burst_ns; // CPU time that may be spent at a stretch.
	unsigned time_part; // In the long run, one part in this many.
	size_t max_bytes;
};

static const struct allowance among_strangers = { 50 * NS_PER_MS, 5, (size_t)256 << 20 };
static const struct allowance when_chosen = { 10 * NS_PER_S, 2, (size_t)4 << 30 };

static void set_behind(struct read_budget *budget, bool behind)
{
	if (behind != budget->behind)
		budget->target->files_behind += behind ? 1 : -1;
	budget->behind = behind;
}

const char *read_budget_remedy(const struct target *target)
{
	return target->options->shared_host ? "record it alone, with -p"
					    : "check its map or dump with `jitsight inspect`";
}

bool read_budget_allows(struct read_budget *budget)
{
	struct target *target = budget->target;
	if (!target->process->live)
		return true;
	const struct allowance *allowance = target->options->shared_host ? &among_strangers : &when_chosen;
	uint64_t now_ns = clock_now_ns();
	bool is_overdue = budget->busy_since_cpu_ns && runtime_is_overdue(target->options);
	if (budget->busy_since_cpu_ns) {
		uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - budget->busy_since_cpu_ns;
		budget->paid_at_ns =
			MAX(budget->paid_at_ns, now_ns - used_ns) + used_ns * allowance->time_part;
		budget->busy_since_cpu_ns = 0;
	}

	bool has_time = budget->paid_at_ns <= now_ns + allowance->burst_ns * (allowance->time_part - 1);
	target->needs_room |= code_map_bytes(target->code_map) > allowance->max_bytes;
	if (has_time && !target->needs_room && !is_overdue)
		return true;
	if (!has_time)
		target_note(target, NOTE_WARNING,
			    "process %d announces code faster than its share of the time allows, so that "
			    "code is unnamed meanwhile; %s",
			    target->process->pid, read_budget_remedy(target));
	else if (is_overdue)
		target_note(target, NOTE_WARNING,
			    "the recording ended before all that process %d announced was read, so some code "
			    "may be unnamed; record for longer",
			    target->process->pid);
	set_behind(budget, true);
	return false;
}

void read_budget_note_read(struct read_budget *budget, bool got_some)
{
	if (got_some)
		budget->busy_since_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	else
		set_behind(budget, false);
}
