/* The events of a profile side by side: their totals, and the functions that lead in any of them. */
#pragma once

#include "base/json.h"
#include "profile/events.h"
#include "profile/lookup.h"
#include "view/page.h"

struct overview_column {
	struct profile_event event;
	struct measure measure;
	struct map values; // By the function of the site.
};

struct overview {
	VEC(struct overview_column) columns; // The default event comes first.
	struct function_list functions;
};

/** Empty unless the profile has several events, and none was chosen. */
struct overview overview_of(const struct profile *profile);
void overview_deinit(struct overview *overview);

#define AUTO_OVERVIEW CLEANUP(overview_deinit) struct overview

double overview_percent(const struct overview_column *column, uint32_t function);

/** Both add nothing for an empty overview. */
void overview_report(const struct profile *profile, struct page *page);
void overview_report_json(const struct profile *profile, struct json *json);

/** Adds "event", "kind", "unit" and "weight" as members of the open object. */
void event_write_json(const struct profile_event *event, struct json *json);
