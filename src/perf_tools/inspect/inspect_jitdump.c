#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "perf_tools/inspect/inspect.h"

/* Some producers add this to each line's address, as the code lay there in the files that perf once wrote. */
enum { LINE_SHIFT = 0x40 };

/* Thirty years. No machine has been up for so long, and the time of day is beyond it. */
#define MAX_UPTIME_NS (NS_PER_S * 3600 * 24 * 365 * 30)

struct debug_record {
	uint64_t position, lowest, highest;
};

struct checker {
	struct inspected_input *input;
	struct inspection *inspection;
	uint64_t position, last_stamp;
	uint64_t unwinding_position; // Of unwind data that waits for its load, or 0.
	struct map tables_by_address; // Those that wait for their load.
	struct map address_by_index;
};

static void flag_if(struct checker *checker, bool condition, enum flaw_kind kind)
{
	if (condition)
		inspection_flag(checker->inspection, kind, checker->position);
}

static void check_header(struct checker *checker, const char *name)
{
	const struct jitdump_header *header = &checker->inspection->header;
	flag_if(checker, header->version != 1 && header->version != 2, FLAW_BAD_VERSION);
	flag_if(checker, header->version == 2, FLAW_VERSION_2);
	flag_if(checker, header->flags & ~(uint64_t)JITDUMP_FLAG_ARCH_TIMESTAMP, FLAW_UNKNOWN_FLAGS);
	flag_if(checker, !header->machine, FLAW_NO_MACHINE);

	AUTO_FREE char *expected = xasprintf("jit-%" PRIu32 ".dump", header->pid);
	flag_if(checker, text_ends_with(name, ".dump") && strcmp(path_base(name), expected) != 0,
		FLAW_FILE_NAME);
}

static void check_stamp(struct checker *checker, uint64_t stamp)
{
	const struct jitdump_header *header = &checker->inspection->header;
	flag_if(checker, !stamp, FLAW_NO_STAMP);
	if (!stamp)
		return;
	flag_if(checker, stamp > MAX_UPTIME_NS && !(header->flags & JITDUMP_FLAG_ARCH_TIMESTAMP),
		FLAW_WALL_STAMP);
	flag_if(checker, stamp < checker->last_stamp, FLAW_STAMP_ORDER);
	if (!checker->last_stamp && header->stamp / 2 > stamp)
		inspection_flag(checker->inspection, FLAW_HEADER_STAMP, 0);
	checker->last_stamp = stamp;
}

