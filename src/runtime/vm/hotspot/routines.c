#include "runtime/vm/hotspot/routines.h"

#include "base/text.h"

enum { MAX_ROUTINES = 8192, MAX_ROUTINE_NAME = 128 };

/* A StubCodeDesc, which the JVM's tables leave out. JDK 8 has a serial number before the range. */
struct stub_description {
	uint64_t next, group, name;
	uint64_t range[3];
};

void hotspot_routines_init(struct hotspot_vm *vm, struct image *libjvm, uint64_t bias)
{
	struct symbol list;
	if (image_find_symbol(libjvm, "_ZN12StubCodeDesc5_listE", true, &list))
		vm->routines.list_addr = bias + list.elf_vaddr;
}

void hotspot_routines_deinit(struct hotspot_vm *vm)
{
	vec_for_each(routine, &vm->routines.known) {
		free(routine->name);
		code_drop(routine->code);
	}
	vec_free(&vm->routines.known);
	vec_free(&vm->routines.resumptions);
}

static size_t index_after(const struct hotspot_vm *vm, uint64_t remote_addr)
{
	return vec_partition_point(&vm->routines.known, routine, routine->start <= remote_addr);
}

static void add(struct hotspot_vm *vm, uint64_t start, uint64_t end, enum routine_role role, const char *name)
{
	size_t at = index_after(vm, start);
	bool is_new = !at || vm->routines.known.items[at - 1].start != start;
	if (is_new && start < end && end - start <= CODE_MAX_BYTES && vm->routines.known.count < MAX_ROUTINES)
		*vec_splice(&vm->routines.known, at, 0, 1) =
			(struct hotspot_routine){ start, end, role, xstrdup(name) };
}

static void add_codelet(struct hotspot_vm *vm, uint64_t start, uint64_t end, char *description)
{
	const char *entry_kind = text_after(description, "method entry point (kind = ");
	if (entry_kind) {
		description[strcspn(description, ")")] = '\0';
		add(vm, start, end, ROUTINE_METHOD_ENTRY, entry_kind);
	} else if (text_ends_with(description, "return") || text_after(description, "return_")) {
		add(vm, start, end, ROUTINE_RETURN, description);
	} else if (text_ends_with(description, "return entry points") ||
		   strcmp(description, "deoptimization entry points") == 0) {
		vec_push(&vm->routines.resumptions, (struct hotspot_routine){ start, end });
	} else if (strcmp(description, "monitorenter") == 0) {
		vm->routines.monitor_entry = (struct hotspot_routine){ start, end };
	}
}

/* Only the codelets in which a frame may be incomplete, or to which calls return, are of interest. */
static void read_codelets(struct hotspot_vm *vm)
{
	uint64_t queue = VM_STATIC(vm, interpreter);
	uint64_t codelet = VM_GET(vm, queue, queue_buffer), end = codelet + VM_GET(vm, queue, queue_end);
	for (unsigned i = 0; codelet < end && i < MAX_ROUTINES; i++) {
		uint64_t size = VM_GET(vm, codelet, codelet_size);
		AUTO_FREE char *description =
			memory_string(vm->memory, VM_GET(vm, codelet, codelet_description), MAX_ROUTINE_NAME);
		if (description)
			add_codelet(vm, codelet, codelet + size, description);
		codelet += size;
	}
	vm->routines.has_interpreter = end != 0;
}

/* The list has the newest first, and that one has no end while it is being made. */
static void read_stubs(struct hotspot_vm *vm)
{
	uint64_t newest = vm->routines.list_addr ? memory_u64(vm->memory, vm->routines.list_addr) : 0;
	uint64_t address = newest, done = vm->routines.newest;
	struct stub_description stub;
	for (unsigned i = 0; address && address != done && i < MAX_ROUTINES; i++, address = stub.next) {
		if (!memory_read(vm->memory, address, &stub, sizeof(stub)))
			return;
		const uint64_t *range = stub.range + !hotspot_vm_heap_at(vm, stub.range[0]);
		AUTO_FREE char *name = memory_string(vm->memory, stub.name, MAX_ROUTINE_NAME);
		if (name && hotspot_vm_heap_at(vm, range[0]) && hotspot_vm_heap_at(vm, range[1]))
			add(vm, range[0], range[1], ROUTINE_STUB, name);
		else if (address == newest)
			newest = stub.next;
	}
	vm->routines.newest = newest;
}

void hotspot_routines_update(struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
	if (blob->kind != BLOB_INTERPRETER)
		read_stubs(vm);
	else if (!vm->routines.has_interpreter)
		read_codelets(vm);
}

static struct hotspot_routine *find_known(const struct hotspot_vm *vm, uint64_t remote_addr)
{
	size_t after = index_after(vm, remote_addr);
	struct hotspot_routine *routine = after ? &vm->routines.known.items[after - 1] : NULL;
	return routine && remote_addr < routine->end ? routine : NULL;
}

struct hotspot_routine *hotspot_routine_at(struct hotspot_vm *vm, const struct hotspot_blob *blob,
					   uint64_t remote_addr)
{
	if (hotspot_blob_is_nmethod(blob) || blob->frame_size)
		return NULL;
	if (!find_known(vm, remote_addr))
		hotspot_routines_update(vm, blob);
	return find_known(vm, remote_addr);
}

bool hotspot_routines_resume_at(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc)
{
	hotspot_routines_update(vm, blob);
	vec_for_each(routine, &vm->routines.resumptions) {
		if (pc >= routine->start && pc < routine->end)
			return true;
	}
	return false;
}

bool hotspot_routines_enter_monitor_at(struct hotspot_vm *vm, const struct hotspot_blob *blob, uint64_t pc)
{
	hotspot_routines_update(vm, blob);
	return pc >= vm->routines.monitor_entry.start && pc < vm->routines.monitor_entry.end;
}

struct code *hotspot_routine_code(const struct hotspot_vm *vm, struct hotspot_routine *routine)
{
	if (!routine->code) {
		routine->code = hotspot_stub_code_create(routine->name, routine->start, routine->end);
		routine->code->bytes = memory_copy(vm->memory, routine->start, routine->code->size);
	}
	return routine->code;
}
