/* Looks things up in dicts, modules and instances. Each function gives an object, or 0. */
#pragma once

#include "runtime/vm/python/layout.h"

uint64_t python_dict_by_name(const struct python_vm *vm, uint64_t dict, const char *name);

/** For a key that is an int from 0 to 2^61 - 2, which is its own hash. */
uint64_t python_dict_by_int(const struct python_vm *vm, uint64_t dict, uint64_t key);

/** For a key that is this very object, such as an interned string. */
uint64_t python_dict_by_object(const struct python_vm *vm, uint64_t dict, uint64_t key);
uint64_t python_module_attribute(const struct python_vm *vm, uint64_t module, const char *name);

/** For an instance of a class that is written in Python. */
uint64_t python_attribute(const struct python_vm *vm, uint64_t instance, const char *name);
