/*
 * V8 has no unwind data. Its code keeps a frame pointer, but not in prologues and epilogues, nor in the many
 * builtins that run without a frame, some of which hold the return address in a register while they move
 * arguments. Running ahead to where the code returns, or makes or uses a frame, tells which is the case.
 */
#include <string.h>

#include "arch/insn.h"
#include "base/macros.h"
#include "runtime/vm/v8/cpu.h"

const struct v8_cpu v8_cpu = {
	.root_register = X86_R13,
	.root_bias = 128,
	.closure_register = X86_RDI,
	.bytecode_register = X86_R12,
	.bytecode_offset_register = X86_R9,
};

enum { MAX_STEPS = 160, MAX_FORKS = 8, MAX_PUSHES = 8, MAX_JUMPS = 32, GENERAL_REGISTERS = 16, WORD = 8 };

/* In the order in which instructions number them. */
static const uint8_t dwarf_numbers[GENERAL_REGISTERS] = {
	X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI,
	X86_R8,	 X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15,
};

static const struct v8_return_place in_frame = { RETURN_IN_FRAME }, near_sp = { RETURN_NEAR_SP };

/* One way through the code. Each value is described by where it was when the sample was taken. */
struct path {
	size_t offset;
	int64_t popped; // Bytes by which sp has risen, not counting `pushed`; negative if that is unknown.
	struct v8_return_place registers[GENERAL_REGISTERS];
	struct v8_return_place pushed[MAX_PUSHES];
	unsigned push_count;
};

static struct v8_return_place top_of_stack(const struct path *path)
{
	if (path->push_count)
		return path->pushed[path->push_count - 1];
	return path->popped < 0 ? near_sp
				: (struct v8_return_place){ RETURN_ON_STACK, (unsigned)path->popped };
}

static void lose_stack(struct path *path)
{
	path->push_count = 0;
	path->popped = -1;
}

static void push(struct path *path, struct v8_return_place value)
{
	if (path->push_count == MAX_PUSHES)
		lose_stack(path);
	path->pushed[path->push_count++] = value;
}

static struct v8_return_place pop(struct path *path)
{
	struct v8_return_place value = top_of_stack(path);
	if (path->push_count)
		path->push_count--;
	else if (path->popped >= 0)
		path->popped += WORD;
	return value;
}

static bool is(const uint8_t *bytes, size_t size, const char *encoding)
{
	return size == strlen(encoding) && memcmp(bytes, encoding, size) == 0;
}

/* Whether a 64-bit add, sub, and, mov or lea has rsp as its destination. */
static bool sets_sp(const uint8_t *bytes, size_t size)
{
	enum { SP = 4, DIRECT_SP = 0xc4, CMP = 7, REX_B = 1, REX_R = 4 };
	static const uint8_t into_reg[] = { 0x03, 0x2b, 0x8b, 0x8d }; // add, sub, mov, lea
	static const uint8_t from_reg[] = { 0x01, 0x29, 0x89 };

	if (size < 3 || (bytes[0] & 0xf8) != 0x48)
		return false;
	unsigned reg = bytes[2] >> 3 & 7;
	if (memchr(into_reg, bytes[1], sizeof(into_reg)))
		return reg == SP && !(bytes[0] & REX_R);
	bool to_sp = (bytes[2] & 0xc7) == DIRECT_SP && !(bytes[0] & REX_B);
	return to_sp &&
	       (bytes[1] == 0x81 || bytes[1] == 0x83 ? reg != CMP
						     : !!memchr(from_reg, bytes[1], sizeof(from_reg)));
}

static void move_stack(struct path *path, const uint8_t *bytes, size_t size)
{
	bool has_rex = (bytes[0] & 0xf0) == 0x40 && size > 1;
	uint8_t opcode = bytes[has_rex];
	unsigned reg = (opcode & 7) | (has_rex && bytes[0] & 1) << 3;
	if ((opcode & 0xf8) == 0x50) {
		push(path, path->registers[reg]);
	} else if ((opcode & 0xf8) == 0x58) {
		path->registers[reg] = pop(path);
	} else if (opcode == 0x68 || opcode == 0x6a ||
		   (opcode == 0xff && (bytes[has_rex + 1] >> 3 & 7) == 6)) {
		push(path, near_sp); // A constant, or a word of memory.
	} else if (size == 4 && is(bytes, 3, "\x48\x83\xc4") && (int8_t)bytes[3] > 0) { // add rsp, n
		for (int words = bytes[3] / WORD; words > 0; words--)
			pop(path);
	} else if (sets_sp(bytes, size)) {
		lose_stack(path);
	}
}

