#include "arch/insn.h"

#include <elf.h>

#include "base/vec.h"

typedef bool decoder(const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out);

static decoder *decoder_of(unsigned machine)
{
	return machine == EM_X86_64 ? insn_decode_x86_64 : machine == EM_AARCH64 ? insn_decode_aarch64 : NULL;
}

bool insn_can_decode(unsigned machine)
{
	return decoder_of(machine);
}

bool insn_decode(unsigned machine, const uint8_t *bytes, size_t size, uint64_t address, struct insn *insn_out)
{
	return decoder_of(machine) && decoder_of(machine)(bytes, size, address, insn_out);
}

struct addresses insn_outside_targets(unsigned machine, const uint8_t *bytes, size_t size, uint64_t start)
{
	struct addresses found = { 0 };
	struct insn insn;
	for (size_t at = 0; at < size && insn_can_decode(machine); at += insn.size) {
		if (!insn_decode(machine, bytes + at, size - at, start + at, &insn))
			insn = (struct insn){ .size = 1 };
		uint64_t target = insn.target ?: insn_constant_is_pointer(&insn) ? insn.constant : 0;
		if (target && (target - start >= size || (target == start && insn.flow == FLOW_CALL)))
			vec_push(&found, target);
	}

	vec_sort(&found, compare_u64);
	size_t kept = 0;
	vec_for_each(address, &found) {
		if (!kept || *address != found.items[kept - 1])
			found.items[kept++] = *address;
	}
	found.count = kept;
	return found;
}
