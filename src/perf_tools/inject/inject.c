#include "perf_tools/inject/inject.h"

#include "base/clock.h"
#include "perf_tools/inject/process_code.h"
#include "perf_tools/inject/spool.h"
#include "source/perf_data/build_cache.h"

/* While new code keeps coming, each batch of a pipe waits twice as long, so that ELF files stay few. */
#define FIRST_WAIT_NS NS_PER_S
#define LONGEST_WAIT_NS (60 * NS_PER_S)

#define NO_FILE "//anon"

enum { EXITS_BETWEEN_TENDING = 256 }; // An ended process keeps its files open until then.

struct injector {
	const struct inject_options *options;
	struct inject_totals totals;
	struct replay *replay;
	struct subjects subjects;
	struct packs packs;
	struct spool spool;
	struct perf_data_writer *writer; // NULL until the first batch.
	struct buffer scratch;
	bool caching;
	uint64_t exits;

	uint64_t time_ns; // Of the last record.
	uint64_t batch, batch_began_ns, packed_ns, wait_ns; // The times are ours, and not the recording's.
	VEC(struct perf_data_mapping) mappings; // Of the batch that is going out, by time.
	size_t next_mapping;
};

static void injector_deinit(struct injector *injector)
{
	if (injector->writer)
		perf_data_writer_destroy(injector->writer);
	subjects_deinit(&injector->subjects);
	replay_destroy(injector->replay);
	spool_deinit(&injector->spool);
	packs_deinit(&injector->packs);
	buffer_deinit(&injector->scratch);
	vec_free(&injector->mappings);
}

static void collect_findings(struct injector *injector)
{
	SCOPED(findings) findings = replay_take_findings(injector->replay);
	vec_for_each(finding, &findings->list) {
		if (finding->kind == FINDING_CLAIM)
			subjects_add_claim(&injector->subjects, finding->process, &finding->claim);
	}
}

static void take_sample(struct injector *injector, const struct feed_item *item)
{
	struct spooled entry = { item->time_ns, item->record->size };
	const void *record = &item->record->header;
	struct space *space = tracker_space(injector->replay->tracker, item->event.pid);
	if (space)
		subjects_note_sample(&injector->subjects, space, &item->event);
	if (space && item->event.sample.stack) {
		space_prepare(space, injector->batch);
		if (amend_unwind_sample(space, item, &injector->scratch)) {
			record = injector->scratch.items;
			entry.size = injector->scratch.count;
			injector->totals.unwound_samples++;
		}
	}
	spool_put(&injector->spool, &entry, record);
}

static void take_other(struct injector *injector, const struct feed_item *item)
{
	const struct event *event = &item->event;
	struct spooled entry = { item->time_ns, item->record->size };

	// A mapping of data is no event to the tracker, but it too makes perf forget names.
	bool maps = event->kind == EVENT_MMAP && *event->mmap.path;
	struct address_range part = maps ? subjects_new_part(&injector->subjects, event) : entry.new_part;
	if (maps && part.size != event->mmap.size)
		entry.new_part = part;

	replay_track(injector->replay, item);
	if (item->is_event)
		subjects_note_change(&injector->subjects, event);
	if (maps)
		subjects_note_mapping(&injector->subjects, event, part, item->is_event);
	spool_put(&injector->spool, &entry, &item->record->header);
}

static void publish_pack(struct injector *injector, const struct pack *pack)
{
	const struct inject_options *options = injector->options;
	injector->totals.files++;
	injector->totals.functions += pack->function_count;
	if (options->on_pack)
		options->on_pack(pack);

	injector->scratch.count = 0;
	perf_data_put_build_id(&injector->scratch, pack->path, pack->build_id);
	if (options->piped) {
		perf_data_write(injector->writer, (void *)injector->scratch.items, injector->scratch.count);
	} else {
		struct perf_data_feature *ids = &injector->replay->header->features[PERF_FEATURE_BUILD_IDS];
		ids->present = true;
		buffer_put(&ids->bytes, injector->scratch.items, injector->scratch.count);
	}

	SCOPED(error) err = injector->caching ? build_cache_add(options->input.build_cache, pack->path,
								pack->build_id, sizeof(pack->build_id))
					      : NULL;
	if (err) {
		injector->caching = false;
		replay_warn(injector->replay,
			    "the ELF files must stay where they are, as perf's cache has no copy: %s",
			    err->message);
	}
}

static void add_mapping(struct injector *injector, const struct subject *subject,
			const struct placement *placement)
{
	struct perf_data_mapping mapping = { (uint32_t)subject->pid, placement->time_ns, placement->start,
					     placement->size,	     placement->start,	 NO_FILE };
	if (placement->code) {
		mapping.path = packs_locate(&injector->packs, placement->code, &mapping.file_offset);
		mapping.file_offset += placement->offset;
	}
	mapping.order = injector->mappings.count;
	vec_push(&injector->mappings, mapping);
}

static struct error *plan_subject(struct injector *injector, struct subject *subject)
{
	CLEANUP(placements_deinit) struct placements placements = { 0 };
	plan_advance(subject->plan, MIN(injector->time_ns, subject->end_ns), &placements);
	vec_for_each(placement, &placements) {
		if (placement->in_doubt)
			vec_push(&subject->new_code, code_hold(placement->code));
	}

