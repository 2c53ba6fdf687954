/* Strings, and making untrusted ones safe to show. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/** @return What follows @p prefix in @p text, or NULL if it does not start so. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/** @p prefixes ends with NULL. */
static inline bool text_has_any_prefix(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_after(text, *prefixes))
		prefixes++;
	return *prefixes;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

/** @return The length of the valid UTF-8 character at @p text, or 0 if there is none. */
size_t utf8_decode(const char *text, uint32_t *code_point_out);

/**
 * A copy that is valid UTF-8 on one line and that a terminal only prints: control characters,
 * direction overrides and invalid bytes are spelled \xNN. The caller frees it.
 */
char *text_printable(const char *text);

/** @p path as an operand of a command that a user can paste, for the caller to free. */
char *path_for_shell(const char *path);

/** Parses a whole decimal number, with nothing before or after it. */
bool text_to_u64(const char *text, uint64_t *value_out);

/** Parses "1.5", "250ms" and the like. The units are ns, us, ms, s (the default), m and h. */
bool text_to_duration(const char *text, uint64_t *ns_out);
