#include "dump_file.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "format/jitdump.h"
#include "format/jitdump_extension.h"

#if defined(__x86_64__)
#define ELF_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define ELF_MACHINE EM_AARCH64
#else
#error "Add this CPU's ELF machine number"
#endif

enum { OPEN_FLAGS = O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, VERSION = 1 };

struct file_header {
	uint32_t magic, version, size, machine, pad, pid;
	uint64_t stamp, flags;
};

_Static_assert(sizeof(struct file_header) == JITDUMP_HEADER_SIZE, "the struct is written as it is");

uint64_t jitsight_file_size_limit(void)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

static bool join(const char *path, uint64_t inode, struct descriptor *file_out)
{
	struct file_header header;
	if (descriptor_adopt(file_out, open(path, OPEN_FLAGS)) < 0)
		return false;
	if (file_out->inode == inode && pread(file_out->fd, &header, sizeof(header), 0) == sizeof(header) &&
	    header.pad == JITDUMP_EXTENSION_MAGIC)
		return true;
	descriptor_close(file_out);
	return false;
}

/* Copies of the library share no variables, but each can see the marker that the first one mapped. */
static bool join_marked(const char *name, struct descriptor *file_out, char path_out[PATH_MAX])
{
	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return false;
	char *line = NULL;
	size_t capacity = 0;
	bool joined = false;
	while (!joined && getline(&line, &capacity, maps) > 0) {
		line[strcspn(line, "\n")] = '\0';
		const char *path = strchr(line, '/');
		uint64_t inode;
		joined = path && strcmp(strrchr(path, '/') + 1, name) == 0 &&
			 sscanf(line, "%*s r-xp %*s %*s %" SCNu64, &inode) == 1 &&
			 join(path, inode, file_out);
		if (joined)
			snprintf(path_out, PATH_MAX, "%s", path);
	}
	free(line);
	fclose(maps);
	return joined;
}

static int write_header(int fd)
{
	struct file_header header = { .magic = JITDUMP_MAGIC,
				      .version = VERSION,
				      .size = sizeof(header),
				      .machine = ELF_MACHINE,
				      .pad = JITDUMP_EXTENSION_MAGIC,
				      .pid = getpid(),
				      .stamp = clock_now_ns() };
	if (jitsight_file_size_limit() < sizeof(header))
		return -EFBIG;
	ssize_t written = TEMP_FAILURE_RETRY(write(fd, &header, sizeof(header)));
	return written == sizeof(header) ? 0 : written < 0 ? -errno : -ENOSPC;
}

/* Profilers find a jitdump by an executable mapping of it. This one stays for the life of the process. */
static int map_marker(int fd)
{
	void *marker = mmap(NULL, JITDUMP_HEADER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (marker == MAP_FAILED)
		return -errno;
	madvise(marker, JITDUMP_HEADER_SIZE, MADV_DONTFORK);
	return 0;
}

static int create(const char *directory, const char *name, struct descriptor *file_out,
		  char path_out[PATH_MAX])
{
	if (snprintf(path_out, PATH_MAX, "%s/%s", directory, name) >= PATH_MAX)
		return -ENAMETOOLONG;
	int status = descriptor_adopt(file_out, open(path_out, OPEN_FLAGS | O_CREAT | O_EXCL, 0600));
	if (status < 0)
		return status;
	status = write_header(file_out->fd);
	if (status == 0)
		status = map_marker(file_out->fd);
	if (status < 0) {
		unlink(path_out);
		descriptor_close(file_out);
	}
	return status;
}

int jitsight_dump_file_open(const char *directory, struct descriptor *file_out, char path_out[PATH_MAX])
{
	char name[NAME_MAX];
	snprintf(name, sizeof(name), "jit-%d.dump", getpid());
	if (join_marked(name, file_out, path_out))
		return 0;
	int status = create(directory, name, file_out, path_out);
	if (status != -EEXIST)
		return status;

	// An earlier process had this pid, or another writer is at work. perf insists on the name alone.
	char aside[PATH_MAX];
	if (snprintf(aside, sizeof(aside), "%s/jit-XXXXXX", directory) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (!mkdtemp(aside))
		return -errno;
	status = create(aside, name, file_out, path_out);
	if (status < 0)
		rmdir(aside);
	return status;
}
