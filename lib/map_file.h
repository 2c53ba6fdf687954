/* /tmp/perf-PID.map, for tools that read no jitdump. */
#pragma once

#include "descriptor.h"
#include "jitsight.h"

int jitsight_map_file_open(struct descriptor *file_out);
int jitsight_map_file_write(const struct descriptor *file, const struct jitsight_code *code);
