/* Writes records into a recording. Native and kernel frames get their names here, which is the slow part. */
#pragma once

#include "convert/record_batch.h"
#include "recording/writer.h"

struct symbolizer;

struct symbolizer *symbolizer_create(void);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_SCOPED(symbolizer);

/** Records go to @p writer from now on. It is borrowed. */
void symbolizer_begin(struct symbolizer *symbolizer, struct writer *writer);

/** @param last_period The recording before this one, while that is still open; else NULL. */
void symbolizer_write(struct symbolizer *symbolizer, const struct record_batch *records,
		      struct writer *last_period);
