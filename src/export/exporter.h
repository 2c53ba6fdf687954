/* An export format is a file here and a row of the table in exporter.c. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

struct export_options {
	bool threads; // Begin each stack with [thread NAME], in formats that have no threads of their own.
};

struct exporter {
	const char *name;
	const char *suffix; // Of its files, with the dot.
	bool binary; // Not for a terminal.

	/** The caller finds errors of @p out with ferror. Add samples up as profile/measure.h says. */
	struct error *(*write)(const struct profile *profile, const struct export_options *options,
			       FILE *out);
};

/** Ends with NULL. */
extern const struct exporter *const exporters[];

/* These give NULL if there is none. */
const struct exporter *exporter_by_name(const char *name);
const struct exporter *exporter_by_suffix(const char *path);
