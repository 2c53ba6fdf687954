#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

static struct error *open_draft(struct output *output, const char *path, mode_t mode, int *fd_out)
{
	// The draft lies beside the file that a symbolic link leads to, so that the link survives.
	output->path = realpath(path, NULL) ?: xstrdup(path);
	struct stat old;
	bool replaces = stat(output->path, &old) == 0;
	TRY(staged_file_open_beside(&output->draft, output->path, replaces ? old.st_mode & mode : mode));
	if (replaces) // Whatever the umask is.
		fchmod(output->draft.fd, old.st_mode & mode);
	*fd_out = fcntl(output->draft.fd, F_DUPFD_CLOEXEC, 0);
	return NULL;
}

struct error *output_open(struct output *output, const char *path, mode_t mode)
{
	if (!path || strcmp(path, "-") == 0) {
		*output = (struct output){ .file = stdout, .name = "the output" };
		return NULL;
	}

	*output = (struct output){ .name = path };
	AUTO_FD fd = -1;
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	else
		TRY(open_draft(output, path, mode, &fd));

	output->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!output->file)
		return error_from_errno(errno, "cannot open %s", path);
	fd_take(&fd);
	return NULL;
}

struct error *output_flush(FILE *file, const char *name)
{
	if (fflush(file) != 0 || ferror(file))
		return error_from_errno(errno ?: EIO, "cannot write %s", name);
	return NULL;
}

struct error *output_commit(struct output *output)
{
	TRY(output_flush(output->file, output->name));
	if (!output->path)
		return NULL;
	if (fclose(TAKE(output->file)) != 0)
		return error_from_errno(errno, "cannot write %s", output->name);
	return staged_file_commit(&output->draft, path_base(output->path));
}

void output_deinit(struct output *output)
{
	if (output->file && output->file != stdout)
		fclose(output->file);
	staged_file_deinit(&output->draft);
	free(output->path);
}

struct error *output_spare_input(const char *output_path, const char *input_path)
{
	AUTO_FD fd = output_path ? open(output_path, O_PATH | O_CLOEXEC) : -1;
	if (fd >= 0 && fd_is_at(fd, input_path))
		return error_new(ERROR_USAGE, "-o %s would replace the recording that is being read",
				 output_path);
	return NULL;
}
