/* The parts of the blobs that hold many pieces of code: the interpreter's codelets, and the stub routines. */
#pragma once

#include "runtime/vm/hotspot/blob.h"

/** Stub routines are listed only by an unexported variable. Without it they go by the name of their blob. */
void routines_init(struct vm *vm, struct image *libjvm, uint64_t bias);
void routines_deinit(struct vm *vm);

/** Catches up with the routines of @p blob that the JVM has made. */
void routines_update(struct vm *vm, const struct blob *blob);

/** The routine of @p blob that holds @p remote_addr, or NULL. Valid until the next call. */
struct routine *routine_at(struct vm *vm, const struct blob *blob, uint64_t remote_addr);

/** Borrowed from the routine. */
struct code *routine_code(const struct vm *vm, struct routine *routine);
