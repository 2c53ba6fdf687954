#include "source/perf_data/record_sorter.h"

/* For input that marks no rounds. Beyond it, the older half is taken to be complete. */
enum { MAX_HELD_BYTES = 256 << 20 };

struct held {
	uint64_t time_ns, number;
	struct perf_data_record *record;
};

struct input {
	struct perf_data_reader *reader;
	uint64_t newest_ns;
};

struct record_sorter {
	VEC(struct input) inputs; // Those that have not ended.
	bool has_rounds;
	const struct perf_data_header *header;
	VEC(struct held) held;
	size_t held_bytes;
	bool in_order, ended;
	size_t next, released; // The held records between these two can be given out.
	struct perf_data_record *following; // It is given out after them.
	struct perf_data_record *current;
	uint64_t count, newest_ns, newest_of_last_round_ns, now_ns;
};

struct record_sorter *record_sorter_create(struct perf_data_reader *reader)
{
	struct record_sorter *sorter = NEW(struct record_sorter);
	*sorter = (struct record_sorter){ .header = perf_data_header(reader), .in_order = true };
	for (struct perf_data_reader *file = reader; file;
	     file = perf_data_part(reader, sorter->inputs.count - 1))
		vec_push(&sorter->inputs, (struct input){ file });
	sorter->has_rounds = sorter->inputs.count == 1;
	return sorter;
}

void record_sorter_destroy(struct record_sorter *sorter)
{
	for (size_t i = sorter->next; i < sorter->held.count; i++)
		free(sorter->held.items[i].record);
	vec_free(&sorter->held);
	vec_free(&sorter->inputs);
	free(sorter->following);
	free(sorter->current);
	free(sorter);
}

static bool is_from_kernel(const struct record_sorter *sorter, const struct perf_data_record *record)
{
	return record->header.type < PERF_DATA_FIRST_OWN_TYPE && sorter->header->events.count;
}

/* @return 0 for a record that is not to be ordered. */
static uint64_t time_of(const struct record_sorter *sorter, const struct perf_data_record *record)
{
	if (!is_from_kernel(sorter, record))
		return 0;
	const struct perf_event_attr *attr =
		&sorter->header->events.items[perf_data_event_of(sorter->header, &record->header)].attr;
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return sorter->newest_ns + 1; // Their sequence is all the order that these have.
	uint64_t time_ns = perf_record_time(attr, &record->header);
	return time_ns <= INT64_MAX ? time_ns : 0;
}

static int compare_held(const void *a, const void *b)
{
	const struct held *first = a, *second = b;
	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(first->number, second->number);
}

static void release_until(struct record_sorter *sorter, uint64_t time_ns)
{
	if (!sorter->in_order)
		vec_sort(&sorter->held, compare_held);
	sorter->in_order = true;
	sorter->released = vec_partition_point(&sorter->held, held, held->time_ns <= time_ns);
}

static void hold(struct record_sorter *sorter, struct perf_data_record *record, uint64_t time_ns)
{
	sorter->in_order &= time_ns >= sorter->newest_ns;
	sorter->newest_ns = MAX(sorter->newest_ns, time_ns);
	vec_push(&sorter->held, (struct held){ time_ns, sorter->count++, record });
	sorter->held_bytes += record->size + sizeof(struct held);
	if (sorter->held_bytes > MAX_HELD_BYTES) {
		release_until(sorter, UINT64_MAX);
		sorter->released -= sorter->released / 2;
	}
}

/* The files of a folder are read in step, so that the held records cover about the same time of each. */
static struct perf_data_record *read_record(struct record_sorter *sorter, uint64_t *time_ns_out)
{
	while (sorter->inputs.count) {
		struct input *last = sorter->inputs.items;
		vec_for_each(input, &sorter->inputs)
			last = input->newest_ns < last->newest_ns ? input : last;
		struct perf_data_record *record = perf_data_next(last->reader);
		if (record) {
			*time_ns_out = time_of(sorter, record);
			last->newest_ns = MAX(last->newest_ns, *time_ns_out);
			return record;
		}
		vec_splice(&sorter->inputs, (size_t)(last - sorter->inputs.items), 1, 0);
	}
	return NULL;
}

static void read_one(struct record_sorter *sorter)
{
	if (sorter->next)
		vec_splice(&sorter->held, 0, sorter->next, 0);
	sorter->next = sorter->released = 0;

	uint64_t time_ns = 0;
	struct perf_data_record *record = read_record(sorter, &time_ns);
	if (!record) {
		sorter->ended = true;
		release_until(sorter, UINT64_MAX);
	} else if (time_ns) {
		hold(sorter, record, time_ns);
	} else {
		sorter->following = record;
		if (record->header.type == PERF_DATA_FINISHED_ROUND && sorter->has_rounds) {
			release_until(sorter, sorter->newest_of_last_round_ns);
			sorter->newest_of_last_round_ns = sorter->newest_ns;
		}
	}
}

bool record_sorter_next(struct record_sorter *sorter, struct sorted_record *item_out)
{
	free(TAKE(sorter->current));
	while (sorter->next == sorter->released && !sorter->following) {
		if (sorter->ended)
			return false;
		read_one(sorter);
	}
	if (sorter->next < sorter->released) {
		const struct held *held = &sorter->held.items[sorter->next++];
		sorter->current = held->record;
		sorter->held_bytes -= held->record->size + sizeof(*held);
		sorter->now_ns = MAX(sorter->now_ns, held->time_ns);
	} else {
		sorter->current = TAKE(sorter->following);
	}

	const struct perf_event_header *record = &sorter->current->header;
	*item_out = (struct sorted_record){ sorter->current, sorter->now_ns, .event.kind = EVENT_SAMPLE };
	if (is_from_kernel(sorter, sorter->current)) {
		item_out->source = perf_data_event_of(sorter->header, record);
		item_out->is_event = perf_decode(&sorter->header->events.items[item_out->source].attr, record,
						 &item_out->event, &item_out->origin);
		item_out->event.time_ns = sorter->now_ns;
	}
	return true;
}
