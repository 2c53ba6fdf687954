#include "runtime/launch/pypy/trace_log.h"

#include "base/hash.h"
#include "base/text.h"

enum { MAX_REMEMBERED = 1 << 21 };

void trace_log_deinit(struct trace_log *log)
{
	vec_for_each(position, &log->positions)
		function_drop(position->function);
	vec_free(&log->positions);
	map_deinit(&log->position_by_hash);
	map_deinit(&log->position_by_guard);
	vec_free(&log->spans);
	*log = (struct trace_log){ 0 };
}

static uint32_t caller_of(const struct trace_log *log, uint32_t position)
{
	return log->positions.items[position].caller;
}

/* The current position, cut to its outermost @p depth functions. */
static uint32_t position_at_depth(const struct trace_log *log, uint64_t depth)
{
	uint64_t own_depth = 0;
	for (uint32_t at = log->position; at != NO_SITE; at = caller_of(log, at))
		own_depth++;
	uint32_t at = log->position;
	for (; own_depth > depth; own_depth--)
		at = caller_of(log, at);
	return at;
}

/* 1, 1, 'name;/path/file.py:FIRST_LINE-LINE~#12 LOAD_FAST') */
static void on_merge_point(struct trace_log *log, char *text)
{
	uint64_t depth = strtoull(text, NULL, 10);
	uint32_t caller = log->position = position_at_depth(log, MIN(depth, CODE_MAX_INLINE_DEPTH - 1));
	char *name = strchr(text, '\''), *file = name ? strchr(name, ';') : NULL;
	char *end = file ? strstr(file, "~#") : NULL;
	char *lines = end ? memrchr(file, ':', (size_t)(end - file)) : NULL;
	if (!lines || log->positions.count >= MAX_REMEMBERED)
		return; // PyPy also compiles what is not Python, such as regular expressions.

	struct map_entry *entry =
		map_insert(&log->position_by_hash, hash_bytes(name, (size_t)(end - name), caller));
	if (!entry->value) {
		*file = *lines = '\0';
		uint32_t first_line = (uint32_t)strtoul(lines + 1, &end, 10);
		vec_push(&log->positions,
			 (struct code_site){ function_create(name + 1, file + 1, first_line, NULL),
					     (uint32_t)strtoul(end + 1, NULL, 10), caller });
		entry->value = log->positions.count;
	}
	log->position = (uint32_t)entry->value - 1;
}

/* 384: guard_value(i5, 4, descr=<Guard0x7fc1df1c0e60>) [p0, p2] */
static void on_operation(struct trace_log *log, const char *text)
{
	if (!log->spans.count || vec_last(&log->spans)->site != log->position)
		vec_push(&log->spans, (struct code_span){ (uint32_t)strtoul(text, NULL, 10), log->position });
	const char *guard = strstr(text, "descr=<Guard");
	if (guard && log->position_by_guard.count < MAX_REMEMBERED)
		map_insert(&log->position_by_guard, strtoull(strchr(guard, '0') ?: "", NULL, 16))->value =
			log->position;
}

static uint32_t add_site(const struct trace_log *log, struct code *code, struct map *sites, uint32_t position)
{
	uint32_t chain[CODE_MAX_INLINE_DEPTH], site = NO_SITE;
	size_t depth = 0;
	for (; position != NO_SITE && depth < ARRAY_SIZE(chain); position = caller_of(log, position))
		chain[depth++] = position;
	while (depth--) {
		const struct code_site *source = &log->positions.items[chain[depth]];
		struct map_entry *entry = map_insert(sites, chain[depth]);
		if (!entry->value)
			entry->value = 1 + code_add_site(code, source->function, source->line, site);
		site = (uint32_t)entry->value - 1;
	}
	return site;
}

static struct function *outermost_function(const struct trace_log *log)
{
	vec_for_each(span, &log->spans) {
		uint32_t at = span->site;
		while (at != NO_SITE && caller_of(log, at) != NO_SITE)
			at = caller_of(log, at);
		if (at != NO_SITE)
			return log->positions.items[at].function;
	}
	return NULL;
}

static struct code *finish_trace(struct trace_log *log, uint64_t end_offset)
{
	if (log->base > log->start || log->start >= log->end || log->end - log->base > CODE_MAX_BYTES)
		return NULL;
	struct function *function = outermost_function(log);
	SCOPED(function) stub = function ? NULL : function_create("[stub built-in loop]", NULL, 0, NULL);
	struct code *code =
		code_create(function ?: stub,
			    function ? (struct tier){ CODE_OPTIMIZED, "trace" } : (struct tier){ CODE_STUB },
			    log->start, (uint32_t)(log->end - log->start));

	// What follows the last operation handles failed guards.
	vec_push(&log->spans, (struct code_span){ (uint32_t)end_offset, NO_SITE });
	CLEANUP(map_deinit) struct map sites = { 0 };
	uint32_t skipped = (uint32_t)(log->start - log->base);
	vec_for_each(span, &log->spans)
		code_add_span(code, MAX(span->offset, skipped) - skipped,
			      add_site(log, code, &sites, span->site));
	log->end = 0;
	log->in_trace = false;
	return code;
}

static void begin_trace(struct trace_log *log, const char *guard)
{
	if (MAX(log->positions.count, log->position_by_guard.count) >= MAX_REMEMBERED)
		trace_log_deinit(log);
	const struct map_entry *origin =
		guard ? map_find(&log->position_by_guard, strtoull(guard, NULL, 16)) : NULL;
	log->position = origin ? (uint32_t)origin->value : NO_SITE;
	log->spans.count = 0;
	log->base = log->start = log->end = 0;
	log->in_trace = true;
}

struct code *trace_log_parse(struct trace_log *log, char *line)
{
	const char *rest;
	line += strspn(line, " ");
	if ((rest = text_after(line, "bridge out of Guard ")) || text_after(line, "Loop "))
		begin_trace(log, rest);
	else if ((rest = text_after(line, "gc table: ")))
		log->base = strtoull(rest, NULL, 16);
	else if ((rest = text_after(line, "function: ") ?: text_after(line, "jump target: ")))
		log->start = strtoull(rest, NULL, 16);
	else if ((rest = text_after(line, "end: ")) && log->in_trace)
		log->end = strtoull(rest, NULL, 16);
	else if (!log->end)
		return NULL;
	else if ((rest = text_after(line, "debug_merge_point(")))
		on_merge_point(log, (char *)rest);
	else if (*line == '+' && text_ends_with(line, "--end of the loop--"))
		return finish_trace(log, strtoull(line + 1, NULL, 10));
	else if (*line == '+')
		on_operation(log, line + 1);
	return NULL;
}
