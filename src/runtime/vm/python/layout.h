/* One CPython in a process: where its roots are, and how its structures are laid out. */
#pragma once

#include "base/error.h"
#include "process/process.h"
#include "runtime/vm/python/binary.h"

enum { PYTHON_NO_FIELD = -1 };

/* The forms of a line table: co_lnotab, co_linetable in 3.10, and that with columns. */
enum python_line_format { PYTHON_LINE_STEPS, PYTHON_LINE_RANGES, PYTHON_LINE_SPANS };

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
#define PYTHON_U32(vm, object, field) memory_u32((vm)->memory, (object) + (uint64_t)(vm)->layout.field)
#define PYTHON_HAS(vm, field) ((vm)->layout.field != PYTHON_NO_FIELD)

/** Before 3.11. */
static inline bool python_has_frame_objects(const struct python_vm *vm)
{
	return PYTHON_HAS(vm, size_of_frame);
}

/** Reads only the file, so the process need not have started. Fails for an unknown version or build. */
struct error *python_layout_load(struct python_layout *layout, const struct python_binary *binary,
				 const struct mapping *mapping);
