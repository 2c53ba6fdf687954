#include "format/elf_pack.h"

#include <elf.h>
#include <errno.h>

#include "base/file.h"
#include "base/hash.h"
#include "format/dwarf_write.h"

enum {
	WRITE_SIZE = 256 * 1024,
	PAGE_ALIGNMENT = 4096,
	CODE_ALIGNMENT = 16,
	TABLE_ALIGNMENT = 8,
	TEXT_OFFSET = 512,
	TEXT_SECTION = 2, // After the null section and the note.
	MAX_SEGMENTS = 4,
};

/* What the file begins with. */
struct front {
	Elf64_Ehdr elf;
	Elf64_Phdr segments[MAX_SEGMENTS];
	struct build_id_note {
		Elf64_Nhdr header;
		char owner[sizeof(ELF_NOTE_GNU)];
		uint8_t id[ELF_PACK_BUILD_ID_SIZE];
	} note;
};

_Static_assert(sizeof(struct front) <= TEXT_OFFSET, "the code follows the headers");

struct elf_pack {
	int fd, status;
	struct front front;
	struct buffer pending;
	uint64_t offset; // Of the next byte.
	uint64_t hashes[3]; // Of all that has been written.

	VEC(Elf64_Shdr) sections;
	struct buffer section_names, symbols, symbol_names;
	struct debug_sections debug;
	struct unwind_sections unwind;
};

static void write_out(struct elf_pack *pack, const void *bytes, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(pack->hashes); i++)
		pack->hashes[i] = hash_bytes(bytes, size, pack->hashes[i] + i);
	pack->status = pack->status ?: fd_write_all(pack->fd, bytes, size);
}

static void flush(struct elf_pack *pack)
{
	write_out(pack, pack->pending.items, pack->pending.count);
	pack->pending.count = 0;
}

static void seek(struct elf_pack *pack, uint64_t offset)
{
	flush(pack);
	pack->offset = offset;
	if (lseek(pack->fd, (off_t)offset, SEEK_SET) < 0)
		pack->status = pack->status ?: -errno;
}

static void put(struct elf_pack *pack, const void *bytes, size_t size)
{
	if (pack->pending.count + size > WRITE_SIZE)
		flush(pack);
	if (size > WRITE_SIZE)
		write_out(pack, bytes, size);
	else
		buffer_put(&pack->pending, bytes, size);
	pack->offset += size;
}

static void skip(struct elf_pack *pack, uint64_t size)
{
	static const uint8_t zeroes[PAGE_ALIGNMENT];
	if (size <= sizeof(zeroes))
		put(pack, zeroes, size);
	else
		seek(pack, pack->offset + size);
}

static void align(struct elf_pack *pack, uint64_t alignment)
{
	skip(pack, -pack->offset % alignment);
}