	size_t file_count = injector->packs.files.count;
	TRY(packs_write(&injector->packs, subject->pid, injector->replay->machine, &subject->new_code));
	if (injector->packs.files.count > file_count)
		publish_pack(injector, vec_last(&injector->packs.files));
	vec_for_each(placement, &placements)
		add_mapping(injector, subject, placement);
	return NULL;
}

static void write_mappings_before(struct injector *injector, uint64_t time_ns)
{
	for (; injector->next_mapping < injector->mappings.count; injector->next_mapping++) {
		const struct perf_data_mapping *mapping = &injector->mappings.items[injector->next_mapping];
		if (mapping->time_ns >= time_ns)
			return;
		injector->scratch.count = 0;
		perf_data_put_mapping(&injector->scratch, injector->replay->header, mapping);
		perf_data_write(injector->writer, (void *)injector->scratch.items, injector->scratch.count);
	}
}

static void write_record(void *context, const struct spooled *entry, struct perf_event_header *record)
{
	// At one time, our mappings follow the input's changes, and go before its samples.
	struct injector *injector = context;
	write_mappings_before(injector, entry->time_ns + (record->type == PERF_RECORD_SAMPLE));
	if (entry->new_part.start && injector->packs.files.count) {
		if (!entry->new_part.size)
			return;
		amend_narrow_mapping(record, entry->new_part);
	}
	perf_data_write(injector->writer, record, entry->size);
}

static int compare_mappings(const void *a, const void *b)
{
	const struct perf_data_mapping *first = a, *second = b;
	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(first->order, second->order);
}

static struct error *check_output(const struct injector *injector, int status)
{
	return status < 0 ? error_from_errno(-status, "cannot write %s", injector->options->output_name)
			  : NULL;
}

static struct error *write_batch(struct injector *injector)
{
	const struct inject_options *options = injector->options;
	if (!injector->writer)
		injector->writer =
			perf_data_writer_create(options->output_fd, options->piped, injector->replay->header);

	injector->mappings.count = injector->next_mapping = 0;
	map_for_each(entry, &injector->subjects.by_number)
		TRY(plan_subject(injector, entry->pointer));
	vec_sort(&injector->mappings, compare_mappings);
	TRY(spool_drain(&injector->spool, write_record, injector));
	write_mappings_before(injector, UINT64_MAX);
	return check_output(injector, perf_data_flush(injector->writer));
}

static void tend(struct injector *injector)
{
	injector->batch++;
	tracker_tend(injector->replay->tracker);
	collect_findings(injector);
}

static struct error *write_batch_if_due(struct injector *injector)
{
	tend(injector);
	uint64_t now_ns = clock_now_ns();
	bool has_new_code = subjects_have_new_code(&injector->subjects);
	if ((has_new_code && now_ns - injector->packed_ns < injector->wait_ns) ||
	    (now_ns - injector->batch_began_ns < LONGEST_WAIT_NS && subjects_lack_names(&injector->subjects)))
		return NULL;

	if (has_new_code) {
		injector->packed_ns = now_ns;
		injector->wait_ns = MIN(2 * injector->wait_ns, LONGEST_WAIT_NS);
	}
	injector->batch_began_ns = now_ns;
	TRY(write_batch(injector));
	subjects_end_batch(&injector->subjects);
	return NULL;
}

static void warn_of_unnamed_processes(struct injector *injector)
{
	map_for_each(entry, &injector->subjects.by_number) {
		const struct subject *subject = entry->pointer;
		if (subject->ran_generated_code && !subject->has_own_code && !subject->may_inherit_code)
			replay_warn(injector->replay,
				    "process %d ran generated code, but no jitdump or perf map names any; "
				    "have it write one, or give their folder with --jit-dir",
				    subject->pid);
	}
}

static struct error *finish(struct injector *injector)
{
	if (!injector->replay->header->events.count)
		return error_new(ERROR_BAD_INPUT,
				 "%s ends before it names an event; see what perf record said",
				 injector->options->input.name);
	replay_finish(injector->replay);
	collect_findings(injector);
	TRY(write_batch(injector));
	warn_of_unnamed_processes(injector);
	collect_findings(injector);
	return check_output(injector, perf_data_finish(injector->writer));
}

struct error *inject_run(const struct inject_options *options, struct inject_totals *totals_out)
{
	struct replay *replay;
	struct replay_options input = options->input;
	input.all_claims = true;
	TRY(replay_open(&input, &replay));

	bool flows = options->piped && replay->header->piped;
	CLEANUP(injector_deinit)
	struct injector injector = {
		.options = options,
		.replay = replay,
		.subjects = { replay->tracker, .await_names = flows },
		.caching = options->cache_files && input.build_cache,
		.batch = 1,
		.batch_began_ns = clock_now_ns(),
		.packed_ns = clock_now_ns(),
		.wait_ns = FIRST_WAIT_NS,
	};
	TRY(packs_init(&injector.packs, options->elf_folder));
	TRY(spool_open(&injector.spool, injector.packs.folder));

	for (struct feed_item item; replay_next(replay, &item);) {
		injector.time_ns = item.time_ns;
		(item.is_event && item.event.kind == EVENT_SAMPLE ? take_sample : take_other)(&injector,
											      &item);
		if (flows && item.record->header.type == PERF_DATA_FINISHED_ROUND)
			TRY(write_batch_if_due(&injector));
		else if (item.record->header.type == PERF_RECORD_EXIT &&
			 ++injector.exits % EXITS_BETWEEN_TENDING == 0)
			tend(&injector);
	}
	TRY(finish(&injector));
	*totals_out = injector.totals;
	return NULL;
}
