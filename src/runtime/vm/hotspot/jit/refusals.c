/*
 * One function of C2 is given the caller, and another the verdict's text, so this takes two probes. The
 * methods are objects of the compilation, whose memory may have gone to the next one by the time it is read.
 */
#include "runtime/vm/hotspot/jit/refusals.h"

#include "base/text.h"
#include "runtime/probe.h"
#include "runtime/vm/hotspot/jit/calls.h"
#include "runtime/vm/hotspot/jit/limits.h"
#include "runtime/vm/hotspot/names.h"
#include "runtime/vm/hotspot/probes.h"

enum { METHOD_OFFSET = 2 * WORD }; // After a vtable and a serial number.
enum { MAX_REASON = 100, MAX_COMPILER_THREADS = 256 };

/* Until JDK 22 only the text tells a refusal. */
enum { VERDICT_TEXT_ALONE, VERDICT_WITH_RESULT };
enum { RESULT_SUCCESS };

static struct hotspot_candidate take_candidate(struct hotspot_refusals *refusals, pid_t tid)
{
	vec_for_each(candidate, &refusals->candidates) {
		if (candidate->tid != tid)
			continue;
		struct hotspot_candidate found = *candidate;
		*candidate = refusals->candidates.items[--refusals->candidates.count];
		return found;
	}
	return (struct hotspot_candidate){ 0 };
}

static void on_candidate(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot_refusals *refusals = &hotspot_of(runtime)->refusals;
	const struct event *event = hit->event;
	take_candidate(refusals, event->tid);
	if (refusals->candidates.count == MAX_COMPILER_THREADS)
		refusals->candidates.count = 0;
	vec_push(&refusals->candidates,
		 (struct hotspot_candidate){ event->tid, probe_argument(event, 1), probe_argument(event, 2),
					     probe_argument(event, 3) });
}

static bool is_consent(const char *text)
{
	return strcmp(text, "inline (hot)") == 0 || text_after(text, "force ") ||
	       strcmp(text, "accessor") == 0 || strcmp(text, "many throws") == 0;
}

/* @return NULL if it was inlined. */
static char *read_reason(struct hotspot *jvm, const struct probe_hit *hit)
{
	bool has_result = hit->symbol == VERDICT_WITH_RESULT;
	if (has_result && (uint8_t)probe_argument(hit->event, 3) == RESULT_SUCCESS)
		return NULL;
	AUTO_FREE char *text =
		memory_string(jvm->vm.memory, probe_argument(hit->event, has_result ? 4 : 3), MAX_REASON);
	return text && (has_result || !is_consent(text)) ? TAKE(text) : NULL;
}

static uint64_t method_of(const struct hotspot *jvm, uint64_t object)
{
	return memory_u64(jvm->vm.memory, object) == jvm->refusals.method_vtable
		       ? memory_u64(jvm->vm.memory, object + METHOD_OFFSET)
		       : 0;
}

static bool call_names(const struct hotspot_vm *vm, const struct hotspot_method_ref *call, uint64_t method)
{
	uint64_t body = VM_GET(vm, method, method_body), pool = VM_GET(vm, body, body_pool);
	AUTO_FREE char *name = hotspot_pool_symbol(vm, pool, VM_GET(vm, body, body_name));
	AUTO_FREE char *descriptor = hotspot_pool_symbol(vm, pool, VM_GET(vm, body, body_descriptor));
	return name && descriptor && strcmp(name, call->name) == 0 &&
	       strcmp(descriptor, call->descriptor) == 0;
}

static uint32_t limit_behind(struct hotspot_vm *vm, const char *reason)
{
	if (strcmp(reason, "hot method too big") == 0)
		return hotspot_jit_limits(vm)->hot_inline;
	return strcmp(reason, "too big") == 0 ? hotspot_jit_limits(vm)->cold_inline : 0;
}

/* @return False unless the caller does call the callee there, which proves that both were read in time. */
static bool mark(struct hotspot *jvm, const struct event *event, const struct hotspot_candidate *candidate,
		 const char *reason)
{
	struct hotspot_vm *vm = &jvm->vm;
	uint64_t callee_addr = method_of(jvm, candidate->callee);
	const struct hotspot_method *caller =
		hotspot_method_now(vm, method_of(jvm, candidate->caller), event->time_ns);
	CLEANUP(hotspot_method_ref_deinit) struct hotspot_method_ref call = { 0 };
	if (!caller || !hotspot_call_read(vm, caller, candidate->bci, &call) ||
	    !call_names(vm, &call, callee_addr))
		return false;
	SCOPED(function) caller_function = function_hold(caller->function);
	uint32_t line = hotspot_method_line(caller, candidate->bci), limit = limit_behind(vm, reason);

	const struct hotspot_method *callee = hotspot_method_now(vm, callee_addr, event->time_ns);
	if (!callee || (limit && callee->bytecode_size <= limit))
		return false;
	struct hotspot_decision decision = {
		MARKER_NOT_INLINED,
		reason,
		"C2",
		.size = limit ? callee->bytecode_size : 0,
		.limit = limit,
		.places = { { callee->function, callee->function->line }, { caller_function, line } },
	};
	hotspot_decisions_add(&jvm->refusals.decisions, event, &decision);
	return true;
}

static void on_verdict(struct runtime *runtime, const struct probe_hit *hit)
{
	struct hotspot *jvm = hotspot_of(runtime);
	const struct event *event = hit->event;
	struct hotspot_candidate candidate = take_candidate(&jvm->refusals, event->tid);
	if (candidate.callee != probe_argument(event, 0) ||
	    candidate.bci != (uint32_t)probe_argument(event, 2))
		return;
	AUTO_FREE char *reason = read_reason(jvm, hit);
	if (reason && !mark(jvm, event, &candidate, reason))
		target_count(jvm->target, "unread_inlining_refusals", 1);
}

static const struct probe candidate_probe = {
	.event = SOURCE_JIT,
	.what = "refusals to inline",
	.symbols = { "_ZN10InlineTree13try_to_inlineEP8ciMethodS1_i" },
	.handle = on_candidate,
	.is_for = hotspot_is_compiler_thread,
	.stack_size = WORD,
};

static const struct probe verdict_probe = {
	.event = SOURCE_JIT,
	.what = "refusals to inline",
	.symbols = { [VERDICT_TEXT_ALONE] = "_ZN11CompileTask17print_inlining_ulEP8ciMethodiiPKc",
		     [VERDICT_WITH_RESULT] =
			     "_ZN11CompileTask17print_inlining_ulEP8ciMethodii14InliningResultPKc" },
	.handle = on_verdict,
	.is_for = hotspot_is_compiler_thread,
	.stack_size = WORD,
	.caller = "_ZNK10InlineTree14print_inliningE", // C1 has several times as many verdicts.
};

void hotspot_refusals_arm(struct hotspot *jvm)
{
	if (!target_wants(jvm->target, SOURCE_JIT))
		return;
	if (jvm->vm.layout.jdk == 8) {
		target_note(jvm->target, NOTE_INFO, "JDK 8 does not show its reasons for refusing to inline");
		return;
	}
	jvm->refusals.method_vtable = hotspot_address_of(jvm, "_ZTV8ciMethod") + VTABLE_HEADER_SIZE;
	if (hotspot_arm_probe(jvm, &candidate_probe, NULL))
		hotspot_arm_probe(jvm, &verdict_probe, NULL);
}

void hotspot_refusals_deinit(struct hotspot_refusals *refusals)
{
	hotspot_decisions_deinit(&refusals->decisions);
	vec_free(&refusals->candidates);
}
