#include "recording/recording.h"

#include "base/text.h"
#include "recording/positions.h"
#include "recording/sample_order.h"

/* How many entries damage may be believed to have cost; each takes memory. */
enum { MAX_MISSING_ENTRIES = 2 << 20 };

enum { MAX_UNPACKED_SAMPLES = 1 << 14 };

/* The record in hand, and where it goes. */
struct parse {
	struct recording *to;
	struct cursor c;
	uint64_t last_sample_ns;
	VEC(struct stored_sample) samples; // The latest, which are yet to be sorted.
};

static void extend_frames_to(struct recording *recording, size_t count)
{
	while (recording->frames.count < count)
		stored_frames_push(&recording->frames, &(struct stored_frame){ 0 });
}

static void add_stack(struct recording *recording, struct stored_stack stack, uint32_t depth)
{
	size_t number = recording->stacks.count;
	stored_stacks_push(&recording->stacks, stack);
	if (packed_tree_branch(&recording->stacks, number) == recording->depth_offsets.count)
		packed_push(&recording->depth_offsets, number - depth);
}

static uint32_t depth_of(const struct recording *recording, uint32_t stack)
{
	return stack -
	       packed_get(&recording->depth_offsets, packed_tree_branch(&recording->stacks, stack), 0);
}

static void extend_stacks_to(struct recording *recording, size_t count)
{
	while (recording->stacks.count < count)
		add_stack(recording, (struct stored_stack){ 0 }, 0);
}

struct recording *recording_create(void)
{
	struct recording *recording = NEW(struct recording);
	recording->run = (struct run_info){ .command = "", .host = "", .kernel = "", .recorder_version = "" };
	SCOPED(function) unknown = function_create("[unknown]", NULL, 0, NULL);
	recording->lost_code = code_create(unknown, (struct tier){ CODE_UNKNOWN }, 0, 0);
	vec_extend_to(&recording->strings, 1);
	vec_extend_to(&recording->label_sets, 1);
	vec_extend_to(&recording->scripts, 1);
	vec_extend_to(&recording->functions, 1);
	vec_extend_to(&recording->codes, 1);
	vec_extend_to(&recording->witnesses, 1);
	extend_frames_to(recording, 1);
	extend_stacks_to(recording, 1);
	return recording;
}

void recording_destroy(struct recording *recording)
{
	vec_for_each(function, &recording->functions)
		function_drop(*function);
	vec_for_each(code, &recording->codes) {
		code_drop(code->code);
		call_targets_deinit(&code->calls);
	}
	vec_for_each(labels, &recording->label_sets)
		vec_free(labels);
	vec_for_each(script, &recording->scripts)
		script_drop(*script);
	code_drop(recording->lost_code);
	vec_free(&recording->scripts);
	vec_free(&recording->source_lines);
	vec_free(&recording->strings);
	vec_free(&recording->label_sets);
	vec_free(&recording->functions);
	vec_free(&recording->codes);
	vec_free(&recording->witnesses);
	packed_deinit(&recording->frames);
	packed_tree_deinit(&recording->stacks);
	packed_deinit(&recording->depth_offsets);
	vec_free(&recording->claims);
	packed_deinit(&recording->samples);
	packed_deinit(&recording->sites);
	packed_deinit(&recording->spans);
	vec_free(&recording->markers);
	vec_free(&recording->streams);
	vec_free(&recording->processes);
	vec_free(&recording->threads);
	vec_free(&recording->notes);
	vec_free(&recording->counters);
	intern_table_deinit(&recording->texts);
	free(recording);
}

static uint32_t number(struct parse *p)
{
	return (uint32_t)cursor_varint(&p->c);
}

/* The number of an entry in a table of @p count, or 0. */
static uint32_t reference(struct parse *p, size_t count)
{
	uint64_t value = cursor_varint(&p->c);
	return value < count ? (uint32_t)value : 0;
}

static const char *text(struct parse *p)
{
	AUTO_FREE char *printable = text_printable(cursor_string(&p->c));
	return intern_copy(&p->to->texts, printable);
}

static const char *string(struct parse *p)
{
	return p->to->strings.items[reference(p, p->to->strings.count)] ?: "";
}

static struct function *function(struct parse *p)
{
	return p->to->functions.items[reference(p, p->to->functions.count)];
}

