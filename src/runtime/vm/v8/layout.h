/* The offsets and type numbers of one build of V8. */
#pragma once

#include "base/error.h"
#include "native/image.h"

struct v8_layout {
	int major, minor;
#define FIELD(name, ...) int name;
#include "runtime/vm/v8/fields.def"
#undef FIELD
};

/** Whether @p image holds V8, and which version. */
bool v8_image_version(struct image *image, int *major_out, int *minor_out);

/** The table's column for a version. The error names the versions that there are. */
struct error *v8_layout_of_version(int major, int minor, struct v8_layout *layout_out);

/** Corrects @p layout by the constants that @p image exports. Fails for a build that cannot be read. */
struct error *v8_layout_refine(struct v8_layout *layout, struct image *image);

/* Begins the mangled names in v8::internal. */
#define V8_INTERNAL "_ZN2v88internal"

/* Ends every message about a V8 that cannot be read. */
#define V8_FALLBACK_ADVICE "for JavaScript names, start node with --perf-prof or --perf-basic-prof"
