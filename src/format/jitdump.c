#include "format/jitdump.h"

#include <byteswap.h>

#include "base/macros.h"

enum {
	LOAD_FIXED_SIZE = JITDUMP_RECORD_HEADER_SIZE + 40,
	EXTENSION_FIXED_SIZE = JITDUMP_RECORD_HEADER_SIZE + 32,
	MAX_HEADER_SIZE = 4096,
	MAX_PADDING = 4096,
	MAX_TYPE = 0xffff, // Private record types exist, but noise should not pass for one.
	MAX_NAME_SIZE = 1 << 20,
};

enum jitdump_status jitdump_read_header(struct cursor *input, struct jitdump_header *header_out)
{
	struct cursor c = cursor_over(input->next, input->left);
	uint32_t magic = cursor_u32(&c);
	if (!c.overrun && magic != JITDUMP_MAGIC && magic != bswap_32(JITDUMP_MAGIC))
		return JITDUMP_BAD_FRAMING;
	c.big_endian = magic != JITDUMP_MAGIC;

	struct jitdump_header header;
	header.version = cursor_u32(&c);
	header.size = cursor_u32(&c);
	header.machine = cursor_u32(&c);
	header.pad = cursor_u32(&c);
	header.pid = cursor_u32(&c);
	header.stamp = cursor_u64(&c);
	header.flags = cursor_u64(&c);
	if (!c.overrun && (header.size < JITDUMP_HEADER_SIZE || header.size > MAX_HEADER_SIZE))
		return JITDUMP_BAD_FRAMING;
	cursor_bytes(&c, header.size - JITDUMP_HEADER_SIZE);
	if (c.overrun)
		return JITDUMP_PARTIAL;
	*input = c;
	*header_out = header;
	return JITDUMP_OK;
}

static void read_load_fields(struct cursor *c, struct jitdump_load *load)
{
	load->pid = cursor_u32(c);
	load->tid = cursor_u32(c);
	load->vma = cursor_u64(c);
	load->address = cursor_u64(c);
	load->size = cursor_u64(c);
	load->index = cursor_u64(c);
	load->name = cursor_string(c);
}

static bool read_load(struct cursor c, struct jitdump_load *load)
{
	read_load_fields(&c, load);
	if (c.overrun)
		return false;
	if (c.left < load->size)
		return true;

	// Padding may come before the code or after it. It is zeroes, which code does not begin with.
	size_t padding = c.left - load->size, zeroes = 0;
	while (zeroes < padding && c.next[zeroes] == 0)
		zeroes++;
	load->bytes = c.next + (zeroes == padding ? padding : 0);
	return true;
}

static bool read_move(struct cursor c, struct jitdump_move *move)
{
	move->pid = cursor_u32(&c);
	move->tid = cursor_u32(&c);
	move->vma = cursor_u64(&c);
	move->from = cursor_u64(&c);
	move->to = cursor_u64(&c);
	move->size = cursor_u64(&c);
	move->index = cursor_u64(&c);
	return !c.overrun;
}

bool jitdump_next_line(struct cursor *lines, struct jitdump_line *line_out)
{
	line_out->address = cursor_u64(lines);
	line_out->line = cursor_u32(lines);
	line_out->discriminator = cursor_u32(lines);
	const char *file = cursor_string(lines);
	bool repeated = strcmp(file, "\xff") == 0;
	line_out->file = repeated ? line_out->file ?: "" : file;
	return !lines->overrun;
}

static bool read_debug_info(struct cursor c, struct jitdump_debug_info *info)
{
	info->address = cursor_u64(&c);
	info->count = cursor_u64(&c);
	info->lines = c;

	// A file name with a NUL inside turns the later lines into noise, which their addresses show.
	struct jitdump_line line = { 0 };
	for (uint64_t i = 0; i < info->count; i++) {
		if (!jitdump_next_line(&c, &line) || line.address - info->address + INT32_MAX > UINT32_MAX)
			return false;
	}
	info->lines.left -= c.left;
	return !c.overrun;
}

static bool read_unwinding_info(struct cursor c, struct jitdump_unwinding_info *info)
{
	uint64_t size = cursor_u64(&c);
	info->header_size = cursor_u64(&c);
	info->mapped_size = cursor_u64(&c);
	info->eh_frame = cursor_bytes(&c, size);
	if (c.overrun || info->header_size > size)
		return false;
	info->eh_frame_size = size - info->header_size;

	// Producers put .eh_frame first, though the specification says last. The header begins with its
	// version, 1, which the aligned length of a CIE cannot.
	if (info->eh_frame_size && info->eh_frame[0] == 1)
		info->eh_frame += info->header_size;
	return true;
}

bool jitdump_next_inline(struct cursor *inlines, struct jitdump_inline *inline_out)
{
	inline_out->caller = cursor_u32(inlines);
	inline_out->call_line = cursor_u32(inlines);
	inline_out->line = cursor_u32(inlines);
	inline_out->name = cursor_string(inlines);
	inline_out->file = cursor_string(inlines);
	return !inlines->overrun;
}

