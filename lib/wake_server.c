#include "wake_server.h"

#include <sys/mman.h>

#include "base/macros.h"
#include "dump_file.h"

/* A profiler that dies rings no bell, so its lock is looked at this often. */
static const struct timespec check_interval = { .tv_nsec = 200 * 1000 * 1000 };

static int map_page(struct doorbell *bell)
{
	const size_t size = sizeof(*bell->page);
	int fd = bell->file.fd;
	if (jitsight_file_size_limit() < size)
		return -EFBIG;
	// Sealed, so that neither side can make the other's mapping fault.
	if (ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return -errno;
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	bell->page = page;
	bell->page->magic = WAKE_PAGE_MAGIC;
	bell->page->pid = getpid();

	// Profilers hear only of executable mappings. This one comes last, when the page is ready for them.
	void *marker = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (marker == MAP_FAILED)
		return -errno;
	bell->marker = marker;
	return 0;
}

int jitsight_doorbell_open(struct doorbell *bell)
{
	int status =
		descriptor_adopt(&bell->file, memfd_create(WAKE_PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (status == 0)
		status = map_page(bell);
	if (status < 0)
		jitsight_doorbell_close(bell);
	return status;
}

void jitsight_doorbell_close(struct doorbell *bell)
{
	if (bell->marker)
		munmap(TAKE(bell->marker), sizeof(*bell->page));
	if (bell->page)
		munmap(TAKE(bell->page), sizeof(*bell->page));
	descriptor_close(&bell->file);
}

bool jitsight_doorbell_held(const struct doorbell *bell)
{
	struct flock lock = { .l_type = F_WRLCK };
	return descriptor_intact(&bell->file) && fcntl(bell->file.fd, F_OFD_GETLK, &lock) == 0 &&
	       lock.l_type != F_UNLCK;
}

void jitsight_doorbell_ring(struct doorbell *bell)
{
	bell->page->asked++;
	wake_page_notify(&bell->page->asked);
}

void jitsight_doorbell_answer(struct doorbell *bell, uint32_t asked, bool held)
{
	bell->page->answered = asked;
	wake_page_notify(&bell->page->answered);
	wake_page_wait(&bell->page->asked, asked, held ? &check_interval : NULL);
}
