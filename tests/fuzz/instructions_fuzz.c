/* Any bytes as machine code: through both CPUs' decoders and flow graphs, and this one's emulator. */
#include <assert.h>
#include <elf.h>

#include "arch/frame_rule.h"
#include "arch/insn.h"
#include "code/extent.h"
#include "code/inlining.h"
#include "fuzz.h"
#include "runtime/vm/v8/return_address.h"

enum { AT = 0x10000 };

static bool is_described(UNUSED void *context, uint64_t address)
{
	return address < AT;
}

static void decode(const struct code_window *code)
{
	for (size_t at = 0; at < code->size; at++) {
		struct insn insn;
		if (insn_decode(code->machine, code->bytes + at, code->size - at, AT + at, &insn))
			assert(insn.size && insn.size <= MIN(code->size - at, INSN_MAX_SIZE));
	}
	struct extent extent;
	if (code->size && extent_find(code, code->size / 2, false, &extent))
		assert(extent.start < extent.end && extent.end <= code->size);
}

static void emulate(struct code_window *code)
{
	struct code_reader reader = { code_window_read, is_described, code, AT + code->size };
	struct frame_rules found;
	frame_rules_to_return(&reader, AT, &found);
	assert(found.count <= MAX_FRAME_RULES);
	frame_rule_from_entry(&reader, AT, AT + code->size / 2, found.rules);
	frame_fp_height(&reader, AT, reader.end, &(uint64_t){ 0 });
	v8_find_return(code->bytes, code->size, 0);
	v8_find_baseline_return(code->bytes, code->size, code->size / 2);
}

/* The same bytes also give a tree of sites, and facts about the code. */
static void infer_inlining(unsigned machine, const uint8_t *data, size_t size)
{
	SCOPED(function) even = function_create("even", NULL, 0, NULL);
	SCOPED(function) odd = function_create("odd", NULL, 0, NULL);
	SCOPED(code) code = code_create(even, (struct tier){ CODE_OPTIMIZED }, AT, size);
	code->bytes = xmemdup(data, size);
	code->coarse = data[0] % 2;
	for (size_t i = 0; i + 2 < size; i += 3) {
		code_add_site(code, data[i] % 2 ? odd : even, data[i + 1] % 4, data[i + 2]);
		code_add_span(code, i, data[i + 1] % 16);
		vec_push(&code->facts, (struct code_fact){ data[i] % 10, data[i + 1], data[i + 2] % 64 });
	}
	inlining_replace_guesses(code, machine);
	vec_for_each(span, &code->spans)
		assert(span->site == NO_SITE || span->site < code->sites.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	decode(&(struct code_window){ EM_X86_64, AT, data, size });
	decode(&(struct code_window){ EM_AARCH64, AT, data, size });
	emulate(&(struct code_window){ HOST_MACHINE, AT, data, size });
	if (size) {
		infer_inlining(EM_X86_64, data, size);
		infer_inlining(EM_AARCH64, data, size);
	}
	return 0;
}