/* Whether this instruction, which makes, uses or leaves a frame, gives the answer. */
static bool settles(struct path *path, const struct insn *insn, const uint8_t *bytes,
		    struct v8_return_place *place_out)
{
	size_t size = insn->size;
	if (insn->flow == FLOW_CALL || is(bytes, size, "\xc9") || is(bytes, size, "\x5d") || // leave; pop rbp
	    is(bytes, size, "\x48\x8b\xe5") || is(bytes, size, "\x48\x89\xec")) { // mov rsp, rbp
		*place_out = in_frame;
		return true;
	}
	if (is(bytes, size, "\x48\x89\xe5") || is(bytes, size, "\x48\x8b\xec")) // mov rbp, rsp
		pop(path);
	else if (insn->flow != FLOW_RETURN && !is(bytes, size, "\x55")) // push rbp
		return false;
	*place_out = top_of_stack(path);
	return true;
}

struct search {
	const uint8_t *bytes;
	size_t size;
	unsigned steps;
	struct path forks[MAX_FORKS];
	unsigned fork_count;
	size_t jumps[MAX_JUMPS]; // Those taken, so as to leave loops.
	unsigned jump_count;
	struct v8_return_place guess;
};

static bool first_time_at(struct search *search, size_t offset)
{
	for (unsigned i = 0; i < search->jump_count; i++) {
		if (search->jumps[i] == offset)
			return false;
	}
	if (search->jump_count == MAX_JUMPS)
		return false;
	search->jumps[search->jump_count++] = offset;
	return true;
}

/* @return Whether the guess is now as good as it will get. */
static bool follow(struct search *search, struct path path)
{
	// Code is decoded as if at this address, so that no target is 0.
	const uint64_t base = UINT64_C(1) << 40;
	struct insn insn;
	while (search->steps++ < MAX_STEPS && path.offset < search->size) {
		const uint8_t *bytes = search->bytes + path.offset;
		if (!insn_decode(HOST_MACHINE, bytes, search->size - path.offset, base + path.offset,
				 &insn) ||
		    insn.flow == FLOW_TRAP)
			return false;
		if (settles(&path, &insn, bytes, &search->guess))
			return true;
		move_stack(&path, bytes, insn.size);

		uint64_t target = insn.target - base;
		if (insn.flow == FLOW_JUMP && target >= search->size) {
			search->guess = top_of_stack(&path);
			return insn.target != 0; // An indirect jump may be a switch, and no tail call.
		}
		if (insn.flow == FLOW_JUMP && !first_time_at(search, path.offset))
			return false;
		if (insn.flow == FLOW_BRANCH && target < search->size && search->fork_count < MAX_FORKS) {
			search->forks[search->fork_count] = path;
			search->forks[search->fork_count++].offset = target;
		}
		path.offset = insn.flow == FLOW_JUMP ? target : path.offset + insn.size;
	}
	return false;
}

struct v8_return_place v8_find_return(const uint8_t *bytes, size_t size, size_t offset)
{
	struct search search = { bytes, size, .fork_count = 1, .guess = in_frame };
	search.forks[0].offset = offset;
	for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
		search.forks[0].registers[i] =
			(struct v8_return_place){ RETURN_IN_REGISTER, dwarf_numbers[i] };

	while (search.fork_count && !follow(&search, search.forks[--search.fork_count]))
		;
	return search.guess;
}

struct v8_return_place v8_find_baseline_return(const uint8_t *bytes, size_t size, size_t offset)
{
	// Its first call makes the frame.
	struct insn insn;
	for (size_t at = 0; at < offset; at += insn.size) {
		if (!insn_decode(HOST_MACHINE, bytes + at, size - at, at, &insn) || insn.flow == FLOW_CALL)
			return in_frame;
	}
	return (struct v8_return_place){ RETURN_ON_STACK, 0 };
}
