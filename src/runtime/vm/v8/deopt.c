/* Makes a marker of each call of Deoptimizer::New. */
#include "arch/insn.h"
#include "base/text.h"
#include "runtime/vm/v8/deopt_exits.h"
#include "runtime/vm/v8/probes.h"
#include "runtime/vm/v8/state.h"

enum { ARGUMENT_CLOSURE, ARGUMENT_KIND, ARGUMENT_FROM, ARGUMENT_FRAME_SIZE, ARGUMENT_ISOLATE };
enum { KIND_EAGER = 0, EXIT_SIZE = 4, MAX_REASON_LENGTH = 128, LOOKUP_SIZE = 32 };

#define REASON_LOOKUP "_ZN2v88internal24DeoptimizeReasonToStringENS0_16DeoptimizeReasonE"

/* The table of the reasons' names is the one address in the function that looks them up. */
static uint64_t find_reasons(struct image *image)
{
	struct symbol lookup;
	uint8_t bytes[LOOKUP_SIZE];
	if (!image_find_symbol(image, REASON_LOOKUP, true, &lookup) ||
	    !image_read(image, lookup.elf_vaddr, bytes, sizeof(bytes)))
		return 0;
	struct insn insn;
	for (size_t at = 0;
	     insn_decode(HOST_MACHINE, bytes + at, sizeof(bytes) - at, lookup.elf_vaddr + at, &insn) &&
	     insn.flow != FLOW_RETURN;
	     at += insn.size) {
		if (insn.constant > UINT8_MAX)
			return insn.constant;
	}
	return 0;
}

static char *name_reason(struct v8 *v8, uint8_t reason)
{
	v8->deopt_reasons = v8->deopt_reasons ?: find_reasons(v8->builtins.image);
	uint64_t name = memory_u64(v8->heap.memory, v8->deopt_reasons + v8->bias + reason * V8_WORD);
	return v8->deopt_reasons ? memory_string(v8->heap.memory, name, MAX_REASON_LENGTH) : NULL;
}

static const struct v8_body *find_body(struct v8 *v8, const struct event *event)
{
	uint64_t pc = probe_argument(event, ARGUMENT_FROM) - 1;
	const struct mapping *mapping = process_mapping_at(v8->target->process, pc);
	if (!mapping || !v8_meet_isolate(v8, probe_argument(event, ARGUMENT_ISOLATE)))
		return NULL;
	v8_visit_isolate(v8, event->tid, &event->sample.regs);
	struct v8_sighting sighting = { event, { { probe_argument(event, ARGUMENT_CLOSURE) } }, .pc = pc };
	bool outside_heap;
	const struct v8_body *body =
		v8_cache_compiled(&v8->cache, &sighting, v8_code_floor(mapping, pc), &outside_heap);
	return body && body->kind == BODY_OPTIMIZED ? body : NULL;
}

/* An exit is one call, after a landing pad at most. Some code describes only a few of its exits. */
static bool exit_ends_at(const struct code *code, const struct v8_deopt_exit *exit, uint32_t end)
{
	uint32_t size = end - exit->offset;
	return size == EXIT_SIZE || (size == 2 * EXIT_SIZE && code->bytes &&
				     !insn_ends_with_call(code->bytes + exit->offset, EXIT_SIZE));
}

static void push_frames(struct frames *frames, const struct code *code, uint32_t at)
{
	if (at == NO_SITE)
		vec_push(frames, (struct frame){ FRAME_SOURCE, .function = function_hold(code->function),
						 .tier = code->tier });
	for (; at != NO_SITE; at = code->sites.items[at].caller) {
		const struct code_site *site = &code->sites.items[at];
		vec_push(frames,
			 (struct frame){ FRAME_SOURCE, .line = site->line, .column = site->column,
					 .function = function_hold(site->function), .tier = code->tier });
	}
}

/* Pushes the frames that the code stood for at its exit. @return The reason, for the caller to free. */
static char *read_exit(struct v8 *v8, const struct v8_body *body, uint64_t from, struct frames *frames)
{
	const struct code *code = body->code;
	uint32_t end = (uint32_t)(from - code->start);
	uint64_t object = v8_optimized_object(&v8->heap, body);
	SCOPED(code) place = code_create(code->function, code->tier, 0, 1);
	struct v8_deopt_exit exit;
	if (!v8_deopt_exit_before(&v8->heap, object, end, &exit) || !exit_ends_at(code, &exit, end)) {
		push_frames(frames, place, NO_SITE);
		return NULL;
	}
	push_frames(frames, place,
		    v8_add_position(&v8->cache.reader.scripts, body->shared, object, exit.position, place));
	return name_reason(v8, exit.reason);
}

void v8_add_deopt(struct runtime *runtime, const struct probe_hit *hit)
{
	struct v8 *v8 = v8_of(runtime);
	CLEANUP(frames_deinit) struct frames frames = { 0 };
	const struct v8_body *body = find_body(v8, hit->event);
	AUTO_FREE char *reason =
		body ? read_exit(v8, body, probe_argument(hit->event, ARGUMENT_FROM), &frames) : NULL;

	// Lazy exits all have the reason "(unknown)". V8 keeps the code when it only changes tiers in a loop.
	bool is_eager = (uint8_t)probe_argument(hit->event, ARGUMENT_KIND) == KIND_EAGER;
	const char *action = !is_eager ? "lazy" : reason && strstr(reason, "OSR") ? "none" : "eager";
	struct label labels[] = { { LABEL_ACTION, action }, { LABEL_REASON, reason } };
	target_mark_hit(v8->target, hit,
			&(struct marker){ MARKER_DEOPT, .labels = { labels, is_eager && reason ? 2 : 1 },
					  .frames = frames, .sample = body ? hit->event : NULL });
}
