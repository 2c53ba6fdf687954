/* The sorted table of .eh_frame_hdr, read as a list of where functions begin. */
#include <dwarf.h>

#include "native/image_private.h"

enum { MAX_TABLE_SIZE = 256 << 20 };

struct starts {
	struct function_start {
		int32_t code, description; // From the start of the section.
	} * items;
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
	while (count--) {
		int32_t code = (int32_t)cursor_u32(&c);
		vec_push(starts, (struct function_start){ code, (int32_t)cursor_u32(&c) });
	}
	return starts;
}

static void destroy_starts(void *starts)
{
	vec_free((struct starts *)starts);
	free(starts);
}

/* Code without unwind data may follow. UINT32_MAX if the FDE is not in the usual encoding. */
static uint32_t described_size(const struct image *image, const struct function_start *start)
{
	struct fde_head {
		uint32_t length, cie;
		int32_t code;
		uint32_t size;
	} head;
	bool is_usual = image_read(image, image->eh_frame_hdr_vaddr + (uint64_t)start->description, &head,
				   sizeof(head)) &&
			(int64_t)start->description + (int64_t)offsetof(struct fde_head, code) + head.code ==
				start->code;
	return is_usual ? head.size : UINT32_MAX;
}

bool image_function_bounds(struct image *image, uint64_t elf_vaddr, uint64_t *start_out, uint64_t *end_out)
{
	const struct starts *starts = image_part(image, PART_STARTS, load_starts, destroy_starts);
	uint64_t base = image->eh_frame_hdr_vaddr;
	size_t next =
		starts ? vec_partition_point(starts, start, base + (uint64_t)start->code <= elf_vaddr) : 0;
	if (!next)
		return false;

	uint64_t start = base + (uint64_t)starts->items[next - 1].code;
	if (elf_vaddr - start >= described_size(image, &starts->items[next - 1]))
		return false;
	vec_for_each(segment, &image->segments) {
		if (start - segment->vaddr >= segment->file_size ||
		    elf_vaddr - segment->vaddr >= segment->file_size)
			continue;
		*start_out = start;
		*end_out = segment->vaddr + segment->file_size;
		if (next < starts->count)
			*end_out = MIN(*end_out, base + (uint64_t)starts->items[next].code);
		return true;
	}
	return false;
}
