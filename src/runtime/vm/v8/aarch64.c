/*
 * V8 has no unwind data. Its code keeps a frame pointer, but not in prologues and epilogues, nor in the many
 * builtins that run without a frame, where the return address stays in the link register. What the code
 * next does with that register tells which is the case.
 */
#include "arch/aarch64/decode.h"
#include "runtime/vm/v8/cpu.h"

const struct v8_cpu v8_cpu = {
	.root_register = 26,
	.root_bias = 256,
	.closure_register = 1,
	.bytecode_register = 20,
	.bytecode_offset_register = 19,
};

enum { MAX_STEPS = 256, MAX_FORKS = 32, WORD = 8 };

static const struct v8_return_place in_frame = { RETURN_IN_FRAME }, in_link = { RETURN_IN_REGISTER, A64_LR };

/* One way through the code. */
struct path {
	size_t offset;
	int64_t risen; // Bytes by which sp has moved since the sample.
};

struct search {
	const uint8_t *bytes;
	size_t size;
	unsigned steps;
	struct path
		forks[MAX_FORKS]; // In the order in which they were met; none twice, so as to leave loops.
	unsigned fork_count;
	struct v8_return_place guess;
};

/* Whether this instruction, which makes, uses or leaves a frame, gives the answer. */
static bool settles(const struct path *path, const struct a64 *insn, struct v8_return_place *place_out)
{
	bool sets_fp = insn->op == A64_ADD && insn->regs[0] == A64_FP && insn->base == A64_SP;
	bool loads_link = insn->op == A64_LOAD && a64_lists(insn, A64_LR);
	int64_t at = path->risen + (int64_t)insn->value + (insn->regs[1] == A64_LR ? WORD : 0);

	if (insn->flow == FLOW_RETURN || sets_fp || (insn->op == A64_STORE && a64_lists(insn, A64_LR)))
		*place_out = in_link;
	else if (loads_link && !a64_lists(insn, A64_FP) && insn->base == A64_SP && at >= 0)
		*place_out = (struct v8_return_place){ RETURN_ON_STACK, (unsigned)at };
	else if (insn->flow == FLOW_CALL || a64_lists(insn, A64_LR))
		*place_out = in_frame;
	else
		return false;
	return true;
}

static void add_fork(struct search *search, struct path path)
{
	for (unsigned i = 0; i < search->fork_count; i++) {
		if (search->forks[i].offset == path.offset)
			return;
	}
	if (search->fork_count < MAX_FORKS)
		search->forks[search->fork_count++] = path;
}

/* @return Whether the guess is now as good as it will get. */
static bool follow(struct search *search, struct path path)
{
	struct a64 insn;
	for (; search->steps++ < MAX_STEPS && path.offset < search->size; path.offset += A64_SIZE) {
		if (!a64_decode(search->bytes + path.offset, search->size - path.offset, path.offset,
				&insn) ||
		    insn.flow == FLOW_TRAP)
			return false;
		if (settles(&path, &insn, &search->guess))
			return true;
		if (insn.base == A64_SP)
			path.risen += insn.op == A64_ADD && insn.regs[0] == A64_SP ? (int64_t)insn.value
										   : insn.writeback;

		bool stays = a64_is_direct(&insn) && insn.value < search->size;
		if (stays)
			add_fork(search, (struct path){ insn.value, path.risen });
		if (insn.flow == FLOW_JUMP && !stays)
			search->guess = in_link;
		if (insn.flow == FLOW_JUMP) // An indirect one may be a switch, and no tail call.
			return !stays && a64_is_direct(&insn);
	}
	return false;
}

struct v8_return_place v8_find_return(const uint8_t *bytes, size_t size, size_t offset)
{
	struct search search = { bytes, size, .forks = { { offset } }, .fork_count = 1, .guess = in_frame };
	for (unsigned i = 0; i < search.fork_count && !follow(&search, search.forks[i]); i++)
		;
	return search.guess;
}

struct v8_return_place v8_find_baseline_return(const uint8_t *bytes, size_t size, size_t offset)
{
	// It begins by making the frame record itself, and has a builtin fill in the rest.
	struct a64 insn;
	for (size_t at = 0; at < offset; at += A64_SIZE) {
		if (!a64_decode(bytes + at, size - at, at, &insn) || insn.flow == FLOW_CALL ||
		    (insn.op == A64_ADD && insn.regs[0] == A64_FP))
			return in_frame;
	}
	return in_link;
}
