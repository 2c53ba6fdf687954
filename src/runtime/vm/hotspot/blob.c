#include "runtime/vm/hotspot/blob.h"

#include "base/text.h"
#include "runtime/vm/hotspot/method.h"
#include "runtime/vm/hotspot/scopes.h"

enum {
	MAX_METHOD_SIZE = 64 << 20,
	FREE_SEGMENT = 0xff,
	MAX_SEGMENT_HOPS = 1 << 16,
	MAX_BLOB_NAME = 256,
	MAX_HEADER_SIZE = 1024,
	MAX_FRAME_WORDS = 1 << 20,
	NOT_INSTALLED = -1, // The state of an nmethod that is being built.
	NOT_OSR = -1, // The entry bci of an ordinary compilation.
	LEVEL_C1 = 1,
	LEVEL_TOP = 4,
};

static bool is_used(const struct hotspot_vm *vm, uint64_t block)
{
	return VM_GET(vm, block, block_used);
}

uint64_t hotspot_blob_find(const struct hotspot_vm *vm, uint64_t remote_addr)
{
	const struct hotspot_code_heap *heap = hotspot_vm_heap_at(vm, remote_addr);
	if (!heap)
		return 0;
	// Each segment's byte in the map says how far to go back towards the start of its block.
	uint64_t segment = (remote_addr - heap->start) >> heap->segment_shift;
	for (unsigned hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		uint8_t back;
		if (!memory_read(vm->memory, heap->segment_map + segment, &back, sizeof(back)) ||
		    back == FREE_SEGMENT || back > segment)
			return 0;
		if (!back) {
			uint64_t block = heap->start + (segment << heap->segment_shift);
			return is_used(vm, block) ? block + vm->layout.block_size : 0;
		}
		segment -= back;
	}
	return 0;
}

static uint64_t block_after(const struct hotspot_vm *vm, const struct hotspot_code_heap *heap, uint64_t block)
{
	uint64_t segments = (uint32_t)VM_GET(vm, block, block_segments);
	return segments ? block + (segments << heap->segment_shift) : heap->end;
}

uint64_t hotspot_blob_next(const struct hotspot_vm *vm, const struct hotspot_code_heap *heap,
			   uint64_t address)
{
	uint64_t end = VM_GET(vm, heap->address + vm->layout.heap_memory.offset, space_committed_end);
	uint64_t block = address ? block_after(vm, heap, address - vm->layout.block_size) : heap->start;
	for (; block < MIN(end, heap->end); block = block_after(vm, heap, block)) {
		if (is_used(vm, block))
			return block + vm->layout.block_size;
	}
	return 0;
}

uint64_t hotspot_blob_address_field(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				    struct hotspot_field field, uint64_t base)
{
	uint64_t value = hotspot_field_read(vm->memory, blob->address, field);
	return field.size == WORD || !field.exists ? value : base + (int32_t)value;
}

/* What was always NAME is "Stub Generator NAME_stub" in JDK 26, and "NAME_stub (stub gen)" in JDK 27. */
static char *stub_frame_name(const char *name)
{
	const char *after_prefix = text_after(name, "Stub Generator ");
	const char *start = after_prefix ?: name, *suffix = after_prefix ? "_stub" : "_stub (stub gen)";
	size_t length = strlen(start) - (text_ends_with(start, suffix) ? strlen(suffix) : 0);
	return xasprintf("[stub %.*s]", (int)length, start);
}

struct code *hotspot_stub_code_create(const char *name, uint64_t start, uint64_t end)
{
	AUTO_FREE char *marked = stub_frame_name(name);
	SCOPED(function) function = function_create(marked, NULL, 0, NULL);
	return code_create(function, (struct tier){ CODE_STUB }, start, end - start);
}

static enum blob_kind kind_named(const char *name)
{
	if (strcmp(name, "nmethod") == 0)
		return BLOB_METHOD;
	if (strcmp(name, "native nmethod") == 0)
		return BLOB_WRAPPER;
	if (strcmp(name, "Interpreter") == 0)
		return BLOB_INTERPRETER;
	return text_ends_with(name, " adapters") ? BLOB_ADAPTER : BLOB_STUB;
}

bool hotspot_blob_is_osr(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	return (int32_t)VM_GET(vm, blob->address, nmethod_entry_bci) != NOT_OSR;
}

static struct tier tier_of(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	if (blob->kind == BLOB_WRAPPER)
		return (struct tier){ CODE_STUB, "native wrapper" };
	uint8_t level = VM_GET(vm, blob->address, nmethod_level);
	const char *top = vm->jvmci ? "Graal" : "C2";
	const char *compiler = level == LEVEL_TOP ? top : level == LEVEL_C1 ? "C1" : "C1 profiling";
	AUTO_FREE char *name = xasprintf("%s%s", compiler, hotspot_blob_is_osr(vm, blob) ? " OSR" : "");
	return tier_make(level == LEVEL_TOP ? CODE_OPTIMIZED : CODE_BASELINE, name);
}

