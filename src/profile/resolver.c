#include "profile/resolver.h"

#include "code/inlining.h"
#include "code/verdict.h"
#include "recording/positions.h"

/* What a stored frame or stack came to: a location or a stack of the profile. */
struct answer {
	uint64_t until_ns; // It holds for samples before then, so 0 is no answer yet.
	uint32_t index;
	uint8_t evidence; // enum evidence.
	uint16_t tag; // In a cache, which of the numbers that share its slot it is for.
};

/*
 * Answers are cached by the low bits of the stored number, so that their memory has a bound. One that is
 * pushed out is found again.
 */
enum { CACHE_BITS = 18 };

struct answer_cache {
	struct answer *slots;
	size_t count;
};

/* The claims of one process. */
struct process_claims {
	struct code_map *code_map;
	uint64_t lateness_ns; // How late its producer has proved to be.
	uint64_t hinted_lateness_ns, hints;
};

/* Code that is in memory before its stamp this often comes from a producer that is late by habit. */
enum { MIN_HINTS = 3, MAX_CLAIMS_PER_HINT = 200 };

struct resolver {
	struct profile *profile;
	struct recording *recording;
	const struct map *processes;
	const struct profile_run *run;
	struct map claims_by_process;
	struct map stored_code_by_serial, code_by_serial, function_by_serial;
	struct answer_cache frames, stacks;
	VEC(uint32_t) path;
};

static struct answer_cache cache_create(size_t numbers)
{
	size_t count = MIN(numbers, 1U << CACHE_BITS);
	return (struct answer_cache){ xcalloc(count, sizeof(struct answer)), count };
}

/* The answer for @p number, which takes the slot from any other. */
static struct answer *cache_slot(struct answer_cache *cache, uint32_t number)
{
	struct answer *slot = &cache->slots[number & ((1U << CACHE_BITS) - 1)];
	if (slot->tag != number >> CACHE_BITS)
		*slot = (struct answer){ .tag = number >> CACHE_BITS };
	return slot;
}

static struct answer cache_put(struct answer *slot, struct answer answer)
{
	answer.tag = slot->tag;
	return *slot = answer;
}

static uint32_t function_index(struct resolver *resolver, const struct function *function,
			       enum code_kind kind)
{
	struct map_entry *entry =
		map_insert(&resolver->function_by_serial, function->shared.serial * CODE_KIND_COUNT + kind);
	if (!entry->value)
		entry->value = 1 + profile_add_function(resolver->profile, function, kind);
	return (uint32_t)entry->value - 1;
}

static uint32_t source_location(struct resolver *resolver, const struct function *function, uint32_t line,
				struct tier tier)
{
	struct profile_frame frame = { function_index(resolver, function, tier.kind), line };
	return profile_add_plain_location(resolver->profile, profile_add_tier(resolver->profile, tier),
					  frame);
}

static uint32_t mark_location(struct resolver *resolver, const char *name, enum code_kind kind)
{
	struct function function = { .name = name, .file = "", .module = "" };
	struct profile_frame frame = { profile_add_function(resolver->profile, &function, kind) };
	return profile_add_plain_location(resolver->profile,
					  profile_add_tier(resolver->profile, (struct tier){ kind }), frame);
}

static int by_address(const void *a, const void *b)
{
	return COMPARE(((const struct call_target *)a)->address, ((const struct call_target *)b)->address);
}

/* See profile.only_sums. */
static uint32_t add_empty_code(struct profile *profile, struct profile_code added)
{
	const struct code *code = added.code;
	struct map_entry *entry =
		map_insert(&profile->empty_code_ids, map_pair(added.function, 2 * added.tier + code->coarse));
	if (!entry->value) {
		added.code = code_create(code->function, code->tier, 0, 0);
		added.code->coarse = code->coarse;
		vec_push(&profile->codes, added);
		entry->value = profile->codes.count;
	}
	return (uint32_t)entry->value - 1;
}

