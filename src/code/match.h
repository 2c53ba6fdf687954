/* Compares bytes seen in a process with those of a code version, allowing for the ways JITs patch code. */
#pragma once

#include "code/code.h"

enum match {
	MATCH_DIFFERENT,
	MATCH_UNKNOWN, // The code has no bytes there, or this build cannot decode them.
	MATCH_PATCHED, // Only branch targets, pointer operands, or nops and jumps differ.
	MATCH_EXACT,
};

/** @p offset, which may be negative, is where @p seen lies in the code. Only the overlap counts. */
enum match code_match(const struct code *code, unsigned machine, int64_t offset, const uint8_t *seen,
		      size_t size);
