/* Erlang's JIT lists every module through the GDB JIT interface, unasked and in a format of its own. */
#include "runtime/announced/erlang/module.h"
#include "runtime/announced/gdb_jit/registry.h"

#define SYMBOL "enif_make_atom"

enum { MAX_FRAME_WORDS = 1024 };

enum entry_kind { ENTRY_EMULATOR, ENTRY_MODULE };

struct erlang {
	struct runtime runtime;
	struct registry registry;
	uint64_t exit_addr; // Where the first function of each Erlang process returns to.
};

struct module {
	struct memory *memory;
	size_t room; // For bytes of code.
	VEC(struct code *) functions;
};

static void keep_function(void *context, struct code *code)
{
	struct module *module = context;
	if (code->size <= module->room) {
		code->bytes = memory_copy(module->memory, code->start, code->size);
		module->room -= code->size;
	}
	vec_push(&module->functions, code_hold(code));
}

/* Bytes that were read only once a sample needed them could be those of the module's successor. */
static void read_module(struct registry_object *object, struct cursor entry)
{
	struct module module = { object->registry->target->process->memory, CODE_MAX_BYTES };
	erlang_module_read(entry, keep_function, &module);
	bool is_current = registry_still_lists(object);
	vec_for_each(code, &module.functions) {
		if (is_current)
			registry_claim(object, *code);
		code_drop(*code);
	}
	vec_free(&module.functions);
}

static void read_entry(struct registry_object *object, uint8_t *bytes)
{
	AUTO_FREE uint8_t *owned = bytes;
	struct cursor entry = cursor_over(owned, object->size);
	uint32_t kind = cursor_u32(&entry);
	cursor_u32(&entry); // Padding.
	if (kind == ENTRY_MODULE) {
		read_module(object, entry);
	} else if (kind == ENTRY_EMULATOR) {
		cursor_u64(&entry); // The layout of frames.
		container_of(object->registry, struct erlang, registry)->exit_addr = cursor_u64(&entry);
	}
}

static bool is_generated(const struct process *process, uint64_t remote_addr)
{
	const struct mapping *mapping = process_mapping_at(process, remote_addr);
	return mapping && mapping->kind == MAPPING_GENERATED;
}

/* Terms are tagged, so the first word that points into code is the frame's return address. */
static bool returns_to_exit(const struct erlang *erlang, struct walk *walk)
{
	uint64_t word;
	for (size_t i = 0; i < MAX_FRAME_WORDS && walk_read(walk, walk_sp(walk) + i * sizeof(word), &word);
	     i++) {
		if (is_generated(walk->process, word))
			return word == erlang->exit_addr;
	}
	return false;
}

static enum step_result end_walk(struct stepper *stepper, struct walk *walk, enum step_result result)
{
	if (result != STEP_BROKEN || walk->ran_out || !is_generated(walk->process, walk_pc(walk)))
		return result;
	if (returns_to_exit(container_of(stepper, struct erlang, runtime.stepper), walk))
		return STEP_ROOT;
	if (is_generated(walk->process, walk->event->sample.regs.value[REG_PC]))
		return result;

	// Native code runs on the scheduler's stack, and the Erlang callers are on their process's.
	walk_push_mark(walk, MARK_PARTIAL);
	return STEP_ROOT;
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	const struct erlang *erlang = container_of(stepper, struct erlang, runtime.stepper);
	return !walk->interrupted && walk_pc(walk) == erlang->exit_addr ? STEP_ROOT : STEP_NOT_MINE;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	uint64_t descriptor =
		target->process->live && mapping_export(mapping, SYMBOL) ? registry_find(mapping) : 0;
	if (!descriptor)
		return NULL;
	struct erlang *erlang = NEW(struct erlang);
	*erlang = (struct erlang){ { .stepper = { .step = step, .end = end_walk } }, { target, descriptor } };
	*runtime_out = &erlang->runtime;
	return NULL;
}

static void poll_modules(struct runtime *runtime, UNUSED bool last)
{
	registry_poll(&container_of(runtime, struct erlang, runtime)->registry, read_entry);
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct erlang *erlang = container_of(runtime, struct erlang, runtime);
	registry_deinit(&erlang->registry);
}

const struct runtime_ops erlang_ops = {
	.name = "Erlang",
	.release = { SYMBOL, "with an Erlang/OTP " },
	.attach = attach,
	.poll = poll_modules,
	.detach = detach,
};
