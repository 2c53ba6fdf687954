#include "recording/repeats.h"

static int by_time(const void *a, const void *b)
{
	const struct claim *x = &((const struct stored_claim *)a)->claim,
			   *y = &((const struct stored_claim *)b)->claim;
	return COMPARE(x->since_ns, y->since_ns) ?: COMPARE(x->order, y->order);
}

static bool is_alike(const struct code *a, const struct code *b)
{
	return a->size == b->size && a->tier.kind == b->tier.kind &&
	       strcmp(a->tier.name, b->tier.name) == 0 && function_names_match(a->function, b->function);
}

/* A witness needs bytes. Beyond that, an object for debuggers tells more than a jitdump, and a map less. */
static const struct stored_claim *fuller(const struct stored_claim *a, const struct stored_claim *b)
{
	const struct stored_claim *timed = a->claim.untimed ? b : a, *untimed = a->claim.untimed ? a : b;
	const struct code *dumped = timed->claim.code, *seen = untimed->claim.code;
	return seen->bytes && (!dumped->bytes || seen->sites.count) ? untimed : timed;
}

void recording_join_repeats(struct recording *recording)
{
	vec_sort(&recording->claims, by_time);
	CLEANUP(intern_table_deinit) struct intern_table places = { 0 };
	CLEANUP(map_deinit) struct map latest_by_place = { 0 };
	vec_for_each(stored, &recording->claims) {
		uint64_t place[] = { stored->process, stored->claim.start };
		struct map_entry *latest =
			map_insert(&latest_by_place, intern(&places, place, sizeof(place), NULL));
		struct stored_claim *last = latest->pointer;
		latest->pointer = stored;
		if (!last || !last->claim.code || !stored->claim.code ||
		    last->claim.untimed == stored->claim.untimed ||
		    !is_alike(last->claim.code, stored->claim.code))
			continue;
		const struct stored_claim *best = fuller(last, stored);
		last->code = stored->code = best->code;
		last->claim.code = stored->claim.code = best->claim.code;
		latest->pointer = NULL; // Any further claim is of another compilation.
	}
}
