/* Reads a HotSpot JVM, JDK 8 or later, from outside: no flag, agent or attach mechanism is needed. */
#include "runtime/vm/hotspot/hotspot.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "os/proc.h"
#include "runtime/vm/hotspot/code_cache.h"
#include "runtime/vm/hotspot/locks.h"
#include "runtime/vm/hotspot/method.h"
#include "runtime/vm/hotspot/pauses/pauses.h"
#include "runtime/vm/hotspot/probes.h"
#include "runtime/vm/hotspot/recompile/recompiler.h"
#include "runtime/vm/hotspot/routines.h"
#include "runtime/vm/hotspot/walker.h"

#define SYMBOL "gHotSpotVMStructs"
#define EXPIRY_INTERVAL_NS (10 * NS_PER_S)

/* A JVM that is slow to start is looked at again after this fraction of the time waited so far. */
enum { RETRY_DIVISOR = 8 };

extern const struct runtime_ops hotspot_ops;

static struct hotspot *of_stepper(struct stepper *stepper)
{
	return container_of(stepper, struct hotspot, runtime.stepper);
}

/*
 * With DebugNonSafepoints the compilers record the source of every instruction, and generate the same code.
 * Writing it in place, and not through JAVA_TOOL_OPTIONS, keeps the JVM from announcing it on stderr.
 */
static bool keep_flag_on(struct hotspot *jvm)
{
	if (memory_u8(jvm->vm.memory, jvm->flag_addr))
		return true;
	bool is_written = memory_write(jvm->vm.memory, jvm->flag_addr, &(bool){ true }, sizeof(bool));
	jvm->changed_flag |= is_written;
	return is_written;
}