struct elf_pack *elf_pack_create(int fd, uint16_t machine)
{
	struct elf_pack *pack = NEW(struct elf_pack);
	pack->fd = fd;
	pack->front.elf = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_phoff = offsetof(struct front, segments),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_shentsize = sizeof(Elf64_Shdr),
	};
	pack->front.note =
		(struct build_id_note){ { sizeof(ELF_NOTE_GNU), ELF_PACK_BUILD_ID_SIZE, NT_GNU_BUILD_ID },
					ELF_NOTE_GNU };
	skip(pack, TEXT_OFFSET);

	// Each table begins with an entry that stands for nothing.
	vec_extend_to(&pack->sections, 1);
	buffer_put(&pack->symbols, &(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
	buffer_u8(&pack->section_names, 0);
	buffer_u8(&pack->symbol_names, 0);
	return pack;
}

void elf_pack_destroy(struct elf_pack *pack)
{
	vec_free(&pack->sections);
	buffer_deinit(&pack->pending);
	buffer_deinit(&pack->section_names);
	buffer_deinit(&pack->symbols);
	buffer_deinit(&pack->symbol_names);
	debug_sections_deinit(&pack->debug);
	unwind_sections_deinit(&pack->unwind);
	free(pack);
}

uint64_t elf_pack_add(struct elf_pack *pack, const struct elf_function *function)
{
	skip(pack, (function->remote_addr - pack->offset) % CODE_ALIGNMENT); // It keeps its alignment.
	Elf64_Sym symbol = {
		.st_name = (uint32_t)pack->symbol_names.count,
		.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
		.st_shndx = TEXT_SECTION,
		.st_value = pack->offset,
		.st_size = function->size,
	};
	buffer_put(&pack->symbols, &symbol, sizeof(symbol));
	dwarf_put_string(&pack->symbol_names, function->name);
	debug_sections_add(&pack->debug, function, symbol.st_value);
	unwind_sections_add(&pack->unwind, function, symbol.st_value);

	if (function->bytes)
		put(pack, function->bytes, function->size);
	else
		skip(pack, function->size);
	return symbol.st_value;
}

static void add_section(struct elf_pack *pack, const char *name, Elf64_Shdr section)
{
	section.sh_name = (uint32_t)pack->section_names.count;
	section.sh_addr = section.sh_flags & SHF_ALLOC ? section.sh_offset : 0;
	dwarf_put_string(&pack->section_names, name);
	vec_push(&pack->sections, section);
}

/* Writes a section, unless it is empty. */
static void put_section(struct elf_pack *pack, const char *name, const struct buffer *bytes,
			Elf64_Shdr section)
{
	if (!bytes->count)
		return;
	section.sh_addralign = section.sh_addralign ?: 1;
	align(pack, section.sh_addralign);
	section.sh_offset = pack->offset;
	add_section(pack, name, section);
	vec_last(&pack->sections)->sh_size = bytes->count; // Only now, as these may be the sections' names.
	put(pack, bytes->items, bytes->count);
}

static void add_segment(struct elf_pack *pack, uint32_t type, uint32_t flags, uint64_t offset, uint64_t size,
			uint64_t alignment)
{
	pack->front.segments[pack->front.elf.e_phnum++] =
		(Elf64_Phdr){ type, flags, offset, offset, offset, size, size, alignment };
}

static void add_segment_of_last_section(struct elf_pack *pack, uint32_t type)
{
	const Elf64_Shdr *last = vec_last(&pack->sections);
	add_segment(pack, type, PF_R, last->sh_offset, last->sh_size, last->sh_addralign);
}

static void put_loaded_sections(struct elf_pack *pack)
{
	add_section(pack, ".note.gnu.build-id",
		    (Elf64_Shdr){ .sh_type = SHT_NOTE,
				  .sh_flags = SHF_ALLOC,
				  .sh_offset = offsetof(struct front, note),
				  .sh_size = sizeof(pack->front.note),
				  .sh_addralign = sizeof(uint32_t) });
	add_segment_of_last_section(pack, PT_NOTE);
	add_section(pack, ".text",
		    (Elf64_Shdr){ .sh_type = SHT_PROGBITS,
				  .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
				  .sh_offset = TEXT_OFFSET,
				  .sh_size = pack->offset - TEXT_OFFSET,
				  .sh_addralign = CODE_ALIGNMENT });

	Elf64_Shdr unwind = { .sh_type = SHT_PROGBITS,
			      .sh_flags = SHF_ALLOC,
			      .sh_addralign = sizeof(uint32_t) };
	align(pack, TABLE_ALIGNMENT);
	unwind_sections_finish(&pack->unwind, pack->offset);
	put_section(pack, ".eh_frame", &pack->unwind.eh_frame, unwind);
	put_section(pack, ".eh_frame_hdr", &pack->unwind.eh_frame_hdr, unwind);
	if (pack->unwind.eh_frame_hdr.count)
		add_segment_of_last_section(pack, PT_GNU_EH_FRAME);
	add_segment(pack, PT_LOAD, PF_R | PF_X, 0, pack->offset, PAGE_ALIGNMENT);
	add_segment(pack, PT_GNU_STACK, PF_R | PF_W, 0, 0, CODE_ALIGNMENT);
}

static void put_tables(struct elf_pack *pack)
{
	const Elf64_Shdr plain = { .sh_type = SHT_PROGBITS }, names = { .sh_type = SHT_STRTAB };
	put_section(pack, ".debug_aranges", &pack->debug.aranges, plain);
	put_section(pack, ".debug_info", &pack->debug.info, plain);
	put_section(pack, ".debug_abbrev", &pack->debug.abbrev, plain);
	put_section(pack, ".debug_line", &pack->debug.line, plain);
	put_section(pack, ".symtab", &pack->symbols,
		    (Elf64_Shdr){ .sh_type = SHT_SYMTAB,
				  .sh_link = (uint32_t)pack->sections.count + 1, // Its names come next.
				  .sh_info = 1, // The first that is not local.
				  .sh_addralign = TABLE_ALIGNMENT,
				  .sh_entsize = sizeof(Elf64_Sym) });
	put_section(pack, ".strtab", &pack->symbol_names, names);
	put_section(pack, ".shstrtab", &pack->section_names, names);

	align(pack, TABLE_ALIGNMENT);
	pack->front.elf.e_shoff = pack->offset;
	pack->front.elf.e_shnum = (uint16_t)pack->sections.count;
	pack->front.elf.e_shstrndx = (uint16_t)(pack->sections.count - 1);
	put(pack, pack->sections.items, pack->sections.count * sizeof(Elf64_Shdr));
}

int elf_pack_finish(struct elf_pack *pack, uint8_t build_id_out[ELF_PACK_BUILD_ID_SIZE])
{
	put_loaded_sections(pack);
	put_tables(pack);

	seek(pack, 0);
	memcpy(pack->front.note.id, pack->hashes, ELF_PACK_BUILD_ID_SIZE);
	memcpy(build_id_out, pack->hashes, ELF_PACK_BUILD_ID_SIZE);
	write_out(pack, &pack->front, sizeof(pack->front));
	return pack->status;
}
