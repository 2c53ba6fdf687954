/* Finds separate debug files, by build id or by .gnu_debuglink. Nothing is ever downloaded. */
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "native/image_private.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum { MAX_BUILD_ID_SIZE = 64, CRC_BLOCK_SIZE = 1 << 20 };

static struct elf_file open_in(int root_fd, const char *path)
{
	AUTO_FD fd = rooted_open(root_fd, path);
	Elf *elf = elf_of_file(fd);
	return (struct elf_file){ elf, elf ? fd_take(&fd) : -1 };
}

static struct elf_file open_with_build_id(int root_fd, const char *path, const void *build_id, size_t size)
{
	struct elf_file file = open_in(root_fd, path);
	const void *found;
	if (file.elf &&
	    (dwelf_elf_gnu_build_id(file.elf, &found) != (ssize_t)size || memcmp(found, build_id, size) != 0))
		elf_file_close(&file);
	return file;
}

static struct elf_file open_with_crc(int root_fd, const char *path, uint32_t wanted)
{
	struct elf_file file = open_in(root_fd, path);
	if (!file.elf)
		return file;

	AUTO_FREE uint8_t *block = xmalloc(CRC_BLOCK_SIZE);
	uLong crc = 0;
	for (size_t at = 0, got; (got = fd_read_at(file.owned_fd, block, CRC_BLOCK_SIZE, at)); at += got)
		crc = crc32(crc, block, (uInt)got);
	if (crc != wanted)
		elf_file_close(&file);
	return file;
}

struct elf_file image_open_matching(const struct image *image, const char *path, const void *build_id,
				    size_t size)
{
	return open_with_build_id(image->root_fd, path, build_id, size);
}

struct elf_file image_open_by_build_id(const struct image *image, const void *build_id, size_t size)
{
	AUTO_BUFFER path = { 0 };
	buffer_puts(&path, DEBUG_FOLDER "/.build-id/");
	for (size_t i = 0; i < MIN(size, MAX_BUILD_ID_SIZE); i++)
		buffer_printf(&path, i ? "%02x" : "%02x/", ((const uint8_t *)build_id)[i]);
	buffer_puts(&path, ".debug");

	// The host may have the debug files that a container lacks.
	struct elf_file file = open_with_build_id(image->root_fd, buffer_text(&path), build_id, size);
	return file.elf ? file : open_with_build_id(-1, buffer_text(&path), build_id, size);
}

struct elf_file image_open_debug_file(const struct image *image, Elf *elf)
{
	static const char *const places[][2] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };

	struct elf_file file = { NULL, -1 };
	const void *build_id;
	ssize_t id_size = dwelf_elf_gnu_build_id(elf, &build_id);
	if (id_size > 0)
		file = image_open_by_build_id(image, build_id, (size_t)id_size);

	GElf_Word crc;
	const char *name = dwelf_elf_gnu_debuglink(elf, &crc);
	int folder_length = (int)(path_base(image->path) - image->path);
	for (size_t i = 0; name && !file.elf && i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *path =
			xasprintf("%s%.*s%s%s", places[i][0], folder_length, image->path, places[i][1], name);
		if (strcmp(path, image->path) == 0)
			continue;
		file = id_size > 0 ? image_open_matching(image, path, build_id, (size_t)id_size)
				   : open_with_crc(image->root_fd, path, crc);
	}
	return file;
}