static void parse_run(struct parse *p)
{
	struct run_info *run = &p->to->run;
	run->start_ns = cursor_varint(&p->c);
	run->wall_ns = cursor_varint(&p->c);
	run->machine = (uint16_t)number(p);
	run->command = text(p);
	run->host = text(p);
	run->kernel = text(p);
	run->recorder_version = text(p);
}

/* The first release stored no kind, and a later one may store a new one. */
static enum stream_kind kind_of_stream(uint32_t stored, const char *event, const char *unit)
{
	if (stored)
		return MIN(stored, STREAM_COUNT);
	if (strcmp(unit, stream_kind_unit(STREAM_CPU)) != 0)
		return STREAM_COUNT;
	return strcmp(event, "wall") == 0 ? STREAM_WALL : STREAM_CPU;
}

static void parse_stream(struct parse *p)
{
	struct stored_stream entry = { number(p) };
	entry.stream.frequency_hz = number(p);
	entry.stream.event = text(p);
	const char *unit = text(p);
	entry.stream.sampler = text(p);
	entry.stream.kind = kind_of_stream(number(p), entry.stream.event, unit);
	entry.stream.limits = number(p);
	vec_push(&p->to->streams, entry);
}

static void parse_process(struct parse *p)
{
	struct stored_task process = { number(p) };
	process.id = (pid_t)number(p);
	process.name = text(p);
	process.container = text(p);
	vec_push(&p->to->processes, process);
}

static void parse_thread(struct parse *p)
{
	struct stored_task thread = { number(p) };
	thread.process = number(p);
	thread.id = (pid_t)number(p);
	thread.name = text(p);
	vec_push(&p->to->threads, thread);
}

static void parse_string(struct parse *p)
{
	vec_push(&p->to->strings, text(p));
}

static void parse_labels(struct parse *p)
{
	struct labels labels = { 0 };
	uint32_t count = number(p);
	for (uint32_t i = 0; i < MIN(count, RECORDING_MAX_LABELS); i++) {
		const char *name = string(p), *value = string(p);
		if (*name)
			vec_push(&labels, (struct label){ name, value });
	}
	vec_push(&p->to->label_sets, labels);
}

static struct script_probe probe(struct parse *p)
{
	uint32_t line = number(p), column = number(p);
	uint64_t no_token = cursor_varint(&p->c);
	return (struct script_probe){ { line, column }, no_token, cursor_varint(&p->c) };
}

static void parse_script(struct parse *p)
{
	const char *name = text(p), *map_url = text(p);
	struct script *script = script_create(xstrdup(name), xstrdup(map_url));
	script->line_offset = (int32_t)cursor_zigzag(&p->c);
	script->line_count = number(p);
	script->checksum.count = number(p);
	script->checksum.crc = number(p);
	for (uint32_t count = number(p); script->probes.count < MIN(count, SCRIPT_MAX_PROBES) && p->c.left;)
		vec_push(&script->probes, probe(p));
	script_seal(script);
	vec_push(&p->to->scripts, script);
}

static struct script_place script_place(struct parse *p)
{
	uint32_t line = number(p) - 1;
	return (struct script_place){ line, number(p) };
}

static struct script_function *script_function(struct parse *p)
{
	uint32_t stored = number(p);
	if (!stored)
		return NULL;
	struct script_function function = { stored < p->to->scripts.count ? p->to->scripts.items[stored]
									  : NULL };
	function.head = script_place(p);
	function.name = script_place(p);
	function.owner = script_place(p);
	function.probe = probe(p);
	return function.script ? script_function_copy(&function) : NULL;
}

static void parse_source_line(struct parse *p)
{
	struct stored_line line = { string(p) };
	line.line = number(p);
	line.text = intern_copy(&p->to->texts, cursor_string(&p->c));
	vec_push(&p->to->source_lines, line);
}

static void parse_function(struct parse *p)
{
	const char *name = string(p), *file = string(p), *module = string(p);
	uint32_t line = number(p), column = number(p);
	const char *signature = string(p);
	struct function *function =
		*name ? function_create_with_signature(name, signature, file, line, module) : NULL;
	if (function) {
		function->column = column;
		function->in_script = script_function(p);
	}
	vec_push(&p->to->functions, function);
}

