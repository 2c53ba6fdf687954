/* Reads from a script's text what a source map will need. The map itself is left to another thread. */
#pragma once

#include "runtime/vm/v8/script.h"

/**
 * Call it once the script's lines are known.
 * @param described_out Gets a hold, or NULL for a script that can have no map.
 * @return False if the text could not be read.
 */
bool v8_describe_script(const struct v8_scripts *scripts, const struct v8_script *script,
			struct script **described_out);

/** For the function that V8 calls @p name, and that begins at offset @p start. NULL on failure. */
struct script_function *v8_describe_function(const struct v8_heap *heap, const struct v8_script *script,
					     const char *name, uint32_t start);
