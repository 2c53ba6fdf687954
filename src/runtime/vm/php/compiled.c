#include "runtime/vm/php/compiled.h"

#include "base/hash.h"
#include "code/cache_policies.h"

enum { MAX_CODES = 1 << 12, MAX_PCS = 1 << 16, MAX_CODE_SIZE = 1 << 20 };

static struct code *announced_at_pc(const struct target *target, const struct walk *walk)
{
	const struct claim *claim =
		code_map_find(target->code_map, walk_lookup_pc(walk), walk->event->time_ns).before;
	return claim ? claim->code : NULL;
}

/* What the walk makes of the instructions, or NULL. The caller holds it. */
static struct code *discovered_at_pc(struct walk *walk)
{
	walk_push_pc(walk);
	const struct frame *frame = vec_last(walk->frames);
	struct code *code = frame->kind != FRAME_SOURCE && frame->code ? code_hold(frame->code) : NULL;
	frames_truncate(walk->frames, walk->frames->count - 1);
	return code;
}

static uint64_t key_of(const struct code *found, uint64_t within)
{
	return hash_bytes(&found->shared.serial, sizeof(found->shared.serial), within);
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
	struct code *announced = announced_at_pc(target, walk);
	SCOPED(code) found = announced ? code_hold(announced) : discovered_at_pc(walk);
	if (!found || found->tier.kind == CODE_STUB || found->size > MAX_CODE_SIZE ||
	    walk_lookup_pc(walk) - found->start >= found->size)
		return;
	cache_expire(&codes->by_key, &cache_of_code, walk->event->time_ns);
	cache_expire(&codes->by_pc, &cache_of_code, walk->event->time_ns);
	if (cache_count(&codes->by_key) == MAX_CODES || cache_count(&codes->by_pc) == MAX_PCS)
		php_codes_deinit(codes);
	struct map_entry *entry = cache_insert(&codes->by_key, key_of(found, stamp));
	entry->pointer = entry->pointer ?: copy_for(found, frame, walk->process->memory);
	struct map_entry *last = announced ? cache_insert(&codes->by_pc, key_of(found, walk_pc(walk))) : NULL;
	if (last && last->pointer != entry->pointer) {
		code_drop(last->pointer);
		last->pointer = code_hold(entry->pointer);
	}

	function_drop(frame->function);
	*frame = (struct frame){ FRAME_CODE, !walk->interrupted, .address = walk_pc(walk),
				 .code = code_hold(entry->pointer) };
}

/* An instruction of a trace always runs for the same function. */
void php_push_uncaptured(struct php_codes *codes, const struct target *target, struct walk *walk)
{
	const struct code *announced = announced_at_pc(target, walk);
	struct code *known = announced ? cache_get(&codes->by_pc, key_of(announced, walk_pc(walk))) : NULL;
	if (known)
		walk_push_code(walk, known);
	else if (announced && announced->tier.kind != CODE_STUB)
		walk_push_mark(walk, MARK_UNNAMED);
	else
		walk_push_pc(walk);
}

void php_codes_deinit(struct php_codes *codes)
{
	cache_clear(&codes->by_key, &cache_of_code);
	cache_clear(&codes->by_pc, &cache_of_code);
}
