/*
 * Marks the times at which a JVM has stopped all its threads, with no probe. Its counters tell how often and
 * for how long, and its log of operations tells when and why. Either is used alone if it has only that.
 */
#pragma once

#include "runtime/vm/hotspot/hotspot.h"

struct hotspot_pauses;

/** NULL while the JVM is starting. Shows its `collections` where the pauses of cycles are counted. */
struct hotspot_pauses *hotspot_pauses_create(struct hotspot *jvm);
void hotspot_pauses_destroy(struct hotspot_pauses *pauses);

/** @param last Also marks a pause that has not ended, as far as it has come. */
void hotspot_pauses_poll(struct hotspot_pauses *pauses, bool last);
