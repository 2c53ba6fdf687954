#include "runtime/vm/luajit/top.h"

#include "arch/insn.h"

enum {
	MAX_SAVED_WORDS = 64,
	MAX_CALL_SIZE = 8,
};

struct top_search {
	const struct lua_interpreter *interpreter;
	const struct capture_job *job;
	struct memory *memory;
	const struct regs *regs;
	const struct lua_thread *thread;
	struct lua_c_frame c_frame;
	struct lua_stack *stack;
};

static bool fits(const struct top_search *search, struct lua_top top)
{
	return lua_read_stack(search->memory, search->thread, top, search->stack);
}

static bool fits_with_pc(const struct top_search *search, uint64_t base, uint64_t pc)
{
	return fits(search, (struct lua_top){ base, pc, .needs_pc = true });
}

static uint64_t trace_holding(const struct top_search *search, uint32_t number, uint64_t remote_addr)
{
	if (!number || number > UINT16_MAX)
		return 0;
	struct memory *memory = search->memory;
	uint64_t all = memory_u64(memory, search->thread->global + search->interpreter->traces_offset),
		 trace = memory_u64(memory, all + (uint64_t)number * LJ_SLOT);
	bool holds = memory_u8(memory, trace + LJ_OBJECT_TYPE) == LJ_TYPE_TRACE &&
		     memory_u16(memory, trace + LJ_TRACE_NUMBER) == number &&
		     remote_addr - memory_u64(memory, trace + LJ_TRACE_CODE) <
			     memory_u32(memory, trace + LJ_TRACE_CODE_SIZE);
	return holds ? trace : 0;
}

static bool follows_call(struct memory *memory, uint64_t remote_addr)
{
	uint8_t before[MAX_CALL_SIZE];
	return remote_addr == lua_pointer(remote_addr) &&
	       memory_read(memory, remote_addr - sizeof(before), before, sizeof(before)) &&
	       insn_ends_with_call(before, sizeof(before));
}

/* The return address is just below the trace's spill slots. While the collector runs, the number is not kept.
 */
static void find_calling_trace(const struct top_search *search, int32_t state, uint64_t trace_sp,
			       struct lua_trace_place *place)
{
	for (uint64_t size = 0; size <= LUA_MAX_TRACE_STACK; size += LUA_STACK_ALIGNMENT) {
		uint64_t at = trace_sp - size - LJ_SLOT;
		if (at < search->regs->value[REG_SP])
			break;
		uint64_t pc = lua_stack_word(search->job, at);
		uint32_t number = (uint32_t)state;
		if (state == LJ_STATE_COLLECTOR && follows_call(search->memory, pc))
			number = lua_trace_number_before(search->interpreter, search->memory, pc);
		uint64_t trace = trace_holding(search, number, pc - 1);
		if (trace && memory_u16(search->memory, trace + LJ_TRACE_STACK_SIZE) == size) {
			*place = (struct lua_trace_place){ true, trace, pc, .returns = true };
			return;
		}
	}
}

/* The state is still the last trace's during the first instructions of the next. */
static struct lua_trace_place find_trace(const struct top_search *search, int32_t state)
{
	uint64_t pc = search->regs->value[REG_PC],
		 trace_sp = search->c_frame.remote_addr - (LJ_C_FRAME_SIZE_IN_TRACE - LJ_C_FRAME_SIZE),
		 trace = trace_holding(search, (uint32_t)state, pc);
	bool may_be_leaf = trace_sp - search->regs->value[REG_SP] <= LUA_MAX_TRACE_STACK &&
			   search->regs->value[LUA_REG_DISPATCH] ==
				   search->thread->global + search->interpreter->dispatch_offset &&
			   !lua_range_has(search->interpreter->code, pc);
	if (!trace && may_be_leaf)
		trace = trace_holding(search, lua_trace_number_after(search->interpreter, search->memory, pc),
				      pc);
	struct lua_trace_place place = { true, trace, trace || may_be_leaf ? pc : 0 };
	if (!trace)
		find_calling_trace(search, state, trace_sp, &place);
	return place;
}

/* Whether the pc's register holds the link of the frame at the base, and not that of one beyond it. */
static bool holds_link(const struct regs *regs)
{
	uint64_t link = regs->value[LUA_REG_PC], distance = link & ~(uint64_t)LJ_LINK_WHOLE_KIND;
	return link && (link & LJ_LINK_WHOLE_KIND) != LJ_LINK_VARARG &&
	       regs->value[LUA_REG_NEXT_BASE] != regs->value[LUA_REG_BASE] + distance;
}

