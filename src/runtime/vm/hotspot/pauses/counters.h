/* The counters that jstat shows. They are read from the JVM's memory, so they need no hsperfdata file. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

/** Whether the JVM has made all the counters that it will have, which may be none. */
bool hotspot_counters_are_ready(const struct hotspot_vm *vm);

/** Where the counter of that name has its value, which is a string or 64 bits. 0 if there is none. */
uint64_t hotspot_counter_address(const struct hotspot_vm *vm, const char *format, ...) PRINTF(2, 3);
