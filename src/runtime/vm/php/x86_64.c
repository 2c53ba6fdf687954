#include "arch/regs.h"
#include "runtime/vm/php/cpu.h"

const struct php_registers php_registers = { X86_R14, X86_R15 };
