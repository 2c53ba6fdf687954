/* LuaJIT: each run of its interpreter is replaced by the Lua functions that it is running, and by its trace.
 */
#include "runtime/runtime.h"
#include "runtime/vm/luajit/capture.h"
#include "runtime/vm/luajit/names.h"
#include "unwind/interleave.h"

#define SYMBOL "luaJIT_setmode"

/* How many samples in the interpreter may have no frames, before any has had some. */
enum { MAX_FAILED_CHECKS = 200 };

/* What the VM says that it is doing. A stripped build has no symbols to show it. */
enum lua_work { LUA_WORK_NONE, LUA_WORK_COLLECTOR, LUA_WORK_COMPILER, LUA_WORK_EXIT, LUA_WORK_COUNT };

struct luajit {
	struct runtime runtime;
	struct target *target;
	struct lua_interpreter interpreter;
	struct lua_names names;
	struct function *works[LUA_WORK_COUNT];
	bool has_shown_frames;
	unsigned failed_checks;
};

struct lua_walk {
	const struct lua_capture *captured;
	size_t next_run; // The first that the walk has not left.
	const struct lua_run *trace_run; // The one that is in compiled code, until the walk has met that.
	struct code *code; // Of that; may be NULL.
	enum lua_work work; // Until it has its frame.
	bool has_met_interpreter;
};

static struct luajit *self(struct stepper *stepper)
{
	return container_of(stepper, struct luajit, runtime.stepper);
}

static bool has_given_up(const struct luajit *lua)
{
	return lua->failed_checks >= MAX_FAILED_CHECKS;
}

static void fail_check(struct luajit *lua)
{
	if (lua->has_shown_frames || ++lua->failed_checks != MAX_FAILED_CHECKS)
		return;
	lua_withdraw_reader(lua->target->capture_plan);
	target_note(
		lua->target, NOTE_WARNING,
		"Lua functions are missing, since the objects of this LuaJIT are not laid out as expected; "
		"use a LuaJIT 2.1 from 2022 or later, built with the default options");
}

/* The interpreter goes on while the compiler records it. */
static enum lua_work work_of(const struct luajit *lua, const struct walk *walk, int32_t state)
{
	if (state == LJ_STATE_EXIT)
		return LUA_WORK_EXIT;
	if (lua_range_has(lua->interpreter.code, walk_pc(walk)))
		return LUA_WORK_NONE;
	return state == LJ_STATE_COLLECTOR				   ? LUA_WORK_COLLECTOR
	       : state <= LJ_STATE_RECORDER && state >= LJ_STATE_ASSEMBLER ? LUA_WORK_COMPILER
									   : LUA_WORK_NONE;
}

static struct code *code_of(struct luajit *lua, const struct lua_run *run)
{
	return run->trace
		       ? lua_code_of(&lua->names, run->global, run->trace, run->place.pc - run->place.returns)
		       : NULL;
}

static void interleave_run(struct luajit *lua, struct walk *walk, const struct lua_run *run, bool has_code)
{
	struct lua_walk *own = walk->state;
	struct native_anchor anchor = { run->c_frame };
	if (own->work && run->frame_count && !own->trace_run) {
		interleave_source(walk, lua->works[own->work], 0, (struct tier){ CODE_STUB }, anchor);
		own->work = LUA_WORK_NONE;
	}
	if (run->is_torn)
		interleave_mark(walk, MARK_PARTIAL, anchor);
	for (size_t i = has_code; i < run->frame_count; i++) {
		const struct lua_frame *frame = &own->captured->frames.items[run->first_frame + i];
		struct tier tier = { frame->callee.c_stamp ? CODE_NATIVE : CODE_INTERPRETED };
		if (!i && run->place.is_running && !frame->callee.c_stamp)
			tier = (struct tier){ CODE_OPTIMIZED, "trace" };
		struct function *function = frame->callee.function || frame->callee.c_stamp
						    ? lua_function_of(&lua->names, run->global, frame->callee)
						    : NULL;
		if (function)
			interleave_source(walk, function, frame->line, tier, anchor);
		else if (!frame->callee.c_stamp)
			interleave_mark(walk, MARK_INTERPRETED, anchor);
		lua->has_shown_frames |= frame->callee.function != NULL;
	}
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct luajit *lua = self(stepper);
	struct lua_walk *own = walk->state;
	own->captured = has_given_up(lua) ? NULL : lua_captured(&walk->event->sample);
	if (!own->captured)
		return;
	lua_names_begin(&lua->names, walk->event->time_ns);
	own->work = work_of(lua, walk, own->captured->state);
	bool is_torn = false;
	vec_for_each(run, &own->captured->runs) {
		// Another state may have been called from a trace. That trace gets no more than its frame.
		if (!own->trace_run && run->place.pc) {
			own->trace_run = run;
			own->code = code_of(lua, run);
			lua->has_shown_frames |= own->code != NULL;
		}
		interleave_run(lua, walk, run, own->trace_run == run && own->code);
		is_torn |= run->is_torn;
	}
	target_count(lua->target, "lua_torn_stacks", is_torn);
}

