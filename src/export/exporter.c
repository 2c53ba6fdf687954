#include "export/exporter.h"

#include <string.h>

#include "profile/events.h"

extern const struct exporter collapsed_exporter, html_exporter, svg_exporter, pprof_exporter,
	firefox_exporter, speedscope_exporter, otlp_exporter, jfr_exporter;

const struct exporter *const exporters[] = {
	&collapsed_exporter, &html_exporter,	&svg_exporter,
	&pprof_exporter,     &firefox_exporter, &speedscope_exporter,
	&otlp_exporter,	     &jfr_exporter,	NULL,
};

const struct exporter *exporter_by_name(const char *name)
{
	const struct exporter *const *exporter = exporters;
	while (*exporter && strcmp((*exporter)->name, name) != 0)
		exporter++;
	return *exporter;
}

static bool has_suffix(const char *path, const char *suffix)
{
	return strlen(path) >= strlen(suffix) &&
	       strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

const struct exporter *exporter_by_suffix(const char *path)
{
	// The longest wins, so that one format's suffix may end with another's.
	const struct exporter *best = NULL;
	for (const struct exporter *const *exporter = exporters; *exporter; exporter++) {
		if (has_suffix(path, (*exporter)->suffix) &&
		    (!best || strlen((*exporter)->suffix) > strlen(best->suffix)))
			best = *exporter;
	}
	return best;
}

struct error *exporter_write(const struct exporter *exporter, const struct profile *profile,
			     const struct export_options *options, FILE *out)
{
	if (exporter->all_events)
		return exporter->write(profile, options, out);
	AUTO_EVENT_VIEW view = event_view_of_default(profile);
	return exporter->write(&view.profile, options, out);
}
