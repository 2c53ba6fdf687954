#include "profile/events.h"

#include "profile/measure.h"

struct profile_events events_of(const struct profile *profile)
{
	// Equal names have one address, and streams of one kind add up unless they are counts.
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	AUTO_FREE uint32_t *event_of = xcalloc(profile->streams.count, sizeof(*event_of));
	struct profile_events events = { 0 };
	for (size_t i = 0; i < profile->streams.count; i++) {
		const struct stream *stream = &profile->streams.items[i];
		uintptr_t key = stream->kind == STREAM_COUNT ? (uintptr_t)stream->event : stream->kind;
		bool added;
		event_of[i] = intern(&ids, &key, sizeof(key), &added);
		if (added)
			vec_push(&events, (struct profile_event){ *stream });
	}
	vec_for_each(sample, &profile->samples) {
		struct profile_event *event = &events.items[event_of[sample->stream]];
		event->samples++;
		event->weight += (double)sample->weight;
	}
	return events;
}

bool stream_is_called(const struct stream *stream, const char *name)
{
	return strcmp(stream->event, name) == 0 ||
	       (stream->kind != STREAM_COUNT && strcmp(stream_kind_name(stream->kind), name) == 0);
}

const struct profile_event *events_find(const struct profile_events *events, const char *name)
{
	vec_for_each(event, events) {
		if (stream_is_called(&event->stream, name))
			return event;
	}
	return NULL;
}

struct event_view event_view_of(const struct profile *profile, const struct profile_event *event)
{
	struct event_view view = { *profile };
	view.profile.chosen = event->stream;
	view.profile.samples = (typeof(profile->samples)){ 0 };
	vec_reserve(&view.profile.samples, event->samples);
	vec_for_each(sample, &profile->samples) {
		if (streams_add_up(&profile->streams.items[sample->stream], &event->stream))
			vec_push(&view.profile.samples, *sample);
	}
	return view;
}

void event_view_deinit(struct event_view *view)
{
	vec_free(&view->profile.samples);
}
