#include "runtime/vm/luajit/snapshots.h"

#include "base/hash.h"

enum {
	MAX_SNAPSHOTS = 4096,
	MAX_ENTRIES = 1 << 18,
	MAX_CALLEES = 1024,
	MAX_DEPTH = 128, // A snapshot has 256 slots.
	FIRST_BASE = 2, // The slot at which the frame on the Lua stack begins.
	PC_ENTRIES = 2, // After its slots come the pc and the base, in one word.
	BRANCH_REACH = 256, // How many instructions on either side of its target a test is looked for.
	GLOBAL_TAIL_SIZE = 4096, // The tables that follow the dispatch address.
};

/* The frames at one offset of the code. */
struct point {
	uint32_t offset;
	bool has_returned; // It has just left the frame that the Lua stack had.
	uint32_t depth;
	struct point_frame {
		uint32_t callee, position;
	} frames[MAX_DEPTH]; // Outermost first.
};

struct trace_decoder {
	const struct lua_trace_query *query;
	struct memory *memory;
	struct lua_trace *trace;
	uint8_t *snapshots, *ir;
	uint32_t *entries;
	uint32_t snapshot_count, entry_count, ir_start, ir_end;
	VEC(struct lua_proto) protos; // One for each callee.
	struct map sites; // From 1, by a hash.
	VEC(size_t) spans_with_calls;

	struct point first, last; // The last has yet to get its span.
	uint32_t next_store; // The end of the next instruction that moves the base, or 0.
};

static void decoder_deinit(struct trace_decoder *decoder)
{
	free(decoder->snapshots);
	free(decoder->ir);
	free(decoder->entries);
	vec_free(&decoder->protos);
	vec_free(&decoder->spans_with_calls);
	map_deinit(&decoder->sites);
}

static const uint8_t *ir_at(const struct trace_decoder *decoder, uint32_t ref)
{
	static const uint8_t none[LJ_IR_SIZE] = { [LJ_IR_OP] = UINT8_MAX };
	return ref >= decoder->ir_start && ref < decoder->ir_end
		       ? decoder->ir + (size_t)(ref - decoder->ir_start) * LJ_IR_SIZE
		       : none;
}

/* A constant of 64 bits takes the place of the next instruction. */
static uint64_t constant_at(const struct trace_decoder *decoder, uint32_t ref, unsigned op)
{
	return ref + 1 < MIN(decoder->ir_end, LJ_IR_FIRST_INSTRUCTION) && ir_at(decoder, ref)[LJ_IR_OP] == op
		       ? LJ_GET(uint64_t, ir_at(decoder, ref + 1), 0)
		       : 0;
}

struct trace_snapshot {
	uint32_t offset, ref;
	const uint32_t *entries;
	uint32_t entry_count, base;
	uint64_t pc;
};

static bool read_snapshot(const struct trace_decoder *decoder, uint32_t index,
			  struct trace_snapshot *snapshot_out)
{
	const uint8_t *bytes = decoder->snapshots + (size_t)index * LJ_SNAPSHOT_SIZE;
	uint64_t first = LJ_GET(uint32_t, bytes, LJ_SNAPSHOT_FIRST_ENTRY),
		 count = bytes[LJ_SNAPSHOT_ENTRY_COUNT];
	if (first + count + PC_ENTRIES > decoder->entry_count)
		return false;

	// The offsets were set before unused room at the end was given back.
	uint32_t offset = LJ_GET(uint16_t, bytes, LJ_SNAPSHOT_OFFSET);
	uint64_t place = LJ_GET(uint64_t, decoder->entries + first + count, 0);
	*snapshot_out = (struct trace_snapshot){
		MIN(offset, decoder->trace->size), LJ_GET(uint16_t, bytes, LJ_SNAPSHOT_IR),
		decoder->entries + first,	   (uint32_t)count,
		FIRST_BASE + (uint8_t)place,	   place >> 8
	};
	return index || !snapshot_out->offset;
}

