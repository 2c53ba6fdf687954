#include "native/image_code.h"

#include <inttypes.h>

#include "base/text.h"
#include "code/cache_policies.h"
#include "native/debug_info.h"
#include "native/image_private.h"

enum { MAX_UNNAMED_SIZE = 1 << 20 };

struct image_codes {
	struct debug_info *debug_info;
	struct cache code_by_start;
};

static void *load_codes(struct image *image)
{
	struct image_codes *codes = NEW(struct image_codes);
	codes->debug_info = debug_info_open(image);
	return codes;
}

static void destroy_codes(void *data)
{
	struct image_codes *codes = data;
	cache_clear(&codes->code_by_start, &cache_of_code);
	if (codes->debug_info)
		debug_info_destroy(codes->debug_info);
	free(codes);
}

/* Without a symbol the unwind table gives the extent, so that the samples of one function add up. */
static struct symbol function_around(struct image *image, uint64_t elf_vaddr, bool may_guess)
{
	struct symbol symbol, other;
	uint64_t start, end;
	if (image_symbol_at(image, elf_vaddr, &symbol))
		return symbol;
	if ((image_function_bounds(image, elf_vaddr, &start, &end) ||
	     (may_guess && image_guess_bounds(image, elf_vaddr, &start, &end))) &&
	    end - start <= MAX_UNNAMED_SIZE && !image_symbol_at(image, start, &other))
		return (struct symbol){ start, end - start, NULL };
	return (struct symbol){ elf_vaddr, 1, NULL };
}

static char *name_of(const struct image *image, const struct symbol *symbol)
{
	return symbol->name ? symbol_display_name(symbol->name)
			    : xasprintf("[%s+0x%" PRIx64 "]", path_base(image->path), symbol->elf_vaddr);
}

struct code *image_code_at(struct image *image, uint64_t elf_vaddr, uint64_t now_ns)
{
	struct image_codes *codes = image_part(image, PART_CODE, load_codes, destroy_codes);
	cache_expire(&codes->code_by_start, &cache_of_code, now_ns);
	struct symbol symbol = function_around(image, elf_vaddr, true);
	struct map_entry *entry = cache_insert(&codes->code_by_start, symbol.elf_vaddr);
	if (!entry->pointer) {
		AUTO_FREE char *name = name_of(image, &symbol);
		SCOPED(function) function = function_create(name, NULL, 0, image->path);
		entry->pointer = code_create(function, (struct tier){ CODE_NATIVE }, symbol.elf_vaddr,
					     (uint32_t)symbol.size);
		if (codes->debug_info && symbol.name)
			debug_info_describe(codes->debug_info, entry->pointer);
	}
	return entry->pointer;
}

char *image_name_of_entry(struct image *image, uint64_t elf_vaddr)
{
	// A guess reads much code, and each call in each sampled function asks.
	struct symbol symbol = function_around(image, elf_vaddr, false);
	return symbol.elf_vaddr == elf_vaddr && (symbol.name || symbol.size > 1) ? name_of(image, &symbol)
										 : NULL;
}
