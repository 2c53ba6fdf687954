/* Applies to a recording the source maps that its recorder did not have. */
#pragma once

#include "recording/recording.h"
#include "source_map/mapper.h"

/**
 * Changes its functions, frames, code and notes, and leaves it with lines but no columns.
 * @param mapper NULL if there are no maps to apply.
 */
void recording_map_scripts(struct recording *recording, struct source_mapper *mapper);