/* An entry has its slot in its top byte, and the instruction that gives the value in its lower half. */
static uint64_t constant_in_slot(const struct trace_decoder *decoder, const struct trace_snapshot *snapshot,
				 uint32_t slot, unsigned op)
{
	for (uint32_t i = 0; i < snapshot->entry_count; i++) {
		if (snapshot->entries[i] >> 24 == slot)
			return constant_at(decoder, (uint16_t)snapshot->entries[i], op);
	}
	return 0;
}

static uint32_t add_callee(struct trace_decoder *decoder, struct lua_callee callee, struct lua_proto proto)
{
	lua_function_hold(callee.function);
	vec_push(&decoder->trace->callees, callee);
	vec_push(&decoder->protos, proto);
	return (uint32_t)decoder->protos.count - 1;
}

/* The closure of a frame need not be a constant, but its pc always is. */
static bool push_lua_frame(struct trace_decoder *decoder, uint64_t pc, struct point *point)
{
	uint32_t callee = 0;
	while (callee < decoder->protos.count &&
	       lua_position(&decoder->protos.items[callee], pc) == LUA_NO_POSITION)
		callee++;
	if (callee == decoder->protos.count) {
		struct lua_proto proto;
		struct lua_function *function =
			callee < MAX_CALLEES && lua_find_proto(decoder->memory, pc, &proto)
				? lua_function_find(decoder->query->functions, &proto)
				: NULL;
		if (!function)
			return false;
		add_callee(decoder, (struct lua_callee){ function }, proto);
	}
	point->frames[point->depth++] =
		(struct point_frame){ callee, lua_position(&decoder->protos.items[callee], pc) };
	return true;
}

static void push_c_frame(struct trace_decoder *decoder, uint64_t remote_addr, struct point *point)
{
	struct lua_closure closure;
	if (!remote_addr || !lua_read_closure(decoder->memory, remote_addr, &closure) || !closure.c_stamp)
		return;
	uint32_t callee = 0;
	while (callee < decoder->protos.count &&
	       decoder->trace->callees.items[callee].c_stamp != closure.c_stamp)
		callee++;
	if (callee == decoder->protos.count && callee < MAX_CALLEES)
		add_callee(decoder, (struct lua_callee){ .c_stamp = closure.c_stamp },
			   (struct lua_proto){ 0 });
	if (callee < decoder->protos.count)
		point->frames[point->depth++] = (struct point_frame){ callee };
}

/* Built-in and C functions have their one instruction in the global state. */
static bool is_lua_pc(const struct trace_decoder *decoder, uint64_t pc)
{
	const struct lua_trace_query *query = decoder->query;
	return pc && pc - query->global >= query->interpreter->dispatch_offset + GLOBAL_TAIL_SIZE;
}

/* Innermost first, by the links that the snapshot would write to the stack. */
static bool push_frames(struct trace_decoder *decoder, const struct trace_snapshot *snapshot,
			struct point *point)
{
	uint64_t pc = snapshot->pc;
	for (uint64_t base = snapshot->base, size; point->depth < MAX_DEPTH; base -= size) {
		uint32_t slot = (uint32_t)base;
		uint64_t link = base > FIRST_BASE
					? constant_in_slot(decoder, snapshot, slot - 1, LJ_IR_NUMBER)
					: 0,
			 kind = link & LJ_LINK_WHOLE_KIND;
		size = link / LJ_SLOT;
		if (kind != LJ_LINK_VARARG) {
			if (is_lua_pc(decoder, pc) && !push_lua_frame(decoder, pc, point))
				return false;
			if (!is_lua_pc(decoder, pc) &&
			    point->depth) // Only such as pcall, which have callees.
				push_c_frame(decoder,
					     constant_in_slot(decoder, snapshot, slot - 2, LJ_IR_OBJECT),
					     point);
			pc = 0;
		}
		if (!link)
			return base == FIRST_BASE;
		if ((link & LJ_LINK_KIND) == LJ_LINK_LUA) {
			pc = link - LJ_INSTRUCTION;
			size = FIRST_BASE + lua_instruction_at(decoder->memory, pc).a;
		} else if (kind == LJ_LINK_CONTINUATION) {
			pc = constant_in_slot(decoder, snapshot, slot - 3, LJ_IR_NUMBER);
			pc -= pc ? LJ_INSTRUCTION : 0;
		}
		if (!size || size > base - FIRST_BASE)
			return false;
	}
	return false;
}

