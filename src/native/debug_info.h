/* Source lines and inlined calls of native functions, from DWARF. */
#pragma once

#include "native/image.h"

struct debug_info;

/** NULL if neither the image nor a separate file has DWARF. Only one thread may use the result. */
struct debug_info *debug_info_open(struct image *image);
void debug_info_destroy(struct debug_info *info);

/** Gives @p code, which nobody else holds yet, its sites and spans, and a function that knows its source. */
void debug_info_describe(struct debug_info *info, struct code *code);
