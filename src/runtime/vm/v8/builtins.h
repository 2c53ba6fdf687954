/*
 * V8's builtins: the interpreter, inline caches and much of the standard library. They are one blob in the
 * binary, which V8 may map or copy again next to its compiled code, so they go by their offset in the blob.
 */
#pragma once

#include "process/process.h"
#include "runtime/vm/v8/builtin_names.h"
#include "runtime/vm/v8/cpu.h"
#include "runtime/vm/v8/isolate.h"
#include "runtime/vm/v8/return_address.h"

enum v8_builtin_role {
	BUILTIN_STUB,
	BUILTIN_HANDLER, // Runs one bytecode.
	BUILTIN_INTERPRETER, // Makes an interpreted frame, and is where its calls return to.
};

struct v8_builtin {
	uint32_t offset, size, id;
	enum v8_builtin_role role;
	const char *name; // NULL if it could not be found.
	struct code *code; // Made on first use.
};

struct v8_builtins {
	const struct v8_heap *heap;
	struct image *image;
	VEC(struct v8_builtin) all; // By offset.
	struct v8_builtin_name *names; // By id, if they have no symbols.
	uint32_t size;
	uint64_t elf_vaddr; // Of the blob; 0 if unknown.
	VEC(uint64_t) copies; // Where it is in anonymous memory.
	uint64_t first_entry_slot; // In each isolate, the offset of the pointer to builtin 0,
	uint32_t first_entry; // and that builtin's offset in the blob.
	struct map return_by_offset;
};

/* An instruction in a builtin. */
struct v8_builtin_place {
	struct v8_builtin *builtin; // NULL if there is none.
	uint64_t start; // Where this copy of the builtin begins.
};

/** False if the isolate's tables make no sense. */
bool v8_builtins_load(struct v8_builtins *builtins, const struct process *process,
		      const struct v8_isolate *isolate);
void v8_builtins_deinit(struct v8_builtins *builtins);

/** Learns where the builtins of another isolate are. True if that is news. */
bool v8_builtins_add_copy(struct v8_builtins *builtins, const struct process *process, uint64_t isolate);

/** Forgets the copies that @p mapping replaces. */
void v8_builtins_unmap(struct v8_builtins *builtins, const struct mapping *mapping);

/** @p mapping is that of @p remote_addr, or NULL. */
struct v8_builtin_place v8_builtin_at(const struct v8_builtins *builtins, const struct mapping *mapping,
				      uint64_t remote_addr);

/** One code for all copies, with the address of the first that was seen. Borrowed. */
struct code *v8_builtin_code(const struct v8_builtins *builtins, struct v8_builtin_place place);

struct v8_return_place v8_builtin_return(struct v8_builtins *builtins, struct v8_builtin_place place,
					 uint64_t pc);
