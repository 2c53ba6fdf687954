#include "runtime/vm/v8/allocation.h"

#include "arch/code_window.h"
#include "arch/emulator.h"
#include "runtime/vm/v8/state.h"

enum {
	MAX_FRAMES_TO_COLLECTION = 8,
	MAX_INSTRUCTIONS_TO_OBJECT = 96, // Most of them restore registers.
	MAX_THREADS = 1024,
};

static struct symbol find_function(struct image *image, const char *name)
{
	struct symbol symbol;
	return image_find_symbol(image, name, true, &symbol) ? symbol : (struct symbol){ 0 };
}

void v8_allocations_init(struct v8_allocations *allocations, const struct mapping *mapping)
{
	static const char *const slow_paths[V8_SLOW_PATHS] = {
		V8_INTERNAL "33Runtime_AllocateInYoungGenerationEiPmPNS0_7IsolateE",
		V8_INTERNAL "31Runtime_AllocateInOldGenerationEiPmPNS0_7IsolateE",
	};
	for (size_t i = 0; i < V8_SLOW_PATHS; i++)
		allocations->slow_paths[i] = find_function(mapping->image, slow_paths[i]);
	allocations->collection = find_function(
		mapping->image, V8_INTERNAL
		"4Heap24PerformGarbageCollectionENS0_16GarbageCollectorENS0_23GarbageCollectionReasonEPKc");
	allocations->bias = mapping->bias;
}

void v8_allocations_deinit(struct v8_allocations *allocations)
{
	map_deinit(&allocations->carried_by_tid);
}

static bool holds(const struct symbol *function, uint64_t elf_vaddr)
{
	return elf_vaddr - function->elf_vaddr < function->size;
}

/* V8 is built with frame pointers. */
static bool is_in_collection(const struct v8_allocations *allocations, const struct sample_event *sample)
{
	uint64_t fp = sample->regs.value[REG_FP], pc;
	for (int left = MAX_FRAMES_TO_COLLECTION;
	     left-- && sample_read_stack(sample, fp + V8_WORD, &pc) && sample_read_stack(sample, fp, &fp);) {
		if (holds(&allocations->collection, regs_code_address(pc) - allocations->bias))
			return true;
	}
	return false;
}

/* A collection gives up buffers that are partly used, and may run from the event loop. */
void v8_add_allocation(struct runtime *runtime, const struct probe_hit *hit)
{
	struct v8 *v8 = v8_of(runtime);
	struct map *carried_by_tid = &v8->allocations.carried_by_tid;
	if (carried_by_tid->count > MAX_THREADS)
		map_clear(carried_by_tid);
	struct map_entry *carried = map_insert(carried_by_tid, (uint32_t)hit->event->tid);
	uint64_t bytes = probe_argument(hit->event, 1);
	if (is_in_collection(&v8->allocations, &hit->event->sample)) {
		carried->value += (uint64_t)((double)bytes * hit->calls);
		return;
	}
	bytes += (uint64_t)((double)carried->value / hit->calls);
	carried->value = 0;
	target_add_allocation(v8->target, hit, bytes, NULL);
}

static bool comes_from_slow_path(const struct v8_allocations *allocations, const struct walk *walk)
{
	// The builtin that enters C++ lies in between.
	if (walk->frames->count < walk->first_frame + 2)
		return false;
	const struct frame *callee = vec_last(walk->frames) - 1;
	for (size_t i = 0; i < V8_SLOW_PATHS && callee->kind == FRAME_NATIVE; i++) {
		if (holds(&allocations->slow_paths[i], callee->address))
			return true;
	}
	return false;
}

static bool stores_in_object(const struct insn_effect *effect)
{
	return effect->stored && effect->source != REG_SP && effect->source != REG_FP &&
	       effect->source != v8_cpu.root_register;
}

uint64_t v8_allocating_instruction(const struct v8_allocations *allocations, const struct walk *walk,
				   const struct code *code)
{
	if (!code->bytes || !comes_from_slow_path(allocations, walk))
		return 0;
	struct code_window window = { HOST_MACHINE, code->start, code->bytes, code->size };
	CLEANUP(emulator_deinit) struct emulator emulator;
	emulator_init(&emulator, (struct emulator_input){ code_window_read, .context = &window },
		      walk_pc(walk), MAX_INSTRUCTIONS_TO_OBJECT);
	while (emulator_has_path(&emulator) && !emulator.state.crossed_call) {
		uint64_t pc = emulator.state.pc;
		const struct insn_effect *effect = emulator_step(&emulator);
		if (stores_in_object(effect))
			return pc;
		if (effect->flow == FLOW_JUMP && effect_has_target(effect))
			emulator_follow(&emulator, term_value(effect->target));
	}
	return 0;
}
