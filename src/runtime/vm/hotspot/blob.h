/* Reads one CodeBlob, which is HotSpot's word for anything in the code cache. */
#pragma once

#include "runtime/vm/hotspot/vm.h"

enum blob_kind {
	BLOB_METHOD, // An nmethod: compiled by C1, C2 or Graal.
	BLOB_WRAPPER, // An nmethod that calls a native method, or links a method handle.
	BLOB_INTERPRETER,
	BLOB_ADAPTER, // Moves arguments between the interpreter's convention and the compilers'.
	BLOB_STUB,
};

struct blob {
	enum blob_kind kind;
	uint64_t address; // Of its header.
	uint64_t start, end; // Of its instructions.
	uint32_t frame_size; // In bytes, with the return address; 0 if it has none or does not say.
	uint64_t name_addr, compile_id; // One of them differs for the next blob at this address.
	struct validity validity;
	struct code *code;

	// Methods only.
	VEC(uint32_t) described; // The offsets that have a PcDesc, in order.
	uint64_t stubs; // Where the body ends, and its call stubs and handlers begin.
	uint64_t deopt_handlers[2]; // Deoptimising a frame replaces its pc with one of these,
	uint32_t original_pc_offset; // and keeps the real one this far above its stack pointer.
};

static inline bool blob_is_nmethod(const struct blob *blob)
{
	return blob->kind == BLOB_METHOD || blob->kind == BLOB_WRAPPER;
}

static inline bool blob_holds(const struct blob *blob, uint64_t remote_addr)
{
	return remote_addr >= blob->start && remote_addr < blob->end;
}

/** The address of the blob that now covers @p remote_addr, or 0. */
uint64_t blob_find(const struct vm *vm, uint64_t remote_addr);

/** The address of the next blob of @p heap after the one at @p address, or the first for 0; 0 at the end. */
uint64_t blob_next(const struct vm *vm, const struct code_heap *heap, uint64_t address);

/** Reads all but the bytes and the source positions. NULL if it is not, or no longer, usable code. */
struct blob *blob_read(struct vm *vm, uint64_t address, uint64_t time_ns);

/** Adds the bytes and the source positions. */
void blob_read_details(struct vm *vm, struct blob *blob, uint64_t time_ns);

void blob_destroy(struct blob *blob);
DEFINE_SCOPED(blob);

/** Looks at the target: whether the same blob is still there. */
bool blob_is_in_place(const struct vm *vm, const struct blob *blob);

/** Reads instructions of the blob, from its copy if it has one. */
bool blob_bytes(const struct vm *vm, const struct blob *blob, uint64_t remote_addr, void *bytes, size_t size);

/** Whether @p pc has a PcDesc, as every call and safepoint of a method does. */
bool blob_describes(const struct blob *blob, uint64_t pc);

/** A member that some versions keep as an address and others as an offset from @p base. */
uint64_t blob_address_field(const struct vm *vm, const struct blob *blob, struct field field, uint64_t base);

/** Code named "[stub NAME]". */
struct code *stub_code_create(const char *name, uint64_t start, uint64_t end);
