/* The V8 reader, on a small heap that the tests lay out. test_node.py has the real one. */
#include <uchar.h>

#include "arch/regs.h"
#include "base/clock.h"
#include "runtime/vm/v8/cache.h"
#include "runtime/vm/v8/deopt_exits.h"
#include "runtime/vm/v8/gc_log.h"
#include "runtime/vm/v8/pauses.h"
#include "runtime/vm/v8/position_table.h"
#include "runtime/vm/v8/regexp.h"
#include "runtime/vm/v8/return_address.h"
#include "runtime/vm/v8/wasm_names.h"
#include "unit.h"

enum { BASE = 1 << 20, HEAP_WORDS = 1024 };
enum { WIDE_STRING = 32, CONS_STRING = 33, SLICED_STRING = 35, THIN_STRING = 37, OTHER_TYPE = 200 };

static uint64_t words[HEAP_WORDS];
static size_t used;
static struct v8_heap heap;
static struct v8_cache cache;
static uint64_t now_ns;

static bool read_heap(UNUSED struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	if (remote_addr - BASE > sizeof(words) || size > sizeof(words) - (remote_addr - BASE))
		return false;
	memcpy(bytes, (char *)words + (remote_addr - BASE), size);
	return true;
}

static uint64_t read_clock(UNUSED struct memory_source *source, UNUSED clockid_t clock)
{
	return now_ns;
}

static int set_up(void **state)
{
	(void)state;
	memset(words, 0, sizeof(words));
	used = 0;
	static struct memory_source source = { read_heap, read_clock };
	now_ns = 100 * NS_PER_S;
	heap.memory = memory_from_source(&source);
	cache = v8_cache_make(&heap);
	return v8_layout_of_version(13, 6, &heap.layout) != NULL;
}

static int tear_down(void **state)
{
	(void)state;
	v8_cache_deinit(&cache);
	memory_destroy(heap.memory);
	return 0;
}

static uint64_t *field(uint64_t object, int offset)
{
	return &words[(v8_address(object, offset) - BASE) / V8_WORD];
}

static uint64_t smi(uint64_t value)
{
	return value << 32;
}

/* Each object comes with a map of its own. */
static uint64_t make(int type, size_t size)
{
	uint64_t map = BASE + used * V8_WORD + V8_OBJECT_TAG;
	words[used++] = map;
	words[used++] = (uint64_t)type << 32;
	words[used] = map;
	used += (size + V8_WORD - 1) / V8_WORD;
	assert_true(used <= HEAP_WORDS);
	return map + 2 * V8_WORD;
}

static uint64_t make_string(const char16_t *text)
{
	size_t length = 0;
	while (text[length])
		length++;
	uint64_t string = make(WIDE_STRING, 32 + 2 * length);
	*field(string, 8) = smi(length);
	memcpy(field(string, 16), text, 2 * length);
	return string;
}

static uint64_t make_indirect(int type, size_t length, uint64_t first, uint64_t second)
{
	uint64_t string = make(type, 32);
	memcpy(field(string, 8), (uint64_t[]){ smi(length), first, second }, 24);
	return string;
}

struct fake {
	uint64_t closure, shared, scope, script, bytecode;
};

/* A function in a script of its own, which begins at offset @p start of @p source. */
static struct fake make_function(const char16_t *name, const char16_t *source, int start)
{
	const struct v8_layout *layout = &heap.layout;
	struct fake fake = { make(layout->type_first_closure, 64), make(layout->type_shared, 72),
			     make(layout->type_scope, 72), make(layout->type_script, 96),
			     make(layout->type_bytecode, 72) };
	*field(fake.closure, layout->closure_shared) = fake.shared;
	*field(fake.shared, layout->shared_data) = fake.bytecode;
	*field(fake.shared, layout->shared_scope) = fake.scope;
	*field(fake.shared, layout->shared_script) = fake.script;
	*field(fake.shared, layout->shared_literal_id) = smi(1);
	*field(fake.scope, layout->scope_range) = smi(start);
	*field(fake.scope, 48) = make_string(name);
	*field(fake.script, layout->script_source) = make_string(source);
	*field(fake.script, layout->script_name) = make_string(u"/app/a.js");
	*field(fake.script, layout->script_id) = smi(used);
	*field(fake.bytecode, V8_ARRAY_LENGTH) = smi(8);

