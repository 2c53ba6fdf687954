#include <fcntl.h>
#include <sys/stat.h>

#include "arch/regs.h"
#include "base/file.h"
#include "base/map.h"
#include "native/image_private.h"

enum { MAX_SEGMENTS = 256, MAX_HOLES_SIZE = 256 << 20 };

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

/* A sparse file can promise sections of any size, at no cost to its maker. */
static bool is_mostly_holes(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 && status.st_size - status.st_blocks * S_BLKSIZE > MAX_HOLES_SIZE &&
	       lseek(fd, 0, SEEK_HOLE) < status.st_size;
}

/* Read, and not mapped: a file that is cut short under us must not raise SIGBUS. */
Elf *elf_of_file(int fd)
{
	return fd < 0 || is_mostly_holes(fd) ? NULL : elf_begin(fd, ELF_C_READ, NULL);
}

struct elf_file image_open_elf(const struct image *image)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_libelf);

	Elf *elf = image->bytes ? elf_memory((char *)image->bytes, image->size) : elf_of_file(image->fd);
	return (struct elf_file){ elf, -1 };
}

void elf_file_close(struct elf_file *file)
{
	if (!file->elf)
		return;
	elf_end(TAKE(file->elf));
	fd_close(&file->owned_fd);
}

Elf_Scn *elf_find_section(Elf *elf, const char *name, GElf_Shdr *header_out)
{
	size_t names;
	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header_out) && header_out->sh_type != SHT_NOBITS &&
		    strcmp(elf_strptr(elf, names, header_out->sh_name) ?: "", name) == 0)
			return section;
	}
	return NULL;
}

static bool read_headers(struct image *image)
{
	CLEANUP(elf_file_close) struct elf_file file = image_open_elf(image);
	GElf_Ehdr header;
	if (!file.elf || !gelf_getehdr(file.elf, &header) || header.e_machine != HOST_MACHINE ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;

	image->entry_vaddr = header.e_entry;
	GElf_Phdr phdr;
	for (int i = 0; i < MIN(header.e_phnum, MAX_SEGMENTS) && gelf_getphdr(file.elf, i, &phdr); i++) {
		if (phdr.p_type == PT_LOAD) {
			vec_push(&image->segments,
				 (struct segment){ phdr.p_vaddr, phdr.p_offset, phdr.p_filesz, phdr.p_memsz,
						   phdr.p_flags & PF_X });
		} else if (phdr.p_type == PT_GNU_EH_FRAME) {
			image->eh_frame_hdr_vaddr = phdr.p_vaddr;
			image->eh_frame_hdr_size = phdr.p_filesz;
		}
	}
	return true;
}

static struct image *image_create(int fd, void *bytes, uint64_t size, const char *path, int root_fd)
{
	SCOPED(image) image = NEW(struct image);
	shared_init(&image->shared);
	image->path = xstrdup(path);
	image->fd = fd;
	image->root_fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	image->bytes = bytes;
	image->size = size;
	for (size_t i = 0; i < PART_COUNT; i++)
		pthread_mutex_init(&image->parts[i].lock, NULL);
	return read_headers(image) ? TAKE(image) : NULL;
}

struct image *image_from_file(int fd, const char *path, int root_fd)
{
	struct stat status = { 0 };
	fstat(fd, &status);
	return image_create(fd, NULL, (uint64_t)status.st_size, path, root_fd);
}

struct image *image_from_memory(void *bytes, size_t size, const char *name)
{
	return image_create(-1, bytes, size, name, -1);
}

struct image *image_hold(struct image *image)
{
	shared_hold(&image->shared);
	return image;
}

void image_drop(struct image *image)
{
	if (!image || !shared_drop(&image->shared))
		return;
	for (size_t i = 0; i < PART_COUNT; i++) {
		if (image->parts[i].data)
			image->parts[i].destroy(image->parts[i].data);
		pthread_mutex_destroy(&image->parts[i].lock);
	}
	fd_close(&image->fd);
	fd_close(&image->root_fd);
	vec_free(&image->segments);
	free(image->bytes);
	free(image->path);
	free(image);
}

bool image_has_one_holder(const struct image *image)
{
	return atomic_load(&image->shared.holders) == 1;
}

uint64_t image_serial(const struct image *image)
{
	return image->shared.serial;
}

uint64_t image_entry(const struct image *image)
{
	return image->entry_vaddr;
}

const char *image_path(const struct image *image)
{
	return image->path;
}

const struct segment *image_segments(const struct image *image, size_t *count_out)
{
	*count_out = image->segments.count;
	return image->segments.items;
}

void *image_part(struct image *image, enum image_part_id id, void *(*load)(struct image *),
		 void (*destroy)(void *))
{
	struct image_part *part = &image->parts[id];
	pthread_mutex_lock(&part->lock);
	if (!part->tried) {
		part->tried = true;
		part->data = load(image);
		part->destroy = destroy;
	}
	pthread_mutex_unlock(&part->lock);
	return part->data;
}

static void *create_memos(UNUSED struct image *image)
{
	return NEW(struct map);
}

static void destroy_memos(void *memos)
{
	map_for_each(entry, (struct map *)memos)
		free(entry->pointer);
	map_deinit(memos);
	free(memos);
}

void *image_memo(struct image *image, void *(*compute)(struct image *image))
{
	struct map *memos = image_part(image, PART_MEMOS, create_memos, destroy_memos);
	pthread_mutex_lock(&image->parts[PART_MEMOS].lock);
	if (!map_find(memos, (uintptr_t)compute))
		map_insert(memos, (uintptr_t)compute)->pointer = compute(image);
	void *memo = map_get(memos, (uintptr_t)compute);
	pthread_mutex_unlock(&image->parts[PART_MEMOS].lock);
	return memo;
}

bool image_find_section(const struct image *image, const char *name, struct segment *section_out)
{
	CLEANUP(elf_file_close) struct elf_file file = image_open_elf(image);
	GElf_Shdr header;
	if (!elf_find_section(file.elf, name, &header))
		return false;
	*section_out = (struct segment){ header.sh_addr, header.sh_offset, header.sh_size, header.sh_size,
					 header.sh_flags & SHF_EXECINSTR };
	return true;
}

bool image_vaddr_of_offset(const struct image *image, uint64_t file_offset, uint64_t *elf_vaddr_out)
{
	// A mapping begins on a page, which its segment may share with the one before: prefer code.
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	const struct segment *best = NULL;
	vec_for_each(segment, &image->segments) {
		if (file_offset >= (segment->file_offset & ~page_mask) &&
		    file_offset < segment->file_offset + segment->file_size && (!best || !best->executable))
			best = segment;
	}
	if (best)
		*elf_vaddr_out = best->vaddr + (file_offset - best->file_offset);
	return best;
}

static bool read_file(const struct image *image, uint64_t file_offset, void *bytes, size_t size)
{
	if (file_offset > image->size || size > image->size - file_offset)
		return false;
	if (!image->bytes)
		return fd_read_at(image->fd, bytes, size, file_offset) == size;
	memcpy(bytes, image->bytes + file_offset, size);
	return true;
}

bool image_read(const struct image *image, uint64_t elf_vaddr, void *bytes, size_t size)
{
	vec_for_each(segment, &image->segments) {
		uint64_t at = elf_vaddr - segment->vaddr;
		if (at > segment->memory_size || size > segment->memory_size - at)
			continue;
		size_t in_file = at < segment->file_size ? MIN(size, segment->file_size - at) : 0;
		memset((uint8_t *)bytes + in_file, 0, size - in_file);
		return !in_file || read_file(image, segment->file_offset + at, bytes, in_file);
	}
	return false;
}
