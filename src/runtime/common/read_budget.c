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

bool read_budget_allows(struct read_budget *budget)
{
	struct target *target = budget->target;
	if (!target->process->live)
		return true;
	const struct allowance *allowance = target->options->shared_host ? &among_strangers : &when_chosen;
	uint64_t now_ns = clock_now_ns();
	if (budget->busy_since_cpu_ns) {
		uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - budget->busy_since_cpu_ns;
		budget->paid_at_ns =
			MAX(budget->paid_at_ns, now_ns - used_ns) + used_ns * allowance->time_part;
		budget->busy_since_cpu_ns = 0;
	}

	bool has_time = budget->paid_at_ns <= now_ns + allowance->burst_ns * (allowance->time_part - 1);
	bool has_room = code_map_bytes(target->code_map) <= allowance->max_bytes;
	if (has_time && has_room)
		return true;
	target_note(target, NOTE_WARNING,
		    "process %d announces %s, so its samples count as lost meanwhile; %s",
		    target->process->pid,
		    has_room ? "code faster than its share of the time allows"
			     : "more code than its share of the memory holds",
		    target->options->shared_host ? "record it alone, with -p"
						 : "check its map or dump with `jitsight inspect`");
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
