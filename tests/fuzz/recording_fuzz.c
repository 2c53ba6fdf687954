/* Each input is a recording, so that what the fuzzer finds can be opened with jitsight itself. */
#include "base/file.h"
#include "export/exporter.h"
#include "fuzz.h"
#include "profile/filter.h"
#include "recording/chunk.h"
#include "view/annotate.h"
#include "view/breakdown.h"
#include "view/call_tree.h"
#include "view/explain.h"
#include "view/info.h"
#include "view/jit.h"
#include "view/markers.h"
#include "view/overview.h"
#include "view/own_tables.h"

enum { FUNCTIONS_ANNOTATED = 3, EVENTS_VIEWED = 6, ROOM_TO_GROW = 64, ONE_IN_RAW = 8 };

DEFINE_SCOPED(chunk_decoder);
DEFINE_SCOPED(chunk_encoder);

static void show_views(const struct profile *profile, FILE *out)
{
	SCOPED(tally) tally = tally_create(profile);
	SCOPED(tier_usage) usage = tier_usage_create(tally);
	SCOPED(source_files) sources = source_files_create(NULL, 0);
	AUTO_FUNCTION_LIST functions = functions_sampled(tally, ORDER_BY_SELF);
	AUTO_PAGE page = { 0 };
	struct json json = { out };
	SCOPED(own_code) own = own_code_create(tally, ORDER_BY_SELF);
	report_heading(usage, own, &page);
	own_report_tables(own, &(struct own_table_options){ .frames = &(struct frame_filter){ 0 } }, &page);
	own_report_json(own, 0, &json);
	breakdown_report(tally, 0, &page);
	breakdown_report_json(tally, 0, &json);
	report_functions(usage, &functions, 0, &page);
	jit_report(usage, 0, &page);
	call_tree_report(tally, &(struct call_tree_options){ .callers = true, .folds_recursion = true },
			 &page);
	for (size_t i = 0; i < limited(functions.count, FUNCTIONS_ANNOTATED); i++) {
		SCOPED(annotation) annotation = annotation_create(tally, functions.items[i]);
		annotate_report(annotation, &(struct annotate_options){ sources }, &page);
		annotate_report_json(annotation, &(struct annotate_options){ sources }, &json);
	}
	page_print(&page, (struct page_device){ true, true }, out);
}

static void show_findings(const struct profile *profile, FILE *out)
{
	SCOPED(findings) findings = findings_create(profile);
	AUTO_PAGE page = { 0 };
	explain_report(profile, findings, &page);
	page_print(&page, (struct page_device){ 0 }, out);
	explain_report_json(profile, findings, &(struct json){ out });
}

static void show_all_events(const struct profile *profile, FILE *out)
{
	AUTO_PAGE page = { 0 };
	struct json json = { out };
	info_print(profile, out);
	info_write_json(profile, out);
	overview_report(profile, &page);
	overview_report_json(profile, &json);
	markers_report(profile, 0, &page);
	markers_report_json(profile, 0, &json);
	page_print(&page, (struct page_device){ 0 }, out);
}

static void export_all(const struct profile *profile, bool all_events, FILE *out)
{
	for (const struct exporter *const *exporter = exporters; *exporter; exporter++) {
		if ((*exporter)->all_events == all_events)
			error_destroy((*exporter)->write(profile, &(struct export_options){ 0 }, out));
	}
}

/* A profile for sums is read in another way, which must come to the same. */
static void check_sums(const struct profile *whole, int fd)
{
	SCOPED(profile) profile = profile_create();
	profile->only_sums = true;
	lseek(fd, 0, SEEK_SET);
	error_destroy(profile_read(profile, fd, "the input"));
	SCOPED(tally) expected = tally_create(whole);
	SCOPED(tally) tally = tally_create(profile);
	if (profile->functions.count != whole->functions.count ||
	    memcmp(tally->functions, expected->functions, whole->functions.count * sizeof(struct cost)) != 0)
		abort();
}

static void show_recording(int fd)
{
	SCOPED(profile) profile = profile_create();
	SCOPED(error) refusal = profile_read(profile, fd, "the input");
	if (refusal)
		return;
	check_sums(profile, fd);

	FILE *out = fopen("/dev/null", "we");
	filter_apply(&(struct filter){ .from_ns = 1, .all_events = true }, profile);
	// The input picks the frames, so that a run takes no longer for there being several ways.
	size_t way = profile->samples.count;
	frame_filter_apply(&(struct frame_filter){ way % (FRAMES_APPLICATION + 1), .by_line = way % 3 == 1 },
			   profile);
	show_all_events(profile, out);
	show_findings(profile, out);
	export_all(profile, true, out);
	AUTO_EVENTS events = events_of(profile);
	for (size_t i = 0; i < MAX(limited(events.count, EVENTS_VIEWED), 1); i++) {
		AUTO_EVENT_VIEW view = event_view_of(profile, events.count ? &events.items[i] : NULL);
		show_views(&view.profile, out);
		export_all(&view.profile, false, out);
	}
	fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FD fd = fuzz_file(data, size);
	show_recording(fd);
	return 0;
}

/* Writes the input anew, with the records of one chunk mutated. @return How many chunks there are. */
static size_t rewrite(const uint8_t *data, size_t size, size_t victim, struct buffer *out)
{
	AUTO_FD fd = fuzz_file(data, size);
	SCOPED(chunk_decoder) decoder = chunk_decoder_create(fd, "");
	SCOPED(chunk_encoder) encoder = chunk_encoder_create();
	for (size_t count = 0;;) {
		enum chunk_item item;
		struct chunk chunk;
		SCOPED(error) err = chunk_next(decoder, &item, &chunk);
		if (err || item == ITEM_END)
			return count;
		if (item == ITEM_HEADER) {
			chunk_put_header(out);
			continue;
		}
		AUTO_BUFFER records = { 0 };
		if (count++ == victim) {
			buffer_put(&records, chunk.records.next, chunk.records.left);
			buffer_grow(&records, ROOM_TO_GROW);
			records.count = LLVMFuzzerMutate(records.items, chunk.records.left, records.count);
			chunk.records = buffer_cursor(&records);
		}
		chunk_put(encoder, &chunk, out);
	}
}

/* A plain mutation would never get past a chunk's checksum. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	AUTO_BUFFER out = { 0 };
	size_t count = seed % ONE_IN_RAW ? rewrite(data, size, SIZE_MAX, &out) : 0;
	if (!count)
		return LLVMFuzzerMutate(data, size, max_size);
	out.count = 0;
	rewrite(data, size, seed / ONE_IN_RAW % count, &out);
	memcpy(data, out.items, MIN(out.count, max_size));
	return MIN(out.count, max_size);
}
