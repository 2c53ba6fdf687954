#include "runtime/vm/v8/deopt.h"

#include "arch/insn.h"
#include "runtime/vm/v8/deopt_exits.h"
#include "runtime/vm/v8/state.h"

enum { ARGUMENT_CLOSURE, ARGUMENT_KIND, ARGUMENT_FROM, ARGUMENT_FRAME_SIZE, ARGUMENT_ISOLATE };
enum { KIND_EAGER = 0, MAX_REASON_LENGTH = 128, LOOKUP_SIZE = 32, MAX_INVALIDATED = 16 << 10 };

#define REASON_LOOKUP V8_INTERNAL "24DeoptimizeReasonToStringENS0_"
#define EAGER_REASON_LOOKUP REASON_LOOKUP "16DeoptimizeReasonE"
#define LAZY_REASON_LOOKUP REASON_LOOKUP "20LazyDeoptimizeReasonE"

/* The table of the reasons' names is the one address in the function that looks them up. */
static uint64_t find_reasons(struct image *image, const char *symbol)
{
	struct symbol lookup;
	uint8_t bytes[LOOKUP_SIZE];
	if (!image_find_symbol(image, symbol, true, &lookup) ||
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

void v8_deopts_init(struct v8_deopts *deopts, const struct mapping *mapping)
{
	uint64_t eager = find_reasons(mapping->image, EAGER_REASON_LOOKUP);
	uint64_t lazy = find_reasons(mapping->image, LAZY_REASON_LOOKUP);
	deopts->eager_reasons = eager ? eager + mapping->bias : 0;
	deopts->lazy_reasons = lazy ? lazy + mapping->bias : 0;
}

void v8_deopts_deinit(struct v8_deopts *deopts)
{
	map_deinit(&deopts->reason_by_code);
}

/* The address of its name, or 0. */
static uint64_t look_up_reason(const struct v8 *v8, uint64_t table, uint8_t reason)
{
	return table ? memory_u64(v8->heap.memory, table + (uint64_t)reason * V8_WORD) : 0;
}

void v8_note_invalidation(struct runtime *runtime, const struct probe_hit *hit)
{
	// `this` is the caller's variable that holds the Code.
	struct v8 *v8 = v8_of(runtime);
	uint64_t object;
	if (!sample_read_stack(&hit->event->sample, probe_argument(hit->event, 0), &object))
		return;
	if (v8->deopts.reason_by_code.count == MAX_INVALIDATED)
		map_clear(&v8->deopts.reason_by_code);
	map_insert(&v8->deopts.reason_by_code, object)->value =
		look_up_reason(v8, v8->deopts.lazy_reasons, (uint8_t)probe_argument(hit->event, 2));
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

static bool is_eager(const struct event *event)
{
	return (uint8_t)probe_argument(event, ARGUMENT_KIND) == KIND_EAGER;
}

/* Pushes the frames that the code stood for at its exit. @return The address of the reason's name, or 0. */
static uint64_t read_exit(struct v8 *v8, const struct event *event, const struct v8_body *body,
			  struct frames *frames)
{
	const struct code *code = body->code;
	uint32_t end = (uint32_t)(probe_argument(event, ARGUMENT_FROM) - code->start);
	uint64_t object = v8_optimized_object(&v8->heap, body);
	struct v8_deopt_exit exit;
	bool is_described = v8_deopt_exit_at(&v8->heap, object, end, &exit);

	SCOPED(code) place = code_create(code->function, code->tier, 0, 1);
	struct v8_scripts *scripts = &v8->cache.reader.scripts;
	push_frames(frames, place,
		    is_described ? v8_add_position(scripts, body->shared, object, exit.position, place)
				 : NO_SITE);

	if (is_eager(event))
		return is_described ? look_up_reason(v8, v8->deopts.eager_reasons, exit.reason) : 0;
	const struct map_entry *invalidation = map_find(&v8->deopts.reason_by_code, object);
	return invalidation ? invalidation->value : 0;
}

void v8_add_deopt(struct runtime *runtime, const struct probe_hit *hit)
{
	struct v8 *v8 = v8_of(runtime);
	CLEANUP(frames_deinit) struct frames frames = { 0 };
	const struct v8_body *body = find_body(v8, hit->event);
	uint64_t name = body ? read_exit(v8, hit->event, body, &frames) : 0;
	AUTO_FREE char *reason = name ? memory_string(v8->heap.memory, name, MAX_REASON_LENGTH) : NULL;

	// V8 keeps the code when it only changes tiers around a loop.
	const char *action = !is_eager(hit->event)	       ? "lazy"
			     : reason && strstr(reason, "OSR") ? "none"
							       : "eager";
	struct label labels[] = { { LABEL_ACTION, action }, { LABEL_REASON, reason } };
	target_mark_hit(v8->target, hit,
			&(struct marker){ MARKER_DEOPT, .labels = { labels, reason ? 2 : 1 },
					  .frames = frames, .sample = body ? hit->event : NULL });
}
