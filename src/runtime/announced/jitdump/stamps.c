#include "runtime/announced/jitdump/stamps.h"

#include "arch/ticks.h"
#include "base/clock.h"

#define SLACK_NS NS_PER_S
#define CONVERSION_ERROR_NS (5 * NS_PER_US)
#define CALIBRATION_NS (2 * NS_PER_MS)

/* A past run lies far from the two readings, so the rate must be better, and its error grows with the
 * distance. */
#define PAST_CALIBRATION_NS (50 * NS_PER_MS)
enum { PAST_NS_PER_ERROR_NS = 500 * 1000 };

/* The tightest of a few tries, since an interruption between the two reads would skew the rate. */
static struct clock_pair read_pair(void)
{
	struct clock_pair best = { 0 };
	uint64_t best_gap = UINT64_MAX;
	for (int i = 0; i < 3; i++) {
		uint64_t before = ticks_now(), time_ns = clock_now_ns(), gap = ticks_now() - before;
		if (gap < best_gap) {
			best = (struct clock_pair){ before + gap / 2, time_ns };
			best_gap = gap;
		}
	}
	return best;
}

struct stamps stamps_begin(const struct target *target, bool declared_ticks)
{
	struct stamps stamps = { .clock = declared_ticks ? STAMPS_TICKS : STAMPS_MONOTONIC,
				 .first = read_pair(),
				 .past = target->process->past };
	stamps.ahead_ns = target->process->time_offsets.monotonic_ns -
			  (stamps.past ? 0 : time_offsets_own().monotonic_ns);
	stamps_refresh(&stamps, target);
	return stamps;
}

void stamps_refresh(struct stamps *stamps, const struct target *target)
{
	stamps->now_ns = clock_now_ns();
	stamps->wall_offset_ns = clock_wall_ns() - stamps->now_ns;
	stamps->began_ns = time_before(target->process->began_wall_ns, stamps->wall_offset_ns + SLACK_NS);
	stamps->latest = (struct clock_pair){ 0 };
}

static uint64_t ticks_to_ns(struct stamps *stamps, uint64_t ticks)
{
	uint64_t span_ns = stamps->past ? PAST_CALIBRATION_NS : CALIBRATION_NS;
	while (stamps->latest.time_ns < stamps->first.time_ns + span_ns)
		stamps->latest = read_pair();
	double ns_per_tick = (double)(stamps->latest.time_ns - stamps->first.time_ns) /
			     (double)(stamps->latest.ticks - stamps->first.ticks);
	double ago_ns = (double)(int64_t)(stamps->latest.ticks - ticks) * ns_per_tick;
	return ago_ns > 0 && ago_ns < (double)stamps->latest.time_ns
		       ? stamps->latest.time_ns - (uint64_t)ago_ns
		       : 0;
}

static bool fits(struct stamps *stamps, enum stamp_clock clock, uint64_t stamp, uint64_t *time_ns_out)
{
	uint64_t time_ns = clock == STAMPS_MONOTONIC ? stamp - stamps->ahead_ns
			   : clock == STAMPS_TICKS   ? ticks_to_ns(stamps, stamp)
			   : clock == STAMPS_WALL_NS ? stamp - stamps->wall_offset_ns
			   : clock == STAMPS_WALL_US ? stamp * NS_PER_US - stamps->wall_offset_ns
						     : 0;
	*time_ns_out = time_ns;
	return stamp && time_ns > stamps->began_ns && time_ns <= stamps->now_ns + CONVERSION_ERROR_NS;
}

static void find_clock(struct stamps *stamps, struct target *target, uint64_t stamp, uint64_t *time_ns_out)
{
	static const char *const names[] = { "CLOCK_MONOTONIC", "the CPU's counter", "the wall clock",
					     "the wall clock" };

	for (stamps->clock = 0; stamps->clock < STAMPS_UNUSABLE; stamps->clock++) {
		if (fits(stamps, stamps->clock, stamp, time_ns_out)) {
			target_note(target, NOTE_INFO,
				    "a jitdump's stamps are on %s, though its header says otherwise; they "
				    "were corrected",
				    names[stamps->clock]);
			return;
		}
	}
}

/* The present clocks say nothing about a run from another boot; only what it kept of its own does. */
static bool convert_past(const struct stamps *stamps, struct target *target, uint64_t stamp,
			 uint64_t *time_ns_out)
{
	const struct past_run *past = stamps->past;
	bool ticks = stamps->clock == STAMPS_TICKS;
	*time_ns_out = ticks ? tick_scale_apply(&past->ticks, stamp) : stamp - stamps->ahead_ns;
	if (ticks ? past->ticks.multiplier != 0 : past->monotonic)
		return true;
	target_note(target, NOTE_WARNING, "%s, so code at a reused address is [ambiguous]; %s",
		    ticks ? "a jitdump is stamped with the CPU's counter, which the recording cannot convert"
			  : "perf recorded without -k mono, on another clock than its jitdump's",
		    ticks ? "stamp it with CLOCK_MONOTONIC, and use `perf record -k mono`"
			  : "use `perf record -k mono`");
	return false;
}

static uint64_t conversion_error(const struct stamps *stamps, uint64_t time_ns)
{
	if (stamps->clock == STAMPS_MONOTONIC)
		return 0;
	return CONVERSION_ERROR_NS +
	       (stamps->past ? time_before(stamps->now_ns, time_ns) / PAST_NS_PER_ERROR_NS : 0);
}

bool stamps_convert(struct stamps *stamps, struct target *target, uint64_t stamp, uint64_t *time_ns_out,
		    uint64_t *error_ns_out)
{
	*error_ns_out = 0;
	if (stamp && stamps->past && (!stamps->past->same_boot || stamps->past->ticks.multiplier))
		return convert_past(stamps, target, stamp, time_ns_out);

	enum stamp_clock known = stamps->clock;
	*time_ns_out = stamp;
	if (!stamp)
		stamps->clock = STAMPS_UNUSABLE;
	else if (!fits(stamps, known, stamp, time_ns_out))
		find_clock(stamps, target, stamp, time_ns_out);

	if (stamps->clock == STAMPS_UNUSABLE) {
		stamps->clock = known;
		target_count(target, "jitdump_bad_stamps", 1);
		target_note(target, NOTE_WARNING,
			    "a jitdump has stamps that fit no clock, so its records date from when they were "
			    "seen; have its producer use CLOCK_MONOTONIC");
		return false;
	}
	if (*time_ns_out + CONVERSION_ERROR_NS < stamps->last_time_ns) {
		target_count(target, "jitdump_out_of_order", 1);
		target_note(
			target, NOTE_INFO,
			"a jitdump's records are out of order; they were put in the order of their stamps");
	}
	stamps->last_time_ns = *time_ns_out;
	*error_ns_out = conversion_error(stamps, *time_ns_out);
	return true;
}
