#include "runtime/vm/hotspot/pauses/pauses.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "runtime/vm/hotspot/pauses/counters.h"
#include "runtime/vm/hotspot/pauses/operations.h"

/* After so many, the rest of a second's pauses are read at once. */
enum { MARKERS_PER_SECOND = 500 };

/* A shorter wait for all threads to stop is usual, and gets no marker of its own. */
#define SLOW_STOP_NS (2 * NS_PER_MS)

struct hotspot_pauses {
	struct target *target;
	struct memory *memory;
	struct hotspot_counters counters;
	struct hotspot_operations operations, shenandoah_pauses;
	char cycle_cause[OPERATION_TEXT_SIZE]; // Of the newest collection in the log.

	// Of the counters, what has been marked or was before the recording.
	struct pause_sum collections_done[MAX_COLLECTORS], safepoints_done;
	struct pause_sum safepoints; // As of the last poll.
	struct pause_sum explained; // The pauses that have been marked since safepoints_done.

	// These are on our clock. All other times are the JVM's.
	uint64_t started_ns; // Of the JVM. Without its symbols, an estimate that each pause improves.
	uint64_t since_ns, polled_ns, second_ns;
	unsigned marked_this_second;
};

/* One, or several of a kind. */
struct pause {
	const char *kind, *reason, *collector; // The last two may be NULL.
	uint64_t end_ns;
	struct pause_sum sum;
};

/* When this poll began. */
static uint64_t jvm_now_ns(const struct hotspot_pauses *pauses)
{
	return time_before(pauses->polled_ns, pauses->started_ns);
}

static void mark(struct hotspot_pauses *pauses, struct pause pause)
{
	uint64_t now_ns = memory_now_ns(pauses->memory);
	pauses->started_ns = MIN(pauses->started_ns, time_before(now_ns, pause.end_ns));
	uint64_t end_ns = MIN(pauses->started_ns + pause.end_ns, now_ns);
	if (end_ns <= pauses->since_ns)
		return;

	uint64_t duration_ns = MIN(pause.sum.duration_ns, end_ns - pauses->since_ns);
	struct marker marker = { pause.kind, end_ns - duration_ns, duration_ns };
	AUTO_FREE char *count = pause.sum.count > 1 ? xasprintf("%" PRIu64, pause.sum.count) : NULL;
	if (pause.reason)
		vec_push(&marker.labels, (struct label){ LABEL_REASON, pause.reason });
	if (pause.collector)
		vec_push(&marker.labels, (struct label){ LABEL_COLLECTOR, pause.collector });
	if (count)
		vec_push(&marker.labels, (struct label){ LABEL_COUNT, count });
	target_mark(pauses->target, &marker);
	vec_free(&marker.labels);
	pause_sum_add(&pauses->explained, pause.sum);
	pauses->marked_this_second++;
}

static void fill_in_cause(struct hotspot_operation *operation, const char *cause)
{
	if (cause && !operation->cause[0])
		snprintf(operation->cause, sizeof(operation->cause), "%s", cause);
}

/* An operation goes on a little after its collection, and for long if its thread loses the CPU then. */
static bool has_collected(const struct hotspot_pauses *pauses, const struct hotspot_operation *operation)
{
	for (size_t i = 0; i < MAX_COLLECTORS; i++) {
		if (pauses->counters.collectors[i].end_ns > operation->begin_ns)
			return true;
	}
	return operation->end_ns <= jvm_now_ns(pauses);
}

/* Where the log gives no causes, the counters have that of the newest collection. */
static void fill_in_causes(struct hotspot_pauses *pauses)
{
	const struct hotspot_counters *counters = &pauses->counters;
	struct hotspot_operation *newest = NULL;
	vec_for_each(operation, &pauses->operations) {
		if (operation->kind == OPERATION_COLLECTION && operation->begin_ns <= jvm_now_ns(pauses))
			newest = operation;
	}
	if (newest)
		fill_in_cause(newest, counters->cause);
	if (newest && has_collected(pauses, newest))
		fill_in_cause(newest, counters->last_cause);

	vec_for_each(operation, &pauses->operations) {
		if (operation->kind == OPERATION_COLLECTION)
			memcpy(pauses->cycle_cause, operation->cause, sizeof(operation->cause));
		else if (operation->kind == OPERATION_LATER_PAUSE)
			fill_in_cause(operation, pauses->cycle_cause);
	}
}

