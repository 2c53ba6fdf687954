#include "runtime/vm/hotspot/objects.h"

#include "runtime/vm/hotspot/names.h"

enum {
	MAX_STRING_UNITS = 512,
	MAX_FIELD_STREAM = 64 << 10,
	METADATA_ARRAY_ITEMS = 4, // They follow a 32-bit length.
	FIELD_OFFSET_SHIFT = 2,
	COMPACT_CLASS_SHIFT = 42,
	FORWARDED_MARK = 3,
	MAX_SUPERCLASSES = 16,
	HEAP_HEADER_SIZE = 128, // Of a CollectedHeap, as far as it is read.
	FIRST_JDK_WITH_UNALIGNED_ARRAYS = 23,
};

/* A field's flags in the stream. Each of these adds one integer to its record. */
enum { FIELD_INITIALIZED = 1 << 0, FIELD_GENERIC = 1 << 2, FIELD_CONTENDED = 1 << 4 };

static bool is_named(const struct hotspot_vm *vm, uint64_t class, uint32_t name_index, const char *name)
{
	AUTO_FREE char *found = hotspot_pool_symbol(vm, VM_GET(vm, class, class_pool), name_index);
	return found && strcmp(found, name) == 0;
}

/* Up to JDK 20. */
static uint32_t offset_from_array(const struct hotspot_vm *vm, uint64_t class, const char *name)
{
	struct {
		uint16_t access, name, signature, initial_value;
		uint32_t tagged_offset;
	} field;
	uint64_t fields = VM_GET(vm, class, class_field_array) + METADATA_ARRAY_ITEMS;
	uint16_t count = VM_GET(vm, class, class_field_count);
	for (unsigned i = 0; i < count; i++) {
		if (memory_read(vm->memory, fields + i * sizeof(field), &field, sizeof(field)) &&
		    is_named(vm, class, field.name, name))
			return field.tagged_offset >> FIELD_OFFSET_SHIFT;
	}
	return 0;
}

static uint32_t offset_from_stream(const struct hotspot_vm *vm, uint64_t class, const char *name)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t array = VM_GET(vm, class, class_field_stream);
	size_t size = memory_u32(vm->memory, array);
	AUTO_FREE uint8_t *bytes =
		size <= MAX_FIELD_STREAM ? memory_copy(vm->memory, array + METADATA_ARRAY_ITEMS, size) : NULL;
	struct cursor stream = cursor_over(bytes, bytes ? size : 0);
	uint32_t declared = hotspot_layout_unpack(layout, &stream);
	hotspot_layout_unpack(layout, &stream); // The number of fields that the VM adds, which come last.
	for (uint32_t i = 0; i < declared && !stream.overrun; i++) {
		enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, RECORD_SIZE };
		uint32_t record[RECORD_SIZE];
		for (unsigned item = 0; item < RECORD_SIZE; item++)
			record[item] = hotspot_layout_unpack(layout, &stream);
		if (is_named(vm, class, record[NAME], name))
			return record[OFFSET];
		uint32_t extras = record[FLAGS] & (FIELD_INITIALIZED | FIELD_GENERIC | FIELD_CONTENDED);
		for (; extras; extras &= extras - 1)
			hotspot_layout_unpack(layout, &stream);
	}
	return 0;
}

uint32_t hotspot_object_field_offset(const struct hotspot_vm *vm, uint64_t class, const char *name)
{
	uint32_t offset = 0;
	for (unsigned depth = 0; class && depth < MAX_SUPERCLASSES; depth++) {
		offset = vm->layout.class_field_stream.exists ? offset_from_stream(vm, class, name)
							      : offset_from_array(vm, class, name);
		class = offset ? 0 : VM_GET(vm, class, class_parent);
	}
	return offset;
}

bool hotspot_object_format_load(const struct hotspot_vm *vm, struct hotspot_object_format *format)
{
	uint64_t string_class = VM_STATIC(vm, string_class);
	format->string_value = hotspot_object_field_offset(vm, string_class, "value");
	format->string_coder = hotspot_object_field_offset(vm, string_class, "coder");
	if (!format->string_value)
		return false;
	format->narrow_references = hotspot_vm_find_flag(vm, "UseCompressedOops").on;
	struct hotspot_vm_flag narrow_classes = hotspot_vm_find_flag(vm, "UseCompressedClassPointers");
	format->narrow_classes = narrow_classes.on || !narrow_classes.value_addr; // JDK 27 has no other kind.
	format->compact_headers = hotspot_vm_find_flag(vm, "UseCompactObjectHeaders").on;
	format->has_forwarding_marks = hotspot_vm_find_flag(vm, "UseShenandoahGC").on;
	format->zgc = hotspot_zgc_load(vm);
	format->references = (struct hotspot_narrowing){ VM_STATIC(vm, oop_base), VM_STATIC(vm, oop_shift) };
	format->classes = (struct hotspot_narrowing){ VM_STATIC(vm, class_base), VM_STATIC(vm, class_shift) };
	format->heap_addr = VM_STATIC(vm, java_heap);
	format->string_class = string_class;
	return true;
}

