/* Any bytes as the raw data of a compact sample, whose blocks are then read as Python's frames in each form.
 */
#include "fuzz.h"
#include "runtime/vm/python/compact.h"
#include "source/event_batch.h"
#include "source/perf/decode.h"

static void read_frames(const struct event *event, int cframe, int entry_owner)
{
	struct python_vm vm = { memory_from_source(NULL), .layout = { .thread_base_frame = PYTHON_NO_FIELD,
								      .thread_cframe = cframe,
								      .cframe_previous = 8,
								      .frame_code = 8,
								      .frame_instruction = 16,
								      .frame_owner = 24,
								      .entry_owner = entry_owner,
								      .size_of_frame = PYTHON_NO_FIELD } };
	struct capture_plan plan = { &(struct capture_plans){ 0 } };
	struct python_compact compact;
	python_compact_init(&compact, &plan);
	python_compact_read(&compact, &vm, event);
	python_compact_deinit(&compact);
	memory_destroy(vm.memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_BUFFER record = { 0 };
	uint32_t raw_size = (uint32_t)MIN(size, COMPACT_SAMPLE_SIZE);
	struct perf_event_header header = {
		PERF_RECORD_SAMPLE, .size = (uint16_t)(sizeof(header) + sizeof(raw_size) + raw_size)
	};
	buffer_put(&record, &header, sizeof(header));
	buffer_put(&record, &raw_size, sizeof(raw_size));
	buffer_put(&record, data, raw_size);

	struct event event;
	if (!perf_decode_compact(&(struct perf_event_attr){ .freq = true }, (const void *)record.items,
				 &event, &(struct perf_origin){ 0 }))
		return 0;
	SCOPED(event_batch) batch = NEW(struct event_batch);
	event_batch_add(batch, &event);
	if (event.sample.block_count) {
		read_frames(&batch->events.items[0].event, PYTHON_NO_FIELD, 3);
		read_frames(&batch->events.items[0].event, 0, 3);
		read_frames(&batch->events.items[0].event, 0, PYTHON_NO_FIELD);
	}
	return 0;
}
