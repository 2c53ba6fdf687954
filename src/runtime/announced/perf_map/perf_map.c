/* Names from /tmp/perf-PID.map. Its entries carry no time, so each dates from when it was seen. */
#include "format/perf_map.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/common/name_parser.h"
#include "runtime/common/tail_file.h"

#define SEARCH_INTERVAL_NS (50 * NS_PER_MS)

/* File times and a process's start time are both rounded down to a tick. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

enum { STDIO_BUFFER_SIZE = 4096 };

struct map_reader {
	struct runtime runtime;
	struct target *target;
	char *path;
	struct tail_file file;
	ino_t inode; // Of the last file found, even if it was refused.
	uint64_t searched_ns;
};

static void claim_entry(struct map_reader *reader, const struct perf_map_entry *entry)
{
	AUTO_FREE char *name = xstrndup(entry->name, entry->name_length);
	SCOPED(code) code =
		name_parser_make_code(name, NULL, entry->start, (uint32_t)MIN(entry->size, UINT32_MAX));

	// Read after the run, a map says nothing of when: all that shared an address are candidates.
	target_claim_seen(reader->target, code, reader->file.absent_ns, reader->file.present_ns);
}

static void parse(struct map_reader *reader, bool at_end)
{
	struct cursor input = buffer_cursor(&reader->file.unparsed);
	struct perf_map_entry entry;
	uint64_t entries = 0, bad_lines = 0;
	for (enum perf_map_status status;
	     (status = perf_map_next(&input, at_end, &entry)) != PERF_MAP_PARTIAL;) {
		if (status == PERF_MAP_OK)
			claim_entry(reader, &entry);
		entries += status == PERF_MAP_OK;
		bad_lines += status == PERF_MAP_BAD_LINE;
	}
	buffer_drop_front(&reader->file.unparsed, reader->file.unparsed.count - input.left);
	target_count(reader->target, "perf_map_entries", entries);
	target_count(reader->target, "perf_map_bad_lines", bad_lines);
	if (bad_lines)
		target_note(reader->target, NOTE_WARNING,
			    "%s has damaged lines, which were skipped; `jitsight inspect` lists them",
			    reader->path);
}

static void read_new_entries(struct map_reader *reader)
{
	for (enum tail_file_result result; (result = tail_file_read(&reader->file)) != TAIL_NOTHING;) {
		target_count(reader->target, "perf_map_restarts", result == TAIL_RESTARTED);
		parse(reader, false);
	}
}

/* The file may appear at any time, or be replaced by another. */
static void search(struct map_reader *reader)
{
	struct target *target = reader->target;
	uint64_t now_ns = reader->searched_ns = clock_now_ns();
	AUTO_FD fd = tail_file_find(target, reader->path);
	if (fd < 0 && reader->file.fd < 0)
		reader->file.looked_ns = now_ns;

	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_ino == reader->inode)
		return;
	reader->inode = status.st_ino;
	if (!tail_file_open(&reader->file, target, fd_take(&fd), reader->path))
		return;
	if (status.st_size &&
	    timespec_ns(status.st_mtim) + FILE_TIME_SLACK_NS < target->process->began_wall_ns) {
		target_note(target, NOTE_INFO,
			    "%s was left by an older process with the same pid, so its entries were not used",
			    reader->path);
		tail_file_skip_to(&reader->file, (uint64_t)status.st_size);
	}
}

static void poll_map(struct runtime *runtime, bool last)
{
	struct map_reader *reader = container_of(runtime, struct map_reader, runtime);
	read_new_entries(reader);
	if (last || clock_now_ns() - reader->searched_ns >= SEARCH_INTERVAL_NS) {
		search(reader);
		read_new_entries(reader);
	}

	// A writer that is killed leaves whole buffers, and the last line may then end in the middle of a
	// name.
	if (last && reader->file.offset % STDIO_BUFFER_SIZE)
		parse(reader, true);
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (mapping->kind != MAPPING_GENERATED)
		return NULL;
	struct map_reader *reader = NEW(struct map_reader);
	reader->target = target;
	reader->path = xasprintf("/tmp/perf-%d.map", target->process->own_pid);
	reader->file.fd = -1;
	*runtime_out = &reader->runtime;
	return NULL;
}

static void detach(struct runtime *runtime)
{
	struct map_reader *reader = container_of(runtime, struct map_reader, runtime);
	tail_file_close(&reader->file);
	free(reader->path);
	free(reader);
}

const struct runtime_ops perf_map_ops = {
	.name = "perf map", .is_general = true, .attach = attach, .poll = poll_map, .detach = detach
};
