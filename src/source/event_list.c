#include "source/event_list.h"

#include "base/text.h"
#include "base/vec.h"

static const struct event_list cpu_time = { { { "cpu-clock", SOURCE_CPU } }, 1 };

static const struct wanted_event named_events[] = {
	{ "cpu", SOURCE_CPU },
	{ "cpu-clock", SOURCE_CPU },
	{ "task-clock", SOURCE_CPU },
	{ "wall", SOURCE_WALL },
	{ "alloc", SOURCE_ALLOC, true },
	{ "lock", SOURCE_LOCK, true },
	{ "off-cpu", SOURCE_OFF_CPU, true },
	{ "jit", SOURCE_JIT, true },
};

static enum event_source source_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (strcmp(name, named_events[i].name) == 0)
			return named_events[i].source;
	}
	return text_after(name, EVENT_FUNCTION_PREFIX) ? SOURCE_FUNCTION : SOURCE_PERF;
}

static struct error *add(struct event_list *list, struct wanted_event event)
{
	bool goes_by_name = event.source == SOURCE_PERF || event.source == SOURCE_FUNCTION;
	vec_for_each(other, list) {
		if (other->source == event.source &&
		    (!goes_by_name || strcmp(other->name, event.name) == 0)) {
			other->is_optional &= event.is_optional;
			return NULL;
		}
	}
	if (list->count == MAX_EVENTS)
		return error_new(ERROR_USAGE, "-e takes at most %d events; make two recordings", MAX_EVENTS);
	list->items[list->count++] = event;
	return NULL;
}

static struct error *add_all(struct event_list *list)
{
	TRY(add(list, cpu_time.items[0]));
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (named_events[i].is_optional)
			TRY(add(list, named_events[i]));
	}
	return NULL;
}

static struct error *add_named(struct event_list *list, const char *name)
{
	if (!*name)
		return error_new(ERROR_USAGE, "-e has an empty name; give a list such as cpu,alloc,lock");
	if (strcmp(name, EVENT_FUNCTION_PREFIX) == 0)
		return error_new(ERROR_USAGE, "-e probe: needs a native function, as in probe:malloc");
	if (strlen(name) > MAX_EVENT_NAME)
		return error_new(ERROR_USAGE, "-e takes names of at most %d bytes", MAX_EVENT_NAME);
	if (strcmp(name, "all") == 0)
		return add_all(list);
	return add(list, (struct wanted_event){ name, source_of(name) });
}

/* A comma between the angle brackets of a C++ template is part of the name. */
static char *cut_name(char **rest)
{
	char *name = *rest + strspn(*rest, " "), *end = name;
	for (int depth = 0; *end && (*end != ',' || (depth > 0 && strchr(end, '>'))); end++)
		depth += (*end == '<') - (*end == '>');
	*rest = *end ? end + 1 : NULL;
	while (end > name && end[-1] == ' ')
		end--;
	*end = '\0';
	return name;
}

struct error *event_list_parse(char *text, struct event_list *list_out)
{
	list_out->count = 0;
	while (text)
		TRY(add_named(list_out, cut_name(&text)));

	// Whether a decision of the JIT's matters shows only in the samples.
	bool is_jit_alone = list_out->count == 1 && list_out->items[0].source == SOURCE_JIT;
	return is_jit_alone ? add(list_out, cpu_time.items[0]) : NULL;
}

const struct event_list *event_list_or_default(const struct event_list *list)
{
	return list->count ? list : &cpu_time;
}

const struct wanted_event *event_list_find(const struct event_list *list, enum event_source source)
{
	list = event_list_or_default(list);
	vec_for_each(event, list) {
		if (event->source == source)
			return event;
	}
	return NULL;
}

enum stream_kind event_source_kind(enum event_source source)
{
	static const enum stream_kind kinds[] = {
		[SOURCE_CPU] = STREAM_CPU,	   [SOURCE_PERF] = STREAM_COUNT,
		[SOURCE_WALL] = STREAM_WALL,	   [SOURCE_LOCK] = STREAM_LOCK,
		[SOURCE_OFF_CPU] = STREAM_OFF_CPU, [SOURCE_ALLOC] = STREAM_ALLOCATION,
		[SOURCE_JIT] = STREAM_COUNT,	   [SOURCE_FUNCTION] = STREAM_COUNT,
	};
	return kinds[source];
}
