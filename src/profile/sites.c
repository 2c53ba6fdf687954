#include "profile/sites.h"

#include "base/text.h"
#include "profile/path.h"

/* How well a frame serves as a site. */
enum site_rank {
	RANK_MARK,
	RANK_KERNEL,
	RANK_SYSTEM,
	RANK_NATIVE,
	RANK_STANDARD,
	RANK_DEPENDENCY,
	RANK_APPLICATION
};

static bool is_in_system_library(const struct profile_function *function)
{
	static const char *const libraries[] = { "libc.so",  "libc-",	"libpthread", "libstdc++", "libgcc_s",
						 "ld-linux", "ld-musl", "[vdso]",     NULL };
	return text_has_any_prefix(path_base(function->module), libraries);
}

static enum site_rank rank_of(const struct profile_function *function, enum site_scope scope)
{
	if (function->origin == ORIGIN_APPLICATION)
		return scope == SITE_IN_APPLICATION ? RANK_APPLICATION : RANK_DEPENDENCY;
	if (function->origin != ORIGIN_NATIVE)
		return function->origin == ORIGIN_DEPENDENCY ? RANK_DEPENDENCY : RANK_STANDARD;
	if (function->kind == NAME_KERNEL)
		return RANK_KERNEL;
	if (function->kind != NAME_FUNCTION && function->kind != NAME_NO_SYMBOL &&
	    function->kind != NAME_UNNAMED)
		return RANK_MARK;
	return is_in_system_library(function) ? RANK_SYSTEM : RANK_NATIVE;
}

/* The rank of each function, for the caller to free. */
static uint8_t *ranks_of(const struct profile *profile, enum site_scope scope)
{
	uint8_t *ranks = xcalloc(profile->functions.count, sizeof(*ranks));
	for (size_t i = 0; i < profile->functions.count; i++)
		ranks[i] = rank_of(&profile->functions.items[i], scope);
	return ranks;
}

struct packed_table sites_of_stacks(const struct profile *profile, enum site_scope scope)
{
	// Callers come first, so one pass does it.
	AUTO_FREE uint8_t *ranks = ranks_of(profile, scope);
	struct packed_table sites = { 0 };
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		uint32_t caller = profile_stack_at(profile, i).caller;
		const struct profile_location *location = profile_stack_location(profile, i);
		const struct profile_frame *frames = profile_location_frames(profile, location);
		struct profile_frame site = caller == PROFILE_NONE ? frames[0] : site_at(&sites, caller);
		for (uint32_t f = 0; f < location->frame_count; f++) {
			if (ranks[frames[f].function] >= ranks[site.function])
				site = frames[f];
		}
		packed_push(&sites, site.function, site.line);
	}
	return sites;
}

static int largest_first(const void *left, const void *right)
{
	const struct site_sum *a = left, *b = right;
	int by_site = COMPARE(a->site.function, b->site.function) ?: COMPARE(a->site.line, b->site.line);
	return COMPARE(b->value, a->value) ?: by_site ?: COMPARE(a->object, b->object);
}

struct site_sums sites_add_up(const struct profile *profile, const struct measure *measure,
			      enum site_grouping grouping)
{
	AUTO_FREE uint8_t *ranks = ranks_of(profile, SITE_IN_APPLICATION);
	AUTO_PACKED values = measure_by_stack(measure, profile, true);
	AUTO_PACKED sites = sites_of_stacks(profile, SITE_IN_APPLICATION);
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	enum site_rank program_rank = RANK_DEPENDENCY;
	struct site_sums sums = { 0 };
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		uint64_t value = packed_get(&values, stack, 0);
		if (!value)
			continue;
		struct profile_frame site = site_at(&sites, stack);
		program_rank = MAX(program_rank, ranks[site.function]);
		struct site_sum key = {
			{ site.function, grouping == SITES_BY_FUNCTION ? 0 : site.line },
			grouping == SITES_BY_LINE_AND_OBJECT ? stack_object(profile, stack) : PROFILE_NONE,
		};
		uint32_t id = intern(&ids, (uint32_t[]){ key.site.function, key.site.line, key.object },
				     3 * sizeof(uint32_t), NULL);
		if (id >= sums.count)
			vec_push(&sums, key);
		sums.items[id].value += value;
	}
	vec_for_each(sum, &sums)
		sum->is_in_program = ranks[sum->site.function] == program_rank;
	vec_sort(&sums, largest_first);
	return sums;
}

uint64_t sites_drop_idle(const struct measure *measure, struct site_sums *sums)
{
	size_t kept = 0;
	uint64_t dropped = 0;
	vec_for_each(sum, sums) {
		if (sum->is_in_program || measure->kind != STREAM_OFF_CPU)
			sums->items[kept++] = *sum;
		else
			dropped += sum->value;
	}
	if (!kept)
		return 0;
	sums->count = kept;
	return dropped;
}
