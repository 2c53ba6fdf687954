#include "runtime/vm/hotspot/jit/sampled_code.h"

#include "arch/insn.h"
#include "base/hash.h"
#include "runtime/vm/hotspot/cpu.h"
#include "runtime/vm/hotspot/jit/calls.h"
#include "runtime/vm/hotspot/jit/limits.h"
#include "runtime/vm/hotspot/names.h"
#include "runtime/vm/hotspot/scopes.h"

#define DISPATCH_STUBS "vtable chunks" // Those for interfaces too.
#define TRANSITION_STUBS "InlineCacheBuffer"

enum {
	MAX_CALLS_PER_SAMPLE = 3, // A call that is made often is soon among the innermost.
	MAX_VISITS_PER_LOOK = 1024,
	MAX_VISITED = 1 << 16,
};

#define SETTLED UINT64_MAX // In place of a count of visits.

/*
 * Calls are patched and methods given up on at any time, so each is looked at again, ever more rarely.
 * @return Its entry, if that is due now.
 */
static struct map_entry *visit(struct hotspot_sampled_code *sampled, uint64_t remote_addr,
			       const struct code *callee)
{
	uint64_t key = hash_bytes(&remote_addr, sizeof(remote_addr), (uintptr_t)callee);
	struct map_entry *entry = map_insert(&sampled->visits, MIN(key, MAP_KEY_MAX));
	if (entry->value == SETTLED)
		return NULL;
	uint64_t visits = ++entry->value;
	return !(visits & (visits - 1)) || visits % MAX_VISITS_PER_LOOK == 0 ? entry : NULL;
}

static void examine_method(struct hotspot_sampled_code *sampled, const struct event *event, uint64_t address)
{
	struct hotspot_vm *vm = sampled->vm;
	const struct hotspot_method *method = hotspot_method_at(vm, address, event->time_ns);
	if (!method || !method->bytecode_size)
		return;
	uint32_t limit = hotspot_jit_limits(vm)->compile;
	struct hotspot_bans bans = hotspot_method_bans(vm, address);
	struct hotspot_decision decision = { MARKER_NOT_COMPILED,
					     .places = { { method->function, method->function->line } } };

	if (limit && method->bytecode_size > limit && !VM_GET(vm, address, method_code)) {
		decision.reason = "too large to compile";
		decision.size = method->bytecode_size;
		decision.limit = limit;
	} else if (bans.by_c1 && bans.by_c2) {
		decision.reason = "marked not compilable";
	} else if (bans.by_c2 && !vm->jvmci) {
		decision.reason = "marked not compilable by C2";
		decision.compiler = "C2";
	}
	if (decision.reason)
		hotspot_decisions_add(&sampled->decisions, event, &decision);
}

/* A call in a compiled method. */
struct sampled_call {
	const struct event *event;
	const struct hotspot_blob *caller;
	uint64_t pc; // Where it returns to.
	struct hotspot_place place;
};

/* C2 has one limit for hot calls and one for the others, and the code does not say which applied. */
static void examine_direct_call(struct hotspot_sampled_code *sampled, const struct sampled_call *call,
				const struct hotspot_blob *callee)
{
	if (sampled->vm->jvmci)
		return;
	const struct hotspot_jit_limits *limits = hotspot_jit_limits(sampled->vm);
	struct function *function = callee->code->function;
	struct hotspot_decision decision = {
		MARKER_NOT_INLINED,
		.reason = "too big to inline",
		.compiler = "C2",
		.size = callee->bytecode_size,
		.limit = MAX(limits->hot_inline, limits->cold_inline),
		.places = { { function, function->line }, call->place },
	};
	if (decision.limit && decision.size > decision.limit)
		hotspot_decisions_add(&sampled->decisions, call->event, &decision);
}

static void examine_table_call(struct hotspot_sampled_code *sampled, const struct sampled_call *call)
{
	struct hotspot_vm *vm = sampled->vm;
	struct hotspot_scope scope;
	if (!hotspot_scopes_find(vm, call->caller, call->pc, &scope))
		return;
	const struct hotspot_method *caller = hotspot_method_now(vm, scope.method, call->event->time_ns);
	CLEANUP(hotspot_method_ref_deinit) struct hotspot_method_ref callee = { 0 };
	bool is_named = caller && hotspot_call_read(vm, caller, scope.bci, &callee);
	AUTO_FREE char *name = is_named ? hotspot_method_name(callee.class, callee.name) : NULL;
	struct hotspot_decision decision = {
		MARKER_MEGAMORPHIC,
		.reason = callee.in_interface ? "interface call" : "virtual call",
		.method = name,
		.places = { call->place },
	};
	if (hotspot_blob_is_in_place(vm, call->caller))
		hotspot_decisions_add(&sampled->decisions, call->event, &decision);
}

