/* What a report leads with: the split of the time, and the functions of the application and of its libraries.
 */
#pragma once

#include "profile/frame_filter.h"
#include "profile/own_code.h"
#include "view/page.h"

/** One line, or none for a native program and for amounts such as bytes. */
void own_report_activities(const struct own_code *own, struct page *page);

struct own_table_options {
	size_t limit; // Of rows in a table; 0 for all.
	double min_percent; // Smaller tables are left out, and so are smaller rows beside large ones.
	enum function_order order; // That of the lists.
	const struct frame_filter *frames; // A table is left out where the user has chosen what it would.
};

/** For wall time, the threads come first. */
void own_report_tables(const struct own_code *own, const struct own_table_options *options,
		       struct page *page);

/** Adds "activities", "application" and "libraries" to the open object, and more for wall time. */
void own_report_json(const struct own_code *own, size_t limit, struct json *json);