static bool can_leave_for(const struct lua_instruction *code, int64_t at, int64_t target)
{
	bool is_loop = code[at].op == LJ_OP_FORI || code[at].op == LJ_OP_JFORI;
	int64_t jump = is_loop ? at : at + 1;
	return (is_loop || code[at].op <= LJ_OP_LAST_TEST) &&
	       (target == jump + 1 || target == jump + 1 + code[jump].d - LJ_JUMP_BIAS);
}

/*
 * The snapshot of a test has the position that the trace did not go on to. This gives the test's own: the
 * first that leads there, from @p earliest on if there is one.
 */
static uint32_t position_of_test(const struct trace_decoder *decoder, struct point_frame frame,
				 uint32_t earliest)
{
	const struct lua_proto *proto = &decoder->protos.items[frame.callee];
	struct lua_instruction code[2 * BRANCH_REACH];
	uint32_t start = frame.position - MIN(frame.position, BRANCH_REACH),
		 count = (uint32_t)MIN(proto->instruction_count - start, ARRAY_SIZE(code)),
		 found = frame.position;
	if (!memory_read(decoder->memory, lua_bytecode(proto, start), code, count * sizeof(*code)))
		return found;
	bool has_found = false;
	for (uint32_t at = 0; at + 1 < count && !(has_found && found >= earliest); at++) {
		if (can_leave_for(code, at, frame.position - start)) {
			found = start + at;
			has_found = true;
		}
	}
	return found;
}

static bool read_point(struct trace_decoder *decoder, const struct trace_snapshot *snapshot,
		       struct point *point)
{
	*point = (struct point){ snapshot->offset };
	if (!push_frames(decoder, snapshot, point))
		return false;
	for (uint32_t i = 0; i < point->depth / 2; i++) {
		struct point_frame inner = point->frames[i];
		point->frames[i] = point->frames[point->depth - 1 - i];
		point->frames[point->depth - 1 - i] = inner;
	}
	if (point->depth && snapshot->offset && is_lua_pc(decoder, snapshot->pc) &&
	    ir_at(decoder, snapshot->ref)[LJ_IR_OP] <= LJ_IR_LAST_COMPARISON) {
		struct point_frame *top = &point->frames[point->depth - 1],
				   before = decoder->last.frames[point->depth - 1];
		bool goes_on = decoder->last.depth >= point->depth && before.callee == top->callee;
		top->position = position_of_test(decoder, *top, goes_on ? before.position : 0);
	}
	return true;
}

static uint32_t site_of(struct trace_decoder *decoder, const struct point *point, uint32_t depth)
{
	uint32_t caller = NO_SITE;
	for (const struct point_frame *frame = point->frames; frame < point->frames + depth; frame++) {
		struct map_entry *entry =
			map_insert(&decoder->sites, hash_bytes(frame, sizeof(*frame), caller));
		if (!entry->value) {
			uint32_t line = lua_line(decoder->memory, &decoder->protos.items[frame->callee],
						 frame->position);
			vec_push(&decoder->trace->sites, (struct lua_site){ frame->callee, line, caller });
			entry->value = decoder->trace->sites.count;
		}
		caller = (uint32_t)entry->value - 1;
	}
	return caller;
}

