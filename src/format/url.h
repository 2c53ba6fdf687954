/* The URLs by which scripts and source maps name files. Nothing here fetches one. */
#pragma once

#include "base/buffer.h"

/** Whether @p text begins like "https://". */
bool url_has_scheme(const char *text);

/** The path of a script that is named by a path or by a file: URL, for the caller to free. */
char *url_script_path(const char *name);

/**
 * The path that @p url means in the file at @p base_path, for the caller to free. A URL of the network stays
 * as it is, and a bundler's own, such as webpack://app/./src/a.ts, gives the relative path in it.
 */
char *url_resolve(const char *base_path, const char *url);

/** The same without a query or a fragment, which are no part of a file's name. */
char *url_resolve_file(const char *base_path, const char *url);

/** Appends the contents of a data: URL. */
bool url_decode_data(const char *url, struct buffer *out);
