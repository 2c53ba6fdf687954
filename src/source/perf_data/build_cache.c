#include "source/perf_data/build_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/staged_file.h"

#define OWN_FOLDER "jitsight"
#define FILE_NAME "elf"

enum { BLOCK_SIZE = 64 * 1024 };

char *build_cache_default(void)
{
	const char *home = getenv("HOME");
	return home && *home ? xasprintf("%s/.debug", home) : NULL;
}

static char *to_hex(const uint8_t *bytes, size_t size)
{
	struct buffer hex = { 0 };
	for (size_t i = 0; i < size; i++)
		buffer_printf(&hex, "%02x", bytes[i]);
	return buffer_text(&hex);
}

static char *link_path(const char *cache, const char *hex)
{
	return xasprintf("%s/.build-id/%.2s/%s", cache, hex, hex + strnlen(hex, 2));
}

char *build_cache_path(const char *cache, const uint8_t *build_id, size_t size)
{
	AUTO_FREE char *hex = to_hex(build_id, size);
	AUTO_FREE char *link = link_path(cache, hex);
	return xasprintf("%s/" FILE_NAME, link);
}

/* A failure shows when the path is used. */
static void make_folders_of(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
}

/* Leaves the holes in, which stand for code whose bytes are unknown. */
static int copy_contents(int from_fd, int to_fd)
{
	AUTO_FREE char *block = xmalloc(BLOCK_SIZE);
	for (off_t at = 0; (at = MAX(at, lseek(from_fd, at, SEEK_DATA))) >= 0;) {
		size_t size = fd_read_at(from_fd, block, BLOCK_SIZE, (uint64_t)at);
		int status = lseek(to_fd, at, SEEK_SET) < 0 ? -errno : fd_write_all(to_fd, block, size);
		if (status < 0 || size < BLOCK_SIZE)
			return status;
		at += BLOCK_SIZE;
	}
	return 0;
}

static struct error *copy_into(const char *folder, const char *path)
{
	AUTO_FD folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder_fd < 0)
		return error_from_errno(errno, "cannot make the folder %s", folder);
	if (linkat(AT_FDCWD, path, folder_fd, FILE_NAME, 0) == 0 || errno == EEXIST)
		return NULL;

	AUTO_STAGED_FILE(copy);
	TRY(staged_file_open(&copy, folder_fd, folder, 0600));
	AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	int status = fd < 0 ? -errno : copy_contents(fd, copy.fd);
	if (status < 0)
		return error_from_errno(-status, "cannot copy %s to %s", path, folder);
	return staged_file_commit(&copy, FILE_NAME);
}

struct error *build_cache_add(const char *cache, const char *path, const uint8_t *build_id, size_t size)
{
	AUTO_FREE char *hex = to_hex(build_id, size);
	AUTO_FREE char *folder = xasprintf("%s/" OWN_FOLDER "/%s/", cache, hex);
	make_folders_of(folder);
	TRY(copy_into(folder, path));

	AUTO_FREE char *link = link_path(cache, hex);
	AUTO_FREE char *target = xasprintf("../../" OWN_FOLDER "/%s", hex);
	make_folders_of(link);
	if (symlink(target, link) < 0 && errno != EEXIST)
		return error_from_errno(errno, "cannot create %s", link);
	return NULL;
}
