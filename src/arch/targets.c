#include "arch/insn.h"
#include "base/vec.h"

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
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

	vec_sort(&found, by_value);
	size_t kept = 0;
	vec_for_each(address, &found) {
		if (!kept || *address != found.items[kept - 1])
			found.items[kept++] = *address;
	}
	found.count = kept;
	return found;
}
