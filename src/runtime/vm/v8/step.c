/* Steps over V8's frames, which are chained by the frame pointer. */
#include "runtime/vm/v8/state.h"

/* Words below the frame pointer. */
enum slot {
	SLOT_CONTEXT = 1, // Or, in a frame that is not JavaScript's, twice the number of its type.
	SLOT_CLOSURE = 2,
	SLOT_BYTECODE = 4,
	SLOT_BYTECODE_OFFSET = 5, // In the baseline frames of some versions, the feedback vector.
	SLOT_FEEDBACK = 6,
};

enum {
	MAX_FRAME_MARKER = 128,
	MAX_SCANNED_WORDS = 16,
	STALE_REACH = 512, // Bytes, more than the spill slots of nearly any frame.
	REGEXP_CALLER_WORDS = 24, // Its arguments, and then what the caller has spilled.
	CODE_PAGE = 4096,
	WASM_WINDOW = 2048, // Bytes on each side of the pc, since the bounds of the function are unknown.
};

/* 0 for a slot that the frame does not have yet. */
static uint64_t read_slot(struct walk *walk, enum slot slot)
{
	uint64_t remote_addr = walk_fp(walk) - (uint64_t)slot * V8_WORD, value;
	return remote_addr >= walk_sp(walk) && walk_read(walk, remote_addr, &value) ? value : 0;
}

static bool in_javascript_frame(struct walk *walk)
{
	return v8_is_object(read_slot(walk, SLOT_CONTEXT));
}

static struct v8_sighting sight(struct walk *walk)
{
	return (struct v8_sighting){
		.event = walk->event,
		.hints = { { read_slot(walk, SLOT_CLOSURE), read_slot(walk, SLOT_FEEDBACK),
			     read_slot(walk, SLOT_BYTECODE_OFFSET) } },
		.bytecode = read_slot(walk, SLOT_BYTECODE),
		.pc = walk_lookup_pc(walk),
		.interrupted = walk->interrupted,
	};
}

/* The caller of code that has no frame at the moment. A pc of 0 means that it has one. */
struct frameless_caller {
	uint64_t pc, sp;
};

static bool is_return_address(const struct v8 *v8, struct walk *walk, uint64_t pc)
{
	return v8_cache_covers(&v8->cache, pc) || walk_is_return_address(walk, pc);
}

static struct frameless_caller caller_on_stack(const struct v8 *v8, struct walk *walk, uint64_t remote_addr,
					       unsigned words)
{
	for (uint64_t pc; words-- && remote_addr != walk_fp(walk) && walk_read(walk, remote_addr, &pc);) {
		remote_addr += V8_WORD;
		if (is_return_address(v8, walk, pc))
			return (struct frameless_caller){ pc, remote_addr };
	}
	return (struct frameless_caller){ 0 };
}

static struct frameless_caller caller_at(const struct v8 *v8, struct walk *walk, struct v8_return_place place)
{
	switch (place.where) {
	case RETURN_ON_STACK:
		return caller_on_stack(v8, walk, walk_sp(walk) + place.at, 1);
	case RETURN_NEAR_SP:
		return caller_on_stack(v8, walk, walk_sp(walk), MAX_SCANNED_WORDS);
	case RETURN_IN_REGISTER:
		if (regs_has(&walk->regs, place.at) &&
		    is_return_address(v8, walk, walk->regs.value[place.at]))
			return (struct frameless_caller){ walk->regs.value[place.at], walk_sp(walk) };
		break;
	case RETURN_IN_FRAME:
		break;
	}
	return (struct frameless_caller){ 0 };
}

static enum step_result leave(struct walk *walk, struct frameless_caller caller)
{
	return caller.pc ? walk_return_to(walk, caller.pc, caller.sp, walk_fp(walk))
			 : walk_return_by_fp(walk);
}

static struct code_site interpreted_site(const struct v8 *v8, struct walk *walk, const struct v8_body *body)
{
	// The frame's copy of the offset is brought up to date only before calls. Both count from the tag.
	// Many handlers build a frame at once, so the walk may have left the sample's registers behind.
	const struct regs *regs = &walk->event->sample.regs;
	bool innermost = walk->frames->count == walk->first_frame;
	int64_t bias = v8->heap.layout.bytecode_first - V8_OBJECT_TAG;
	int64_t offset = v8_smi(read_slot(walk, SLOT_BYTECODE_OFFSET)) - bias;
	if (innermost && regs->value[v8_cpu.bytecode_register] == body->bytecode &&
	    regs->value[v8_cpu.bytecode_offset_register] - bias < body->code->size)
		offset = (int64_t)regs->value[v8_cpu.bytecode_offset_register] - bias;

