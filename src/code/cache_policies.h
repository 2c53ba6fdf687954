/* For caches that have a hold on each of their entries. */
#pragma once

#include "base/cache.h"

/* A function stays while anything else holds it, so that the cache goes on giving the same pointer for it. */
extern const struct cache_policy cache_of_functions;
extern const struct cache_policy cache_of_code;
