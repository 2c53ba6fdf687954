#include <dwarf.h>

#include "base/hash.h"
#include "base/text.h"
#include "format/dwarf_write.h"

enum { DWARF_VERSION = 4, ARANGES_VERSION = 2, ADDRESS_SIZE = 8, MAX_CALL_DEPTH = 256 };
enum { END_OF_CHILDREN, ABBREV_UNIT, ABBREV_FUNCTION, ABBREV_CALLEE, ABBREV_CALL };

/* A special opcode advances the address and the line, and adds a row, all in one byte. */
enum { LINE_BASE = -5, LINE_RANGE = 14, OPCODE_BASE = 13 };

// clang-format off
static const uint8_t abbreviations[] = {
	ABBREV_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
		DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_comp_dir, DW_FORM_string,
		DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, 0, 0,
	ABBREV_FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes,
		DW_AT_external, DW_FORM_flag_present,
		DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, 0, 0,
	ABBREV_CALLEE, DW_TAG_subprogram, DW_CHILDREN_no,
		DW_AT_inline, DW_FORM_data1, DW_AT_name, DW_FORM_string, 0, 0,
	ABBREV_CALL, DW_TAG_inlined_subroutine, DW_CHILDREN_yes,
		DW_AT_abstract_origin, DW_FORM_ref4, DW_AT_call_file, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata,
		DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, 0, 0,
	0,
};

static const uint8_t line_parameters[] = {
	1, 1, // The least size of an instruction, and the operations in one.
	1, // Each row is a statement.
	(uint8_t)LINE_BASE, LINE_RANGE, OPCODE_BASE,
	0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, // The operands of each standard opcode.
	0, // No directories.
};
// clang-format on

/* A call whose entry has begun, and whose size is known only once the lines leave it. */
struct open_call {
	uint32_t call, offset;
	size_t size_at;
};

/* One function on its way into the sections. */
struct unit {
	const struct elf_function *function;
	uint64_t elf_vaddr;
	struct map file_numbers; // By the hash of the name.
	VEC(uint32_t) callee_entries; // For each call, an offset in the unit.
	VEC(struct open_call) open_calls; // Outermost first.
};

static void unit_deinit(struct unit *unit)
{
	map_deinit(&unit->file_numbers);
	vec_free(&unit->callee_entries);
	vec_free(&unit->open_calls);
}

static struct map_entry *file_entry(struct unit *unit, const char *file)
{
	return map_insert(&unit->file_numbers, hash_bytes(file, strlen(file), 0));
}

/* An empty name would end the table of files. */
static const char *file_name(const char *file)
{
	return *file ? file : "??";
}

static void put_file(struct buffer *out, struct unit *unit, const char *file)
{
	struct map_entry *number = file_entry(unit, file);
	if (number->value)
		return;
	number->value = unit->file_numbers.count;
	AUTO_FREE char *name = text_printable(file_name(file));
	dwarf_put_string(out, name);
	buffer_put(out, (uint8_t[3]){ 0 }, 3); // No directory, time or size.
}

static void put_opcode(struct buffer *out, uint8_t opcode, uint64_t operand)
{
	buffer_u8(out, opcode);
	buffer_varint(out, operand);
}

static void put_extended_opcode(struct buffer *out, uint8_t opcode, size_t operand_size)
{
	put_opcode(out, 0, 1 + operand_size);
	buffer_u8(out, opcode);
}

static void put_row(struct buffer *out, uint64_t bytes, int64_t lines)
{
	if (lines < LINE_BASE || lines >= LINE_BASE + LINE_RANGE) {
		buffer_u8(out, DW_LNS_advance_line);
		dwarf_put_signed(out, lines);
		lines = 0;
	}
	uint64_t opcode = OPCODE_BASE + (uint64_t)(lines - LINE_BASE);
	if (opcode + bytes * LINE_RANGE <= UINT8_MAX)
		opcode += bytes * LINE_RANGE;
	else
		put_opcode(out, DW_LNS_advance_pc, bytes);
	buffer_u8(out, (uint8_t)opcode);
}

static void put_line_table(struct buffer *out, struct unit *unit)
{
	const struct elf_function *function = unit->function;
	size_t table = dwarf_begin_length(out);
	buffer_u16(out, DWARF_VERSION);
	size_t header = dwarf_begin_length(out);
	buffer_put(out, line_parameters, sizeof(line_parameters));
	for (size_t i = 0; i < function->line_count; i++)
		put_file(out, unit, function->lines[i].file);
	for (size_t i = 0; i < function->call_count; i++)
		put_file(out, unit, function->calls[i].file);
	buffer_u8(out, 0);
	dwarf_end_length(out, header);

	put_extended_opcode(out, DW_LNE_set_address, ADDRESS_SIZE);
	buffer_u64(out, unit->elf_vaddr);
	struct elf_line last = { .line = 1, .file = function->lines->file };
	for (size_t i = 0; i < function->line_count; i++) {
		const struct elf_line *line = &function->lines[i];
		if (strcmp(line->file, last.file) != 0)
			put_opcode(out, DW_LNS_set_file, file_entry(unit, line->file)->value);
		put_row(out, line->offset - last.offset, (int64_t)line->line - last.line);
		last = *line;
	}
	put_opcode(out, DW_LNS_advance_pc, function->size - last.offset);
	put_extended_opcode(out, DW_LNE_end_sequence, 0);
	dwarf_end_length(out, table);
}

