#include "unwind/interleave.h"

#include "unwind/unwinder_private.h"

/* The frame that was pushed last leaves the stack, with its hold, until its host is found. */
static void set_aside(struct walk *walk, struct host_frame host)
{
	vec_push(&walk->unwinder->guests, (struct guest){ walk->frames->items[--walk->frames->count], host });
}

void interleave_source(struct walk *walk, struct function *function, uint32_t line, struct tier tier,
		       struct host_frame host)
{
	walk_push_source(walk, function, line, tier);
	set_aside(walk, host);
}

void interleave_mark(struct walk *walk, enum walk_mark mark, struct host_frame host)
{
	walk_push_mark(walk, mark);
	set_aside(walk, host);
}

struct frame *interleave_guest_of(struct walk *walk, uint64_t start_addr, uint64_t end_addr)
{
	struct unwinder *unwinder = walk->unwinder;
	for (size_t i = unwinder->guests_seated; i < unwinder->guests.count; i++) {
		uint64_t stack_addr = unwinder->guests.items[i].host.stack_addr;
		if (stack_addr)
			return stack_addr >= start_addr && stack_addr < end_addr
				       ? &unwinder->guests.items[unwinder->guests_seated].frame
				       : NULL;
	}
	return NULL;
}

/* Moves the guests before index @p end into the stack, at index @p at. */
static void seat(struct walk *walk, size_t at, size_t end)
{
	struct unwinder *unwinder = walk->unwinder;
	struct frame *seats = vec_splice(walk->frames, at, 0, end - unwinder->guests_seated);
	while (unwinder->guests_seated < end)
		*seats++ = unwinder->guests.items[unwinder->guests_seated++].frame;
}

void interleave_after_step(struct walk *walk, size_t host_index, uint64_t host_sp)
{
	struct unwinder *unwinder = walk->unwinder;
	size_t end = unwinder->guests_seated;
	bool hidden = false;
	for (size_t i = end; i < unwinder->guests.count; i++) {
		const struct host_frame *host = &unwinder->guests.items[i].host;
		if (!host->stack_addr)
			continue;
		if (host->stack_addr < host_sp || host->stack_addr >= walk_sp(walk))
			break;
		end = i + 1;
		hidden |= host->hidden;
	}
	if (hidden)
		frames_truncate(walk->frames, host_index);
	if (end > unwinder->guests_seated)
		seat(walk, host_index, end);
}

void interleave_finish(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	seat(walk, walk->frames->count, unwinder->guests.count);
	unwinder->guests.count = unwinder->guests_seated = 0;
}
