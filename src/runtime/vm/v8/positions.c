#include "runtime/vm/v8/positions.h"

#include "base/hash.h"
#include "runtime/vm/v8/call_sites.h"
#include "runtime/vm/v8/position_table.h"

enum {
	NOT_INLINED = -1,
	DEOPT_INLINED_COUNT = 1,
	INLINING_RECORD_SIZE = 16,
	MAX_INLININGS = UINT16_MAX,
	LAST_PREFIX_BYTECODE = 3, // Wide, ExtraWide, and the debugger's twin of each.
};

static struct position_table open_table(const struct v8_heap *heap, uint64_t array, struct buffer *buffer)
{
	// Offset -1 is the function's entry, before its first bytecode.
	return (struct position_table){ v8_read_bytes(heap, array, buffer), heap->layout.position_flag_bits,
					-1 };
}

/* Makes one site for each line of each function, and for each column where a source map may need that. */
struct site_maker {
	struct code *code;
	struct map site_by_place;
	struct v8_script_dates newest; // Of the scripts of inlined functions, and its own.
};

static void site_maker_deinit(struct site_maker *maker)
{
	map_deinit(&maker->site_by_place);
}

static uint32_t add_site(struct code *code, struct function *function, struct v8_position at, uint32_t caller)
{
	uint32_t site = code_add_site(code, function, at.line, caller);
	code->sites.items[site].column = function->in_script ? at.column : 0;
	return site;
}

static struct v8_position position_of(const struct code *code, uint32_t site)
{
	return site == NO_SITE
		       ? (struct v8_position){ 0 }
		       : (struct v8_position){ code->sites.items[site].line, code->sites.items[site].column };
}

static struct v8_position start_of(const struct function *function)
{
	return (struct v8_position){ function->line, function->column };
}

static uint32_t site_for(struct site_maker *maker, int32_t inlining, struct function *function,
			 struct v8_position at, uint32_t caller)
{
	uint32_t place[] = { (uint32_t)inlining, at.line, function->in_script ? at.column : 0 };
	struct map_entry *entry = map_insert(&maker->site_by_place, hash_bytes(place, sizeof(place), 0));
	if (!entry->value)
		entry->value = add_site(maker->code, function, at, caller) + 1;
	return (uint32_t)entry->value - 1;
}

void v8_add_bytecode_lines(const struct v8_heap *heap, const struct v8_script *script, uint64_t bytecode,
			   struct code *code)
{
	AUTO_BUFFER bytes = { 0 };
	CLEANUP(site_maker_deinit) struct site_maker maker = { code };
	struct position_table table =
		open_table(heap, v8_field(heap, bytecode, heap->layout.bytecode_positions), &bytes);
	while (next_position(&table)) {
		struct v8_position at = v8_script_position(script, position_offset(table.position));
		code_add_span(code, (uint32_t)MAX(table.code_offset, 0),
			      site_for(&maker, NOT_INLINED, code->function, at, NO_SITE));
	}
}

/* The size of the bytecode that the cursor passes, with its prefix; 0 if there is no such bytecode. */
static uint32_t skip_bytecode(struct cursor *bytecodes, const struct v8_bytecode_sizes *sizes)
{
	uint8_t first = cursor_u8(bytecodes);
	bool prefixed = first <= LAST_PREFIX_BYTECODE;
	uint32_t size =
		prefixed ? sizes->by_scale[1 + first % 2][cursor_u8(bytecodes)] : sizes->by_scale[0][first];
	return size && cursor_bytes(bytecodes, size - 1) ? prefixed + size : 0;
}

void v8_add_baseline_lines(const struct v8_heap *heap, const struct v8_script *script, uint64_t bytecode,
			   uint64_t object, const struct v8_bytecode_sizes *sizes, struct code *code)
{
	uint32_t length = v8_bytecode_length(heap, bytecode);
	if (length > CODE_MAX_BYTES)
		return;
	AUTO_FREE uint8_t *copy =
		memory_copy(heap->memory, v8_address(bytecode, heap->layout.bytecode_first), length);
	struct cursor bytecodes = cursor_over(copy, copy ? length : 0);
	SCOPED(code) lines = code_create(code->function, code->tier, 0, length);
	v8_add_bytecode_lines(heap, script, bytecode, lines);
	for (uint32_t site = 0; site < lines->sites.count; site++)
		add_site(code, code->function, position_of(lines, site), NO_SITE);

	// The table holds the size of the prologue, then that of the instructions for each bytecode in turn.
	AUTO_BUFFER bytes = { 0 };
	struct cursor table =
		v8_read_bytes(heap, v8_field(heap, object, heap->layout.code_positions), &bytes);
	code_add_span(code, 0, add_site(code, code->function, start_of(code->function), NO_SITE));
	uint32_t code_offset = (uint32_t)cursor_varint(&table);
	for (uint32_t offset = 0, size; table.left && (size = skip_bytecode(&bytecodes, sizes));
	     offset += size) {
		code_add_span(code, code_offset, code_site_at(lines, offset));
		code_offset += (uint32_t)cursor_varint(&table);
	}
	if (table.left || bytecodes.left || bytecodes.overrun)
		code->spans.count = 0; // They are out of step, and no line is better than a wrong one.
}