	uint64_t functions = *field(fake.script, layout->script_functions) = make(OTHER_TYPE, 24);
	*field(functions, V8_ARRAY_LENGTH) = smi(1);
	*field(functions, V8_ARRAY_FIRST) = fake.shared | V8_WEAK_BIT;
	return fake;
}

/* The name of an interpreted frame, or "" if it is unsure. A time of 0 is now. */
static const char *name_at(uint64_t time_ns, uint64_t bytecode, uint64_t closure)
{
	struct event event = { .time_ns = time_ns ?: now_ns };
	cache.read_ns = now_ns;
	const struct v8_body *body =
		v8_cache_bytecode(&cache, &(struct v8_sighting){ &event, { { closure } }, bytecode });
	return body ? body->code->function->name : "";
}

TEST(strings_of_every_shape_become_utf8)
{
	uint64_t halves = make_indirect(CONS_STRING, 9, make_string(u"xgrö"), make_string(u"ß𝒳\xd800y"));
	uint64_t slice = make_indirect(SLICED_STRING, 7, make_indirect(THIN_STRING, 9, halves, 0), smi(1));
	AUTO_FREE char *text = v8_read_text(&heap, slice);
	assert_string_equal(text, "größ𝒳\uFFFD");

	*field(halves, 16) = halves;
	assert_null(v8_read_text(&heap, slice));
}

TEST(lines_end_as_javascript_says)
{
	struct v8_origin origin;
	assert_true(v8_origin_of(&cache.reader.scripts, make_function(u"", u"a\r\nb\rc\nd\u2028e", 9).shared,
				 &origin));
	assert_string_equal(origin.function->name, "(anonymous) a.js:5");
	static const uint32_t lines[] = { 1, 1, 1, 2, 2, 3, 3, 4, 4, 5 };
	for (int32_t offset = 0; offset < (int32_t)ARRAY_SIZE(lines); offset++)
		assert_int_equal(v8_script_position(origin.script, offset).line, lines[offset]);
}

TEST(a_stale_closure_does_not_name_a_frame)
{
	struct fake running = make_function(u"running", u"", 0), other = make_function(u"other", u"", 0);
	assert_string_equal(name_at(0, running.bytecode, other.closure), "");

	// Once its script is known, the bytecode is enough.
	v8_scripts_meet(&cache.reader.scripts, running.script);
	assert_string_equal(name_at(0, running.bytecode, other.closure), "running");
}

TEST(a_late_read_of_a_new_eval_is_unsure)
{
	struct fake fake = make_function(u"f", u"", 0);
	*field(fake.script, heap.layout.script_name) = make_string(u"");
	assert_string_equal(name_at(now_ns - NS_PER_S, fake.bytecode, fake.closure), "");
	assert_string_equal(name_at(0, fake.bytecode, fake.closure), "f");
}

TEST(queued_samples_keep_the_name_of_replaced_bytecode)
{
	struct fake old = make_function(u"old", u"", 0), new = make_function(u"new", u"", 0);
	assert_string_equal(name_at(0, old.bytecode, old.closure), "old");
	uint64_t queued_ns = now_ns;

	// The old function lies untouched, and the same bytes at the same address now belong to another.
	*field(new.shared, heap.layout.shared_data) = old.bytecode;
	assert_string_equal(name_at(queued_ns, old.bytecode, old.closure), "old");
	now_ns += 5 * NS_PER_MS;
	assert_string_equal(name_at(0, old.bytecode, new.closure), "new");
}

TEST(a_dead_closure_does_not_name_the_samples_of_its_successor)
{
	struct fake old = make_function(u"old", u"", 0), new = make_function(u"new", u"", 0);
	*field(new.shared, heap.layout.shared_data) = old.bytecode;
	assert_string_equal(name_at(now_ns - 25 * NS_PER_MS, old.bytecode, old.closure), "old");
	assert_string_equal(name_at(now_ns - NS_PER_MS, old.bytecode, new.closure), "new");
}

TEST(a_young_script_is_unsure_when_read_late_during_churn)
{
	struct fake settled = make_function(u"settled", u"", 0), young = make_function(u"young", u"", 0);
	v8_scripts_meet(&cache.reader.scripts, settled.script);
	now_ns += NS_PER_S;
	v8_scripts_meet(&cache.reader.scripts, young.script);
	uint64_t sample_ns = cache.churned_ns = now_ns + NS_PER_MS;
	now_ns += 60 * NS_PER_MS;
	assert_string_equal(name_at(sample_ns, settled.bytecode, settled.closure), "settled");
	assert_string_equal(name_at(sample_ns, young.bytecode, young.closure), "");
}

