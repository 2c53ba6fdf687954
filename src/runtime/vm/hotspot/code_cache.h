/* The blobs that samples have been in, by address. */
#pragma once

#include "runtime/vm/hotspot/blob.h"

void hotspot_code_cache_init(struct hotspot_vm *vm);

/**
 * The blob that held @p pc for a sample of @p time_ns, or NULL. Before the start of its validity, it is only
 * the likeliest one. Valid until the end of the walk.
 *
 * @param returns The pc is a return address.
 */
struct hotspot_blob *hotspot_code_cache_find(struct hotspot_vm *vm, uint64_t pc, bool returns,
					     uint64_t time_ns);

/** Drops the blobs that are idle at @p now_ns; UINT64_MAX drops all. */
void hotspot_code_cache_expire(struct hotspot_vm *vm, uint64_t now_ns);
