#include "arch/symbolic.h"

#include <string.h>

static const struct term unknown = { TERM_UNKNOWN };

void machine_init(struct machine *machine, uint64_t pc)
{
	*machine = (struct machine){ pc };
	for (uint32_t reg = 0; reg < REG_COUNT; reg++)
		machine->regs[reg].base = reg;
}

static struct store *find_store(struct machine *m, const struct term *address)
{
	for (size_t i = 0; i < m->store_count; i++) {
		if (memcmp(&m->stores[i].address, address, sizeof(*address)) == 0)
			return &m->stores[i];
	}
	return NULL;
}

struct term machine_load(struct machine *m, struct term address)
{
	const struct store *store = find_store(m, &address);
	if (store)
		return store->value;
	if (address.base >= REG_COUNT || address.loads == TERM_MAX_LOADS)
		return unknown;
	address.loads++;
	return address;
}

/* The first stores are kept, as they are a prologue's, and the last place takes the newest. */
void machine_store(struct machine *m, struct term address, struct term value)
{
	struct store *slot = find_store(m, &address);
	bool on_stack = address.base == m->regs[REG_SP].base || term_is_plain(&address, REG_FP);
	if (!slot && on_stack && address.base != TERM_UNKNOWN) {
		m->store_count += m->store_count < MAX_STORES;
		slot = &m->stores[m->store_count - 1];
	}
	if (slot)
		*slot = (struct store){ address, value };
}

void machine_discard(struct machine *m, struct term address)
{
	struct store *used = find_store(m, &address);
	if (used)
		*used = m->stores[--m->store_count];
}

void machine_set(struct machine *m, unsigned reg, struct term value)
{
	if (reg == REG_SP && value.base >= REG_COUNT && value.base != TERM_SCRATCH)
		value = (struct term){ TERM_SCRATCH, .offsets = { (int64_t)(m->pc << 16) } };
	m->regs[reg] = value;
}

void machine_forget_scratch_registers(struct machine *m)
{
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		if (reg != REG_SP && !(REGS_CALLEE_SAVED >> reg & 1))
			m->regs[reg] = unknown;
	}
}
