/* Turns a perf.data into a recording, so that every reader of recordings can open one. */
#pragma once

#include "convert/perf_playback.h"

/** @param fd_out A temporary file with no name, at its beginning. */
struct error *import_perf_data(const struct perf_playback_options *options, int *fd_out);
