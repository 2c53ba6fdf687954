#include "elf_excerpt.h"

#include <err.h>

#include "base/file.h"
#include "base/intern.h"
#include "fixture.h"
#include "native/cfi.h"
#include "native/image_private.h"

/* The table of .eh_frame_hdr follows four encodings, a pointer and its length. */
enum { TABLE_LENGTH_AT = 8, TABLE_AT = 12 };

struct table_entry {
	int32_t function, fde; // Both from the start of the section.
};

struct symbol_table {
	VEC(Elf64_Sym) symbols;
	struct buffer names;
};

/* What was asked of one file. */
struct excerpt {
	struct image *image;
	struct intern_table seen;
	struct buffer pieces; // Records of the fixture.
	struct symbol_table dynsym, symtab;
	VEC(uint64_t) unwound, bounded; // Addresses that were looked up for a row, or for their function.
};

static VEC(struct excerpt *) excerpts;
static struct map excerpt_by_cfi;
static bool answering; // What a function reads to find its answer is not needed again.

static struct excerpt *find_excerpt(const char *path)
{
	vec_for_each(excerpt, &excerpts) {
		if (strcmp(image_path((*excerpt)->image), path) == 0)
			return *excerpt;
	}
	return NULL;
}

static struct excerpt *excerpt_of(const struct image *image)
{
	if (!find_excerpt(image_path(image))) {
		struct excerpt excerpt = { image_hold((struct image *)image) };
		vec_push(&excerpts, xmemdup(&excerpt, sizeof(excerpt)));
	}
	return find_excerpt(image_path(image));
}

static bool is_new(struct excerpt *excerpt, uint64_t a, uint64_t b, uint64_t c)
{
	bool added;
	intern(&excerpt->seen, (uint64_t[]){ a, b, c }, 3 * sizeof(uint64_t), &added);
	return added;
}

/* 0 for an address in .bss. */
static uint64_t offset_of(const struct image *image, uint64_t elf_vaddr)
{
	vec_for_each(segment, &image->segments) {
		if (elf_vaddr - segment->vaddr < segment->file_size)
			return elf_vaddr - segment->vaddr + segment->file_offset;
	}
	return 0;
}

static void put_piece(struct buffer *out, uint64_t file_offset, const void *bytes, size_t size)
{
	FIXTURE_PUT(out, FIXTURE_FILE_BYTES, file_offset, size);
	buffer_put(out, bytes, size);
}

static void keep_bytes(struct excerpt *excerpt, uint64_t elf_vaddr, const void *bytes, size_t size)
{
	uint64_t offset = offset_of(excerpt->image, elf_vaddr);
	if (offset && is_new(excerpt, offset, size, 0))
		put_piece(&excerpt->pieces, offset, bytes, size);
}

static void keep_symbol(struct image *image, const struct symbol *symbol, bool unexported, unsigned type)
{
	struct excerpt *excerpt = excerpt_of(image);
	struct symbol_table *table = unexported ? &excerpt->symtab : &excerpt->dynsym;
	if (!is_new(excerpt, (uintptr_t)symbol->name, (uintptr_t)table, type))
		return;
	if (!table->names.count)
		buffer_u8(&table->names, 0);
	vec_push(&table->symbols,
		 (Elf64_Sym){ (Elf64_Word)table->names.count, ELF64_ST_INFO(STB_GLOBAL, type),
			      .st_shndx = SHN_ABS, symbol->elf_vaddr, symbol->size });
	buffer_put(&table->names, symbol->name, strlen(symbol->name) + 1);
}

struct visit {
	struct image *image;
	bool unexported;
	bool (*visit)(void *context, const struct symbol *symbol);
	void *context;
};

static bool keep_visited(void *context, const struct symbol *symbol)
{
	struct visit *visit = context;
	if (!answering)
		keep_symbol(visit->image, symbol, visit->unexported, STT_OBJECT);
	return visit->visit(visit->context, symbol);
}

/* The linker puts each __wrap_ function in the place of the one that it is named after. */
#define WRAP(function) __typeof__(function) __real_##function, __wrap_##function
WRAP(image_read);
WRAP(image_find_section);
WRAP(image_find_bytes);
WRAP(image_find_symbol);
WRAP(image_visit_symbols);
WRAP(image_symbol_at);
WRAP(image_function_bounds);
WRAP(image_cfi);
WRAP(cfi_find);

