/* The extent of a function that has neither a symbol nor unwind data, from the prologues around it. */
#include "arch/insn.h"
#include "arch/regs.h"
#include "code/extent.h"
#include "native/image_private.h"

enum { FIRST_REACH = 2 << 10, LAST_REACH = 128 << 10 };

static const struct segment *text_around(const struct image *image, uint64_t elf_vaddr)
{
	vec_for_each(segment, &image->segments) {
		if (segment->executable && elf_vaddr - segment->vaddr < segment->file_size)
			return segment;
	}
	return NULL;
}

/* Cuts @p window down to the stretch from the last prologue up to @p elf_vaddr to the next one. */
static bool cut_at_prologues(struct code_window *window, uint64_t elf_vaddr, bool may_end_open)
{
	size_t start = elf_vaddr - window->address;
	start -= start % INSN_ALIGNMENT;
	size_t end = start + INSN_ALIGNMENT;
	while (!insn_is_prologue(window->bytes + start, window->size - start)) {
		if (!start)
			return false;
		start -= INSN_ALIGNMENT;
	}
	while (end < window->size && !insn_is_prologue(window->bytes + end, window->size - end))
		end += INSN_ALIGNMENT;
	if (end >= window->size && !may_end_open)
		return false;
	*window = (struct code_window){ window->machine, window->address + start, window->bytes + start,
					MIN(end, window->size) - start };
	return true;
}

bool image_guess_bounds(struct image *image, uint64_t elf_vaddr, uint64_t *start_out, uint64_t *end_out)
{
	const struct segment *text = text_around(image, elf_vaddr);
	for (uint64_t reach = FIRST_REACH; text && reach <= LAST_REACH; reach *= 8) {
		uint64_t before = MIN(elf_vaddr - text->vaddr, reach + elf_vaddr % INSN_ALIGNMENT);
		uint64_t after = MIN(text->vaddr + text->file_size - elf_vaddr, reach);
		AUTO_FREE uint8_t *bytes = xmalloc(before + after);
		struct code_window window = { HOST_MACHINE, elf_vaddr - before, bytes, before + after };
		if (!image_read(image, window.address, bytes, window.size))
			return false;
		if (!cut_at_prologues(&window, elf_vaddr, after < reach))
			continue;

		// Functions without a frame lie in between. The address may be the last byte of a call.
		struct extent extent;
		size_t offset = elf_vaddr - window.address;
		if (!extent_find(&window, offset, false, &extent) &&
		    !extent_find(&window, offset + 1, true, &extent))
			return false;
		*start_out = window.address + extent.start;
		*end_out = window.address + extent.end;
		return *start_out <= elf_vaddr;
	}
	return false;
}
