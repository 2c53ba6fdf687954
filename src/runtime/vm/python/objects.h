/* Reads strings, and the types of objects. */
#pragma once

#include "runtime/vm/python/layout.h"

/** UTF-8 for the caller to free, or NULL. */
char *python_string(const struct python_vm *vm, uint64_t string);

/** For a built-in type. @param known_type Its address: 0 until an object has shown it. */
bool python_is_a(const struct python_vm *vm, uint64_t object, const char *type_name, uint64_t *known_type);