bool __wrap_image_read(const struct image *image, uint64_t elf_vaddr, void *bytes, size_t size)
{
	bool read = __real_image_read(image, elf_vaddr, bytes, size);
	if (read && !answering)
		keep_bytes(excerpt_of(image), elf_vaddr, bytes, size);
	return read;
}

/* An excerpt has no names for its sections, so a replay would find none. */
bool __wrap_image_find_section(UNUSED const struct image *image, UNUSED const char *name,
			       UNUSED struct segment *section_out)
{
	return false;
}

bool __wrap_image_find_bytes(struct image *image, uint64_t from, const void *bytes, size_t size,
			     uint64_t *elf_vaddr_out)
{
	answering = true;
	bool found = __real_image_find_bytes(image, from, bytes, size, elf_vaddr_out);
	answering = false;
	if (found)
		keep_bytes(excerpt_of(image), *elf_vaddr_out, bytes, size);
	return found;
}

bool __wrap_image_find_symbol(struct image *image, const char *name, bool unexported,
			      struct symbol *symbol_out)
{
	bool found = __real_image_find_symbol(image, name, unexported, symbol_out);
	if (found)
		keep_symbol(image, symbol_out, unexported, STT_OBJECT);
	return found;
}

void __wrap_image_visit_symbols(struct image *image, const char *prefix, bool unexported,
				bool (*visit)(void *context, const struct symbol *symbol), void *context)
{
	__real_image_visit_symbols(image, prefix, unexported, keep_visited,
				   &(struct visit){ image, unexported, visit, context });
}

bool __wrap_image_symbol_at(struct image *image, uint64_t elf_vaddr, struct symbol *symbol_out)
{
	answering = true;
	bool found = __real_image_symbol_at(image, elf_vaddr, symbol_out);
	answering = false;
	if (found)
		keep_symbol(image, symbol_out, true, STT_FUNC);
	return found;
}

bool __wrap_image_function_bounds(struct image *image, uint64_t elf_vaddr, uint64_t *start_out,
				  uint64_t *end_out)
{
	bool was_answering = answering;
	if (!was_answering)
		vec_push(&excerpt_of(image)->bounded, elf_vaddr);
	answering = true;
	bool found = __real_image_function_bounds(image, elf_vaddr, start_out, end_out);
	answering = was_answering;
	return found;
}

struct cfi *__wrap_image_cfi(struct image *image)
{
	struct cfi *cfi = __real_image_cfi(image);
	map_insert(&excerpt_by_cfi, (uintptr_t)cfi)->pointer = excerpt_of(image);
	return cfi;
}

const struct cfi_row *__wrap_cfi_find(struct cfi *cfi, uint64_t address)
{
	struct excerpt *excerpt = map_get(&excerpt_by_cfi, (uintptr_t)cfi);
	if (excerpt)
		vec_push(&excerpt->unwound, address);
	return __real_cfi_find(cfi, address);
}

static void read_or_exit(const struct image *image, uint64_t elf_vaddr, void *bytes, size_t size)
{
	if (!__real_image_read(image, elf_vaddr, bytes, size))
		errx(1, "the unwind data of %s is not as linkers write it", image_path(image));
}

/* An FDE and a CIE both begin with their length. An FDE goes on with how far back its CIE is. */
static void keep_frame_entry(struct excerpt *excerpt, uint64_t elf_vaddr)
{
	uint32_t head[2];
	read_or_exit(excerpt->image, elf_vaddr, head, sizeof(head));
	size_t size = sizeof(head[0]) + head[0];
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	read_or_exit(excerpt->image, elf_vaddr, bytes, size);
	keep_bytes(excerpt, elf_vaddr, bytes, size);
	if (head[1])
		keep_frame_entry(excerpt, elf_vaddr + sizeof(head[0]) - head[1]);
}

