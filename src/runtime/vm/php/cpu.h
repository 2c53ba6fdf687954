/* What reading PHP needs to know about the CPU. Each CPU has one file that implements this. */
#pragma once

/* Where an interpreter that was built with GCC keeps its frame and its instruction. */
extern const struct php_registers {
	unsigned frame, op;
} php_registers;
