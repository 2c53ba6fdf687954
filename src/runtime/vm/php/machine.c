#include "runtime/vm/php/machine.h"

#include "runtime/vm/php/cpu.h"
#include "runtime/vm/php/layout.h"

enum {
	PAST_PROLOGUE = 64,
	MAX_ADDED_STACK = 384, // The exit of a trace saves all registers.
	MIN_THREADED_LOOP_SIZE = 8 << 10,
	MAX_LOOP_RETURNS = 64,
};

static struct php_range range_of(const struct mapping *mapping, const char *name)
{
	struct symbol symbol;
	return mapping->image && image_find_symbol(mapping->image, name, false, &symbol)
		       ? (struct php_range){ symbol.elf_vaddr + mapping->bias, symbol.size }
		       : (struct php_range){ 0 };
}

static bool is_in(struct php_range range, uint64_t remote_addr)
{
	return remote_addr - range.start < range.size;
}

bool php_machine_init(struct php_machine *machine, const struct mapping *mapping)
{
	struct php_range loop = range_of(mapping, PHP_LOOP_SYMBOL);
	if (loop.start)
		*machine = (struct php_machine){ loop, range_of(mapping, "make_fcontext"),
						 range_of(mapping, "jump_fcontext") };
	return loop.start;
}

void php_machine_deinit(struct php_machine *machine)
{
	map_deinit(&machine->loop_returns);
}

/* The interpreter's frame holds old return addresses, so one counts only if the walk can go on from it. */
static bool leads_on(const struct php_machine *machine, struct walk *caller)
{
	if (map_find(&machine->loop_returns, walk_pc(caller)))
		return true;
	struct walk trial = *caller;
	trial.mapping = process_mapping_at(trial.process, walk_lookup_pc(&trial));
	if (!trial.mapping || !trial.mapping->image || !walk_is_return_address(&trial, walk_pc(&trial)))
		return false;
	bool has_caller = walk_step_default(&trial) == STEP_CALLER;
	caller->ran_out = trial.ran_out;
	caller->missed_addr = trial.missed_addr;
	return has_caller && walk_is_return_address(&trial, walk_pc(&trial));
}

/* Compiled code is jumped into, and runs in the interpreter's frame, to which it may add a little. */
static enum step_result leave_interpreter(const struct php_machine *machine, struct walk *walk)
{
	uint64_t pc = machine->loop.start + PAST_PROLOGUE;
	for (uint64_t added = 0; added <= MAX_ADDED_STACK && !walk->ran_out; added += sizeof(uint64_t)) {
		struct walk trial = *walk;
		regs_set(&trial.regs, REG_PC, pc);
		regs_set(&trial.regs, REG_SP, walk_sp(walk) + added);
		trial.mapping = process_mapping_at(walk->process, pc);
		if (walk_step_default(&trial) == STEP_CALLER && leads_on(machine, &trial)) {
			*walk = trial;
			return STEP_CALLER;
		}
		walk->ran_out = trial.ran_out;
		walk->missed_addr = trial.missed_addr;
	}
	return walk->ran_out ? STEP_BROKEN : walk_step_default(walk);
}

/* Without GCC, the interpreter is a small loop of calls, and compiled code has frames of its own. */
enum step_result php_step_compiled(const struct php_machine *machine, struct walk *walk)
{
	return machine->loop.size >= MIN_THREADED_LOOP_SIZE ? leave_interpreter(machine, walk)
							    : walk_step_default(walk);
}

static uint64_t function_of(const struct walk *walk)
{
	const struct mapping *mapping = walk->mapping;
	uint64_t start, end;
	return mapping->image && image_function_bounds(mapping->image, walk_lookup_pc(walk) - mapping->bias,
						       &start, &end)
		       ? start + mapping->bias
		       : 0;
}

bool php_is_fiber_root(const struct php_machine *machine, const struct walk *walk)
{
	return is_in(walk->interrupted ? machine->fiber_switch : machine->fiber_start, walk_lookup_pc(walk));
}

/*
 * The compiler moves the interpreter's rare paths, such as those of warnings, to a function that is not
 * exported. That one returns to where the interpreter does.
 */
static bool is_rare_path(const struct php_machine *machine, const struct walk *walk, uint64_t return_addr)
{
	return map_find(&machine->loop_returns, return_addr) &&
	       walk->mapping == process_mapping_at(walk->process, machine->loop.start);
}

static void learn_return(struct php_machine *machine, struct walk *caller)
{
	if (machine->loop_returns.count < MAX_LOOP_RETURNS && !is_in(machine->loop, walk_pc(caller)) &&
	    leads_on(machine, caller))
		map_insert(&machine->loop_returns, walk_pc(caller));
}

static uint64_t register_of(const struct walk *walk, unsigned reg)
{
	return regs_has(&walk->regs, reg) ? walk->regs.value[reg] : 0;
}

/* Compiled code may call stubs, and an interpreter that was built without GCC calls compiled code. */
static void add_to_run(struct php_machine_stack *stack, const struct walk *walk, bool is_compiled)
{
	size_t index = stack->frames.count;
	if (stack->runs.count && vec_last(&stack->runs)->last + 1 == index)
		vec_last(&stack->runs)->last = index;
	else
		vec_push(&stack->runs,
			 (struct php_run){ index, index, is_compiled, register_of(walk, php_registers.frame),
					   register_of(walk, php_registers.op) });
}

void php_read_machine_stack(struct php_machine *machine, const struct walk *walk,
			    struct php_machine_stack *stack)
{
	struct walk caller = *walk;
	while (caller.mapping && stack->frames.count < WALK_MAX_FRAMES) {
		caller.ran_out = false;
		struct walk callee = caller;
		bool is_compiled = php_is_jit_memory(callee.mapping);
		enum step_result result = php_is_fiber_root(machine, &callee) ? STEP_ROOT
					  : is_compiled ? php_step_compiled(machine, &caller)
							: walk_step_default(&caller);
		uint64_t return_addr = result == STEP_CALLER ? walk_pc(&caller) : 0;
		bool is_run = is_compiled || is_in(machine->loop, walk_lookup_pc(&callee));
		if (is_run && return_addr)
			learn_return(machine, &caller);
		if (is_run || is_rare_path(machine, &callee, return_addr))
			add_to_run(stack, &callee, is_compiled);
		vec_push(&stack->frames,
			 (struct php_machine_frame){ walk_sp(&callee), function_of(&callee) });

		stack->is_fiber = is_in(machine->fiber_start, walk_lookup_pc(&callee));
		stack->rooted = result != STEP_BROKEN && !return_addr;
		caller.mapping =
			return_addr ? process_mapping_at(walk->process, walk_lookup_pc(&caller)) : NULL;
	}
}

void php_machine_stack_deinit(struct php_machine_stack *stack)
{
	vec_free(&stack->frames);
	vec_free(&stack->runs);
}