/* The entry that follows a function's is kept too, for it says where that function ends. */
static void keep_unwind_data(struct excerpt *excerpt)
{
	uint64_t base = excerpt->image->eh_frame_hdr_vaddr;
	if (!base)
		return;
	uint8_t head[TABLE_LENGTH_AT];
	uint32_t length;
	AUTO_VEC(struct table_entry) table = { 0 };
	read_or_exit(excerpt->image, base, head, sizeof(head));
	read_or_exit(excerpt->image, base + TABLE_LENGTH_AT, &length, sizeof(length));
	vec_extend_to(&table, length);
	read_or_exit(excerpt->image, base + TABLE_AT, table.items, length * sizeof(*table.items));

	AUTO_FREE bool *kept = xcalloc(length + 1, sizeof(bool));
	size_t unwound = excerpt->unwound.count;
	for (size_t i = 0; i < unwound + excerpt->bounded.count; i++) {
		uint64_t vaddr =
			i < unwound ? excerpt->unwound.items[i] : excerpt->bounded.items[i - unwound];
		size_t next = vec_partition_point(&table, entry, base + (uint64_t)entry->function <= vaddr);
		if (next)
			kept[next - 1] = kept[next] = true;
		if (next && i < unwound)
			keep_frame_entry(excerpt, base + (uint64_t)table.items[next - 1].fde);
	}

	AUTO_BUFFER entries = { 0 };
	for (size_t i = 0; i < length; i++) {
		if (kept[i])
			buffer_put(&entries, &table.items[i], sizeof(*table.items));
	}
	length = (uint32_t)(entries.count / sizeof(*table.items));
	keep_bytes(excerpt, base, head, sizeof(head));
	keep_bytes(excerpt, base + TABLE_LENGTH_AT, &length, sizeof(length));
	keep_bytes(excerpt, base + TABLE_AT, entries.items, entries.count);
}

static Elf64_Shdr put_section(struct buffer *tail, uint64_t tail_offset, unsigned type, const void *bytes,
			      size_t size)
{
	Elf64_Shdr header = { .sh_type = type, .sh_offset = tail_offset + tail->count, .sh_size = size };
	buffer_put(tail, bytes, size);
	vec_extend_to(tail, roundup(tail->count, sizeof(uint64_t)));
	return header;
}

/* The symbol tables and their section headers go after all that is loaded. */
static void put_symbols(struct buffer *tail, uint64_t tail_offset, const struct excerpt *excerpt,
			Elf64_Ehdr *header)
{
	AUTO_VEC(Elf64_Shdr) sections = { 0 };
	vec_extend_to(&sections, 1);
	for (const struct symbol_table *table = &excerpt->dynsym; table <= &excerpt->symtab; table++) {
		Elf64_Shdr symbols =
			put_section(tail, tail_offset, table == &excerpt->dynsym ? SHT_DYNSYM : SHT_SYMTAB,
				    table->symbols.items, table->symbols.count * sizeof(Elf64_Sym));
		symbols.sh_entsize = sizeof(Elf64_Sym);
		symbols.sh_link = (Elf64_Word)sections.count + 1;
		vec_push(&sections, symbols);
		vec_push(&sections,
			 put_section(tail, tail_offset, SHT_STRTAB, table->names.items, table->names.count));
	}
	header->e_shoff = tail_offset + tail->count;
	header->e_shnum = (Elf64_Half)sections.count;
	header->e_shstrndx = SHN_UNDEF; // libelf leaks a table of names that has no .eh_frame.
	buffer_put(tail, sections.items, sections.count * sizeof(Elf64_Shdr));
}

void elf_excerpt_put(struct buffer *out, const char *path, int fd)
{
	SCOPED(image) image = image_from_file(dup(fd), path, -1);
	if (!image)
		return;
	struct excerpt *excerpt = excerpt_of(image);
	keep_unwind_data(excerpt);

	Elf64_Ehdr header;
	fd_read_at(fd, &header, sizeof(header), 0);
	size_t segments_size = header.e_phnum * sizeof(Elf64_Phdr);
	AUTO_FREE void *segments = xmalloc(segments_size);
	fd_read_at(fd, segments, segments_size, header.e_phoff);

	uint64_t tail_offset = header.e_phoff + segments_size;
	vec_for_each(segment, &image->segments)
		tail_offset = MAX(tail_offset,
				  roundup(segment->file_offset + segment->file_size, sizeof(uint64_t)));
	AUTO_BUFFER tail = { 0 };
	put_symbols(&tail, tail_offset, excerpt, &header);

	FIXTURE_PUT(out, FIXTURE_FILE, tail_offset + tail.count);
	fixture_put_path(out, path);
	buffer_put(out, excerpt->pieces.items, excerpt->pieces.count);
	put_piece(out, 0, &header, sizeof(header));
	put_piece(out, header.e_phoff, segments, segments_size);
	put_piece(out, tail_offset, tail.items, tail.count);
}
