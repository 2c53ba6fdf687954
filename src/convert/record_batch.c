#include "convert/record_batch.h"

void record_batch_add(struct record_batch *records, const struct batch_record *record)
{
	vec_push(&records->list, *record);
	vec_last(&records->list)->labels = labels_copy(&record->labels);
	if (record->text)
		vec_last(&records->list)->text = xstrdup(record->text);
	if (record->kind == BATCH_PROCESS && record->task.container)
		vec_last(&records->list)->task.container = xstrdup(record->task.container);
	if (record->kind == BATCH_CLAIM && record->claim.code)
		code_hold(record->claim.code);
	if (record->kind == BATCH_CALL)
		code_hold(record->call.caller);
	if (record->kind == BATCH_CALL && record->call.image)
		image_hold(record->call.image);
}

size_t record_batch_size(const struct record_batch *records)
{
	return records->list.count * sizeof(struct batch_record) +
	       records->frames.count * sizeof(struct frame);
}

void record_batch_destroy(struct record_batch *records)
{
	vec_for_each(record, &records->list) {
		free(record->text);
		labels_free_copies(&record->labels);
		if (record->kind == BATCH_PROCESS)
			free(record->task.container);
		if (record->kind == BATCH_MARKER)
			frames_deinit(&record->marker.frames);
		if (record->kind == BATCH_CLAIM)
			code_drop(record->claim.code);
		if (record->kind == BATCH_CALL) {
			code_drop(record->call.caller);
			image_drop(record->call.image);
		}
	}
	vec_free(&records->list);
	frames_deinit(&records->frames);
	free(records);
}