/* One function in optimized code, and the site that called it. */
struct inlining {
	struct v8_origin origin; // Without a function if that cannot be read.
	uint32_t caller;
};

struct inlinings {
	struct inlining *items; // The code's own function, then the inlined ones by their ids.
	size_t count, capacity;
};

static uint32_t site_at(struct site_maker *maker, const struct inlinings *inlinings, uint64_t position)
{
	int32_t id = position_inlining(position);
	if ((int64_t)id + 1 >= (int64_t)inlinings->count)
		return NO_SITE;
	const struct inlining *inlining = &inlinings->items[id + 1];
	if (!inlining->origin.function)
		return inlining->caller;
	return site_for(maker, id, inlining->origin.function,
			v8_script_position(inlining->origin.script, position_offset(position)),
			inlining->caller);
}

/* In dead code, an inlined function's address may by now be that of a newer one. Its date gives that away. */
static bool find_inlined(struct v8_scripts *scripts, uint64_t shared, struct site_maker *maker,
			 struct v8_origin *origin_out)
{
	if (!v8_origin_of(scripts, shared, origin_out))
		return false;
	if (origin_out->script->dates.seen_ns > maker->newest.seen_ns)
		maker->newest = origin_out->script->dates;
	return true;
}

/* A function is always listed after the one into which it was inlined. */
static void read_inlinings(struct v8_scripts *scripts, uint64_t deopt_data, struct site_maker *maker,
			   struct inlinings *inlinings)
{
	const struct v8_heap *heap = scripts->heap;
	uint64_t literals = v8_array_at(heap, deopt_data, heap->layout.deopt_literals);
	AUTO_BUFFER bytes = { 0 };
	struct cursor records =
		v8_read_bytes(heap, v8_array_at(heap, deopt_data, heap->layout.deopt_inlinings), &bytes);
	while (records.left >= INLINING_RECORD_SIZE && inlinings->count <= MAX_INLININGS) {
		struct cursor record = cursor_split(&records, INLINING_RECORD_SIZE);
		struct inlining inlining = { .caller = site_at(maker, inlinings, cursor_u64(&record)) };
		int32_t literal = (int32_t)cursor_u32(&record);
		if (literal < 0) // The function was inlined into itself.
			inlining.origin = inlinings->items[0].origin;
		else
			find_inlined(scripts, v8_array_at(heap, literals, (uint32_t)literal), maker,
				     &inlining.origin);
		vec_push(inlinings, inlining);
	}
}

/* A function as it is called from one site, with the lines of its bytecodes. */
struct callee {
	int32_t inlining;
	struct code *lines;
};

struct call_locator {
	struct v8_scripts *scripts;
	uint64_t literals;
	struct site_maker *maker;
	struct map callee_by_place;
	struct map inlined_literals; // Of the functions that some call or check is in.
};

static const struct callee *callee_of(struct call_locator *locator, uint32_t caller, uint32_t literal)
{
	const struct v8_heap *heap = locator->scripts->heap;
	struct map_entry *entry = map_insert(&locator->callee_by_place, map_pair(caller + 1, literal));
	uint64_t shared = v8_array_at(heap, locator->literals, literal);
	struct v8_origin origin;
	if (entry->pointer || !find_inlined(locator->scripts, shared, locator->maker, &origin))
		return entry->pointer;
	struct callee callee = { (int32_t)locator->callee_by_place.count,
				 code_create(origin.function, locator->maker->code->tier, 0, 1) };
	v8_add_bytecode_lines(heap, origin.script, v8_bytecode_of(heap, shared), callee.lines);
	return entry->pointer = xmemdup(&callee, sizeof(callee));
}

