/*
 * What libjitsight adds to jitdump, as docs/jitdump-extensions.md specifies. The library includes this too.
 *
 * perf warns of a record type that it does not know, so an extension travels as the padding of a line
 * table that has no entries.
 */
#pragma once

enum {
	JITDUMP_EXTENSION_MAGIC = 0x3158534a, // "JSX1". Also in the pad field of the file's header.
	JITDUMP_NO_BYTES = 1, // A flag of a CODE extension: the load holds zeroes in place of the code.
};

enum jitdump_extension_kind {
	JITDUMP_EXTENSION_CODE = 1, // More about the next load.
	JITDUMP_EXTENSION_RETIRE,
	JITDUMP_EXTENSION_STOP, // One JIT has stopped logging, so what it announced is going out of date.
};

enum jitdump_tier {
	JITDUMP_TIER_UNKNOWN,
	JITDUMP_TIER_INTERPRETER,
	JITDUMP_TIER_BASELINE,
	JITDUMP_TIER_MIDTIER,
	JITDUMP_TIER_OPTIMIZED,
	JITDUMP_TIER_STUB,
	JITDUMP_TIER_COUNT,
};
