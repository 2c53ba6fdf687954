#include "profile/events.h"

#include "base/text.h"
#include "profile/measure.h"
#include "source/event_list.h"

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
	samples_for_each(sample, &profile->samples) {
		struct profile_event *event = &events.items[event_of[sample->stream]];
		event->samples++;
		event->weight += (double)sample->weight;
	}
	return events;
}

const char *stream_general_name(const struct stream *stream)
{
	return stream->kind == STREAM_COUNT ? stream->event : stream_kind_name(stream->kind);
}

bool stream_is_called(const struct stream *stream, const char *name)
{
	return strcmp(stream->event, name) == 0 || strcmp(stream_general_name(stream), name) == 0;
}

const struct profile_event *events_find(const struct profile_events *events, const char *name)
{
	vec_for_each(event, events) {
		if (stream_is_called(&event->stream, name))
			return event;
	}
	return NULL;
}

static int rank_as_default(const struct profile_event *event)
{
	return 4 * (event->samples > 0) + 2 * (event->stream.kind == STREAM_CPU) +
	       !stream_is_jit(&event->stream);
}

const struct profile_event *events_default(const struct profile_events *events)
{
	const struct profile_event *best = NULL;
	vec_for_each(event, events) {
		if (!best || rank_as_default(event) > rank_as_default(best))
			best = event;
	}
	return best;
}

size_t events_count_sampled(const struct profile_events *events)
{
	size_t count = 0;
	vec_for_each(event, events)
		count += !stream_is_jit(&event->stream);
	return count;
}

bool stream_is_jit(const struct stream *stream)
{
	return stream->kind == STREAM_COUNT && strcmp(stream->event, EVENT_NAME_JIT) == 0;
}

bool stream_is_periodic(const struct stream *stream)
{
	if (stream->kind == STREAM_COUNT)
		return !stream_is_jit(stream) && !text_after(stream->event, EVENT_FUNCTION_PREFIX);
	return stream->kind == STREAM_CPU || stream->kind == STREAM_WALL;
}

struct event_view event_view_of(const struct profile *profile, const struct profile_event *event)
{
	struct event_view view = { *profile };
	view.profile.whole_stacks = (struct packed_table){ 0 };
	if (event)
		view.profile.chosen = event->stream;
	const bool *already = profile->samples.hidden_streams;
	view.hidden_streams = xcalloc(profile->streams.count, sizeof(*view.hidden_streams));
	for (size_t i = 0; i < profile->streams.count; i++)
		view.hidden_streams[i] = !event || (already && already[i]) ||
					 !streams_add_up(&profile->streams.items[i], &event->stream);
	if (!memchr(view.hidden_streams, true, profile->streams.count))
		return view;
	view.profile.samples.hidden_streams = view.hidden_streams;
	size_t count = 0;
	samples_for_each(sample, &view.profile.samples)
		count++;
	view.profile.samples.count = count;
	return view;
}

struct event_view event_view_of_default(const struct profile *profile)
{
	if (profile->chosen.kind)
		return event_view_of(profile, &(struct profile_event){ profile->chosen });
	AUTO_EVENTS events = events_of(profile);
	return event_view_of(profile, events_default(&events));
}

void event_view_deinit(struct event_view *view)
{
	free(view->hidden_streams);
}
