/*
 * Deno runs TypeScript as JavaScript with other lines, under the name of the source. It gives V8 no source
 * map, but keeps one with that JavaScript in its cache.
 */
#pragma once

#include "code/script.h"
#include "runtime/runtime.h"

/* Added to the name of such a script, as in the cache, so that its own lines are not taken for the source's.
 */
#define DENO_EMIT_SUFFIX ".js"

/** Its folder, or "" if that is unknown. The caller frees it. */
char *deno_cache_of(const struct target *target);

bool deno_transpiles(const char *script_name);

/** The data: URL of the map of @p script, for the caller to free. NULL unless the cache has this very text.
 */
char *deno_cached_map(const char *cache, const struct script *script);
