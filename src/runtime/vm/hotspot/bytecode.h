/* Steps through a method's bytecodes, as the JVM has rewritten them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The length of the instruction at @p bci of @p size bytes, or 0 if it is not known. */
size_t hotspot_bytecode_length(const uint8_t *bytes, size_t size, size_t bci);

bool hotspot_bytecode_is_call(uint8_t opcode);

/** Whether it is a call other than invokedynamic. */
bool hotspot_bytecode_names_method(uint8_t opcode);

/** Whether the instruction at @p bci, which must be whole, jumps back, and where to. */
bool hotspot_bytecode_is_back_edge(const uint8_t *bytes, size_t bci, size_t *target_out);
