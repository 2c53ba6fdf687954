#include "process/process.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "sample/proc.h"

static int open_root(pid_t pid, const struct process *parent)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/root", pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 && parent && parent->root_fd >= 0 ? fcntl(parent->root_fd, F_DUPFD_CLOEXEC, 0) : fd;
}

struct process *process_create(pid_t pid, bool live, const struct process *parent)
{
	struct proc_status status;
	if (!live || !proc_read_status(pid, &status)) {
		bool is_exec = parent && parent->pid == pid;
		status = (struct proc_status){ .own_pid = is_exec ? parent->own_pid : pid,
					       .uid = parent ? parent->uid : geteuid() };
	}

	struct process *process = NEW(struct process);
	process->pid = pid;
	process->own_pid = status.own_pid;
	process->uid = status.uid;
	process->live = live;
	process->root_fd = live ? open_root(pid, parent) : -1;
	process->memory = live ? memory_open(pid) : memory_from_reader(NULL, NULL);
	return process;
}

void process_set_past(struct process *process, struct past_run *past, const struct process *parent)
{
	process->past = past;
	struct proc_status status;
	if (past->same_host && proc_read_status(process->pid, &status) &&
	    proc_start_wall_ns(process->pid) <= past->ended_wall_ns) {
		process->own_pid = status.own_pid;
		process->root_fd = open_root(process->pid, parent);
	}
}

void process_destroy(struct process *process)
{
	vec_for_each(mapping, &process->mappings)
		image_drop(mapping->image);
	vec_free(&process->mappings);
	vec_for_each(path, &process->paths)
		free(*path);
	vec_free(&process->paths);
	memory_destroy(process->memory);
	fd_close(&process->root_fd);
	free(process);
}

void process_copy_mappings(struct process *child, const struct process *parent)
{
	vec_for_each(mapping, &parent->mappings) {
		struct mapping copy = *mapping;
		copy.inherited = true;
		process_map(child, &copy);
	}
}

size_t process_first_mapping_from(const struct process *process, uint64_t remote_addr)
{
	return vec_partition_point(&process->mappings, mapping, mapping->end <= remote_addr);
}

const struct mapping *process_mapping_at(const struct process *process, uint64_t remote_addr)
{
	size_t at = process_first_mapping_from(process, remote_addr);
	bool found = at < process->mappings.count && process->mappings.items[at].start <= remote_addr;
	return found ? &process->mappings.items[at] : NULL;
}

static const char *keep_path(struct process *process, const char *path)
{
	if (!*path)
		return "";
	vec_for_each(known, &process->paths) {
		if (strcmp(*known, path) == 0)
			return *known;
	}
	vec_push(&process->paths, xstrdup(path));
	return *vec_last(&process->paths);
}

static struct mapping part_of(const struct mapping *mapping, uint64_t start, uint64_t end)
{
	struct mapping part = *mapping;
	part.file_offset += start - mapping->start;
	part.start = start;
	part.end = end;
	if (part.image)
		image_hold(part.image);
	return part;
}

void process_map(struct process *process, const struct mapping *mapping)
{
	size_t first = process_first_mapping_from(process, mapping->start), last = first;
	while (last < process->mappings.count && process->mappings.items[last].start < mapping->end)
		last++;

	// What is left of the mappings that it covers in part goes on either side.
	const struct mapping *old = process->mappings.items;
	struct mapping parts[3];
	size_t count = 0;
	if (first < last && old[first].start < mapping->start)
		parts[count++] = part_of(&old[first], old[first].start, mapping->start);
	parts[count] = part_of(mapping, mapping->start, mapping->end);
	parts[count++].path = keep_path(process, mapping->path);
	if (first < last && old[last - 1].end > mapping->end)
		parts[count++] = part_of(&old[last - 1], mapping->end, old[last - 1].end);

	for (size_t i = first; i < last; i++)
		image_drop(old[i].image);
	memcpy(vec_splice(&process->mappings, first, last - first, count), parts, count * sizeof(*parts));
}

int process_open_file(const struct process *process, const char *path)
{
	return rooted_open(process->root_fd, path);
}

char *process_getenv(const struct process *process, const char *name)
{
	AUTO_BUFFER environment = { 0 };
	if (!process->live || !proc_read_file(process->pid, "environ", &environment))
		return NULL;
	for (struct cursor c = buffer_cursor(&environment); c.left && !c.overrun;) {
		const char *rest = text_after(cursor_string(&c), name);
		if (rest && *rest == '=')
			return xstrdup(rest + 1);
	}
	return NULL;
}
