#include "process/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/map.h"
#include "base/rooted.h"
#include "base/text.h"
#include "os/cgroup.h"

/* @return Its namespace of that kind: 0 if it is ours too, -1 if that cannot be told, or else the number. */
static int64_t foreign_namespace(pid_t pid, const char *kind)
{
	AUTO_FREE char *theirs = xasprintf("/proc/%d/ns/%s", pid, kind),
		       *ours = xasprintf("/proc/self/ns/%s", kind);
	struct stat their_status, our_status;
	if (stat(theirs, &their_status) != 0 || stat(ours, &our_status) != 0)
		return -1;
	return their_status.st_ino == our_status.st_ino ? 0 : (int64_t)their_status.st_ino;
}

static int duplicate(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* The root comes last: if it is still there, the process was when its namespace was looked at. */
static void open_root(struct process *process, const struct process *parent)
{
	AUTO_FREE char *mounts = xasprintf("/proc/%d/ns/mnt", process->pid),
		       *root = xasprintf("/proc/%d/root", process->pid);
	if (foreign_namespace(process->pid, "mnt") > 0)
		process->mounts_fd = open(mounts, O_RDONLY | O_CLOEXEC);
	process->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (process->root_fd < 0 && parent) {
		fd_close(&process->mounts_fd);
		process->mounts_fd = duplicate(parent->mounts_fd);
		process->root_fd = duplicate(parent->root_fd);
	}
}

/* A container that no engine has named goes by its pid namespace, as lsns numbers it. */
static char *find_container(pid_t pid, const struct process *parent)
{
	AUTO_FREE char *cgroups = file_read_text("/proc/%d/cgroup", pid);
	char *named = cgroups ? cgroup_find_container(cgroups) : NULL;
	if (named)
		return named;
	int64_t namespace = foreign_namespace(pid, "pid");
	if (namespace > 0)
		return xasprintf("pidns-%" PRId64, namespace);
	return namespace < 0 && parent && parent->container ? xstrdup(parent->container) : NULL;
}

/* In a container, the pid that we know it by may be another process's own. */
static pid_t guess_own_pid(pid_t pid, const struct process *parent)
{
	if (!parent || parent->own_pid == parent->pid)
		return pid;
	return parent->pid == pid ? parent->own_pid : 0;
}

struct process *process_create(pid_t pid, bool live, const struct process *parent)
{
	struct proc_status status;
	if (!live || !proc_read_status(pid, &status))
		status = (struct proc_status){ .own_pid = guess_own_pid(pid, parent),
					       .uid = parent ? parent->uid : geteuid() };

	struct process *process = NEW(struct process);
	process->pid = pid;
	process->own_pid = status.own_pid;
	process->uid = status.uid;
	process->live = live;
	process->root_fd = process->mounts_fd = -1;
	if (live) {
		open_root(process, parent);
		process->container = find_container(pid, parent);
		process->time_offsets =
			time_offsets_of(pid, parent ? parent->time_offsets : time_offsets_own());
	}
	process->memory = live ? memory_open(pid) : memory_from_source(NULL);
	return process;
}

void process_set_past(struct process *process, struct past_run *past, const struct process *parent)
{
	process->past = past;
	if (past->memory) {
		memory_destroy(process->memory);
		process->memory = memory_from_source(past->memory);
	}
	struct proc_status status;
	if (past->same_host && proc_read_status(process->pid, &status) &&
	    proc_start_wall_ns(process->pid) <= past->ended_wall_ns) {
		process->own_pid = status.own_pid;
		process->time_offsets = time_offsets_of(process->pid, process->time_offsets);
		open_root(process, parent);
	}
}

void process_destroy(struct process *process)
{
	vec_for_each(mapping, &process->mappings)
		image_drop(mapping->image);
	vec_free(&process->mappings);
	vec_for_each(covered, &process->covered)
		image_drop(covered->text.image);
	vec_free(&process->covered);
	vec_for_each(path, &process->paths)
		free(*path);
	vec_free(&process->paths);
	memory_destroy(process->memory);
	fd_close(&process->root_fd);
	fd_close(&process->mounts_fd);
	free(process->container);
	free(process);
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

uint64_t mapping_export(const struct mapping *mapping, const char *symbol)
{
	struct symbol found;
	bool exported = mapping->image && image_find_symbol(mapping->image, symbol, false, &found);
	return exported ? found.elf_vaddr + mapping->bias : 0;
}

uint64_t process_export(const struct process *process, const char *symbol)
{
	uint64_t remote_addr = 0;
	for (size_t i = 0; i < process->mappings.count && !remote_addr; i++)
		remote_addr = mapping_export(&process->mappings.items[i], symbol);
	return remote_addr;
}

bool process_has_generated_code(const struct process *process)
{
	vec_for_each(mapping, &process->mappings) {
		if (mapping->kind == MAPPING_GENERATED)
			return true;
	}
	return false;
}

/* For a program that keeps loading libraries under new names. */
static void forget_unused_paths(struct process *process)
{
	if (process->paths.count <= 2 * (process->mappings.count + process->covered.count))
		return;
	CLEANUP(map_deinit) struct map used = { 0 };
	vec_for_each(mapping, &process->mappings)
		map_insert(&used, (uintptr_t)mapping->path);
	vec_for_each(covered, &process->covered)
		map_insert(&used, (uintptr_t)covered->text.path);
	size_t kept = 0;
	vec_for_each(path, &process->paths) {
		if (map_find(&used, (uintptr_t)*path))
			process->paths.items[kept++] = *path;
		else
			free(*path);
	}
	process->paths.count = kept;
}

static const char *keep_path(struct process *process, const char *path)
{
	if (!*path)
		return "";
	vec_for_each(known, &process->paths) {
		if (strcmp(*known, path) == 0)
			return *known;
	}
	forget_unused_paths(process);
	vec_push(&process->paths, xstrdup(path));
	return *vec_last(&process->paths);
}

struct mapping mapping_part(const struct mapping *mapping, uint64_t start, uint64_t end)
{
	struct mapping part = *mapping;
	part.file_offset += start - mapping->start;
	part.start = start;
	part.end = end;
	if (part.image)
		image_hold(part.image);
	return part;
}

static void add_covered(struct process *process, const struct mapping *text, uint64_t start, uint64_t end)
{
	struct mapping part = mapping_part(text, start, end);
	part.path = keep_path(process, text->path);
	vec_push(&process->covered, (struct covered_text){ part });
}

void process_note_covered(struct process *process, const struct mapping *text, const struct mapping *other)
{
	uint64_t start = MAX(text->start, other->start), end = MIN(text->end, other->end);
	if (text->kind == MAPPING_IMAGE && other->kind == MAPPING_GENERATED && start < end &&
	    memory_exists(process->memory) && process->covered.count < PROCESS_MAX_COVERED)
		add_covered(process, text, start, end);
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
		parts[count++] = mapping_part(&old[first], old[first].start, mapping->start);
	parts[count] = mapping_part(mapping, mapping->start, mapping->end);
	parts[count++].path = keep_path(process, mapping->path);
	if (first < last && old[last - 1].end > mapping->end)
		parts[count++] = mapping_part(&old[last - 1], mapping->end, old[last - 1].end);

	for (size_t i = first; i < last; i++) {
		process_note_covered(process, &old[i], mapping);
		image_drop(old[i].image);
	}
	memcpy(vec_splice(&process->mappings, first, last - first, count), parts, count * sizeof(*parts));
}

void process_copy_mappings(struct process *child, const struct process *parent)
{
	child->is_32_bit = parent->is_32_bit;
	vec_for_each(mapping, &parent->mappings) {
		struct mapping copy = *mapping;
		copy.inherited = true;
		process_map(child, &copy);
	}
	child->searched_for_text = parent->searched_for_text;
	vec_for_each(covered, &parent->covered)
		add_covered(child, &covered->text, covered->text.start, covered->text.end);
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

pid_t process_own_tid(const struct process *process, pid_t tid)
{
	struct proc_status status;
	if (process->own_pid == process->pid)
		return tid;
	return proc_read_status(tid, &status) ? status.own_tid : 0;
}