/* Where an inlined function is missing, none of the positions can be trusted. */
static bool parse_positions(struct parse *p, struct code *code)
{
	uint32_t site_count = number(p);
	if (site_count)
		vec_reserve(&code->sites, MIN(site_count, p->c.left / 3));
	for (uint32_t i = 0; i < site_count; i++) {
		struct function *inlined = function(p);
		uint32_t line = number(p), back = number(p);
		if (!inlined)
			return false;
		code_add_site(code, inlined, line, back ? i - back : NO_SITE);
	}
	struct code_span span = { 0, NO_SITE };
	uint32_t span_count = number(p);
	if (span_count)
		vec_reserve(&code->spans, MIN(span_count, p->c.left / 2));
	for (; span_count && !p->c.overrun; span_count--) {
		span.offset += number(p);
		span.site += (uint32_t)cursor_zigzag(&p->c);
		code_add_span(code, span.offset, span.site);
	}
	for (uint32_t i = 0, count = number(p); i < MIN(count, code->sites.count); i++)
		code->sites.items[i].column = number(p);
	return true;
}

static void parse_facts(struct parse *p, struct code *code)
{
	struct code_fact fact = { 0 };
	for (uint32_t count = number(p); count && p->c.left; count--) {
		fact.kind = number(p);
		fact.offset += (uint32_t)cursor_zigzag(&p->c);
		fact.value += (uint32_t)cursor_zigzag(&p->c);
		vec_push(&code->facts, fact);
	}
}

static void parse_code(struct parse *p)
{
	struct function *own = function(p);
	enum code_kind kind = number(p);
	struct tier tier = tier_make(kind, string(p));
	uint64_t start = cursor_varint(&p->c);
	struct code *code = own ? code_create(own, tier, start, number(p)) : NULL;
	if (code) {
		uint32_t flags = number(p);
		code->coarse = flags & STORED_COARSE;
		code->short_lived = flags & STORED_SHORT_LIVED;
		code->compiled_ns = cursor_varint(&p->c);
		if (parse_positions(p, code))
			parse_facts(p, code);
	}
	vec_push(&p->to->codes, (struct stored_code){ code });
}

static void parse_bytes(struct parse *p)
{
	struct code *code = p->to->codes.items[reference(p, p->to->codes.count)].code;
	uint32_t size = number(p);
	const uint8_t *bytes = cursor_bytes(&p->c, size);
	if (code && bytes && !code->bytes && size == code->size)
		code->bytes = xmemdup(bytes, size);
}

static void parse_call(struct parse *p)
{
	struct stored_code *code = &p->to->codes.items[reference(p, p->to->codes.count)];
	uint64_t address = cursor_varint(&p->c);
	const char *name = string(p);
	if (code->code && *name && !p->to->only_names)
		vec_push(&code->calls, (struct call_target){ address, xstrndup(name, FUNCTION_MAX_TEXT) });
}

static void parse_claim(struct parse *p)
{
	struct stored_claim stored = { number(p) };
	struct claim *claim = &stored.claim;
	claim->kind = number(p);
	claim->untimed = number(p) & 1;
	claim->start = cursor_varint(&p->c);
	claim->size = cursor_varint(&p->c);
	claim->since_ns = cursor_varint(&p->c);
	claim->earliest_ns = claim->since_ns - cursor_varint(&p->c);
	claim->order = cursor_varint(&p->c);
	stored.code = reference(p, p->to->codes.count);
	claim->code = p->to->codes.items[stored.code].code;
	p->to->codes.items[stored.code].is_claimed = true;

	// Code that damage cost still holds its addresses, so that no other name takes its samples.
	if (claim->kind == CLAIM_CODE && !claim->code)
		claim->code = p->to->lost_code;
	p->to->claims_seen++;
	vec_push(&p->to->claims, stored);
}

static void parse_witness(struct parse *p)
{
	const uint8_t *bytes = cursor_bytes(&p->c, WITNESS_SIZE);
	struct stored_witness witness = { bytes };
	if (bytes)
		memcpy(witness.bytes, bytes, WITNESS_SIZE);
	vec_push(&p->to->witnesses, witness);
}

/*
 * Witnesses are compared with the bytes of claimed code, and inlined frames are inferred from bytes and
 * positions. Any other code is only looked up by offset.
 */
