/* Tells whether a Java thread is waiting for a monitor or for a lock of java.util.concurrent. */
#pragma once

#include "capture/plan.h"
#include "runtime/vm/hotspot/vm.h"

void hotspot_locks_publish(struct capture_plan *plan, const struct hotspot_vm *vm,
			   const struct image *libjvm);
