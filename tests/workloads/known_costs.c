/*
 * Three functions that take about 30%, 20% and 50% of the CPU time, the last through an inlined one.
 * Usage: known_costs ROUNDS [FACTOR]. FACTOR multiplies the time of sort_items; 0 rounds is for ever.
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

enum { STEPS = 50000 };

static volatile uint64_t sink;

#define GRIND(state, count) \
	for (long step = 0; step < (count); step++) { \
		(state) = ((state) ^ (state) >> 7) * 0x9e3779b97f4a7c15; \
	}

static inline __attribute__((always_inline)) uint64_t mix_bits(uint64_t state, long count)
{
	GRIND(state, count); // in mix_bits
	return state;
}

NOINLINE static void parse_text(long count)
{
	uint64_t state = sink + 1;
	GRIND(state, count); // in parse_text
	sink = state;
}

NOINLINE static void sort_items(long count)
{
	uint64_t state = sink + 2;
	GRIND(state, count);
	sink = state;
}

NOINLINE static void hash_keys(long count)
{
	sink = mix_bits(sink + 3, count);
}

NOINLINE static void one_round(clock_t unit, long factor, long steps)
{
	for (clock_t end = clock() + 3 * unit; clock() < end;)
		parse_text(steps);
	for (clock_t end = clock() + 2 * unit * factor; clock() < end;)
		sort_items(steps);
	for (clock_t end = clock() + 5 * unit; clock() < end;)
		hash_keys(steps);

	// A little work of its own, so that samples stop here too.
	uint64_t state = sink;
	GRIND(state, 4 * steps);
	sink = state;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	long factor = argc > 2 ? strtol(argv[2], NULL, 10) : 1;

	// Rounds of uneven length cannot keep step with a sampler.
	for (long round = 0; !rounds || round < rounds; round++)
		one_round(CLOCKS_PER_SEC / 1000 + round * 37 % 200, factor, STEPS + round % 2);
	return 0;
}
