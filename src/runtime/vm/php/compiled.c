#include "runtime/vm/php/compiled.h"

#include "base/hash.h"

enum { MAX_CODES = 1 << 12, MAX_CODE_SIZE = 1 << 20 };

/* What the JIT announced there, or else what the walk makes of the instructions. The caller holds it. */
static struct code *code_at_pc(const struct target *target, struct walk *walk)
{
	const struct claim *claim =
		code_map_find(target->code_map, walk_lookup_pc(walk), walk->event->time_ns).before;
	if (claim && claim->code)
		return code_hold(claim->code);

	walk_push_pc(walk);
	const struct frame *frame = vec_last(walk->frames);
	struct code *code = frame->kind != FRAME_SOURCE && frame->code ? code_hold(frame->code) : NULL;
	frames_truncate(walk->frames, walk->frames->count - 1);
	return code;
}

static struct code *copy_for(const struct code *found, const struct frame *frame, struct memory *memory)
{
	struct code *code = code_create(frame->function, frame->tier, found->start, found->size);
	code->announced_name = found->announced_name ? xstrdup(found->announced_name) : NULL;
	code->bytes = found->bytes ? xmemdup(found->bytes, found->size)
				   : memory_copy(memory, found->start, found->size);
	return code;
}

void php_add_instructions(struct php_codes *codes, const struct target *target, struct walk *walk,
			  uint64_t stamp, struct frame *frame)
{
	SCOPED(code) found = code_at_pc(target, walk);
	if (!found || found->tier.kind == CODE_STUB || found->size > MAX_CODE_SIZE ||
	    walk_lookup_pc(walk) - found->start >= found->size)
		return;
	if (codes->by_key.count == MAX_CODES)
		php_codes_deinit(codes);
	struct map_entry *entry = map_insert(
		&codes->by_key, hash_bytes(&found->shared.serial, sizeof(found->shared.serial), stamp));
	entry->pointer = entry->pointer ?: copy_for(found, frame, walk->process->memory);

	function_drop(frame->function);
	*frame = (struct frame){ FRAME_CODE, !walk->interrupted, .address = walk_pc(walk),
				 .code = code_hold(entry->pointer) };
}

void php_codes_deinit(struct php_codes *codes)
{
	map_for_each(entry, &codes->by_key)
		code_drop(entry->pointer);
	map_deinit(&codes->by_key);
}
