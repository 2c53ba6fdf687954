#include "runtime/vm/v8/megamorphic.h"

#include "arch/code_window.h"
#include "arch/emulator.h"
#include "base/hash.h"
#include "base/text.h"

enum {
	MAX_MARKERS = 2048, // In one period.
	MAX_CALLS = 16 << 10,
	MIN_SETUP = 96, // Bytes before a call, in which its arguments are set,
	MAX_SETUP = 4096, // and how far back the search for the start of an instruction may go.
	FEEDBACK_LENGTH = 8,
	CELL_VALUE = 8,
};

#define CALL_IS_MARKED UINT64_MAX

/* The builtins of each kind of inline cache have one prefix. */
static const struct access {
	const char *prefix, *reason;
	bool is_named, is_store;
} accesses[] = {
	{ "LoadIC", "load", .is_named = true },
	{ "StoreIC", "store", .is_named = true, .is_store = true },
	{ "DefineNamedOwnIC", "store", .is_named = true, .is_store = true },
	{ "KeyedLoadIC", "keyed load" },
	{ "EnumeratedKeyedLoadIC", "keyed load" },
	{ "KeyedHasIC", "keyed lookup" },
	{ "KeyedStoreIC", "keyed store" },
};

static const struct access *access_of(const struct v8_builtin *builtin)
{
	for (size_t i = 0; builtin && builtin->name && i < ARRAY_SIZE(accesses); i++) {
		if (text_after(builtin->name, accesses[i].prefix))
			return &accesses[i];
	}
	return NULL;
}

/* The instructions that end with a call, as they are now: the collector updates the pointers in them. */
struct call_setup {
	struct code_window window;
	struct memory *memory;
	uint8_t bytes[MAX_SETUP];
};

static bool read_setup(struct call_setup *setup, const struct code *code, uint32_t end)
{
	size_t before = vec_partition_point(&code->spans, span, span->offset + MIN_SETUP <= end);
	uint32_t start = before ? code->spans.items[before - 1].offset : 0;
	setup->window = (struct code_window){ HOST_MACHINE, code->start + start, setup->bytes, end - start };
	return end - start <= MAX_SETUP &&
	       memory_read(setup->memory, setup->window.address, setup->bytes, end - start) &&
	       insn_ends_with_call(setup->bytes, end - start);
}

/* Above a builtin that has no frame, the walk may have taken some other call for the caller's. */
static bool may_call(const struct v8_megamorphic *sites, const struct code_window *window,
		     const struct access *access)
{
	uint64_t callee = insn_last_call_target(window->bytes, window->size, window->address + window->size);
	const struct mapping *mapping = process_mapping_at(sites->target->process, callee);
	const struct access *called = access_of(v8_builtin_at(sites->builtins, mapping, callee).builtin);
	return !callee || (called && strcmp(called->reason, access->reason) == 0);
}

static struct term read_word(void *context, uint64_t address)
{
	const struct call_setup *setup = container_of(context, struct call_setup, window);
	uint64_t word;
	return memory_read(setup->memory, address, &word, sizeof(word)) ? term_constant(word)
									: term_unknown();
}

/* What the code has put in the registers when it calls. Each run of instructions begins knowing nothing. */
static void find_arguments(struct call_setup *setup, uint64_t root, struct term regs_out[REG_COUNT])
{
	struct code_window *window = &setup->window;
	uint64_t end = window->address + window->size;
	for (unsigned reg = 0; reg < REG_COUNT; reg++)
		regs_out[reg] = term_unknown();
	for (uint64_t pc = window->address; pc < end;) {
		CLEANUP(emulator_deinit) struct emulator emulator;
		emulator_init(&emulator, (struct emulator_input){ code_window_read, read_word, window }, pc,
			      MAX_SETUP);
		emulator_set(&emulator, v8_cpu.root_register, term_constant(root));
		while (emulator_has_path(&emulator) && !emulator.state.crossed_call)
			emulator_step(&emulator);
		if (emulator.state.pc == end && emulator.state.crossed_call)
			memcpy(regs_out, emulator.state.regs, sizeof(emulator.state.regs));
		pc = emulator.state.pc > pc ? emulator.state.pc : end;
	}
}

static bool is_feedback_of(struct v8_scripts *scripts, uint64_t vector, const struct function *function)
{
	const struct v8_heap *heap = scripts->heap;
	struct v8_origin origin;
	return v8_as(heap, vector, heap->layout.type_feedback) &&
	       v8_origin_of(scripts, v8_shared_of(heap, vector), &origin) && origin.function == function;
}

