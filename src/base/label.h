/* A name with a value: a sample's state, a collection's cause, the region of a whole profile. */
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

/* For labels that own their strings. */

static inline void labels_add_copy(struct labels *labels, struct label label)
{
	vec_push(labels, (struct label){ xstrdup(label.name), xstrdup(label.value) });
}

static inline struct labels labels_copy(const struct labels *labels)
{
	struct labels copy = { 0 };
	vec_for_each(label, labels)
		labels_add_copy(&copy, *label);
	return copy;
}

static inline void labels_free_copies(struct labels *labels)
{
	vec_for_each(label, labels) {
		free((char *)label->name);
		free((char *)label->value);
	}
	vec_free(labels);
}
