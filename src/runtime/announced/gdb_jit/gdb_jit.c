/* Names, lines and unwind data from the ELF objects that LLVM and others register for debuggers. */
#include "native/jit_object.h"
#include "runtime/announced/gdb_jit/registry.h"

enum { MAX_REGISTRIES = 16 };

struct gdb_jit {
	struct runtime runtime;
	struct target *target;
	VEC(struct registry *) registries; // Each library that holds a JIT may have its own.
};

static void claim_function(void *object, struct code *code)
{
	name_parser_rename(code);
	registry_claim(object, code);
}

static void read_object(struct registry_object *object, uint8_t *bytes)
{
	target_count(object->registry->target, "gdb_jit_objects",
		     jit_object_read(bytes, object->size, claim_function, object));
}

static void search(struct gdb_jit *jit, const struct mapping *mapping)
{
	struct registry registry = { jit->target, registry_find(mapping) };
	if (!registry.descriptor || jit->registries.count == MAX_REGISTRIES)
		return;
	vec_for_each(known, &jit->registries) {
		if ((*known)->descriptor == registry.descriptor)
			return;
	}
	vec_push(&jit->registries, xmemdup(&registry, sizeof(registry)));
}

static void on_mapping(struct runtime *runtime, const struct mapping *mapping)
{
	search(container_of(runtime, struct gdb_jit, runtime), mapping);
}

/* Searching symbol tables is slow, so it waits until the process has generated code. */
static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (mapping->kind != MAPPING_GENERATED || !target->process->live)
		return NULL;
	struct gdb_jit *jit = NEW(struct gdb_jit);
	jit->target = target;
	vec_for_each(earlier, &target->process->mappings)
		search(jit, earlier);
	*runtime_out = &jit->runtime;
	return NULL;
}

static void poll_registries(struct runtime *runtime, UNUSED bool last)
{
	vec_for_each(registry, &container_of(runtime, struct gdb_jit, runtime)->registries)
		registry_poll(*registry, read_object);
}

static void detach(struct runtime *runtime)
{
	struct gdb_jit *jit = container_of(runtime, struct gdb_jit, runtime);
	vec_for_each(registry, &jit->registries) {
		registry_deinit(*registry);
		free(*registry);
	}
	vec_free(&jit->registries);
	free(jit);
}

const struct runtime_ops gdb_jit_ops = {
	.name = "GDB JIT interface",
	.is_general = true,
	.attach = attach,
	.mapped = on_mapping,
	.poll = poll_registries,
	.detach = detach,
};
