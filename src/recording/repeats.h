/* A runtime that writes both a jitdump and a perf map, as .NET does on attach, announces its code twice. */
#pragma once

#include "recording/recording.h"

/** Sorts the claims by time, and gives one code to each two that are of the same compilation. */
void recording_join_repeats(struct recording *recording);
