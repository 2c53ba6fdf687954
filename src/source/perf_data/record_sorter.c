#include "source/perf_data/record_sorter.h"

/* For input that marks no rounds. Beyond it, the older half is taken to be complete. */
enum { MAX_HELD_BYTES = 256 << 20 };

struct held {
	uint64_t time_ns, number;
	struct perf_data_record *record;
};

struct feed {
	struct perf_data_reader *reader;
	const struct perf_data_header *header;
	VEC(struct held) held;
	size_t held_bytes;
	bool in_order, ended;
	size_t next, released; // The held records between these two can be given out.
	struct perf_data_record *following; // It is given out after them.
	struct perf_data_record *current;
	uint64_t count, newest_ns, newest_of_last_round_ns, now_ns;
};

struct feed *feed_create(struct perf_data_reader *reader)
{
	struct feed *feed = NEW(struct feed);
	*feed = (struct feed){ reader, perf_data_header(reader), .in_order = true };
	return feed;
}

void feed_destroy(struct feed *feed)
{
	for (size_t i = feed->next; i < feed->held.count; i++)
		free(feed->held.items[i].record);
	vec_free(&feed->held);
	free(feed->following);
	free(feed->current);
	free(feed);
}

static bool is_from_kernel(const struct feed *feed, const struct perf_data_record *record)
{
	return record->header.type < PERF_DATA_FIRST_OWN_TYPE && feed->header->events.count;
}

/* @return 0 for a record that is not to be ordered. */
static uint64_t time_of(const struct feed *feed, const struct perf_data_record *record)
{
	if (!is_from_kernel(feed, record))
		return 0;
	const struct perf_event_attr *attr =
		&feed->header->events.items[perf_data_event_of(feed->header, &record->header)].attr;
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		return feed->newest_ns + 1; // Their sequence is all the order that these have.
	uint64_t time_ns = perf_record_time(attr, &record->header);
	return time_ns <= INT64_MAX ? time_ns : 0;
}

static int compare_held(const void *a, const void *b)
{
	const struct held *first = a, *second = b;
	return COMPARE(first->time_ns, second->time_ns) ?: COMPARE(first->number, second->number);
}

static void release_until(struct feed *feed, uint64_t time_ns)
{
	if (!feed->in_order)
		vec_sort(&feed->held, compare_held);
	feed->in_order = true;
	feed->released = vec_partition_point(&feed->held, held, held->time_ns <= time_ns);
}

static void hold(struct feed *feed, struct perf_data_record *record, uint64_t time_ns)
{
	feed->in_order &= time_ns >= feed->newest_ns;
	feed->newest_ns = MAX(feed->newest_ns, time_ns);
	vec_push(&feed->held, (struct held){ time_ns, feed->count++, record });
	feed->held_bytes += record->size + sizeof(struct held);
	if (feed->held_bytes > MAX_HELD_BYTES) {
		release_until(feed, UINT64_MAX);
		feed->released -= feed->released / 2;
	}
}

static void read_one(struct feed *feed)
{
	if (feed->next)
		vec_splice(&feed->held, 0, feed->next, 0);
	feed->next = feed->released = 0;

	struct perf_data_record *record = perf_data_next(feed->reader);
	uint64_t time_ns = record ? time_of(feed, record) : 0;
	if (!record) {
		feed->ended = true;
		release_until(feed, UINT64_MAX);
	} else if (time_ns) {
		hold(feed, record, time_ns);
	} else {
		feed->following = record;
		if (record->header.type == PERF_DATA_FINISHED_ROUND) {
			release_until(feed, feed->newest_of_last_round_ns);
			feed->newest_of_last_round_ns = feed->newest_ns;
		}
	}
}

bool feed_next(struct feed *feed, struct feed_item *item_out)
{
	free(TAKE(feed->current));
	while (feed->next == feed->released && !feed->following) {
		if (feed->ended)
			return false;
		read_one(feed);
	}
	if (feed->next < feed->released) {
		const struct held *held = &feed->held.items[feed->next++];
		feed->current = held->record;
		feed->held_bytes -= held->record->size + sizeof(*held);
		feed->now_ns = MAX(feed->now_ns, held->time_ns);
	} else {
		feed->current = TAKE(feed->following);
	}

	const struct perf_event_header *record = &feed->current->header;
	item_out->record = feed->current;
	item_out->time_ns = feed->now_ns;
	item_out->is_event = false;
	item_out->event.kind = EVENT_SAMPLE;
	if (is_from_kernel(feed, feed->current)) {
		item_out->source = perf_data_event_of(feed->header, record);
		item_out->is_event = perf_decode(&feed->header->events.items[item_out->source].attr, record,
						 &item_out->event, &item_out->origin);
		item_out->event.time_ns = feed->now_ns;
	}
	return true;
}
