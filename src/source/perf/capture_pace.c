#include "source/perf/capture_pace.h"

#include <stdlib.h>

#include "base/clock.h"

/* A thread may be held this long for each sample, however high the rate. */
#define ALWAYS_AFFORDABLE_NS (NS_PER_MS / CAPTURE_TIME_SHARE)

/* Samples left out before a thread ends get no weight, so a gap is at most this part of its life so far. */
enum { GAPS_PER_LIFE = 16 };

enum { COST_SMOOTHING = 16, MAX_COST_JUMP = 16, MAX_THREADS = 1 << 12, MAX_MISSES_LEFT_OUT = 8 };

struct budget {
	uint64_t cost_ns; // Of a capture, smoothed.
	uint64_t owed_ns; // Before the next one.
	uint64_t samples;
};

struct left_out {
	uint64_t weight;
	uint32_t samples, misses;
};

static void forget_threads(struct map *by_tid)
{
	map_for_each(entry, by_tid)
		free(entry->pointer);
	map_deinit(by_tid);
}

/* All zeroes at first. */
static void *state_of(struct map *by_tid, uint64_t key, size_t size)
{
	if (by_tid->count > MAX_THREADS)
		forget_threads(by_tid);
	struct map_entry *entry = map_insert(by_tid, key);
	return entry->pointer = entry->pointer ?: xcalloc(1, size);
}

static uint64_t earned_per_sample(const struct capture_budgets *budgets)
{
	return MAX(budgets->period_ns / CAPTURE_TIME_SHARE, ALWAYS_AFFORDABLE_NS);
}

bool capture_budgets_earn(struct capture_budgets *budgets, pid_t tid)
{
	struct budget *budget = state_of(&budgets->by_tid, (uint32_t)tid, sizeof(*budget));
	budget->samples++;
	budget->owed_ns -= MIN(budget->owed_ns, earned_per_sample(budgets));
	return budget->owed_ns == 0;
}

void capture_budgets_spend(struct capture_budgets *budgets, pid_t tid, uint64_t cost_ns)
{
	struct budget *budget = state_of(&budgets->by_tid, (uint32_t)tid, sizeof(*budget));

	// One stall of the machine must not thin out the samples of the next seconds.
	cost_ns = MIN(cost_ns, MAX_COST_JUMP * MAX(budget->cost_ns, ALWAYS_AFFORDABLE_NS));
	budget->cost_ns = (budget->cost_ns * (COST_SMOOTHING - 1) + cost_ns) / COST_SMOOTHING;

	// Gaps that were all alike would keep step with a loop, such as a server's requests.
	uint64_t excess_ns = budget->cost_ns - MIN(budget->cost_ns, earned_per_sample(budgets));
	uint64_t owed_ns =
		budget->cost_ns - excess_ns / 2 + (uint64_t)nrand48(budgets->random) % (excess_ns + 1);
	budget->owed_ns = MIN(owed_ns, earned_per_sample(budgets) * (1 + budget->samples / GAPS_PER_LIFE));
}

void capture_budgets_deinit(struct capture_budgets *budgets)
{
	forget_threads(&budgets->by_tid);
}

/*
 * Slow captures often fail, since an idle CPU takes over a thread that has been held for 0.5 ms. Where
 * samples must go anyway, those go too. So do delayed ones, which bias no share. A run of either is marked.
 */
bool left_out_samples_pass(struct left_out_samples *waiting, struct event *event, enum capture_chance chance)
{
	struct sample_event *sample = &event->sample;
	uint32_t source = sample->hit.breakpoint ? ~sample->hit.breakpoint : sample->stream;
	struct left_out *left_out =
		state_of(&waiting->by_tid, map_pair(source, (uint32_t)event->tid), sizeof(*left_out));
	bool may_go = chance == CAPTURE_DELAYED || (sample->capture_missed && left_out->samples);
	if (chance == CAPTURE_UNAFFORDABLE || (may_go && left_out->misses++ < MAX_MISSES_LEFT_OUT)) {
		left_out->weight += sample->weight;
		left_out->samples++;
		return false;
	}
	sample->weight += left_out->weight;
	sample->left_out = left_out->samples;
	*left_out = (struct left_out){ 0 };
	return true;
}

void left_out_samples_deinit(struct left_out_samples *waiting)
{
	forget_threads(&waiting->by_tid);
}