static bool is_among(const struct hotspot_vm *vm, uint64_t remote_addr, const char *stubs)
{
	AUTO_FREE char *name = hotspot_blob_name(vm, hotspot_blob_find(vm, remote_addr));
	return name && strcmp(name, stubs) == 0;
}

/*
 * In older JDKs a call that has been changed goes by a stub of one load and a jump, until the next safepoint.
 * @return Where the call ends up, or 0.
 */
static uint64_t final_target(const struct hotspot_vm *vm, const struct sampled_call *call)
{
	uint64_t target = hotspot_cpu_call_target(vm, call->caller, call->pc);
	if (!is_among(vm, target, TRANSITION_STUBS))
		return target;
	uint8_t stub[2 * INSN_MAX_SIZE];
	struct insn load, jump;
	if (!memory_read_uncached(vm->memory, target, stub, sizeof(stub)) ||
	    !insn_decode(HOST_MACHINE, stub, INSN_MAX_SIZE, target, &load) ||
	    !insn_decode(HOST_MACHINE, stub + load.size, INSN_MAX_SIZE, target + load.size, &jump))
		return 0;
	memory_forget(vm->memory); // A safepoint since the first read would give the stub to another call.
	return hotspot_cpu_call_target(vm, call->caller, call->pc) == target ? jump.target : 0;
}

/* This also shows a call whose way there is a far jump, which final_target does not follow. */
static bool is_in_dispatch_stub(const struct frame *frame)
{
	return frame->kind == FRAME_CODE &&
	       strcmp(frame->code->function->name, "[stub " DISPATCH_STUBS "]") == 0;
}

static const struct hotspot_blob *method_blob_of(const struct hotspot_vm *vm, const struct frame *frame)
{
	const struct hotspot_blob *blob =
		frame->kind == FRAME_CODE ? range_cache_find(&vm->blobs, frame->code->start) : NULL;
	return blob && blob->code == frame->code && blob->kind == BLOB_METHOD ? blob : NULL;
}

/* @return Whether it is known how the call reaches this callee. */
static bool examine_call(struct hotspot_sampled_code *sampled, const struct event *event,
			 const struct frame *frame, const struct frame *callee_frame)
{
	// C1's code takes a stub from a call's second class on, where C2 inlines both.
	const struct hotspot_vm *vm = sampled->vm;
	const struct hotspot_blob *caller = method_blob_of(vm, frame);
	if (!caller || caller->code->tier.kind != CODE_OPTIMIZED ||
	    !hotspot_blob_describes(caller, frame->address))
		return false;
	uint32_t site = code_site_at(caller->code, frame->address - 1 - caller->start);
	if (site == NO_SITE)
		return false;
	const struct code_site *place = &caller->code->sites.items[site];
	struct sampled_call call = { event, caller, frame->address, { place->function, place->line } };

	// A callee that was reached in another way, as by a method handle, was not C2's to inline.
	const struct hotspot_blob *callee = method_blob_of(vm, callee_frame);
	uint64_t target = final_target(vm, &call);
	if (callee && hotspot_blob_holds(callee, target))
		examine_direct_call(sampled, &call, callee);
	else if (is_in_dispatch_stub(callee_frame) || is_among(vm, target, DISPATCH_STUBS))
		examine_table_call(sampled, &call);
	else
		return false;
	return true;
}

void hotspot_sampled_code_examine(struct hotspot_sampled_code *sampled, const struct walk *walk,
				  uint64_t running)
{
	unsigned period = sampled->decisions.target->period;
	if (sampled->period != period || sampled->visits.count > MAX_VISITED) {
		sampled->period = period;
		map_clear(&sampled->visits);
	}
	if (running && visit(sampled, running, NULL))
		examine_method(sampled, walk->event, running);

	unsigned calls = 0;
	for (size_t i = walk->first_frame + 1; i < walk->frames->count && calls < MAX_CALLS_PER_SAMPLE; i++) {
		const struct frame *frame = &walk->frames->items[i];
		if (frame->kind != FRAME_CODE || !frame->returns)
			continue;
		calls++;
		const struct frame *callee = frame - 1;
		struct map_entry *due =
			visit(sampled, frame->address, callee->kind == FRAME_CODE ? callee->code : NULL);
		if (due && examine_call(sampled, walk->event, frame, callee))
			due->value = SETTLED;
	}
}

void hotspot_sampled_code_deinit(struct hotspot_sampled_code *sampled)
{
	hotspot_decisions_deinit(&sampled->decisions);
	map_deinit(&sampled->visits);
}
