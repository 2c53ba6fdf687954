/* PHP's JIT describes its code through the GDB JIT interface once an ini setting asks it to. */
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"

#define SYMBOL "execute_ex"

enum { PAST_PROLOGUE = 64, MAX_ADDED_STACK = 128, SAMPLES_WORTH_A_WARNING = 50 };

struct php {
	struct runtime runtime;
	struct target *target;
	uint64_t interpreter_pc;
	uint64_t sample_count;
};

/*
 * A bare [HOST] section is global. If the user has set the option, the section is instead that of a host
 * that does not exist, and so the user's value stands.
 */
static const char settings[] = "[HOST${opcache.jit_debug}]\nopcache.jit_debug=0x100\n";

static void prepare_launch(struct launch_setup *setup)
{
	const char *folder = launch_scratch_dir(setup);
	if (!folder || strchr(folder, ':'))
		return;
	AUTO_FREE char *path = xasprintf("%s/jitsight.ini", folder);
	AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || fd_write_all(fd, settings, strlen(settings)) != 0)
		return;

	// An empty entry in the list means PHP's usual folder, but an empty list means none.
	const char *theirs = launch_getenv(setup, "PHP_INI_SCAN_DIR");
	AUTO_FREE char *list = xasprintf("%s%s%s", theirs ?: "", theirs && !*theirs ? "" : ":", folder);
	launch_setenv(setup, "PHP_INI_SCAN_DIR", list);
}

/* Compiled code is jumped into, and runs in the interpreter's frame, to which it may add a little. */
static enum step_result leave_interpreter(const struct php *php, struct walk *walk)
{
	for (uint64_t added = 0; added <= MAX_ADDED_STACK; added += sizeof(uint64_t)) {
		struct walk trial = *walk;
		regs_set(&trial.regs, REG_PC, php->interpreter_pc);
		regs_set(&trial.regs, REG_SP, walk_sp(walk) + added);
		trial.mapping = process_mapping_at(walk->process, php->interpreter_pc);
		if (walk_step_default(&trial) == STEP_CALLER &&
		    walk_is_return_address(&trial, walk_pc(&trial))) {
			*walk = trial;
			return STEP_CALLER;
		}
	}
	return STEP_BROKEN;
}

/* The JIT's memory is shared between workers. That of regular expressions is not. */
static bool is_jit_memory(const struct mapping *mapping)
{
	return mapping->kind == MAPPING_GENERATED && *mapping->path;
}

static void count_sample(struct stepper *stepper, UNUSED struct walk *walk)
{
	container_of(stepper, struct php, runtime.stepper)->sample_count++;
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	if (!walk->mapping || !is_jit_memory(walk->mapping))
		return STEP_NOT_MINE;
	walk_push_pc(walk);
	enum step_result result = walk_step_default(walk);
	return result == STEP_BROKEN
		       ? leave_interpreter(container_of(stepper, struct php, runtime.stepper), walk)
		       : result;
}

static void warn_if_jit_is_off(struct runtime *runtime, bool last)
{
	const struct php *php = container_of(runtime, struct php, runtime);
	if (!php->target->options->rehearsal && !(last && php->sample_count >= SAMPLES_WORTH_A_WARNING))
		return;
	vec_for_each(mapping, &php->target->process->mappings) {
		if (is_jit_memory(mapping))
			return;
	}
	target_note(php->target, NOTE_WARNING,
		    "PHP's JIT is off, and interpreted functions have no names; start it with "
		    "`-d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=64M`");
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	uint64_t interpreter = mapping_export(mapping, SYMBOL);
	if (!interpreter)
		return NULL;
	struct php *php = NEW(struct php);
	*php = (struct php){ { .stepper = { count_sample, step } }, target, interpreter + PAST_PROLOGUE };
	*runtime_out = &php->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	free(container_of(runtime, struct php, runtime));
}

/* TRACE-4$fib$2, JIT$fib, JIT$$leave_throw */
static struct parsed_name unpack_name(char *text, const char *file)
{
	const char *name = text_after(text, "JIT$$") ?: text_after(text, "jit$$");
	if (name)
		return name_parser_stub(name);

	const char *tier = "function JIT";
	char *first = strchr(text, '$'), *last = strrchr(text, '$');
	if (text_after(text, "TRACE-") && first != last) {
		tier = "tracing JIT";
		*last = '\0';
	} else if (!text_after(text, "JIT$")) {
		return (struct parsed_name){ 0 };
	}
	return (struct parsed_name){ function_create(first + 1, file, 0, NULL),
				     tier_make(CODE_OPTIMIZED, tier) };
}

const struct runtime_ops php_ops = {
	.name = "PHP",
	.release.version_prefix = "X-Powered-By: PHP/",
	.hint = { SYMBOL, "start it with `-d opcache.jit_debug=0x100`" },
	.parse_name = unpack_name,
	.prepare_launch = prepare_launch,
	.attach = attach,
	.poll = warn_if_jit_is_off,
	.detach = detach,
};
