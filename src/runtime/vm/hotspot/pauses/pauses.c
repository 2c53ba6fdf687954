#include "runtime/vm/hotspot/pauses/pauses.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "runtime/vm/hotspot/pauses/counters.h"
#include "runtime/vm/hotspot/pauses/operations.h"

enum {
	COLLECTORS = 3,
	CYCLE_COLLECTOR = 2, // Counts the pauses of concurrent cycles.
	MARKERS_PER_SECOND = 500, // After these, the rest of the second's pauses are read at once.
};

/* A shorter wait for all threads to stop is usual, and gets no marker of its own. */
#define SLOW_STOP_NS (2 * NS_PER_MS)

struct pause_sum {
	uint64_t count, duration_ns;
};

/* A pair of counters. A pause adds to the first as it begins, and to the second as it ends. */
struct pause_counters {
	uint64_t count_addr, duration_addr;
	struct pause_sum taken; // What has been marked, or was before the recording.
};

struct pause_collector {
	char *name; // NULL if the JVM has no such one.
	struct pause_counters counters;
	uint64_t begin_addr, end_addr; // Of its latest pause.

	// As of this poll.
	struct pause_sum ended;
	uint64_t begin_ns, end_ns;
};

/* Times are the JVM's own, unless a comment says otherwise. */
struct hotspot_pauses {
	struct target *target;
	struct memory *memory;
	struct hotspot_operations operations;
	struct pause_collector collectors[COLLECTORS];
	bool has_collectors;
	uint64_t cause_addr, last_cause_addr;

	struct pause_counters safepoints;
	struct pause_sum polled; // What those read at the last poll.
	struct pause_sum explained; // The pauses that have been marked since those were last taken.

	// On our clock.
	uint64_t started_ns; // When the JVM did, or a time after that which each pause improves.
	uint64_t since_ns, polled_ns, second_ns;
	unsigned marked_this_second;
};

struct pause {
	const char *kind, *reason, *collector; // The last two may be NULL.
	uint64_t end_ns;
	struct pause_sum sum;
};

static struct pause_sum read_sum(struct memory *memory, const struct pause_counters *counters)
{
	if (!counters->count_addr)
		return (struct pause_sum){ 0 };
	return (struct pause_sum){ memory_u64(memory, counters->count_addr),
				   memory_u64(memory, counters->duration_addr) };
}

/* What a counter has gained. One that cannot be read has gained nothing. */
static struct pause_sum sum_less(struct pause_sum sum, struct pause_sum part)
{
	return (struct pause_sum){ sum.count - MIN(sum.count, part.count),
				   time_before(sum.duration_ns, part.duration_ns) };
}

static void sum_add(struct pause_sum *sum, struct pause_sum part)
{
	sum->count += part.count;
	sum->duration_ns += part.duration_ns;
}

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

	char count[24];
	snprintf(count, sizeof(count), "%" PRIu64, pause.sum.count);
	uint64_t duration_ns = MIN(pause.sum.duration_ns, end_ns - pauses->since_ns);
	struct marker marker = { pause.kind, end_ns - duration_ns, duration_ns };
	if (pause.reason)
		vec_push(&marker.labels, (struct label){ LABEL_REASON, pause.reason });
	if (pause.collector)
		vec_push(&marker.labels, (struct label){ LABEL_COLLECTOR, pause.collector });
	if (pause.sum.count > 1)
		vec_push(&marker.labels, (struct label){ LABEL_COUNT, count });
	target_mark(pauses->target, &marker);
	vec_free(&marker.labels);
	sum_add(&pauses->explained, pause.sum);
	pauses->marked_this_second++;
}

static bool is_pausing(const struct pause_collector *collector)
{
	return collector->begin_ns > collector->end_ns;
}

static void read_collector(struct hotspot_pauses *pauses, struct pause_collector *collector, bool last)
{
	collector->ended = read_sum(pauses->memory, &collector->counters);
	collector->begin_ns = memory_u64(pauses->memory, collector->begin_addr);
	collector->end_ns = memory_u64(pauses->memory, collector->end_addr);
	if (is_pausing(collector) && last) {
		collector->end_ns = MAX(collector->begin_ns, jvm_now_ns(pauses));
		collector->ended.duration_ns += collector->end_ns - collector->begin_ns;
	}
	collector->ended.count -= is_pausing(collector) && collector->ended.count;
}

