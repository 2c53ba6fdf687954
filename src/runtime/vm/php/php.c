/* PHP: each call of its interpreter, with any compiled code, is replaced by the functions that it runs. */
#include "runtime/vm/php/announced.h"
#include "runtime/vm/php/capture.h"
#include "runtime/vm/php/compiled.h"
#include "runtime/vm/php/placing.h"
#include "unwind/interleave.h"

struct php {
	struct runtime runtime;
	struct target *target;
	enum { PHP_STARTING, PHP_READ, PHP_REFUSED } state;
	bool has_jit;
	pid_t tid; // That was last seen in the interpreter, or 0.
	struct php_machine machine;
	struct php_codes codes;
	struct function *regexp;
};

struct php_walk {
	struct php_machine_stack machine;
	struct php_placing placing;
};

static struct php *self(struct stepper *stepper)
{
	return container_of(stepper, struct php, runtime.stepper);
}

/* The frames are the process's, and one thread runs them: the main one, unless PHP is embedded. */
static bool runs_php(struct php *php, const struct event *sample, const struct php_machine_stack *machine)
{
	if (machine->runs.count)
		php->tid = sample->tid;
	return php->tid ? sample->tid == php->tid : sample->tid == sample->pid && !machine->rooted;
}

static void begin(struct stepper *stepper, struct walk *walk)
{
	struct php *php = self(stepper);
	struct php_walk *own = walk->state;
	if (php->state == PHP_REFUSED)
		return;
	php_read_machine_stack(&php->machine, walk, &own->machine);
	if (runs_php(php, walk->event, &own->machine))
		own->placing = php_place_frames(walk, &own->machine, php->has_jit);
}

/* A compiled pattern calls parts of itself. */
static enum step_result step_regexp(const struct php *php, struct walk *walk)
{
	if (!walk->mapping || walk->mapping->kind != MAPPING_GENERATED)
		return STEP_NOT_MINE;
	const struct frame *callee = walk->frames->count > walk->first_frame ? vec_last(walk->frames) : NULL;
	if (!callee || callee->kind != FRAME_SOURCE || callee->function != php->regexp)
		walk_push_source(walk, php->regexp, 0, (struct tier){ CODE_STUB });
	return walk_step_default(walk);
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct php *php = self(stepper);
	struct php_walk *own = walk->state;
	if (php_is_fiber_root(&php->machine, walk))
		return STEP_ROOT;
	if (!php_is_jit_memory(walk->mapping))
		return own->placing.calls_pcre ? step_regexp(php, walk) : STEP_NOT_MINE;

	struct frame *leaf = own->placing.compiled_leaf ? interleave_next_in(walk, 0, UINT64_MAX) : NULL;
	if (leaf)
		php_add_instructions(&php->codes, php->target, walk, TAKE(own->placing.compiled_leaf)->stamp,
				     leaf);
	else if (php->state == PHP_REFUSED)
		walk_push_pc(walk);
	else if (!own->placing.has_frames)
		php_push_uncaptured(&php->codes, php->target, walk);
	return php_step_compiled(&php->machine, walk);
}

static enum step_result end(UNUSED struct stepper *stepper, struct walk *walk, enum step_result result)
{
	struct php_walk *own = walk->state;
	if (own->machine.runs.count && !sample_attachment(&walk->event->sample, &php_frames_type).type)
		interleave_mark(walk, MARK_PARTIAL, (struct native_anchor){ 0 });
	php_machine_stack_deinit(&own->machine);
	return result;
}

static void poll_vm(struct runtime *runtime, UNUSED bool last)
{
	struct php *php = container_of(runtime, struct php, runtime);
	const struct process *process = php->target->process;
	const struct mapping *mapping = process_mapping_at(process, php->machine.loop.start);
	if (php->state != PHP_STARTING || !mapping)
		return;
	struct php_vm vm;
	SCOPED(error) err = php_vm_find(process, mapping, &vm);
	if (err) {
		target_note(php->target, NOTE_WARNING, "%s", err->message);
		php->state = PHP_REFUSED;
	} else if (vm.globals) {
		php_publish_reader(php->target->capture_plan, &vm);
		php->state = PHP_READ;
	}
}

/* Apache loads its modules again when it starts or restarts. */
static void on_mapping(struct runtime *runtime, const struct mapping *mapping)
{
	struct php *php = container_of(runtime, struct php, runtime);
	struct php_machine machine;
	php->has_jit |= php_is_jit_memory(mapping);
	if (!php_machine_init(&machine, mapping) || machine.loop.start == php->machine.loop.start)
		return;
	php_machine_deinit(&php->machine);
	php->machine = machine;
	php->state = memory_exists(php->target->process->memory) ? PHP_STARTING : PHP_REFUSED;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (!mapping_export(mapping, PHP_LOOP_SYMBOL))
		return NULL;
	struct php *php = NEW(struct php);
	*php = (struct php){ { .stepper = { begin, step, end, sizeof(struct php_walk) } }, target };
	php->regexp = function_create("[regexp]", NULL, 0, NULL);
	vec_for_each(other, &target->process->mappings)
		php->has_jit |= php_is_jit_memory(other);
	on_mapping(&php->runtime, mapping);
	poll_vm(&php->runtime, false);
	*runtime_out = &php->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct php *php = container_of(runtime, struct php, runtime);
	php_machine_deinit(&php->machine);
	function_drop(php->regexp);
	php_codes_deinit(&php->codes);
	free(php);
}

const struct runtime_ops php_ops = {
	.name = "PHP",
	.is_interpreter = true,
	.release = { PHP_LOOP_SYMBOL, "X-Powered-By: PHP/" },
	.parse_name = php_parse_name,
	.prepare_launch = php_prepare_launch,
	.attach = attach,
	.mapped = on_mapping,
	.poll = poll_vm,
	.detach = detach,
};
