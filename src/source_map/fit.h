/* Whether a source map is of the text that ran. One of another build would give wrong names. */
#pragma once

#include "code/script.h"
#include "format/source_map.h"

/** @param is_guess Nothing ties the map to the script but its name, so it must also be seen to fit. */
bool source_map_fits_script(const struct source_map *map, const struct script *script, bool is_guess);

/** A change in one line of many can escape the script's probes. */
bool source_map_fits_probe(const struct source_map *map, const struct script_probe *probe);
