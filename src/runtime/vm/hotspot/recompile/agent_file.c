#include "runtime/vm/hotspot/recompile/agent_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/rooted.h"

extern const unsigned char recompile_agent[];
extern const unsigned long recompile_agent_size;

/* In a read-only container whose /tmp is noexec, the last is the one that serves. */
static const char *const folders[] = { "/tmp", "/var/tmp", "/dev/shm", "/run", "/dev" };

bool hotspot_agent_is_built(void)
{
	return recompile_agent_size > 0;
}

/* Whoever can replace the file can run code in the JVM. */
static bool is_fit(const struct hotspot_attach *attach, int folder_fd)
{
	struct statvfs mount;
	struct stat folder;
	return fstatvfs(folder_fd, &mount) == 0 && !(mount.f_flag & ST_NOEXEC) &&
	       fstat(folder_fd, &folder) == 0 &&
	       (folder.st_uid == 0 || folder.st_uid == attach->status.uid) &&
	       (folder.st_mode & S_ISVTX || !(folder.st_mode & (S_IWGRP | S_IWOTH)));
}

static bool write_agent(int fd)
{
	return fchmod(fd, 0444) == 0 && fd_write_all(fd, recompile_agent, recompile_agent_size) == 0;
}

/* Each of these two leaves @p err as it is if it cannot try. */

static void load_from_folder(const struct hotspot_attach *attach, const char *folder, const char *options,
			     struct error **err)
{
	// With the same name each time, glibc maps it only once, and the JVM announces it only once.
	AUTO_FREE char *name =
		xasprintf(".jitsight-agent-%08x-%d.so",
			  (uint32_t)hash_bytes(recompile_agent, recompile_agent_size, 0), attach->pid);
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_FD folder_fd = rooted_open_folder(attach->root_fd, folder);
	if (folder_fd < 0 || !is_fit(attach, folder_fd))
		return;

	bool as_jvm = faccessat(folder_fd, ".", W_OK, AT_EACCESS) == 0;
	hotspot_attach_act_as_jvm(attach, as_jvm);
	AUTO_FD fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	bool is_written = fd >= 0 && write_agent(fd);
	hotspot_attach_act_as_jvm(attach, true);
	if (fd < 0)
		return;
	if (is_written) {
		error_destroy(*err);
		*err = hotspot_attach_load(attach, path, options);
	}
	hotspot_attach_act_as_jvm(attach, as_jvm);
	unlinkat(folder_fd, name, 0);
	hotspot_attach_act_as_jvm(attach, true);
}

/* For an ordinary user inside the JVM's own container, where it can open our descriptors. */
static void load_from_memory(const struct hotspot_attach *attach, const char *options, struct error **err)
{
	AUTO_FD fd = memfd_create("jitsight-agent", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
	AUTO_FREE char *as_it_sees = xasprintf("/proc/%d/root%s", attach->pid, path);
	if (fd >= 0 && getuid() == attach->status.uid && write_agent(fd) && fd_is_at(fd, as_it_sees)) {
		error_destroy(*err);
		*err = hotspot_attach_load(attach, path, options);
	}
}

static bool may_try_again(const struct error *err)
{
	return err && err->kind == ERROR_NOT_FOUND;
}

struct error *hotspot_agent_run(const struct hotspot_attach *attach, const char *options)
{
	struct error *err = error_new(ERROR_NOT_FOUND, "no folder can hold it");
	for (size_t i = 0; i < ARRAY_SIZE(folders) && may_try_again(err); i++)
		load_from_folder(attach, folders[i], options, &err);
	if (may_try_again(err))
		load_from_memory(attach, options, &err);
	if (!may_try_again(err))
		return err;
	SCOPED(error) cause = err;
	return error_new(
		ERROR_DENIED,
		"it cannot load the agent (%s); give it a /tmp that is writable, sticky and not noexec",
		cause->message);
}