	uint32_t site = code_site_at(body->code, (uint32_t)MAX(offset, 0));
	return site == NO_SITE ? (struct code_site){ 0 } : body->code->sites.items[site];
}

static enum step_result step_interpreted(struct v8 *v8, struct walk *walk)
{
	struct v8_sighting sighting = sight(walk);
	const struct v8_body *body = v8_cache_bytecode(&v8->cache, &sighting);
	if (body) {
		struct code_site site = interpreted_site(v8, walk, body);
		walk_push_source(walk, body->code->function, site.line, body->code->tier);
		vec_last(walk->frames)->column = site.column;
	} else {
		walk_push_mark(walk, MARK_INTERPRETED);
		target_count(v8->target, "v8_unsure_frames", 1);
	}
	return walk_return_by_fp(walk);
}

static bool has_interpreted_frame(struct walk *walk, struct frameless_caller caller)
{
	return !caller.pc && in_javascript_frame(walk) && v8_is_object(read_slot(walk, SLOT_BYTECODE));
}

/* Without symbols: the interpreter is the builtin whose frames hold their closure's own bytecode. */
static bool proves_interpreter(const struct v8 *v8, struct walk *walk)
{
	const struct v8_heap *heap = &v8->heap;
	return !walk->interrupted && v8_smi(read_slot(walk, SLOT_BYTECODE_OFFSET)) > 0 &&
	       v8_bytecode_of(heap, v8_shared_of(heap, read_slot(walk, SLOT_CLOSURE))) ==
		       read_slot(walk, SLOT_BYTECODE);
}

/* Follows saved frame pointers from @p link to the first at or above @p goal. 0 if they do not get there. */
static uint64_t follow_links(const struct v8 *v8, struct walk *walk, uint64_t link, uint64_t goal)
{
	for (uint64_t next, pc; walk_read(walk, link + V8_WORD, &pc) && walk_read(walk, link, &next);
	     link = next) {
		if (next <= link || next % V8_WORD || !is_return_address(v8, walk, regs_code_address(pc)))
			break;
		if (link >= goal)
			return link;
	}
	return 0;
}

/*
 * The deoptimizer pops its frame, link and all, and then calls C++. An older link can be found, but unused
 * spill slots hold those of calls that have ended, so the nearest frames are given up.
 */
static enum step_result leave_popped_frame(const struct v8 *v8, struct walk *walk)
{
	for (uint64_t start = walk_sp(walk); start < walk_sp(walk) + STALE_REACH; start += V8_WORD) {
		uint64_t link = follow_links(v8, walk, start, start + STALE_REACH);
		if (link) {
			walk_push_mark(walk, MARK_PARTIAL);
			regs_set(&walk->regs, REG_FP, link);
			return walk_return_by_fp(walk);
		}
	}
	return STEP_BROKEN;
}

static enum step_result step_builtin(struct v8 *v8, struct walk *walk, struct v8_builtin_place place)
{
	// A handler's time is its function's. One that makes calls has a frame of its own on top of that.
	struct v8_builtin *builtin = place.builtin;
	if (builtin->role == BUILTIN_HANDLER)
		return in_javascript_frame(walk) ? step_interpreted(v8, walk) : walk_return_by_fp(walk);

	struct frameless_caller caller = { 0 };
	if (walk->interrupted)
		caller = caller_at(v8, walk, v8_builtin_return(&v8->builtins, place, walk_pc(walk)));
	if (has_interpreted_frame(walk, caller)) {
		if (!builtin->name && builtin->role == BUILTIN_STUB && proves_interpreter(v8, walk))
			builtin->role = BUILTIN_INTERPRETER;
		if (builtin->role == BUILTIN_INTERPRETER)
			return step_interpreted(v8, walk);
	}

	struct code *code = v8_builtin_code(&v8->builtins, place);
	walk_push_code_at(walk, code, code->start + (walk_pc(walk) - place.start), !walk->interrupted);
	if (!walk->interrupted && walk_fp(walk) < walk_sp(walk))
		return leave_popped_frame(v8, walk);
	return leave(walk, caller);
}

static struct code *name_regexp(struct v8 *v8, struct walk *walk, const struct v8_sighting *sighting,
				struct frameless_caller caller)
{
	uint64_t words[REGEXP_CALLER_WORDS], start = caller.pc ? caller.sp : walk_fp(walk) + 2 * V8_WORD;
	size_t count = 0;
	while (count < ARRAY_SIZE(words) &&
	       sample_read_stack(&walk->event->sample, start + count * V8_WORD, &words[count]))
		count++;
	return v8_cache_regexp(&v8->cache, sighting, words, count);
}

