/* perf's cache of files by build id. perf looks there once a file has moved, and archives nothing else. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/** ~/.debug, for the caller to free, or NULL without a home folder. */
char *build_cache_default(void);

/** Where the cache would keep a file, for the caller to free. */
char *build_cache_path(const char *cache, const uint8_t *build_id, size_t size);

struct error *build_cache_add(const char *cache, const char *path, const uint8_t *build_id, size_t size);
