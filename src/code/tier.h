/* How a function was run: a kind that views can colour and add up, and the runtime's own word for it. */
#pragma once

#include <stdint.h>

/* These numbers are stored in recordings. */
enum code_kind {
	CODE_UNKNOWN, // Also marks such as [broken].
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_INTERPRETED,
	CODE_BASELINE, // A quick compiler: C1, Sparkplug.
	CODE_MIDTIER, // Maglev.
	CODE_OPTIMIZED, // C2, TurboFan.
	CODE_GENERATED, // Named, but by a compiler of unknown standing.
	CODE_STUB, // A runtime's own generated code.
	CODE_UNNAMED, // Generated code that nobody named.
	CODE_KIND_COUNT,
};

struct tier {
	uint8_t kind;
	char name[23]; // NUL-terminated. If empty, the kind's name serves.
};

const char *code_kind_name(enum code_kind kind);

static inline const char *tier_name(const struct tier *tier)
{
	return tier->name[0] ? tier->name : code_kind_name(tier->kind);
}

/** For a name that is not a literal; a long one is cut. */
struct tier tier_make(enum code_kind kind, const char *name);
