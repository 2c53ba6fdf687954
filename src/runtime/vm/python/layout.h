/* One CPython in a process: where its roots are, and how its structures are laid out. */
#pragma once

#include "base/error.h"
#include "process/process.h"

enum { PYTHON_NO_FIELD = -1 };

struct python_layout {
#define FIELD(name, ...) int name;
#include "runtime/vm/python/fields.def"
#undef FIELD
};

struct python_vm {
	struct memory *memory;
	uint64_t runtime; // The address of _PyRuntime.
	struct python_layout layout;
};

#define PYTHON_WORD(vm, object, field) memory_u64((vm)->memory, (object) + (uint64_t)(vm)->layout.field)

#define PYTHON_LOOP_SYMBOL "_PyEval_EvalFrameDefault"

/** Such as "3.11.2", for the caller to free, or NULL. */
char *python_version_text(struct image *image);

/** Finds the function of the interpreter's loop. False unless @p image is CPython. */
bool python_find_loop(struct image *image, struct symbol *loop_out);

/** Reads only the file, so the process need not have started. Fails for a version that is not known. */
struct error *python_vm_init(struct python_vm *vm, struct memory *memory, const struct mapping *mapping);