static void shrink_code(struct recording *recording, struct stored_code *stored)
{
	struct code *code = stored->code;
	if (code && !stored->is_claimed && !code->coarse && !code->facts.count) {
		free(TAKE(code->bytes));
		positions_pack(recording, stored);
	}
}

static void parse_frame(struct parse *p)
{
	struct stored_frame frame = { (uint16_t)number(p) };
	frame.returns = number(p) & 1;
	frame.subject =
		reference(p, frame.kind == STORED_SOURCE ? p->to->functions.count : p->to->codes.count);
	frame.position = cursor_varint(&p->c);
	frame.process = number(p);
	frame.tier_kind = (uint8_t)number(p);
	frame.tier_name = reference(p, p->to->strings.count);
	frame.column = number(p);
	stored_frames_push(&p->to->frames, &frame);
	if (p->to->only_names && frame.kind == STORED_CODE)
		shrink_code(p->to, &p->to->codes.items[frame.subject]);
}

static void parse_stacks(struct parse *p)
{
	uint32_t caller = reference(p, p->to->stacks.count);
	uint32_t depth = depth_of(p->to, caller);
	for (uint32_t count = number(p); count && p->c.left; count--) {
		p->to->too_deep |= ++depth > RECORDING_MAX_DEPTH;
		if (p->to->too_deep)
			return;
		add_stack(p->to, (struct stored_stack){ caller, reference(p, p->to->frames.count) }, depth);
		caller = (uint32_t)p->to->stacks.count - 1;
	}
}

static void pack_samples(struct parse *p)
{
	stored_samples_append(&p->to->samples, p->samples.items, p->samples.count);
	p->samples.count = 0;
}

static void parse_sample(struct parse *p)
{
	struct stored_sample sample = { p->last_sample_ns += (uint64_t)cursor_zigzag(&p->c) };
	sample.stack = reference(p, p->to->stacks.count);
	sample.thread = number(p);
	sample.stream = (uint16_t)number(p);
	sample.weight = cursor_varint(&p->c);
	sample.flags = (uint16_t)number(p);
	sample.witness = reference(p, p->to->witnesses.count);
	sample.witness_delay_us = number(p);
	sample.labels = reference(p, p->to->label_sets.count);
	vec_push(&p->samples, sample);
	if (p->samples.count == MAX_UNPACKED_SAMPLES)
		pack_samples(p);
}

static void parse_marker(struct parse *p)
{
	struct stored_marker marker = { cursor_varint(&p->c) };
	marker.duration_ns = cursor_varint(&p->c);
	marker.kind = reference(p, p->to->strings.count);
	marker.process = number(p);
	marker.thread = number(p);
	marker.labels = reference(p, p->to->label_sets.count);
	marker.stack = reference(p, p->to->stacks.count);
	vec_push(&p->to->markers, marker);
}

static struct stored_remark remark(struct parse *p)
{
	uint64_t value = cursor_varint(&p->c);
	return (struct stored_remark){ value, text(p) };
}

static void parse_note(struct parse *p)
{
	vec_push(&p->to->notes, remark(p));
	vec_last(&p->to->notes)->script = p->to->scripts.items[reference(p, p->to->scripts.count)];
}

static void parse_counter(struct parse *p)
{
	vec_push(&p->to->counters, remark(p));
}

static void parse_end(struct parse *p)
{
	p->to->end_ns = cursor_varint(&p->c);
}

static bool may_skip_to(struct recording *recording, size_t count, uint32_t first)
{
	if (first < count || recording->missing_entries + (first - count) > MAX_MISSING_ENTRIES)
		return false;
	recording->missing_entries += first - count;
	return true;
}

#define SKIP_TO(recording, table, first) \
	(may_skip_to(recording, (recording)->table.count, first) && ({ \
		 vec_extend_to(&(recording)->table, first); \
		 true; \
	 }))

