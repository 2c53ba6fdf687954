/* gzip, which pprof files and HTTP bodies want. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/** Appends @p input to @p out as one gzip member. */
struct error *gzip_compress(const struct buffer *input, struct buffer *out);
