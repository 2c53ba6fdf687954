/* The two sides of a diff as one profile, so that one flame graph can show both. */
#pragma once

#include "profile/diff.h"

/**
 * Function i is row i of @p diff. There is one sample for each stack of each side,
 * and its weight is their value on that side. There are no times, threads, lines or code. Strings are
 * borrowed from the diff.
 */
struct profile *overlay_create(const struct diff *diff);
enum diff_side overlay_side(const struct profile *overlay, const struct profile_sample *sample);

/** What a value of @p side is multiplied by for a width. The sides count alike, unless time is compared. */
double overlay_scale(const struct diff *diff, enum diff_side side);
