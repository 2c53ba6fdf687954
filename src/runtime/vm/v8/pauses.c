#include "runtime/vm/v8/pauses.h"

#include <inttypes.h>

#include "runtime/vm/v8/gc_log.h"

enum { MAX_ISOLATES = 256 };

/* Short young pauses can come by the thousand each second. Only so many get a marker of their own. */
#define SHORT_PAUSE_NS NS_PER_MS
#define MARKER_INTERVAL_NS (5 * NS_PER_MS)
#define MARKER_BURST_NS (10 * NS_PER_S)

#define IDLE_NS (200 * NS_PER_MS) // An isolate without samples for so long is read only for the sums.
#define SUM_INTERVAL_NS (50 * NS_PER_MS)
#define MIN_SUM_NS (50 * NS_PER_US) // Less may be only the rounding of the log.

/* The index of each in what follows. */
enum generation { YOUNG, FULL, GENERATIONS };

struct pause_totals {
	uint32_t count; // It includes a pause that is under way,
	uint64_t ns; // and this does not.
};

struct v8_collector {
	uint64_t isolate;
	pid_t tid;
	uint64_t ran_ns;
	struct v8_gc_log log;
	uint64_t born_ns; // What the log's times count from: the earliest that the reads have allowed.
	uint64_t free_ns; // When its last marker ended.

	struct pause_totals read[GENERATIONS], marked[GENERATIONS];
	struct pause_totals overdue[GENERATIONS]; // Their difference,
	uint64_t summed_ns; // at this time.
	char names[GENERATIONS][sizeof((struct v8_gc_line){ 0 }.collector)];
};

static uint64_t tracer_of(const struct v8_pauses *pauses, uint64_t heap)
{
	struct memory *memory = pauses->heap->memory;
	uint64_t tracer = memory_u64(memory, heap + pauses->heap->layout.heap_tracer);
	return memory_u64(memory, tracer) == heap ? tracer : 0;
}

/* The heap is a member of the isolate. It points back at that, and its tracer points back at it. */
void v8_pauses_find_heap(struct v8_pauses *pauses, const struct v8_isolate *isolate)
{
	size_t back = (size_t)pauses->heap->layout.heap_isolate / V8_WORD;
	for (size_t i = 1; i + back < V8_ISOLATE_WORDS && !pauses->heap_offset; i++) {
		if (isolate->words[i + back] == isolate->remote_addr &&
		    tracer_of(pauses, isolate->remote_addr + i * V8_WORD))
			pauses->heap_offset = i * V8_WORD;
	}
}

static uint64_t heap_of(const struct v8_pauses *pauses, const struct v8_collector *collector)
{
	return collector->isolate + pauses->heap_offset;
}

static bool read_totals(const struct v8_pauses *pauses, const struct v8_collector *collector,
			struct pause_totals totals_out[GENERATIONS])
{
	const struct v8_layout *layout = &pauses->heap->layout;
	struct {
		uint32_t full, all;
	} counts;
	struct {
		uint64_t full, incremental, young;
	} us;
	uint64_t heap = heap_of(pauses, collector);
	if (!memory_read_uncached(pauses->heap->memory, heap + layout->heap_gc_counts, &counts,
				  sizeof(counts)) ||
	    !memory_read_uncached(pauses->heap->memory, heap + layout->heap_gc_times, &us, sizeof(us)))
		return false;
	totals_out[YOUNG] = (struct pause_totals){ counts.all - counts.full, us.young * NS_PER_US };
	totals_out[FULL] = (struct pause_totals){ counts.full, us.full * NS_PER_US };
	return true;
}

static size_t read_log(const struct v8_pauses *pauses, struct v8_collector *collector,
		       struct v8_gc_line lines_out[V8_GC_LOG_MAX_LINES])
{
	const struct v8_layout *layout = &pauses->heap->layout;
	struct {
		char text[V8_GC_LOG_SIZE];
		uint8_t flags[V8_WORD];
		uint64_t end;
	} ring;
	if (!memory_read_uncached(pauses->heap->memory, heap_of(pauses, collector) + layout->heap_gc_log,
				  &ring, sizeof(ring)) ||
	    ring.end > V8_GC_LOG_SIZE)
		return 0;

	// Until it is full, the rest may be the log of a worker that had this memory before.
	if (!ring.flags[layout->heap_gc_log_full % V8_WORD])
		memset(ring.text + ring.end, 0, V8_GC_LOG_SIZE - ring.end);
	size_t count = v8_gc_log_read(&collector->log, ring.text, ring.end, lines_out);
	if (count)
		collector->born_ns = MIN(collector->born_ns, time_before(memory_now_ns(pauses->heap->memory),
									 collector->log.uptime_ns));
	return count;
}