static enum step_result step_compiled(struct v8 *v8, struct walk *walk, const struct v8_body *body,
				      const struct v8_sighting *sighting)
{
	struct code *code = body->code;
	struct frameless_caller caller = { 0 };
	if (walk->interrupted && code->bytes) {
		__auto_type find = body->kind == BODY_BASELINE	  ? v8_find_baseline_return
				   : body->kind == BODY_OPTIMIZED ? v8_find_optimized_return
								  : v8_find_return;
		caller = caller_at(v8, walk, find(code->bytes, code->size, walk_pc(walk) - code->start));
	}
	if (body->kind == BODY_INTERPRETER && has_interpreted_frame(walk, caller))
		return step_interpreted(v8, walk);
	const struct v8_walk *state = walk->state;
	if (state->sampled)
		v8_megamorphic_check(&v8->megamorphic, walk, state->sampled, body, sighting->hints.words[0]);
	uint64_t allocating =
		body->kind == BODY_OPTIMIZED ? v8_allocating_instruction(&v8->allocations, walk, code) : 0;
	if (allocating)
		walk_push_code_at(walk, code, allocating, false);
	else
		walk_push_code(walk,
			       body->kind == BODY_REGEXP ? name_regexp(v8, walk, sighting, caller) : code);
	return leave(walk, caller);
}

/* @p code may be NULL. */
static enum step_result leave_wasm(struct v8 *v8, struct walk *walk, const struct code *code)
{
	uint64_t pc = walk_pc(walk);
	if (code && code->tier.kind == CODE_BASELINE && pc - code->start < v8_cpu.liftoff_setup_end) {
		struct frameless_caller early = caller_on_stack(v8, walk, walk_sp(walk), 1);
		if (early.pc)
			return leave(walk, early);
	}
	if (!walk->interrupted)
		return walk_return_by_fp(walk);
	if (code && code->bytes)
		return leave(walk,
			     caller_at(v8, walk, v8_find_return(code->bytes, code->size, pc - code->start)));

	struct frameless_caller caller = { 0 };
	uint8_t bytes[2 * WASM_WINDOW];
	uint64_t start = MAX(pc - WASM_WINDOW, walk->mapping->start),
		 end = MIN(pc + WASM_WINDOW, walk->mapping->end);
	if (start <= pc && memory_read(v8->heap.memory, start, bytes, end - start))
		caller = caller_at(v8, walk, v8_find_return(bytes, end - start, pc - start));
	return leave(walk, caller);
}

static enum step_result step_unnamed_wasm(struct v8 *v8, struct walk *walk)
{
	// A jitdump or perf map spells names otherwise, so it serves only where V8's own cannot be read.
	struct candidates named =
		code_map_find(v8->target->code_map, walk_lookup_pc(walk), walk->event->time_ns);
	if (!v8->wasm.space_map && (named.after_count || (named.before && named.before->kind == CLAIM_CODE)))
		walk_push_pc(walk);
	else
		walk_push_source(walk, v8->unnamed_wasm, 0, (struct tier){ CODE_GENERATED, "Wasm" });
	return leave_wasm(v8, walk, NULL);
}

static enum step_result step_listed_wasm(struct v8 *v8, struct walk *walk)
{
	if (!v8->wasm.space_map)
		return STEP_NOT_MINE;
	struct v8_wasm_sighting sighting = { walk_lookup_pc(walk), walk_sp(walk), walk->event->time_ns,
					     v8->cache.read_ns };
	struct code *code;
	if (!v8_wasm_find(&v8->wasm, &sighting, &code))
		return STEP_NOT_MINE;
	if (!code)
		return step_unnamed_wasm(v8, walk);
	walk_push_code(walk, code);
	return leave_wasm(v8, walk, code);
}

static bool has_marker(struct walk *walk, int frame_type)
{
	return read_slot(walk, SLOT_CONTEXT) == 2 * (uint64_t)frame_type;
}

/* For a frame that looks like WebAssembly's, but is in no module that is known. */
static enum step_result step_wasm(struct v8 *v8, struct walk *walk)
{
	uint64_t pc = walk_lookup_pc(walk);
	v8_wasm_search(&v8->wasm, walk->process, v8->builtins.image, pc);
	enum step_result result = step_listed_wasm(v8, walk);
	if (result != STEP_NOT_MINE)
		return result;

