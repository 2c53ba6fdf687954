/* Locks that threads wait for. */
#include "profile/findings/analysis.h"
#include "profile/findings/ranking.h"

static const double LEAST_SHARE = 0.1;

/* How many threads must be waiting on average: for each one that works, and at most. */
static const double LEAST_WAITERS_PER_THREAD = 0.03, ENOUGH_WAITERS = 0.5;
static const double MANY_WAITERS_PER_THREAD = 0.25;

enum { FEW_THREADS = 4 }; // They can hardly crowd a machine.

#define HOLD_BRIEFLY "Hold the lock for less time: move I/O, sleeps and long computations out of it."

static const char *advice_for_lock(const char *lock, enum runtime_family runtime)
{
	if (runtime == RUNTIME_PYTHON && strcmp(lock, "GIL") == 0)
		return "Only one thread runs Python at a time. Use processes for work that needs a CPU, a "
		       "library that releases the GIL, or a free-threaded build of Python.";
	if (runtime == RUNTIME_RUBY && strcmp(lock, "GVL") == 0)
		return "Only one thread runs Ruby at a time. Use processes or Ractors for work that needs a "
		       "CPU, or fewer threads.";
	if (runtime == RUNTIME_HOTSPOT)
		return HOLD_BRIEFLY " Or split it by key, or use a class that needs none, such as "
				    "ConcurrentHashMap or LongAdder.";
	return HOLD_BRIEFLY " Or split it, or give each thread its own data.";
}

/* Locks with no name are told apart by the line that waits. */
static uint64_t lock_key(const struct analysis *analysis, const struct profile_sample *sample,
			 struct intern_table *ids)
{
	const char *lock = profile_sample_label(analysis->profile, sample, LABEL_LOCK);
	uint64_t key[] = { (uintptr_t)lock, *lock ? 0 : frame_key(site_at(&analysis->own, sample->stack)) };
	return intern(ids, key, sizeof(key), NULL);
}

/* The waits for the locks of one class. */
struct waits {
	const char *lock;
	enum runtime_family runtime;
	struct ranking lines, holders, threads;
};

static void waits_deinit(struct waits *waits)
{
	ranking_deinit(&waits->lines);
	ranking_deinit(&waits->holders);
	ranking_deinit(&waits->threads);
}

static void add_wait(const struct analysis *analysis, const struct profile_sample *sample,
		     struct waits *waits)
{
	const struct profile *profile = analysis->profile;
	struct profile_frame own = site_at(&analysis->own, sample->stack);
	double ns = (double)sample->weight;
	waits->lock = profile_sample_label(profile, sample, LABEL_LOCK);
	waits->runtime = analysis->processes[profile->threads.items[sample->thread].process].runtime;
	ranking_add(&waits->lines, frame_key(own), ns);
	ranking_add(&waits->threads, (uint32_t)profile->threads.items[sample->thread].tid, ns);
	ranking_add_text(&waits->holders, profile_sample_label(profile, sample, LABEL_HOLDER), ns);
}

static struct finding *add_lock(struct analysis *analysis, struct waits *waits)
{
	double ns = waits->lines.total;
	size_t threads = waits->threads.entries.count;
	struct finding *finding =
		analysis_add(analysis, FINDING_LOCK, frame_of_key(waits->lines.entries.items[0].key), ns);
	finding->reason = waits->lock;
	finding->summary =
		analysis_text(analysis, "%s for %s%s", threads == 1 ? "A thread waits" : "Threads wait",
			      *waits->lock ? "the lock " : "a lock", waits->lock);
	finding_add_evidence(finding, "%zu thread%s waited for %s in all, during %s.", threads,
			     threads == 1 ? "" : "s", time_text(ns).text, time_text(analysis->span_ns).text);
	const char *holder = ranking_top_text(&waits->holders);
	if (*holder)
		finding_add_evidence(finding, "The thread \"%s\" held it for %.0f%% of that time.", holder,
				     percent_of(waits->holders.entries.items[0].amount, ns));
	vec_for_each(line, &waits->lines.entries) {
		if (percent_of(line->amount, ns) >= 1)
			finding_add_place(finding, frame_of_key(line->key), "waited %s",
					  time_text(line->amount).text);
	}
	finding->advice = advice_for_lock(waits->lock, waits->runtime);
	return finding;
}

/* Those that were seen to run the program, and at least one. */
static size_t count_working_threads(const struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	CLEANUP(map_deinit) struct map working = { 0 };
	samples_for_each(sample, &profile->samples) {
		if (profile->streams.items[sample->stream].kind == STREAM_CPU &&
		    !analysis->traits[sample->stack].work)
			map_insert(&working, (uint32_t)profile->threads.items[sample->thread].tid);
	}
	return MAX(working.count, 1);
}

/*
 * On a crowded machine any lock has waits, when its holder loses the CPU, and the waiters would only have
 * queued for one. In a program that is mostly idle, a few short waits are a large share. Neither is
 * contention.
 */
static bool is_contention(const struct analysis *analysis, double ns, size_t threads)
{
	return analysis_matters(analysis, ns, LEAST_SHARE) &&
	       ns >= LEAST_SHARE * (analysis->cpu_ns + analysis->lock_ns + analysis->queueing_ns) &&
	       ns >= MIN(LEAST_WAITERS_PER_THREAD * (double)threads, ENOUGH_WAITERS) * analysis->span_ns;
}

static void judge_waits(struct analysis *analysis, struct waits *waits, size_t threads)
{
	ranking_sort(&waits->lines);
	uint32_t function = frame_of_key(waits->lines.entries.items[0].key).function;
	double part = waits->lines.total / ((double)threads * analysis->span_ns);
	bool few_wait = part < MANY_WAITERS_PER_THREAD;
	// With no line of the user's, it is a thread pool's own.
	if (few_wait && is_in_language_library(&analysis->profile->functions.items[function]))
		return;
	struct finding *finding = add_lock(analysis, waits);
	if (few_wait && threads > FEW_THREADS && !events_find(&analysis->events, "off-cpu"))
		finding_add_evidence(finding,
				     "That is only %.0f%% of the time of the %zu threads that ran. If the "
				     "others keep all CPUs busy, a fix gains little; -e off-cpu would tell.",
				     100 * part, threads);
}

void find_contention(struct analysis *analysis)
{
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	AUTO_RANKING locks = { 0 };
	samples_for_each(sample, &analysis->profile->samples) {
		if (analysis_is_lock_wait(analysis, sample))
			ranking_add(&locks, lock_key(analysis, sample, &ids), (double)sample->weight);
	}
	size_t threads = count_working_threads(analysis);
	vec_for_each(lock, &locks.entries) {
		if (!is_contention(analysis, lock->amount, threads))
			continue;
		CLEANUP(waits_deinit) struct waits waits = { 0 };
		samples_for_each(sample, &analysis->profile->samples) {
			if (analysis_is_lock_wait(analysis, sample) &&
			    lock_key(analysis, sample, &ids) == lock->key)
				add_wait(analysis, sample, &waits);
		}
		judge_waits(analysis, &waits, threads);
	}
}
