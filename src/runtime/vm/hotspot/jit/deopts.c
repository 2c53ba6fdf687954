#include "runtime/vm/hotspot/jit/deopts.h"

#include "base/hash.h"
#include "runtime/probe.h"
#include "runtime/vm/hotspot/probes.h"

enum {
	ACTION_BITS = 3,
	REASON_BITS = 5,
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

/* The names differ between releases, so they are taken from the JVM's own tables. */
static char *name_in(const struct hotspot *jvm, const char *table, uint32_t index)
{
	struct symbol symbol;
	if (!image_find_symbol(jvm->libjvm, table, true, &symbol) || index >= symbol.size / WORD)
		return NULL;
	uint64_t name_addr = memory_u64(jvm->vm.memory, jvm->bias + symbol.elf_vaddr + index * WORD);
	return memory_string(jvm->vm.memory, name_addr, MAX_NAME);
}

/* A request is the complement of reason and action, or else the constant of a class that is not loaded. */
static char *reason_of(const struct hotspot *jvm, int32_t request)
{
	return request >= 0 ? xstrdup("unloaded")
			    : name_in(jvm, "_ZN14Deoptimization17_trap_reason_nameE",
				      ~request >> ACTION_BITS & ((1 << REASON_BITS) - 1));
}

static char *action_of(const struct hotspot *jvm, int32_t request)
{
	return request >= 0 ? xstrdup("reinterpret")
			    : name_in(jvm, "_ZN14Deoptimization17_trap_action_nameE",
				      ~request & ((1 << ACTION_BITS) - 1));
}

static void on_trap(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot *jvm = hotspot_of(runtime);
	int32_t request = (int32_t)probe_argument(hit->event, 1);
	struct probe_hit counted = *hit;
	counted.whole_calls = count_failures(trap_of(jvm, &hit->event->sample, request), hit);
	if (!counted.whole_calls)
		return;

	AUTO_FREE char *reason = reason_of(jvm, request), *action = action_of(jvm, request);
	struct label labels[] = { { LABEL_REASON, reason }, { LABEL_ACTION, action } };
	target_mark_hit(jvm->target, &counted,
			&(struct marker){ MARKER_DEOPT,
					  .labels = { labels, reason && action ? ARRAY_SIZE(labels) : 0 },
					  .sample = hit->event });
}

void hotspot_deopts_arm(struct hotspot *jvm)
{
	static const struct probe probe = {
		SOURCE_JIT, "deoptimizations",	    { "_ZN14Deoptimization13uncommon_trapE" },
		on_trap,    hotspot_is_java_thread,
	};
	hotspot_arm_probe(jvm, &probe, NULL);
}

void hotspot_deopts_deinit(struct hotspot_deopts *deopts)
{
	forget_traps(deopts);
	map_deinit(&deopts->traps);
}
