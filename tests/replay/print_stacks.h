/* The output that a capture and its replay must agree on. */
#pragma once

#include "convert/converter.h"

/**
 * Call after each sample. Its line has, between tabs: the thread; the frames from the root; the pc and its
 * offset, if it is in code that a reader identified; and how many microseconds old the sample is.
 */
void print_stacks(struct converter *converter, uint64_t now_ns);
