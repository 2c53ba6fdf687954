#include "code/verdict.h"

#include "base/buffer.h"
#include "base/witness.h"
#include "code/match.h"

static enum match match_witness(const struct claim *claim, const struct sighting *sighting)
{
	int64_t offset = (int64_t)(witness_start(sighting->remote_addr) - claim->start);
	return code_match(claim->code, sighting->machine, offset, sighting->witness, WITNESS_SIZE);
}

static void admit(struct verdict *verdict, const struct claim *claim)
{
	verdict->claims[verdict->count++] = claim;
}

static struct verdict judge_by_time(const struct candidates *found, const struct sighting *sighting)
{
	struct verdict verdict = { .evidence = EVIDENCE_TIME };
	uint64_t time_ns = sighting->time_ns;

	if (found->before && found->before->code) {
		admit(&verdict, found->before);
	} else if (found->after_count && found->after[0]->earliest_ns > time_ns) {
		// The next name reaches back, and with it any that cannot be told to have come later.
		time_ns = found->after[0]->earliest_ns;
		verdict.evidence = EVIDENCE_FIRST_OWNER;
	}
	for (unsigned i = 0; i < found->after_count; i++) {
		const struct claim *claim = found->after[i];
		if (claim->since_ns == CLAIM_NO_TIME && verdict.count && !verdict.claims[0]->untimed)
			break; // A runtime that writes both a map and a jitdump says nothing more in the map.
		if (claim->earliest_ns <= time_ns ||
		    time_before(claim->since_ns, sighting->proven_lateness_ns) <= sighting->time_ns)
			admit(&verdict, claim);
	}
	return verdict;
}

/* The first claim beyond those admitted by time that fits the witness at least as well as @p least. */
static struct claim *find_late_claim(const struct candidates *found, const struct verdict *by_time,
				     const struct sighting *sighting, enum match least)
{
	const struct claim *last = by_time->count ? by_time->claims[by_time->count - 1] : NULL;
	for (unsigned i = 0; i < found->after_count; i++) {
		struct claim *claim = found->after[i];
		if ((!last || claim->since_ns > last->since_ns) && match_witness(claim, sighting) >= least)
			return claim;
	}
	return NULL;
}

/* Bytes read after the sample show which code had come by then. What came later cannot have been running. */
static void weigh_later_bytes(const struct candidates *found, struct verdict *verdict,
			      const struct sighting *sighting)
{
	for (unsigned count = verdict->count; count > 0; count--) {
		enum match match = match_witness(verdict->claims[count - 1], sighting);
		if (match == MATCH_DIFFERENT)
			continue;
		if (match != MATCH_UNKNOWN && count < verdict->count) {
			verdict->count = count;
			verdict->evidence = EVIDENCE_LATER_BYTES;
		}
		return;
	}

	verdict->overwritten = verdict->count > 0;
	struct claim *late = find_late_claim(found, verdict, sighting, MATCH_EXACT);
	uint64_t read_ns = sighting->time_ns + sighting->witness_delay_ns;
	if (verdict->overwritten && late && sighting->witness_delay_ns && late->earliest_ns > read_ns) {
		verdict->late = late;
		verdict->lateness_ns = late->since_ns - read_ns;
	}
}

static struct verdict judge_by_witness(const struct candidates *found, const struct verdict *by_time,
				       const struct sighting *sighting)
{
	enum match matches[ARRAY_SIZE(by_time->claims)], best = MATCH_DIFFERENT;
	for (unsigned i = 0; i < by_time->count; i++) {
		matches[i] = match_witness(by_time->claims[i], sighting);
		best = MAX(best, matches[i]);
	}

	struct verdict verdict = { .evidence = best == MATCH_UNKNOWN ? by_time->evidence : EVIDENCE_WITNESS };
	for (unsigned i = 0; i < by_time->count; i++) {
		if (matches[i] == MATCH_UNKNOWN || (matches[i] == best && best != MATCH_DIFFERENT))
			admit(&verdict, by_time->claims[i]);
	}

	if (best == MATCH_DIFFERENT) {
		struct claim *late = find_late_claim(found, by_time, sighting, MATCH_PATCHED);
		if (late)
			admit(&verdict, late);
		if (late && !late->untimed) {
			verdict.late = late;
			verdict.lateness_ns = late->since_ns - sighting->time_ns;
		}
	} else if (best == MATCH_PATCHED) {
		// Either the old code was patched, or new code of the same shape is about to be announced.
		const struct claim *late = find_late_claim(found, by_time, sighting, MATCH_EXACT);
		if (late && late->since_ns - sighting->time_ns <= SUSPECTED_LATENESS_NS)
			admit(&verdict, late);
	}
	return verdict;
}

static bool is_same_function(const struct claim *a, const struct claim *b)
{
	return function_names_match(a->code->function, b->code->function);
}

static bool names_agree(const struct verdict *verdict)
{
	for (unsigned i = 1; i < verdict->count; i++) {
		if (!is_same_function(verdict->claims[i], verdict->claims[0]))
			return false;
	}
	return true;
}

struct verdict verdict_of(const struct candidates *candidates, const struct sighting *sighting)
{
	struct verdict verdict = judge_by_time(candidates, sighting);
	if (sighting->witness && sighting->witness_is_later)
		weigh_later_bytes(candidates, &verdict, sighting);
	else if (sighting->witness)
		verdict = judge_by_witness(candidates, &verdict, sighting);

	if (!verdict.count)
		verdict.evidence = EVIDENCE_NONE;
	else if (!names_agree(&verdict))
		verdict.evidence = EVIDENCE_AMBIGUOUS;
	return verdict;
}

uint64_t verdict_holds_until(const struct candidates *candidates, const struct sighting *sighting)
{
	uint64_t until_ns =
		MIN(candidates->next_ns, candidates->end ? candidates->end->earliest_ns : UINT64_MAX);
	for (unsigned i = 0; i < candidates->after_count; i++) {
		const struct claim *claim = candidates->after[i];
		uint64_t opens_ns =
			MIN(claim->earliest_ns, time_before(claim->since_ns, sighting->proven_lateness_ns));
		if (opens_ns > sighting->time_ns)
			until_ns = MIN(until_ns, opens_ns);
	}
	return until_ns;
}

static bool has_overload(const struct verdict *verdict, const struct function *function)
{
	for (unsigned i = 0; i < verdict->count; i++) {
		const struct function *other = verdict->claims[i]->code->function;
		if (strcmp(other->name, function->name) == 0 &&
		    strcmp(other->signature, function->signature) != 0)
			return true;
	}
	return false;
}

char *verdict_ambiguous_name(const struct verdict *verdict)
{
	struct buffer text = { 0 };
	for (unsigned i = 0; i < verdict->count; i++) {
		const struct function *function = verdict->claims[i]->code->function;
		unsigned first = 0;
		while (!is_same_function(verdict->claims[first], verdict->claims[i]))
			first++;
		if (first == i)
			buffer_printf(&text, "%s%s%s", i ? " | " : "[ambiguous: ", function->name,
				      has_overload(verdict, function) ? function->signature : "");
	}
	buffer_puts(&text, verdict->count >= MAX_CANDIDATES ? " | ...]" : "]");
	return buffer_text(&text);
}
