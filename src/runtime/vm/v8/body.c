#include "runtime/vm/v8/body.h"

#include "base/hash.h"
#include "runtime/vm/v8/regexp.h"
#include "runtime/vm/v8/wasm.h"

enum {
	STREAM_ALIGNMENT = 16,
	SCAN_BLOCK = 1024,
	BYTECODE_FIXED_HEADER = 48, // What follows may change while the bytecode lives.
	MAX_SEAL_PART = 64,
	WRAPPER_SHARED = 8,
	MAX_CODE_SIZE = 256 << 20,
};

static uint64_t hash_part(const struct v8_heap *heap, uint64_t remote_addr, uint32_t size, uint64_t seed)
{
	uint8_t bytes[MAX_SEAL_PART];
	return hash_bytes(bytes, memory_read(heap->memory, remote_addr, bytes, size) ? size : 0, seed);
}

/* Covers the fields of @p object from offset @p first to the word at @p last. */
static void seal(const struct v8_heap *heap, struct v8_body *body, uint64_t object, int first, int last)
{
	struct v8_seal *seal = &body->seal;
	__auto_type part = &seal->parts[seal->count++];
	part->remote_addr = v8_address(object, first);
	part->size = MIN((uint32_t)(last + V8_WORD - first), MAX_SEAL_PART);
	seal->hash = hash_part(heap, part->remote_addr, part->size, seal->hash);
}

/* Nothing else tells a pattern's code from that of the next one with its size and address. */
static bool has_same_bytes(const struct v8_heap *heap, const struct code *code)
{
	AUTO_FREE uint8_t *bytes = code->bytes ? memory_copy(heap->memory, code->start, code->size) : NULL;
	return bytes && memcmp(bytes, code->bytes, code->size) == 0;
}

bool v8_body_is_intact(const struct v8_heap *heap, const struct v8_body *body, uint64_t closure)
{
	uint64_t hash = 0;
	for (unsigned i = 0; i < body->seal.count; i++)
		hash = hash_part(heap, body->seal.parts[i].remote_addr, body->seal.parts[i].size, hash);
	if (hash != body->seal.hash)
		return false;
	if (body->kind == BODY_REGEXP)
		return has_same_bytes(heap, body->code);
	if (!body->bytecode)
		return true;

	// A dead function can lie untouched while the twin of its bytecode takes the same address.
	uint64_t shared = v8_shared_of(heap, closure);
	return !shared || shared == body->shared || v8_bytecode_of(heap, shared) != body->bytecode;
}

void v8_body_destroy(struct v8_body *body)
{
	code_drop(body->code);
	code_drop(body->regexp.named);
	free(body);
}

static uint64_t owner_of(struct v8_scripts *scripts, uint64_t bytecode, const struct v8_hints *hints)
{
	if (!bytecode)
		return 0;
	for (size_t i = 0; i <= V8_HINTS; i++) {
		uint64_t shared = v8_shared_of(scripts->heap, i < V8_HINTS ? hints->words[i] : hints->callee);
		if (v8_bytecode_of(scripts->heap, shared) == bytecode)
			return shared;
	}
	return v8_scripts_find_shared(scripts, bytecode);
}

/* Finds the function of a body that is, or was made from, @p bytecode. */
static bool trace_bytecode(struct v8_scripts *scripts, struct v8_body *body, uint64_t bytecode,
			   const struct v8_hints *hints, struct v8_origin *origin_out)
{
	const struct v8_heap *heap = scripts->heap;
	const struct v8_layout *layout = &heap->layout;
	body->bytecode = bytecode;
	body->shared = owner_of(scripts, bytecode, hints);
	if (!v8_origin_of(scripts, body->shared, origin_out))
		return false;
	body->script = origin_out->script->dates;
	seal(heap, body, bytecode, 0, BYTECODE_FIXED_HEADER - V8_WORD);
	seal(heap, body, body->shared, layout->shared_scope, layout->shared_script);
	seal(heap, body, origin_out->script->object, layout->script_id, layout->script_id);
	return true;
}

