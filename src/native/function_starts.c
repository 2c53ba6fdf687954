/* The sorted table of .eh_frame_hdr, read as a list of where functions begin. */
#include <dwarf.h>

#include "native/image_private.h"

enum { MAX_TABLE_SIZE = 256 << 20 };

struct starts {
	int32_t *items; // From the start of the section.
	size_t count, capacity;
};

static void *load_starts(struct image *image)
{
	size_t size = MIN(image->eh_frame_hdr_size, MIN(image->size, MAX_TABLE_SIZE));
	AUTO_FREE uint8_t *bytes = xmalloc(size);
	if (!image_read(image, image->eh_frame_hdr_vaddr, bytes, size))
		return NULL;

	// Every linker uses these encodings.
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor c = cursor_over(bytes, size);
	const uint8_t *encodings = cursor_bytes(&c, sizeof(usual));
	cursor_u32(&c);
	uint32_t count = cursor_u32(&c);
	if (c.overrun || memcmp(encodings, usual, sizeof(usual)) != 0 || count > c.left / 8)
		return NULL;

	struct starts *starts = NEW(struct starts);
	vec_reserve(starts, count);
	while (count--)
		vec_push(starts, (int32_t)cursor_u64(&c));
	return starts;
}

static void destroy_starts(void *starts)
{
	vec_free((struct starts *)starts);
	free(starts);
}

bool image_function_bounds(struct image *image, uint64_t elf_vaddr, uint64_t *start_out, uint64_t *end_out)
{
	const struct starts *starts = image_part(image, PART_STARTS, load_starts, destroy_starts);
	uint64_t base = image->eh_frame_hdr_vaddr;
	size_t next = starts ? vec_partition_point(starts, start, base + (uint64_t)*start <= elf_vaddr) : 0;
	if (!next)
		return false;

	uint64_t start = base + (uint64_t)starts->items[next - 1];
	vec_for_each(segment, &image->segments) {
		if (start - segment->vaddr >= segment->file_size ||
		    elf_vaddr - segment->vaddr >= segment->file_size)
			continue;
		*start_out = start;
		*end_out = segment->vaddr + segment->file_size;
		if (next < starts->count)
			*end_out = MIN(*end_out, base + (uint64_t)starts->items[next]);
		return true;
	}
	return false;
}
