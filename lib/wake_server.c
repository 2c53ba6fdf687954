#include "wake_server.h"

#include <sys/mman.h>

#include "base/macros.h"
#include "dump_file.h"

/* A profiler that dies sends no signal, so its lock is looked at this often. */
static const struct timespec check_interval = { .tv_nsec = 200 * 1000 * 1000 };

static int map_page(struct wake_server *server)
{
	const size_t size = sizeof(*server->page);
	int fd = server->file.fd;
	if (jitsight_file_size_limit() < size)
		return -EFBIG;
	// Sealed, so that neither side can make the other's mapping fault.
	if (ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return -errno;
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	server->page = page;
	server->page->magic = WAKE_PAGE_MAGIC;
	server->page->pid = getpid();

	// Profilers hear only of executable mappings. This one comes last, when the page is ready for them.
	void *marker = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (marker == MAP_FAILED)
		return -errno;
	server->marker = marker;
	return 0;
}

int jitsight_wake_server_open(struct wake_server *server)
{
	int status = descriptor_adopt(&server->file,
				      memfd_create(WAKE_PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (status == 0)
		status = map_page(server);
	if (status < 0)
		jitsight_wake_server_close(server);
	return status;
}

void jitsight_wake_server_close(struct wake_server *server)
{
	if (server->marker)
		munmap(TAKE(server->marker), sizeof(*server->page));
	if (server->page)
		munmap(TAKE(server->page), sizeof(*server->page));
	descriptor_close(&server->file);
}

bool jitsight_wake_server_held(const struct wake_server *server)
{
	struct flock lock = { .l_type = F_WRLCK };
	return descriptor_intact(&server->file) && fcntl(server->file.fd, F_OFD_GETLK, &lock) == 0 &&
	       lock.l_type != F_UNLCK;
}

void jitsight_wake_server_signal(struct wake_server *server)
{
	server->page->asked++;
	wake_page_notify(&server->page->asked);
}

void jitsight_wake_server_answer(struct wake_server *server, uint32_t asked, bool held)
{
	server->page->answered = asked;
	wake_page_notify(&server->page->answered);
	wake_page_wait(&server->page->asked, asked, held ? &check_interval : NULL);
}
