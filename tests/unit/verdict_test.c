/* The rules of docs/naming.md, one by one, on x86-64 code. */
#include <elf.h>

#include "arch/insn.h"
#include "arch/regs.h"
#include "base/witness.h"
#include "code/extent.h"
#include "code/match.h"
#include "code/verdict.h"
#include "unit.h"

enum { AT = 0x10000, NUMBER_AT = 1, TARGET_AT = 6, POINTER_AT = 12, NOP_AT = 20, SIZE = 26 };

struct body {
	uint8_t bytes[WITNESS_SIZE];
};

static struct body body(uint8_t number)
{
	return (struct body){ {
		0xb8, number, 0,    0, 0, // mov eax,NUMBER
		0xe8, 0,      0x40, 0, 0, // call
		0x48, 0xbb,   0,    0, 0, 0, 0, 0x7f, 0, 0, // mov rbx,POINTER
		0x0f, 0x1f,   0x44, 0, 0, // nop
		0xc3, // ret
	} };
}

static struct body changed(struct body original, size_t offset, uint8_t value)
{
	original.bytes[offset] = value;
	return original;
}

static void need_decoder(void)
{
	if (!insn_can_decode(EM_X86_64)) {
		print_message("this build cannot decode x86-64\n");
		skip();
	}
}

static struct code *code_of(const char *name, const struct body *bytes)
{
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	struct code *code = code_create(function, (struct tier){ CODE_GENERATED }, AT, SIZE);
	code->bytes = bytes ? xmemdup(bytes, SIZE) : NULL;
	return code;
}

/* A function's bytes depend on the first letter of its name. */
static void load(struct code_map *code_map, const char *name, uint64_t earliest_ns, uint64_t since_ns)
{
	struct body bytes = body((uint8_t)name[0]);
	SCOPED(code) code = code_of(name, &bytes);
	code_map_add(code_map, &(struct claim){ CLAIM_CODE, .start = AT, .size = SIZE, .since_ns = since_ns,
						.earliest_ns = earliest_ns, .code = code });
}

static void end(struct code_map *code_map, enum claim_kind kind, uint64_t time_ns)
{
	code_map_add(code_map, &(struct claim){ kind, .start = AT, .size = SIZE, .since_ns = time_ns,
						.earliest_ns = time_ns });
}

static struct verdict judge(const struct code_map *code_map, struct sighting sighting)
{
	sighting.machine = EM_X86_64;
	sighting.remote_addr = AT;
	struct candidates found = code_map_find(code_map, AT, sighting.time_ns);
	return verdict_of(&found, &sighting);
}

static void expect(const struct code_map *code_map, struct sighting sighting, const char *name,
		   enum evidence evidence)
{
	struct verdict verdict = judge(code_map, sighting);
	AUTO_FREE char *got = verdict.evidence == EVIDENCE_AMBIGUOUS
				      ? verdict_ambiguous_name(&verdict)
				      : xstrdup(verdict.count ? verdict.claims[0]->code->function->name : "");
	assert_string_equal(got, name);
	assert_int_equal(verdict.evidence, evidence);
}

#define AT_TIME(t, ...) ((struct sighting){ .time_ns = (t), __VA_ARGS__ })

TEST(time_decides_outside_the_late_window)
{
	SCOPED(code_map) code_map = code_map_create();
	load(code_map, "a", 100, 100);
	load(code_map, "b", 180, 200);
	expect(code_map, AT_TIME(50), "a", EVIDENCE_FIRST_OWNER);
	expect(code_map, AT_TIME(179), "a", EVIDENCE_TIME);
	expect(code_map, AT_TIME(180), "[ambiguous: a | b]", EVIDENCE_AMBIGUOUS);
	expect(code_map, AT_TIME(200), "b", EVIDENCE_TIME);
	expect(code_map, AT_TIME(150, .proven_lateness_ns = 50), "[ambiguous: a | b]", EVIDENCE_AMBIGUOUS);
}

TEST(unload_lets_the_next_name_reach_back)
{
	SCOPED(code_map) code_map = code_map_create();
	load(code_map, "a", 100, 100);
	end(code_map, CLAIM_VACATED, 150);
	load(code_map, "b", 200, 200);
	expect(code_map, AT_TIME(149), "a", EVIDENCE_TIME);
	expect(code_map, AT_TIME(160), "b", EVIDENCE_FIRST_OWNER);
}

TEST(no_name_crosses_other_memory)
{
	SCOPED(code_map) code_map = code_map_create();
	end(code_map, CLAIM_REMAPPED, 50);
	load(code_map, "a", 100, 100);
	end(code_map, CLAIM_REMAPPED, 150);
	expect(code_map, AT_TIME(10), "", EVIDENCE_NONE);
	expect(code_map, AT_TIME(160), "", EVIDENCE_NONE);
}

TEST(short_lived_code_does_not_reach_back)
{
	SCOPED(code_map) code_map = code_map_create();
	load(code_map, "a", 90, 100);
	code_map_claim(code_map, 0)->code->short_lived = true;
	load(code_map, "b", 200, 200);
	expect(code_map, AT_TIME(89), "", EVIDENCE_NONE);
	expect(code_map, AT_TIME(95), "a", EVIDENCE_TIME);
	expect(code_map, AT_TIME(150), "a", EVIDENCE_TIME);
}

