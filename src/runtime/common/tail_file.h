/* Reads a file that the target is still writing, and may cut short and begin again. */
#pragma once

#include "base/buffer.h"
#include "runtime/common/read_budget.h"

struct tail_file {
	int fd; // -1 while there is none.
	uint64_t offset; // Of the first byte not yet read.
	struct buffer unparsed; // The caller drops what it has used.

	// What has been read since the call before was not there at absent_ns, and was there by present_ns.
	uint64_t absent_ns, present_ns;
	uint64_t looked_ns;
	bool timeless; // It is read after the run, so when something is seen says nothing.

	// The last bytes read. If they change, the file has been begun again.
	uint8_t tail[32];
	size_t tail_size;

	struct read_budget budget;
};

enum tail_file_result { TAIL_NOTHING, TAIL_MORE, TAIL_RESTARTED };

/** Takes @p fd over, in place of any earlier file, if the target's user or root owns it. Else it warns. */
bool tail_file_open(struct tail_file *file, struct target *target, int fd, const char *path);

/** Goes on from @p offset, without reading what is before it. */
void tail_file_skip_to(struct tail_file *file, uint64_t offset);

/**
 * Reads a bounded amount; call until there is nothing, which is also the answer when the budget is used up.
 * After a restart, unparsed is empty.
 */
enum tail_file_result tail_file_read(struct tail_file *file);

/** Sets absent_ns and present_ns, for a caller that has just read the file in its own way. */
void tail_file_date_read(struct tail_file *file);
void tail_file_close(struct tail_file *file);

/** Opens the file of that base name in the folder that the user named, or gives a negative errno. */
int tail_file_open_moved(const struct target *target, const char *path);

/** The same, beside the file of a past run. */
int tail_file_open_beside(const struct target *target, const char *path);

/** Finds a file that goes by its name alone, such as a perf map, in any of those places or its own. */
int tail_file_find(const struct target *target, const char *path);
