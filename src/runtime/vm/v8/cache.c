#include "runtime/vm/v8/cache.h"

#include "arch/insn.h"
#include "base/clock.h"
#include "code/match.h"

/*
 * For an address to be reused, its body must stop running, a full collection must pass, and V8 must compile
 * something else. The limits follow from how long that takes; docs/dev/runtime-readers.md has the rules.
 */
#define UNBROKEN_RUN_NS (2500 * NS_PER_US) // Samples this close together ran the same body.
#define EARLY_NS (8 * NS_PER_MS) // A read this soon needs nothing to back it,
#define LATE_NS (30 * NS_PER_MS) // and one this soon only a little.
#define SETTLED_NS (500 * NS_PER_MS) // A script that has run for this long is no part of a rapid churn.

#define CHURN_MEMORY_NS (10 * NS_PER_S)

/* How long a body goes unchecked at most. */
#define RUNNING_RECHECK_NS (50 * NS_PER_MS)
#define SETTLED_RECHECK_NS NS_PER_S

#define IDLE_NS (60 * NS_PER_S)
enum { MAX_CACHED_BYTES = 64 << 20 };

static uint64_t now_of(const struct v8_cache *cache)
{
	return memory_now_ns(cache->reader.scripts.heap->memory);
}

/* For how long what the sample ran may have been gone. */
static uint64_t age_of(const struct v8_cache *cache, const struct event *event)
{
	bool has_stayed = event->time_ns > cache->calm_since_ns;
	return time_before(now_of(cache), has_stayed ? MAX(event->time_ns, cache->read_ns) : event->time_ns);
}

bool v8_read_is_early(const struct v8_cache *cache, const struct event *event)
{
	return age_of(cache, event) <= EARLY_NS;
}

static void destroy_body(void *body)
{
	v8_body_destroy(body);
}

struct v8_cache v8_cache_make(const struct v8_heap *heap)
{
	return (struct v8_cache){ .reader.scripts.heap = heap,
				  .bodies.destroy = destroy_body,
				  .calm_since_ns = UINT64_MAX };
}

bool v8_cache_covers(const struct v8_cache *cache, uint64_t remote_addr)
{
	const struct v8_body *body = range_cache_find(&cache->bodies, remote_addr);
	return body && body->kind != BODY_BYTECODE;
}

/* Takes @p body over, and drops those that it overlaps. */
static void insert(struct v8_cache *cache, struct v8_body *body)
{
	const struct code *code = body->code;
	range_cache_insert(&cache->bodies,
			   (struct cached_range){ code->start, code->start + code->size, body });
	vec_for_each(item, &cache->bodies.displaced) {
		const struct v8_body *old = *item;
		if (old->code->function != code->function && old->shared)
			cache->churned_ns = cache->read_ns;
	}
	range_cache_drop_displaced(&cache->bodies);
}

static bool ran_just_before(const struct v8_body *body, uint64_t time_ns)
{
	return time_ns <= body->ran_ns + UNBROKEN_RUN_NS;
}

/* Both the body's address and the closure's would have had to be reused, by one function. */
static bool runs_as_ever(const struct v8_body *body, const struct v8_sighting *sighting)
{
	return sighting->hints.words[0] == body->closure &&
	       body->script.seen_ns <= time_before(body->ran_ns, SETTLED_NS);
}

static bool needs_no_check(const struct v8_body *body, const struct v8_sighting *sighting)
{
	uint64_t time_ns = sighting->event->time_ns;
	uint64_t unchecked_ns = time_before(time_ns, body->confirmed_ns);
	if (body->lost_ns)
		return time_ns < body->lost_ns && ran_just_before(body, time_ns);

	// Bytecode gets its name from a closure, so a check holds only for that one: it may have been dead.
	bool was_checked = !unchecked_ns && (!body->bytecode || sighting->hints.words[0] == body->closure);
	if (body->kind == BODY_REGEXP)
		return was_checked;
	return was_checked || (unchecked_ns <= RUNNING_RECHECK_NS && ran_just_before(body, time_ns)) ||
	       (unchecked_ns <= SETTLED_RECHECK_NS && runs_as_ever(body, sighting));
}

