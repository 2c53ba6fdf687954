/*
 * The machine stack, as far as it matters for placing PHP's frames.
 *
 * Each call of the interpreter is a run, of PHP's frames up to one that is marked as its entry. Compiled code
 * takes over the interpreter's machine frame. Nothing links the two stacks but the order of the runs.
 */
#pragma once

#include "base/map.h"
#include "unwind/walk.h"

struct php_machine_frame {
	uint64_t sp;
	uint64_t function; // Where it starts, or 0.
};

struct php_run {
	size_t first, last; // Its machine frames.
	bool is_compiled;
	uint64_t frame, op; // The interpreter's registers, or 0. An outer run may have an inner one's.
};

/* That of one sample, innermost first. */
struct php_machine_stack {
	VEC(struct php_machine_frame) frames;
	VEC(struct php_run) runs;
	bool rooted, is_fiber;
};

struct php_machine {
	struct php_range {
		uint64_t start, size;
	} loop, fiber_start, fiber_switch;
	struct map loop_returns; // The addresses that the interpreter was seen to return to.
};

/** False unless @p mapping is of PHP. */
bool php_machine_init(struct php_machine *machine, const struct mapping *mapping);
void php_machine_deinit(struct php_machine *machine);

/** The JIT's memory is shared between workers. That of regular expressions is not. */
static inline bool php_is_jit_memory(const struct mapping *mapping)
{
	return mapping && mapping->kind == MAPPING_GENERATED && *mapping->path;
}

/** Steps out of the JIT's code, pushing nothing. */
enum step_result php_step_compiled(const struct php_machine *machine, struct walk *walk);

/** Whether this is the outermost frame of a fiber's stack, or is between two stacks. */
bool php_is_fiber_root(const struct php_machine *machine, const struct walk *walk);

/** Lists the frames and runs of a walk that has not begun, and leaves it so. */
void php_read_machine_stack(struct php_machine *machine, const struct walk *walk,
			    struct php_machine_stack *stack);
void php_machine_stack_deinit(struct php_machine_stack *stack);
