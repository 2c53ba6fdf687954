/* The functions found in one process's unnamed code, and which of them was at an address when. */
#pragma once

#include "code/verdict.h"
#include "process/process.h"

struct discovery;

struct discovery *discovery_create(struct process *process);
void discovery_destroy(struct discovery *discovery);

const struct code_map *discovery_versions(const struct discovery *discovery);

/**
 * Looks at the memory as it is now, and judges which versions the sighting may have been in.
 * @param returns The sighted address is the last byte of a call.
 * @return Valid until the next call.
 */
struct verdict discovery_find(struct discovery *discovery, const struct sighting *sighting, bool returns);

/** What stands for the versions of a verdict in a frame: the one, an [ambiguous] mark, or NULL. Borrowed. */
struct code *discovery_name(struct discovery *discovery, const struct verdict *verdict);