static bool frame_agrees(const struct v8_heap *heap, const struct v8_body *body,
			 const struct v8_sighting *sighting)
{
	if (!body->shared)
		return !v8_shared_of(heap, sighting->hints.words[0]);
	if (v8_shared_of(heap, sighting->hints.callee) == body->shared)
		return true;
	if (body->bytecode && body->bytecode != sighting->bytecode)
		return false;
	// Only frames that have bytecode have a feedback vector.
	for (size_t i = 0; i < (body->bytecode ? V8_HINTS : 1); i++) {
		if (v8_shared_of(heap, sighting->hints.words[i]) == body->shared)
			return true;
	}
	return false;
}

static bool bytes_disagree(const struct v8_body *body, const struct v8_sighting *sighting)
{
	const struct code *code = body->code;
	const struct sample_event *sample = &sighting->event->sample;
	if (!code->bytes)
		return false;
	if (!sighting->interrupted)
		return !insn_ends_with_call(code->bytes, sighting->pc + 1 - code->start);
	return sample->witness && sighting->pc == sample->regs.value[REG_PC] &&
	       code_match(code, HOST_MACHINE, (int64_t)(witness_start(sighting->pc) - code->start),
			  sample->witness, WITNESS_SIZE) == MATCH_DIFFERENT;
}

static bool is_churning(const struct v8_cache *cache, uint64_t time_ns)
{
	return cache->churned_ns && time_ns < cache->churned_ns + CHURN_MEMORY_NS;
}

static bool was_young(const struct v8_body *body, uint64_t time_ns)
{
	return body->script.seen_ns + SETTLED_NS > time_ns;
}

/* Whether a body that was first read after the sample was there at its time. */
static bool reaches_back(const struct v8_cache *cache, const struct v8_body *body,
			 const struct v8_sighting *sighting)
{
	uint64_t time_ns = sighting->event->time_ns, age_ns = age_of(cache, sighting->event);
	if (time_ns < body->script.absent_ns)
		return false;
	if (age_ns <= EARLY_NS)
		return true;
	if (bytes_disagree(body, sighting))
		return false;

	bool churning = is_churning(cache, time_ns);
	bool agrees = frame_agrees(cache->reader.scripts.heap, body, sighting);
	if (body->script.seen_ns <= time_ns) {
		// A young script may be dead by now. Its objects linger, but its names' memory is reused.
		bool may_be_dead = churning && was_young(body, time_ns);
		return (agrees && !may_be_dead) || (!churning && age_ns <= LATE_NS);
	}

	// A program that makes scripts in a loop allocates alike each time, so a new function can have the
	// addresses of both the code and the closure of a dead one.
	return agrees && (!(churning || body->script.from_eval) || (body->script.alone && age_ns <= LATE_NS));
}

/* Dead bytecode looks just like a twin that has taken its address, so the frame must tell which it runs. */
static bool may_be_twin(const struct v8_cache *cache, const struct v8_body *body,
			const struct v8_sighting *sighting)
{
	uint64_t time_ns = sighting->event->time_ns;
	return body->bytecode && is_churning(cache, time_ns) && was_young(body, body->ran_ns) &&
	       !ran_just_before(body, time_ns) && !frame_agrees(cache->reader.scripts.heap, body, sighting);
}

/* The last word on a body that is in place, or was until lately. */
static const struct v8_body *judge(struct v8_cache *cache, struct v8_body *body,
				   const struct v8_sighting *sighting)
{
	uint64_t time_ns = sighting->event->time_ns;
	if (time_ns < body->since_ns) {
		if (!reaches_back(cache, body, sighting))
			return NULL;
		body->since_ns = time_ns;
	} else if (may_be_twin(cache, body, sighting)) {
		return NULL;
	}
	body->ran_ns = time_ns;
	return body;
}

static void confirm(const struct v8_cache *cache, struct v8_body *body, const struct v8_sighting *sighting)
{
	body->confirmed_ns = cache->read_ns;
	body->closure = sighting->hints.words[0];
	body->lost_ns = 0;

	// Dead bytecode can look intact, but no closure that runs leads to it.
	if (!body->bytecode || v8_shared_of(cache->reader.scripts.heap, body->closure) == body->shared)
		body->alive_ns = sighting->event->time_ns;
}

static bool still_holds(struct v8_cache *cache, struct v8_body *body, const struct v8_sighting *sighting)
{
	if ((body->alive_ns > cache->calm_since_ns && !body->lost_ns) || needs_no_check(body, sighting))
		return true;
	if (!v8_body_is_intact(cache->reader.scripts.heap, body, sighting->hints.words[0]))
		return false;
	confirm(cache, body, sighting);
	return true;
}

