/*
 * `record --recompile`: finds the hot methods whose code has coarse positions, has the JVM discard that code,
 * and marks the time until it has compiled them again.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/hotspot/vm.h"

struct hotspot_recompiler;

/** For a JVM in which DebugNonSafepoints is on by now. NULL, after a warning, if it cannot be asked. */
struct hotspot_recompiler *hotspot_recompiler_create(struct runtime *runtime, struct target *target,
						     struct hotspot_vm *vm, const struct image *libjvm,
						     uint64_t bias);

/** Call during the sample's walk. */
void hotspot_recompiler_note_sample(struct hotspot_recompiler *recompiler, const struct event *event);
void hotspot_recompiler_poll(struct hotspot_recompiler *recompiler, bool last);

/** Accepts NULL. */
void hotspot_recompiler_destroy(struct hotspot_recompiler *recompiler);
