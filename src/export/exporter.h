/* An export format is a file here and a row of the table in exporter.c. */
#pragma once

#include <stdio.h>

#include "export/owner.h"
#include "profile/diff.h"

struct export_options {
	struct owner_options owners; // For formats that have no threads of their own.
	bool no_code; // Leave out source text and instructions.
	const char *const *source_folders; // See view/source.h.
	size_t source_folder_count;
	void (*on_note)(const char *text); // Told what the format cannot hold as it is. May be NULL.
};

struct exporter {
	const char *name;
	const char *suffix; // Of its files, with the dot.
	bool binary; // Not for a terminal.
	bool all_events; // It takes a profile whose samples do not add up, and keeps the events apart.

	/** The caller finds errors of @p out with ferror. Add samples up as profile/measure.h says. */
	struct error *(*write)(const struct profile *profile, const struct export_options *options,
			       FILE *out);

	/** A differential flame graph; NULL if the format has none. @p names say what the sides are. */
	void (*write_diff)(const struct diff *diff, const char *const names[DIFF_SIDES], FILE *out);
};

/** Ends with NULL. */
extern const struct exporter *const exporters[];

/* These give NULL if there is none. */
const struct exporter *exporter_by_name(const char *name);
const struct exporter *exporter_by_suffix(const char *path);

/** Writes a profile that may have several events: all, or else the default. */
struct error *exporter_write(const struct exporter *exporter, const struct profile *profile,
			     const struct export_options *options, FILE *out);

static inline const char *export_title(const struct profile *profile)
{
	return profile->runs.count ? profile->runs.items[0].command : "";
}
