/* What a recording holds, and how healthy it is. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "profile/health.h"

void info_print(const struct profile *profile, FILE *out);
void info_write_json(const struct profile *profile, FILE *out);

/** Adds the counts of @p health as members of the open object. */
void info_json_health(struct json *json, const struct health *health);
