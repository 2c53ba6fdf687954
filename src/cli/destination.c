#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/output.h"

static struct error *begin(struct recording_output *output, struct output_file *file_out)
{
	struct destination *to = container_of(output, struct destination, output);
	bool is_stream = strcmp(to->path, "-") == 0;
	*file_out = (struct output_file){ to->fd, to->temporary_path ? -1 : to->readable_fd,
					  is_stream ? "the output" : to->path };
	return NULL;
}

static int open_nameless_file(void)
{
	int fd = open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	return fd >= 0 ? fd : memfd_create("jitsight", MFD_CLOEXEC);
}

static struct error *open_stream(struct destination *to, bool is_stdout)
{
	if (is_stdout && isatty(STDOUT_FILENO))
		return error_new(ERROR_USAGE,
				 "a recording is not for a terminal; send -o - to a pipe or a file");
	to->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(to->path, O_WRONLY | O_CLOEXEC);
	if (to->fd < 0)
		return error_from_errno(errno, "cannot write %s", to->path);
	to->readable_fd = open_nameless_file();
	return NULL;
}

struct error *destination_open(const char *path, struct destination *to)
{
	*to = (struct destination){ { begin }, path, exporter_by_suffix(path), -1, -1 };
	struct stat status;
	bool is_stdout = strcmp(path, "-") == 0;
	if (is_stdout || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
		to->exporter = NULL;
		return open_stream(to, is_stdout);
	}

	AUTO_FREE char *temporary_path = xasprintf("%s.XXXXXX", path);
	to->fd = mkostemp(temporary_path, O_CLOEXEC);
	if (to->fd < 0)
		return error_from_errno(errno, "cannot write %s", path);
	to->readable_fd = fcntl(to->fd, F_DUPFD_CLOEXEC, 0);
	to->temporary_path = TAKE(temporary_path);
	return NULL;
}

static struct error *keep_old_file(const char *path)
{
	AUTO_FREE char *old_path = xasprintf("%s.old", path);
	if (rename(path, old_path) != 0 && errno != ENOENT)
		return error_from_errno(errno, "cannot keep %s as %s", path, old_path);
	return NULL;
}

struct error *destination_commit(struct destination *to)
{
	if (!to->temporary_path)
		return NULL;
	if (to->exporter) {
		unlink(to->temporary_path);
	} else {
		TRY(keep_old_file(to->path));
		if (rename(to->temporary_path, to->path) != 0)
			return error_from_errno(errno, "cannot write %s", to->path);
	}
	free(TAKE(to->temporary_path));
	return NULL;
}

static struct error *export(const struct destination *to, const struct profile *profile)
{
	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, to->path, 0666));
	TRY(to->exporter->write(profile, &(struct export_options){ 0 }, output.file));
	TRY(keep_old_file(to->path));
	return output_commit(&output);
}

struct error *destination_finish(struct destination *to, struct profile **profile_out)
{
	*profile_out = NULL;
	if (to->readable_fd < 0 || lseek(to->readable_fd, 0, SEEK_SET) != 0)
		return NULL;
	SCOPED(profile) profile = profile_create();
	TRY(profile_read(profile, to->readable_fd, to->path));
	if (to->exporter)
		TRY(export(to, profile));
	*profile_out = TAKE(profile);
	return NULL;
}

void destination_deinit(struct destination *to)
{
	if (!to->path)
		return;
	if (to->temporary_path)
		unlink(to->temporary_path);
	free(to->temporary_path);
	fd_close(&to->fd);
	fd_close(&to->readable_fd);
}
