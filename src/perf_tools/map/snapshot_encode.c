#include <inttypes.h>

#include "base/text.h"
#include "format/jitdump.h"
#include "perf_tools/map/snapshot.h"

static void put_map_line(struct buffer *out, uint64_t start, uint64_t end, const char *name)
{
	AUTO_FREE char *printable = text_printable(name);
	if (start < end)
		buffer_printf(out, "%" PRIx64 " %" PRIx64 " %s\n", start, end - start, printable);
}

static char *inlined_name(const struct code *code, uint32_t site)
{
	AUTO_VEC(const char *) names = { 0 };
	for (; site != NO_SITE && names.count < CODE_MAX_INLINE_DEPTH; site = code->sites.items[site].caller)
		vec_push(&names, code->sites.items[site].function->name);

	struct buffer name = { 0 };
	buffer_puts(&name, code->function->name);
	for (size_t depth = 1; depth < names.count; depth++)
		buffer_printf(&name, "->%s", names.items[names.count - 1 - depth]);
	return buffer_text(&name);
}

static void put_unfolded(struct buffer *out, const struct code *code)
{
	uint64_t start = code->start;
	AUTO_FREE char *name = inlined_name(code, NO_SITE);
	vec_for_each(span, &code->spans) {
		AUTO_FREE char *next_name = inlined_name(code, span->site);
		if (span->offset >= code->size || strcmp(next_name, name) == 0)
			continue;
		put_map_line(out, start, code->start + span->offset, name);
		start = code->start + span->offset;
		free(name);
		name = TAKE(next_name);
	}
	put_map_line(out, start, code->start + code->size, name);
}

static void put_dump_header(struct buffer *out, const struct snapshot *snapshot)
{
	const uint32_t fields[] = {
		JITDUMP_MAGIC, 1, JITDUMP_HEADER_SIZE, HOST_MACHINE, 0, (uint32_t)snapshot->process->own_pid,
	};
	buffer_put(out, fields, sizeof(fields));
	buffer_u64(out, snapshot->time_ns);
	buffer_u64(out, 0); // No flags.
}

static void put_dump_record(struct buffer *out, enum jitdump_type type, uint64_t time_ns, struct buffer *body)
{
	buffer_u32(out, type);
	buffer_u32(out, (uint32_t)(JITDUMP_RECORD_HEADER_SIZE + body->count));
	buffer_u64(out, time_ns);
	buffer_put(out, body->items, body->count);
}

static void put_dump_lines(struct buffer *out, const struct snapshot *snapshot, const struct code *code)
{
	CLEANUP(code_lines_deinit) struct code_lines source = { 0 };
	code_lines_fill(&source, code);
	if (!source.lines.count)
		return;

	AUTO_BUFFER body = { 0 };
	buffer_u64(&body, code->start);
	buffer_u64(&body, source.lines.count);
	vec_for_each(line, &source.lines) {
		buffer_u64(&body, code->start + line->offset);
		buffer_u32(&body, line->line);
		buffer_u32(&body, 0); // No discriminator.
		buffer_put(&body, line->file, strlen(line->file) + 1);
	}
	put_dump_record(out, JITDUMP_DEBUG_INFO, snapshot->time_ns, &body);
}

static void put_dump_load(struct buffer *out, const struct snapshot *snapshot, const struct code *code,
			  const uint8_t *bytes, uint64_t index)
{
	AUTO_BUFFER body = { 0 };
	buffer_u32(&body, (uint32_t)snapshot->process->own_pid);
	buffer_u32(&body, (uint32_t)snapshot->process->own_pid);
	const uint64_t fields[] = { code->start, code->start, code->size, index };
	buffer_put(&body, fields, sizeof(fields));
	buffer_put(&body, code->function->name, strlen(code->function->name) + 1);
	buffer_put(&body, bytes, code->size);
	put_dump_record(out, JITDUMP_LOAD, snapshot->time_ns, &body);
}

/* The format has no load without bytes. What cannot be read has been unmapped since it was listed. */
static void put_dump_code(struct buffer *out, const struct snapshot *snapshot, const struct code *code,
			  uint64_t index)
{
	AUTO_FREE uint8_t *copy = NULL;
	if (!code->bytes && code->size <= CODE_MAX_BYTES)
		copy = memory_copy(snapshot->process->memory, code->start, code->size);
	if (!code->bytes && !copy)
		return;
	put_dump_lines(out, snapshot, code);
	put_dump_load(out, snapshot, code, code->bytes ?: copy, index);
}

void snapshot_encode(const struct snapshot *snapshot, enum snapshot_form form, struct buffer *out)
{
	if (form == SNAPSHOT_JITDUMP)
		put_dump_header(out, snapshot);
	for (size_t i = 0; i < snapshot->codes.count; i++) {
		const struct code *code = snapshot->codes.items[i];
		if (form == SNAPSHOT_JITDUMP)
			put_dump_code(out, snapshot, code, i);
		else if (form == SNAPSHOT_UNFOLDED_MAP)
			put_unfolded(out, code);
		else
			put_map_line(out, code->start, code->start + code->size, code->function->name);
	}
}