static uint32_t count_shared_frames(const struct point *a, const struct point *b)
{
	uint32_t count = 0;
	while (count < MIN(a->depth, b->depth) && a->frames[count].callee == b->frames[count].callee &&
	       (!count || a->frames[count - 1].position == b->frames[count - 1].position))
		count++;
	return count;
}

static bool has_other_callee(const struct point *point, uint32_t from, uint32_t callee)
{
	while (from < point->depth && point->frames[from].callee == callee)
		from++;
	return from < point->depth;
}

/* Whether the bytecode has a call between two points in one frame, or else before it returns or loops. */
static bool passes_call(const struct trace_decoder *decoder, struct point_frame from,
			const struct point *next, uint32_t depth)
{
	const struct lua_proto *proto = &decoder->protos.items[from.callee];
	struct point_frame to = next->frames[depth - 1];
	bool goes_on = !next->has_returned && next->depth >= depth && to.callee == from.callee &&
		       to.position >= from.position;
	struct lua_instruction code[BRANCH_REACH];
	size_t count =
		MIN((goes_on ? to.position : proto->instruction_count) - from.position, ARRAY_SIZE(code));
	if (!memory_read(decoder->memory, lua_bytecode(proto, from.position), code, count * sizeof(*code)))
		return false;
	for (size_t i = 0; i < count && (goes_on || code[i].op < LJ_OP_RETM || code[i].op >= LJ_OP_JMP);
	     i++) {
		if (code[i].op >= LJ_OP_CALLM && code[i].op <= LJ_OP_ITERC)
			return true;
	}
	return false;
}

/* The code between two points has the frames that they share. */
static void go_on_to(struct trace_decoder *decoder, const struct point *next)
{
	const struct point *last = &decoder->last;
	uint32_t shared = next->has_returned ? 1 : count_shared_frames(last, next);

	// After a tail call the Lua stack still has the caller.
	uint32_t shown = MIN(MAX(shared, 1), last->depth),
		 callee = last->frames[shown ? shown - 1 : 0].callee;
	bool goes_deeper = has_other_callee(last, shared, callee) || has_other_callee(next, shared, callee);
	if (next->offset > last->offset) {
		if (shown && passes_call(decoder, last->frames[shown - 1], next, shown))
			vec_push(&decoder->spans_with_calls, decoder->trace->spans.count);
		vec_push(&decoder->trace->spans,
			 (struct lua_span){ last->offset, site_of(decoder, last, shown), goes_deeper });
	}
	decoder->last = *next;
}

static uint32_t take_store(struct trace_decoder *decoder)
{
	uint32_t offset = decoder->next_store;
	if (offset)
		decoder->next_store = lua_next_base_store(decoder->query->interpreter, decoder->trace->bytes,
							  decoder->trace->size, offset);
	return offset;
}

/* A trace can return from the frame in which it began. It then tells the VM, and so do these points. */
static bool add_returns(struct trace_decoder *decoder, uint32_t from_ref, uint32_t to_ref)
{
	for (uint32_t ref = from_ref; ref < to_ref; ref++) {
		const uint8_t *instruction = ir_at(decoder, ref);
		if (instruction[LJ_IR_OP] != LJ_IR_RETURN)
			continue;
		struct point point = { take_store(decoder), .has_returned = true };
		uint64_t link = constant_at(decoder, LJ_GET(uint16_t, instruction, LJ_IR_SECOND_OPERAND),
					    LJ_IR_POINTER);
		if (point.offset < decoder->last.offset ||
		    !push_lua_frame(decoder, link - LJ_INSTRUCTION, &point))
			return false;
		go_on_to(decoder, &point);
	}
	return true;
}

/* A loop goes on with the frames that it began with. Another trace may make its innermost frame the VM's. */
static void add_end(struct trace_decoder *decoder, bool loops)
{
	struct point end = loops ? decoder->first : decoder->last;
	uint32_t store = take_store(decoder);
	end.offset = store > decoder->last.offset ? store : decoder->trace->size;
	end.has_returned = false;
	go_on_to(decoder, &end);
	if (end.offset < decoder->trace->size)
		vec_push(&decoder->trace->spans, (struct lua_span){ end.offset, NO_SITE });
}

