/* A search through a function's paths, shortest first. Paths across a call come last, as it may not return.
 */
#include "arch/symbolic.h"
#include "base/map.h"
#include "base/vec.h"

enum { MAX_INSTRUCTIONS = 6000, MAX_OPEN_PATHS = 96, WORD = 8 };

struct paths {
	VEC(struct machine *) list;
	size_t next;
};

struct search {
	const struct code_reader *reader;
	struct paths near, far; // The second have crossed a call since the first were begun.
	struct map visited;
	size_t open_paths;
	bool crossed_call, addressed_by_fp;

	uint64_t goal; // A pc to get to; or 0, to find the ways out.
	struct term goal_sp, goal_fp;
	struct frame_rules *found;
	bool done;
};

static void open_path(struct search *search, struct paths *paths, const struct machine *from, uint64_t pc)
{
	if (search->open_paths == MAX_OPEN_PATHS || map_find(&search->visited, pc))
		return;
	struct machine *machine = xmemdup(from, sizeof(*from));
	machine->pc = pc;
	vec_push(&paths->list, machine);
	search->open_paths++;
}

static struct machine *take_path(struct search *search)
{
	if (search->near.next == search->near.list.count) {
		vec_free(&search->near.list);
		search->near = search->far;
		search->far = (struct paths){ 0 };
		search->crossed_call = true;
	}
	if (search->near.next == search->near.list.count)
		return NULL;
	search->open_paths--;
	return search->near.list.items[search->near.next++];
}

static struct frame_rule blank_rule(void)
{
	struct frame_rule rule = { 0 };
	for (unsigned reg = 0; reg < REG_COUNT; reg++)
		rule.regs[reg].base = TERM_UNKNOWN;
	return rule;
}

static struct frame_rule rule_of(const struct machine *m)
{
	struct frame_rule rule = blank_rule();
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		if ((reg == REG_SP || REGS_CALLERS >> reg & 1) && m->regs[reg].base < REG_COUNT)
			rule.regs[reg] = m->regs[reg];
	}
	return rule;
}

/* A link register is of no more use once it has been returned to. */
static void set_return_address(struct frame_rule *rule, struct term address)
{
	rule->regs[REG_RETURN] = (struct term){ TERM_UNKNOWN };
	rule->regs[REG_PC] = address;
}

static void add_rule(struct search *search, const struct frame_rule *rule)
{
	struct frame_rules *found = search->found;
	if (search->goal || rule->regs[REG_SP].base == TERM_UNKNOWN)
		return;
	for (size_t i = 0; i < found->count; i++) {
		const struct frame_rule *known = &found->rules[i];
		if (known->joins == rule->joins &&
		    (rule->joins ||
		     memcmp(&known->regs[REG_PC], &rule->regs[REG_PC], sizeof(struct term)) == 0))
			return;
	}

	// A frame pointer's rule, or one that took nothing on trust, needs no second opinion.
	bool certain = !rule->joins && (frame_rule_uses_fp(rule) || !search->crossed_call);
	size_t at = certain ? 0 : found->count;
	memmove(&found->rules[at + 1], &found->rules[at], (found->count++ - at) * sizeof(*rule));
	found->rules[at] = *rule;
	search->done = certain || found->count == MAX_FRAME_RULES;
}

static void add_return(struct search *search, const struct machine *m, struct term address)
{
	struct frame_rule rule = rule_of(m);
	if (address.base >= REG_COUNT)
		return;
	set_return_address(&rule, address);

	// Code that drops a varying number of arguments moves its return address. The frame began where that
	// was.
	if (rule.regs[REG_SP].base == TERM_UNKNOWN && address.loads) {
		address.offsets[address.loads--] = 0;
		rule.regs[REG_SP] = term_plus(address, WORD);
	}
	add_rule(search, &rule);
}

static void follow_jump(struct search *search, const struct machine *m, struct term target)
{
	uint64_t address = (uint64_t)target.offsets[0];
	if (target.base != TERM_CONSTANT)
		return;
	if (search->reader->is_described(search->reader->context, address)) {
		struct frame_rule rule = rule_of(m);
		rule.joins = address;
		add_rule(search, &rule);
	} else {
		open_path(search, &search->near, m, address);
	}
}

