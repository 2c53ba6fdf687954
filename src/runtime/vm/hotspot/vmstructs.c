#include "runtime/vm/hotspot/vmstructs.h"

#include "base/text.h"

enum { MAX_ENTRIES = 16384, MAX_NAME = 200 };

struct library {
	struct memory *memory;
	struct image *image;
	uint64_t bias;
};

/* The value of the variable gHotSpotVM<name>, or 0. */
static uint64_t exported(const struct library *libjvm, const char *name)
{
	AUTO_FREE char *full_name = xasprintf("gHotSpotVM%s", name);
	struct symbol symbol;
	if (!image_find_symbol(libjvm->image, full_name, false, &symbol))
		return 0;
	return memory_u64(libjvm->memory, libjvm->bias + symbol.elf_vaddr);
}

static char *string_at(struct memory *memory, uint64_t pointer_addr)
{
	uint64_t text = memory_u64(memory, pointer_addr);
	return text ? memory_string(memory, text, MAX_NAME) : NULL;
}

static struct hotspot_field *entry_named(struct hotspot_vmstructs *tables, const char *name, size_t length)
{
	uint32_t id = intern(&tables->names, name, length, NULL);
	vec_extend_to(&tables->fields, id + 1);
	return &tables->fields.items[id];
}

static bool read_types(struct hotspot_vmstructs *tables, const struct library *libjvm)
{
	uint64_t entry = exported(libjvm, "Types"), stride = exported(libjvm, "TypeEntryArrayStride");
	uint64_t name_at = exported(libjvm, "TypeEntryTypeNameOffset");
	uint64_t size_at = exported(libjvm, "TypeEntrySizeOffset");
	for (unsigned i = 0; entry && stride && i < MAX_ENTRIES; i++, entry += stride) {
		AUTO_FREE char *name = string_at(libjvm->memory, entry + name_at);
		if (!name)
			return i > 0;
		*entry_named(tables, name, strlen(name)) =
			(struct hotspot_field){ .exists = true,
						.offset = memory_u32(libjvm->memory, entry + size_at) };
	}
	return false;
}

/* Integers change width between versions. Anything else is read as a pointer, if at all. */
static uint8_t width_of(struct hotspot_vmstructs *tables, const char *type)
{
	if (!type)
		return sizeof(uint64_t);
	type = text_after(type, "const ") ?: type;
	type = text_after(type, "volatile ") ?: type;
	uint32_t size = entry_named(tables, type, strlen(type))->offset;
	return size && size < sizeof(uint64_t) ? size : sizeof(uint64_t);
}

static bool read_fields(struct hotspot_vmstructs *tables, const struct library *libjvm)
{
	struct memory *memory = libjvm->memory;
	uint64_t entry = exported(libjvm, "Structs"), stride = exported(libjvm, "StructEntryArrayStride");
	uint64_t class_at = exported(libjvm, "StructEntryTypeNameOffset");
	uint64_t member_at = exported(libjvm, "StructEntryFieldNameOffset");
	uint64_t type_at = exported(libjvm, "StructEntryTypeStringOffset");
	uint64_t offset_at = exported(libjvm, "StructEntryOffsetOffset");
	uint64_t address_at = exported(libjvm, "StructEntryAddressOffset");
	for (unsigned i = 0; entry && stride && i < MAX_ENTRIES; i++, entry += stride) {
		AUTO_FREE char *class = string_at(memory, entry + class_at);
		AUTO_FREE char *member = string_at(memory, entry + member_at);
		if (!class || !member)
			return i > 0;
		AUTO_FREE char *type = string_at(memory, entry + type_at);
		AUTO_FREE char *name = xasprintf("%s::%s", class, member);
		struct hotspot_field field = {
			.exists = true,
			.size = width_of(tables, type),
			.offset = memory_u32(memory, entry + offset_at),
			.address = memory_u64(memory, entry + address_at),
		};
		*entry_named(tables, name, strlen(name)) = field;
	}
	return false;
}

bool hotspot_vmstructs_read(struct hotspot_vmstructs *tables, struct memory *memory, struct image *libjvm,
			    uint64_t bias)
{
	struct library library = { memory, libjvm, bias };
	return read_types(tables, &library) && read_fields(tables, &library);
}

void hotspot_vmstructs_deinit(struct hotspot_vmstructs *tables)
{
	intern_table_deinit(&tables->names);
	vec_free(&tables->fields);
}

struct hotspot_field hotspot_vmstructs_find(struct hotspot_vmstructs *tables, const char *names)
{
	for (;;) {
		size_t length = strcspn(names, "|");
		struct hotspot_field field = *entry_named(tables, names, length);
		if (field.exists || !names[length])
			return field;
		names += length + 1;
	}
}