TEST(bytecode_that_ran_briefly_needs_its_closure_during_churn)
{
	struct fake fake = make_function(u"f", u"", 0);
	assert_string_equal(name_at(0, fake.bytecode, fake.closure), "f");
	cache.churned_ns = now_ns += NS_PER_S;
	assert_string_equal(name_at(0, fake.bytecode, 0), "");
	assert_string_equal(name_at(0, fake.bytecode, fake.closure), "f");
}

TEST(a_late_read_is_sure_only_if_no_full_collection_came_between)
{
	struct fake before = make_function(u"before", u"", 0), after = make_function(u"after", u"", 0);
	uint64_t collected_ns = cache.calm_since_ns = cache.churned_ns = now_ns + 10 * NS_PER_MS;
	now_ns += 60 * NS_PER_MS;
	assert_string_equal(name_at(collected_ns - NS_PER_MS, before.bytecode, before.closure), "");
	assert_string_equal(name_at(collected_ns + NS_PER_MS, after.bytecode, after.closure), "after");
}

TEST(a_body_that_ran_is_checked_again_after_a_full_collection)
{
	struct fake old = make_function(u"old", u"", 0), new = make_function(u"new", u"", 0);
	cache.calm_since_ns = now_ns - NS_PER_S;
	assert_string_equal(name_at(0, old.bytecode, old.closure), "old");
	cache.calm_since_ns = now_ns += NS_PER_S;
	*field(new.shared, heap.layout.shared_data) = old.bytecode;
	now_ns += 5 * NS_PER_MS;
	assert_string_equal(name_at(0, old.bytecode, new.closure), "new");
}

static uint64_t poll_calm(struct v8_pauses *pauses)
{
	now_ns += NS_PER_MS;
	v8_pauses_poll(pauses, false);
	return v8_pauses_calm_since(pauses);
}

TEST(counters_that_stand_still_prove_no_calm)
{
	// The isolate is a word before its heap. That begins with its tracer, which points back.
	enum { TRACER = 1, COUNTS, FULL_US, YOUNG_US = FULL_US + 2, BACK };
	const uint64_t one_of_all = 1ull << 32, one_full = 1;
	heap.layout.heap_tracer = 0;
	heap.layout.heap_gc_counts = (COUNTS - TRACER) * V8_WORD;
	heap.layout.heap_gc_times = (FULL_US - TRACER) * V8_WORD;
	words[TRACER] = BASE + BACK * V8_WORD;
	words[BACK] = BASE + TRACER * V8_WORD;
	words[COUNTS] = 7 * one_of_all;
	words[YOUNG_US] = 900;

	struct v8_pauses pauses = { .heap = &heap, .heap_offset = TRACER * V8_WORD };
	v8_pauses_watch(&pauses, BASE, 1);
	uint64_t watched_ns = now_ns;
	assert_int_equal(poll_calm(&pauses), UINT64_MAX);
	assert_int_equal(poll_calm(&pauses), UINT64_MAX);
	words[COUNTS] += one_of_all;
	words[YOUNG_US] += 100;
	assert_int_equal(poll_calm(&pauses), watched_ns);
	words[COUNTS] += one_of_all + one_full;
	assert_int_equal(poll_calm(&pauses), watched_ns + 4 * NS_PER_MS);
	v8_pauses_deinit(&pauses);
}

TEST(idle_bodies_are_forgotten)
{
	struct fake fake = make_function(u"f", u"", 0);
	assert_string_equal(name_at(0, fake.bytecode, fake.closure), "f");
	v8_cache_sweep(&cache, now_ns);
	assert_int_equal(cache.bodies.ranges.count, 1);
	v8_cache_sweep(&cache, now_ns + 3600 * NS_PER_S);
	assert_int_equal(cache.bodies.ranges.count, 0);
}

