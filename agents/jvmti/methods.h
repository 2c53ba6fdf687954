/*
 * What the JVM says of each method. Asking is slow, and a method is inlined into many others, so answers are
 * kept. One thread at a time may use a cache.
 */
#pragma once

#include <jvmti.h>
#include <stdint.h>

enum { METHOD_BUCKET_BITS = 14 };

struct method {
	jmethodID id;
	struct method *next; // In its bucket.
	char *name; // pkg.Class.method
	char *file; // pkg/Class.java, or NULL.
	uint32_t first_line;
	jint line_count;
	jvmtiLineNumberEntry lines[];
};

struct method_cache {
	jvmtiEnv *jvmti;
	uint64_t expires_ns;
	struct method *buckets[1 << METHOD_BUCKET_BITS]; // Enough for what a JVM compiles before they expire.
};

/** @return NULL if the JVM no longer knows the method, or memory is short. Valid until the cache is aged. */
const struct method *method_find(struct method_cache *cache, jmethodID id);

/** Empties a cache that is old, since classes get unloaded and redefined. */
void method_cache_age(struct method_cache *cache);

/** The line of a bytecode index, or 0. */
uint32_t method_line(const struct method *method, jlocation bytecode);