static uint32_t add_code(struct resolver *resolver, struct profile_code added)
{
	struct stored_code *stored = map_get(&resolver->stored_code_by_serial, added.code->shared.serial);
	added.calls = stored->calls;
	stored->calls = (struct call_targets){ 0 };
	vec_sort(&added.calls, by_address);
	code_hold(added.code);
	vec_push(&resolver->profile->codes, added);
	return (uint32_t)resolver->profile->codes.count - 1;
}

static uint32_t code_index(struct resolver *resolver, struct code *code, uint32_t process, uint64_t time_ns)
{
	struct map_entry *entry = map_insert(&resolver->code_by_serial, code->shared.serial);
	if (entry->value)
		return (uint32_t)entry->value - 1;

	struct profile *profile = resolver->profile;
	const struct map_entry *owner = map_find(resolver->processes, process);
	uint64_t appeared_ns = code->compiled_ns ? MIN(code->compiled_ns, time_ns) : time_ns;
	struct profile_code added = {
		.code = code,
		.function = function_index(resolver, code->function, code->tier.kind),
		.tier = profile_add_tier(profile, code->tier),
		.process = owner ? (uint32_t)owner->value - 1 : PROFILE_NONE,
		.machine = resolver->run->machine,
		.appeared_ns =
			resolver->run->start_ns + time_before(appeared_ns, resolver->recording->run.start_ns),
	};
	if (!profile->guess_inlining)
		inlining_replace_guesses(code, added.machine);
	code->tier = profile->tiers.items[added.tier];
	entry->value = 1 + (profile->only_sums ? add_empty_code(profile, added) : add_code(resolver, added));
	return (uint32_t)entry->value - 1;
}

static uint32_t code_location(struct resolver *resolver, struct code *code, uint64_t offset,
			      const struct stored_frame *frame, uint64_t time_ns)
{
	// Ambiguity that the recorder found comes as code of no kind, which has no instructions to show.
	if (code->tier.kind == CODE_UNKNOWN)
		return source_location(resolver, code->function, 0, code->tier);

	uint32_t index = code_index(resolver, code, frame->process, time_ns);
	const struct profile_code *entry = &resolver->profile->codes.items[index];
	const struct stored_code *stored = map_get(&resolver->stored_code_by_serial, code->shared.serial);

	// Filled from the end, since sites lead from the innermost function outwards.
	struct profile_frame frames[CODE_MAX_INLINE_DEPTH + 1], *first = frames + ARRAY_SIZE(frames);
	for (uint32_t at = positions_site_at(resolver->recording, stored, (uint32_t)offset - frame->returns);
	     at != NO_SITE && first > frames + 1;) {
		struct code_site site = positions_site(resolver->recording, stored, at);
		*--first = (struct profile_frame){ function_index(resolver, site.function, code->tier.kind),
						   site.line };
		at = site.caller;
	}
	if (first == frames + ARRAY_SIZE(frames) || first->function != entry->function)
		*--first = (struct profile_frame){ entry->function };

	struct profile_location location = { .frame_count = (uint32_t)(frames + ARRAY_SIZE(frames) - first),
					     .tier = entry->tier,
					     .code = index,
					     .offset = resolver->profile->only_sums ? 0 : (uint32_t)offset,
					     .returns = frame->returns };
	return profile_add_location(resolver->profile, &location, first);
}

static uint32_t ambiguous_location(struct resolver *resolver, const struct verdict *verdict)
{
	AUTO_FREE char *name = verdict_ambiguous_name(verdict);
	return mark_location(resolver, name, CODE_UNKNOWN);
}

static struct sighting sighting_of(const struct resolver *resolver, const struct stored_frame *frame,
				   uint64_t time_ns, const struct stored_sample *witnessed)
{
	const struct stored_witness *witness =
		&resolver->recording->witnesses.items[witnessed ? witnessed->witness : 0];
	return (struct sighting){
		.machine = resolver->run->machine,
		.remote_addr = frame->position - frame->returns,
		.time_ns = time_ns,
		.witness = witness->present ? witness->bytes : NULL,
		.witness_is_later = witnessed && witnessed->flags & SAMPLE_WITNESS_IS_LATER,
		.witness_delay_ns = witnessed ? witnessed->witness_delay_us * NS_PER_US : 0,
	};
}

