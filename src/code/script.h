/*
 * A script that ran, with what it takes to apply a source map to it, then or later: where its functions'
 * names stand, and evidence of whether a map fits. It holds none of the script's text.
 *
 * Lines and columns here are those of a source map. They count from 0, and columns in UTF-16 units.
 */
#pragma once

#include "base/vec.h"
#include "code/function.h"
#include "os/process_files.h"

enum { SCRIPT_PROBE_COLUMNS = 64, SCRIPT_MAX_PROBES = 64 };

struct script_place {
	uint32_t line, column;
};

#define SCRIPT_NOWHERE ((struct script_place){ UINT32_MAX, 0 })

/* A stretch of one line. A map of other text soon puts a mapping where no token can begin. */
struct script_probe {
	struct script_place from;
	uint64_t no_token; // A bit for each column that is inside a word, or past the end of the line.
	uint64_t no_name; // For each that holds what no expression begins with.
};

/* Of the first so many characters that are visible ASCII, so that encodings and line ends do not matter. */
struct script_checksum {
	uint32_t count, crc;
};

/** Adds the visible characters among @p size bytes, until it has @p max_count. */
void script_checksum_add(struct script_checksum *sum, const uint8_t *bytes, size_t size, uint32_t max_count);

struct script {
	struct shared shared;
	uint64_t hash; // Of all below but the files. The same text under the same name has the same one.
	char *name; // A path or a URL; "" for evaluated text.
	char *map_url; // From its sourceMappingURL comment, or "".
	int32_t line_offset; // What the runtime adds to its lines.
	uint32_t line_count;
	struct script_checksum checksum;
	VEC(struct script_probe) probes;
	struct process_files *files; // Held; NULL once it is in a recording.
};

/** Takes over both strings. Fill in the rest and seal it before it is shared. */
struct script *script_create(char *name, char *map_url);
void script_seal(struct script *script);

static inline struct script *script_hold(struct script *script)
{
	shared_hold(&script->shared);
	return script;
}

/** Accepts NULL. */
void script_drop(struct script *script);
DEFINE_SCOPED_WITH(script, script_drop);

bool script_has_inline_map(const struct script *script);

/* A function in its script. It begins at its parameters, which is where its line and column say. */
struct script_function {
	struct script *script; // Held.
	struct script_place head; // Its first keyword, if it has one.
	struct script_place name, owner; // The last and the first part of a name such as "a.b", or nowhere.
	struct script_probe probe;
};

/** A copy, with a hold of its own on the script. */
struct script_function *script_function_copy(const struct script_function *function);

/** Accepts NULL. */
void script_function_destroy(struct script_function *function);

/** The same for an engine's reader, its files and a source map. One named "" is called after its place. */
struct function *javascript_function(const char *name, const char *file, uint32_t line, uint32_t column);
bool javascript_is_anonymous(const char *name);

/** The last part of a name such as "a.b" or "get b". */
const char *javascript_own_name(const char *name);
