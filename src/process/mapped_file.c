#include "process/mapped_file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/rooted.h"
#include "base/text.h"
#include "native/rebuild.h"
#include "os/proc.h"

#define DELETED " (deleted)"

enum { MAX_IDLE_IMAGES = 128, MAX_REBUILT_SIZE = 512 << 20 };

/* The device is not compared: overlayfs and btrfs give stat another one than they give a mapping. */
static bool is_mapped_file(int fd, uint64_t inode, uint64_t generation)
{
	struct stat status;
	if (fstat(fd, &status) != 0 || (inode && status.st_ino != inode))
		return false;

	// Once its last user has gone, a deleted file's inode number goes to the next new file.
	long current = 0;
	return !generation || ioctl(fd, FS_IOC_GETVERSION, &current) != 0 ||
	       (uint32_t)current == (uint32_t)generation;
}

static int open_checked(int root_fd, const char *path, uint64_t inode, uint64_t generation)
{
	AUTO_FD fd = rooted_open(root_fd, path);
	return fd < 0 || is_mapped_file(fd, inode, generation) ? fd_take(&fd) : -ESTALE;
}

static int open_mapped(const struct process *process, const struct mmap_event *event)
{
	struct past_run *past = process->past;
	int fd = past ? past->open_by_build_id(past, process->root_fd, event) : -ENODATA;
	if (fd == -ENODATA)
		fd = open_checked(process->root_fd, event->path, event->inode, event->generation);
	if (fd >= 0 || !process->live)
		return fd;

	// These links work for a deleted file. The first needs privileges, and the last serves a chroot.
	AUTO_FREE char *by_range = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, process->pid,
					     event->start, event->start + event->size);
	AUTO_FREE char *program = xasprintf("/proc/%d/exe", process->pid);
	const char *others[] = { by_range, program, event->path };
	for (size_t i = 0; i < ARRAY_SIZE(others) && event->inode; i++) {
		int other = open_checked(-1, others[i], event->inode, event->generation);
		if (other >= 0)
			return other;
	}
	return fd;
}

int mapping_open_file(const struct process *process, const struct mapping *mapping)
{
	return open_mapped(process, &(struct mmap_event){ .start = mapping->start,
							  .size = mapping->end - mapping->start,
							  .inode = mapping->inode,
							  .path = mapping->path });
}

static void drop_image(void *image)
{
	image_drop(image);
}

static bool is_in_use(const void *image)
{
	return !image_has_one_holder(image);
}

static const struct cache_policy policy = { CACHE_LONG_IDLE_NS, drop_image, is_in_use };

void image_cache_expire(struct image_cache *cache, uint64_t now_ns)
{
	cache_expire(&cache->by_identity, &policy, now_ns);
}

static void trim(struct image_cache *cache)
{
	if (cache_count(&cache->by_identity) < cache->trim_at)
		return;
	cache_drop_unneeded(&cache->by_identity, &policy);
	cache->trim_at = cache_count(&cache->by_identity) + MAX_IDLE_IMAGES;
}

/* Takes @p fd over. NULL if it is no ELF file. */
static struct image *image_of_file(struct image_cache *cache, const struct process *process, int fd,
				   const char *path)
{
	// The size and time tell a file that was overwritten in place from what it held before.
	struct stat status = { 0 };
	fstat(fd, &status);
	uint64_t identity[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				timespec_ns(status.st_mtim) };

	struct map_entry *entry =
		cache_insert(&cache->by_identity, hash_bytes(identity, sizeof(identity), 0));
	if (entry->pointer)
		close(fd);
	else
		entry->pointer = image_from_file(fd, path, process->root_fd);
	return entry->pointer;
}

static char *path_before_deletion(const char *path)
{
	return xstrndup(path, strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0));
}

struct image *image_of_listed(struct image_cache *cache, const struct process *process,
			      const struct mmap_event *listed)
{
	AUTO_FREE char *path = path_before_deletion(listed->path);
	int fd = open_mapped(process, listed);
	return fd < 0 ? NULL : image_of_file(cache, process, fd, path);
}

struct collection {
	struct process *process;
	const struct mmap_event *event;
	struct buffer file;
	uint64_t load_address;
};

