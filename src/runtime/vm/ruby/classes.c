#include "runtime/vm/ruby/classes.h"

enum {
	MAX_IVARS = 256,

	// Ruby 3.1
	CLASS_EXTENSION = 24,
	EXTENSION_IVAR_TABLE = 8,
	TABLE_BOUND = 40,
	TABLE_ENTRIES = 48,

	// Ruby 3.2
	CLASS_IVARS = 32,
	SHAPE_IVAR = 1,
	MAX_VM_SIZE = 2048,
};

#define NO_SHAPE UINT32_MAX
#define DELETED_ENTRY UINT64_MAX

struct table_entry {
	uint64_t hash, key, value;
};

struct shape {
	uint64_t edges, id;
	uint32_t next_index, capacity;
	uint8_t type;
	uint32_t parent;
};

static bool id_is(const struct ruby_vm *vm, uint64_t id, const char *wanted)
{
	AUTO_FREE char *name = ruby_id_name(vm, id);
	return name && strcmp(name, wanted) == 0;
}

static uint64_t ivar_by_table(const struct ruby_vm *vm, uint64_t class, const char *name)
{
	uint64_t table = ruby_word(vm, ruby_word(vm, class + CLASS_EXTENSION) + EXTENSION_IVAR_TABLE);
	uint64_t count = MIN(ruby_word(vm, table + TABLE_BOUND), MAX_IVARS);
	uint64_t entries = ruby_word(vm, table + TABLE_ENTRIES);
	struct table_entry entry;
	for (uint64_t i = 0;
	     i < count && memory_read(vm->memory, entries + i * sizeof(entry), &entry, sizeof(entry)); i++) {
		if (entry.hash != DELETED_ENTRY && id_is(vm, entry.key, name))
			return entry.value;
	}
	return 0;
}

static uint64_t ivar_by_shape(const struct ruby_vm *vm, uint64_t class, const char *name)
{
	struct shape shape = { .parent = (uint32_t)(ruby_word(vm, class) >> 32) };
	for (unsigned i = 0; i < MAX_IVARS && vm->shapes && shape.parent != NO_SHAPE; i++) {
		if (!memory_read(vm->memory, vm->shapes + shape.parent * sizeof(shape), &shape,
				 sizeof(shape)))
			break;
		if (shape.type == SHAPE_IVAR && id_is(vm, shape.id, name))
			return ruby_word(vm, ruby_word(vm, class + CLASS_IVARS) +
						     (uint64_t)(shape.next_index - 1) * RUBY_WORD);
	}
	return 0;
}

/* What is now a field was once a hidden instance variable. */
static uint64_t property(const struct ruby_vm *vm, uint64_t class, unsigned field, const char *ivar)
{
	switch (vm->layout.class_style) {
	case RUBY_IVAR_TABLE:
		return ivar_by_table(vm, class, ivar);
	case RUBY_IVAR_SHAPES:
		return ivar_by_shape(vm, class, ivar);
	default:
		return ruby_word(vm, class + field);
	}
}

char *ruby_owner_prefix(const struct ruby_vm *vm, uint64_t owner)
{
	bool singleton = ruby_is(vm, owner, RUBY_CLASS) && ruby_word(vm, owner) & vm->layout.singleton_flag;
	if (singleton)
		owner = property(vm, owner, vm->layout.class_attached, "__attached__");
	if (!ruby_is(vm, owner, RUBY_CLASS) && !ruby_is(vm, owner, RUBY_MODULE))
		return NULL;

	// A temporary name holds an address, and would differ from run to run.
	AUTO_FREE char *name = ruby_string(vm, property(vm, owner, vm->layout.class_name, "__classpath__"));
	return name && name[0] != '#' ? xasprintf("%s%c", name, singleton ? '.' : '#') : NULL;
}

/* The VM points twice in a row to the array of shapes, after locks whose size depends on the C library. */
void ruby_prepare_classes(struct ruby_vm *vm)
{
	if (vm->layout.class_style != RUBY_IVAR_SHAPES)
		return;
	uint64_t start = vm->address;
	for (uint64_t offset = 0; offset < MAX_VM_SIZE && !vm->shapes; offset += RUBY_WORD) {
		uint64_t shapes = ruby_word(vm, start + offset);
		struct shape root;
		if (shapes == ruby_word(vm, start + offset + RUBY_WORD) &&
		    memory_read(vm->memory, shapes, &root, sizeof(root)) && !root.id &&
		    root.parent == NO_SHAPE)
			vm->shapes = shapes;
	}
}