/* For the caller to free, or NULL. */
static char *read_cause(struct memory *memory, uint64_t address)
{
	AUTO_FREE char *cause = address ? memory_string(memory, address, OPERATION_TEXT_SIZE - 1) : NULL;
	return cause && strcmp(cause, "No GC") != 0 ? TAKE(cause) : NULL;
}

/* The counters hold the cause of only one collection: that which runs, or else the last. */
static void add_cause(struct hotspot_pauses *pauses, const char *current, const char *last)
{
	for (size_t i = pauses->operations.count; i--;) {
		struct hotspot_operation *operation = &pauses->operations.items[i];
		if (operation->kind == OPERATION_OTHER || operation->kind == OPERATION_G1_MARKING ||
		    operation->begin_ns > jvm_now_ns(pauses))
			continue;
		const char *cause = current ?: operation->end_ns <= jvm_now_ns(pauses) ? last : NULL;
		if (cause && !operation->cause[0])
			snprintf(operation->cause, sizeof(operation->cause), "%s", cause);
		if (operation->kind == OPERATION_COLLECTION)
			return;
	}
}

static uint64_t length_ns(const struct hotspot_pauses *pauses, const struct hotspot_operation *operation)
{
	return time_before(operation->end_ns == OPERATION_RUNNING ? jvm_now_ns(pauses) : operation->end_ns,
			   operation->begin_ns);
}

static const char *reason_of(const struct hotspot_operation *operation)
{
	return operation->cause[0] ? operation->cause : operation->name;
}

/* The operation in which a collector's latest pause ended, or NULL. */
static struct hotspot_operation *operation_of(struct hotspot_pauses *pauses,
					      const struct pause_collector *collector)
{
	vec_for_each(operation, &pauses->operations) {
		if (operation->begin_ns < collector->end_ns && collector->end_ns <= operation->end_ns)
			return operation;
	}
	return NULL;
}

/* With no log, the last cause is that of the newest pause, unless that is of a concurrent cycle. */
static bool has_last_cause(const struct hotspot_pauses *pauses, const struct pause_collector *collector)
{
	for (size_t i = 0; i < COLLECTORS; i++) {
		if (pauses->collectors[i].begin_ns > collector->end_ns)
			return false;
	}
	return collector != &pauses->collectors[CYCLE_COLLECTOR] && !text_after(collector->name, "ZGC");
}

/* The operation is left with what follows the pause, which may be a heap dump or another pause. */
static void mark_one(struct hotspot_pauses *pauses, struct hotspot_operation *operation, struct pause pause)
{
	uint64_t begin_ns = time_before(pause.end_ns, pause.sum.duration_ns);
	if (begin_ns >= operation->begin_ns + SLOW_STOP_NS)
		mark(pauses, (struct pause){ MARKER_SAFEPOINT, "time to safepoint", .end_ns = begin_ns,
					     .sum.duration_ns = begin_ns - operation->begin_ns });
	pause.reason = reason_of(operation);
	mark(pauses, pause);
	operation->begin_ns = pause.end_ns;
}

static bool may_hold(const struct hotspot_operation *operation, const struct pause *pause)
{
	return operation->kind != OPERATION_OTHER && operation->begin_ns < pause->end_ns;
}

/* If the log has an operation for each of the pauses, they share the counted time by their lengths. */
static bool mark_each(struct hotspot_pauses *pauses, struct pause all)
{
	struct pause_sum logged = { 0 };
	vec_for_each(operation, &pauses->operations) {
		if (may_hold(operation, &all))
			sum_add(&logged, (struct pause_sum){ 1, length_ns(pauses, operation) });
	}
	if (logged.count != all.sum.count || logged.duration_ns < all.sum.duration_ns)
		return false;
	double share = (double)all.sum.duration_ns / (double)logged.duration_ns;
	vec_for_each(operation, &pauses->operations) {
		if (may_hold(operation, &all))
			mark(pauses,
			     (struct pause){
				     MARKER_GC,
				     reason_of(operation),
				     all.collector,
				     MIN(operation->end_ns, all.end_ns),
				     { 1, (uint64_t)(share * (double)length_ns(pauses, operation)) } });
	}
	return true;
}

