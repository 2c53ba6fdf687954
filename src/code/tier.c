#include "code/tier.h"

#include <string.h>

const char *code_kind_name(enum code_kind kind)
{
	static const char *const names[CODE_KIND_COUNT] = {
		[CODE_UNKNOWN] = "unknown",	[CODE_NATIVE] = "native",
		[CODE_KERNEL] = "kernel",	[CODE_INTERPRETED] = "interpreted",
		[CODE_BASELINE] = "baseline",	[CODE_MIDTIER] = "midtier",
		[CODE_OPTIMIZED] = "optimized", [CODE_GENERATED] = "generated",
		[CODE_STUB] = "stub",		[CODE_UNNAMED] = "unnamed",
	};
	return names[kind < CODE_KIND_COUNT ? kind : CODE_UNKNOWN];
}

struct tier tier_make(enum code_kind kind, const char *name)
{
	struct tier tier = { .kind = kind < CODE_KIND_COUNT ? kind : CODE_UNKNOWN };
	memcpy(tier.name, name, strnlen(name, sizeof(tier.name) - 1));
	return tier;
}