	// Since 13, the wrappers that call JavaScript have pages of their own.
	struct map_entry *use = map_insert(&v8->outside_heap, pc / CODE_PAGE);
	bool is_wrapper = v8->wasm.space_map && has_marker(walk, v8->heap.layout.frame_wasm_to_js);
	use->value = MAX(use->value, is_wrapper ? PAGE_WASM_WRAPPERS : PAGE_WASM);
	if (use->value != PAGE_WASM_WRAPPERS)
		return step_unnamed_wasm(v8, walk);
	walk_push_source(walk, v8->wasm_wrapper, 0, (struct tier){ CODE_STUB });
	return leave_wasm(v8, walk, NULL);
}

/* Code outside the heap that V8 calls with no C++ in between is WebAssembly. Other code is some addon's. */
static bool is_called_by_v8(const struct v8 *v8, struct walk *walk)
{
	uint64_t marker = read_slot(walk, SLOT_CONTEXT);
	bool in_v8_frame = v8_is_object(marker) ? v8_shared_of(&v8->heap, read_slot(walk, SLOT_CLOSURE)) != 0
						: marker && marker < MAX_FRAME_MARKER;
	return in_v8_frame && (!walk->interrupted || v8_isolate_of_regs(&v8->heap, &walk->regs));
}

/* V8 overwrites code that it has given up, so a caller is left by its frame and not by its instructions. */
static enum step_result step_unsure(struct v8 *v8, struct walk *walk)
{
	target_count(v8->target, "v8_unsure_frames", 1);
	if (walk->interrupted || !in_javascript_frame(walk))
		return STEP_NOT_MINE;
	walk_push_pc(walk);
	return walk_return_by_fp(walk);
}

static enum step_result step_generated(struct v8 *v8, struct walk *walk)
{
	uint64_t pc = walk_lookup_pc(walk), page = pc / CODE_PAGE;
	enum step_result result =
		v8_cache_covers(&v8->cache, pc) ? STEP_NOT_MINE : step_listed_wasm(v8, walk);
	if (result != STEP_NOT_MINE)
		return result;
	const struct map_entry *outside = map_find(&v8->outside_heap, page);
	if ((outside && outside->value != PAGE_FOREIGN) ||
	    (has_marker(walk, v8->heap.layout.frame_wasm) && !v8_cache_covers(&v8->cache, pc)))
		return step_wasm(v8, walk);

	bool outside_heap = outside;
	if (!outside_heap) {
		struct v8_sighting sighting = sight(walk);
		if (walk->interrupted && regs_has(&walk->regs, v8_cpu.closure_register))
			sighting.hints.callee = walk->regs.value[v8_cpu.closure_register];
		const struct v8_body *body = v8_cache_compiled(
			&v8->cache, &sighting, v8_code_floor(walk->mapping, pc), &outside_heap);
		if (body)
			return step_compiled(v8, walk, body, &sighting);
	}
	if (!outside_heap)
		return step_unsure(v8, walk);

	uint64_t isolate = v8_isolate_of_regs(&v8->heap, &walk->regs);
	if (isolate && v8_builtins_add_copy(&v8->builtins, walk->process, isolate))
		return v8_step(&v8->runtime.stepper, walk);

	if (!walk->interrupted && has_marker(walk, v8->heap.layout.frame_wasm_to_js))
		return step_wasm(v8, walk);

	// It could also be code whose page V8 has given back: later on, or as the process exits.
	uint8_t byte;
	if (!v8_read_is_early(&v8->cache, walk->event) ||
	    !memory_read_uncached(v8->heap.memory, pc, &byte, 1))
		return STEP_NOT_MINE;
	if (is_called_by_v8(v8, walk))
		return step_wasm(v8, walk);
	map_insert(&v8->outside_heap, page)->value = PAGE_FOREIGN;
	return STEP_NOT_MINE;
}

enum step_result v8_step(struct stepper *stepper, struct walk *walk)
{
	struct v8 *v8 = container_of(stepper, struct v8, runtime.stepper);
	const struct mapping *mapping = walk->mapping;
	if (!mapping || (mapping->kind == MAPPING_IMAGE && mapping->image != v8->builtins.image))
		return STEP_NOT_MINE;
	if (v8->status == V8_WAITING)
		v8_meet_isolate(v8, v8_isolate_of_regs(&v8->heap, &walk->regs));
	if (v8->status != V8_READY)
		return STEP_NOT_MINE;

	struct v8_builtin_place place = v8_builtin_at(&v8->builtins, mapping, walk_lookup_pc(walk));
	if (!place.builtin && mapping->kind != MAPPING_GENERATED)
		return STEP_NOT_MINE;
	v8_visit_isolate(v8, walk->event->tid, &walk->regs);
	bool interrupted = walk->interrupted;
	enum step_result result = place.builtin ? step_builtin(v8, walk, place) : step_generated(v8, walk);
	((struct v8_walk *)walk->state)->sampled = interrupted ? place.builtin : NULL;
	return result;
}
