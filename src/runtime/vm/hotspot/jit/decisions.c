#include "runtime/vm/hotspot/jit/decisions.h"

#include "base/hash.h"

enum { MAX_DECISIONS = 20000 }; // In one period.

static size_t place_count(const struct hotspot_decision *decision)
{
	return decision->places[1].function ? 2 : 1;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return text ? hash_bytes(text, strlen(text), seed) : seed;
}

/* By names, since a site is compiled many times, and into many methods. */
static uint64_t hash_of(const struct hotspot_decision *decision)
{
	uint64_t hash = hash_text(decision->method, hash_text(decision->reason, 0));
	for (size_t i = 0; i < place_count(decision); i++) {
		const struct hotspot_place *place = &decision->places[i];
		hash = hash_text(place->function->name, hash + place->line);
		hash = hash_text(place->function->signature, hash);
	}
	return MIN(hash, MAP_KEY_MAX);
}

static bool admit(struct hotspot_decisions *decisions, const struct hotspot_decision *decision)
{
	if (decisions->period != decisions->target->period) {
		decisions->period = decisions->target->period;
		map_clear(&decisions->hashes);
	}
	if (decisions->hashes.count == MAX_DECISIONS ||
	    map_insert(&decisions->hashes, hash_of(decision))->value++)
		return false;
	if (decisions->hashes.count == MAX_DECISIONS)
		target_note(decisions->target, NOTE_WARNING,
			    "only the first %d decisions of the JVM's compilers have markers; "
			    "record for less time, or once it is warm",
			    MAX_DECISIONS);
	return true;
}

static void add_label(struct labels *labels, const char *name, const char *value)
{
	if (value)
		vec_push(labels, (struct label){ name, value });
}

void hotspot_decisions_add(struct hotspot_decisions *decisions, const struct event *event,
			   const struct hotspot_decision *decision)
{
	if (!admit(decisions, decision))
		return;
	AUTO_FREE char *size = decision->size ? xasprintf("%u", decision->size) : NULL;
	AUTO_FREE char *limit = decision->limit ? xasprintf("%u", decision->limit) : NULL;
	AUTO_FREE struct labels labels = { 0 };
	add_label(&labels, LABEL_REASON, decision->reason);
	add_label(&labels, LABEL_COMPILER, decision->compiler);
	add_label(&labels, LABEL_PROPERTY, decision->method);
	add_label(&labels, LABEL_SIZE, size);
	add_label(&labels, LABEL_LIMIT, limit);

	struct frame frames[ARRAY_SIZE(decision->places)];
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = (struct frame){ FRAME_SOURCE, .line = decision->places[i].line,
					    .function = decision->places[i].function };
	target_mark(decisions->target, &(struct marker){ decision->kind,
							 event->time_ns,
							 .tid = event->tid,
							 labels,
							 { frames, place_count(decision) } });
}

void hotspot_decisions_deinit(struct hotspot_decisions *decisions)
{
	map_deinit(&decisions->hashes);
}
