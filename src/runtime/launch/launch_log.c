#include "runtime/launch/launch_log.h"

#include <libgen.h>

#include "base/clock.h"
#include "base/rooted.h"
#include "base/text.h"

enum { MAX_LINE_SIZE = 1 << 20 };

struct launch_log launch_log_begin(struct target *target, char *path)
{
	return (struct launch_log){ target, path, { .fd = -1 } };
}

static void visit_lines(struct launch_log *log, void (*visit)(struct launch_log *log, char *line))
{
	struct buffer *text = &log->file.unparsed;
	size_t used = 0;
	for (uint8_t *end; (end = memchr(text->items + used, '\n', text->count - used));) {
		*end = '\0';
		visit(log, (char *)text->items + used);
		used = (size_t)(end + 1 - text->items);
	}
	buffer_drop_front(text, text->count - used > MAX_LINE_SIZE ? text->count : used);
}

void launch_log_read(struct launch_log *log, void (*visit)(struct launch_log *log, char *line))
{
	if (log->file.fd < 0 && !log->refused) {
		uint64_t now_ns = clock_now_ns();
		int fd = process_open_file(log->target->process, log->path);
		if (fd < 0)
			log->file.looked_ns = now_ns;
		else
			log->refused = !tail_file_open(&log->file, log->target, fd, log->path);
	}
	while (tail_file_read(&log->file) != TAIL_NOTHING)
		visit_lines(log, visit);
}

void launch_log_claim(struct launch_log *log, struct code *code)
{
	target_claim_seen(log->target, code, log->file.absent_ns, log->file.present_ns);
}

void launch_log_deinit(struct launch_log *log)
{
	AUTO_FREE char *folder = xstrdup(log->path);
	if (log->file.fd >= 0)
		rooted_unlink(log->target->process->root_fd, dirname(folder), path_base(log->path));
	tail_file_close(&log->file);
	free(log->path);
}