static void mark_collections(struct hotspot_pauses *pauses, struct pause_collector *collector,
			     const char *last_cause)
{
	struct pause pause = { MARKER_GC, .collector = collector->name, collector->end_ns,
			       sum_less(collector->ended, collector->counters.taken) };
	if (!pause.sum.count || !pause.sum.duration_ns)
		return;
	collector->counters.taken = collector->ended;
	struct hotspot_operation *operation = operation_of(pauses, collector);
	if (pause.sum.count == 1 && operation) {
		mark_one(pauses, operation, pause);
	} else if (!mark_each(pauses, pause)) {
		pause.reason = pause.sum.count == 1 && has_last_cause(pauses, collector) ? last_cause : NULL;
		mark(pauses, pause);
	}
}

static bool is_counted(const struct hotspot_pauses *pauses, const struct hotspot_operation *operation)
{
	if (operation->kind == OPERATION_G1_MARKING)
		return pauses->collectors[CYCLE_COLLECTOR].name; // JDK 8 has none.
	return operation->kind != OPERATION_OTHER && pauses->has_collectors;
}

/* Those that ended after the counters were read are kept, since their pauses may yet show in them. */
static void mark_operations(struct hotspot_pauses *pauses, bool last)
{
	size_t done = 0;
	vec_for_each(operation, &pauses->operations) {
		if (operation->end_ns > jvm_now_ns(pauses) && !last)
			break;
		done++;
		struct pause pause = { MARKER_SAFEPOINT, operation->name,
				       .sum = { 1, length_ns(pauses, operation) } };
		pause.end_ns = operation->begin_ns + pause.sum.duration_ns;
		if (operation->kind != OPERATION_OTHER) {
			pause.kind = MARKER_GC;
			pause.reason = reason_of(operation);
			pause.collector = operation->name;
		}
		if (!is_counted(pauses, operation))
			mark(pauses, pause);
	}
	vec_splice(&pauses->operations, 0, done, 0);
}

/* What the JVM has counted beyond the pauses that were marked: it does not log them all, and the log is
 * short. */
static void mark_rest(struct hotspot_pauses *pauses)
{
	for (size_t i = 0; i < COLLECTORS; i++) {
		if (is_pausing(&pauses->collectors[i]))
			return;
	}
	struct pause_sum gained = sum_less(pauses->polled, pauses->safepoints.taken);
	if (pauses->operations.count || !gained.duration_ns)
		return;
	struct pause_sum rest = sum_less(gained, pauses->explained);
	if (rest.count)
		mark(pauses, (struct pause){ MARKER_SAFEPOINT, .end_ns = jvm_now_ns(pauses), rest });
	pauses->safepoints.taken = pauses->polled;
	pauses->explained = (struct pause_sum){ 0 };
}

static bool is_due(struct hotspot_pauses *pauses)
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
	struct pause_sum before = pauses->polled;
	pauses->polled = read_sum(pauses->memory, &pauses->safepoints);
	return !pauses->safepoints.count_addr || pauses->operations.count ||
	       memcmp(&before, &pauses->polled, sizeof(before)) != 0;
}

void hotspot_pauses_poll(struct hotspot_pauses *pauses, bool last)
{
	pauses->polled_ns = memory_now_ns(pauses->memory);
	if (!(is_due(pauses) || last) || !(has_news(pauses) || last))
		return;

	// The counters come first, so that the log has the operation of each pause in them.
	for (size_t i = 0; i < COLLECTORS; i++) {
		if (pauses->collectors[i].name)
			read_collector(pauses, &pauses->collectors[i], last);
	}
	AUTO_FREE char *cause = read_cause(pauses->memory, pauses->cause_addr);
	AUTO_FREE char *last_cause = read_cause(pauses->memory, pauses->last_cause_addr);
	hotspot_operations_read(&pauses->operations, pauses->memory);
	add_cause(pauses, cause, last_cause);

	for (size_t i = 0; i < COLLECTORS; i++)
		mark_collections(pauses, &pauses->collectors[i], last_cause);
	mark_operations(pauses, last);
	mark_rest(pauses);
}

