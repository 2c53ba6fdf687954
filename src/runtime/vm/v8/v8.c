/* Reads V8, as Node.js and Deno embed it, from outside its process. docs/dev/runtime-readers.md says how. */

#include "base/clock.h"
#include "runtime/vm/v8/deno_cache.h"
#include "runtime/vm/v8/embedder.h"
#include "runtime/vm/v8/probes.h"
#include "runtime/vm/v8/state.h"

enum {
	MAX_CODE_SCAN = 4 << 20,
	MAX_CROWDED_READS = 4, // Fewer are a burst of collections, and not their usual pace.
	MAX_MISMATCHES = 5, // A heap that is being set up or collected can fail to match for a moment.
};

extern const struct runtime_ops v8_ops;

#define RETRY_NS (10 * NS_PER_MS)
#define VISIT_INTERVAL_NS (4 * NS_PER_MS)
#define VISIT_IDLE_NS (10 * NS_PER_S)
#define SWEEP_INTERVAL_NS NS_PER_S

/* The samples just before a full collection must still be read in time, and so must the log. */
#define MAX_DELAY_NS (12 * NS_PER_MS)

uint64_t v8_code_floor(const struct mapping *mapping, uint64_t remote_addr)
{
	return remote_addr - MIN(remote_addr - mapping->start, MAX_CODE_SCAN);
}

/* These markers need no probe, but it is with -e jit that the user expects them. */
static void note_missing_markers(struct v8 *v8)
{
	if (!target_wants(v8->target, SOURCE_JIT))
		return;
	if (!v8->pauses.heap_offset)
		target_note(v8->target, NOTE_WARNING,
			    "V8's collections are unavailable, since its heap is not laid out as expected; "
			    "give V8 the option --trace-gc");
	if (!v8->builtins.all.items[0].name)
		target_note(v8->target, NOTE_WARNING,
			    "V8's megamorphic accesses are unavailable, since its builtins have no names; "
			    "use a build that is not stripped");
}

bool v8_meet_isolate(struct v8 *v8, uint64_t remote_addr)
{
	if (v8->status != V8_WAITING || !remote_addr || memory_now_ns(v8->heap.memory) < v8->next_attempt_ns)
		return v8->status == V8_READY;

	const struct v8_layout *layout = &v8->heap.layout;
	AUTO_FREE struct v8_isolate *isolate = v8_isolate_read(&v8->heap, remote_addr);
	if (isolate && v8_builtins_load(&v8->builtins, v8->target->process, isolate)) {
		vec_for_each(mapping, &v8->target->process->mappings) {
			if (mapping->image == v8->builtins.image)
				v8_isolate_bytecode_sizes(isolate, mapping, &v8->cache.reader.bytecode_sizes);
		}
		v8->script_list_slot = (uint64_t)(isolate->script_list - isolate->words) * V8_WORD;
		v8_pauses_find_heap(&v8->pauses, isolate);
		note_missing_markers(v8);
		v8->status = V8_READY;
		return true;
	}
	v8->next_attempt_ns = memory_now_ns(v8->heap.memory) + (RETRY_NS << v8->mismatches);
	if (++v8->mismatches == MAX_MISMATCHES) {
		v8->status = V8_REFUSED;
		AUTO_FREE char *why = xasprintf("the objects of this V8 %d.%d are not laid out as expected",
						layout->version_major, layout->version_minor);
		v8_note_unreadable(v8->target, v8->builtins.image, why);
	}
	return false;
}

static void follow_collections(struct v8 *v8)
{
	v8->cache.calm_since_ns = v8_pauses_calm_since(&v8->pauses);
}

/* A script that is known before a sample is taken cannot have displaced the one that was sampled. */
static void look_at_isolate(struct v8 *v8, struct v8_visit *visit, pid_t tid)
{
	uint64_t list = memory_u64(v8->heap.memory, visit->isolate + v8->script_list_slot);
	int32_t last_script_id = visit->last_script_id;
	v8_meet_new_scripts(&v8->cache.reader.scripts, list, v8->cache.read_ns, visit);
	v8_pauses_watch(&v8->pauses, visit->isolate, tid);
	follow_collections(v8);
	if (visit->last_script_id != last_script_id)
		v8->runtime.max_delay_ns = 0;
}

static void add_visit(struct v8 *v8, uint64_t isolate, pid_t tid)
{
	vec_push(&v8->visits, (struct v8_visit){ isolate });
	look_at_isolate(v8, vec_last(&v8->visits), tid);
}

void v8_visit_isolate(struct v8 *v8, pid_t tid, const struct regs *regs)
{
	if (!regs_has(regs, v8_cpu.root_register))
		return;
	vec_for_each(visit, &v8->visits) {
		if (visit->isolate + v8_cpu.root_bias != regs->value[v8_cpu.root_register])
			continue;
		if (v8->cache.read_ns >= visit->time_ns + VISIT_INTERVAL_NS)
			look_at_isolate(v8, visit, tid);
		return;
	}
	uint64_t isolate = v8_isolate_of_regs(&v8->heap, regs);
	if (isolate)
		add_visit(v8, isolate, tid);
}

