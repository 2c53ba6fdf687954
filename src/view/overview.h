/* The events of a profile side by side: their totals, and the functions that lead in any of them. */
#pragma once

#include "base/json.h"
#include "profile/events.h"
#include "view/page.h"

/** Both add nothing unless the profile has several events, and none was chosen. */
void overview_report(const struct profile *profile, struct page *page);
void overview_report_json(const struct profile *profile, struct json *json);

/** Adds "event", "kind", "unit" and "weight" as members of the open object. */
void event_write_json(const struct profile_event *event, struct json *json);
