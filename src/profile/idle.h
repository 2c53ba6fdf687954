/*
 * Which samples of wall time are of threads with nothing to do. They are most of a server's.
 *
 * A sample that waits is idle if its thread waits in that one place for nearly all of the time, or if it has
 * no frame of the application though others of its process have, as in a pool between two tasks.
 */
#pragma once

#include "profile/measure.h"

/** Sets is_idle of each sample. It goes by the whole recording, so call it before any filter. */
void samples_mark_idle(struct profile *profile);

/**
 * For each thread, the first that has its id and name: every run of a rotated file has its own entry for the
 * same thread. The caller frees it.
 */
uint32_t *threads_find_first(const struct profile *profile);