/* On attach, this comes before the first sample, which is then neither late nor older than every script. */
static void look_for_isolate(struct v8 *v8)
{
	bool is_deno = v8_image_is_deno(v8->builtins.image);
	vec_for_each(mapping, &v8->target->process->mappings) {
		uint64_t isolate = 0;
		if (is_deno && mapping->kind == MAPPING_GENERATED)
			isolate = v8_isolate_of_page(&v8->heap, mapping->start);
		else if (mapping->image == v8->builtins.image)
			isolate = v8_isolate_of_node(&v8->heap, mapping);
		if (isolate && v8_meet_isolate(v8, isolate)) {
			add_visit(v8, isolate, 0);
			return;
		}
	}
}

static void forget_visits(struct v8 *v8, uint64_t idle_since_ns)
{
	size_t kept = 0;
	vec_for_each(visit, &v8->visits) {
		if (visit->time_ns >= idle_since_ns)
			v8->visits.items[kept++] = *visit;
	}
	v8->visits.count = kept;
}

static struct error *choose_layout(const struct process *process, struct image *image, int major, int minor,
				   struct v8_layout *layout_out)
{
	TRY(v8_layout_of_version(major, minor, layout_out));
	TRY(v8_layout_refine(layout_out, image));
	return memory_is_denied(process->memory)
		       ? error_new(ERROR_DENIED, "cannot read the memory of V8 without CAP_SYS_PTRACE")
		       : NULL;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	struct process *process = target->process;
	int major, minor;
	if (!memory_exists(process->memory) || mapping->kind != MAPPING_IMAGE ||
	    !v8_image_version(mapping->image, &major, &minor))
		return NULL;

	struct v8_layout layout = { 0 };
	SCOPED(error) refusal = choose_layout(process, mapping->image, major, minor, &layout);
	struct v8 *v8 = NEW(struct v8);
	*v8 = (struct v8){
		.runtime = { &v8_ops, { .step = v8_step, .state_size = sizeof(struct v8_walk) } },
		.target = target,
		.heap = { process->memory, layout },
		.builtins = { &v8->heap, image_hold(mapping->image) },
		.cache = v8_cache_make(&v8->heap),
		.wasm = v8_wasm_make(&v8->heap),
		.unnamed_wasm = function_create("[wasm]", NULL, 0, NULL),
		.wasm_wrapper = function_create(V8_WASM_WRAPPER, NULL, 0, NULL),
		.pauses = { target, &v8->heap, .has_past = process->attached || mapping->inherited },
		.megamorphic = { target, &v8->cache.reader.scripts, &v8->builtins },
	};
	v8->cache.reader.scripts.files =
		process_files_create(process->pid, process->root_fd, process->mounts_fd);
	if (v8_image_is_deno(mapping->image))
		v8->cache.reader.scripts.deno_cache = deno_cache_of(target);
	if (refusal) {
		v8->status = V8_REFUSED;
		v8_note_unreadable(target, mapping->image, refusal->message);
	}
	v8_arm_probes(v8, mapping);
	*runtime_out = &v8->runtime;
	return NULL;
}

static void mapped(struct runtime *runtime, const struct mapping *mapping)
{
	v8_builtins_unmap(&v8_of(runtime)->builtins, mapping);
	v8_arm_probes(v8_of(runtime), mapping);
}

/* A delay costs a burst of collections its single markers, which -e jit is for. */
static bool may_delay(const struct v8 *v8)
{
	return v8->cache.calm_since_ns != UINT64_MAX && v8->pauses.crowded_reads < MAX_CROWDED_READS &&
	       !target_wants(v8->target, SOURCE_JIT);
}

static void poll_v8(struct runtime *runtime, bool last)
{
	struct v8 *v8 = v8_of(runtime);
	uint64_t now_ns = memory_now_ns(v8->heap.memory);
	v8->cache.read_ns = now_ns; // The cache of memory has just been emptied.
	if (!v8->polled && !last && v8->status == V8_WAITING && v8->target->process->attached)
		look_for_isolate(v8);
	v8->polled = true;
	v8_pauses_poll(&v8->pauses, last);
	follow_collections(v8);
	runtime->max_delay_ns = may_delay(v8) ? MAX_DELAY_NS : 0;
	if (last || now_ns < v8->swept_ns + SWEEP_INTERVAL_NS)
		return;
	v8->swept_ns = now_ns;
	v8_cache_sweep(&v8->cache, now_ns);
	v8_wasm_sweep(&v8->wasm, now_ns);
	forget_visits(v8, time_before(now_ns, VISIT_IDLE_NS));
	map_clear(&v8->outside_heap);
}

