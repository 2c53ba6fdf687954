#include "runtime/vm/php/placing.h"

#include "base/text.h"
#include "runtime/vm/php/announced.h"
#include "runtime/vm/php/capture.h"
#include "unwind/interleave.h"

/* How far the two stacks have been matched, from their innermost frames. */
struct php_matching {
	struct walk *walk;
	const struct php_machine_stack *machine;
	bool has_jit;

	ptrdiff_t run; // Negative while there are entries whose run has not begun.
	size_t machine_frame; // The first that may be of the next internal function.
	bool passed_leaf, run_has_frame, left_fiber;
	struct php_placing result;
};

static const struct php_run *current_run(const struct php_matching *matching)
{
	const struct php_machine_stack *machine = matching->machine;
	return (size_t)matching->run < machine->runs.count && !matching->left_fiber
		       ? &machine->runs.items[matching->run]
		       : NULL;
}

static struct native_anchor anchor_at(const struct php_matching *matching, size_t index, bool hidden)
{
	return index < matching->machine->frames.count && !matching->left_fiber
		       ? (struct native_anchor){ matching->machine->frames.items[index].sp, hidden }
		       : (struct native_anchor){ 0 };
}

static void put(struct php_matching *matching, const struct php_frame *frame, uint32_t line, struct tier tier,
		struct native_anchor anchor)
{
	if (frame->function)
		interleave_source(matching->walk, frame->function, line, tier, anchor);
	else
		interleave_mark(matching->walk, MARK_INTERPRETED, anchor);
	matching->passed_leaf = matching->result.has_frames = true;
}

/* Moves past the machine frame of a C function, if the current run has called it. */
static bool pass_handler(struct php_matching *matching, uint64_t handler)
{
	const struct php_run *run = current_run(matching);
	size_t end = run ? run->first : matching->machine->frames.count;
	for (size_t i = matching->machine_frame; i < end && matching->run >= 0 && !matching->left_fiber;
	     i++) {
		if (matching->machine->frames.items[i].function == handler) {
			matching->machine_frame = i + 1;
			return true;
		}
	}
	return false;
}

/* It goes just above its C function, unless that left no frame by ending in a jump. */
static void place_internal(struct php_matching *matching, const struct php_frame *frame)
{
	bool is_seen = pass_handler(matching, frame->handler);
	if (!frame->function || (!is_seen && frame->kind == PHP_FRAME_FRAMELESS))
		return;
	matching->result.calls_pcre |= !matching->passed_leaf && text_after(frame->function->name, "preg_");
	bool is_below_runs = matching->machine->rooted && matching->run >= 0 && !current_run(matching);
	put(matching, frame, 0, (struct tier){ CODE_NATIVE },
	    is_seen || is_below_runs ? anchor_at(matching, matching->machine_frame, false)
				     : (struct native_anchor){ 0 });
}

/* A caller has no machine frame of its own that would tell how it ran. */
static struct tier tier_of(const struct php_matching *matching, const struct php_frame *frame)
{
	const struct php_run *run = matching->run_has_frame ? NULL : current_run(matching);
	if (run && run->is_compiled)
		return tier_make(CODE_OPTIMIZED, frame->is_traced ? PHP_TRACING_TIER : PHP_FUNCTION_TIER);
	return run || !matching->has_jit ? (struct tier){ CODE_INTERPRETED }
					 : (struct tier){ CODE_GENERATED, "interpreted or JIT" };
}

/* PHP saves its position only before a call. The interpreter has it in a register, and the JIT nowhere. */
static uint32_t line_of_leaf(const struct php_run *run, const struct php_frame *frame)
{
	if (!run || run->is_compiled || !run->frame)
		return 0;
	if (run->frame != frame->remote_addr)
		return run->frame == frame->callee_addr ? frame->saved.line : 0;
	if (run->op == frame->running.remote_addr)
		return frame->running.line;
	return run->op == frame->saved.remote_addr ? frame->saved.line : 0;
}

static void place_user(struct php_matching *matching, const struct php_frame *frame)
{
	const struct php_run *run = current_run(matching);
	bool is_leaf = !matching->passed_leaf;
	struct native_anchor anchor = { 0 };
	if (run || matching->run < 0)
		anchor = anchor_at(matching, run ? run->last : 0, run);

	// The code of a file is freed while its frame is still the innermost.
	if (frame->function || !is_leaf)
		put(matching, frame, is_leaf ? line_of_leaf(run, frame) : frame->saved.line,
		    tier_of(matching, frame), anchor);
	if (frame->function && is_leaf && run && run->is_compiled)
		matching->result.compiled_leaf = frame;

	matching->run_has_frame = !frame->is_entry;
	matching->run += frame->is_entry;
	if (frame->is_entry && run)
		matching->machine_frame = run->last + 1;
}

/* An entry is pushed just before its run and popped just before the end, so count from the root. */
static ptrdiff_t first_run(const struct php_machine_stack *machine, const struct php_frame *frames,
			   size_t count)
{
	ptrdiff_t run = (ptrdiff_t)machine->runs.count;
	for (size_t i = 0; i < count; i++) {
		if (frames[i].kind == PHP_FRAME_FIBER)
			return machine->rooted ? run : 0;
		run -= frames[i].is_entry;
	}
	return machine->rooted && count < CAPTURE_MAX_FRAMES ? run : 0;
}

/* A fiber is unlinked from its resumer before the machine stack changes, and the frames change after that. */
static bool is_changing_fibers(const struct php_matching *matching, const struct php_frame *outermost)
{
	return outermost->kind == PHP_FRAME_FIBER || (matching->machine->is_fiber && !matching->left_fiber);
}

struct php_placing php_place_frames(struct walk *walk, const struct php_machine_stack *machine, bool has_jit)
{
	struct attachment captured = sample_attachment(&walk->event->sample, &php_frames_type);
	const struct php_frame *frames = captured.items;
	struct php_matching matching = { walk, machine, has_jit, first_run(machine, frames, captured.count) };

	// The time until the interpreter takes a frame up, which an extension may stretch, is the caller's.
	bool is_starting = matching.run == -1 && captured.count && frames[0].is_entry;
	matching.passed_leaf = is_starting;
	matching.run += is_starting;
	for (size_t i = is_starting; i < captured.count; i++) {
		if (frames[i].kind == PHP_FRAME_USER)
			place_user(&matching, &frames[i]);
		else if (frames[i].kind == PHP_FRAME_FIBER)
			matching.left_fiber = true;
		else if (frames[i].kind == PHP_FRAME_GAP)
			interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
		else
			place_internal(&matching, &frames[i]);
	}
	if (captured.count && is_changing_fibers(&matching, &frames[captured.count - 1]))
		interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
	return matching.result;
}