TEST(scripts_that_have_gone_are_forgotten_with_their_functions)
{
	struct fake live = make_function(u"live", u"", 0), dead = make_function(u"dead", u"", 0);
	assert_string_equal(name_at(0, live.bytecode, live.closure), "live");
	assert_string_equal(name_at(0, dead.bytecode, dead.closure), "dead");
	uint64_t seen_ns = now_ns;
	*field(dead.script, heap.layout.script_id) = smi(HEAP_WORDS);
	while (now_ns < seen_ns + 2 * CACHE_LONG_IDLE_NS)
		v8_cache_sweep(&cache, now_ns += NS_PER_S);

	struct v8_scripts *scripts = &cache.reader.scripts;
	assert_int_equal(cache_count(&scripts->function_by_hash), 0);
	assert_int_equal(scripts->by_object.count, 1);
	assert_int_equal(v8_scripts_meet(scripts, live.script)->dates.seen_ns, seen_ns);
	assert_string_equal(name_at(0, live.bytecode, live.closure), "live");
}

static uint64_t make_bytes(uint64_t *seed)
{
	uint64_t array = make(OTHER_TYPE, 48);
	*field(array, V8_ARRAY_LENGTH) = smi(32);
	for (int i = 0; i < 32; i++)
		((uint8_t *)field(array, V8_ARRAY_FIRST))[i] = (uint8_t)random_below(seed, i % 2 ? 256 : 8);
	return array;
}

static uint64_t make_compiled(const struct fake *fake, int kind, uint64_t *seed)
{
	const struct v8_layout *layout = &heap.layout;
	uint64_t data = make(OTHER_TYPE, 96), code = make(layout->type_code, 64),
		 stream = make(layout->type_stream, 96);
	*field(data, V8_ARRAY_LENGTH) = smi(10);
	*field(data, V8_ARRAY_FIRST + V8_WORD * layout->deopt_shared) = fake->shared;
	*field(data, V8_ARRAY_FIRST + V8_WORD * layout->deopt_literals) =
		*field(fake->script, layout->script_functions);
	*field(data, V8_ARRAY_FIRST + V8_WORD * layout->deopt_inlinings) = make_bytes(seed);
	*field(code, layout->code_data) = kind == layout->kind_baseline ? fake->bytecode : data;
	*field(code, layout->code_positions) = make_bytes(seed);
	*field(code, layout->code_stream) = stream;
	*field(code, layout->code_flags) = smi(kind);
	*field(code, layout->code_size) = 64;
	*field(stream, layout->stream_code) = code;
	return stream;
}

TEST(a_damaged_heap_does_no_harm)
{
	uint64_t seed = 1;
	unsigned survivors = 0;
	enum { ROUNDS = 5000 };
	memset(&cache.reader.bytecode_sizes, 2, sizeof(cache.reader.bytecode_sizes));
	for (int round = 0; round < ROUNDS; round++) {
		memset(words, 0, sizeof(words));
		used = 0;
		struct fake fake = make_function(u"f", u"a\nb\nc", 2);
		*field(fake.bytecode, heap.layout.bytecode_positions) = make_bytes(&seed);
		uint64_t stream = make_compiled(&fake, heap.layout.kind_baseline + round % 3, &seed);
		for (int i = 0; i < 8; i++) {
			uint64_t values[] = { words[random_below(&seed, used)], smi(random_below(&seed, 300)),
					      seed };
			words[random_below(&seed, used)] = values[random_below(&seed, ARRAY_SIZE(values))];
		}
		name_at(0, fake.bytecode, fake.closure);
		SCOPED(v8_body) body =
			v8_read_compiled(&cache.reader, stream, &(struct v8_hints){ { fake.closure } });
		survivors += body != NULL;
	}
	assert_in_range(survivors, 1, ROUNDS - 1);
}

#define assert_return(code, offset, expected_where, expected_at) \
	do { \
		struct v8_return_place place = \
			v8_find_return((const uint8_t *)(code), sizeof(code) - 1, offset); \
		assert_int_equal(place.where, expected_where); \
		assert_int_equal(place.at, expected_at); \
	} while (0)

