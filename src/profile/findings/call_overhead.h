/*
 * Samples do not count calls, but code shows where they must be frequent: outside of loops an instruction
 * runs at most once in a call, so the fewer of those a function has, the more of their time is the price of
 * calling it.
 */
#pragma once

#include "profile/profile.h"

/** For each location, the part of its samples that inlining might save. The caller frees it. */
float *call_overhead_of(const struct profile *profile);
