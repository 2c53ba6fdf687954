/*
 * Applies source maps to functions and to the positions in their code. The recorder does so with the maps
 * that the target has, and a reader with those under --source for whatever is left.
 */
#pragma once

#include "code/code.h"
#include "source_map/loader.h"

enum { SOURCE_LINE_MAX_SIZE = 512 };

/* Hears each of these at least once in each recording, and rarely twice. */
struct mapper_listener {
	void (*note)(void *context, const struct script *script, bool is_warning, const char *text);

	/** The text that a map carries, for the lines at and near those that were mapped. */
	void (*line)(void *context, const char *file, uint32_t line, const char *text);
	void *context;
};

struct source_mapper;

/** Borrows @p store. With NULL, each script's maps come from the files of its process. */
struct source_mapper *source_mapper_create(struct map_store *store);
void source_mapper_destroy(struct source_mapper *mapper);
DEFINE_SCOPED(source_mapper);

/** Call it before each recording. */
void source_mapper_begin(struct source_mapper *mapper, struct mapper_listener listener);

bool source_mapper_has_map(struct source_mapper *mapper, const struct script *script);

/* Its line and column count from 1, and are 0 if unknown. */
struct source_position {
	struct function *function;
	uint32_t line, column;
};

/** Gives @p position back if no map applies. A new function is borrowed until the next call. */
struct source_position source_mapper_position(struct source_mapper *mapper, struct source_position position);

/** A copy of @p code without its bytes, with one site for each line that was mapped; NULL if none was. */
struct code *source_mapper_code(struct source_mapper *mapper, const struct code *code);
