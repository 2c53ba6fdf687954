#include "profile/time_range.h"

#include "base/clock.h"

/* These two are since the epoch. */
static struct time_range recorded_wall_time(const struct profile *profile)
{
	struct time_range all = { UINT64_MAX, 0 };
	vec_for_each(run, &profile->runs) {
		all.from_ns = MIN(all.from_ns, run->wall_ns);
		all.to_ns = MAX(all.to_ns, run->wall_ns + (run->end_ns - run->start_ns));
	}
	return all;
}

static struct time_range wanted_wall_time(const struct filter *filter, const struct profile *profile)
{
	struct time_range all = recorded_wall_time(profile), wanted = { 0, UINT64_MAX };
	if (filter->from_clock.is_set)
		wanted.from_ns = clock_time_near(&filter->from_clock, all.from_ns, all.to_ns);
	if (filter->to_clock.is_set)
		wanted.to_ns =
			clock_time_near(&filter->to_clock, MAX(all.from_ns, wanted.from_ns), all.to_ns);
	return wanted;
}

struct time_range *time_ranges_of(const struct filter *filter, const struct profile *profile)
{
	struct time_range wall = wanted_wall_time(filter, profile);
	struct time_range *ranges = xcalloc(profile->runs.count, sizeof(*ranges));
	for (size_t i = 0; i < profile->runs.count; i++) {
		const struct profile_run *run = &profile->runs.items[i];
		ranges[i] = (struct time_range){ filter->from_ns, filter->to_ns ?: UINT64_MAX };
		if (wall.from_ns > run->wall_ns)
			ranges[i].from_ns =
				MAX(ranges[i].from_ns, run->start_ns + (wall.from_ns - run->wall_ns));
		if (filter->to_clock.is_set)
			ranges[i].to_ns =
				MIN(ranges[i].to_ns, run->start_ns + time_before(wall.to_ns, run->wall_ns));
	}
	return ranges;
}

struct time_range time_ranges_span(const struct time_range *ranges, const struct profile *profile)
{
	struct time_range span = { UINT64_MAX, 0 };
	for (size_t i = 0; i < profile->runs.count; i++) {
		uint64_t from_ns = MAX(ranges[i].from_ns, profile->runs.items[i].start_ns);
		uint64_t to_ns = MIN(ranges[i].to_ns, profile->runs.items[i].end_ns);
		if (from_ns < to_ns)
			span = (struct time_range){ MIN(span.from_ns, from_ns), MAX(span.to_ns, to_ns) };
	}
	return span.to_ns ? span : (struct time_range){ profile->duration_ns, profile->duration_ns };
}

struct error *time_ranges_check(const struct filter *filter, const struct profile *profile)
{
	if (!profile->runs.count || (!filter->from_clock.is_set && !filter->to_clock.is_set))
		return NULL;
	struct time_range all = recorded_wall_time(profile), wanted = wanted_wall_time(filter, profile);
	if (!all.from_ns)
		return error_new(ERROR_NOT_FOUND,
				 "the recording does not say at what time of day it was made; count "
				 "--from and --to from its start, as in 1.5s");
	if (wanted.to_ns <= wanted.from_ns)
		return error_new(ERROR_USAGE, "--to must be later than --from");
	if (wanted.from_ns > all.to_ns || wanted.to_ns <= all.from_ns)
		return error_new(
			ERROR_NOT_FOUND,
			"nothing was recorded at that time, only from %s to %s; a time is in your own zone "
			"unless it ends in one, such as Z or +01:00",
			clock_time_format(all.from_ns).text, clock_time_format(all.to_ns).text);
	return NULL;
}