static bool is_same_code(const struct code *a, const struct code *b)
{
	return a->function == b->function && a->start == b->start && a->size == b->size &&
	       a->tier.kind == b->tier.kind;
}

/* Chooses between the body that was at an address and the one that is there now. Either may be NULL. */
static const struct v8_body *succeed(struct v8_cache *cache, struct v8_body *old, struct v8_body *found,
				     const struct v8_sighting *sighting)
{
	SCOPED(v8_body) fresh = found;
	uint64_t time_ns = sighting->event->time_ns, since_ns = now_of(cache);
	if (old && fresh && is_same_code(old->code, fresh->code)) {
		since_ns = old->since_ns; // Only something that it refers to has moved.
	} else if (old) {
		old->lost_ns = old->lost_ns ?: since_ns;
		if (time_ns < old->lost_ns && time_ns >= old->since_ns &&
		    (ran_just_before(old, time_ns) || (!fresh && runs_as_ever(old, sighting))))
			return judge(cache, old, sighting);
	}
	if (!fresh)
		return NULL;

	fresh->since_ns = since_ns;
	confirm(cache, fresh, sighting);
	insert(cache, fresh);
	return judge(cache, TAKE(fresh), sighting);
}

const struct v8_body *v8_cache_bytecode(struct v8_cache *cache, const struct v8_sighting *sighting)
{
	struct v8_body *old = range_cache_find(&cache->bodies, sighting->bytecode);
	if (old && (old->kind != BODY_BYTECODE || old->bytecode != sighting->bytecode))
		old = NULL;
	if (old && still_holds(cache, old, sighting))
		return judge(cache, old, sighting);
	return succeed(cache, old, v8_read_bytecode(&cache->reader, sighting->bytecode, &sighting->hints),
		       sighting);
}

const struct v8_body *v8_cache_compiled(struct v8_cache *cache, const struct v8_sighting *sighting,
					uint64_t floor, bool *outside_heap_out)
{
	const struct v8_heap *heap = cache->reader.scripts.heap;
	struct v8_body *old = range_cache_find(&cache->bodies, sighting->pc);
	if (old && old->kind == BODY_BYTECODE)
		old = NULL;
	if (old && still_holds(cache, old, sighting))
		return judge(cache, old, sighting);

	uint64_t stream = v8_stream_before(heap, sighting->pc, floor);
	*outside_heap_out = !stream && !old;
	bool holds = v8_stream_holds(heap, stream, sighting->pc);
	return succeed(cache, old, holds ? v8_read_compiled(&cache->reader, stream, &sighting->hints) : NULL,
		       sighting);
}

struct code *v8_cache_regexp(struct v8_cache *cache, const struct v8_sighting *sighting,
			     const uint64_t *words, size_t count)
{
	// The words may by now be another pattern's, so they prove nothing from before the first read.
	struct v8_body *body = range_cache_find(&cache->bodies, sighting->pc);
	if (sighting->event->time_ns < body->regexp.read_ns)
		return body->code;
	v8_body_learn_pattern(cache->reader.scripts.heap, body, words, count);
	return body->regexp.named ?: body->code;
}

static bool is_idle_since(const void *item, uint64_t time_ns)
{
	const struct v8_body *body = item;
	return MAX(body->ran_ns, body->confirmed_ns) < time_ns;
}

/* @return About how much memory the rest takes. */
static size_t forget_bodies(struct v8_cache *cache, uint64_t idle_since_ns)
{
	range_cache_expire(&cache->bodies, is_idle_since, idle_since_ns);
	size_t bytes = 0;
	vec_for_each(range, &cache->bodies.ranges) {
		const struct code *code = ((const struct v8_body *)range->item)->code;
		bytes += sizeof(struct v8_body) + sizeof(*code) + code->size +
			 code->sites.capacity * sizeof(struct code_site) +
			 code->spans.capacity * sizeof(struct code_span);
	}
	return bytes;
}

void v8_cache_sweep(struct v8_cache *cache, uint64_t now_ns)
{
	for (uint64_t idle_ns = IDLE_NS;
	     forget_bodies(cache, time_before(now_ns, idle_ns)) > MAX_CACHED_BYTES && idle_ns;)
		idle_ns /= 4;
	v8_scripts_sweep(&cache->reader.scripts, now_ns);
}

void v8_cache_deinit(struct v8_cache *cache)
{
	range_cache_deinit(&cache->bodies);
	v8_scripts_deinit(&cache->reader.scripts);
}
