#include "native/jit_object.h"

#include "arch/relocation.h"
#include "base/map.h"
#include "native/debug_info.h"
#include "native/image_private.h"

struct object {
	uint8_t *bytes;
	size_t size;
	Elf64_Ehdr *header;
	Elf64_Shdr *sections;
};

/* NULL unless all of it is inside the object and aligned. */
static void *table_at(const struct object *object, uint64_t offset, uint64_t size)
{
	return offset <= object->size && size <= object->size - offset && offset % sizeof(uint64_t) == 0
		       ? object->bytes + offset
		       : NULL;
}

static Elf64_Shdr section(const struct object *object, uint64_t index)
{
	return index && index < object->header->e_shnum ? object->sections[index] : (Elf64_Shdr){ 0 };
}

static void place_symbols(const struct object *object, Elf64_Shdr table)
{
	Elf64_Sym *symbols = table_at(object, table.sh_offset, table.sh_size);
	for (size_t i = 0; symbols && i < table.sh_size / sizeof(*symbols); i++)
		symbols[i].st_value += section(object, symbols[i].st_shndx).sh_addr;
}

static void relocate(const struct object *object, Elf64_Shdr table)
{
	Elf64_Shdr target = section(object, table.sh_info), symbol_table = section(object, table.sh_link);
	const Elf64_Rela *relocations = table_at(object, table.sh_offset, table.sh_size);
	const Elf64_Sym *symbols = table_at(object, symbol_table.sh_offset, symbol_table.sh_size);
	if (!relocations || !symbols || target.sh_offset > object->size)
		return;

	uint64_t room = MIN(target.sh_size, object->size - target.sh_offset);
	for (size_t i = 0; i < table.sh_size / sizeof(*relocations); i++) {
		Elf64_Rela r = relocations[i];
		struct relocation_kind kind = relocation_kind(ELF64_R_TYPE(r.r_info));
		if (ELF64_R_SYM(r.r_info) >= symbol_table.sh_size / sizeof(*symbols) || r.r_offset > room ||
		    kind.size > room - r.r_offset)
			continue;
		uint64_t value = symbols[ELF64_R_SYM(r.r_info)].st_value + (uint64_t)r.r_addend;
		value -= kind.relative ? target.sh_addr + r.r_offset : 0;
		memcpy(object->bytes + target.sh_offset + r.r_offset, &value, kind.size);
	}
}

/* Does what is left of a linker's work, so that the object reads like a program. */
static void link_object(struct object *object)
{
	object->header = table_at(object, 0, sizeof(Elf64_Ehdr));
	if (!object->header || memcmp(object->bytes, ELFMAG, SELFMAG) != 0 ||
	    object->header->e_type != ET_REL)
		return;
	object->sections =
		table_at(object, object->header->e_shoff, object->header->e_shnum * sizeof(Elf64_Shdr));
	if (!object->sections)
		return;

	// Copies, since the tables that are changed below might lie over them.
	AUTO_FREE Elf64_Ehdr *header = xmemdup(object->header, sizeof(*header));
	AUTO_FREE Elf64_Shdr *sections = xmemdup(object->sections, header->e_shnum * sizeof(*sections));
	object->header->e_type = ET_EXEC;
	struct object fixed = { object->bytes, object->size, header, sections };
	for (size_t i = 0; i < header->e_shnum; i++) {
		if (sections[i].sh_type == SHT_SYMTAB)
			place_symbols(&fixed, sections[i]);
	}
	for (size_t i = 0; i < header->e_shnum; i++) {
		if (sections[i].sh_type == SHT_RELA)
			relocate(&fixed, sections[i]);
	}
}

struct reading {
	struct image *image;
	struct debug_info *debug_info;
	struct cursor eh_frame;
	uint64_t eh_frame_address;
	struct map fde_by_function;
	void (*visit)(void *context, struct code *code);
	void *context;
};

/* A function's address is relative, and has 4 or 8 bytes by the code model. Only one reading names a
 * function. */
