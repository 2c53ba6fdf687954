/* Names PLT stubs, by following each to its GOT slot and that slot's relocation. */
#include "arch/insn.h"
#include "base/map.h"
#include "native/image_private.h"

struct resolver_search {
	uint64_t vaddr;
	const char *name;
};

static bool keep_resolver(void *context, const struct symbol *symbol)
{
	struct resolver_search *search = context;
	if (symbol->elf_vaddr == search->vaddr &&
	    (!search->name || strlen(symbol->name) < strlen(search->name)))
		search->name = symbol->name;
	return true;
}

static void name_slots(struct image *image, Elf *elf, const char *section_name, bool with_resolvers,
		       struct map *names)
{
	GElf_Shdr header, symbols_header;
	Elf_Scn *section = elf_find_section(elf, section_name, &header);
	Elf_Scn *symbols = section ? elf_getscn(elf, header.sh_link) : NULL;
	if (!symbols || !gelf_getshdr(symbols, &symbols_header))
		return;

	Elf_Data *relocations = elf_getdata(section, NULL), *symbol_data = elf_getdata(symbols, NULL);
	GElf_Rela relocation;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		GElf_Sym symbol;
		int index = (int)GELF_R_SYM(relocation.r_info);
		struct resolver_search search = { (uint64_t)relocation.r_addend };
		if (index && gelf_getsym(symbol_data, index, &symbol))
			search.name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
		else if (with_resolvers) // An indirect function of this file has only its resolver's address.
			image_visit_symbols(image, "", false, keep_resolver, &search);
		if (search.name)
			map_insert(names, relocation.r_offset)->pointer = (void *)search.name;
	}
}

void image_visit_plt(struct image *image, Elf *elf,
		     void (*visit)(void *context, uint64_t elf_vaddr, uint64_t size, char *name),
		     void *context)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };

	CLEANUP(map_deinit) struct map names = { 0 };
	name_slots(image, elf, ".rela.plt", true, &names);
	GElf_Shdr header;
	if (elf_find_section(elf, ".plt.got", &header))
		name_slots(image, elf, ".rela.dyn", false, &names);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		Elf_Data *data = elf_getdata(elf_find_section(elf, sections[i], &header), NULL);
		if (!data || !data->d_buf)
			continue;
		struct plt_stub stub;
		for (size_t at = 0; at < data->d_size; at += stub.size) {
			stub = insn_plt_stub((const uint8_t *)data->d_buf + at, data->d_size - at,
					     header.sh_addr + at, header.sh_entsize);
			const char *name = map_get(&names, stub.slot);
			if (name)
				visit(context, header.sh_addr + at, stub.size, xasprintf("%s@plt", name));
		}
	}
}