static char *name_call_target(struct runtime *runtime, uint64_t remote_addr)
{
	// Compiled code reaches other compiled code only through closures, so a fixed target is a builtin.
	struct v8 *v8 = v8_of(runtime);
	struct v8_builtin_place place = v8_builtin_at(
		&v8->builtins, process_mapping_at(v8->target->process, remote_addr), remote_addr);
	if (!place.builtin || place.start != remote_addr)
		return NULL;
	return xstrdup(v8_builtin_code(&v8->builtins, place)->function->name);
}

struct heap_scan {
	struct v8 *v8;
	void (*visit)(void *context, struct code *code);
	void *context;
	struct map isolates; // Those whose functions have been indexed.
};

static void list_builtins(struct heap_scan *scan, uint64_t blob)
{
	struct v8_builtins *builtins = &scan->v8->builtins;
	vec_for_each(builtin, &builtins->all) {
		struct v8_builtin_place place = { builtin, blob + builtin->offset };
		const struct code *known = v8_builtin_code(builtins, place);
		SCOPED(code) code = code_create(known->function, known->tier, place.start, known->size);
		code->bytes = known->bytes ? xmemdup(known->bytes, known->size) : NULL;
		scan->visit(scan->context, code);
	}
}

/* Baseline code leads only to its bytecode, so the functions of its isolate must be indexed first. */
static bool index_isolate(struct heap_scan *scan, uint64_t remote_addr)
{
	struct v8 *v8 = scan->v8;
	if (!v8_meet_isolate(v8, remote_addr))
		return false;
	if (!remote_addr || map_insert(&scan->isolates, remote_addr)->value++)
		return true;
	v8_builtins_add_copy(&v8->builtins, v8->target->process, remote_addr);
	AUTO_FREE struct v8_isolate *isolate = v8_isolate_read(&v8->heap, remote_addr);
	if (isolate)
		v8_isolate_index(isolate, &v8->cache.reader.scripts);
	return true;
}

static void list_page(struct heap_scan *scan, uint64_t start, uint64_t end)
{
	// Most of the code range is only reserved. A page in use has a header, which need not be executable.
	struct v8 *v8 = scan->v8;
	if (!memory_u64(v8->heap.memory, start - start % V8_PAGE_SIZE))
		return;
	uint64_t stream = v8_stream_before(&v8->heap, end - 1, start);
	if (!stream || !index_isolate(scan, v8_isolate_of_page(&v8->heap, start)))
		return;
	for (; stream; stream = v8_stream_before(&v8->heap, stream - V8_WORD, start)) {
		SCOPED(v8_body) body = v8_read_compiled(&v8->cache.reader, stream, &(struct v8_hints){ 0 });
		if (body)
			scan->visit(scan->context, body->code);
	}
}

static struct error *list_code(struct runtime *runtime, void (*visit)(void *context, struct code *code),
			       void *context)
{
	struct v8 *v8 = v8_of(runtime);
	struct heap_scan scan = { v8, visit, context };
	if (v8->status == V8_REFUSED && !v8->mismatches)
		return NULL;
	vec_for_each(mapping, &v8->target->process->mappings) {
		for (uint64_t start = mapping->start, end;
		     mapping->kind == MAPPING_GENERATED && start < mapping->end; start = end) {
			end = MIN(start - start % V8_PAGE_SIZE + V8_PAGE_SIZE, mapping->end);
			list_page(&scan, start, end);
		}
	}
	map_deinit(&scan.isolates);

	// Other tools name the builtins that a file is mapped for.
	vec_for_each(copy, &v8->builtins.copies)
		list_builtins(&scan, *copy);
	if (v8->status != V8_READY && v8->mismatches)
		return error_new(ERROR_UNSUPPORTED,
				 "the objects of this V8 are not laid out as expected; "
				 "try again, or for JavaScript names, %s",
				 v8_fallback_advice(v8->builtins.image));
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct v8 *v8 = v8_of(runtime);
	v8_cache_deinit(&v8->cache);
	v8_builtins_deinit(&v8->builtins);
	image_drop(v8->builtins.image);
	v8_wasm_deinit(&v8->wasm);
	function_drop(v8->unnamed_wasm);
	function_drop(v8->wasm_wrapper);
	vec_free(&v8->visits);
	map_deinit(&v8->outside_heap);
	v8_pauses_deinit(&v8->pauses);
	v8_megamorphic_deinit(&v8->megamorphic);
	v8_allocations_deinit(&v8->allocations);
	v8_deopts_deinit(&v8->deopts);
	free(v8);
}

static void read_release(struct image *image, struct runtime_release *release)
{
	int major, minor;
	if (release->version)
		release->name = "Node.js";
	else if (v8_image_version(image, &major, &minor))
		release->version = xasprintf("%d.%d", major, minor);
}

const struct runtime_ops v8_ops = {
	.name = "V8",
	.release = { V8_INTERNAL "7Version6major_E", "node.js/v", read_release },
	.attach = attach,
	.mapped = mapped,
	.poll = poll_v8,
	.name_call_target = name_call_target,
	.list_code = list_code,
	.detach = detach,
};