static void push_trace(struct luajit *lua, struct walk *walk)
{
	struct lua_walk *own = walk->state;
	const struct lua_run *run = TAKE(own->trace_run);
	if (own->work)
		walk_push_source(walk, lua->works[own->work], 0, (struct tier){ CODE_STUB });
	if (own->code)
		walk_push_code_at(walk, own->code, run->place.pc, run->place.returns);
}

/* A trace has no frame of its own: it runs in the interpreter's, with more on the stack. */
static enum step_result leave_trace(struct luajit *lua, struct walk *walk)
{
	uint64_t c_frame = ((struct lua_walk *)walk->state)->trace_run->c_frame;
	push_trace(lua, walk);
	return walk_return_to(walk, lua->interpreter.enters_trace.start, c_frame, 0);
}

static const struct lua_run *next_run(struct walk *walk)
{
	struct lua_walk *own = walk->state;
	size_t count = own->captured ? own->captured->runs.count : 0;
	while (own->next_run < count && own->captured->runs.items[own->next_run].c_frame < walk_sp(walk))
		own->next_run++;
	return own->next_run < count ? &own->captured->runs.items[own->next_run] : NULL;
}

/* Its unwind data is that of a whole C frame with nothing below it. */
static enum step_result leave_interpreter(struct luajit *lua, struct walk *walk)
{
	struct lua_walk *own = walk->state;
	const struct lua_run *run = next_run(walk);
	uint64_t pc = walk_lookup_pc(walk);
	bool has_run =
		run && (run->c_frame == walk_sp(walk) || lua_range_has(lua->interpreter.enters_trace, pc) ||
			lua_range_has(lua->interpreter.leaves_trace, pc));
	if (has_run && run == own->trace_run)
		return leave_trace(lua, walk);
	if (has_run) {
		regs_set(&walk->regs, REG_SP, run->c_frame);
		return walk_step_default(walk);
	}

	bool is_unlinked = own->captured && walk->interrupted;
	enum step_result result = walk->interrupted && !lua_range_has(lua->interpreter.leaves_trace, pc)
					  ? lua_step_half_frame(walk)
					  : STEP_NOT_MINE;
	if (result != STEP_NOT_MINE)
		return result;
	if (!is_unlinked)
		walk_push_mark(walk, MARK_PARTIAL);
	return walk_step_default(walk);
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct luajit *lua = self(stepper);
	struct lua_walk *own = walk->state;
	if (!walk->mapping || has_given_up(lua))
		return STEP_NOT_MINE;
	if (own->trace_run && walk_pc(walk) == own->trace_run->place.pc &&
	    walk->mapping->kind == MAPPING_GENERATED)
		return leave_trace(lua, walk);
	if (!walk->mapping->image || !lua_range_has(lua->interpreter.code, walk_lookup_pc(walk)))
		return STEP_NOT_MINE;
	own->has_met_interpreter = true;
	return leave_interpreter(lua, walk);
}

static enum step_result end(struct stepper *stepper, struct walk *walk, enum step_result result)
{
	struct lua_walk *own = walk->state;
	if (own->trace_run)
		push_trace(self(stepper), walk);
	if (own->captured && own->has_met_interpreter)
		fail_check(self(stepper));
	return result;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	static const char *const works[LUA_WORK_COUNT] = { [LUA_WORK_COLLECTOR] = "[stub LuaJIT collector]",
							   [LUA_WORK_COMPILER] = "[stub LuaJIT compiler]",
							   [LUA_WORK_EXIT] = "[stub LuaJIT trace exit]" };
	struct memory *memory = target->process->memory;
	if (!memory_exists(memory) || !mapping_export(mapping, SYMBOL))
		return NULL;
	struct lua_interpreter interpreter;
	TRY(lua_interpreter_find(mapping, &interpreter));
	if (memory_is_denied(memory))
		return error_new(
			ERROR_DENIED,
			"Lua functions are missing, since the memory of process %d cannot be read; %s",
			target->process->pid, MEMORY_REMEDY);
	lua_publish_reader(target->capture_plan, &interpreter);

	struct luajit *lua = NEW(struct luajit);
	*lua = (struct luajit){ { .stepper = { begin, step, end, sizeof(struct lua_walk) } },
				target,
				interpreter };
	lua_names_init(&lua->names, target->process);
	for (size_t work = LUA_WORK_NONE + 1; work < LUA_WORK_COUNT; work++)
		lua->works[work] = function_create(works[work], NULL, 0, NULL);
	*runtime_out = &lua->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct luajit *lua = container_of(runtime, struct luajit, runtime);
	for (size_t work = 0; work < LUA_WORK_COUNT; work++)
		function_drop(lua->works[work]);
	lua_names_deinit(&lua->names);
}

const struct runtime_ops luajit_ops = {
	.name = "LuaJIT",
	.release = { SYMBOL, "LuaJIT " },
	.attach = attach,
	.detach = detach,
};
