/* Finds the map that fits a script, and keeps it for as long as it is in use. */
#pragma once

#include "code/script.h"
#include "format/source_map.h"

/* Where maps are looked for, in place of the files of the script's own process. */
struct map_store {
	/**
	 * Reads one of the files that may be the map at @p path, and the file called @p script_name beside it
	 * if there is one. @p choice counts from 0, the likeliest.
	 * @return 0 or a negative errno, which is -ENOENT when there are no more.
	 */
	int (*read)(struct map_store *store, const char *path, size_t choice, const char *script_name,
		    struct buffer *map_out, struct buffer *script_out);
};

/* What came of looking for a script's map. */
struct map_search {
	struct source_map *map; // Or NULL.
	char *path; // What its sources are relative to.
	char *problem; // A note for the user; NULL also if the script simply has no map.
	bool is_warning;
};

struct map_loader;

/** Borrows @p store, which may be NULL. */
struct map_loader *map_loader_create(struct map_store *store);
void map_loader_destroy(struct map_loader *loader);

/** Valid until the next sweep. */
const struct map_search *map_loader_find(struct map_loader *loader, const struct script *script);

/** Frees the maps that have not been asked for in minutes. */
void map_loader_sweep(struct map_loader *loader);
