/*
 * Scores inlined frames, sample by sample. It takes a recording of a JVM with DebugNonSafepoints, hides the
 * positions that a JVM without the flag would lack, and compares what is shown then with what was hidden.
 */
#include <fcntl.h>
#include <stdio.h>

#include "code/inlining.h"
#include "profile/profile.h"

/* Functions from the innermost outwards, without any mark. */
struct chain {
	const struct function *functions[CODE_MAX_INLINE_DEPTH + 1];
	size_t count;
	bool is_marked;
};

static struct chain chain_at(const struct code *code, uint32_t offset)
{
	struct chain chain = { 0 };
	for (uint32_t at = code_site_at(code, offset);
	     at != NO_SITE && chain.count < CODE_MAX_INLINE_DEPTH;) {
		const struct code_site *site = &code->sites.items[at];
		if (strcmp(site->function->name, INLINED_MARK) == 0)
			chain.is_marked = true;
		else
			chain.functions[chain.count++] = site->function;
		at = site->caller;
	}
	if (!chain.count)
		chain.functions[chain.count++] = code->function;
	return chain;
}

static bool all_were_there(const struct chain *shown, const struct chain *truth)
{
	return shown->count <= truth->count &&
	       memcmp(shown->functions, truth->functions + truth->count - shown->count,
		      shown->count * sizeof(*shown->functions)) == 0;
}

static bool has_right_leaf(const struct chain *shown, const struct chain *truth)
{
	return shown->count == truth->count && all_were_there(shown, truth);
}

/* The same compilation as a JVM without the flag would describe it. */
static struct code *coarse_copy(const struct code *exact)
{
	struct code *code = code_create(exact->function, exact->tier, exact->start, exact->size);
	code->coarse = true;
	code->bytes = exact->bytes ? xmemdup(exact->bytes, exact->size) : NULL;
	vec_for_each(site, &exact->sites)
		code_add_site(code, site->function, site->line, site->caller);
	uint32_t from = 0;
	vec_for_each(fact, &exact->facts) {
		if (fact->kind != FACT_STRAY_SITE)
			vec_push(&code->facts, *fact);
		if (fact->kind == FACT_SAFEPOINT || fact->kind == FACT_TRAP) {
			code_add_span(code, from, fact->value);
			from = fact->offset;
		}
	}
	code_add_span(code, from, NO_SITE);
	return code;
}

static bool is_stray(const struct code *code, uint32_t offset)
{
	vec_for_each(fact, &code->facts) {
		if (fact->kind == FACT_STRAY_SITE && fact->value == code_site_at(code, offset))
			return true;
	}
	return false;
}

struct score {
	double samples, stray, stray_differs; // Those with a stray position are not among the samples.
	double guess_wrong, guess_right;
	double wrong, right, marked, kept, kept_unmarked;
};

static void judge(struct score *score, const struct profile_code *entry, const struct profile *profile,
		  const uint32_t *counts)
{
	SCOPED(code) guessed = coarse_copy(entry->code);
	SCOPED(code) inferred = coarse_copy(entry->code);
	inlining_replace_guesses(inferred, entry->machine);
	for (size_t i = 0; i < profile->locations.count; i++) {
		const struct profile_location *location = &profile->locations.items[i];
		if (!counts[i] || location->code != entry - profile->codes.items)
			continue;
		uint32_t offset = location->offset - location->returns, count = counts[i];
		struct chain truth = chain_at(entry->code, offset);
		struct chain guess = chain_at(guessed, offset), shown = chain_at(inferred, offset);
		if (is_stray(entry->code, offset)) {
			score->stray += count;
			score->stray_differs += all_were_there(&shown, &truth) ? 0 : count;
			continue;
		}
		bool was_right = has_right_leaf(&guess, &truth), is_right = has_right_leaf(&shown, &truth);
		score->samples += count;
		score->guess_wrong += all_were_there(&guess, &truth) ? 0 : count;
		score->guess_right += was_right ? count : 0;
		score->wrong += all_were_there(&shown, &truth) ? 0 : count;
		score->right += is_right ? count : 0;
		score->marked += shown.is_marked ? count : 0;
		score->kept += was_right && is_right ? count : 0;
		score->kept_unmarked += was_right && is_right && !shown.is_marked ? count : 0;
	}
}

static void print_score(const struct score *score)
{
	printf("{\"samples\": %.0f, \"stray\": %.0f, \"stray_differs\": %.0f, ", score->samples, score->stray,
	       score->stray_differs);
	printf("\"guess_wrong\": %.3f, \"guess_right\": %.3f, ", score->guess_wrong / score->samples,
	       score->guess_right / score->samples);
	printf("\"wrong\": %.3f, \"right\": %.3f, \"marked\": %.3f, ", score->wrong / score->samples,
	       score->right / score->samples, score->marked / score->samples);
	printf("\"kept\": %.3f, \"kept_unmarked\": %.3f}\n", score->kept / score->guess_right,
	       score->kept_unmarked / score->guess_right);
}

int main(int argc, char **argv)
{
	SCOPED(profile) profile = profile_create();
	profile->guess_inlining = true;
	SCOPED(error) error = argc == 2 ? profile_read(profile, open(argv[1], O_RDONLY), argv[1])
					: error_new(ERROR_USAGE, "usage: inlining RECORDING");
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		return 1;
	}
	AUTO_FREE uint32_t *counts = xcalloc(profile->locations.count, sizeof(*counts));
	samples_for_each(sample, &profile->samples)
		counts[profile_stack_at(profile, sample->stack).location]++;

	struct score score = { 0 };
	vec_for_each(entry, &profile->codes) {
		if (entry->code->facts.count && !entry->code->coarse)
			judge(&score, entry, profile, counts);
	}
	print_score(&score);
	return 0;
}
