#include "runtime/vm/v8/gc_log.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_MS 1e12

/* Reads the milliseconds at @p text, which @p follower must follow. @return What comes then, or NULL. */
static const char *parse_ms(const char *text, const char *follower, uint64_t *ns_out)
{
	char *end;
	double ms = strtod(text, &end);
	if (end == text || !(ms >= 0 && ms < MAX_MS))
		return NULL;
	*ns_out = (uint64_t)(ms * NS_PER_MS + 0.5);
	return text_after(end, follower);
}

/* Its name ends at the size of the heap, or at a remark such as "(reduce)". */
static bool parse_collector(const char *text, struct v8_gc_line *line)
{
	text = text_after(text, "Incremental ") ?: text;
	size_t length = strcspn(text, "0123456789(");
	if (length < 2 || length > sizeof(line->collector))
		return false;
	memcpy(line->collector, text, length - 1);
	line->is_full = text_after(text, "Mark-");
	return true;
}

static bool parse_duration(const char *text, struct v8_gc_line *line)
{
	const char *slash = strstr(text, " / ");
	const char *comma = slash ? memrchr(text, ',', (size_t)(slash - text)) : NULL;
	return comma && parse_ms(comma + 1, " / ", &line->duration_ns);
}

static void parse_reason(const char *text, struct v8_gc_line *line)
{
	const char *last_figure = strstr(text, "current mu");
	const char *start = last_figure ? strstr(last_figure, ") ") : NULL;
	const char *end = start ? strchr(start += 2, ';') : NULL;
	if (end && (size_t)(end - start) < sizeof(line->reason))
		memcpy(line->reason, start, (size_t)(end - start));
}

/* "PID:ISOLATE] 17 ms: Scavenge 4.0 (5.5) -> 3.0 (5.5) MB, 0.05 / 0.00 ms (... current mu = 1.0) task; " */
static bool parse_line(const char *text, struct v8_gc_line *line)
{
	*line = (struct v8_gc_line){ 0 };
	const char *bracket = strchr(text, ']');
	const char *rest = bracket ? parse_ms(bracket + 1, " ms: ", &line->uptime_ns) : NULL;
	if (!rest || !parse_collector(rest, line) || !parse_duration(rest, line))
		return false;
	parse_reason(rest, line);
	return true;
}

size_t v8_gc_log_read(struct v8_gc_log *log, const char ring[V8_GC_LOG_SIZE], uint64_t end,
		      struct v8_gc_line lines_out[V8_GC_LOG_MAX_LINES])
{
	end %= V8_GC_LOG_SIZE;
	char text[V8_GC_LOG_SIZE + 1] = "";
	for (size_t i = 0; i < V8_GC_LOG_SIZE; i++)
		text[i] = ring[(end + i) % V8_GC_LOG_SIZE] ?: ' ';

	// If V8 has gone round the ring, what lies before this is new too, and its time tells so.
	const char *written = text + V8_GC_LOG_SIZE - (end - log->end) % V8_GC_LOG_SIZE;
	uint64_t known_ns = log->uptime_ns;
	log->end = end;

	// A line that was cut has no newline.
	size_t count = 0;
	char *rest = text;
	strsep(&rest, "[");
	for (const char *start; count < V8_GC_LOG_MAX_LINES && (start = strsep(&rest, "["));) {
		struct v8_gc_line *line = &lines_out[count];
		if (parse_line(start, line) && (start > written || line->uptime_ns > known_ns)) {
			log->uptime_ns = line->uptime_ns;
			count++;
		}
	}
	return count;
}