/* The machine began at the entry, where the return address was at hand. Turn that round. */
static void add_rule_from_entry(struct search *search, const struct machine *m)
{
	unsigned anchor = term_is_plain(&m->regs[REG_FP], REG_SP) ? REG_FP : REG_SP;
	if (!term_is_plain(&m->regs[anchor], REG_SP))
		return;
	struct term entry_sp = { anchor, .offsets = { (int64_t) - (uint64_t)m->regs[anchor].offsets[0] } };

	struct frame_rule rule = blank_rule();
	rule.regs[REG_SP] = term_plus(entry_sp, CALL_PUSH_SIZE);
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		if (REGS_CALLERS >> reg & 1 && term_is_plain(&m->regs[reg], reg) && !m->regs[reg].offsets[0])
			rule.regs[reg] = m->regs[reg];
	}
	for (const struct store *store = m->stores; store < m->stores + m->store_count; store++) {
		unsigned reg = store->value.base;
		if (reg < REG_COUNT && REGS_CALLERS >> reg & 1 && !store->value.loads &&
		    !store->value.offsets[0] && term_is_plain(&store->address, REG_SP)) {
			rule.regs[reg] = term_plus(entry_sp, store->address.offsets[0]);
			rule.regs[reg].loads = 1;
		}
	}
	struct term pushed = entry_sp;
	pushed.loads = 1;
	set_return_address(&rule, CALL_PUSH_SIZE ? pushed : rule.regs[REG_RETURN]);
	search->found->rules[search->found->count++] = rule;
}

/* Runs up to the next transfer of control. */
static void follow_path(struct search *search, struct machine *m)
{
	struct transfer transfer = { FLOW_NEXT };
	while (transfer.flow == FLOW_NEXT || transfer.flow == FLOW_NOP) {
		if (m->pc == search->goal) {
			search->goal_sp = m->regs[REG_SP];
			search->goal_fp = m->regs[REG_FP];
			add_rule_from_entry(search, m);
			search->done = true;
			return;
		}
		if (m->pc == search->reader->end || map_find(&search->visited, m->pc) ||
		    search->visited.count == MAX_INSTRUCTIONS)
			return;
		map_insert(&search->visited, m->pc);
		if (!machine_step(m, search->reader, &transfer))
			return;
		search->addressed_by_fp |= m->addressed_by_fp;
	}

	if (transfer.flow == FLOW_RETURN)
		add_return(search, m, transfer.target);
	if (transfer.flow == FLOW_JUMP || transfer.flow == FLOW_BRANCH)
		follow_jump(search, m, transfer.target);
	if (transfer.flow == FLOW_BRANCH || transfer.flow == FLOW_CALL)
		open_path(search, transfer.flow == FLOW_CALL ? &search->far : &search->near, m, m->pc);
}

static void run_search(struct search *search, uint64_t start)
{
	struct machine first;
	machine_init(&first, start);
	search->found->count = 0;
	open_path(search, &search->near, &first, start);
	for (struct machine *machine; (machine = take_path(search)); free(machine)) {
		if (!search->done)
			follow_path(search, machine);
	}
	search->found->addresses_by_fp = search->addressed_by_fp;
	map_deinit(&search->visited);
}

void frame_rules_to_return(const struct code_reader *reader, uint64_t pc, struct frame_rules *rules_out)
{
	run_search(&(struct search){ reader, .found = rules_out }, pc);
}

bool frame_rule_from_entry(const struct code_reader *reader, uint64_t entry, uint64_t pc,
			   struct frame_rule *rule_out)
{
	struct frame_rules found;
	run_search(&(struct search){ reader, .goal = pc, .found = &found }, entry);
	if (found.count)
		*rule_out = found.rules[0];
	return found.count;
}

bool frame_fp_height(const struct code_reader *reader, uint64_t entry, uint64_t pc, uint64_t *height_out)
{
	struct frame_rules found;
	struct search search = { reader, .goal = pc, .found = &found };
	run_search(&search, entry);
	if (!search.done || !term_is_plain(&search.goal_sp, REG_SP) ||
	    !term_is_plain(&search.goal_fp, REG_SP) || search.goal_fp.offsets[0] < search.goal_sp.offsets[0])
		return false;
	*height_out = (uint64_t)search.goal_fp.offsets[0] - (uint64_t)search.goal_sp.offsets[0];
	return true;
}
