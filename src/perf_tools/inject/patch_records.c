#include "perf_tools/inject/patch_records.h"

#include "base/text.h"

enum { WORD = sizeof(uint64_t) };

/* How both kinds of mapping record begin. */
struct mapping_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, file_offset;
};

/* The generated memory at @p remote_addr, if @p new only reports it again. */
static const struct mapping *same_memory(const struct process *process, const struct mmap_event *new,
					 uint64_t remote_addr)
{
	const struct mapping *old = process_mapping_at(process, remote_addr);
	if (!old || old->kind != MAPPING_GENERATED || old->inode != new->inode)
		return NULL;
	bool is_anonymous = new->path[0] != '/' || text_after(new->path, "//anon");
	return strcmp(old->path, is_anonymous ? "" : new->path) == 0 ? old : NULL;
}

struct address_range patch_new_part(const struct process *process, const struct mmap_event *mapping)
{
	uint64_t start = mapping->start, end = start + mapping->size;
	for (const struct mapping *old; start < end && (old = same_memory(process, mapping, start));)
		start = old->end;
	for (const struct mapping *old; start < end && (old = same_memory(process, mapping, end - 1));)
		end = old->start;
	return (struct address_range){ start, start < end ? end - start : 0 };
}

void patch_narrow_mapping(struct perf_event_header *record, struct address_range part)
{
	struct mapping_record *mapping = (struct mapping_record *)record;
	mapping->file_offset += part.start - mapping->start;
	mapping->start = part.start;
	mapping->size = part.size;
}

static void put_between(struct buffer *out, const void *from, const void *to)
{
	buffer_put(out, from, (size_t)((const char *)to - (const char *)from));
}

static void put_chain(struct buffer *out, const uint64_t *old_chain, const struct frames *frames, size_t room)
{
	size_t count_at = out->count, kept = 0;
	while (kept < old_chain[0] && old_chain[1 + kept] != PERF_CONTEXT_USER)
		kept++;
	put_between(out, old_chain, old_chain + 1 + kept);

	size_t limit = out->count + room;
	buffer_u64(out, PERF_CONTEXT_USER);
	vec_for_each(frame, frames) {
		// perf looks an address up as it is, and a return address may lie past its function.
		if (frame->remote_addr && out->count + WORD <= limit)
			buffer_u64(out, frame->remote_addr - frame->returns);
	}
	uint64_t count = (out->count - count_at) / WORD - 1;
	memcpy(out->items + count_at, &count, sizeof(count));
}

/* Where no generated code was met and a file was missing, perf may yet find that file. */
static bool is_worth_keeping(const struct process *process, const struct frames *frames)
{
	bool lost_file = false, any = false;
	vec_for_each(frame, frames) {
		if (frame->kind == FRAME_GENERATED)
			return true;
		const struct mapping *mapping = process_mapping_at(process, frame->remote_addr);
		lost_file |= mapping && mapping->kind == MAPPING_LOST_FILE;
		any |= mapping != NULL;
	}
	return any && !lost_file;
}

bool patch_unwind_sample(struct process_state *state, const struct sorted_record *item, struct buffer *out)
{
	const struct sample_event *sample = &item->event.sample;
	const uint64_t *chain = item->origin.chain;
	if (!chain || !sample->stack.bytes)
		return false;
	CLEANUP(frames_deinit) struct frames frames = { 0 };
	unwinder_walk(state->unwinder, &item->event, &frames);
	if (!is_worth_keeping(state->target.process, &frames))
		return false;

	// The copy lies between two words: the room that it has, and how much of that is filled.
	const struct perf_event_header *record = &item->record->header;
	uint64_t room;
	memcpy(&room, sample->stack.bytes - WORD, WORD);
	out->count = 0;
	put_between(out, record, chain);
	put_chain(out, chain, &frames, room + WORD);
	put_between(out, chain + 1 + chain[0], sample->stack.bytes - WORD);
	buffer_u64(out, 0);
	put_between(out, sample->stack.bytes + room + WORD, (const char *)record + record->size);
	((struct perf_event_header *)out->items)->size = (uint16_t)out->count;
	return true;
}
