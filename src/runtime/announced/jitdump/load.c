#include "runtime/announced/jitdump/load.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtime/announced/jitdump/details.h"
#include "runtime/common/name_parser.h"

enum {
	// Some producers silently add the size of the ELF header that `perf inject` puts before the code.
	PERF_LINE_SHIFT = 0x40,
	MAX_PENDING = 1024,
};

struct pending_lines {
	size_t size;
	bool big_endian;
	uint8_t bytes[];
};

static void forget_lines(struct load_context *context)
{
	map_for_each(entry, &context->lines_by_address)
		free(entry->pointer);
	map_deinit(&context->lines_by_address);
}

void load_keep_lines(struct load_context *context, const struct jitdump_record *record)
{
	const struct cursor *lines = &record->debug_info.lines;
	if (context->lines_by_address.count == MAX_PENDING)
		forget_lines(context);
	struct pending_lines *pending = xmalloc(sizeof(*pending) + lines->left);
	*pending = (struct pending_lines){ lines->left, lines->big_endian };
	memcpy(pending->bytes, lines->next, lines->left);

	struct map_entry *entry = map_insert(&context->lines_by_address, record->debug_info.address);
	free(entry->pointer);
	entry->pointer = pending;
}

void load_keep_unwinding(struct load_context *context, const struct jitdump_unwinding_info *info)
{
	context->eh_frame.count = 0;
	buffer_put(&context->eh_frame, info->eh_frame, info->eh_frame_size);
}

void load_keep_extension(struct load_context *context, const struct jitdump_record *record)
{
	context->extension.count = 0;
	context->big_endian = record->body.big_endian;
	buffer_put(&context->extension, record->body.next, record->body.left);
}

static struct jitdump_extension take_extension(struct load_context *context, uint64_t address)
{
	struct cursor body = buffer_cursor(&context->extension);
	body.big_endian = context->big_endian;
	context->extension.count = 0;
	struct jitdump_extension extension = { 0 };
	bool fits = jitdump_read_extension(body, &extension) && extension.address == address;
	return fits ? extension : (struct jitdump_extension){ 0 };
}

/* A line in the first bytes proves that there is no shift, and one past the end that there is. */
static int64_t find_shift(struct load_context *context, struct cursor lines, const struct code *code)
{
	int64_t first = INT64_MAX, last = INT64_MIN;
	for (struct jitdump_line line = { 0 }; jitdump_next_line(&lines, &line);) {
		first = MIN(first, (int64_t)(line.address - code->start));
		last = MAX(last, (int64_t)(line.address - code->start));
	}
	if (first < PERF_LINE_SHIFT)
		context->shift = SHIFT_NONE;
	else if (last > code->size)
		context->shift = SHIFT_FOR_PERF;
	bool shifted =
		context->shift == SHIFT_UNKNOWN ? first == PERF_LINE_SHIFT : context->shift == SHIFT_FOR_PERF;
	return shifted ? PERF_LINE_SHIFT : 0;
}

static void add_lines(struct load_context *context, struct cursor lines, struct code *code)
{
	int64_t shift = find_shift(context, lines, code);
	CLEANUP(map_deinit) struct map site_by_line = { 0 };
	for (struct jitdump_line line = { 0 }; jitdump_next_line(&lines, &line);) {
		int64_t offset = MAX((int64_t)(line.address - code->start) - shift, 0);
		if (offset >= code->size)
			continue;
		// A line of another file is in an inlined function, whose name the format does not give.
		bool own = strcmp(path_base(line.file), path_base(code->function->file)) == 0;
		struct map_entry *site = map_insert(
			&site_by_line, own ? line.line : hash_bytes(line.file, strlen(line.file), line.line));
		if (!site->value) {
			site->value = 1 + code_add_site(code, code->function, own ? line.line : 0, NO_SITE);
			vec_last(&code->sites)->nameless =
				own ? NULL : function_create("", line.file, line.line, NULL);
		}
		code_add_span(code, (uint32_t)offset, (uint32_t)site->value - 1);
	}
}

/* Julia announces code before it has written it. */
static bool has_bytes(const struct jitdump_load *load)
{
	return load->bytes && load->size && load->size <= CODE_MAX_BYTES &&
	       (load->bytes[0] || memcmp(load->bytes, load->bytes + 1, load->size - 1) != 0);
}

static struct code *guess_code(struct load_context *context, const struct jitdump_load *load,
			       struct cursor lines)
{
	struct cursor peek = lines;
	struct jitdump_line first = { 0 };
	bool has_lines = jitdump_next_line(&peek, &first);
	struct code *code = name_parser_make_code(load->name, first.file, load->address,
						  (uint32_t)MIN(load->size, UINT32_MAX));
	if (has_lines)
		add_lines(context, lines, code);
	return code;
}

struct code *load_make_code(struct load_context *context, const struct jitdump_load *load,
			    struct jitdump_extension *extension_out)
{
	AUTO_FREE struct pending_lines *pending = map_remove(&context->lines_by_address, load->address);
	struct cursor lines = { 0 };
	if (pending)
		lines = (struct cursor){ pending->bytes, pending->size, .big_endian = pending->big_endian };

	*extension_out = take_extension(context, load->address);
	const struct jitdump_details *details = &extension_out->details;
	struct code *code = extension_out->kind ? details_make_code(details, load, lines)
						: guess_code(context, load, lines);
	if (has_bytes(load) && !(details->flags & JITDUMP_NO_BYTES))
		code->bytes = xmemdup(load->bytes, load->size);

	// Unless we are told otherwise, its pointers assume that it follows the code, aligned to 8.
	if (context->eh_frame.count) {
		code->eh_frame.bytes = xmemdup(context->eh_frame.items, context->eh_frame.count);
		code->eh_frame.size = (uint32_t)context->eh_frame.count;
		code->eh_frame.address =
			details->eh_frame_address ?: code->start + roundup((uint64_t)code->size, 8);
		context->eh_frame.count = 0;
	}
	return code;
}

void load_context_deinit(struct load_context *context)
{
	forget_lines(context);
	buffer_deinit(&context->eh_frame);
	buffer_deinit(&context->extension);
}
