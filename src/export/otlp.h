/* OpenTelemetry profiles, as of version 1.10 of the protocol. They are still in development there. */
#pragma once

#include "base/buffer.h"
#include "base/label.h"
#include "profile/profile.h"

/**
 * Appends an ExportProfilesServiceRequest, which is also a ProfilesData, with a resource for each process.
 * The samples must add up: see measure.h.
 * @param labels Attributes of every resource, in place of any of the same name.
 */
void otlp_encode(const struct profile *profile, const struct labels *labels, struct buffer *out);