static bool read_nmethod(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t time_ns)
{
	if ((int8_t)VM_GET(vm, blob->address, nmethod_state) == NOT_INSTALLED)
		return false;
	blob->method = VM_GET(vm, blob->address, nmethod_method);
	const struct hotspot_method *method = hotspot_method_now(vm, blob->method, time_ns);
	if (!method)
		return false;
	blob->bytecode_size = method->bytecode_size;
	blob->compile_id = VM_GET(vm, blob->address, nmethod_id);
	blob->code = code_create(method->function, tier_of(vm, blob), blob->start, blob->end - blob->start);
	if (blob->kind == BLOB_METHOD) {
		blob->deopt_handlers[0] =
			hotspot_blob_address_field(vm, blob, vm->layout.nmethod_deopt, blob->address);
		blob->deopt_handlers[1] =
			hotspot_blob_address_field(vm, blob, vm->layout.nmethod_deopt_twin, blob->address);
		blob->original_pc_offset = VM_GET(vm, blob->address, nmethod_original_pc);
		blob->stubs = hotspot_blob_address_field(vm, blob, vm->layout.nmethod_stubs, blob->address);
	}
	return true;
}

char *hotspot_blob_name(const struct hotspot_vm *vm, uint64_t address)
{
	uint64_t name_addr = VM_GET(vm, address, blob_name);
	return name_addr ? memory_string(vm->memory, name_addr, MAX_BLOB_NAME) : NULL;
}

struct hotspot_blob *hotspot_blob_read(struct hotspot_vm *vm, uint64_t address, uint64_t time_ns)
{
	AUTO_FREE char *name = hotspot_blob_name(vm, address);
	if (!name)
		return NULL;
	SCOPED(hotspot_blob) blob = NEW(struct hotspot_blob);
	blob->kind = kind_named(name);
	blob->address = address;
	blob->name_addr = VM_GET(vm, address, blob_name);
	blob->start = hotspot_blob_address_field(vm, blob, vm->layout.blob_code, address);
	blob->end = hotspot_blob_address_field(vm, blob, vm->layout.blob_code_end, address);
	if (blob->start <= address || blob->end <= blob->start ||
	    blob->end > address + VM_GET(vm, address, blob_size))
		return NULL;
	uint64_t frame_words = VM_GET(vm, address, blob_frame_words);
	blob->frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * WORD : 0;

	if (!hotspot_blob_is_nmethod(blob))
		blob->code = hotspot_stub_code_create(name, blob->start, blob->end);
	else if (blob->end - blob->start > MAX_METHOD_SIZE || !read_nmethod(vm, blob, time_ns))
		return NULL;
	return TAKE(blob);
}

void hotspot_blob_read_details(struct hotspot_vm *vm, struct hotspot_blob *blob, uint64_t time_ns)
{
	// A buffer that the JVM fills stub by stub would go out of date.
	bool is_final = blob->kind != BLOB_STUB || blob->frame_size;
	if (is_final && blob->code->size <= CODE_MAX_BYTES)
		blob->code->bytes = memory_copy(vm->memory, blob->start, blob->code->size);
	if (blob->kind == BLOB_METHOD)
		hotspot_scopes_read(vm, blob, time_ns);
}

void hotspot_blob_destroy(struct hotspot_blob *blob)
{
	if (!blob)
		return;
	code_drop(blob->code);
	vec_free(&blob->described);
	vec_free(&blob->framed);
	free(blob);
}

static bool holds_value(const uint8_t *object, size_t size, struct hotspot_field field, uint64_t value)
{
	return (size_t)field.offset + field.size <= size &&
	       memcmp(object + field.offset, &value, field.size) == 0;
}

/* Freed memory is not cleared, so the compile id alone can live on in the padding of a newer blob. */
bool hotspot_blob_is_in_place(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	// One small read, and never a cached one: the answer must also hold for what was read since.
	const struct hotspot_layout *layout = &vm->layout;
	struct hotspot_field last = hotspot_blob_is_nmethod(blob) ? layout->nmethod_id : layout->blob_name;
	uint8_t block[MAX_HEADER_SIZE];
	size_t size = (size_t)last.offset + last.size, block_size = layout->block_size + size;
	if (block_size > sizeof(block) ||
	    !memory_read_uncached(vm->memory, blob->address - layout->block_size, block, block_size))
		return false;
	const uint8_t *header = block + layout->block_size;
	return holds_value(block, block_size, layout->block_used, true) &&
	       holds_value(header, size, layout->blob_name, blob->name_addr) &&
	       (!hotspot_blob_is_nmethod(blob) ||
		holds_value(header, size, layout->nmethod_id, blob->compile_id));
}

bool hotspot_blob_bytes(const struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t remote_addr,
			void *bytes, size_t size)
{
	if (!hotspot_blob_holds(blob, remote_addr) || size > blob->end - remote_addr)
		return false;
	if (!blob->code->bytes)
		return memory_read(vm->memory, remote_addr, bytes, size);
	memcpy(bytes, blob->code->bytes + (remote_addr - blob->start), size);
	return true;
}

bool hotspot_blob_describes(const struct hotspot_blob *blob, uint64_t pc)
{
	return bitset_has(&blob->described, pc - blob->start);
}