TEST(witness_overrules_time)
{
	need_decoder();
	SCOPED(code_map) code_map = code_map_create();
	struct body a = body('a'), b = body('b'), c = body('c');
	load(code_map, "a", 100, 100);
	load(code_map, "b", 180, 200);
	expect(code_map, AT_TIME(190, .witness = a.bytes), "a", EVIDENCE_WITNESS);
	expect(code_map, AT_TIME(120, .witness = b.bytes), "b", EVIDENCE_WITNESS);
	expect(code_map, AT_TIME(120, .witness = c.bytes), "", EVIDENCE_NONE);
	assert_int_equal(judge(code_map, AT_TIME(120, .witness = b.bytes)).lateness_ns, 80);
}

TEST(witness_cannot_tell_twins_apart)
{
	SCOPED(code_map) code_map = code_map_create();
	struct body a = body('a');
	load(code_map, "a1", 100, 100);
	load(code_map, "a2", 180, 200);
	expect(code_map, AT_TIME(190, .witness = a.bytes), "[ambiguous: a1 | a2]", EVIDENCE_AMBIGUOUS);
}

TEST(later_bytes_rule_out_only_what_came_after_them)
{
	need_decoder();
	SCOPED(code_map) code_map = code_map_create();
	struct body a = body('a'), b = body('b');
	load(code_map, "a", 100, 100);
	load(code_map, "b", 180, 200);
	expect(code_map, AT_TIME(190, .witness = a.bytes, .witness_is_later = true), "a",
	       EVIDENCE_LATER_BYTES);
	expect(code_map, AT_TIME(190, .witness = b.bytes, .witness_is_later = true), "[ambiguous: a | b]",
	       EVIDENCE_AMBIGUOUS);
}

static enum match match(const struct code *code, struct body seen)
{
	return code_match(code, EM_X86_64, 0, seen.bytes, sizeof(seen.bytes));
}

TEST(patch_sites_may_differ_and_nothing_else)
{
	need_decoder();
	struct body a = body('a');
	SCOPED(code) code = code_of("a", &a);
	SCOPED(code) without_bytes = code_of("a", NULL);
	assert_int_equal(match(code, changed(a, SIZE, 1)), MATCH_EXACT);
	assert_int_equal(match(code, changed(a, TARGET_AT, 1)), MATCH_PATCHED);
	assert_int_equal(match(code, changed(a, POINTER_AT, 8)), MATCH_PATCHED);
	assert_int_equal(match(code, changed(a, NOP_AT, 0xe9)), MATCH_PATCHED);
	assert_int_equal(match(code, changed(a, NUMBER_AT, 1)), MATCH_DIFFERENT);
	assert_int_equal(match(code, changed(a, 0, 0xb9)), MATCH_DIFFERENT);
	assert_int_equal(match(without_bytes, a), MATCH_UNKNOWN);
}

/* Functions are discovered while recording, so only in the host's own instructions. */
static void need_x86_host(void)
{
	if (HOST_MACHINE != EM_X86_64) {
		print_message("the host is not x86-64\n");
		skip();
	}
	need_decoder();
}

static bool is_high(UNUSED void *context, uint64_t value)
{
	return value >> 32;
}

static uint32_t hash(struct body bytes, uint64_t address)
{
	return extent_hash(&(struct code_window){ EM_X86_64, address, bytes.bytes, SIZE }, is_high, NULL);
}

TEST(hash_ignores_addresses_only)
{
	need_x86_host();
	struct body a = body('a');
	assert_int_equal(hash(a, AT), hash(changed(changed(a, TARGET_AT, 1), POINTER_AT, 8), 2 * AT));
	assert_int_not_equal(hash(a, AT), hash(body('b'), AT));
}

TEST(extent_is_the_same_from_every_instruction)
{
	need_x86_host();
	static const uint8_t bytes[] = {
		0x31, 0xc0, 0xc3, 0xcc, // Another function.
		0x85, 0xff, 0x74, 0x01, 0xc3, // test edi,edi; jz over; ret
		0xff, 0xc0, 0xc3, // over: inc eax; ret
		0xcc, 0x31, 0xc0, 0xc3, // And a third.
	};
	struct code_window window = { EM_X86_64, AT, bytes, sizeof(bytes) };
	struct extent extent;
	for (const uint8_t *pc = (const uint8_t[]){ 4, 6, 8, 9, 11, 0 }; *pc; pc++) {
		assert_true(extent_find(&window, *pc, false, &extent));
		assert_int_equal(extent.start, 4);
		assert_int_equal(extent.end, 12);
	}
	assert_false(extent_find(&window, 5, false, &extent));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_decides_outside_the_late_window),
		cmocka_unit_test(unload_lets_the_next_name_reach_back),
		cmocka_unit_test(no_name_crosses_other_memory),
		cmocka_unit_test(short_lived_code_does_not_reach_back),
		cmocka_unit_test(witness_overrules_time),
		cmocka_unit_test(witness_cannot_tell_twins_apart),
		cmocka_unit_test(later_bytes_rule_out_only_what_came_after_them),
		cmocka_unit_test(patch_sites_may_differ_and_nothing_else),
		cmocka_unit_test(hash_ignores_addresses_only),
		cmocka_unit_test(extent_is_the_same_from_every_instruction),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