struct v8_body *v8_read_bytecode(struct v8_body_reader *reader, uint64_t bytecode,
				 const struct v8_hints *hints)
{
	const struct v8_heap *heap = reader->scripts.heap;
	struct v8_body body = { BODY_BYTECODE };
	struct v8_origin origin;
	if (!trace_bytecode(&reader->scripts, &body, v8_as(heap, bytecode, heap->layout.type_bytecode), hints,
			    &origin))
		return NULL;
	body.code = code_create(origin.function, (struct tier){ CODE_INTERPRETED, "Ignition" }, bytecode,
				MAX(v8_bytecode_length(heap, bytecode), 1));
	v8_add_bytecode_lines(heap, origin.script, bytecode, body.code);
	return xmemdup(&body, sizeof(body));
}

/* A Code object and where its instructions are. */
struct compiled {
	uint64_t object, start;
	uint32_t size;
};

static bool find_compiled(const struct v8_heap *heap, uint64_t stream, struct compiled *compiled_out)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t object = stream;
	if (layout->stream_code) {
		object = v8_as(heap, v8_field(heap, stream, layout->stream_code), layout->type_code);
		if (!object || v8_field(heap, object, layout->code_stream) != stream)
			return false;
	}
	*compiled_out = (struct compiled){ object, v8_address(stream, layout->stream_first),
					   v8_field32(heap, object, layout->code_size) };
	return compiled_out->size && compiled_out->size <= MAX_CODE_SIZE;
}

bool v8_stream_holds(const struct v8_heap *heap, uint64_t stream, uint64_t remote_addr)
{
	struct compiled compiled;
	return find_compiled(heap, stream, &compiled) && remote_addr - compiled.start < compiled.size;
}

static struct code *copy_code(const struct v8_heap *heap, const struct compiled *compiled,
			      struct function *function, struct tier tier)
{
	struct code *code = code_create(function, tier, compiled->start, compiled->size);
	if (code->size <= CODE_MAX_BYTES)
		code->bytes = memory_copy(heap->memory, code->start, code->size);
	return code;
}

static void read_baseline(struct v8_body_reader *reader, const struct compiled *compiled,
			  const struct v8_hints *hints, struct v8_body *body)
{
	const struct v8_heap *heap = reader->scripts.heap;
	struct v8_origin origin;
	if (!trace_bytecode(&reader->scripts, body, v8_bytecode_of(heap, compiled->object), hints, &origin))
		return;
	body->kind = BODY_BASELINE;
	body->code = copy_code(heap, compiled, origin.function, (struct tier){ CODE_BASELINE, "Sparkplug" });
	v8_add_baseline_lines(heap, origin.script, body->bytecode, compiled->object, &reader->bytecode_sizes,
			      body->code);
}

static uint64_t optimized_shared(const struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t shared = v8_array_at(heap, v8_field(heap, object, layout->code_data), layout->deopt_shared);
	return v8_as(heap, shared, layout->type_shared_wrapper) ? v8_field(heap, shared, WRAPPER_SHARED)
								: shared;
}

uint64_t v8_optimized_object(const struct v8_heap *heap, const struct v8_body *body)
{
	struct compiled compiled;
	uint64_t stream = body->code->start - heap->layout.stream_first + V8_OBJECT_TAG;
	return find_compiled(heap, stream, &compiled) && compiled.size == body->code->size &&
			       optimized_shared(heap, compiled.object) == body->shared
		       ? compiled.object
		       : 0;
}

static void read_optimized(struct v8_scripts *scripts, const struct compiled *compiled, struct tier tier,
			   struct v8_body *body)
{
	const struct v8_heap *heap = scripts->heap;
	const struct v8_layout *layout = &heap->layout;
	uint64_t deopt_data = v8_field(heap, compiled->object, layout->code_data);
	body->shared = optimized_shared(heap, compiled->object);
	struct v8_origin origin;
	if (!v8_origin_of(scripts, body->shared, &origin))
		return;

	int id = V8_ARRAY_FIRST + layout->deopt_id * V8_WORD; // It counts the isolate's compilations.
	seal(heap, body, deopt_data, id, id);
	body->kind = BODY_OPTIMIZED;
	body->code = copy_code(heap, compiled, origin.function, tier);
	body->script = v8_add_optimized_lines(scripts, origin, compiled->object, body->code);
}

