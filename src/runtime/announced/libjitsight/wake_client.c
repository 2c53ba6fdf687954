#include "runtime/announced/libjitsight/wake_client.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define PAGE_PATH "/memfd:" WAKE_PAGE_NAME

bool wake_client_recognises(const struct mapping *mapping)
{
	return !mapping->inherited && text_after(mapping->path, PAGE_PATH);
}

/* The target chooses what its descriptors stand for, so none is opened until it is known to be the page. */
static int open_if_page(int folder, const char *name, uint64_t inode)
{
	AUTO_FD handle = openat(folder, name, O_PATH | O_CLOEXEC);
	struct stat status;
	if (handle < 0)
		return errno == EACCES ? -EACCES : -ENOENT;
	if (fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || status.st_ino != inode ||
	    status.st_nlink != 0)
		return -ENOENT;
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", handle);
	AUTO_FD fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	// If it could shrink, the target could make our mapping fault.
	int seals = fcntl(fd, F_GET_SEALS);
	bool sound = seals >= 0 && seals & F_SEAL_SHRINK &&
		     lseek(fd, 0, SEEK_END) >= (off_t)sizeof(struct wake_page);
	return sound ? fd_take(&fd) : -ENOENT;
}

static int open_page(pid_t pid, uint64_t inode)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return -errno;
	int fd = -ENOENT;
	for (struct dirent *entry; fd == -ENOENT && (entry = readdir(folder));) {
		char link[sizeof(PAGE_PATH)] = "";
		if (readlinkat(dirfd(folder), entry->d_name, link, sizeof(link) - 1) < 0 && errno == EACCES)
			fd = -EACCES;
		else if (strcmp(link, PAGE_PATH) == 0)
			fd = open_if_page(dirfd(folder), entry->d_name, inode);
	}
	closedir(folder);
	return fd;
}

static bool ask(struct wake_client *client, short lock_type)
{
	if (fcntl(client->fd, F_OFD_SETLK, &(struct flock){ .l_type = lock_type }) < 0)
		return false;
	client->question = ++client->page->asked;
	wake_page_notify(&client->page->asked);
	return true;
}

struct error *wake_client_init(const struct process *process, const struct mapping *mapping,
			       struct wake_client *client_out)
{
	*client_out = (struct wake_client){ .fd = -1 };
	AUTO_FD fd = open_page(process->pid, mapping->inode);
	if (fd == -ENOENT)
		return NULL;
	if (fd < 0)
		return error_from_errno(-fd, "only its own user or root can wake libjitsight in process %d",
					process->pid);

	struct wake_client client = { fd, mmap(NULL, sizeof(*client.page), PROT_READ | PROT_WRITE, MAP_SHARED,
					       fd, 0) };
	if (client.page == MAP_FAILED)
		return error_from_errno(errno, "cannot wake libjitsight in process %d", process->pid);
	if (client.page->magic != WAKE_PAGE_MAGIC || !ask(&client, F_RDLCK)) {
		munmap(client.page, sizeof(*client.page));
		return error_new(
			ERROR_UNSUPPORTED,
			"process %d has a libjitsight that this version cannot wake; upgrade jitsight",
			process->pid);
	}
	fd_take(&fd);
	*client_out = client;
	return NULL;
}

void wake_client_deinit(struct wake_client *client)
{
	ask(client, F_UNLCK);
	munmap(client->page, sizeof(*client->page));
	fd_close(&client->fd);
}

bool wake_client_wait(const struct wake_client *client, uint64_t timeout_ns)
{
	for (uint64_t deadline_ns = clock_now_ns() + timeout_ns;;) {
		uint32_t answered = client->page->answered;
		if ((int32_t)(answered - client->question) >= 0)
			return true;
		struct timespec left = ns_timespec(time_before(deadline_ns, clock_now_ns()));
		if (timespec_ns(left) == 0)
			return false;
		wake_page_wait(&client->page->answered, answered, &left);
	}
}

int wake_client_error(const struct wake_client *client)
{
	return client->page->error;
}

char *wake_client_dump_path(const struct wake_client *client)
{
	char path[sizeof(client->page->dump_path)];
	memcpy(path, client->page->dump_path, sizeof(path));
	return xstrndup(path, sizeof(path));
}