TEST(the_return_address_is_found_with_and_without_a_frame)
{
	if (HOST_MACHINE != EM_X86_64) {
		print_message("this code is for x86-64\n");
		skip();
	}

	// push rbp; mov rbp, rsp; push rsi; mov rsp, rbp; pop rbp; ret
	static const char framed[] = "\x55\x48\x89\xe5\x56\x48\x8b\xe5\x5d\xc3";
	assert_return(framed, 0, RETURN_ON_STACK, 0);
	assert_return(framed, 1, RETURN_ON_STACK, 8);
	assert_return(framed, 4, RETURN_IN_FRAME, 0);
	assert_return(framed, 8, RETURN_IN_FRAME, 0);
	assert_return(framed, 9, RETURN_ON_STACK, 0);

	// pop r8; again: test eax, eax; jz done; push [rbx]; jmp again; done: push r8; jmp elsewhere
	static const char shuffling[] =
		"\x41\x58\x85\xc0\x74\x04\xff\x33\xeb\xf8\x41\x50\xe9\x00\x10\x00\x00";
	assert_return(shuffling, 0, RETURN_ON_STACK, 0);
	assert_return(shuffling, 6, RETURN_IN_REGISTER, 8);
	assert_return(shuffling, 12, RETURN_ON_STACK, 0);
}

static void assert_pattern(const char16_t *source, const char *expected)
{
	SCOPED(function) function = v8_regexp_function(&heap, make_string(source));
	assert_string_equal(function->name, expected);
}

TEST(patterns_read_as_literals)
{
	assert_pattern(u"a+b", "[regexp /a+b/]");
	assert_pattern(u"a/b\\/[/\\]/]/", "[regexp /a\\/b\\/[/\\]/]\\//]");
	assert_pattern(u"\n\\\n\\\\\r;→", "[regexp /\\n\\n\\\\\\r;→/]");
}

struct fake_regexp {
	uint64_t stream, code, data;
};

static struct fake_regexp make_regexp(const char16_t *source)
{
	const struct v8_layout *layout = &heap.layout;
	used += used % 2; // A stream is aligned.
	struct fake_regexp fake = { make(layout->type_stream, 64), make(layout->type_code, 64),
				    make(OTHER_TYPE, 72) };
	*field(fake.stream, layout->stream_code) = fake.code;
	*field(fake.code, layout->code_stream) = fake.stream;
	*field(fake.code, layout->code_flags) = smi(layout->kind_regexp);
	*field(fake.code, layout->code_size) = 32;
	*field(fake.data, layout->regexp_source) = make_string(source);
	*field(fake.data, layout->regexp_code) = fake.code;
	return fake;
}

static const char *pattern_at(uint64_t time_ns, struct fake_regexp regexp, uint64_t word)
{
	struct event event = { .time_ns = time_ns };
	struct v8_sighting sighting = { &event, .pc = v8_address(regexp.stream, 56), .interrupted = true };
	cache.read_ns = now_ns;
	assert_non_null(v8_cache_compiled(&cache, &sighting, BASE, &(bool){ false }));
	return v8_cache_regexp(&cache, &sighting, &word, 1)->function->name;
}

TEST(a_pattern_names_only_its_own_code)
{
	struct fake_regexp one = make_regexp(u"one"), two = make_regexp(u"two");
	assert_string_equal(pattern_at(now_ns - 20 * NS_PER_MS, one, one.data), "[regexp]");
	assert_string_equal(pattern_at(now_ns, one, two.data), "[regexp]");
	assert_string_equal(pattern_at(now_ns, one, one.data), "[regexp /one/]");
	assert_string_equal(pattern_at(now_ns, one, two.data), "[regexp /one/]");

	// Other instructions, at all the same addresses.
	*field(one.stream, heap.layout.stream_first) = 2;
	now_ns += NS_PER_S;
	assert_string_equal(pattern_at(now_ns, one, 0), "[regexp]");
}

TEST(a_constant_in_code_does_not_begin_other_code)
{
	struct fake_regexp regexp = make_regexp(u"a");
	uint64_t lookalike = make(OTHER_TYPE, 16), map = *field(lookalike, 0);
	*field(map, 0) = *field(regexp.code, 0);
	*field(lookalike, 8) = smi(heap.layout.type_stream);
	*field(regexp.stream, 48) = lookalike;
	assert_int_equal(v8_stream_before(&heap, v8_address(regexp.stream, 56), BASE), regexp.stream);
}

#define WASM_HEADER "\0asm\1\0\0\0"
#define WASM_EXPORTS "\7\x11\4\1a\0\1\1b\0\2\1c\0\2\1m\2\3"

static struct wasm_names names_of(const char *bytes, size_t size)
{
	struct wasm_names names = { 0 };
	memcpy(words, bytes, size);
	assert_true(wasm_names_read(&names, heap.memory, BASE, size));
	return names;
}

