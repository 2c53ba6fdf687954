/* Which program V8 is part of, Node or Deno, and what its user can do when V8 cannot be read. */
#pragma once

#include "runtime/runtime.h"

#define DENO_FLAGS_VARIABLE "DENO_V8_FLAGS"

/* Node exports this, and so does Bun, which imitates V8 for addons. Deno does not. */
#define V8_CURRENT_ISOLATE "_ZN2v87Isolate10GetCurrentEv"

/** Whether @p image holds V8, and which version. */
bool v8_image_version(struct image *image, int *major_out, int *minor_out);

/** By its V8, so also a program that is built on Deno. */
bool v8_image_is_deno(struct image *image);

/** Whether some options of V8's have it write a jitdump or a perf map. @p flags may be NULL. */
bool v8_flags_announce(const char *flags);

/** How to have the V8 in @p image announce its code. It completes "for JavaScript names, ". */
const char *v8_fallback_advice(struct image *image);

/** Says @p why the reader gives up. That is a warning with the advice, unless the advice has been taken. */
void v8_note_unreadable(struct target *target, struct image *image, const char *why);
