/* Plays a perf.data to a tracker, and tells it what the file knows of the run's clocks and files. */
#pragma once

#include "convert/converter.h"
#include "source/perf_data/record_sorter.h"

struct replay_options {
	int fd;
	const char *name; // For messages.
	const char *path; // NULL for standard input.
	const char *build_cache; // May be NULL.
	struct runtime_options runtimes;
	bool all_claims;
	void (*on_warning)(const char *text);
};

struct replay {
	struct past_run past;
	struct replay_options options;
	struct perf_data_reader *reader;
	struct perf_data_header *header;
	struct feed *feed;
	struct tracker *tracker;
	uint16_t machine;
	bool same_kernel; // It was recorded on this host, under the kernel release that runs now.
	struct map build_id_by_path; // From a hash to the entry's offset in its feature.
	size_t build_ids_indexed;
};

struct error *replay_open(const struct replay_options *options, struct replay **replay_out);
void replay_destroy(struct replay *replay);
DEFINE_SCOPED(replay);

/** The next record. The tracker does not see it until replay_track. @return False at the end. */
bool replay_next(struct replay *replay, struct feed_item *item_out);
void replay_track(struct replay *replay, const struct feed_item *item);

/** Adds a warning to the tracker's findings. */
void replay_warn(struct replay *replay, const char *format, ...) PRINTF(2, 3);

/** The tracker's findings, for the caller to destroy. Their warnings go to on_warning too. */
struct findings *replay_take_findings(struct replay *replay);

/** Finishes the tracker, and warns of any damage. */
void replay_finish(struct replay *replay);