TEST(webassembly_names_come_before_exports)
{
	static const char module[] = WASM_HEADER WASM_EXPORTS "\0\6\5names"
							      "\0\x15\4name\0\2\1m\1\x0a\2\1\3one\4\2n\0";
	CLEANUP(wasm_names_deinit) struct wasm_names names = names_of(module, sizeof(module) - 1);
	assert_string_equal(names.module, "m");
	assert_string_equal(wasm_names_find(&names, 1), "one");
	assert_string_equal(wasm_names_find(&names, 2), "b");
	assert_null(wasm_names_find(&names, 3)); // Only a memory has that index.
	assert_null(wasm_names_find(&names, 4));
}

TEST(a_damaged_name_section_costs_only_the_rest_of_itself)
{
	static const char module[] = WASM_HEADER "\0\x0f\4name\1\x08\x7f\1\3one\2\x70" WASM_EXPORTS;
	CLEANUP(wasm_names_deinit) struct wasm_names names = names_of(module, sizeof(module) - 1);
	assert_string_equal(wasm_names_find(&names, 1), "one");
	assert_string_equal(wasm_names_find(&names, 2), "b");
}

TEST(a_long_webassembly_name_is_cut_between_characters)
{
	AUTO_BUFFER section = { 0 }, module = { 0 };
	buffer_u8(&section, 1);
	buffer_varint(&section, 1 + 2 * WASM_MAX_NAME);
	buffer_puts(&section, "x");
	for (int i = 0; i < WASM_MAX_NAME; i++)
		buffer_puts(&section, "é");
	buffer_u16(&section, 0);
	buffer_put(&module, WASM_HEADER "\7", sizeof(WASM_HEADER));
	buffer_varint(&module, section.count);
	buffer_put(&module, section.items, section.count);
	CLEANUP(wasm_names_deinit) struct wasm_names names = names_of((char *)module.items, module.count);
	assert_int_equal(strlen(wasm_names_find(&names, 0)), WASM_MAX_NAME - 1 + strlen("..."));
	assert_string_equal(wasm_names_find(&names, 0) + WASM_MAX_NAME - 3, "é...");
}

static void an_exit_is_found_among_other_relocations(void **state)
{
	(void)state;
	enum {
		OFFSET = 17 << 2 | 3,
		INLINING = 18 << 2 | 3,
		REASON = 19 << 2 | 3,
		ID = 20 << 2 | 3,
		FAR = 22 << 2 | 3
	};
	// clang-format off
	static const uint8_t entries[] = {
		10 << 2, FAR, 0x81, 1, // An object at 10, and a step of 129 * 64.
		OFFSET, 6, 44, 1, 0, 0,  INLINING, 0, 2, 0, 0, 0,  REASON, 0, 7,  ID, 0, REASON, 0, 0, 0,
		OFFSET, 4, 9, 0, 0, 0,  INLINING, 0, 255, 255, 255, 255,  REASON, 0, 8,
	};
	// clang-format on
	uint64_t code = make(heap.layout.type_code, 64), stream = make(heap.layout.type_stream, 32);
	uint64_t array = make(OTHER_TYPE, V8_ARRAY_FIRST + sizeof(entries));
	*field(code, heap.layout.code_stream) = stream;
	*field(stream, heap.layout.stream_relocations) = array;
	*field(array, V8_ARRAY_LENGTH) = smi(sizeof(entries));
	for (size_t i = 0; i < sizeof(entries); i++)
		((uint8_t *)field(array, V8_ARRAY_FIRST))[sizeof(entries) - 1 - i] = entries[i];

	enum { FIRST = 10 + 129 * 64 + 6 };
	struct v8_deopt_exit exit;
	assert_false(v8_deopt_exit_at(&heap, code, FIRST, &exit));
	assert_false(v8_deopt_exit_at(&heap, code, FIRST + 12, &exit));
	assert_true(v8_deopt_exit_at(&heap, code, FIRST + 4, &exit));
	assert_true(exit.reason == 7);
	assert_true(position_offset(exit.position) == 300 && position_inlining(exit.position) == 2);
	assert_true(v8_deopt_exit_at(&heap, code, FIRST + 8, &exit));
	assert_true(exit.reason == 8);
	assert_true(position_offset(exit.position) == 9 && position_inlining(exit.position) == -1);
}

struct gc_ring {
	char text[V8_GC_LOG_SIZE];
	uint64_t end;
	struct v8_gc_log log;
	struct v8_gc_line lines[V8_GC_LOG_MAX_LINES];
};

