/* The events that one recording takes, as -e lists them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "source/stream.h"

enum { MAX_EVENTS = 16, MAX_EVENT_NAME = 1024 };

#define EVENT_FUNCTION_PREFIX "probe:"

enum event_source {
	SOURCE_CPU,
	SOURCE_PERF, // Any other of the kernel's events.
	SOURCE_WALL,
	SOURCE_LOCK,
	SOURCE_OFF_CPU,

	// These take breakpoints.
	SOURCE_ALLOC,
	SOURCE_JIT,
	SOURCE_FUNCTION,
};

struct wanted_event {
	const char *name;
	enum event_source source;
	bool is_optional; // It came with "all".
	uint32_t frequency_hz; // If not 0, in place of the rate that the others have.
};

/* An empty one stands for CPU time. Only SOURCE_PERF and SOURCE_FUNCTION can be in it more than once. */
struct event_list {
	struct wanted_event items[MAX_EVENTS];
	size_t count;
};

/** Cuts @p text up, and points into it. The kernel's events are checked only when they are opened. */
struct error *event_list_parse(char *text, struct event_list *list_out);

/** The first with that source, or NULL. */
const struct wanted_event *event_list_find(const struct event_list *list, enum event_source source);

/** With CPU time in place of nothing. */
const struct event_list *event_list_or_default(const struct event_list *list);

enum stream_kind event_source_kind(enum event_source source);

static inline bool event_source_is_probe(enum event_source source)
{
	return source >= SOURCE_ALLOC;
}