static void cut_suffix(char *text, const char *suffix)
{
	if (text_ends_with(text, suffix))
		text[strlen(text) - strlen(suffix)] = '\0';
}

static void find_collector(struct hotspot_pauses *pauses, const struct hotspot_vm *vm, unsigned index)
{
	uint64_t name_addr = hotspot_counter_address(vm, "sun.gc.collector.%u.name", index);
	AUTO_FREE char *name = name_addr ? memory_string(vm->memory, name_addr, OPERATION_TEXT_SIZE) : NULL;

	// Shenandoah counts its concurrent phases along with its pauses.
	if (!name || text_after(name, "Shenandoah"))
		return;
	cut_suffix(name, " pauses");
	cut_suffix(name, " collection");
	pauses->has_collectors = true;
	pauses->collectors[index] = (struct pause_collector){
		TAKE(name),
		{ hotspot_counter_address(vm, "sun.gc.collector.%u.invocations", index),
		  hotspot_counter_address(vm, "sun.gc.collector.%u.time", index) },
		hotspot_counter_address(vm, "sun.gc.collector.%u.lastEntryTime", index),
		hotspot_counter_address(vm, "sun.gc.collector.%u.lastExitTime", index),
	};
}

static uint64_t read_variable(const struct hotspot *jvm, const char *symbol)
{
	uint64_t address = hotspot_address_of(jvm, symbol);
	return address ? memory_u64(jvm->vm.memory, address) : 0;
}

/* On our clock, or UINT64_MAX if it is not known. */
static uint64_t find_start_ns(const struct hotspot *jvm)
{
	uint64_t own_ns = read_variable(jvm, "_ZL18initial_time_count");
	uint64_t ahead_ns = jvm->target->process->time_offsets.monotonic_ns - time_offsets_own().monotonic_ns;
	return own_ns ? own_ns - ahead_ns : UINT64_MAX;
}

static void skip_the_past(struct hotspot_pauses *pauses)
{
	pauses->since_ns = memory_now_ns(pauses->memory);
	pauses->safepoints.taken = read_sum(pauses->memory, &pauses->safepoints);
	for (size_t i = 0; i < COLLECTORS; i++) {
		struct pause_collector *collector = &pauses->collectors[i];
		if (collector->name)
			read_collector(pauses, collector, false);
		collector->counters.taken = collector->ended;
	}
	hotspot_operations_read(&pauses->operations, pauses->memory);
	size_t ended = vec_partition_point(&pauses->operations, item, item->end_ns != OPERATION_RUNNING);
	vec_splice(&pauses->operations, 0, ended, 0);
}

struct hotspot_pauses *hotspot_pauses_create(const struct hotspot *jvm)
{
	const struct hotspot_vm *vm = &jvm->vm;
	if (!hotspot_counters_are_ready(vm))
		return NULL;
	struct hotspot_pauses *pauses = NEW(struct hotspot_pauses);
	*pauses = (struct hotspot_pauses){
		.target = jvm->target,
		.memory = vm->memory,
		.cause_addr = hotspot_counter_address(vm, "sun.gc.cause"),
		.last_cause_addr = hotspot_counter_address(vm, "sun.gc.lastCause"),
		.safepoints = { hotspot_counter_address(vm, "sun.rt.safepoints"),
				hotspot_counter_address(vm, "sun.rt.safepointTime") },
		.started_ns = find_start_ns(jvm),
	};
	for (unsigned i = 0; i < COLLECTORS; i++)
		find_collector(pauses, vm, i);

	// Older JVMs have one log for these and other messages.
	hotspot_operations_open(&pauses->operations, vm->memory,
				read_variable(jvm, "_ZN6Events14_vm_operationsE")
					?: read_variable(jvm, "_ZN6Events9_messagesE"));
	if (jvm->target->process->attached)
		skip_the_past(pauses);
	return pauses;
}

void hotspot_pauses_destroy(struct hotspot_pauses *pauses)
{
	if (!pauses)
		return;
	for (size_t i = 0; i < COLLECTORS; i++)
		free(pauses->collectors[i].name);
	vec_free(&pauses->operations);
	free(pauses);
}
