/* The step out of a frame that no runtime owns. */
#include "native/cfi.h"
#include "unwind/unwinder_private.h"

/* The loader's entry point has no unwind data to say that it is the root. */
enum { ENTRY_CODE_SIZE = 128 };

static bool read_stack(void *walk, uint64_t remote_addr, uint64_t *value_out)
{
	return walk_read(walk, remote_addr, value_out);
}

static enum step_result step_by_row(struct walk *walk, const struct cfi_row *row)
{
	enum cfi_result result = cfi_step(row, (struct stack_reader){ read_stack, walk }, &walk->regs);
	if (result == CFI_OUTERMOST || result == CFI_FAILED)
		return result == CFI_OUTERMOST ? STEP_ROOT : STEP_BROKEN;
	walk->interrupted = result == CFI_INTERRUPTED;
	return STEP_CALLER;
}

enum step_result walk_step_default(struct walk *walk)
{
	const struct mapping *mapping = walk->mapping;
	if (!mapping || !regs_has(&walk->regs, REG_SP))
		return STEP_BROKEN;
	if (mapping->image) {
		uint64_t vaddr = walk_lookup_pc(walk) - mapping->bias;
		const struct cfi_row *row = cfi_find(image_cfi(mapping->image), vaddr);
		if (row)
			return step_by_row(walk, row);
		if (vaddr - image_entry(mapping->image) < ENTRY_CODE_SIZE)
			return STEP_ROOT;
	}
	return walk_return_by_fp(walk);
}