static void ask_for_precise_inlining(struct hotspot *jvm)
{
	const struct runtime_options *options = jvm->target->options;
	bool is_asked = options->precise_inlining || options->recompile;
	if (options->read_only || !(options->launch || is_asked))
		return;
	if (options->recompile)
		options->recompile_progress->has_target = true;

	// A JVM that was started with it has no other code, and nor has one that starts under our eyes.
	struct hotspot_vm_flag flag = hotspot_vm_find_flag(&jvm->vm, "DebugNonSafepoints");
	if (flag.value_addr && !flag.is_default && (flag.on || !is_asked))
		return;
	jvm->flag_addr = flag.value_addr;
	if (!flag.value_addr || !keep_flag_on(jvm))
		target_note(jvm->target, NOTE_WARNING,
			    "cannot switch on precise inlining in the JVM; "
			    "start it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
	else if (options->recompile && jvm->target->process->attached)
		jvm->recompiler = hotspot_recompiler_create(&jvm->runtime, jvm->target, &jvm->vm, jvm->libjvm,
							    jvm->bias);
}

/* The JVM's tables are filled in after libjvm is mapped, but before the code cache is. */
static bool may_have_code_cache(const struct process *process)
{
	vec_for_each(mapping, &process->mappings) {
		if (mapping->kind == MAPPING_GENERATED && mapping->path[0] != '[')
			return true;
	}
	return false;
}

static struct error *try_to_start(struct hotspot *jvm)
{
	struct hotspot_vm *vm = &jvm->vm;
	CLEANUP(hotspot_vmstructs_deinit) struct hotspot_vmstructs tables = { 0 };
	if (!hotspot_vmstructs_read(&tables, vm->memory, jvm->libjvm, jvm->bias))
		return NULL;
	TRY(hotspot_layout_load(&vm->layout, &tables, vm->memory));
	if (!hotspot_vm_start(vm))
		return NULL;
	jvm->state = JVM_RUNNING;
	ask_for_precise_inlining(jvm);
	hotspot_routines_init(vm, jvm->libjvm, jvm->bias);
	hotspot_redefinitions_init(vm, jvm->libjvm, jvm->bias);
	hotspot_locks_publish(jvm->target->capture_plan, vm, jvm->libjvm);
	return NULL;
}

static bool is_running(struct hotspot *jvm)
{
	if (jvm->state != JVM_STARTING)
		return jvm->state == JVM_RUNNING;
	uint64_t now_ns = memory_now_ns(jvm->vm.memory);
	if (now_ns < jvm->next_look_ns || !may_have_code_cache(jvm->target->process))
		return false;
	SCOPED(error) error = try_to_start(jvm);
	if (error) {
		jvm->state = JVM_UNREADABLE;
		target_note(jvm->target, NOTE_WARNING, "%s", error->message);
	}
	jvm->next_look_ns = memory_now_ns(jvm->vm.memory) + (now_ns - jvm->found_ns) / RETRY_DIVISOR;
	return jvm->state == JVM_RUNNING;
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct hotspot *jvm = of_stepper(stepper);
	bool is_generated = walk->mapping && walk->mapping->kind == MAPPING_GENERATED;
	if (jvm->state == JVM_STARTING && is_generated)
		is_running(jvm);
	return jvm->state == JVM_RUNNING ? hotspot_walker_step(walk->state, &jvm->virtual, walk)
					 : STEP_NOT_MINE;
}

static enum step_result end_walk(struct stepper *stepper, struct walk *walk, enum step_result result)
{
	struct hotspot *jvm = of_stepper(stepper);
	const struct hotspot_walker *walker = walk->state;
	const struct event *event = walk->event;
	if (walker->ran_java)
		hotspot_sampled_code_examine(&jvm->sampled_code, walk, walker->unoptimized_method);
	hotspot_collections_note_sample(&jvm->vm.collections, event->time_ns, event->sample.period_ns,
					walker->ran_java);
	hotspot_virtual_threads_end_walk(&jvm->virtual, walk, walker->carries);
	if (jvm->recompiler)
		hotspot_recompiler_note_sample(jvm->recompiler, event);
	range_cache_drop_displaced(&jvm->vm.blobs);
	return result;
}

static bool sample_unmounted(struct stepper *stepper, struct walk *walk)
{
	struct hotspot *jvm = of_stepper(stepper);
	struct hotspot_unmounted_locks *locks = &jvm->virtual.unmounted.locks;
	if (walk->event->sample.share.count && jvm->vm.layout.thread_owner_id.exists &&
	    !locks->lock_count_offset_addr)
		locks->lock_count_offset_addr = hotspot_address_of(jvm, HOTSPOT_LOCK_COUNT_OFFSET_SYMBOL);
	return jvm->state != JVM_RUNNING || hotspot_virtual_threads_sample(&jvm->virtual, walk);
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	// By its symbol and not its name, as launchers can have the VM linked in.
	struct symbol symbol;
	if (!memory_exists(target->process->memory) || !mapping->image ||
	    !image_find_symbol(mapping->image, SYMBOL, false, &symbol))
		return NULL;
	int denial = memory_access_error(target->process->memory);
	if (denial == ENOENT || denial == ESRCH)
		return NULL;
	if (denial)
		return error_new(ERROR_DENIED,
				 "cannot read the memory of JVM %d (%s), so its Java frames have no names; "
				 "%s, or launch it through jitsight",
				 target->process->pid, strerror(denial), PRIVILEGE_REMEDY("CAP_SYS_PTRACE"));

	struct hotspot *jvm = NEW(struct hotspot);
	*jvm = (struct hotspot){
		.runtime = { &hotspot_ops,
			     { .step = step,
			       end_walk,
			       .state_size = sizeof(struct hotspot_walker),
			       sample_unmounted },
			     .max_delay_ns = RUNTIME_LONGEST_DELAY_NS },
		.target = target,
		.libjvm = image_hold(mapping->image),
		.bias = mapping->bias,
		.found_ns = memory_now_ns(target->process->memory),
		.vm.memory = target->process->memory,
		.virtual = { target, &jvm->vm, &jvm->threads },
		.sampled_code = { &jvm->vm, { target } },
		.refusals = { { target } },
	};
	hotspot_code_cache_init(&jvm->vm);
	is_running(jvm);
	*runtime_out = &jvm->runtime;
	return NULL;
}

static void expire(struct hotspot_vm *vm, uint64_t now_ns)
{
	hotspot_code_cache_expire(vm, now_ns);
	hotspot_methods_expire(vm, now_ns);
}

static void poll_markers(struct hotspot *jvm, bool last)
{
	jvm->pauses = jvm->pauses ?: hotspot_pauses_create(jvm);
	if (jvm->pauses)
		hotspot_pauses_poll(jvm->pauses, last);
	hotspot_cache_space_poll(jvm, last);
}

static void poll(struct runtime *runtime, bool last)
{
	struct hotspot *jvm = hotspot_of(runtime);
	if (!last && !is_running(jvm))
		return;
	hotspot_collections_poll(&jvm->vm.collections);
	hotspot_virtual_threads_poll(&jvm->virtual);
	if (jvm->state == JVM_RUNNING && !jvm->vm.collections.exited)
		poll_markers(jvm, last);
	if (!last)
		hotspot_probes_poll(jvm);
	if (jvm->recompiler) {
		keep_flag_on(jvm); // Another recorder switches it off as it ends.
		hotspot_recompiler_poll(jvm->recompiler, last);
	}
	uint64_t now_ns = memory_now_ns(jvm->vm.memory);
	if (now_ns >= jvm->next_expiry_ns) {
		expire(&jvm->vm, now_ns);
		jvm->next_expiry_ns = now_ns + EXPIRY_INTERVAL_NS;
	}
}

static char *thread_name(struct runtime *runtime, pid_t tid)
{
	struct hotspot *jvm = hotspot_of(runtime);
	pid_t own = is_running(jvm) ? process_own_tid(jvm->target->process, tid) : 0;
	return own ? hotspot_threads_name(&jvm->threads, &jvm->vm, own) : NULL;
}

static char *name_call_target(struct runtime *runtime, uint64_t remote_addr)
{
	struct hotspot_vm *vm = &hotspot_of(runtime)->vm;
	const struct hotspot_blob *blob = range_cache_find(&vm->blobs, remote_addr);
	SCOPED(hotspot_blob) unsampled = NULL;
	if (!blob || !(hotspot_validity_checked_this_batch(&blob->validity, &vm->collections) ||
		       hotspot_blob_is_in_place(vm, blob))) {
		unsampled = hotspot_blob_read(vm, hotspot_blob_find(vm, remote_addr), NO_SAMPLE);
		blob = unsampled;
	}
	if (!blob)
		return NULL;
	struct hotspot_routine *routine = hotspot_routine_at(vm, blob, remote_addr);
	return xstrdup((routine ? hotspot_routine_code(vm, routine) : blob->code)->function->name);
}

struct code_visitor {
	void (*visit)(void *context, struct code *code);
	void *context;
};

/* A blob of stubs is listed as its routines, and what lies between them, so that nothing overlaps. */
static void list_stubs(struct hotspot_vm *vm, const struct hotspot_blob *blob,
		       const struct code_visitor *visitor)
{
	hotspot_routines_update(vm, blob);
	uint64_t done = blob->start;
	vec_for_each(routine, &vm->routines.known) {
		if (routine->start < done || routine->end > blob->end)
			continue;
		if (routine->start > done) {
			SCOPED(code) gap = code_create(blob->code->function, blob->code->tier, done,
						       routine->start - done);
			visitor->visit(visitor->context, gap);
		}
		visitor->visit(visitor->context, hotspot_routine_code(vm, routine));
		done = routine->end;
	}
	if (done < blob->end) {
		SCOPED(code) rest =
			code_create(blob->code->function, blob->code->tier, done, blob->end - done);
		visitor->visit(visitor->context, rest);
	}
}

static void list_blob(struct hotspot_vm *vm, uint64_t address, const struct code_visitor *visitor)
{
	SCOPED(hotspot_blob) blob = hotspot_blob_read(vm, address, NO_SAMPLE);
	if (blob && blob->kind == BLOB_STUB && !blob->frame_size) {
		list_stubs(vm, blob, visitor);
	} else if (blob) {
		hotspot_blob_read_details(vm, blob, NO_SAMPLE);
		if (hotspot_blob_is_in_place(vm, blob))
			visitor->visit(visitor->context, blob->code);
	}
}

static struct error *list_code(struct runtime *runtime, void (*visit)(void *context, struct code *code),
			       void *context)
{
	struct hotspot *jvm = hotspot_of(runtime);
	if (jvm->state != JVM_RUNNING)
		TRY(try_to_start(jvm));
	if (jvm->state != JVM_RUNNING)
		return error_new(ERROR_NOT_FOUND,
				 "JVM %d has no code cache yet; try again once it has started",
				 jvm->target->process->pid);
	struct hotspot_vm *vm = &jvm->vm;
	vec_for_each(heap, &vm->heaps) {
		for (uint64_t address = 0; (address = hotspot_blob_next(vm, heap, address));)
			list_blob(vm, address, &(struct code_visitor){ visit, context });
	}
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct hotspot *jvm = hotspot_of(runtime);
	struct hotspot_vm *vm = &jvm->vm;
	hotspot_recompiler_destroy(jvm->recompiler);
	if (jvm->changed_flag)
		memory_write(vm->memory, jvm->flag_addr, &(bool){ false }, sizeof(bool));
	expire(vm, UINT64_MAX);
	hotspot_routines_deinit(vm);
	range_cache_deinit(&vm->blobs);
	vec_free(&vm->heaps);
	hotspot_virtual_threads_deinit(&jvm->virtual);
	hotspot_sampled_code_deinit(&jvm->sampled_code);
	hotspot_deopts_deinit(&jvm->deopts);
	hotspot_refusals_deinit(&jvm->refusals);
	hotspot_threads_deinit(&jvm->threads);
	hotspot_pauses_destroy(jvm->pauses);
	hotspot_allocation_deinit(&jvm->allocation);
	image_drop(jvm->libjvm);
	free(jvm);
}

/* Update 392 of JDK 8 calls itself HotSpot 25.392, while JDK 25 counts on from 25.0.1. */
static void read_release(UNUSED struct image *image, struct runtime_release *release)
{
	const char *update = release->version ? text_after(release->version, "25.") : NULL;
	if (!update || strchr(update, '.'))
		return;
	char *version = xasprintf("1.8.0_%s", update);
	free(release->version);
	release->version = version;
}

const struct runtime_ops hotspot_ops = {
	.name = "HotSpot",
	.release = { SYMBOL, " VM (", read_release },
	.attach = attach,
	.poll = poll,
	.thread_name = thread_name,
	.name_call_target = name_call_target,
	.list_code = list_code,
	.detach = detach,
};
