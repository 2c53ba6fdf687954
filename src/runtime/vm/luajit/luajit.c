/* LuaJIT: each run of its interpreter is replaced by the trace and the Lua functions that it is running. */
#include "runtime/runtime.h"
#include "runtime/vm/luajit/capture.h"
#include "runtime/vm/luajit/names.h"
#include "runtime/vm/luajit/release.h"

#define REMEDY "use a LuaJIT 2.1 from 2022 or later, built with the default options"

/* How many captures may make no sense, before any has had a Lua function: in all, and in a short run. */
enum { MAX_FAILED_CHECKS = 200, MAX_FAILED_CHECKS_AT_END = 2 };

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
	enum lua_work work; // Until it has its frame.
	bool lacks_frames;
};

static struct luajit *self(struct stepper *stepper)
{
	return container_of(stepper, struct luajit, runtime.stepper);
}

static bool has_given_up(const struct luajit *lua)
{
	return lua->failed_checks >= MAX_FAILED_CHECKS;
}

static void warn_of_layout(struct luajit *lua)
{
	target_note(lua->target, NOTE_WARNING,
		    "Lua functions are missing, since the objects of this LuaJIT are not laid out as "
		    "expected; " REMEDY);
}

static void fail_check(struct luajit *lua)
{
	if (lua->has_shown_frames || ++lua->failed_checks != MAX_FAILED_CHECKS)
		return;
	lua_withdraw_reader(lua->target->capture_plan);
	warn_of_layout(lua);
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

static void push_frame(struct luajit *lua, struct walk *walk, const struct lua_run *run, size_t index)
{
	const struct lua_walk *own = walk->state;
	const struct lua_frame *frame = &own->captured->frames.items[run->first_frame + index];
	if (!frame->callee.function && !frame->callee.c_stamp) {
		walk_push_mark(walk, MARK_INTERPRETED);
		return;
	}
	struct tier tier = frame->callee.c_stamp	     ? (struct tier){ CODE_NATIVE }
			   : !index && run->place.is_running ? LUA_TRACE_TIER
							     : (struct tier){ CODE_INTERPRETED };
	struct function *function = lua_function_of(&lua->names, run->global, frame->callee);
	if (function)
		walk_push_source(walk, function, frame->line, tier);
	lua->has_shown_frames |= frame->callee.function != NULL;
}

static void push_run(struct luajit *lua, struct walk *walk, const struct lua_run *run)
{
	struct lua_walk *own = walk->state;
	if (own->work && run->frame_count) {
		walk_push_source(walk, lua->works[own->work], 0, (struct tier){ CODE_STUB });
		own->work = LUA_WORK_NONE;
	}
	if (run->is_torn)
		walk_push_mark(walk, MARK_PARTIAL);
	own->lacks_frames |= run->is_torn;

	const struct lua_trace_place *place = &run->place;
	struct code *code =
		run->trace ? lua_code_of(&lua->names, run->global, run->trace, place->pc - place->returns)
			   : NULL;
	if (code)
		walk_push_code_at(walk, code, place->pc, place->returns);
	lua->has_shown_frames |= code != NULL;
	for (size_t i = code ? 1 : 0; i < run->frame_count; i++)
		push_frame(lua, walk, run, i);
}

/* @return The run that comes next, or NULL. */
static const struct lua_run *push_runs_below(struct luajit *lua, struct walk *walk, uint64_t stack_addr)
{
	struct lua_walk *own = walk->state;
	for (; own->captured && own->next_run < own->captured->runs.count; own->next_run++) {
		const struct lua_run *run = &own->captured->runs.items[own->next_run];
		if (run->c_frame >= stack_addr)
			return run;
		push_run(lua, walk, run);
	}
	return NULL;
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
}

/* Its unwind data is that of a whole C frame with nothing below it. */
static enum step_result leave_interpreter(struct luajit *lua, struct walk *walk, const struct lua_run *run)
{
	struct lua_walk *own = walk->state;
	uint64_t pc = walk_lookup_pc(walk);
	bool is_exit = lua_range_has(lua->interpreter.leaves_trace, pc);
	if (run &&
	    (run->c_frame == walk_sp(walk) || is_exit || lua_range_has(lua->interpreter.enters_trace, pc))) {
		push_runs_below(lua, walk, run->c_frame + 1);
		regs_set(&walk->regs, REG_SP, run->c_frame);
		return walk_step_default(walk);
	}

	enum step_result result = walk->interrupted && !is_exit ? lua_step_half_frame(walk) : STEP_NOT_MINE;
	if (result != STEP_NOT_MINE)
		return result;
	if (!own->captured || !walk->interrupted) { // Otherwise it has yet to be linked to its thread.
		own->lacks_frames = true;
		walk_push_mark(walk, MARK_PARTIAL);
	}
	return is_exit && !lua_skip_exit_state(walk) ? STEP_BROKEN : walk_step_default(walk);
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct luajit *lua = self(stepper);
	if (has_given_up(lua))
		return STEP_NOT_MINE;

	const struct lua_run *run = push_runs_below(lua, walk, walk_sp(walk));
	if (walk->mapping && walk->mapping->image)
		return lua_range_has(lua->interpreter.code, walk_lookup_pc(walk))
			       ? leave_interpreter(lua, walk, run)
			       : STEP_NOT_MINE;

	// A trace runs in the interpreter's frame. Its memory may have come and gone before its mapping was
	// seen.
	return run && walk_pc(walk) == run->place.pc
		       ? walk_return_to(walk, lua->interpreter.enters_trace.start, run->c_frame, 0)
		       : STEP_NOT_MINE;
}

/* What lies beyond the root is of another stack, such as a fiber's. */
static enum step_result end(struct stepper *stepper, struct walk *walk, enum step_result result)
{
	struct luajit *lua = self(stepper);
	struct lua_walk *own = walk->state;
	push_runs_below(lua, walk, result == STEP_ROOT ? walk_sp(walk) : UINT64_MAX);
	if (own->captured && own->lacks_frames) {
		target_count(lua->target, "lua_torn_stacks", 1);
		fail_check(lua);
	}
	return result;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	static const char *const works[LUA_WORK_COUNT] = { [LUA_WORK_COLLECTOR] = "[stub LuaJIT collector]",
							   [LUA_WORK_COMPILER] = "[stub LuaJIT compiler]",
							   [LUA_WORK_EXIT] = "[stub LuaJIT trace exit]" };
	struct memory *memory = target->process->memory;
	if (!memory_exists(memory) || !mapping->image || !lua_interpreter_is_in(mapping->image))
		return NULL;
	struct lua_interpreter interpreter;
	if (!lua_interpreter_find(mapping, &interpreter))
		return error_new(ERROR_UNSUPPORTED,
				 "Lua functions are missing, since the LuaJIT in %s is not a build that "
				 "jitsight knows; " REMEDY,
				 mapping->path);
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

static void poll_checks(struct runtime *runtime, bool last)
{
	struct luajit *lua = container_of(runtime, struct luajit, runtime);
	if (last && !lua->has_shown_frames && lua->failed_checks > MAX_FAILED_CHECKS_AT_END)
		warn_of_layout(lua);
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
	.release = { .version_prefix = LUAJIT_VERSION_PREFIX, .is_in = lua_interpreter_is_in },
	.attach = attach,
	.poll = poll_checks,
	.detach = detach,
};
