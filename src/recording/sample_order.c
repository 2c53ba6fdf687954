#include "recording/sample_order.h"

static int by_time(const void *a, const void *b)
{
	const struct stored_sample *x = a, *y = b;
	return COMPARE(x->time_ns, y->time_ns) ?: COMPARE(x->thread, y->thread);
}

void stored_samples_append(struct packed_table *table, struct stored_sample *samples, size_t count)
{
	size_t sorted = 1;
	while (sorted < count && by_time(&samples[sorted - 1], &samples[sorted]) <= 0)
		sorted++;
	if (sorted < count)
		qsort(samples, count, sizeof(*samples), by_time);
	for (size_t i = 0; i < count; i++)
		stored_samples_push(table, &samples[i]);
}

/* Rows that are in order and not yet merged. */
struct sorted_rows {
	struct stored_sample first;
	size_t next, end;
};

/* A binary heap, with the earliest sample on top. */
struct merge_heap {
	struct sorted_rows *items;
	size_t count, capacity;
};

static bool comes_before(const struct sorted_rows *a, const struct sorted_rows *b)
{
	return (by_time(&a->first, &b->first) ?: COMPARE(a->next, b->next)) < 0;
}

static void sift_down(struct merge_heap *heap, size_t at)
{
	struct sorted_rows *items = heap->items;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && comes_before(&items[child + 1], &items[child]);
		if (comes_before(&items[at], &items[child]))
			return;
		struct sorted_rows later = items[at];
		items[at] = items[child];
		items[child] = later;
	}
}

static struct merge_heap find_sorted_rows(const struct packed_table *table)
{
	struct merge_heap heap = { 0 };
	struct stored_sample last = { 0 };
	for (size_t i = 0; i < table->count; i++) {
		struct stored_sample sample = stored_sample_at(table, i);
		if (!i || by_time(&last, &sample) > 0)
			vec_push(&heap, (struct sorted_rows){ stored_sample_at(table, i), i });
		vec_last(&heap)->end = i + 1;
		last = sample;
	}
	for (size_t i = heap.count / 2; i-- > 0;)
		sift_down(&heap, i);
	return heap;
}

void stored_samples_sort(struct packed_table *table)
{
	AUTO_FREE struct merge_heap heap = find_sorted_rows(table);
	if (heap.count < 2)
		return;
	struct packed_table merged = { 0 };
	AUTO_FREE uint16_t *taken = xcalloc(table->count / PACKED_BLOCK_ROWS + 1, sizeof(*taken));
	for (struct sorted_rows *top = heap.items; heap.count; sift_down(&heap, 0)) {
		stored_samples_push(&merged, &top->first);
		if (++taken[top->next / PACKED_BLOCK_ROWS] == PACKED_BLOCK_ROWS)
			packed_forget_block(table, top->next);
		if (++top->next < top->end)
			top->first = stored_sample_at(table, top->next);
		else
			*top = heap.items[--heap.count];
	}
	packed_deinit(table);
	*table = merged;
}