static void disturb(struct v8_pauses *pauses)
{
	pauses->disturbed_ns = memory_now_ns(pauses->heap->memory);
}

void v8_pauses_watch(struct v8_pauses *pauses, uint64_t isolate, pid_t tid)
{
	uint64_t now_ns = memory_now_ns(pauses->heap->memory);
	vec_for_each(known, &pauses->collectors) {
		if ((*known)->isolate == isolate) {
			(*known)->tid = tid ?: (*known)->tid;
			if (now_ns >= (*known)->ran_ns + IDLE_NS)
				disturb(pauses);
			(*known)->ran_ns = now_ns;
			return;
		}
	}
	disturb(pauses);
	if (!pauses->heap_offset || pauses->collectors.count == MAX_ISOLATES)
		return;

	struct v8_collector collector = { isolate, tid, .ran_ns = now_ns, .born_ns = now_ns,
					  .summed_ns = now_ns };
	if (pauses->has_past) {
		struct v8_gc_line old[V8_GC_LOG_MAX_LINES];
		read_log(pauses, &collector, old);
		read_totals(pauses, &collector, collector.marked);
		memcpy(collector.read, collector.marked, sizeof(collector.read));
		collector.free_ns = now_ns;
	}
	vec_push(&pauses->collectors, xmemdup(&collector, sizeof(collector)));
}

/* V8 cuts its longest lines, those of incremental collections. Its tracer still has the last two cycles. */
static const char *find_cut_reason(const struct v8_pauses *pauses, const struct v8_collector *collector)
{
	// Those that can end such a cycle. V8 keeps the numbers, since it logs them.
	static const char *const reasons[] = {
		[1] = "allocation failure",
		[7] = "external memory pressure",
		[8] = "finalize incremental marking via stack guard",
		[9] = "finalize incremental marking via task",
		[14] = "low memory notification",
		[16] = "memory pressure",
		[21] = "testing",
		[22] = "external finalize",
		[25] = "background allocation failure",
	};
	enum { INCREMENTAL_FULL = 2, MARKING = 1 };
	uint64_t tracer = tracer_of(pauses, heap_of(pauses, collector));
	for (uint64_t i = 0; tracer && i < 2; i++) {
		struct {
			uint32_t type, state, reason;
		} cycle;
		if (memory_read_uncached(pauses->heap->memory,
					 tracer + V8_WORD + i * pauses->heap->layout.tracer_event_size,
					 &cycle, sizeof(cycle)) &&
		    cycle.type == INCREMENTAL_FULL && cycle.state != MARKING)
			return cycle.reason < ARRAY_SIZE(reasons) ? reasons[cycle.reason] : NULL;
	}
	return NULL;
}

/* The times of the log are coarse, so a single pause is kept from overlapping the one before. */
static void mark(struct v8_pauses *pauses, struct v8_collector *collector, enum generation generation,
		 struct pause_totals pause, uint64_t end_ns, const char *reason)
{
	AUTO_FREE char *count = pause.count > 1 ? xasprintf("%" PRIu32, pause.count) : NULL;
	AUTO_FREE struct labels labels = { 0 };
	if (reason)
		vec_push(&labels, (struct label){ LABEL_REASON, reason });
	if (*collector->names[generation])
		vec_push(&labels, (struct label){ LABEL_COLLECTOR, collector->names[generation] });
	if (count)
		vec_push(&labels, (struct label){ LABEL_COUNT, count });

	uint64_t start_ns = time_before(end_ns, pause.ns);
	if (!count) {
		start_ns = MAX(start_ns, collector->free_ns);
		collector->free_ns = start_ns + pause.ns;
	}
	target_mark(pauses->target,
		    &(struct marker){ MARKER_GC, start_ns, pause.ns, collector->tid, labels });
	collector->marked[generation].count += pause.count;
	collector->marked[generation].ns += pause.ns;
}

static bool take_allowance(struct v8_pauses *pauses, uint64_t now_ns)
{
	uint64_t spent_ns = MAX(pauses->allowance_ns, time_before(now_ns, MARKER_BURST_NS));
	if (spent_ns > now_ns)
		return false;
	pauses->allowance_ns = spent_ns + MARKER_INTERVAL_NS;
	return true;
}

static void mark_logged(struct v8_pauses *pauses, struct v8_collector *collector, uint64_t now_ns)
{
	struct v8_gc_line lines[V8_GC_LOG_MAX_LINES];
	size_t count = read_log(pauses, collector, lines);
	pauses->crowded_reads = count > 1 ? pauses->crowded_reads + 1 : 0;
	for (const struct v8_gc_line *line = lines; line < lines + count; line++) {
		enum generation generation = line->is_full ? FULL : YOUNG;
		memcpy(collector->names[generation], line->collector, sizeof(line->collector));
		if (!line->is_full && line->duration_ns < SHORT_PAUSE_NS && !take_allowance(pauses, now_ns))
			continue;
		const char *reason = *line->reason   ? line->reason
				     : line->is_full ? find_cut_reason(pauses, collector)
						     : NULL;
		mark(pauses, collector, generation, (struct pause_totals){ 1, line->duration_ns },
		     collector->born_ns + line->uptime_ns, reason);
	}
}