static void index_eh_frame(struct reading *reading)
{
	for (struct cursor c = reading->eh_frame; c.left && !c.overrun;) {
		uint64_t offset = (uint64_t)(c.next - reading->eh_frame.next);
		struct cursor entry = cursor_split(&c, cursor_u32(&c));
		uint32_t back_to_cie = cursor_u32(&entry);
		uint64_t distance = cursor_u64(&entry),
			 field = reading->eh_frame_address + offset + 2 * sizeof(uint32_t);
		if (back_to_cie && !entry.overrun) {
			map_insert(&reading->fde_by_function, field + distance)->value = offset;
			map_insert(&reading->fde_by_function, field + (uint64_t)(int32_t)distance)->value =
				offset;
		}
	}
}

static bool copy_entry(struct cursor eh_frame, uint64_t offset, struct buffer *out)
{
	cursor_bytes(&eh_frame, offset);
	uint32_t size = cursor_u32(&eh_frame);
	const uint8_t *bytes = cursor_bytes(&eh_frame, size);
	buffer_u32(out, size);
	buffer_put(out, bytes, bytes ? size : 0);
	return bytes;
}

/* The function's own FDE, with its CIE moved up before it so that its relative address still holds. */
static void add_unwind_data(const struct reading *reading, struct code *code)
{
	const struct map_entry *fde = map_find(&reading->fde_by_function, code->start);
	if (!fde)
		return;
	struct cursor link = reading->eh_frame;
	cursor_bytes(&link, fde->value + sizeof(uint32_t));
	AUTO_BUFFER data = { 0 };
	if (!copy_entry(reading->eh_frame, fde->value + sizeof(uint32_t) - cursor_u32(&link), &data))
		return;
	size_t cie_size = data.count;
	copy_entry(reading->eh_frame, fde->value, &data);
	memcpy(data.items + cie_size + sizeof(uint32_t),
	       &(uint32_t){ (uint32_t)(cie_size + sizeof(uint32_t)) }, sizeof(uint32_t));

	code->eh_frame.size = (uint32_t)data.count;
	code->eh_frame.address = reading->eh_frame_address + fde->value - cie_size;
	code->eh_frame.bytes = TAKE(data.items);
}

static bool read_function(void *context, const struct symbol *symbol)
{
	struct reading *reading = context;
	struct symbol shown;
	if (!symbol->size || !image_symbol_at(reading->image, symbol->elf_vaddr, &shown) ||
	    shown.name != symbol->name)
		return true;

	AUTO_FREE char *name = symbol_display_name(symbol->name);
	SCOPED(function) function = function_create(name, NULL, 0, NULL);
	SCOPED(code) code =
		code_create(function, (struct tier){ CODE_GENERATED }, shown.elf_vaddr, (uint32_t)shown.size);
	if (reading->debug_info)
		debug_info_describe(reading->debug_info, code);
	add_unwind_data(reading, code);
	reading->visit(reading->context, code);
	return true;
}

bool jit_object_read(uint8_t *bytes, size_t size, void (*visit)(void *context, struct code *code),
		     void *context)
{
	link_object(&(struct object){ bytes, size });
	SCOPED(image) image = image_from_memory(bytes, size, "");
	if (!image)
		return false;

	struct reading reading = { image, debug_info_open(image), .visit = visit, .context = context };
	CLEANUP(elf_file_close) struct elf_file file = image_open_elf(image);
	GElf_Shdr header;
	const Elf_Data *data = elf_rawdata(elf_find_section(file.elf, ".eh_frame", &header), NULL);
	if (data && data->d_buf) {
		reading.eh_frame = cursor_over(data->d_buf, data->d_size);
		reading.eh_frame_address = header.sh_addr;
		index_eh_frame(&reading);
	}
	image_visit_symbols(image, "", true, read_function, &reading);
	map_deinit(&reading.fde_by_function);
	if (reading.debug_info)
		debug_info_destroy(reading.debug_info);
	return true;
}