/*
 * In a call or a return the pc's register has the link, while the frame's own slots may be stale or hold
 * results. Around a call of C the base is elsewhere, and in a return to C it is in the pc's register.
 */
static bool read_from_registers(const struct top_search *search)
{
	uint64_t base = search->regs->value[LUA_REG_BASE], pc = search->regs->value[LUA_REG_PC];
	if (pc <= LJ_LINK_WHOLE_KIND && (pc & LJ_LINK_KIND) == LJ_LINK_C) // C has only just entered.
		return fits(search, (struct lua_top){ search->thread->base });
	return fits_with_pc(search, base, pc) ||
	       (holds_link(search->regs) && fits(search, (struct lua_top){ base, .link = pc })) ||
	       fits_with_pc(search, search->regs->value[LUA_REG_SAVED_BASE], pc) ||
	       fits_with_pc(search, search->thread->base, pc) || fits(search, (struct lua_top){ pc }) ||
	       fits(search, (struct lua_top){ base });
}

/* A register as the interpreter left it: it is unchanged, or some callee has pushed it. */
static uint64_t saved_value(const struct top_search *search, unsigned reg, unsigned index)
{
	uint64_t at = search->c_frame.remote_addr - (index + UINT64_C(1)) * LJ_SLOT;
	return !index				   ? search->regs->value[reg]
	       : at >= search->regs->value[REG_SP] ? lua_stack_word(search->job, at)
						   : 0;
}

static bool read_from_saved_registers(const struct top_search *search)
{
	for (unsigned i = 0; i < MAX_SAVED_WORDS; i++) {
		uint64_t base = saved_value(search, LUA_REG_SAVED_BASE, i);
		if (base <= search->thread->bottom || base > search->thread->end)
			continue;
		for (unsigned j = 0; j < MAX_SAVED_WORDS; j++) {
			uint64_t pc = saved_value(search, LUA_REG_PC, j);
			if (pc && pc % LJ_INSTRUCTION == 0 && fits_with_pc(search, base, pc))
				return true;
		}
	}
	return false;
}

static bool read_from_call(const struct top_search *search, int32_t state)
{
	uint64_t return_addr = lua_stack_word(search->job, search->c_frame.remote_addr - LJ_SLOT);

	// The handler of a trace's exit has saved the base, and has registers where the return address would
	// be.
	if (!lua_range_has(search->interpreter->code, return_addr))
		return state <= LJ_STATE_COLLECTOR && fits(search, (struct lua_top){ search->thread->base });
	return lua_call_keeps_base(search->memory, return_addr)
		       ? read_from_saved_registers(search)
		       : fits(search, (struct lua_top){ search->thread->base, search->c_frame.saved_pc });
}

bool lua_read_from_top(const struct lua_interpreter *interpreter, const struct capture_job *job,
		       const struct lua_thread *thread, struct lua_stack *stack,
		       struct lua_trace_place *place_out)
{
	const struct regs *regs = &job->event->sample.regs;
	struct top_search search = { interpreter, job, job->memory, regs, thread, thread->c_frames.items[0],
				     stack };
	uint64_t pc = regs->value[REG_PC], depth = search.c_frame.remote_addr - regs->value[REG_SP];
	bool has_registers = lua_range_has(interpreter->code, pc) && regs_has(regs, LUA_REG_BASE);
	int32_t state = (int32_t)memory_u32(job->memory, thread->global + LJ_GLOBAL_STATE);
	uint64_t trace_base = memory_u64(job->memory, thread->global + interpreter->trace_base_offset);

	*place_out = (struct lua_trace_place){ 0 };
	if (has_registers && !depth)
		return search.c_frame.runs_lua ? read_from_registers(&search)
					       : fits(&search, (struct lua_top){ thread->base });
	if (trace_base && memory_u64(job->memory, thread->global + interpreter->running_thread_offset) ==
				  thread->remote_addr)
		*place_out = find_trace(&search, state);
	if (has_registers && !place_out->trace &&
	    fits_with_pc(&search, regs->value[LUA_REG_BASE], regs->value[LUA_REG_PC]))
		return true;
	return place_out->is_running ? fits(&search, (struct lua_top){ trace_base })
				     : read_from_call(&search, state);
}
