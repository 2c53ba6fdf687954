#include "perf_tools/inspect/inspect.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "format/perf_map.h"

enum { READ_SIZE = 1 << 20, ADDRESS_BITS = 57 };

const struct flaw_description flaw_descriptions[FLAW_KIND_COUNT] = {
#define FLAW(name, severity, text) { #name, SEVERITY_##severity, text },
#include "perf_tools/inspect/flaws.def"
#undef FLAW
};

bool inspected_input_refill(struct inspected_input *input)
{
	struct buffer *bytes = &input->bytes;
	buffer_drop_front(bytes, bytes->count - input->left.left);
	vec_reserve(bytes, bytes->count + READ_SIZE);
	ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, bytes->items + bytes->count, READ_SIZE));
	if (got < 0)
		input->read_errno = errno;
	bytes->count += (size_t)MAX(got, 0);
	input->inspection->bytes += (size_t)MAX(got, 0);
	input->left = (struct cursor){ bytes->items, bytes->count, .big_endian = input->left.big_endian };
	return got > 0;
}

void inspection_flag(struct inspection *inspection, enum flaw_kind kind, uint64_t position)
{
	struct flaw *flaw = &inspection->flaws[kind];
	flaw->first_position = flaw->count++ ? MIN(flaw->first_position, position) : position;
}

void inspection_visit(struct inspection *inspection, const struct inspected_entry *entry)
{
	if (inspection->visit)
		inspection->visit(inspection->context, entry);
}

void inspect_load(struct inspected_input *input, const struct inspected_entry *entry)
{
	struct inspection *inspection = input->inspection;
	inspection->loads++;
	if (!entry->address || entry->address >> ADDRESS_BITS || entry->size > UINT32_MAX)
		inspection_flag(inspection, FLAW_BAD_RANGE, entry->position);
	else
		inspection->code_bytes += entry->size;
	if (!entry->size)
		inspection_flag(inspection, FLAW_EMPTY_CODE, entry->position);

	AUTO_FREE char *printable = text_printable(entry->name);
	if (!*entry->name)
		inspection_flag(inspection, FLAW_NO_NAME, entry->position);
	else if (strcmp(printable, entry->name) != 0)
		inspection_flag(inspection, FLAW_ODD_NAME, entry->position);
}

static int compare_ranges(const void *a, const void *b)
{
	const struct inspected_range *first = a, *second = b;
	return COMPARE(first->start, second->start) ?: COMPARE(first->position, second->position);
}

static void find_overlaps(struct inspected_input *input)
{
	struct inspected_range furthest = { 0 };
	vec_sort(&input->ranges, compare_ranges);
	vec_for_each(range, &input->ranges) {
		if (range->start < furthest.end)
			inspection_flag(input->inspection, FLAW_OVERLAP,
					MAX(range->position, furthest.position));
		if (range->end > furthest.end)
			furthest = *range;
	}
}

static void inspect_map_entry(struct inspected_input *input, const struct perf_map_entry *parsed,
			      uint64_t line)
{
	AUTO_FREE char *name = xstrndup(parsed->name, parsed->name_length);
	struct inspected_entry entry = { "load", line, 0, parsed->start, parsed->size, name };
	inspect_load(input, &entry);
	inspection_visit(input->inspection, &entry);
	vec_push(&input->ranges,
		 (struct inspected_range){ parsed->start, parsed->start + parsed->size, line });
}

static uint64_t count_newlines(const uint8_t *from, const uint8_t *to)
{
	uint64_t count = 0;
	for (; from < to; from++)
		count += *from == '\n';
	return count;
}

static void inspect_map(struct inspected_input *input)
{
	uint64_t newlines = 0;
	for (bool at_end = false;;) {
		struct perf_map_entry entry;
		const uint8_t *from = input->left.next;
		enum perf_map_status status = perf_map_next(&input->left, at_end, &entry);
		newlines += count_newlines(from, input->left.next);
		if (status == PERF_MAP_PARTIAL) {
			if (at_end)
				break;
			at_end = !inspected_input_refill(input);
			continue;
		}

		uint64_t line = newlines + (input->left.next[-1] != '\n');
		if (at_end)
			inspection_flag(input->inspection, FLAW_PARTIAL_LINE, line);
		if (status == PERF_MAP_OK) {
			inspect_map_entry(input, &entry, line);
		} else {
			input->inspection->unparsed_bytes += (size_t)(input->left.next - from);
			if (!at_end)
				inspection_flag(input->inspection, FLAW_BAD_LINE, line);
		}
	}
	find_overlaps(input);
}

static void inspected_input_deinit(struct inspected_input *input)
{
	buffer_deinit(&input->bytes);
	vec_free(&input->ranges);
}

struct error *inspect_file(int fd, const char *name, struct inspection *inspection)
{
	CLEANUP(inspected_input_deinit) struct inspected_input input = { fd, .inspection = inspection };
	enum jitdump_status status;
	do
		status = jitdump_read_header(&input.left, &inspection->header);
	while (status == JITDUMP_PARTIAL && inspected_input_refill(&input));

	struct cursor magic = input.left;
	inspection->is_jitdump = status == JITDUMP_OK || (status == JITDUMP_PARTIAL && cursor_u32(&magic));
	if (!inspection->bytes) {
		inspection->is_jitdump = text_ends_with(name, ".dump");
		inspection_flag(inspection, FLAW_EMPTY_FILE, 0);
	} else if (status == JITDUMP_OK) {
		inspect_jitdump(&input, name);
	} else if (inspection->is_jitdump) {
		inspection->unparsed_bytes = inspection->bytes;
		inspection_flag(inspection, FLAW_PARTIAL_RECORD, 0);
	} else {
		inspect_map(&input);
	}

	if (input.read_errno)
		return error_from_errno(input.read_errno, "cannot read %s", name);
	if (!inspection->is_jitdump && !inspection->loads && inspection->unparsed_bytes)
		return error_new(ERROR_BAD_INPUT,
				 "%s has neither a jitdump's header nor a perf map's lines; "
				 "name a jit-PID.dump or a perf-PID.map",
				 name);
	return NULL;
}
