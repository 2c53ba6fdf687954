#include "arch/insn.h"
#include "arch/regs.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "native/image_private.h"

/* .dynsym or .symtab, as the file has it. */
struct symbol_table {
	struct elf_file file;
	const Elf64_Sym *symbols;
	size_t count;
	const char *names;
	size_t names_size;
};

struct function_symbol {
	uint64_t vaddr;
	const char *name;
	uint32_t size;
	uint32_t rank; // Among aliases the lowest is shown.
};

struct functions {
	VEC(struct function_symbol) symbols; // By address, not overlapping.
	VEC(char *) made_names;
};

static bool find_table(struct symbol_table *table, uint32_t type)
{
	Elf *elf = table->file.elf;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		Elf_Data *symbols = elf_getdata(section, NULL),
			 *names = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
		if (!symbols || !symbols->d_buf || symbols->d_type != ELF_T_SYM || !names || !names->d_buf ||
		    !names->d_size || ((const char *)names->d_buf)[names->d_size - 1])
			return false;
		*table = (struct symbol_table){ table->file, symbols->d_buf,
						symbols->d_size / sizeof(Elf64_Sym), names->d_buf,
						names->d_size };
		return true;
	}
	return false;
}

static void *load_exported(struct image *image)
{
	struct symbol_table *table = NEW(struct symbol_table);
	table->file = image_open_elf(image);
	find_table(table, SHT_DYNSYM);
	return table;
}

static void *load_symtab(struct image *image)
{
	struct symbol_table *table = NEW(struct symbol_table);
	table->file = image_open_elf(image);
	if (table->file.elf && !find_table(table, SHT_SYMTAB)) {
		struct elf_file debug = image_open_debug_file(image, table->file.elf);
		elf_file_close(&table->file);
		table->file = debug;
		find_table(table, SHT_SYMTAB);
	}
	return table;
}

static void destroy_table(void *table)
{
	elf_file_close(&((struct symbol_table *)table)->file);
	free(table);
}

static const struct symbol_table *get_table(struct image *image, enum image_part_id id)
{
	return image_part(image, id, id == PART_EXPORTED ? load_exported : load_symtab, destroy_table);
}

/* NULL unless the symbol is defined here. */
static const char *name_of(const struct symbol_table *table, const Elf64_Sym *symbol)
{
	bool usable = symbol->st_shndx != SHN_UNDEF && symbol->st_name && symbol->st_name < table->names_size;
	return usable ? table->names + symbol->st_name : NULL;
}

void image_visit_symbols(struct image *image, const char *prefix, bool unexported,
			 bool (*visit)(void *context, const struct symbol *symbol), void *context)
{
	size_t length = strlen(prefix);
	for (enum image_part_id id = PART_EXPORTED; id <= (unexported ? PART_SYMTAB : PART_EXPORTED); id++) {
		const struct symbol_table *table = get_table(image, id);
		for (size_t i = 0; i < table->count; i++) {
			const Elf64_Sym *symbol = &table->symbols[i];
			const char *name = name_of(table, symbol);
			if (name && (!length || *name == *prefix) && strncmp(name, prefix, length) == 0 &&
			    !visit(context, &(struct symbol){ symbol->st_value, symbol->st_size, name,
							      ELF64_ST_TYPE(symbol->st_info) }))
				return;
		}
	}
}

bool image_imports(struct image *image, const char *name)
{
	const struct symbol_table *table = get_table(image, PART_EXPORTED);
	for (const Elf64_Sym *symbol = table->symbols; symbol && symbol < table->symbols + table->count;
	     symbol++) {
		if (symbol->st_shndx == SHN_UNDEF && symbol->st_name < table->names_size &&
		    strcmp(table->names + symbol->st_name, name) == 0)
			return true;
	}
	return false;
}

struct symbol_search {
	size_t length;
	struct symbol found;
};

static bool keep_if_whole(void *context, const struct symbol *symbol)
{
	struct symbol_search *search = context;
	char next = symbol->name[search->length];
	if (next == '\0' || next == '@')
		search->found = *symbol;
	return !search->found.name;
}

/* Each runtime looks for its symbols in every file of every process, so the answers are kept. */
struct answers {
	pthread_mutex_t lock;
	struct map by_question; // To a struct symbol_search.
};

static void *create_answers(UNUSED struct image *image)
{
	return xmemdup(&(struct answers){ PTHREAD_MUTEX_INITIALIZER }, sizeof(struct answers));
}

static void destroy_answers(void *data)
{
	struct answers *answers = data;
	map_for_each(entry, &answers->by_question)
		free(entry->pointer);
	map_deinit(&answers->by_question);
	free(answers);
}

bool image_find_symbol(struct image *image, const char *name, bool unexported, struct symbol *symbol_out)
{
	struct answers *answers = image_part(image, PART_ANSWERS, create_answers, destroy_answers);
	pthread_mutex_lock(&answers->lock);
	struct map_entry *entry =
		map_insert(&answers->by_question, hash_bytes(name, strlen(name), unexported));
	if (!entry->pointer) {
		entry->pointer =
			xmemdup(&(struct symbol_search){ strlen(name) }, sizeof(struct symbol_search));
		image_visit_symbols(image, name, unexported, keep_if_whole, entry->pointer);
	}
	const struct symbol_search *search = entry->pointer;
	pthread_mutex_unlock(&answers->lock);

	if (search->found.name)
		*symbol_out = search->found;
	return search->found.name;
}

