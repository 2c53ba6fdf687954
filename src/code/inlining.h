/*
 * Which inlined frames an instruction has, where its compiler did not say.
 *
 * Giving it the next position in memory, as the runtime's own tools do, can name a method that takes no time.
 * Instead, its candidates are the known positions that come just before and just after it in the flow of
 * control. It gets the frames that they all share, and then "[inlined]" if any of them goes deeper.
 */
#pragma once

#include "code/code.h"

#define INLINED_MARK "[inlined]"

/** Replaces the spans of @p code that are guesses, adding sites. Call it once, before anything refers to
 * them. */
void inlining_replace_guesses(struct code *code, unsigned machine);

/** Adds a site for INLINED_MARK below the site @p caller. */
uint32_t inlining_add_mark(struct code *code, uint32_t caller);