static const char *reason_of(const struct hotspot_operation *operation)
{
	return operation->cause[0] ? operation->cause : operation->name;
}

static uint64_t length_until(const struct hotspot_operation *operation, uint64_t time_ns)
{
	return time_before(MIN(operation->end_ns, time_ns), operation->begin_ns);
}

/* The operation is left with what follows the collection, which may be another or a heap dump. */
static void mark_collection_in(struct hotspot_pauses *pauses, struct hotspot_operation *operation,
			       struct pause pause)
{
	uint64_t begin_ns = time_before(pause.end_ns, pause.sum.duration_ns);
	if (begin_ns >= operation->begin_ns + SLOW_STOP_NS && !operation->is_marked)
		mark(pauses, (struct pause){ MARKER_SAFEPOINT, "time to safepoint", .end_ns = begin_ns,
					     .sum.duration_ns = begin_ns - operation->begin_ns });
	pause.reason = reason_of(operation);
	mark(pauses, pause);
	operation->begin_ns = pause.end_ns;
	operation->is_marked = true;
}

/* The first whose span has that time, or NULL. */
static struct hotspot_operation *operation_at(struct hotspot_operations *operations, uint64_t time_ns)
{
	vec_for_each(operation, operations) {
		if (operation->begin_ns < time_ns && time_ns <= operation->end_ns)
			return operation;
	}
	return NULL;
}

static bool may_hold(const struct hotspot_operation *operation, const struct pause *pause)
{
	return operation->kind != OPERATION_OTHER && !operation->is_marked &&
	       operation->begin_ns < pause->end_ns;
}

/* If the log has an operation for each of the pauses, they share the counted time by their lengths. */
static bool mark_each(struct hotspot_pauses *pauses, struct pause all)
{
	struct pause_sum logged = { 0 };
	vec_for_each(operation, &pauses->operations) {
		if (may_hold(operation, &all))
			pause_sum_add(&logged, (struct pause_sum){ 1, length_until(operation, all.end_ns) });
	}
	if (logged.count != all.sum.count || logged.duration_ns < all.sum.duration_ns)
		return false;
	double share = (double)all.sum.duration_ns / (double)logged.duration_ns;
	vec_for_each(operation, &pauses->operations) {
		if (!may_hold(operation, &all))
			continue;
		uint64_t length_ns = length_until(operation, all.end_ns);
		mark(pauses, (struct pause){ MARKER_GC,
					     reason_of(operation),
					     all.collector,
					     operation->begin_ns + length_ns,
					     { 1, (uint64_t)(share * (double)length_ns) } });
		operation->is_marked = true;
	}
	return true;
}

/* For want of a log. The counters have the cause of the newest pause, unless that is of a concurrent cycle.
 */
static const char *counted_cause(const struct hotspot_counters *counters, size_t index)
{
	const struct hotspot_collector *collector = &counters->collectors[index];
	for (size_t i = 0; i < MAX_COLLECTORS; i++) {
		if (counters->collectors[i].begin_ns > collector->end_ns)
			return NULL;
	}
	return index == CYCLE_COLLECTOR || text_after(collector->name, "ZGC") ? NULL : counters->last_cause;
}

static void mark_collector(struct hotspot_pauses *pauses, size_t index)
{
	const struct hotspot_collector *collector = &pauses->counters.collectors[index];
	struct pause pause = { MARKER_GC, .collector = collector->name, collector->end_ns,
			       pause_sum_less(collector->ended, pauses->collections_done[index]) };
	if (!pause.sum.count || !pause.sum.duration_ns)
		return;
	pauses->collections_done[index] = collector->ended;
	struct hotspot_operation *operation = operation_at(&pauses->operations, pause.end_ns);
	if (pause.sum.count == 1 && operation) {
		mark_collection_in(pauses, operation, pause);
	} else if (!mark_each(pauses, pause)) {
		pause.reason = pause.sum.count == 1 ? counted_cause(&pauses->counters, index) : NULL;
		mark(pauses, pause);
		if (operation)
			operation->is_marked = true;
	}
}