static bool read_details(struct cursor c, struct jitdump_details *details)
{
	details->late_ns = cursor_u64(&c);
	details->eh_frame_address = cursor_u64(&c);
	details->flags = cursor_u32(&c);
	details->tier = cursor_u32(&c);
	details->line = cursor_u32(&c);
	details->inline_count = cursor_u32(&c);
	uint64_t line_count = cursor_u32(&c);
	details->tier_name = cursor_string(&c);
	details->file = cursor_string(&c);
	details->line_calls = cursor_split(&c, line_count * sizeof(uint32_t));
	details->inlines = c;

	struct jitdump_inline call;
	for (uint32_t i = 0; i < details->inline_count; i++) {
		if (!jitdump_next_inline(&c, &call) || call.caller > i)
			return false;
	}
	return !c.overrun;
}

bool jitdump_read_extension(struct cursor body, struct jitdump_extension *extension_out)
{
	extension_out->address = cursor_u64(&body);
	cursor_bytes(&body, 12); // The count of lines and the magic.
	extension_out->kind = cursor_u32(&body);
	extension_out->jit_id = cursor_u64(&body);
	if (extension_out->kind == JITDUMP_EXTENSION_CODE)
		return read_details(body, &extension_out->details);
	if (extension_out->kind == JITDUMP_EXTENSION_STOP)
		extension_out->stop_error = cursor_u32(&body);
	return !body.overrun;
}

static uint32_t true_type(const struct jitdump_record *record)
{
	if (record->size < EXTENSION_FIXED_SIZE)
		return record->type;
	if (record->type == JITDUMP_CLOSE)
		return JITDUMP_UNFINISHED;
	struct cursor c = record->body;
	cursor_u64(&c); // The address.
	bool extension = record->type == JITDUMP_DEBUG_INFO && cursor_u64(&c) == 0 &&
			 cursor_u32(&c) == JITDUMP_EXTENSION_MAGIC;
	return extension ? JITDUMP_EXTENSION : record->type;
}

static bool read_body(struct jitdump_record *record)
{
	switch (record->type) {
	case JITDUMP_EXTENSION:
		return jitdump_read_extension(record->body, &record->extension);
	case JITDUMP_LOAD:
		return read_load(record->body, &record->load);
	case JITDUMP_MOVE:
		return read_move(record->body, &record->move);
	case JITDUMP_DEBUG_INFO:
		return read_debug_info(record->body, &record->debug_info);
	case JITDUMP_UNWINDING_INFO:
		return read_unwinding_info(record->body, &record->unwinding_info);
	default:
		return true;
	}
}

/* A damaged size would swallow good records, or wait for ever. A load's own fields give it away. */
static bool load_is_oversized(struct cursor body, uint32_t record_size)
{
	struct jitdump_load load;
	read_load_fields(&body, &load);
	return !body.overrun && load.size < record_size &&
	       record_size > LOAD_FIXED_SIZE + strlen(load.name) + load.size + MAX_PADDING;
}

enum jitdump_status jitdump_next(struct cursor *input, struct jitdump_record *record_out)
{
	struct cursor c = *input;
	struct jitdump_record record = { 0 };
	record.type = cursor_u32(&c);
	record.size = cursor_u32(&c);
	record.stamp = cursor_u64(&c);
	if (c.overrun)
		return JITDUMP_PARTIAL;
	if (record.size < JITDUMP_RECORD_HEADER_SIZE || record.size > JITDUMP_MAX_RECORD_SIZE ||
	    record.type > MAX_TYPE || (record.type == JITDUMP_LOAD && load_is_oversized(c, record.size)))
		return JITDUMP_BAD_FRAMING;

	record.body = cursor_split(&c, record.size - JITDUMP_RECORD_HEADER_SIZE);
	if (c.overrun)
		return JITDUMP_PARTIAL;
	record.type = true_type(&record);
	bool sound = read_body(&record);
	*input = c;
	*record_out = record;
	return sound ? JITDUMP_OK : JITDUMP_BAD_BODY;
}

static bool begins_load(struct cursor c)
{
	uint32_t type = cursor_u32(&c), size = cursor_u32(&c);
	if (type != JITDUMP_LOAD || size <= LOAD_FIXED_SIZE || size > JITDUMP_MAX_RECORD_SIZE)
		return false;
	cursor_bytes(&c, 16); // Stamp, pid and tid.
	uint64_t vma = cursor_u64(&c), address = cursor_u64(&c), code_size = cursor_u64(&c);
	uint64_t rest = size - LOAD_FIXED_SIZE;
	return address && vma == address && code_size && code_size < rest && rest - code_size < MAX_NAME_SIZE;
}

bool jitdump_resynchronize(struct cursor *input)
{
	while (input->left > LOAD_FIXED_SIZE) {
		cursor_bytes(input, 1);
		if (begins_load(*input))
			return true;
	}
	return false;
}
