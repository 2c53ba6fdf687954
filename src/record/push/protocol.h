/* The requests that profile stores take. A store is a row of the table in protocol.c. */
#pragma once

#include "base/label.h"
#include "record/push/slices.h"

#define PROTOCOL_NAMES "pyroscope, parca or otlp"

struct protocol {
	const char *name, *route, *content_type;
	const char *content_encoding; // NULL if there is none.

	/** @p profile is of one recording, and has samples that add up. */
	struct error *(*slice)(const struct profile *profile, const struct labels *labels,
			       struct slices *slices);

	// A request is its slices with these around and between them. Without a separator it has only one.
	const char *prefix, *separator, *suffix;

	// It permits another try only after 429, 502, 503 or 504, or no answer.
	bool forbids_most_retries;

	/** Why a reply of success nonetheless rejects profiles, for the caller to free, or NULL. Optional. */
	char *(*find_rejection)(struct cursor reply);
};

/* These give NULL if there is none. */
const struct protocol *protocol_by_name(const char *name);
const struct protocol *protocol_by_route(const char *url);

/** @p url with the route at the end of its path, for the caller to free. */
char *protocol_url(const struct protocol *protocol, const char *url);
