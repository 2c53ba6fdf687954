/* Replaces each call of the interpreter's loop by the Python functions that it is running. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/python/compact.h"
#include "runtime/vm/python/thread_names.h"

struct python {
	struct runtime runtime;
	struct target *target;
	struct image *image;
	uint64_t bias;
	struct python_binary *binary;
	struct python_vm vm; // Its runtime is 0 until that is found.
	uint64_t next_search_ns;
	struct python_thread_names thread_names;
	struct python_compact compact;
};

/** For the runtime of a struct python. */
extern const struct stepper python_stepper;
