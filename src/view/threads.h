/* Wall time by thread: those that do something, and where the others wait. All add nothing for other events.
 */
#pragma once

#include "profile/own_code.h"
#include "view/page.h"

void threads_report_active(const struct own_code *own, size_t limit, struct page *page);
void threads_report_idle(const struct own_code *own, size_t limit, struct page *page);

/** Adds "active_threads" to the open object. */
void threads_report_json(const struct own_code *own, size_t limit, struct json *json);
