#include "runtime/vm/hotspot/jit/deopts.h"

#include "base/hash.h"
#include "runtime/probe.h"
#include "runtime/vm/hotspot/probes.h"

enum {
	MAX_NAME = 64,
	TRAP_FRAME_WORDS = 6, // They hold the return addresses into the JVM's stub and into the code.
	MAX_TRAPS = 4096,
	MAX_UNMARKED_PART = 32,
};

/* One check of one compilation. Most fail once, but the JVM may leave code in place that fails without end.
 */
struct trap {
	uint64_t marked, unmarked; // Failures.
	uint64_t marked_ns;
};

static void forget_traps(struct hotspot_deopts *deopts)
{
	map_for_each(entry, &deopts->traps)
		free(entry->pointer);
	map_clear(&deopts->traps);
}

static struct trap *trap_of(struct hotspot *jvm, const struct sample_event *sample, uint32_t request)
{
	uint64_t hash = request, word;
	for (unsigned i = 0; i < TRAP_FRAME_WORDS; i++) {
		if (sample_read_stack(sample, sample->regs.value[REG_SP] + i * WORD, &word) &&
		    hotspot_vm_heap_at(&jvm->vm, word))
			hash = hash_bytes(&word, sizeof(word), hash);
	}
	if (jvm->deopts.traps.count == MAX_TRAPS)
		forget_traps(&jvm->deopts);
	struct map_entry *entry = map_insert(&jvm->deopts.traps, MIN(hash, MAP_KEY_MAX));
	if (!entry->pointer)
		entry->pointer = NEW(struct trap);
	return entry->pointer;
}

/* @return How many failures a marker is to stand for now, or 0 if they are left to a later one. */
static uint64_t count_failures(struct trap *trap, const struct probe_hit *hit)
{
	trap->unmarked += hit->whole_calls;
	if (trap->unmarked <= trap->marked / MAX_UNMARKED_PART &&
	    hit->event->time_ns < trap->marked_ns + NS_PER_S)
		return 0;
	uint64_t count = trap->unmarked;
	*trap = (struct trap){ .marked = trap->marked + count, .marked_ns = hit->event->time_ns };
	return count;
}

/* A request is the complement of reason and action, or else the constant of a class that is not loaded. */
static const char *reason_of(const struct hotspot_deopts *deopts, int32_t request)
{
	return request >= 0 ? "unloaded" : deopts->reasons[~request / DEOPT_ACTIONS % DEOPT_REASONS] ?: "unknown";
}

static const char *action_of(const struct hotspot_deopts *deopts, int32_t request)
{
	return request >= 0 ? "reinterpret" : deopts->actions[~request % DEOPT_ACTIONS] ?: "unknown";
}

static void on_trap(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot *jvm = hotspot_of(runtime);
	int32_t request = (int32_t)probe_argument(hit->event, 1);
	struct probe_hit counted = *hit;
	counted.whole_calls = count_failures(trap_of(jvm, &hit->event->sample, request), hit);
	if (!counted.whole_calls)
		return;

	struct label labels[] = { { LABEL_REASON, reason_of(&jvm->deopts, request) },
				  { LABEL_ACTION, action_of(&jvm->deopts, request) } };
	struct marker marker = { MARKER_DEOPT, .labels = { labels, ARRAY_SIZE(labels) },
				 .sample = hit->event };
	target_mark_hit(jvm->target, &counted, &marker);
}

static const struct probe trap_probe = {
	.event = SOURCE_JIT,
	.what = "deoptimizations",
	.symbols = { "_ZN14Deoptimization13uncommon_trapE" },
	.handle = on_trap,
	.is_for = hotspot_is_java_thread,
};

/* They differ between releases, and the JVM may have exited by the time its last hit is read. */
static void read_names(const struct hotspot *jvm, const char *table, char **names, size_t count)
{
	struct symbol symbol;
	if (!image_find_symbol(jvm->libjvm, table, true, &symbol))
		return;
	for (size_t i = 0; i < MIN(count, symbol.size / WORD); i++) {
		uint64_t name_addr = memory_u64(jvm->vm.memory, jvm->bias + symbol.elf_vaddr + i * WORD);
		names[i] = memory_string(jvm->vm.memory, name_addr, MAX_NAME);
	}
}

void hotspot_deopts_arm(struct hotspot *jvm)
{
	if (!hotspot_arm_probe(jvm, &trap_probe, NULL))
		return;
	read_names(jvm, "_ZN14Deoptimization17_trap_action_nameE", jvm->deopts.actions, DEOPT_ACTIONS);
	read_names(jvm, "_ZN14Deoptimization17_trap_reason_nameE", jvm->deopts.reasons, DEOPT_REASONS);
}

void hotspot_deopts_deinit(struct hotspot_deopts *deopts)
{
	for (size_t i = 0; i < DEOPT_ACTIONS; i++)
		free(deopts->actions[i]);
	for (size_t i = 0; i < DEOPT_REASONS; i++)
		free(deopts->reasons[i]);
	forget_traps(deopts);
	map_deinit(&deopts->traps);
}