static struct answer name_generated(struct resolver *resolver, const struct stored_frame *frame,
				    struct sighting sighting)
{
	const struct process_claims *claims = map_get(&resolver->claims_by_process, frame->process);
	struct candidates candidates = { .next_ns = UINT64_MAX };
	if (claims) {
		sighting.proven_lateness_ns = claims->lateness_ns;
		candidates = code_map_find(claims->code_map, sighting.remote_addr, sighting.time_ns);
	}
	struct verdict verdict = verdict_of(&candidates, &sighting);
	struct answer answer = { verdict_holds_until(&candidates, &sighting), .evidence = verdict.evidence };
	struct code *discovered = resolver->recording->codes.items[frame->subject].code;

	// Code that nobody ever announced was found in the claim's place soon after the sample.
	struct claim usurper = { .code = discovered };
	if (verdict.overwritten && discovered && !candidates.after_count && !candidates.end) {
		verdict.claims[verdict.count++] = &usurper;
		answer.evidence = verdict.evidence = EVIDENCE_AMBIGUOUS;
	}

	if (resolver->recording->claims_missing && verdict.evidence != EVIDENCE_WITNESS) {
		answer.index = mark_location(resolver, "[unknown]", CODE_UNKNOWN);
		answer.evidence = EVIDENCE_NONE;
	} else if (verdict.evidence == EVIDENCE_AMBIGUOUS) {
		answer.index = ambiguous_location(resolver, &verdict);
	} else if (verdict.count) {
		const struct claim *claim = verdict.claims[0];
		answer.index = code_location(resolver, claim->code, frame->position - claim->start, frame,
					     sighting.time_ns);
	} else if (discovered) {
		answer.index = code_location(resolver, discovered, frame->position - discovered->start, frame,
					     sighting.time_ns);
		answer.evidence =
			discovered->tier.kind == CODE_UNKNOWN ? EVIDENCE_AMBIGUOUS : EVIDENCE_DISCOVERED;
	} else {
		answer.index = mark_location(resolver, "[unnamed]", CODE_UNNAMED);
	}
	return answer;
}

static struct answer name_frame(struct resolver *resolver, const struct stored_frame *frame, uint64_t time_ns)
{
	const struct recording *recording = resolver->recording;
	if (frame->kind == STORED_GENERATED)
		return name_generated(resolver, frame, sighting_of(resolver, frame, time_ns, NULL));

	struct answer answer = { UINT64_MAX };
	struct tier tier = { CODE_UNKNOWN };
	if (frame->kind == STORED_SOURCE && recording->functions.items[frame->subject]) {
		tier = tier_make(frame->tier_kind, recording->strings.items[frame->tier_name] ?: "");
		answer.index = source_location(resolver, recording->functions.items[frame->subject],
					       (uint32_t)frame->position, tier);
	} else if (frame->kind == STORED_CODE && recording->codes.items[frame->subject].code) {
		struct code *code = recording->codes.items[frame->subject].code;
		tier = code->tier;
		answer.index = code_location(resolver, code, frame->position, frame, time_ns);
	} else {
		answer.index = mark_location(resolver, "[unknown]", CODE_UNKNOWN);
	}
	if (tier.kind >= CODE_INTERPRETED && tier.kind != CODE_UNNAMED)
		answer.evidence = EVIDENCE_RUNTIME;
	return answer;
}

/*
 * Stored stacks are distinct already, so a profile for sums is spared a table of all its own. It is enough to
 * look at what this one came to last time.
 */