static void end_running_pause(struct hotspot_collector *collector, uint64_t now_ns)
{
	if (!hotspot_collector_is_pausing(collector))
		return;
	collector->end_ns = MAX(collector->begin_ns, now_ns);
	pause_sum_add(&collector->ended, (struct pause_sum){ 1, collector->end_ns - collector->begin_ns });
}

static bool is_counted(const struct hotspot_counters *counters, const struct hotspot_operation *operation)
{
	if (operation->kind == OPERATION_G1_MARKING)
		return counters->collectors[CYCLE_COLLECTOR].name; // JDK 8 has none.
	return operation->kind != OPERATION_OTHER && counters->has_collectors;
}

static void mark_operation(struct hotspot_pauses *pauses, struct hotspot_operation *operation)
{
	uint64_t length_ns = length_until(operation, jvm_now_ns(pauses));
	struct pause pause = {
		MARKER_SAFEPOINT, operation->name, .end_ns = operation->begin_ns + length_ns, { 1, length_ns }
	};
	if (operation->kind == OPERATION_OTHER) {
		mark(pauses, pause);
		return;
	}
	pause.kind = MARKER_GC;
	pause.collector = operation->name;
	vec_for_each(part, &pauses->shenandoah_pauses) {
		if (part->begin_ns >= operation->begin_ns && part->end_ns <= pause.end_ns) {
			pause.end_ns = part->end_ns;
			pause.sum.duration_ns = part->end_ns - part->begin_ns;
			break;
		}
	}
	mark_collection_in(pauses, operation, pause);
}

/* Those that ended after the counters were read are kept, since their pauses may yet show in them. */
static void mark_operations(struct hotspot_pauses *pauses, bool last)
{
	uint64_t until_ns = last ? OPERATION_RUNNING : jvm_now_ns(pauses);
	vec_for_each(operation, &pauses->operations) {
		if (operation->end_ns <= until_ns && !is_counted(&pauses->counters, operation))
			mark_operation(pauses, operation);
	}
	hotspot_operations_drop_until(&pauses->operations, until_ns);
	hotspot_operations_drop_until(&pauses->shenandoah_pauses,
				      pauses->operations.count ? pauses->operations.items[0].begin_ns
							       : until_ns);
}

/* What the JVM has counted beyond the pauses that were marked: it does not log all, and its log is short. */
static void mark_rest(struct hotspot_pauses *pauses)
{
	for (size_t i = 0; i < MAX_COLLECTORS; i++) {
		if (hotspot_collector_is_pausing(&pauses->counters.collectors[i]))
			return;
	}
	struct pause_sum gained = pause_sum_less(pauses->safepoints, pauses->safepoints_done);
	if (pauses->operations.count || !gained.duration_ns)
		return;
	struct pause_sum rest = pause_sum_less(gained, pauses->explained);
	if (rest.count)
		mark(pauses, (struct pause){ MARKER_SAFEPOINT, .end_ns = jvm_now_ns(pauses), rest });
	pauses->safepoints_done = pauses->safepoints;
	pauses->explained = (struct pause_sum){ 0 };
}

static bool may_mark_more(struct hotspot_pauses *pauses)
{
	if (pauses->polled_ns - pauses->second_ns >= NS_PER_S) {
		pauses->second_ns = pauses->polled_ns;
		pauses->marked_this_second = 0;
	}
	return pauses->marked_this_second < MARKERS_PER_SECOND;
}

/* Most polls end here, after one read. */
static bool has_news(struct hotspot_pauses *pauses)
{
	struct pause_sum before = pauses->safepoints;
	pauses->safepoints = pause_counter_read(pauses->counters.safepoints, pauses->memory);
	return !pauses->counters.safepoints.count_addr || pauses->operations.count ||
	       memcmp(&before, &pauses->safepoints, sizeof(before)) != 0;
}

