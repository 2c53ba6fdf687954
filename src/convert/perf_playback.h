/* Plays a perf.data to a converter, and tells it what the file knows of the run's clocks and files. */
#pragma once

#include "convert/converter.h"
#include "source/perf_data/record_sorter.h"

struct perf_playback_options {
	int fd;
	const char *name; // For messages.
	const char *path; // NULL for standard input.
	const char *build_cache; // May be NULL.
	struct runtime_options runtimes;
	bool all_claims;
	void (*on_warning)(const char *text);
};

struct perf_playback {
	struct past_run past;
	struct perf_playback_options options;
	struct perf_data_reader *reader;
	struct perf_data_header *header;
	struct record_sorter *sorter;
	struct converter *converter;
	uint16_t machine;
	bool same_kernel; // It was recorded on this host, under the kernel release that runs now.
	struct map build_id_by_path; // From a hash to the entry's offset in its feature.
	size_t build_ids_indexed;
};

struct error *perf_playback_open(const struct perf_playback_options *options,
				 struct perf_playback **playback_out);
void perf_playback_destroy(struct perf_playback *playback);
DEFINE_SCOPED(perf_playback);

/** The next record. The converter does not see it until perf_playback_convert. @return False at the end. */
bool perf_playback_next(struct perf_playback *playback, struct sorted_record *item_out);
void perf_playback_convert(struct perf_playback *playback, const struct sorted_record *item);

/** Adds a warning to the converter's records. */
void perf_playback_warn(struct perf_playback *playback, const char *format, ...) PRINTF(2, 3);

/** The converter's records, for the caller to destroy. Their warnings go to on_warning too. */
struct record_batch *perf_playback_take_records(struct perf_playback *playback);

/** Finishes the converter, and warns of any damage. */
void perf_playback_finish(struct perf_playback *playback);
