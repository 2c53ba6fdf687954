/* What the user says of a whole profile, such as its region. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

struct label {
	const char *name, *value;
};

struct labels {
	struct label *items;
	size_t count, capacity;
};

/** OpenTelemetry writes service.name and Prometheus service_name, so a dot counts as an underscore. */
static inline bool label_names_match(const char *a, const char *b)
{
	for (; *a && (*a == *b || (strchr("._", *a) && *b && strchr("._", *b))); a++)
		b++;
	return !*a && !*b;
}

/** @return Its value, or NULL. */
static inline const char *labels_find(const struct labels *labels, const char *name)
{
	vec_for_each(label, labels) {
		if (label_names_match(label->name, name))
			return label->value;
	}
	return NULL;
}
