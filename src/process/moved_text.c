#include "process/moved_text.h"

#include <elf.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/proc.h"

enum { PAGE = 4096, CHUNK = 64 * PAGE, CHECKED_BYTES = 32 };

/* The new memory may be announced before the text is copied into it. */
#define COPY_WAIT_NS (2 * NS_PER_S)

/* Notes the generated memory that lies where the text of @p file would. */
static void note_covered_text(struct process *process, struct mapping file)
{
	size_t count;
	const struct segment *segments = image_segments(file.image, &count);
	for (const struct segment *segment = segments; segment < segments + count; segment++) {
		file.start = segment->vaddr + file.bias;
		file.end = file.start + segment->file_size;
		file.file_offset = segment->file_offset;
		for (size_t at = process_first_mapping_from(process, file.start);
		     segment->executable && at < process->mappings.count &&
		     process->mappings.items[at].start < file.end;
		     at++)
			process_note_covered(process, &file, &process->mappings.items[at]);
	}
}

struct search {
	struct image_cache *cache;
	struct process *process;
	struct mmap_event last_file; // Its inode is 0 once it has been tried.
	bool after_generated; // No file has come since.
};

static void try_file(struct search *search, struct mmap_event *listed)
{
	struct image *image = listed->inode ? image_of_listed(search->cache, search->process, listed) : NULL;
	uint64_t vaddr;
	if (image && image_vaddr_of_offset(image, listed->file_offset, &vaddr))
		note_covered_text(search->process,
				  (struct mapping){ MAPPING_IMAGE, .inode = listed->inode, listed->path,
						    image, listed->start - vaddr });
	listed->inode = 0;
}

/* What is left of the file lies next to its moved text, though none of that need be executable. */
static void try_neighbours(void *context, const struct mmap_event *listed, bool executable)
{
	struct search *search = context;
	const struct mapping *known = executable ? process_mapping_at(search->process, listed->start) : NULL;
	if (known && known->kind == MAPPING_GENERATED) {
		try_file(search, &search->last_file);
		search->after_generated = true;
	} else if (listed->inode) {
		search->last_file = *listed;
		if (search->after_generated)
			try_file(search, &search->last_file);
		search->after_generated = false;
	}
}

/* Of a program that has moved all its segments, no mapping is left. */
static void try_program(struct search *search)
{
	AUTO_BUFFER auxv = { 0 };
	AUTO_FREE char *link = xasprintf("/proc/%d/exe", search->process->pid);
	char path[PATH_MAX] = "";
	struct stat status;
	if (readlink(link, path, sizeof(path) - 1) < 0 || stat(link, &status) != 0 ||
	    !proc_read_file(search->process->pid, "auxv", &auxv))
		return;
	struct image *image = image_of_listed(search->cache, search->process,
					      &(struct mmap_event){ .inode = status.st_ino, .path = path });
	for (struct cursor c = buffer_cursor(&auxv); image && c.left && !c.overrun;) {
		uint64_t type = cursor_u64(&c), value = cursor_u64(&c);
		if (type == AT_ENTRY)
			note_covered_text(search->process,
					  (struct mapping){ MAPPING_IMAGE, .inode = status.st_ino, path,
							    image, value - image_entry(image) });
	}
}

/* Finds the text that was moved before its mappings were first seen. */
static void search_once(struct image_cache *cache, struct process *process)
{
	if (process->searched_for_text || !process->live || !process_has_generated_code(process))
		return;
	process->searched_for_text = true;
	struct search search = { cache, process };
	proc_visit_mappings(process->pid, try_neighbours, &search);
	try_program(&search);
}

static uint64_t page_end(const struct mapping *text, uint64_t remote_addr)
{
	return MIN(remote_addr - remote_addr % PAGE + PAGE, text->end);
}

/* Where the first page from @p start on begins that is the file's, or with @p same false, that is not. */
static uint64_t find_page(struct process *process, const struct mapping *text, uint64_t start, bool same)
{
	AUTO_FREE uint8_t *ours = xmalloc(CHUNK), *theirs = xmalloc(CHUNK);
	for (uint64_t end, reach = PAGE; start < text->end; start = end, reach = MIN(2 * reach, CHUNK)) {
		end = MIN(start - start % PAGE + reach, text->end);
		if (!image_read(text->image, start - text->bias, ours, end - start) ||
		    !memory_read_uncached(process->memory, start, theirs, end - start))
			return same ? text->end : start;
		for (uint64_t at = start; at < end; at = page_end(text, at)) {
			const struct mapping *now = process_mapping_at(process, at);
			bool is_same =
				now && now->kind == MAPPING_GENERATED &&
				!memcmp(ours + (at - start), theirs + (at - start), page_end(text, at) - at);
			if (is_same == same)
				return at;
		}
	}
	return text->end;
}

static bool begins_as_file(struct process *process, const struct mapping *text)
{
	struct mapping first_page = *text;
	first_page.end = page_end(text, text->start);
	return find_page(process, &first_page, text->start, true) == text->start;
}

static void keep_waiting(struct process *process, const struct covered_text *covered, uint64_t start,
			 uint64_t end)
{
	if (start < end && memory_now_ns(process->memory) < covered->compared_ns + COPY_WAIT_NS &&
	    process->covered.count < PROCESS_MAX_COVERED)
		vec_push(&process->covered, (struct covered_text){ mapping_part(&covered->text, start, end),
								   covered->compared_ns });
}

void moved_text_restore(struct image_cache *cache, struct process *process,
			void (*visit)(void *context, const struct mapping *mapping), void *context)
{
	search_once(cache, process);
	__auto_type candidates = process->covered;
	memset(&process->covered, 0, sizeof(process->covered));
	vec_for_each(covered, &candidates) {
		// After the first comparison, one page tells whether a copy has begun.
		const struct mapping *text = &covered->text;
		uint64_t at = text->start;
		bool has_news = !covered->compared_ns || begins_as_file(process, text);
		covered->compared_ns = covered->compared_ns ?: memory_now_ns(process->memory);
		while (has_news && at < text->end) {
			uint64_t start = find_page(process, text, at, true);
			keep_waiting(process, covered, at, start);
			at = find_page(process, text, start, false);
			if (at == start)
				break;
			struct mapping proven = mapping_part(text, start, at);
			proven.moved = true;
			process_map(process, &proven);
			image_drop(proven.image);
			visit(context, process_mapping_at(process, start));
		}
		keep_waiting(process, covered, at, text->end);
		image_drop(text->image);
	}
	vec_free(&candidates);
}

void moved_text_check(struct process *process, uint64_t pc)
{
	const struct mapping *text = process_mapping_at(process, pc);
	if (!text || !text->moved)
		return;
	uint8_t ours[CHECKED_BYTES], theirs[CHECKED_BYTES];
	uint64_t end = page_end(text, pc), size = MIN(end - pc, CHECKED_BYTES);
	if (image_read(text->image, pc - text->bias, ours, size) &&
	    memory_read(process->memory, pc, theirs, size) && memcmp(ours, theirs, size) != 0)
		process_map(process, &(struct mapping){ MAPPING_GENERATED, MAX(pc - pc % PAGE, text->start),
							end, .path = "" });
}
