/* The offsets and type numbers of one build of V8. */
#pragma once

#include "base/error.h"
#include "native/image.h"

struct v8_layout {
#define FIELD(name, ...) int name;
#include "runtime/vm/v8/fields.def"
#undef FIELD
};

/** The table's column for a version. The error names the versions that there are. */
struct error *v8_layout_of_version(int major, int minor, struct v8_layout *layout_out);

/** Corrects @p layout by the constants that @p image exports. Fails for a build that cannot be read. */
struct error *v8_layout_refine(struct v8_layout *layout, struct image *image);

/* Begins the mangled names in v8::internal. */
#define V8_INTERNAL "_ZN2v88internal"
