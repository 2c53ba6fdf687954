#include <dwarf.h>

#include "base/hash.h"
#include "format/dwarf_write.h"

enum { DWARF_VERSION = 4, ARANGES_VERSION = 2, ADDRESS_SIZE = 8 };
enum { ABBREV_UNIT = 1, ABBREV_FUNCTION };

/* A special opcode advances the address and the line, and adds a row, all in one byte. */
enum { LINE_BASE = -5, LINE_RANGE = 14, OPCODE_BASE = 13 };

// clang-format off
static const uint8_t abbreviations[] = {
	ABBREV_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
		DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_comp_dir, DW_FORM_string,
		DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, 0, 0,
	ABBREV_FUNCTION, DW_TAG_subprogram, DW_CHILDREN_no,
		DW_AT_external, DW_FORM_flag_present,
		DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4, 0, 0,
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

/* An empty name would end the table of files. */
static const char *file_of(const struct elf_line *line)
{
	return *line->file ? line->file : "??";
}

static struct map_entry *file_entry(struct map *numbers, const struct elf_line *line)
{
	return map_insert(numbers, hash_bytes(line->file, strlen(line->file), 0));
}

static void put_files(struct buffer *out, const struct elf_function *function, struct map *numbers)
{
	for (const struct elf_line *line = function->lines; line < function->lines + function->line_count;
	     line++) {
		struct map_entry *file = file_entry(numbers, line);
		if (file->value)
			continue;
		file->value = numbers->count;
		dwarf_put_string(out, file_of(line));
		buffer_put(out, (uint8_t[3]){ 0 }, 3); // No directory, time or size.
	}
	buffer_u8(out, 0);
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

static void put_line_table(struct buffer *out, const struct elf_function *function, uint64_t elf_vaddr)
{
	CLEANUP(map_deinit) struct map numbers = { 0 };
	size_t table = dwarf_begin_length(out);
	buffer_u16(out, DWARF_VERSION);
	size_t header = dwarf_begin_length(out);
	buffer_put(out, line_parameters, sizeof(line_parameters));
	put_files(out, function, &numbers);
	dwarf_end_length(out, header);

	put_extended_opcode(out, DW_LNE_set_address, ADDRESS_SIZE);
	buffer_u64(out, elf_vaddr);
	struct elf_line last = { .line = 1, .file = function->lines->file };
	for (size_t i = 0; i < function->line_count && function->lines[i].offset < function->size; i++) {
		const struct elf_line *line = &function->lines[i];
		if (strcmp(line->file, last.file) != 0)
			put_opcode(out, DW_LNS_set_file, file_entry(&numbers, line)->value);
		put_row(out, line->offset - last.offset, (int64_t)line->line - last.line);
		last = *line;
	}
	put_opcode(out, DW_LNS_advance_pc, function->size - last.offset);
	put_extended_opcode(out, DW_LNE_end_sequence, 0);
	dwarf_end_length(out, table);
}

static void put_name_and_range(struct buffer *out, const char *name, uint64_t elf_vaddr, uint32_t size)
{
	dwarf_put_string(out, name);
	buffer_u64(out, elf_vaddr);
	buffer_u32(out, size);
}

static void put_unit(struct buffer *out, const struct elf_function *function, uint64_t elf_vaddr,
		     size_t line_table_offset)
{
	size_t unit = dwarf_begin_length(out);
	buffer_u16(out, DWARF_VERSION);
	buffer_u32(out, 0); // All units share the abbreviations.
	buffer_u8(out, ADDRESS_SIZE);

	buffer_u8(out, ABBREV_UNIT);
	buffer_u32(out, (uint32_t)line_table_offset);
	dwarf_put_string(out, "."); // elfutils needs a folder for relative paths.
	put_name_and_range(out, file_of(function->lines), elf_vaddr, function->size);
	buffer_u8(out, ABBREV_FUNCTION);
	put_name_and_range(out, function->name, elf_vaddr, function->size);
	buffer_u8(out, 0); // No more children.
	dwarf_end_length(out, unit);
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
	put_unit(&debug->info, function, elf_vaddr, debug->line.count);
	put_line_table(&debug->line, function, elf_vaddr);
}

void debug_sections_deinit(struct debug_sections *debug)
{
	buffer_deinit(&debug->abbrev);
	buffer_deinit(&debug->info);
	buffer_deinit(&debug->line);
	buffer_deinit(&debug->aranges);
}