/* The kinds of code run: builtins, regular expressions, wrappers of WebAssembly, then JavaScript's tiers. */
static void read_stub(const struct v8_heap *heap, const struct compiled *compiled, int kind,
		      struct v8_body *body)
{
	int regexp = heap->layout.kind_regexp;
	const char *name = kind < regexp    ? "[stub trampoline]"
			   : kind == regexp ? "[regexp]"
					    : V8_WASM_WRAPPER;
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	body->kind = kind < regexp ? BODY_INTERPRETER : BODY_OTHER;
	body->code = copy_code(heap, compiled, function, (struct tier){ CODE_STUB });
	if (kind == regexp && body->code->bytes) {
		body->kind = BODY_REGEXP;
		body->regexp.object = compiled->object;
		body->regexp.read_ns = memory_now_ns(heap->memory);
	}
}

void v8_body_learn_pattern(const struct v8_heap *heap, struct v8_body *body, const uint64_t *words,
			   size_t count)
{
	uint64_t source = 0;
	for (size_t i = 0; i < count && !source; i++)
		source = v8_regexp_source(heap, words[i], body->regexp.object);
	if (!source || source == body->regexp.source)
		return;

	// The string has moved, or this is a new pattern that compiles to the same bytes.
	SCOPED(function) function = v8_regexp_function(heap, source);
	if (!function || !v8_body_is_intact(heap, body, 0))
		return;
	body->regexp.source = source;
	if (body->regexp.named && strcmp(body->regexp.named->function->name, function->name) == 0)
		return;
	const struct code *plain = body->code;
	code_drop(body->regexp.named);
	body->regexp.named = code_create(function, plain->tier, plain->start, plain->size);
	body->regexp.named->bytes = xmemdup(plain->bytes, plain->size);
}

struct v8_body *v8_read_compiled(struct v8_body_reader *reader, uint64_t stream, const struct v8_hints *hints)
{
	const struct v8_heap *heap = reader->scripts.heap;
	const struct v8_layout *layout = &heap->layout;
	struct compiled compiled;
	if (!find_compiled(heap, stream, &compiled))
		return NULL;

	struct v8_body body = { .script.seen_ns = UINT64_MAX };
	seal(heap, &body, stream, 0, layout->stream_code);
	seal(heap, &body, compiled.object, layout->code_data, layout->code_flags);
	int kind = v8_code_kind(heap, compiled.object);
	if (kind < layout->kind_baseline)
		read_stub(heap, &compiled, kind, &body);
	else if (kind == layout->kind_baseline)
		read_baseline(reader, &compiled, hints, &body);
	else if (kind == layout->kind_baseline + 1)
		read_optimized(&reader->scripts, &compiled, (struct tier){ CODE_MIDTIER, "Maglev" }, &body);
	else
		read_optimized(&reader->scripts, &compiled, (struct tier){ CODE_OPTIMIZED, "TurboFan" },
			       &body);
	return body.code ? xmemdup(&body, sizeof(body)) : NULL;
}

/* Instructions hold pointers to any objects, and those may have anything where a map has its type. */
static bool is_stream_map(const struct v8_heap *heap, uint64_t word)
{
	if (!v8_is_object(word) || v8_map_type(heap, word) != heap->layout.type_stream)
		return false;
	// The map of a map is its own map.
	uint64_t map = v8_field(heap, word, 0), outer = v8_field(heap, map, 0);
	return outer == map || !v8_is_object(outer);
}

uint64_t v8_stream_before(const struct v8_heap *heap, uint64_t remote_addr, uint64_t floor)
{
	uint64_t words[SCAN_BLOCK / V8_WORD], block = 0;
	for (uint64_t at = remote_addr - remote_addr % STREAM_ALIGNMENT; at >= floor && at;
	     at -= STREAM_ALIGNMENT) {
		if (at - at % SCAN_BLOCK != block) {
			block = at - at % SCAN_BLOCK;
			if (!memory_read(heap->memory, block, words, sizeof(words)))
				return 0;
		}
		if (is_stream_map(heap, words[(at - block) / V8_WORD]))
			return at + V8_OBJECT_TAG;
	}
	return 0;
}
