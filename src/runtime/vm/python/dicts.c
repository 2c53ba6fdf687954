#include "runtime/vm/python/dicts.h"

#include "runtime/vm/python/objects.h"

enum {
	PLAIN_OBJECT_SIZE = 16,
	MAX_ENTRIES = 1 << 16,
	KIND_GENERAL = 0, // The other kinds have only strings for keys, and leave the hash out of an entry.
};

#define GROWN_FIELD(vm, object, field) \
	PYTHON_WORD(vm, (object) + (uint64_t)(vm)->layout.object_size - PLAIN_OBJECT_SIZE, field)

struct dict_entry {
	uint64_t hash, key, value;
};

struct dict_table {
	uint64_t entries, count;
	size_t entry_size;
	uint64_t values; // Those of a dict that shares its keys, or 0.
};

static uint64_t size_of_index(const struct python_vm *vm, uint64_t keys)
{
	if (PYTHON_HAS(vm, keys_log_index_size))
		return UINT64_C(1) << memory_u8(vm->memory, keys + (uint64_t)vm->layout.keys_log_index_size) %
					      64;
	uint64_t slots = PYTHON_WORD(vm, keys, keys_size);
	return slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
}

static struct dict_table table_of_keys(const struct python_vm *vm, uint64_t keys, uint64_t values)
{
	bool has_hashes = !PYTHON_HAS(vm, keys_kind) ||
			  memory_u8(vm->memory, keys + (uint64_t)vm->layout.keys_kind) == KIND_GENERAL;
	return (struct dict_table){ keys + (uint64_t)vm->layout.keys_index + size_of_index(vm, keys),
				    MIN(PYTHON_WORD(vm, keys, keys_entry_count), MAX_ENTRIES),
				    sizeof(struct dict_entry) - (has_hashes ? 0 : sizeof(uint64_t)), values };
}

static struct dict_table table_of_dict(const struct python_vm *vm, uint64_t dict)
{
	return table_of_keys(vm, GROWN_FIELD(vm, dict, dict_keys), GROWN_FIELD(vm, dict, dict_values));
}

static bool read_entry(const struct python_vm *vm, const struct dict_table *table, uint64_t index,
		       struct dict_entry *entry_out)
{
	size_t size = table->entry_size;
	*entry_out = (struct dict_entry){ 0 };
	if (index >= table->count ||
	    !memory_read(vm->memory, table->entries + index * size, (char *)(entry_out + 1) - size, size))
		return false;
	if (table->values)
		entry_out->value = PYTHON_WORD(vm, table->values + index * sizeof(uint64_t), values_items);
	return true;
}

static uint64_t find_name(const struct python_vm *vm, struct dict_table table, const char *name)
{
	struct dict_entry entry;
	for (uint64_t i = 0; read_entry(vm, &table, i, &entry); i++) {
		if (!entry.value || PYTHON_WORD(vm, entry.key, string_length) != strlen(name))
			continue;
		AUTO_FREE char *key = python_string(vm, entry.key);
		if (key && strcmp(key, name) == 0)
			return entry.value;
	}
	return 0;
}

uint64_t python_dict_by_name(const struct python_vm *vm, uint64_t dict, const char *name)
{
	return find_name(vm, table_of_dict(vm, dict), name);
}

uint64_t python_dict_by_int(const struct python_vm *vm, uint64_t dict, uint64_t key)
{
	struct dict_table table = table_of_dict(vm, dict);
	struct dict_entry entry;
	for (uint64_t i = 0; read_entry(vm, &table, i, &entry); i++) {
		if (entry.value && entry.hash == key)
			return entry.value;
	}
	return 0;
}

uint64_t python_dict_by_object(const struct python_vm *vm, uint64_t dict, uint64_t key)
{
	struct dict_table table = table_of_dict(vm, dict);
	struct dict_entry entry;
	for (uint64_t i = 0; read_entry(vm, &table, i, &entry); i++) {
		if (entry.key == key)
			return entry.value;
	}
	return 0;
}

uint64_t python_module_attribute(const struct python_vm *vm, uint64_t module, const char *name)
{
	return python_dict_by_name(vm, GROWN_FIELD(vm, module, module_dict), name);
}

uint64_t python_attribute(const struct python_vm *vm, uint64_t instance, const char *name)
{
	uint64_t type = PYTHON_WORD(vm, instance, object_type);
	if (PYTHON_HAS(vm, type_dict_offset))
		return python_dict_by_name(
			vm, memory_u64(vm->memory, instance + PYTHON_WORD(vm, type, type_dict_offset)), name);

	// In 3.12 one word holds either pointer, and that to the values is one too low.
	uint64_t dict = GROWN_FIELD(vm, instance, instance_dict);
	if (dict && dict % 2 == 0)
		return python_dict_by_name(vm, dict, name);
	uint64_t values = PYTHON_HAS(vm, instance_values)
				  ? PYTHON_WORD(vm, instance, instance_values) + dict % 2
				  : instance + GROWN_FIELD(vm, type, type_size);
	return find_name(vm, table_of_keys(vm, GROWN_FIELD(vm, type, type_shared_keys), values), name);
}