static uint32_t stack_index(struct resolver *resolver, uint32_t stored, uint32_t caller, uint32_t location)
{
	struct profile *profile = resolver->profile;
	if (!profile->only_sums)
		return profile_add_stack(profile, caller, location);
	struct answer *last = cache_slot(&resolver->stacks, stored);
	if (last->index && profile_stack_is(profile, last->index, caller, location))
		return last->index;
	return cache_put(last, (struct answer){ .index = profile_append_stack(profile, caller, location) })
		.index;
}

/* What the stack @p stored comes to, given what its caller and its frame have. */
static struct answer extend(struct resolver *resolver, uint32_t stored, struct answer caller,
			    struct answer frame)
{
	return (struct answer){ MIN(caller.until_ns, frame.until_ns),
				stack_index(resolver, stored, caller.index, frame.index),
				frame.evidence ?: caller.evidence };
}

static uint32_t caller_of(const struct recording *recording, uint32_t stack)
{
	return stored_stack_at(&recording->stacks, stack).caller;
}

static ALWAYS_INLINE struct stored_frame frame_of(const struct recording *recording, uint32_t stack)
{
	return stored_frame_at(&recording->frames, stored_stack_at(&recording->stacks, stack).frame);
}

/* Takes the outermost stack off the path, and adds its frame to @p caller. */
static struct answer next_on_path(struct resolver *resolver, struct answer caller, uint64_t time_ns)
{
	uint32_t stack = resolver->path.items[--resolver->path.count];
	struct answer *known =
		cache_slot(&resolver->frames, stored_stack_at(&resolver->recording->stacks, stack).frame);
	if (known->until_ns <= time_ns) {
		struct stored_frame frame = frame_of(resolver->recording, stack);
		cache_put(known, name_frame(resolver, &frame, time_ns));
	}
	return extend(resolver, stack, caller, *known);
}

/* Climbs to the nearest caller whose answer still holds, and names the frames from there down. */
static struct answer name_stack(struct resolver *resolver, uint32_t stack, uint64_t time_ns)
{
	struct answer_cache *cache = &resolver->stacks;
	for (resolver->path.count = 0; stack && cache_slot(cache, stack)->until_ns <= time_ns;
	     stack = caller_of(resolver->recording, stack))
		vec_push(&resolver->path, stack);

	struct answer answer =
		stack ? *cache_slot(cache, stack) : (struct answer){ UINT64_MAX, PROFILE_NONE };
	while (resolver->path.count) {
		stack = *vec_last(&resolver->path);
		answer = next_on_path(resolver, answer, time_ns);
		cache_put(cache_slot(cache, stack), answer);
	}
	return answer;
}

/* The stack that ends in the frame to which the sample's witness belongs, or 0. */
static uint32_t witnessed_stack(const struct recording *recording, const struct stored_sample *sample)
{
	uint32_t stack = sample->witness ? sample->stack : 0;
	while (stack && frame_of(recording, stack).kind != STORED_GENERATED)
		stack = caller_of(recording, stack);
	return stack;
}

void resolver_name_sample(struct resolver *resolver, const struct stored_sample *stored,
			  struct profile_sample *sample_out)
{
	const struct recording *recording = resolver->recording;
	uint32_t witnessed = witnessed_stack(recording, stored);
	struct answer answer = name_stack(
		resolver, witnessed ? caller_of(recording, witnessed) : stored->stack, stored->time_ns);

	// From the witnessed frame on, the answer is this sample's alone.
	if (witnessed) {
		struct stored_frame frame = frame_of(recording, witnessed);
		answer = extend(resolver, witnessed, answer,
				name_generated(resolver, &frame,
					       sighting_of(resolver, &frame, stored->time_ns, stored)));
		for (uint32_t stack = stored->stack; stack != witnessed; stack = caller_of(recording, stack))
			vec_push(&resolver->path, stack);
		while (resolver->path.count)
			answer = next_on_path(resolver, answer, stored->time_ns);
	} else if (!stored->stack) {
		answer = extend(resolver, 0, answer, name_frame(resolver, &(struct stored_frame){ 0 }, 0));
	}
	sample_out->stack = answer.index;
	sample_out->evidence = answer.evidence;
}