static void locate_call(void *context, const struct v8_call_site *call)
{
	struct call_locator *locator = context;
	struct code *code = locator->maker->code;
	uint32_t site = NO_SITE;
	for (const struct v8_call_frame *frame = call->frames; frame < call->frames + call->depth; frame++) {
		const struct callee *callee = callee_of(locator, site, frame->literal);
		if (!callee || (site == NO_SITE && callee->lines->function != code->function))
			return;
		if (site != NO_SITE)
			map_insert(&locator->inlined_literals, frame->literal);
		uint32_t at = code_site_at(callee->lines, frame->bytecode_offset);
		site = site_for(locator->maker, callee->inlining, callee->lines->function,
				position_of(callee->lines, at), site);
	}
	if (call->is_exit) {
		vec_push(&code->facts, (struct code_fact){ FACT_TRAP, call->end, site });
		return;
	}
	// Each loop has a call, to handle interrupts.
	vec_push(&code->facts, (struct code_fact){ FACT_CHECK, call->start, site });
	code_add_span(code, call->start, site);
	code_add_span(code, call->end, NO_SITE);
}

/* With the checks known too, the inlined frames of the other instructions can be inferred. */
static void allow_inference(struct call_locator *locator, uint64_t deopt_data)
{
	const struct v8_heap *heap = locator->scripts->heap;
	struct code *code = locator->maker->code;
	int32_t inlined = heap->layout.deopt_check_count
				  ? v8_smi(v8_array_at(heap, deopt_data, DEOPT_INLINED_COUNT))
				  : 0;
	code->coarse = inlined > 0;
	if (!code->coarse)
		code->facts.count = 0;
	else if (locator->inlined_literals.count < (size_t)inlined)
		vec_push(&code->facts, (struct code_fact){ FACT_UNSEEN_CALL, 0,
							   add_site(code, code->function,
								    (struct v8_position){ 0 }, NO_SITE) });
}

/* For code without a table of positions. Its other instructions get no line of their own. */
static void add_call_lines(struct v8_scripts *scripts, uint64_t deopt_data, struct site_maker *maker)
{
	const struct v8_heap *heap = scripts->heap;
	struct call_locator locator = { scripts, v8_array_at(heap, deopt_data, heap->layout.deopt_literals),
					maker };
	v8_visit_call_sites(heap, deopt_data, maker->code, locate_call, &locator);
	allow_inference(&locator, deopt_data);
	map_for_each(entry, &locator.callee_by_place) {
		AUTO_FREE struct callee *callee = entry->pointer;
		if (callee)
			code_drop(callee->lines);
	}
	map_deinit(&locator.callee_by_place);
	map_deinit(&locator.inlined_literals);
}

struct v8_script_dates v8_add_optimized_lines(struct v8_scripts *scripts, struct v8_origin origin,
					      uint64_t object, struct code *code)
{
	const struct v8_heap *heap = scripts->heap;
	uint64_t deopt_data = v8_field(heap, object, heap->layout.code_data);
	CLEANUP(site_maker_deinit) struct site_maker maker = { code, .newest = origin.script->dates };
	AUTO_BUFFER bytes = { 0 };
	struct position_table table =
		open_table(heap, v8_field(heap, object, heap->layout.code_positions), &bytes);
	if (!table.cursor.left) {
		add_call_lines(scripts, deopt_data, &maker);
		return maker.newest;
	}

	AUTO_FREE struct inlinings inlinings = { 0 };
	vec_push(&inlinings, (struct inlining){ origin, NO_SITE });
	read_inlinings(scripts, deopt_data, &maker, &inlinings);
	code_add_span(code, 0,
		      site_for(&maker, NOT_INLINED, origin.function, start_of(origin.function), NO_SITE));
	while (next_position(&table))
		code_add_span(code, (uint32_t)MAX(table.code_offset, 0),
			      site_at(&maker, &inlinings, table.position));

	// A deoptimized frame returns to one of the exits at the end, which are not of the last position.
	int32_t exits = v8_smi(v8_array_at(heap, deopt_data, heap->layout.deopt_exits));
	if (exits > 0)
		code_add_span(code, (uint32_t)exits, NO_SITE);
	return maker.newest;
}

uint32_t v8_add_position(struct v8_scripts *scripts, uint64_t shared, uint64_t object, uint64_t position,
			 struct code *code)
{
	struct v8_origin origin;
	if (!v8_origin_of(scripts, shared, &origin))
		return NO_SITE;
	CLEANUP(site_maker_deinit) struct site_maker maker = { code };
	AUTO_FREE struct inlinings inlinings = { 0 };
	vec_push(&inlinings, (struct inlining){ origin, NO_SITE });
	read_inlinings(scripts, v8_field(scripts->heap, object, scripts->heap->layout.code_data), &maker,
		       &inlinings);
	return site_at(&maker, &inlinings, position);
}
