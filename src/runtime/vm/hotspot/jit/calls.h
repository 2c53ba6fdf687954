/* Which method a call in the bytecodes names. */
#pragma once

#include "runtime/vm/hotspot/method.h"
#include "runtime/vm/hotspot/signature.h"

/** False unless there is a call at @p bci that names a method, which an invokedynamic does not. */
bool hotspot_call_read(const struct hotspot_vm *vm, const struct hotspot_method *caller, uint32_t bci,
		       struct hotspot_method_ref *callee_out);
