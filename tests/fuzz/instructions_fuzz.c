/* Any bytes as machine code: through the decoders of both CPUs, and all that runs this one's emulator. */
#include <assert.h>
#include <elf.h>

#include "arch/frame_rule.h"
#include "arch/insn.h"
#include "code/extent.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	decode(&(struct code_window){ EM_X86_64, AT, data, size });
	decode(&(struct code_window){ EM_AARCH64, AT, data, size });
	emulate(&(struct code_window){ HOST_MACHINE, AT, data, size });
	return 0;
}
