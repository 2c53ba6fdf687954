/* The sizes beyond which a JVM does not inline or compile a method, in bytes of bytecode. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

/** From the JVM's options, which are read on first use. */
const struct hotspot_jit_limits *hotspot_jit_limits(struct hotspot_vm *vm);
