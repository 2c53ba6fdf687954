/* Finds a process's jitdumps. A producer maps its file as executable so that a profiler can. */
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "os/proc.h"
#include "process/mapped_file.h"
#include "runtime/announced/jitdump/dump.h"
#include "runtime/common/tail_file.h"

enum { MAX_DUMPS = 64 };

struct known_dump {
	uint64_t inode;
	char *path;
	struct dump *dump; // NULL if it could not be used.
};

struct dump_reader {
	struct runtime runtime;
	struct target *target;
	VEC(struct known_dump) dumps;

	// A marker may outlive its dump. That is no loss if the producer begins another.
	const char *removed_path;
	bool has_readable_dump;
};

/* An inherited one names what the parent compiles from now on, which the child does not have. */
static bool is_marker(const struct mapping *mapping)
{
	return !mapping->image && !mapping->inherited &&
	       fnmatch("jit-[0-9]*.dump*", path_base(mapping->path), 0) == 0;
}

static void warn_unreadable(struct target *target, const char *path, int cause)
{
	target_note(target, NOTE_WARNING, "cannot read the jitdump %s (%s), so its code is unnamed; %s", path,
		    cause == ESTALE ? "another file has taken its place" : strerror(cause),
		    target->process->live ? "run as its owner, and keep the file"
					  : "name its folder with --jit-dir");
}

/* Without privileges, a deleted file can be reached only through a descriptor that the process has kept. */
static int open_kept(const struct process *process, const struct mapping *mapping)
{
	int number;
	AUTO_FREE char *kept =
		process->live ? proc_find_open_file(process->pid, "*/jit-[0-9]*.dump (deleted)", &number)
			      : NULL;
	if (!kept)
		return -ENOENT;
	AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", process->pid, number);
	AUTO_FD fd = rooted_open(-1, link);
	struct stat status;
	return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapping->inode ? fd_take(&fd) : -ENOENT;
}

static void on_mapping(struct runtime *runtime, const struct mapping *mapping)
{
	struct dump_reader *reader = container_of(runtime, struct dump_reader, runtime);
	struct target *target = reader->target;
	if (!is_marker(mapping) || reader->dumps.count == MAX_DUMPS)
		return;
	vec_for_each(known, &reader->dumps) {
		if (known->inode == mapping->inode && strcmp(known->path, mapping->path) == 0)
			return;
	}

	int fd = tail_file_open_moved(target, mapping->path);
	if (fd < 0)
		fd = mapping_open_file(target->process, mapping);
	int cause = -fd;
	if (fd < 0)
		fd = open_kept(target->process, mapping);
	if (fd < 0)
		fd = tail_file_open_beside(target, mapping->path);
	char *path = xstrdup(mapping->path);
	if (fd < 0 && target->process->live && text_ends_with(path, " (deleted)"))
		reader->removed_path = path;
	else if (fd < 0)
		warn_unreadable(target, path, cause);
	reader->has_readable_dump |= fd >= 0;
	vec_push(&reader->dumps,
		 (struct known_dump){ mapping->inode, path, fd < 0 ? NULL : dump_open(target, fd, path) });
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (!is_marker(mapping) && !(target->process->past && mapping->kind == MAPPING_GENERATED))
		return NULL;
	struct dump_reader *reader = NEW(struct dump_reader);
	reader->target = target;
	on_mapping(&reader->runtime, mapping);
	*runtime_out = &reader->runtime;
	return NULL;
}

/* `jitsight map` writes a dump from outside, so no marker leads to it. */
static void find_unmarked_dump(struct dump_reader *reader)
{
	struct target *target = reader->target;
	AUTO_FREE char *path = xasprintf("/tmp/jit-%d.dump", target->process->own_pid);
	AUTO_FD fd = tail_file_find(target, path);
	struct stat status;
	if (fd >= 0 && fstat(fd, &status) == 0 &&
	    timespec_ns(status.st_mtim) >= target->process->began_wall_ns)
		vec_push(&reader->dumps, (struct known_dump){ status.st_ino, xstrdup(path),
							      dump_open(target, fd_take(&fd), path) });
}

static void poll_dumps(struct runtime *runtime, bool last)
{
	struct dump_reader *reader = container_of(runtime, struct dump_reader, runtime);
	if (last && reader->removed_path && !reader->has_readable_dump)
		warn_unreadable(reader->target, reader->removed_path, ENOENT);
	if (last && !reader->dumps.count)
		find_unmarked_dump(reader);
	vec_for_each(known, &reader->dumps) {
		if (known->dump)
			dump_read(known->dump, last);
	}
}

static void detach(struct runtime *runtime)
{
	struct dump_reader *reader = container_of(runtime, struct dump_reader, runtime);
	vec_for_each(known, &reader->dumps) {
		if (known->dump)
			dump_destroy(known->dump);
		free(known->path);
	}
	vec_free(&reader->dumps);
	free(reader);
}

const struct runtime_ops jitdump_ops = {
	.name = "jitdump",
	.is_general = true,
	.attach = attach,
	.mapped = on_mapping,
	.poll = poll_dumps,
	.detach = detach,
};