/* Leaves room for the entries of chunks that were lost, so that later numbers keep their meaning. */
static bool begin_chunk(struct recording *recording, const struct chunk *chunk)
{
	switch (chunk->kind) {
	case CHUNK_STRINGS:
		return SKIP_TO(recording, strings, chunk->first);
	case CHUNK_LABELS:
		return SKIP_TO(recording, label_sets, chunk->first);
	case CHUNK_SCRIPTS:
		return SKIP_TO(recording, scripts, chunk->first);
	case CHUNK_FUNCTIONS:
		return SKIP_TO(recording, functions, chunk->first);
	case CHUNK_CODE:
		return SKIP_TO(recording, codes, chunk->first);
	case CHUNK_WITNESSES:
		return SKIP_TO(recording, witnesses, chunk->first);
	case CHUNK_FRAMES:
		if (!may_skip_to(recording, recording->frames.count, chunk->first))
			return false;
		extend_frames_to(recording, chunk->first);
		return true;
	case CHUNK_STACKS:
		if (!may_skip_to(recording, recording->stacks.count, chunk->first))
			return false;
		extend_stacks_to(recording, chunk->first);
		return true;
	case CHUNK_SAMPLES:
	case CHUNK_END:
		recording->claims_missing |= chunk->first != recording->claims_seen;
		return true;
	default:
		return true;
	}
}

void recording_add_chunk(struct recording *recording, const struct chunk *chunk)
{
	static void (*const parsers[CHUNK_KIND_COUNT])(struct parse *) = {
		[CHUNK_RUN] = parse_run,
		[CHUNK_STREAMS] = parse_stream,
		[CHUNK_PROCESSES] = parse_process,
		[CHUNK_THREADS] = parse_thread,
		[CHUNK_STRINGS] = parse_string,
		[CHUNK_FUNCTIONS] = parse_function,
		[CHUNK_CODE] = parse_code,
		[CHUNK_BYTES] = parse_bytes,
		[CHUNK_CALLS] = parse_call,
		[CHUNK_CLAIMS] = parse_claim,
		[CHUNK_WITNESSES] = parse_witness,
		[CHUNK_FRAMES] = parse_frame,
		[CHUNK_STACKS] = parse_stacks,
		[CHUNK_SAMPLES] = parse_sample,
		[CHUNK_NOTES] = parse_note,
		[CHUNK_COUNTERS] = parse_counter,
		[CHUNK_END] = parse_end,
		[CHUNK_LABELS] = parse_labels,
		[CHUNK_MARKERS] = parse_marker,
		[CHUNK_SCRIPTS] = parse_script,
		[CHUNK_SOURCE_LINES] = parse_source_line,
	};

	if (chunk->kind >= CHUNK_KIND_COUNT || !parsers[chunk->kind])
		return;
	if (!begin_chunk(recording, chunk)) {
		recording->damage_count++;
		return;
	}
	struct parse parse = { .to = recording };
	for (struct cursor records = chunk->records; records.left;) {
		parse.c = cursor_split(&records, cursor_varint(&records));
		if (records.overrun || !parse.c.left) {
			recording->damage_count++;
			break;
		}
		parsers[chunk->kind](&parse);
	}
	pack_samples(&parse);
	vec_free(&parse.samples);
}

DEFINE_SCOPED(chunk_decoder);

struct error *recording_read_all(int fd, const char *name, bool only_names,
				 void (*visit)(void *context, struct recording *recording), void *context)
{
	SCOPED(chunk_decoder) decoder = chunk_decoder_create(fd, name);
	SCOPED(recording) recording = NULL;
	bool has_chunks = false;
	uint32_t id = 0;
	uint64_t damage_seen = 0;

	for (enum chunk_item item = ITEM_HEADER; item != ITEM_END;) {
		struct chunk chunk = { 0 };
		TRY(chunk_next(decoder, &item, &chunk));
		if (recording) {
			recording->damage_count += chunk_damage_count(decoder) - damage_seen;
			damage_seen = chunk_damage_count(decoder);
		}
		// A chunk of another recording begins that one, even if its header was damaged.
		if (recording && (item != ITEM_CHUNK || (has_chunks && chunk.recording != id))) {
			packed_deinit(&recording->depth_offsets);
			stored_samples_sort(&recording->samples);
			visit(context, recording);
			recording_destroy(TAKE(recording));
		}
		if (!recording)
			recording = recording_create();
		recording->only_names = only_names;
		has_chunks = item == ITEM_CHUNK;
		id = chunk.recording;
		if (has_chunks)
			recording_add_chunk(recording, &chunk);
		if (recording->too_deep)
			return error_new(ERROR_BAD_INPUT,
					 "%s has a stack of more than %d frames, which no recording does; "
					 "record again",
					 name, RECORDING_MAX_DEPTH);
	}
	return NULL;
}