static bool is_all_zeroes(const uint8_t *bytes, size_t size)
{
	return size && !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void check_load(struct checker *checker, const struct jitdump_load *load,
		       struct inspected_entry *entry)
{
	*entry = (struct inspected_entry){ entry->kind,	  entry->position, entry->stamp,
					   load->address, load->size,	   load->name };
	inspect_load(checker->input, entry);
	flag_if(checker, !load->bytes && load->size, FLAW_NO_BYTES);
	flag_if(checker, load->bytes && is_all_zeroes(load->bytes, load->size), FLAW_ZERO_BYTES);
	flag_if(checker, load->pid != checker->inspection->header.pid, FLAW_OTHER_PID);
	flag_if(checker, load->vma != load->address, FLAW_OTHER_VMA);
	flag_if(checker, map_find(&checker->address_by_index, load->index), FLAW_REPEATED_INDEX);
	map_insert(&checker->address_by_index, load->index)->value = load->address;

	AUTO_FREE struct debug_record *table = map_remove(&checker->tables_by_address, load->address);
	if (table && table->lowest <= table->highest &&
	    (table->highest < load->address || table->lowest > load->address + load->size + LINE_SHIFT))
		inspection_flag(checker->inspection, FLAW_LINES_OUTSIDE, table->position);
	checker->unwinding_position = 0;
}

static void check_move(struct checker *checker, const struct jitdump_move *move,
		       struct inspected_entry *entry)
{
	entry->address = move->to;
	entry->size = move->size;
	struct map_entry *loaded = map_find(&checker->address_by_index, move->index);
	flag_if(checker, move->pid != checker->inspection->header.pid, FLAW_OTHER_PID);
	flag_if(checker, !loaded, FLAW_MOVE_OF_NOTHING);
	flag_if(checker, loaded && loaded->value != move->from, FLAW_MOVE_FROM_ELSEWHERE);
	if (loaded)
		loaded->value = move->to;
}

static void abandon_table(struct checker *checker, struct debug_record *table)
{
	if (table)
		inspection_flag(checker->inspection, FLAW_STRAY_DEBUG_INFO, table->position);
	free(table);
}

static void check_lines(struct checker *checker, const struct jitdump_debug_info *info,
			struct inspected_entry *entry)
{
	struct debug_record table = { checker->position, .lowest = UINT64_MAX };
	struct jitdump_line line = { 0 };
	bool unsorted = false;
	for (struct cursor lines = info->lines; lines.left && jitdump_next_line(&lines, &line);) {
		unsorted |= line.address < table.highest;
		table.lowest = MIN(table.lowest, line.address);
		table.highest = MAX(table.highest, line.address);
		if (!*entry->name)
			entry->name = line.file;
	}
	flag_if(checker, unsorted, FLAW_LINES_UNSORTED);
	entry->address = info->address;
	entry->size = info->count;

	struct map_entry *waiting = map_insert(&checker->tables_by_address, info->address);
	abandon_table(checker, waiting->pointer);
	waiting->pointer = xmemdup(&table, sizeof(table));
}

static void abandon_unwinding_info(struct checker *checker)
{
	if (checker->unwinding_position)
		inspection_flag(checker->inspection, FLAW_STRAY_UNWINDING_INFO, checker->unwinding_position);
}

static void check_extension(struct checker *checker, const struct jitdump_extension *extension,
			    struct inspected_entry *entry)
{
	entry->address = extension->address;
	if (extension->kind == JITDUMP_EXTENSION_CODE) {
		entry->kind = "details";
		entry->size = extension->details.inline_count;
		entry->name = extension->details.file;
	} else if (extension->kind == JITDUMP_EXTENSION_RETIRE) {
		entry->kind = "retire";
	} else if (extension->kind == JITDUMP_EXTENSION_STOP) {
		entry->kind = "stop";
		flag_if(checker, extension->stop_error, FLAW_LOGGING_FAILED);
	}
}

static void check_record(struct checker *checker, const struct jitdump_record *record, bool sound)
{
	static const char *const kinds[] = { "load", "move", "debug_info", "close", "unwinding_info" };
	struct inspection *inspection = checker->inspection;
	struct inspected_entry entry = { record->type < ARRAY_SIZE(kinds) ? kinds[record->type] : "unknown",
					 checker->position, record->stamp, .name = "" };
	flag_if(checker, inspection->closes, FLAW_AFTER_CLOSE);
	if (record->type != JITDUMP_UNFINISHED)
		check_stamp(checker, record->stamp);

	switch (record->type) {
	case JITDUMP_LOAD:
		flag_if(checker, !sound, FLAW_BAD_LOAD);
		if (sound)
			check_load(checker, &record->load, &entry);
		break;
	case JITDUMP_MOVE:
		inspection->moves++;
		flag_if(checker, !sound, FLAW_BAD_MOVE);
		if (sound)
			check_move(checker, &record->move, &entry);
		break;
	case JITDUMP_DEBUG_INFO:
		inspection->debug_infos++;
		flag_if(checker, !sound, FLAW_BAD_DEBUG_INFO);
		if (sound)
			check_lines(checker, &record->debug_info, &entry);
		break;
	case JITDUMP_UNWINDING_INFO:
		inspection->unwinding_infos++;
		flag_if(checker, !sound, FLAW_BAD_UNWINDING_INFO);
		abandon_unwinding_info(checker);
		checker->unwinding_position = checker->position;
		entry.size = record->unwinding_info.eh_frame_size;
		break;
	case JITDUMP_CLOSE:
		inspection->closes++;
		break;
	case JITDUMP_EXTENSION:
		flag_if(checker, !sound, FLAW_BAD_EXTENSION);
		if (sound)
			check_extension(checker, &record->extension, &entry);
		break;
	case JITDUMP_UNFINISHED:
		entry.kind = "unfinished";
		flag_if(checker, true, FLAW_UNFINISHED);
		break;
	default:
		inspection->unknown_records++;
		flag_if(checker, true, FLAW_UNKNOWN_TYPE);
	}
	inspection_visit(inspection, &entry);
}

static uint64_t position_of(const struct inspected_input *input)
{
	return input->inspection->bytes - input->left.left;
}

/* Skips to the next load record, or to the end. */
static void skip_damage(struct checker *checker)
{
	struct inspected_input *input = checker->input;
	while (!jitdump_resynchronize(&input->left)) {
		if (!inspected_input_refill(input)) {
			cursor_bytes(&input->left, input->left.left);
			break;
		}
	}
	checker->inspection->unparsed_bytes += position_of(input) - checker->position;
}

/* Skips zeroes where a record should begin, which no record does. @return Whether only zeroes were left. */
static bool skip_unused_room(struct inspected_input *input)
{
	while (input->left.left >= sizeof(uint64_t) || inspected_input_refill(input) || input->left.left) {
		size_t size = MIN(input->left.left, sizeof(uint64_t));
		if (!is_all_zeroes(input->left.next, size))
			return false;
		cursor_bytes(&input->left, size);
	}
	return true;
}

void inspect_jitdump(struct inspected_input *input, const char *name)
{
	struct checker checker = { input, input->inspection };
	input->inspection->big_endian = input->left.big_endian;
	check_header(&checker, name);

	while (input->left.left || inspected_input_refill(input)) {
		if (jitdump_is_preallocated(&input->inspection->header) && skip_unused_room(input))
			break;
		checker.position = position_of(input);
		struct jitdump_record record;
		enum jitdump_status status = jitdump_next(&input->left, &record);
		if (status == JITDUMP_OK || status == JITDUMP_BAD_BODY) {
			check_record(&checker, &record, status == JITDUMP_OK);
		} else if (status == JITDUMP_BAD_FRAMING || !inspected_input_refill(input)) {
			skip_damage(&checker);
			bool is_tail = status == JITDUMP_PARTIAL && !input->left.left;
			flag_if(&checker, true, is_tail ? FLAW_PARTIAL_RECORD : FLAW_BAD_FRAMING);
		}
	}

	abandon_unwinding_info(&checker);
	map_for_each(waiting, &checker.tables_by_address)
		abandon_table(&checker, waiting->pointer);
	map_deinit(&checker.tables_by_address);
	map_deinit(&checker.address_by_index);
}
