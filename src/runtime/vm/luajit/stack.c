#include "runtime/vm/luajit/stack.h"

/* A frame that a metamethod or a stitched trace returns to has two more slots below its head. */
enum { CONTINUATION_BELOW = 4 * LJ_SLOT, CONTINUED_PC_BELOW = 3 * LJ_SLOT };

struct climb {
	struct memory *memory;
	const struct lua_thread *thread;
	struct lua_stack *stack;
	struct lua_top at;
	uint32_t c_links; // How many have been passed.
	bool skips; // The next frame is not shown.

	// Recursion repeats these.
	uint64_t last_closure;
	struct lua_closure closure;
	struct lua_proto proto;
};

static bool read_function(struct climb *climb, uint64_t closure)
{
	if (closure == climb->last_closure)
		return closure;
	climb->last_closure = closure;
	climb->proto = (struct lua_proto){ 0 };
	return lua_read_closure(climb->memory, closure, &climb->closure) &&
	       (climb->closure.c_stamp ||
		lua_read_proto(climb->memory, climb->closure.bytecode - LJ_PROTO_SIZE, &climb->proto));
}

static bool add_frame(struct climb *climb, uint64_t value)
{
	// The VM marks frames of its own with the thread, in place of a closure.
	if (lua_pointer(value) == climb->thread->remote_addr)
		return !climb->at.needs_pc;
	if (!read_function(climb, lua_object(value, LJ_TYPE_FUNCTION)))
		return false;
	uint64_t pc = climb->at.pc;
	uint32_t position = lua_position(&climb->proto, pc - LJ_INSTRUCTION);
	bool is_entering = pc == climb->closure.bytecode || pc == climb->closure.bytecode + LJ_INSTRUCTION;
	vec_push(climb->stack, (struct lua_stack_frame){ climb->proto, climb->closure.c_stamp,
							 is_entering ? 0 : position, climb->c_links });
	return !climb->at.needs_pc || is_entering || position != LUA_NO_POSITION;
}

static bool follow_lua_link(struct climb *climb, uint64_t link)
{
	struct lua_instruction call = lua_instruction_at(climb->memory, link - LJ_INSTRUCTION);
	climb->at =
		(struct lua_top){ climb->at.base - LJ_FRAME_HEAD - (uint64_t)call.a * LJ_SLOT, link, true };
	return call.op >= LJ_OP_CALLM;
}

static bool follow_link(struct climb *climb, uint64_t link)
{
	climb->skips = (link & LJ_LINK_WHOLE_KIND) == LJ_LINK_VARARG;
	if ((link & LJ_LINK_KIND) == LJ_LINK_LUA)
		return follow_lua_link(climb, link);

	uint64_t base = climb->at.base, distance = link & ~(uint64_t)LJ_LINK_WHOLE_KIND;
	climb->at = (struct lua_top){ base - distance };
	if ((link & LJ_LINK_KIND) == LJ_LINK_C) {
		climb->c_links++;
	} else if ((link & LJ_LINK_WHOLE_KIND) == LJ_LINK_CONTINUATION) {
		climb->c_links +=
			memory_u64(climb->memory, base - CONTINUATION_BELOW) == LJ_CONTINUES_CALLBACK;
		climb->at.pc = memory_u64(climb->memory, base - CONTINUED_PC_BELOW);
	}
	return distance >= LJ_FRAME_HEAD && distance < base;
}

/*
 * Each C frame that runs Lua has one link, except that the innermost may have yet to make its own, or may
 * have dropped it.
 */
static bool match_c_frames(const struct climb *climb, bool is_whole)
{
	const struct lua_thread *thread = climb->thread;
	AUTO_VEC(uint32_t) running = { 0 };
	for (uint32_t i = 0; i < thread->c_frames.count; i++) {
		if (thread->c_frames.items[i].runs_lua)
			vec_push(&running, i);
	}
	size_t unlinked = is_whole ? running.count - climb->c_links : 0;
	if (unlinked > 1)
		return false;
	vec_for_each(frame, climb->stack) {
		if (frame->c_frame + unlinked >= running.count)
			return false;
		frame->c_frame = running.items[frame->c_frame + unlinked];
		if (frame->position == LUA_NO_POSITION && frame > climb->stack->items)
			frame->position =
				lua_position(&frame->proto, thread->c_frames.items[frame->c_frame].saved_pc -
								    LJ_INSTRUCTION);
	}
	return true;
}

static bool climb_to_bottom(struct climb *climb)
{
	const struct lua_thread *thread = climb->thread;
	while (climb->at.base != thread->bottom && climb->stack->count < CAPTURE_MAX_FRAMES) {
		uint64_t base = climb->at.base, head[2];
		if (base < thread->bottom || base > thread->end || base % LJ_SLOT ||
		    !memory_read(climb->memory, base - LJ_FRAME_HEAD, head, sizeof(head)) ||
		    (!climb->skips && !add_frame(climb, head[0])) ||
		    !follow_link(climb, climb->at.link ?: head[1]))
			return false;
	}
	bool is_whole = climb->at.base == thread->bottom;
	return !(is_whole && climb->at.needs_pc) && match_c_frames(climb, is_whole);
}

bool lua_read_stack(struct memory *memory, const struct lua_thread *thread, struct lua_top top,
		    struct lua_stack *stack)
{
	stack->count = 0;
	if (climb_to_bottom(&(struct climb){ memory, thread, stack, top, .skips = top.link }))
		return true;
	stack->count = 0;
	return false;
}