static void collect_part(void *context, const struct mmap_event *part, UNUSED bool executable)
{
	struct collection *c = context;
	if (part->inode != c->event->inode || part->device != c->event->device ||
	    part->size > MAX_REBUILT_SIZE || part->file_offset > MAX_REBUILT_SIZE)
		return;
	if (part->file_offset == 0 && !c->load_address &&
	    memory_u32(c->process->memory, part->start) == *(const uint32_t *)ELFMAG)
		c->load_address = part->start;
	if (!c->load_address)
		return;
	vec_extend_to(&c->file, part->file_offset + part->size);
	memory_read_uncached(c->process->memory, part->start, c->file.items + part->file_offset, part->size);
}

static struct image *image_of_memory(struct image_cache *cache, struct process *process,
				     const struct mmap_event *event, const char *path)
{
	struct collection c = { process, event };
	proc_visit_mappings(process->pid, collect_part, &c);
	struct image *image = c.load_address ? image_rebuild(&c.file, c.load_address, path) : NULL;
	if (image)
		cache_insert(&cache->by_identity, image_serial(image))->pointer = image;
	return image;
}

/* All processes of one word size share the vDSO, so ours will do. Its section headers come last. */
static struct image *own_vdso(struct image_cache *cache)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!cache->vdso && header) {
		size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
		cache->vdso = image_from_memory(xmemdup(header, size), size, IMAGE_VDSO_NAME);
	}
	return cache->vdso;
}

static bool is_anonymous(const char *path)
{
	return path[0] != '/' || text_after(path, "//anon") || text_after(path, "/anon_hugepage");
}

/* Memory with a name, and not a file that someone installed. */
static bool is_shared_memory(const char *path)
{
	return text_after(path, "/memfd:") || text_after(path, "/dev/") || text_after(path, "/SYSV");
}

bool mapping_path_is_memory(const char *path)
{
	return is_anonymous(path) || is_shared_memory(path);
}

static bool is_32_bit_elf(int fd)
{
	char ident[EI_NIDENT];
	return fd_read_at(fd, ident, sizeof(ident), 0) == sizeof(ident) &&
	       memcmp(ident, ELFMAG, SELFMAG) == 0 && ident[EI_CLASS] == ELFCLASS32;
}

struct mapping mapping_from_event(struct image_cache *cache, struct process *process,
				  const struct mmap_event *event)
{
	struct mapping mapping = { MAPPING_GENERATED,  event->start, event->start + event->size,
				   event->file_offset, event->inode, event->path };
	trim(cache);

	if (strcmp(event->path, "[vdso]") == 0) {
		mapping.kind = MAPPING_LOST_FILE;
		mapping.image = event->start >> 32 ? own_vdso(cache) : NULL;
		mapping.file_offset = 0;
	} else if (strcmp(event->path, "[vsyscall]") == 0) {
		mapping.kind = MAPPING_LOST_FILE;
	} else if (is_anonymous(event->path)) {
		mapping.path = "";
		mapping.file_offset = mapping.inode = 0;
	} else {
		AUTO_FREE char *path = path_before_deletion(event->path);
		mapping.shared_with_forks = event->inode && strcmp(event->path, "/dev/zero" DELETED) == 0;
		int fd = open_mapped(process, event);
		if (fd >= 0 && !(mapping.start >> 32) && is_32_bit_elf(fd)) {
			close(fd);
			mapping.kind = MAPPING_LOST_FILE;
			process->is_32_bit = true;
			return mapping;
		}
		if (fd >= 0)
			mapping.image = image_of_file(cache, process, fd, path);
		else if (process->live && !text_after(path, "/dev/zero"))
			mapping.image = image_of_memory(cache, process, event, path);
		// Some JITs get a second view of their code by mapping a file that they have unlinked.
		if (fd < 0 && !is_shared_memory(path) && !text_ends_with(event->path, DELETED))
			mapping.kind = MAPPING_LOST_FILE;
	}

	uint64_t vaddr;
	if (mapping.image && image_vaddr_of_offset(mapping.image, mapping.file_offset, &vaddr)) {
		mapping.kind = MAPPING_IMAGE;
		process->is_32_bit = false;
		mapping.bias = mapping.start - vaddr;
	} else {
		mapping.image = NULL;
	}
	return mapping;
}

void image_cache_deinit(struct image_cache *cache)
{
	cache_clear(&cache->by_identity, &policy);
	image_drop(cache->vdso);
}