static struct pause_totals unmarked(const struct v8_collector *collector, enum generation generation)
{
	struct pause_totals read = collector->read[generation], marked = collector->marked[generation];
	return (struct pause_totals){ (uint32_t)MAX((int32_t)(read.count - marked.count), 0),
				      time_before(read.ns, marked.ns) };
}

/* V8 counts a pause before it logs it, so only what was unmarked the last time too has been missed. */
static void mark_missed(struct v8_pauses *pauses, struct v8_collector *collector, uint64_t now_ns)
{
	for (enum generation generation = 0; generation < GENERATIONS; generation++) {
		struct pause_totals now = unmarked(collector, generation),
				    *then = &collector->overdue[generation];
		struct pause_totals missed = { MIN(now.count, then->count), MIN(now.ns, then->ns) };
		if (!now.count)
			collector->marked[generation].ns = collector->read[generation].ns;
		else if (missed.count && missed.ns >= MIN_SUM_NS)
			mark(pauses, collector, generation, missed, collector->summed_ns, NULL);
		*then = unmarked(collector, generation);
	}
	collector->summed_ns = now_ns;
}

/* What fails this is the memory of a worker that has ended, or a new one in its place. */
static bool can_follow(const struct pause_totals old[GENERATIONS], const struct pause_totals now[GENERATIONS],
		       uint64_t now_ns)
{
	// A full collection is counted among all a moment before it is counted as full.
	return (int32_t)(now[YOUNG].count - old[YOUNG].count) >= -1 && now[FULL].count >= old[FULL].count &&
	       now[YOUNG].ns >= old[YOUNG].ns && now[FULL].ns >= old[FULL].ns && now[YOUNG].ns <= now_ns &&
	       now[FULL].ns <= now_ns;
}

static bool have_both_risen(struct pause_totals old, struct pause_totals now)
{
	return old.ns && now.ns > old.ns && now.count > old.count;
}

/* @return False if the isolate has gone. Its tracer goes first. */
static bool catch_up(struct v8_pauses *pauses, struct v8_collector *collector, bool is_due, uint64_t now_ns)
{
	struct pause_totals totals[GENERATIONS];
	if (!read_totals(pauses, collector, totals) || !can_follow(collector->read, totals, now_ns))
		return false;
	if (totals[FULL].count != collector->read[FULL].count || totals[FULL].ns != collector->read[FULL].ns)
		disturb(pauses);
	bool has_news = false;
	for (enum generation generation = 0; generation < GENERATIONS; generation++) {
		has_news |= totals[generation].count != collector->marked[generation].count ||
			    totals[generation].ns != collector->read[generation].ns;
		pauses->counters_work |= have_both_risen(collector->read[generation], totals[generation]);
	}
	if (!has_news && !is_due)
		return true;
	if (!tracer_of(pauses, heap_of(pauses, collector)))
		return false;
	memcpy(collector->read, totals, sizeof(totals));
	mark_logged(pauses, collector, now_ns);
	return true;
}

static bool poll_collector(struct v8_pauses *pauses, struct v8_collector *collector, bool last)
{
	uint64_t now_ns = memory_now_ns(pauses->heap->memory);
	bool is_due = last || now_ns >= collector->summed_ns + SUM_INTERVAL_NS;
	if (!is_due && now_ns >= collector->ran_ns + IDLE_NS)
		return true;
	bool goes_on = catch_up(pauses, collector, is_due, now_ns) && !last;
	if (is_due || !goes_on)
		mark_missed(pauses, collector, now_ns);
	if (goes_on)
		return true;
	mark_missed(pauses, collector, now_ns); // The log has no more to give, so nothing is left for later.
	disturb(pauses);
	return false;
}

void v8_pauses_poll(struct v8_pauses *pauses, bool last)
{
	size_t kept = 0;
	vec_for_each(collector, &pauses->collectors) {
		if (poll_collector(pauses, *collector, last))
			pauses->collectors.items[kept++] = *collector;
		else
			free(*collector);
	}
	pauses->collectors.count = kept;
}

uint64_t v8_pauses_calm_since(const struct v8_pauses *pauses)
{
	return pauses->counters_work && pauses->collectors.count ? pauses->disturbed_ns : UINT64_MAX;
}

void v8_pauses_deinit(struct v8_pauses *pauses)
{
	vec_for_each(collector, &pauses->collectors)
		free(*collector);
	vec_free(&pauses->collectors);
}
