/* Any bytes as V8's log of its collections, which is read twice: at two ends. */
#include <assert.h>

#include "fuzz.h"
#include "runtime/vm/v8/gc_log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char ring[V8_GC_LOG_SIZE] = "";
	memcpy(ring, data, MIN(size, sizeof(ring)));
	struct v8_gc_log log = { 0 };
	for (uint64_t half = 1; half <= 2; half++) {
		struct v8_gc_line lines[V8_GC_LOG_MAX_LINES];
		size_t count = v8_gc_log_read(&log, ring, half * size / 2, lines);
		for (const struct v8_gc_line *line = lines; line < lines + count; line++) {
			assert(*line->collector && strlen(line->collector) < sizeof(line->collector));
			assert(strlen(line->reason) < sizeof(line->reason));
		}
	}
	return 0;
}
