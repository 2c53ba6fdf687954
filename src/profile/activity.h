/* What the time went to: the application, or the runtime's work on its behalf. */
#pragma once

#include "profile/profile.h"

/*
 * A sample has the first of these that fits:
 *
 * - collector or compiler, in a thread of its own or inside a function of the language;
 * - kernel, if that is where it ends;
 * - application, under any function of the language, or in a process that has none;
 * - other runtime.
 *
 * A collector that runs in the application's threads is known by its symbols. If none was seen, and the
 * runtime's frames are missing or nameless, this sets profile.hides_collector.
 */
void activities_assign(struct profile *profile);

/** For people: "other runtime". */
const char *activity_title(enum activity activity);

/** For JSON: "runtime". */
const char *activity_name(enum activity activity);

/** What is between the brackets of the frame that stands for a stack with no function left. */
const char *activity_stand_in(enum activity activity);
