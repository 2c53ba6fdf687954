/* What a function was called before it was bundled or minified. */
#pragma once

#include "code/script.h"
#include "format/source_map.h"

/**
 * @param name The one in the script, which stays as far as the map tells no other; "" for none.
 * @param start Where the function begins.
 * @return For the caller to free.
 */
char *source_map_function_name(struct source_map *map, const char *name, struct script_place start,
			       const struct script_function *function);
