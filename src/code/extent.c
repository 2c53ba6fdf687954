/*
 * The window is decoded in one sweep and cut into runs, which end where control cannot fall through.
 * A function is a run, and the runs after it that its own branches lead to.
 */
#include "code/extent.h"

#include "arch/insn.h"
#include "base/hash.h"
#include "base/vec.h"

enum { FUNCTION_ALIGNMENT = 16, MAX_DEAD_CODE = 16, MAX_SKIPPED_RUNS = 256 };

struct run {
	size_t start, end;
	size_t first_reference, end_reference;
	bool is_entry; // No function can go on into it.
	bool has_indirect_jump, is_jumped_back_to;
	size_t reached_from; // The start of the last function found to lead here, plus one.
};

struct sweep {
	const struct code_window *window;
	VEC(struct run) runs;
	VEC(size_t) references; // Offsets that branches and code pointers name.
	bool in_run, saw_pc;
};

static bool is_aligned_prologue(const struct code_window *window, size_t at)
{
	return (window->address + at) % FUNCTION_ALIGNMENT == 0 &&
	       insn_is_prologue(window->bytes + at, window->size - at);
}

static bool decode_at(const struct code_window *window, size_t at, struct insn *insn)
{
	if (insn_is_data(window->bytes + at, window->size - at) ||
	    !insn_decode(window->machine, window->bytes + at, window->size - at, window->address + at, insn))
		return false;

	// Data before a function must not swallow its first bytes.
	size_t aligned = at + FUNCTION_ALIGNMENT - (window->address + at) % FUNCTION_ALIGNMENT;
	return aligned >= at + insn->size || !is_aligned_prologue(window, aligned);
}

static void add_to_run(struct sweep *sweep, size_t at, const struct insn *insn)
{
	const struct code_window *window = sweep->window;
	bool is_entry = is_aligned_prologue(window, at);
	if (!sweep->in_run || is_entry)
		vec_push(&sweep->runs, (struct run){ at, .first_reference = sweep->references.count,
						     .is_entry = is_entry });

	uint64_t referred = (insn->flow == FLOW_CALL ? 0 : insn->target ?: insn->constant) - window->address;
	if (referred < window->size)
		vec_push(&sweep->references, referred);
	struct run *run = vec_last(&sweep->runs);
	run->end = at + insn->size;
	run->end_reference = sweep->references.count;
	run->has_indirect_jump |= insn->flow == FLOW_JUMP && !insn->target;
	sweep->in_run = insn->flow != FLOW_JUMP && insn->flow != FLOW_RETURN && insn->flow != FLOW_TRAP;
}

static void cut_into_runs(struct sweep *sweep, size_t pc, bool returns)
{
	struct insn insn;
	for (size_t at = 0; at < sweep->window->size; at += insn.size) {
		if (!decode_at(sweep->window, at, &insn)) {
			insn = (struct insn){ .size = 1 };
			sweep->in_run = false;
			continue;
		}
		bool is_pc = returns ? at + insn.size == pc
				     : pc - at < insn.size && (pc - at) % insn.part_size == 0;
		sweep->saw_pc |= is_pc;
		if (sweep->in_run || is_pc || (insn.flow != FLOW_NOP && insn.flow != FLOW_TRAP))
			add_to_run(sweep, at, &insn);
	}
}

/* Padding counts as part of the run that follows it. */
static struct run *run_at(const struct sweep *sweep, size_t offset)
{
	size_t index = vec_partition_point(&sweep->runs, run, run->end <= offset);
	return index < sweep->runs.count ? &sweep->runs.items[index] : NULL;
}

static void mark_backward_jumps(const struct sweep *sweep)
{
	vec_for_each(run, &sweep->runs) {
		for (size_t i = run->first_reference; i < run->end_reference; i++) {
			struct run *target = run_at(sweep, sweep->references.items[i]);
			if (target && target < run)
				target->is_jumped_back_to = true;
		}
	}
}

/*
 * The next run that the function leads to, if those before it can be the function's too: the cases of a
 * switch, the body of a loop that is entered at its end, or a scrap of dead code.
 */
static struct run *next_part(const struct sweep *sweep, struct run *last, size_t mark, bool has_switch)
{
	const struct run *end = MIN(sweep->runs.items + sweep->runs.count, last + MAX_SKIPPED_RUNS);
	for (struct run *run = last + 1; run < end && !run->is_entry; run++) {
		if (run->reached_from == mark)
			return run;
		if (!has_switch && !run->is_jumped_back_to && run->end - run->start > MAX_DEAD_CODE)
			break;
	}
	return NULL;
}

static struct run *last_run_of_function(const struct sweep *sweep, struct run *first)
{
	size_t mark = first->start + 1;
	bool has_switch = false;
	for (struct run *run = first, *last = first;; run++) {
		has_switch |= run->has_indirect_jump;
		for (size_t i = run->first_reference; i < run->end_reference; i++) {
			struct run *target = run_at(sweep, sweep->references.items[i]);
			if (target)
				target->reached_from = mark;
		}
		if (run == last && !(last = next_part(sweep, run, mark, has_switch)))
			return run;
	}
}

bool extent_find(const struct code_window *window, size_t pc, bool returns, struct extent *extent_out)
{
	struct sweep sweep = { window };
	cut_into_runs(&sweep, pc, returns);
	mark_backward_jumps(&sweep);

	for (struct run *first = sweep.runs.items; sweep.saw_pc;) {
		struct run *last = last_run_of_function(&sweep, first);
		if (last->end > pc - returns) {
			*extent_out = (struct extent){ first->start, last->end };
			break;
		}
		first = last + 1;
	}
	vec_free(&sweep.runs);
	vec_free(&sweep.references);
	return sweep.saw_pc;
}

uint32_t extent_hash(const struct code_window *function, bool (*is_address)(void *context, uint64_t value),
		     void *context)
{
	AUTO_FREE uint8_t *masked = xmemdup(function->bytes, function->size);
	struct insn insn;
	for (size_t at = 0; at < function->size; at += insn.size) {
		if (!decode_at(function, at, &insn))
			insn = (struct insn){ .size = 1 };
		bool relative = insn.target || insn.constant_is_relative;
		bool relocated =
			relative ? (insn.target ?: insn.constant) - function->address >= function->size
				 : insn.constant && is_address(context, insn.constant);
		for (size_t i = 0; relocated && i < insn.size; i++)
			masked[at + i] &= (uint8_t)~insn.address_bits[i];
	}
	return (uint32_t)hash_bytes(masked, function->size, 0);
}