static void open_call(struct buffer *out, struct unit *unit, uint32_t number, uint32_t offset)
{
	const struct elf_call *call = &unit->function->calls[number];
	buffer_u8(out, ABBREV_CALL);
	buffer_u32(out, unit->callee_entries.items[number]);
	buffer_varint(out, file_entry(unit, call->file)->value);
	buffer_varint(out, call->line);
	buffer_u64(out, unit->elf_vaddr + offset);
	vec_push(&unit->open_calls, (struct open_call){ number, offset, out->count });
	buffer_u32(out, 0);
}

/* Makes the open calls those that lead to @p innermost. A call in several pieces gets an entry for each. */
static void enter_call(struct buffer *out, struct unit *unit, uint32_t innermost, uint32_t offset)
{
	uint32_t path[MAX_CALL_DEPTH];
	size_t first = MAX_CALL_DEPTH, shared = 0;
	for (uint32_t call = innermost; call != ELF_NO_CALL && first;
	     call = unit->function->calls[call].outer)
		path[--first] = call;
	while (shared < unit->open_calls.count && first + shared < MAX_CALL_DEPTH &&
	       unit->open_calls.items[shared].call == path[first + shared])
		shared++;

	for (; unit->open_calls.count > shared; unit->open_calls.count--) {
		const struct open_call *ended = vec_last(&unit->open_calls);
		dwarf_set_u32(out, ended->size_at, offset - ended->offset);
		buffer_u8(out, END_OF_CHILDREN);
	}
	for (size_t at = first + shared; at < MAX_CALL_DEPTH; at++)
		open_call(out, unit, path[at], offset);
}

static void put_name_and_range(struct buffer *out, const char *name, const struct unit *unit)
{
	dwarf_put_string(out, name);
	buffer_u64(out, unit->elf_vaddr);
	buffer_u32(out, unit->function->size);
}

static void put_entries(struct buffer *out, struct unit *unit, size_t line_table_offset)
{
	const struct elf_function *function = unit->function;
	size_t unit_offset = out->count, begin = dwarf_begin_length(out);
	buffer_u16(out, DWARF_VERSION);
	buffer_u32(out, 0); // All units share the abbreviations.
	buffer_u8(out, ADDRESS_SIZE);

	buffer_u8(out, ABBREV_UNIT);
	buffer_u32(out, (uint32_t)line_table_offset);
	dwarf_put_string(out, "."); // elfutils needs a folder for relative paths.
	put_name_and_range(out, file_name(function->lines->file), unit);
	for (size_t i = 0; i < function->call_count; i++) {
		vec_push(&unit->callee_entries, (uint32_t)(out->count - unit_offset));
		buffer_u8(out, ABBREV_CALLEE);
		buffer_u8(out, DW_INL_inlined);
		AUTO_FREE char *name = text_printable(function->calls[i].callee);
		dwarf_put_string(out, name);
	}

	buffer_u8(out, ABBREV_FUNCTION);
	put_name_and_range(out, function->name, unit);
	for (size_t i = 0; i < function->line_count; i++)
		enter_call(out, unit, function->lines[i].call, function->lines[i].offset);
	enter_call(out, unit, ELF_NO_CALL, function->size);
	buffer_u8(out, END_OF_CHILDREN); // Of the function,
	buffer_u8(out, END_OF_CHILDREN); // and of the unit.
	dwarf_end_length(out, begin);
}

static void put_range(struct buffer *out, uint64_t elf_vaddr, uint32_t size, size_t unit_offset)
{
	size_t set = dwarf_begin_length(out);
	buffer_u16(out, ARANGES_VERSION);
	buffer_u32(out, (uint32_t)unit_offset);
	buffer_u8(out, ADDRESS_SIZE);
	buffer_put(out, (uint8_t[5]){ 0 }, 5); // No segments, and padding.
	buffer_u64(out, elf_vaddr);
	buffer_u64(out, size);
	buffer_put(out, (uint64_t[2]){ 0 }, 2 * sizeof(uint64_t));
	dwarf_end_length(out, set);
}

void debug_sections_add(struct debug_sections *debug, const struct elf_function *function, uint64_t elf_vaddr)
{
	if (!function->line_count || debug->info.count > INT32_MAX || debug->line.count > INT32_MAX)
		return;
	if (!debug->abbrev.count)
		buffer_put(&debug->abbrev, abbreviations, sizeof(abbreviations));
	put_range(&debug->aranges, elf_vaddr, function->size, debug->info.count);

	CLEANUP(unit_deinit) struct unit unit = { function, elf_vaddr };
	size_t line_table_offset = debug->line.count;
	put_line_table(&debug->line, &unit);
	put_entries(&debug->info, &unit, line_table_offset);
}

void debug_sections_deinit(struct debug_sections *debug)
{
	buffer_deinit(&debug->abbrev);
	buffer_deinit(&debug->info);
	buffer_deinit(&debug->line);
	buffer_deinit(&debug->aranges);
}
