#include "native/rebuild.h"

#include <elf.h>

struct rebuilt_file {
	struct buffer *file;
	Elf64_Ehdr header;
	uint64_t bias;
};

static bool read_at(const struct rebuilt_file *layout, uint64_t offset, void *out, size_t size)
{
	struct cursor c = buffer_cursor(layout->file);
	cursor_bytes(&c, offset);
	const uint8_t *bytes = cursor_bytes(&c, size);
	return bytes && memcpy(out, bytes, size);
}

static bool read_segment(const struct rebuilt_file *layout, unsigned index, Elf64_Phdr *out)
{
	return index < layout->header.e_phnum &&
	       read_at(layout, layout->header.e_phoff + index * sizeof(*out), out, sizeof(*out));
}

/* glibc's loader has added the bias to the addresses in the dynamic section; musl's has not. */
static uint64_t offset_of(const struct rebuilt_file *layout, uint64_t address)
{
	uint64_t vaddr = address >= layout->bias ? address - layout->bias : address;
	Elf64_Phdr segment;
	for (unsigned i = 0; read_segment(layout, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && vaddr - segment.p_vaddr < segment.p_filesz)
			return segment.p_offset + vaddr - segment.p_vaddr;
	}
	return 0;
}

/* Section headers are never mapped, so make those of .dynsym and .dynstr from the dynamic section. */
static void add_symbol_sections(struct rebuilt_file *layout, uint64_t dynamic_offset)
{
	Elf64_Shdr sections[] = {
		{ 0 },
		{ .sh_type = SHT_STRTAB },
		{ .sh_type = SHT_DYNSYM, .sh_link = 1, .sh_entsize = sizeof(Elf64_Sym) },
	};
	Elf64_Shdr *names = &sections[1], *symbols = &sections[2];

	// Nothing gives the number of symbols, but their table ends where the next table begins.
	AUTO_VEC(uint64_t) tables = { 0 };
	Elf64_Dyn entry;
	for (uint64_t at = dynamic_offset; read_at(layout, at, &entry, sizeof(entry)) && entry.d_tag;
	     at += sizeof(entry)) {
		uint64_t offset = offset_of(layout, entry.d_un.d_ptr);
		if (entry.d_tag == DT_SYMTAB)
			symbols->sh_offset = offset;
		else if (entry.d_tag == DT_STRSZ)
			names->sh_size = entry.d_un.d_val;
		else if (entry.d_tag == DT_STRTAB)
			names->sh_offset = offset;
		if (entry.d_tag == DT_STRTAB || entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH ||
		    entry.d_tag == DT_VERSYM)
			vec_push(&tables, offset);
	}
	vec_for_each(table, &tables) {
		uint64_t size = (*table - symbols->sh_offset) / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
		if (*table > symbols->sh_offset && (!symbols->sh_size || size < symbols->sh_size))
			symbols->sh_size = size;
	}

	vec_extend_to(layout->file, roundup(layout->file->count, sizeof(uint64_t)));
	layout->header.e_shoff = layout->file->count;
	layout->header.e_shnum = ARRAY_SIZE(sections);
	layout->header.e_shentsize = sizeof(Elf64_Shdr);
	buffer_put(layout->file, sections, sizeof(sections));
}

struct image *image_rebuild(struct buffer *file, uint64_t load_address, const char *path)
{
	struct rebuilt_file layout = { .file = file };
	if (read_at(&layout, 0, &layout.header, sizeof(layout.header))) {
		layout.header.e_shoff = layout.header.e_shnum = layout.header.e_shstrndx = 0;
		uint64_t dynamic_offset = 0;
		Elf64_Phdr segment;
		for (unsigned i = 0; read_segment(&layout, i, &segment); i++) {
			if (segment.p_type == PT_LOAD && segment.p_offset == 0)
				layout.bias = load_address - segment.p_vaddr;
			else if (segment.p_type == PT_DYNAMIC)
				dynamic_offset = segment.p_offset;
		}
		if (dynamic_offset)
			add_symbol_sections(&layout, dynamic_offset);
		memcpy(file->items, &layout.header, sizeof(layout.header));
	}
	struct buffer taken = *file;
	*file = (struct buffer){ 0 };
	return image_from_memory(taken.items, taken.count, path);
}