static void log_gc(struct gc_ring *ring, int ms, const char *collector, const char *remark)
{
	enum { LONGEST = 255 };
	AUTO_FREE char *line = xasprintf(
		"[9911:0x252f5710] %8d ms: %s 4.0 (5.5) -> 3.0 (5.5) MB, pooled: 0 MB, 1.25 / 0.00 ms %s "
		"(average mu = 1.000, current mu = 1.000) allocation failure; \n",
		ms, collector, remark);
	for (const char *next = line; *next && next < line + LONGEST;
	     ring->end = (ring->end + 1) % V8_GC_LOG_SIZE)
		ring->text[ring->end] = *next++;
}

static size_t read_gcs(struct gc_ring *ring)
{
	return v8_gc_log_read(&ring->log, ring->text, ring->end, ring->lines);
}

static void each_logged_collection_is_read_once(void **state)
{
	(void)state;
	struct gc_ring ring = { 0 };
	assert_int_equal(read_gcs(&ring), 0);
	for (int i = 0; i < 20; i++) {
		log_gc(&ring, 17, "Scavenge", "");
		assert_int_equal(read_gcs(&ring), 1);
		assert_int_equal(read_gcs(&ring), 0);
	}
	for (int ms = 18; ms < 22; ms++)
		log_gc(&ring, ms, "Minor Mark-Sweep", "");
	assert_int_equal(read_gcs(&ring), 3);
	assert_true(ring.lines[0].uptime_ns == 19 * NS_PER_MS &&
		    ring.lines[0].duration_ns == 1250 * NS_PER_US);
	assert_string_equal(ring.lines[0].collector, "Minor Mark-Sweep");
	assert_string_equal(ring.lines[0].reason, "allocation failure");
	assert_false(ring.lines[0].is_full);
}

static void a_cut_line_gives_no_reason(void **state)
{
	(void)state;
	struct gc_ring ring = { 0 };
	log_gc(&ring, 5, "Incremental Mark-Compact (reduce)",
	       "(+ 0.1 ms in 6 steps since start of marking, biggest step 0.1 ms, and so on)");
	log_gc(&ring, 6, "Scavenge", "");
	assert_int_equal(read_gcs(&ring), 2);
	assert_string_equal(ring.lines[0].collector, "Mark-Compact");
	assert_string_equal(ring.lines[0].reason, "");
	assert_true(ring.lines[0].is_full && ring.lines[0].duration_ns == 1250 * NS_PER_US);
}

#define HEAP_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HEAP_TEST(strings_of_every_shape_become_utf8),
		HEAP_TEST(lines_end_as_javascript_says),
		HEAP_TEST(a_stale_closure_does_not_name_a_frame),
		HEAP_TEST(a_late_read_of_a_new_eval_is_unsure),
		HEAP_TEST(queued_samples_keep_the_name_of_replaced_bytecode),
		HEAP_TEST(a_dead_closure_does_not_name_the_samples_of_its_successor),
		HEAP_TEST(a_young_script_is_unsure_when_read_late_during_churn),
		HEAP_TEST(bytecode_that_ran_briefly_needs_its_closure_during_churn),
		HEAP_TEST(a_late_read_is_sure_only_if_no_full_collection_came_between),
		HEAP_TEST(a_body_that_ran_is_checked_again_after_a_full_collection),
		HEAP_TEST(counters_that_stand_still_prove_no_calm),
		HEAP_TEST(idle_bodies_are_forgotten),
		HEAP_TEST(scripts_that_have_gone_are_forgotten_with_their_functions),
		HEAP_TEST(a_damaged_heap_does_no_harm),
		HEAP_TEST(patterns_read_as_literals),
		HEAP_TEST(a_pattern_names_only_its_own_code),
		HEAP_TEST(a_constant_in_code_does_not_begin_other_code),
		HEAP_TEST(webassembly_names_come_before_exports),
		HEAP_TEST(a_damaged_name_section_costs_only_the_rest_of_itself),
		HEAP_TEST(a_long_webassembly_name_is_cut_between_characters),
		HEAP_TEST(an_exit_is_found_among_other_relocations),
		cmocka_unit_test(each_logged_collection_is_read_once),
		cmocka_unit_test(a_cut_line_gives_no_reason),
		cmocka_unit_test(the_return_address_is_found_with_and_without_a_frame),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
