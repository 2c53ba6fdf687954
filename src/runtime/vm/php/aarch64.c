#include "runtime/vm/php/cpu.h"

const struct php_registers php_registers = { .frame = 27, .op = 28 };
