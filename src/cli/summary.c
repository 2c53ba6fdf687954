#include "cli/summary.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/input.h"
#include "profile/advice.h"
#include "profile/events.h"
#include "profile/markers.h"
#include "profile/sites.h"

enum { MAX_NOTES_SHOWN = 8 };

static void show_health(const struct profile *profile, bool names_event)
{
	AUTO_EVENT_VIEW view = event_view_of_default(profile);
	struct health health = health_of(&view.profile);
	command_say("%" PRIu64
		    " samples%s%s in %.1f s: %.1f%% lost, %.1f%% unnamed, %.1f%% ambiguous, %.1f%% broken",
		    health.samples, names_event ? " of " : "", names_event ? view.profile.chosen.event : "",
		    (double)(profile->duration_ns - profile->cut_start_ns) / NS_PER_S,
		    health_lost_percent(&health), health_percent(&health, health.unnamed),
		    health_percent(&health, health.ambiguous), health_percent(&health, health.broken));
}

static void show_event(const struct profile *profile, const struct profile_event *event)
{
	AUTO_EVENT_VIEW view = event_view_of(profile, event);
	struct measure measure = measure_of(&view.profile);
	AUTO_SITE_SUMS sites = sites_add_up(&view.profile, &measure, SITES_BY_FUNCTION);
	uint64_t whole = measure.total - sites_drop_idle(&measure, &sites);
	if (!sites.count) {
		command_say("%s: no samples", event->stream.event);
		return;
	}
	command_say("%s: %s%s, %.0f%% from %s", event->stream.event,
		    amount_of(measure.kind, whole < measure.total ? (double)whole : event->weight).text,
		    whole < measure.total ? " in the program's own stacks" : "",
		    100 * (double)sites.items[0].value / (double)whole,
		    profile->functions.items[sites.items[0].site.function].name);
}

static void show_notes(const struct profile *profile)
{
	size_t shown = 0;
	for (int warnings = true; warnings >= false; warnings--) {
		vec_for_each(note, &profile->notes) {
			if (note->warning == warnings && shown++ < MAX_NOTES_SHOWN)
				command_say("%s: %s", warnings ? "warning" : "note", note->text);
		}
	}
	if (profile->notes.count > MAX_NOTES_SHOWN)
		command_say("`jitsight info` shows %zu more notes", profile->notes.count - MAX_NOTES_SHOWN);
}

void summary_show(const struct profile *profile, const char *path)
{
	AUTO_EVENTS events = events_of(profile);
	bool has_several = events_count_sampled(&events) > 1;
	bool tells_more = false; // Than where the time went.
	show_health(profile, has_several);
	vec_for_each(event, &events) {
		tells_more |= !stream_is_periodic(&event->stream);
		if (!stream_is_jit(&event->stream) &&
		    (has_several || (event->samples && !stream_is_periodic(&event->stream))))
			show_event(profile, event);
	}
	AUTO_FREE char *markers = markers_in_brief(profile);
	if (*markers)
		command_say("markers: %s", markers);

	struct advice advice = advice_for_all_events(profile);
	vec_for_each(sentence, &advice)
		command_say("%s", *sentence);
	show_notes(profile);
	if (path && (tells_more || *markers)) {
		AUTO_FREE char *operand = input_as_operand(path);
		command_say("`jitsight explain%s` looks for what makes it slow", operand);
	}
}
