/* The findings of a profile, for people and for scripts. */
#pragma once

#include "base/json.h"
#include "profile/findings.h"
#include "view/page.h"

void explain_report(const struct profile *profile, const struct findings *findings, struct page *page);

/** As members of the open object. */
void explain_report_json(const struct profile *profile, const struct findings *findings, struct json *json);