static bool is_code(const struct image *image, const Elf64_Sym *symbol, const char *name)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	if (type != STT_NOTYPE || symbol->st_shndx >= SHN_LORESERVE || name[0] == '$' || name[0] == '.')
		return false;
	vec_for_each(segment, &image->segments) {
		if (segment->executable && symbol->st_value - segment->vaddr < segment->file_size)
			return true;
	}
	return false;
}

/* Prefers the name that a programmer would have called: read over __libc_read. */
static uint32_t rank_of(const Elf64_Sym *symbol, const char *name)
{
	uint32_t underscores = (uint32_t)MIN(strspn(name, "_"), 15), length = (uint32_t)strnlen(name, 255);
	return (uint32_t)!symbol->st_size << 14 |
	       (uint32_t)(ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE) << 13 |
	       (uint32_t)(ELF64_ST_BIND(symbol->st_info) == STB_LOCAL) << 12 | underscores << 8 | length;
}

static void add_table(struct functions *functions, const struct image *image,
		      const struct symbol_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];
		const char *name = name_of(table, symbol);
		if (name && is_code(image, symbol, name))
			vec_push(&functions->symbols,
				 (struct function_symbol){ symbol->st_value, name,
							   (uint32_t)MIN(symbol->st_size, INT32_MAX),
							   rank_of(symbol, name) });
	}
}

static void add_stub(void *context, uint64_t elf_vaddr, uint64_t size, char *name)
{
	struct functions *functions = context;
	vec_push(&functions->made_names, name);
	vec_push(&functions->symbols, (struct function_symbol){ elf_vaddr, name, (uint32_t)size });
}

/* The vDSO's exported functions may only jump to their bodies, which have no symbols. */
static void follow_vdso_jumps(struct functions *functions, struct image *image)
{
	for (size_t i = 0, count = functions->symbols.count; i < count; i++) {
		struct function_symbol symbol = functions->symbols.items[i];
		uint8_t bytes[INSN_MAX_SIZE];
		struct insn insn;
		if (image_read(image, symbol.vaddr, bytes, sizeof(bytes)) &&
		    insn_decode(HOST_MACHINE, bytes, sizeof(bytes), symbol.vaddr, &insn) &&
		    insn.flow == FLOW_JUMP && insn.target)
			vec_push(&functions->symbols,
				 (struct function_symbol){ insn.target, symbol.name, 0, symbol.rank });
	}
}

static int by_address_then_rank(const void *a, const void *b)
{
	const struct function_symbol *x = a, *y = b;
	return COMPARE(x->vaddr, y->vaddr) ?: COMPARE(x->rank, y->rank) ?: strcmp(x->name, y->name);
}

/* Drops aliases and labels inside functions, and gives a symbol without a size the room up to the next. */
static void settle_extents(struct functions *functions, struct image *image)
{
	struct function_symbol *symbols = functions->symbols.items;
	size_t kept = 0;
	vec_for_each(symbol, &functions->symbols) {
		const struct function_symbol *last = kept ? &symbols[kept - 1] : NULL;
		if (!last || (symbol->vaddr != last->vaddr &&
			      (symbol->size || symbol->vaddr - last->vaddr >= last->size)))
			symbols[kept++] = *symbol;
	}
	functions->symbols.count = kept;

	for (size_t i = 0; i < kept; i++) {
		uint64_t start, end = UINT64_MAX, next = i + 1 < kept ? symbols[i + 1].vaddr : UINT64_MAX;
		if (symbols[i].size)
			end = symbols[i].vaddr + symbols[i].size;
		else if (!image_function_bounds(image, symbols[i].vaddr, &start, &end) && next == UINT64_MAX)
			end = symbols[i].vaddr;
		symbols[i].size = (uint32_t)MIN(MIN(end, next) - symbols[i].vaddr, INT32_MAX);
	}
}

static void *load_functions(struct image *image)
{
	struct functions *functions = NEW(struct functions);
	const struct symbol_table *symtab = get_table(image, PART_SYMTAB);
	add_table(functions, image, symtab->count ? symtab : get_table(image, PART_EXPORTED));
	if (strcmp(image->path, IMAGE_VDSO_NAME) == 0)
		follow_vdso_jumps(functions, image);

	CLEANUP(elf_file_close) struct elf_file file = image_open_elf(image);
	image_visit_plt(image, file.elf, add_stub, functions);
	vec_sort(&functions->symbols, by_address_then_rank);
	settle_extents(functions, image);
	return functions;
}

static void destroy_functions(void *data)
{
	struct functions *functions = data;
	vec_for_each(name, &functions->made_names)
		free(*name);
	vec_free(&functions->made_names);
	vec_free(&functions->symbols);
	free(functions);
}

bool image_symbol_at(struct image *image, uint64_t elf_vaddr, struct symbol *symbol_out)
{
	const struct functions *functions =
		image_part(image, PART_FUNCTIONS, load_functions, destroy_functions);
	size_t next = vec_partition_point(&functions->symbols, symbol, symbol->vaddr <= elf_vaddr);
	const struct function_symbol *symbol = next ? &functions->symbols.items[next - 1] : NULL;
	if (!symbol || elf_vaddr - symbol->vaddr >= symbol->size)
		return false;
	*symbol_out = (struct symbol){ symbol->vaddr, symbol->size, symbol->name };
	return true;
}