/* A trace keeps each function that it has inlined, or its prototype, as a constant. */
static bool has_unseen_callee(const struct trace_decoder *decoder)
{
	for (uint32_t ref = decoder->ir_start; ref < MIN(decoder->ir_end, LJ_IR_FIRST_INSTRUCTION); ref++) {
		uint64_t object = constant_at(decoder, ref, LJ_IR_OBJECT), proto = 0;
		struct lua_closure closure;
		if (object && lua_read_closure(decoder->memory, object, &closure))
			proto = closure.c_stamp ? 0 : closure.bytecode - LJ_PROTO_SIZE;
		else if (object && memory_u8(decoder->memory, object + LJ_OBJECT_TYPE) == LJ_TYPE_PROTO)
			proto = object;
		vec_for_each(seen, &decoder->protos)
			proto = seen->remote_addr == proto ? 0 : proto;
		if (proto)
			return true;
	}
	return false;
}

bool lua_read_snapshots(const struct lua_trace_query *query, const uint8_t *head, struct lua_trace *trace)
{
	struct memory *memory = query->functions->memory;
	CLEANUP(decoder_deinit)
	struct trace_decoder decoder = {
		query,
		memory,
		trace,
		.snapshot_count = LJ_GET(uint16_t, head, LJ_TRACE_SNAPSHOT_COUNT),
		.entry_count = LJ_GET(uint32_t, head, LJ_TRACE_ENTRY_COUNT),
		.ir_start = LJ_GET(uint32_t, head, LJ_TRACE_IR_START),
		.ir_end = LJ_GET(uint32_t, head, LJ_TRACE_IR_END),
		.next_store = lua_next_base_store(query->interpreter, trace->bytes, trace->size, 0),
	};
	if (decoder.snapshot_count > MAX_SNAPSHOTS || decoder.entry_count > MAX_ENTRIES ||
	    decoder.ir_start > decoder.ir_end || decoder.ir_end > UINT16_MAX)
		return false;
	decoder.snapshots = memory_copy(memory, LJ_GET(uint64_t, head, LJ_TRACE_SNAPSHOTS),
					(size_t)decoder.snapshot_count * LJ_SNAPSHOT_SIZE);
	decoder.entries = memory_copy(memory, LJ_GET(uint64_t, head, LJ_TRACE_ENTRIES),
				      decoder.entry_count * sizeof(*decoder.entries));
	decoder.ir = memory_copy(
		memory, LJ_GET(uint64_t, head, LJ_TRACE_IR) + (uint64_t)decoder.ir_start * LJ_IR_SIZE,
		(size_t)(decoder.ir_end - decoder.ir_start) * LJ_IR_SIZE);
	if (!decoder.snapshots || !decoder.entries || !decoder.ir)
		return false;

	uint32_t ref = LJ_IR_FIRST_INSTRUCTION;
	for (uint32_t i = 0; i < decoder.snapshot_count; i++) {
		struct trace_snapshot snapshot;
		struct point point;
		if (!read_snapshot(&decoder, i, &snapshot) || snapshot.ref < ref ||
		    !add_returns(&decoder, ref, snapshot.ref) || snapshot.offset < decoder.last.offset ||
		    !read_point(&decoder, &snapshot, &point))
			return false;
		if (!i)
			decoder.first = point;
		go_on_to(&decoder, &point);
		ref = snapshot.ref;
	}
	add_end(&decoder, LJ_GET(uint32_t, head, LJ_TRACE_LOOP));
	if (decoder.spans_with_calls.count && has_unseen_callee(&decoder)) {
		vec_for_each(index, &decoder.spans_with_calls)
			trace->spans.items[*index].goes_deeper = true;
	}
	return true;
}
