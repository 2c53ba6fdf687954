/* The parts of the blobs that hold many pieces of code: the interpreter's codelets, and the stub routines. */
#pragma once

#include "runtime/vm/hotspot/blob.h"

/** Stub routines are listed only by an unexported variable. Without it they go by the name of their blob. */
void hotspot_routines_init(struct hotspot_vm *vm, struct image *libjvm, uint64_t bias);
void hotspot_routines_deinit(struct hotspot_vm *vm);

/** Catches up with the routines of @p blob that the JVM has made. */
void hotspot_routines_update(struct hotspot_vm *vm, const struct hotspot_blob *blob);

/** The routine of @p blob that holds @p remote_addr, or NULL. Valid until the next call. */
struct hotspot_routine *hotspot_routine_at(struct hotspot_vm *vm, const struct hotspot_blob *blob,
					   uint64_t remote_addr);

/** Whether @p pc, in the interpreter's @p blob, is where a frame goes on after a call of a Java method. */
bool hotspot_routines_resume_at(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc);

/** Borrowed from the routine. */
struct code *hotspot_routine_code(const struct hotspot_vm *vm, struct hotspot_routine *routine);

/** Whether @p pc, in the interpreter's @p blob, is in the code for the bytecode monitorenter. */
bool hotspot_routines_enter_monitor_at(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc);