uint32_t resolver_name_stack(struct resolver *resolver, uint32_t stack, uint64_t time_ns)
{
	return name_stack(resolver, stack, time_ns).index;
}

void resolver_rewind(struct resolver *resolver)
{
	memset(resolver->frames.slots, 0, resolver->frames.count * sizeof(struct answer));
	memset(resolver->stacks.slots, 0, resolver->stacks.count * sizeof(struct answer));
}

/* recording_join_repeats has put the claims in order. */
static void build_code_maps(struct resolver *resolver)
{
	vec_for_each(stored, &resolver->recording->claims) {
		struct map_entry *entry = map_insert(&resolver->claims_by_process, stored->process);
		if (!entry->pointer)
			entry->pointer = xmemdup(&(struct process_claims){ code_map_create() },
						 sizeof(struct process_claims));
		code_map_add(((struct process_claims *)entry->pointer)->code_map, &stored->claim);
	}
}

/*
 * A witness shows that the code ran before its stamp. Bytes read later show only that it had been written,
 * as happens to a punctual producer that is preempted, so one such hint casts doubt on one claim alone.
 */
static void note_lateness(struct process_claims *claims, const struct verdict *verdict,
			  const struct sighting *sighting)
{
	uint64_t lateness_ns = MIN(2 * verdict->lateness_ns, SUSPECTED_LATENESS_NS);
	if (sighting->witness_is_later) {
		verdict->late->earliest_ns = sighting->time_ns;
		claims->hinted_lateness_ns = MAX(claims->hinted_lateness_ns, lateness_ns);
		if (++claims->hints <
		    MAX(MIN_HINTS, code_map_claim_count(claims->code_map) / MAX_CLAIMS_PER_HINT))
			return;
		lateness_ns = claims->hinted_lateness_ns;
	}
	claims->lateness_ns = MAX(claims->lateness_ns, lateness_ns);
}

/* Where witnesses prove a producer late, its word is worth no more for the frames that have none. */
static void measure_lateness(struct resolver *resolver)
{
	const struct recording *recording = resolver->recording;
	for (size_t i = 0; recording->claims.count && i < recording->samples.count; i++) {
		struct stored_sample sample = stored_sample_at(&recording->samples, i);
		uint32_t witnessed = witnessed_stack(recording, &sample);
		if (!witnessed)
			continue;
		struct stored_frame frame = frame_of(recording, witnessed);
		struct process_claims *claims = map_get(&resolver->claims_by_process, frame.process);
		if (!claims)
			continue;
		struct sighting sighting = sighting_of(resolver, &frame, sample.time_ns, &sample);
		struct candidates candidates =
			code_map_find(claims->code_map, sighting.remote_addr, sighting.time_ns);
		struct verdict verdict = verdict_of(&candidates, &sighting);
		if (verdict.late)
			note_lateness(claims, &verdict, &sighting);
	}
}

struct resolver *resolver_create(struct profile *profile, struct recording *recording,
				 const struct map *processes, const struct profile_run *run)
{
	struct resolver *resolver = NEW(struct resolver);
	*resolver = (struct resolver){ profile, recording, processes, run };
	resolver->frames = cache_create(recording->frames.count);
	resolver->stacks = cache_create(recording->stacks.count);
	vec_for_each(stored, &recording->codes) {
		if (stored->code)
			map_insert(&resolver->stored_code_by_serial, stored->code->shared.serial)->pointer =
				stored;
	}
	build_code_maps(resolver);
	measure_lateness(resolver);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	map_for_each(entry, &resolver->claims_by_process) {
		code_map_destroy(((struct process_claims *)entry->pointer)->code_map);
		free(entry->pointer);
	}
	map_deinit(&resolver->claims_by_process);
	map_deinit(&resolver->stored_code_by_serial);
	map_deinit(&resolver->code_by_serial);
	map_deinit(&resolver->function_by_serial);
	free(resolver->frames.slots);
	free(resolver->stacks.slots);
	vec_free(&resolver->path);
	free(resolver);
}
