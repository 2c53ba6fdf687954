#include "runtime/vm/v8/deopt_exits.h"

#include "runtime/vm/v8/position_table.h"

/* The commonest entries are one byte: a step of the pc above a tag. The others have a mode there. */
enum { TAG_BITS = 2, TAG_MASK = 3, TAG_LONG = 3, SHORT_STEP_BITS = 6 };

/* The modes that have data, relative to that of a reason. It has a byte, and the others have four. */
enum {
	MODE_FIRST_WITH_DATA = -4,
	MODE_SCRIPT_OFFSET = -2,
	MODE_INLINING = -1,
	MODE_REASON = 0,
	MODE_LAST_WITH_DATA = 2,
};

/* Relocations are written from the end of their array towards its start. */
static struct cursor read_relocations(const struct v8_heap *heap, uint64_t object, struct buffer *buffer)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t array = layout->stream_relocations
				 ? v8_field(heap, v8_field(heap, object, layout->code_stream),
					    layout->stream_relocations)
				 : v8_field(heap, object, layout->code_relocations);
	struct cursor cursor = v8_read_bytes(heap, array, buffer);
	uint8_t *bytes = (uint8_t *)cursor.next;
	for (size_t low = 0, high = cursor.left; low + 1 < high; low++, high--) {
		uint8_t byte = bytes[low];
		bytes[low] = bytes[high - 1];
		bytes[high - 1] = byte;
	}
	return cursor;
}

bool v8_deopt_exit_at(const struct v8_heap *heap, uint64_t object, uint32_t end,
		      struct v8_deopt_exit *exit_out)
{
	AUTO_BUFFER buffer = { 0 };
	struct cursor entries = read_relocations(heap, object, &buffer);
	int32_t script_offset = -1, inlining = -1;
	uint32_t wanted = end - heap->layout.reloc_exit_lead;
	for (uint64_t at = 0; entries.left && !entries.overrun && at <= wanted;) {
		uint8_t first = cursor_u8(&entries);
		if ((first & TAG_MASK) != TAG_LONG) {
			at += first >> TAG_BITS;
			continue;
		}
		if (first >> TAG_BITS == heap->layout.reloc_long_step) {
			at += cursor_varint(&entries) << SHORT_STEP_BITS;
			continue;
		}

		at += cursor_u8(&entries);
		int mode = (first >> TAG_BITS) - heap->layout.reloc_deopt_reason;
		if (mode < MODE_FIRST_WITH_DATA || mode > MODE_LAST_WITH_DATA)
			continue;
		uint32_t data = mode == MODE_REASON ? cursor_u8(&entries) : cursor_u32(&entries);
		if (mode == MODE_SCRIPT_OFFSET) {
			script_offset = (int32_t)data;
		} else if (mode == MODE_INLINING) {
			inlining = (int32_t)data;
		} else if (mode == MODE_REASON && at == wanted && !entries.overrun) {
			*exit_out = (struct v8_deopt_exit){ (uint8_t)data,
							    position_of_source(script_offset, inlining) };
			return true;
		}
	}
	return false;
}