/* The counters come first, so that the log has the operation of each pause in them. */
static void read_all(struct hotspot_pauses *pauses)
{
	hotspot_counters_read(&pauses->counters, pauses->memory);
	hotspot_operations_read(&pauses->operations, pauses->memory);
	hotspot_operations_read(&pauses->shenandoah_pauses, pauses->memory);
	fill_in_causes(pauses);
}

void hotspot_pauses_poll(struct hotspot_pauses *pauses, bool last)
{
	pauses->polled_ns = memory_now_ns(pauses->memory);
	if (!(may_mark_more(pauses) || last) || !(has_news(pauses) || last))
		return;
	read_all(pauses);
	for (size_t i = 0; i < MAX_COLLECTORS; i++) {
		if (last)
			end_running_pause(&pauses->counters.collectors[i], jvm_now_ns(pauses));
		mark_collector(pauses, i);
	}
	mark_operations(pauses, last);
	mark_rest(pauses);
}

static uint64_t read_variable(const struct hotspot *jvm, const char *symbol)
{
	uint64_t address = hotspot_address_of(jvm, symbol);
	return address ? memory_u64(jvm->vm.memory, address) : 0;
}

static uint64_t find_start_ns(const struct hotspot *jvm)
{
	uint64_t own_ns = read_variable(jvm, "_ZL18initial_time_count");
	uint64_t ahead_ns = jvm->target->process->time_offsets.monotonic_ns - time_offsets_own().monotonic_ns;
	return own_ns ? own_ns - ahead_ns : UINT64_MAX;
}

static void open_logs(struct hotspot_pauses *pauses, const struct hotspot *jvm)
{
	// Older JVMs have no log of its own for operations.
	uint64_t general = read_variable(jvm, "_ZN6Events9_messagesE");
	hotspot_operations_open(&pauses->operations, pauses->memory,
				read_variable(jvm, "_ZN6Events14_vm_operationsE") ?: general);
	pauses->shenandoah_pauses.of_shenandoah = true;
	if (!pauses->counters.has_collectors && hotspot_vm_find_flag(&jvm->vm, "UseShenandoahGC").on)
		hotspot_operations_open(&pauses->shenandoah_pauses, pauses->memory, general);
}

static void skip_the_past(struct hotspot_pauses *pauses)
{
	memory_forget(pauses->memory);
	pauses->since_ns = pauses->polled_ns = memory_now_ns(pauses->memory);
	pauses->safepoints_done = pause_counter_read(pauses->counters.safepoints, pauses->memory);
	read_all(pauses);
	for (size_t i = 0; i < MAX_COLLECTORS; i++)
		pauses->collections_done[i] = pauses->counters.collectors[i].ended;
	hotspot_operations_drop_until(&pauses->operations, jvm_now_ns(pauses));
}

/* Any young collection of G1 may start a cycle, but that frees nothing until a pause of its own. */
static void tell_of_cycles(const struct hotspot_collector *cycles, struct hotspot_collections *collections)
{
	if (cycles->name && text_after(cycles->name, "G1 ") && cycles->counter.count_addr) {
		collections->cycle_pauses_addr = cycles->counter.count_addr;
		collections->young_free_nothing = true;
	}
}

struct hotspot_pauses *hotspot_pauses_create(struct hotspot *jvm)
{
	struct hotspot_counters counters;
	if (!hotspot_counters_find(&counters, &jvm->vm))
		return NULL;
	tell_of_cycles(&counters.collectors[CYCLE_COLLECTOR], &jvm->vm.collections);
	struct hotspot_pauses *pauses = NEW(struct hotspot_pauses);
	*pauses = (struct hotspot_pauses){ jvm->target, jvm->vm.memory, counters,
					   .started_ns = find_start_ns(jvm) };
	open_logs(pauses, jvm);
	if (jvm->target->process->attached)
		skip_the_past(pauses);
	return pauses;
}

void hotspot_pauses_destroy(struct hotspot_pauses *pauses)
{
	if (!pauses)
		return;
	hotspot_counters_deinit(&pauses->counters);
	vec_free(&pauses->operations);
	vec_free(&pauses->shenandoah_pauses);
	free(pauses);
}
