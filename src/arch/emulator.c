#include "arch/emulator.h"

enum { MAX_WAITING_PATHS = 512 };
enum mark { MARK_JUMPED_FROM = 1, MARK_WAITED_AT = 2 };

void emulator_init(struct emulator *emulator, struct emulator_input input, uint64_t pc, unsigned budget)
{
	// The slots are many and this is done for most samples, so they are not cleared.
	memset(emulator, 0, offsetof(struct emulator, state.slots));
	emulator->input = input;
	emulator->budget = budget;
	emulator->state.pc = pc;
	for (unsigned reg = 0; reg < REG_COUNT; reg++)
		emulator->state.regs[reg].base = reg;
}

void emulator_deinit(struct emulator *emulator)
{
	vec_for_each(state, &emulator->waiting)
		free(*state);
	vec_free(&emulator->waiting);
	map_deinit(&emulator->marks);
}

static size_t used_size(const struct cpu_state *state)
{
	return offsetof(struct cpu_state, slots) + state->slot_count * sizeof(*state->slots);
}

/* @return Whether @p pc already had it. */
static bool set_mark(struct emulator *emulator, uint64_t pc, enum mark mark)
{
	struct map_entry *entry = map_insert(&emulator->marks, pc);
	bool had = entry->value & mark;
	entry->value |= mark;
	return had;
}

static void add_waiting(struct emulator *emulator, size_t index, uint64_t pc)
{
	if (emulator->waiting.count == MAX_WAITING_PATHS || set_mark(emulator, pc, MARK_WAITED_AT))
		return;
	struct cpu_state *copy = xmemdup(&emulator->state, used_size(&emulator->state));
	copy->pc = pc;
	*vec_splice(&emulator->waiting, index, 0, 1) = copy;
}

void emulator_follow(struct emulator *emulator, uint64_t pc)
{
	if (emulator->path_ended)
		emulator->state.pc = pc;
	else
		add_waiting(emulator, emulator->waiting.count, pc);
	emulator->path_ended = false;
}

void emulator_postpone(struct emulator *emulator)
{
	add_waiting(emulator, 0, emulator->state.pc);
	emulator->path_ended = true;
}

bool emulator_has_path(struct emulator *emulator)
{
	if (emulator->path_ended && emulator->waiting.count) {
		AUTO_FREE struct cpu_state *next = emulator->waiting.items[--emulator->waiting.count];
		memcpy(&emulator->state, next, used_size(next));
		emulator->path_ended = false;
	}
	return !emulator->path_ended && emulator->budget;
}

const struct insn_effect *emulator_step(struct emulator *emulator)
{
	struct cpu_state *state = &emulator->state;
	struct insn_effect *effect = &emulator->effect;
	uint64_t pc = state->pc;
	uint8_t bytes[INSN_MAX_SIZE];
	size_t size = emulator->input.read_code(emulator->input.context, pc, bytes, sizeof(bytes));
	*effect = (struct insn_effect){ .source = REG_COUNT, .target = term_unknown() };
	if (!emulate_insn(emulator, bytes, size))
		effect->flow = FLOW_TRAP;

	emulator->budget--;
	state->sp_age += effect->flow == FLOW_NEXT;
	state->crossed_call |= effect->flow == FLOW_CALL;
	if (effect->flow == FLOW_JUMP || effect->flow == FLOW_BRANCH)
		effect->is_repeated = set_mark(emulator, pc, MARK_JUMPED_FROM);
	emulator->path_ended = effect->is_repeated || effect->flow == FLOW_JUMP ||
			       effect->flow == FLOW_RETURN || effect->flow == FLOW_TRAP;
	return effect;
}

void emulator_set(struct emulator *emulator, unsigned reg, struct term value)
{
	struct cpu_state *state = &emulator->state;
	if (reg >= REG_COUNT)
		return;
	if (reg == REG_SP) {
		state->sp_age = 0;
		// The pc keeps its slots apart from those of a stack pointer that was lost elsewhere.
		if (value.base == TERM_UNKNOWN)
			value = (struct term){ TERM_LOST_SP, .offsets = { (int64_t)(state->pc << 16) } };
	}
	state->regs[reg] = value;
	emulator->effect.written |= UINT64_C(1) << reg;
}

static struct stack_slot *find_slot(struct cpu_state *state, const struct term *address)
{
	for (struct stack_slot *slot = state->slots; slot < state->slots + state->slot_count; slot++) {
		if (memcmp(&slot->address, address, sizeof(*address)) == 0)
			return slot;
	}
	return NULL;
}

/* The first stores are kept, as they are a prologue's, and the last slot takes the newest. */
void emulator_store(struct emulator *emulator, struct term address, struct term value)
{
	struct cpu_state *state = &emulator->state;
	struct stack_slot *slot = find_slot(state, &address);
	if (!slot && (address.base == state->regs[REG_SP].base || term_is_plain(&address, REG_FP))) {
		state->slot_count += state->slot_count < EMULATOR_MAX_SLOTS;
		slot = &state->slots[state->slot_count - 1];
	}
	if (slot)
		*slot = (struct stack_slot){ address, value };
}

struct term emulator_load(struct emulator *emulator, struct term address)
{
	const struct stack_slot *slot = find_slot(&emulator->state, &address);
	if (slot)
		return slot->value;
	if (address.base == TERM_CONSTANT && emulator->input.read_stack)
		return emulator->input.read_stack(emulator->input.context, term_value(address));
	if (address.base >= REG_COUNT || address.loads == TERM_MAX_LOADS)
		return term_unknown();
	address.loads++;
	return address;
}

struct term emulator_take(struct emulator *emulator, struct term address)
{
	struct term value = emulator_load(emulator, address);
	struct stack_slot *slot = find_slot(&emulator->state, &address);
	if (slot)
		*slot = emulator->state.slots[--emulator->state.slot_count];
	return value;
}

struct term emulator_return_address(struct emulator *emulator, int64_t pushed)
{
	const struct term *regs = emulator->state.regs;
	return CALL_PUSH_SIZE ? emulator_load(emulator, term_plus(regs[REG_SP], pushed)) : regs[REG_RETURN];
}