/* For the builtins that serve an access in any state. An inlined function passes its own feedback. */
static bool feedback_is_megamorphic(struct v8_scripts *scripts, const struct function *function,
				    uint64_t closure, uint64_t vector, struct term slot)
{
	const struct v8_heap *heap = scripts->heap;
	if (!is_feedback_of(scripts, vector, function)) {
		uint64_t cell = v8_field(heap, closure, heap->layout.closure_shared + 2 * V8_WORD);
		vector = v8_field(heap, cell, CELL_VALUE);
	}
	uint64_t index = term_value(slot) >> 1;
	if (slot.base != TERM_CONSTANT || !is_feedback_of(scripts, vector, function) ||
	    index + 1 >= v8_field32(heap, vector, FEEDBACK_LENGTH))
		return false;

	// Only this state has a symbol and then a small integer. Maps are weak, and a list has a symbol after
	// it.
	uint64_t offset = heap->layout.feedback_first + index * V8_WORD;
	return v8_as(heap, v8_field(heap, vector, offset), V8_TYPE_SYMBOL) &&
	       !(v8_field(heap, vector, offset + V8_WORD) & V8_OBJECT_TAG);
}

static void mark(struct v8_megamorphic *sites, const struct walk *walk, struct code *code,
		 const struct code_site *site, const char *reason, const char *property)
{
	// One marker serves all the compilations and callers of an access.
	AUTO_FREE char *key = xasprintf("%s:%u:%s:%s:%s", site->function->file, site->line,
					site->function->name, reason, property ?: "");
	if (map_insert(&sites->marked, hash_bytes(key, strlen(key), 0))->value++)
		return;
	struct label labels[] = { { LABEL_REASON, reason }, { LABEL_PROPERTY, property } };
	struct frame frame = { FRAME_CODE, .returns = true, .address = walk_pc(walk), .code = code };
	target_mark(sites->target,
		    &(struct marker){ MARKER_MEGAMORPHIC, walk->event->time_ns, .tid = walk->event->tid,
				      .labels = { labels, property ? 2 : 1 }, .frames = { &frame, 1 } });
}

/* A call is looked at with its second sample, and until it is megamorphic, whenever they have doubled. */
static struct map_entry *count_sample(struct v8_megamorphic *sites, const struct code *code, uint64_t pc)
{
	if (sites->period != sites->target->period)
		map_clear(&sites->marked);
	if (sites->period != sites->target->period || sites->samples_by_call.count == MAX_CALLS)
		map_clear(&sites->samples_by_call);
	sites->period = sites->target->period;

	struct map_entry *call =
		map_insert(&sites->samples_by_call, hash_bytes(&pc, sizeof(pc), (uintptr_t)code->function));
	if (call->value == CALL_IS_MARKED || sites->marked.count == MAX_MARKERS)
		return NULL;
	uint64_t before = call->value++;
	return before && !(before & call->value) ? call : NULL;
}

void v8_megamorphic_check(struct v8_megamorphic *sites, const struct walk *walk,
			  const struct v8_builtin *sampled, const struct v8_body *body, uint64_t closure)
{
	const struct access *access = access_of(sampled);
	bool is_certain = access && strstr(sampled->name, "_Megamorphic");
	if (!is_certain && !(access && access->is_named))
		return;
	struct code *code = body->code;
	struct map_entry *call = count_sample(sites, code, walk_pc(walk));
	uint32_t end = (uint32_t)(walk_pc(walk) - code->start);
	uint32_t at = call ? code_site_at(code, end - 1) : NO_SITE;
	if (at == NO_SITE || !code->sites.items[at].line)
		return;

	const struct code_site *site = &code->sites.items[at];
	const struct v8_heap *heap = sites->scripts->heap;
	struct call_setup setup = { .memory = heap->memory };
	if (!read_setup(&setup, code, end) || !may_call(sites, &setup.window, access))
		return;
	struct term regs[REG_COUNT];
	find_arguments(&setup, walk->event->sample.regs.value[v8_cpu.root_register], regs);
	struct term slot = regs[access->is_store ? v8_cpu.store_slot_register : v8_cpu.load_slot_register];
	if (!is_certain && !feedback_is_megamorphic(sites->scripts, site->function, closure,
						    term_value(regs[v8_cpu.feedback_register]), slot))
		return;

	call->value = CALL_IS_MARKED;
	AUTO_FREE char *property =
		access->is_named ? v8_read_text(heap, term_value(regs[v8_cpu.name_register])) : NULL;
	mark(sites, walk, code, site, access->reason, property);
}

void v8_megamorphic_deinit(struct v8_megamorphic *sites)
{
	map_deinit(&sites->samples_by_call);
	map_deinit(&sites->marked);
}
