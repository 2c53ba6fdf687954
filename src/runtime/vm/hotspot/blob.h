/* Reads one CodeBlob, which is HotSpot's word for anything in the code cache. */
#pragma once

#include "base/bitset.h"
#include "runtime/vm/hotspot/vm.h"

enum blob_kind {
	BLOB_METHOD, // An nmethod: compiled by C1, C2 or Graal.
	BLOB_WRAPPER, // An nmethod that calls a native method, or links a method handle.
	BLOB_INTERPRETER,
	BLOB_ADAPTER, // Moves arguments between the interpreter's convention and the compilers'.
	BLOB_STUB,
};

struct hotspot_blob {
	enum blob_kind kind;
	uint64_t address; // Of its header.
	uint64_t start, end; // Of its instructions.
	uint32_t frame_size; // In bytes, with the return address; 0 if it has none or does not say.
	uint64_t name_addr, compile_id; // One of them differs for the next blob at this address.
	struct hotspot_validity validity;
	struct code *code;

	// Methods only.
	uint64_t method;
	uint32_t bytecode_size;
	struct bitset described; // The offsets that have a PcDesc,
	struct bitset framed; // and those at which the frame has been found to be finished.
	uint64_t stubs; // Where the body ends, and its call stubs and handlers begin.
	uint64_t deopt_handlers[2]; // Deoptimising a frame replaces its pc with one of these,
	uint32_t original_pc_offset; // and keeps the real one this far above its stack pointer.
};

static inline bool hotspot_blob_is_nmethod(const struct hotspot_blob *blob)
{
	return blob->kind == BLOB_METHOD || blob->kind == BLOB_WRAPPER;
}

static inline bool hotspot_blob_holds(const struct hotspot_blob *blob, uint64_t remote_addr)
{
	return remote_addr >= blob->start && remote_addr < blob->end;
}

/** The address of the blob that now covers @p remote_addr, or 0. */
uint64_t hotspot_blob_find(const struct hotspot_vm *vm, uint64_t remote_addr);

/** The address of the next blob of @p heap after the one at @p address, or the first for 0; 0 at the end. */
uint64_t hotspot_blob_next(const struct hotspot_vm *vm, const struct hotspot_code_heap *heap,
			   uint64_t address);

/** What the JVM calls the blob at @p address, such as "nmethod", for the caller to free; or NULL. */
char *hotspot_blob_name(const struct hotspot_vm *vm, uint64_t address);

/** Reads all but the bytes and the source positions. NULL if it is not, or no longer, usable code. */
struct hotspot_blob *hotspot_blob_read(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns);

/** Adds the bytes and the source positions. */
void hotspot_blob_read_details(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t time_ns);

void hotspot_blob_destroy(struct hotspot_blob *blob);
DEFINE_SCOPED(hotspot_blob);

/** Whether a method was compiled to be entered in a loop. */
bool hotspot_blob_is_osr(const struct hotspot_vm *vm, const struct hotspot_blob *blob);

/** Looks at the target: whether the same blob is still there. */
bool hotspot_blob_is_in_place(const struct hotspot_vm *vm, const struct hotspot_blob *blob);

/** Reads instructions of the blob, from its copy if it has one. */
bool hotspot_blob_bytes(const struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t remote_addr,
			void *bytes, size_t size);

/** Whether @p pc has a PcDesc, as every call and safepoint of a method does. */
bool hotspot_blob_describes(const struct hotspot_blob *blob, uint64_t pc);

/** A member that some versions keep as an address and others as an offset from @p base. */
uint64_t hotspot_blob_address_field(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				    struct hotspot_field field, uint64_t base);

/** Code named "[stub NAME]". */
struct code *hotspot_stub_code_create(const char *name, uint64_t start, uint64_t end);
