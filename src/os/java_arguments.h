/* The files that `java @FILE` takes arguments from. */
#pragma once

#include "base/buffer.h"

/** Appends each argument in @p text to @p arguments, with a NUL after it. */
void java_arguments_parse(const char *text, struct buffer *arguments);