static uint64_t newest_copy(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			    uint64_t object)
{
	uint64_t mark = object && format->has_forwarding_marks ? memory_u64(vm->memory, object) : 0;
	return (mark & FORWARDED_MARK) == FORWARDED_MARK ? mark - FORWARDED_MARK : object;
}

uint64_t hotspot_object_from_root(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				  uint64_t root_addr)
{
	uint64_t root = root_addr ? memory_u64(vm->memory, root_addr) : 0;
	return newest_copy(vm, format, hotspot_zgc_object(vm, &format->zgc, root));
}

static uint64_t widen(uint64_t narrow, struct hotspot_narrowing how)
{
	return narrow && how.shift < 32 ? how.base + (narrow << how.shift) : 0;
}

uint64_t hotspot_object_from_field(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				   uint64_t field_addr)
{
	if (!format->narrow_references)
		return hotspot_object_from_root(vm, format, field_addr);
	uint32_t narrow = memory_u32(vm->memory, field_addr);
	return newest_copy(vm, format, widen(narrow, format->references));
}

uint64_t hotspot_object_class(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			      uint64_t object)
{
	if (!object)
		return 0;
	if (!format->narrow_classes)
		return memory_u64(vm->memory, object + WORD);
	uint64_t narrow = format->compact_headers ? memory_u64(vm->memory, object) >> COMPACT_CLASS_SHIFT
						  : memory_u32(vm->memory, object + WORD);
	return widen(narrow, format->classes);
}

bool hotspot_object_is(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
		       uint64_t object, const char *class_name)
{
	uint64_t class = hotspot_object_class(vm, format, object);
	AUTO_FREE char *found = hotspot_symbol(vm, VM_GET(vm, class, class_name));
	return found && strcmp(found, class_name) == 0;
}

uint64_t hotspot_object_of_class(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
				 uint64_t class)
{
	return hotspot_object_from_root(vm, format, VM_GET(vm, class, class_mirror));
}

/* @return The address of the elements of an array, if they are smaller than a word. */
static uint64_t array_elements(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			       uint64_t array, uint32_t *length_out)
{
	unsigned class_size = format->compact_headers ? 0 : format->narrow_classes ? sizeof(uint32_t) : WORD;
	uint64_t length_addr = array + WORD + class_size, elements = length_addr + sizeof(uint32_t);
	*length_out = memory_u32(vm->memory, length_addr);
	return vm->layout.jdk >= FIRST_JDK_WITH_UNALIGNED_ARRAYS ? elements : roundup(elements, WORD);
}

struct hotspot_references hotspot_object_references(const struct hotspot_vm *vm,
						    const struct hotspot_object_format *format,
						    uint64_t array)
{
	struct hotspot_references all = { .size = format->narrow_references ? sizeof(uint32_t) : WORD };
	uint64_t elements = array ? array_elements(vm, format, array, &all.count) : 0;
	all.first_addr = roundup(elements, all.size);
	return all;
}

char *hotspot_object_string(const struct hotspot_vm *vm, const struct hotspot_object_format *format,
			    uint64_t string)
{
	uint64_t array = hotspot_object_from_field(vm, format, string + format->string_value);
	if (hotspot_object_class(vm, format, string) != format->string_class ||
	    !hotspot_object_is(vm, format, array, format->string_coder ? "[B" : "[C"))
		return NULL;
	uint32_t length;
	uint64_t elements = array_elements(vm, format, array, &length);
	bool latin1 = format->string_coder && !memory_u8(vm->memory, string + format->string_coder);
	if (format->string_coder && !latin1)
		length /= sizeof(uint16_t);

	uint16_t units[MAX_STRING_UNITS];
	length = MIN(length, MAX_STRING_UNITS);
	for (uint32_t i = 0; i < length; i++)
		units[i] = latin1 ? memory_u8(vm->memory, elements + i)
				  : memory_u16(vm->memory, elements + i * sizeof(*units));
	return hotspot_text_from_utf16(units, length);
}

struct hotspot_heap_phase hotspot_heap_phase(const struct hotspot_vm *vm,
					     const struct hotspot_object_format *format,
					     struct memory *memory)
{
	// In one read, since a sampled thread may be waiting.
	uint8_t heap[HEAP_HEADER_SIZE];
	struct hotspot_heap_phase phase = { .in_pause = true };
	size_t pause_at = vm->layout.in_pause.offset, count_at = vm->layout.collections.offset;
	size_t size = MAX(pause_at + 1, count_at + sizeof(phase.collections));
	if (size > sizeof(heap) || !memory_read_uncached(memory, format->heap_addr, heap, size))
		return phase;
	phase.in_pause = vm->layout.in_pause.exists && heap[pause_at];
	memcpy(&phase.collections, heap + count_at, sizeof(phase.collections));
	if (format->zgc.good_mask_addr)
		memory_read_uncached(memory, format->zgc.good_mask_addr, &phase.good_colour, WORD);
	return phase;
}
