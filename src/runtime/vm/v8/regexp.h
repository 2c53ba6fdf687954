/*
 * A regular expression's code does not lead back to its pattern. But its caller passes the pattern's object
 * on the stack, and that leads to the code.
 */
#pragma once

#include "code/function.h"
#include "runtime/vm/v8/heap.h"

enum { V8_MAX_PATTERN = 200 }; // Bytes of it that a frame shows.

/** The source string of the pattern that @p word refers to, if that was compiled to @p code. Else 0. */
uint64_t v8_regexp_source(const struct v8_heap *heap, uint64_t word, uint64_t code);

/** The function that the pattern's frames have, or NULL if the string cannot be read. */
struct function *v8_regexp_function(const struct v8_heap *heap, uint64_t source);
