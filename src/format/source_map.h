/* Source maps, as in ECMA-426. Lines and columns count from 0, and columns in UTF-16 units. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

enum {
	SOURCE_MAP_MAX_SIZE = 256 << 20,
	SOURCE_MAP_MAX_MAPPINGS = 16 << 20,
	SOURCE_MAP_MAX_VALUES = 2 << 20, // Of JSON, where an object counts as eight.
};

#define SOURCE_MAP_NONE UINT32_MAX

/* Where the generated text came from, from this place up to the next mapping or the end of the line. */
struct source_mapping {
	uint32_t line, column;
	uint32_t source; // SOURCE_MAP_NONE: from nowhere.
	uint32_t original_line, original_column;
	uint32_t name; // Or SOURCE_MAP_NONE.
};

struct original_source {
	char *url; // With the map's sourceRoot. NULL if the map gives none.
	char *text; // NULL if the map does not carry it.
	VEC(uint32_t) line_starts; // Found on first use.
};

/* The sections of an index map are joined into one. */
struct source_map {
	VEC(struct source_mapping) mappings; // By line and column.
	VEC(struct original_source) sources;
	VEC(char *) names;
};

/** The message of an error says only what is wrong with the map, as a clause. */
struct error *source_map_parse(struct cursor text, struct source_map **map_out);
void source_map_destroy(struct source_map *map);
DEFINE_SCOPED(source_map);

/** The index of the first mapping at or after a place. */
size_t source_map_first_from(const struct source_map *map, uint32_t line, uint32_t column);

/** The mapping that covers a place, or NULL if there is none or it leads to no named source. */
const struct source_mapping *source_map_find(const struct source_map *map, uint32_t line, uint32_t column);

/** A line of a source's text, without its end. Its first byte is NULL if the map does not carry it. */
struct cursor source_map_line(struct source_map *map, uint32_t source, uint32_t line);
