/* Finds the very file behind a mapping, though its path may by now mean another file or none. */
#pragma once

#include "base/cache.h"
#include "process/process.h"

/* Lets all processes share one image for each file. All zeroes is an empty one. */
struct image_cache {
	struct cache by_identity;
	struct image *vdso;
	size_t trim_at;
};

/** Lets go of the files that no process has mapped for a while. */
void image_cache_expire(struct image_cache *cache, uint64_t now_ns);
void image_cache_deinit(struct image_cache *cache);

/** Whether no installed file is behind a mapping with this path. */
bool mapping_path_is_memory(const char *path);

/** The mapping that an event describes. Its path is the event's, and its image the cache's. */
struct mapping mapping_from_event(struct image_cache *cache, struct process *process,
				  const struct mmap_event *event);

/** The cache's image of a file that /proc lists as mapped, executable or not. NULL if it is no ELF file. */
struct image *image_of_listed(struct image_cache *cache, const struct process *process,
			      const struct mmap_event *listed);

/** @return A descriptor of the file behind @p mapping, or a negative errno. */
int mapping_open_file(const struct process *process, const struct mapping *mapping);
