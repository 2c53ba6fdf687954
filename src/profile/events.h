/* The events of a profile that has several, and a view of each that can be added up. */
#pragma once

#include "profile/profile.h"

/* The stream that says that the JIT's decisions were recorded. It never has samples: see markers.h. */
#define EVENT_NAME_JIT "jit"

/* A view of all events takes a pass over the profile for each, and a file can claim thousands. */
enum { MAX_EVENTS_SHOWN = 16 };

/* The streams that add up. */
struct profile_event {
	struct stream stream; // The first of them.
	size_t samples;
	double weight; // Of all samples.
};

struct profile_events {
	struct profile_event *items;
	size_t count, capacity;
};

#define AUTO_EVENTS AUTO_FREE struct profile_events

/** Each event that was on, with samples or not, in the order of the streams. */
struct profile_events events_of(const struct profile *profile);

/** The name that means @p stream and all that add up with it, such as "cpu". */
const char *stream_general_name(const struct stream *stream);

/** Whether `--event NAME` means @p stream: by its own name, or by its kind, as "cpu" means cpu-clock. */
bool stream_is_called(const struct stream *stream, const char *name);

/** The first that is so called, or NULL. */
const struct profile_event *events_find(const struct profile_events *events, const char *name);

/** What readers show unless told otherwise: CPU time, or the first with samples. NULL if there is none. */
const struct profile_event *events_default(const struct profile_events *events);

/** How many can have samples. */
size_t events_count_sampled(const struct profile_events *events);

bool stream_is_jit(const struct stream *stream);

/** Whether a clock or a counter takes its samples, and not an allocation, a wait or a call. */
bool stream_is_periodic(const struct stream *stream);

/* A profile with the samples of one event. It borrows all its tables, which must not change. */
struct event_view {
	struct profile profile;
	bool *hidden_streams;
};

/** @p event is NULL only for a profile that has none. */
struct event_view event_view_of(const struct profile *profile, const struct profile_event *event);

/** Of the event that a filter chose, else of the default. */
struct event_view event_view_of_default(const struct profile *profile);
void event_view_deinit(struct event_view *view);

#define AUTO_EVENT_VIEW CLEANUP(event_view_deinit) struct event_view
