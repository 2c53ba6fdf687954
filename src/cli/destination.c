#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"

static struct error *begin(struct recording_output *output, struct output_file *file_out)
{
	struct destination *to = container_of(output, struct destination, output);
	const char *name = strcmp(to->path, "-") == 0 ? "the output" : to->path;
	*file_out = to->stream_fd >= 0 ? (struct output_file){ to->stream_fd, to->fd, name }
				       : (struct output_file){ to->fd, -1, name };
	return NULL;
}

static struct error *open_stream(struct destination *to, bool is_stdout)
{
	if (is_stdout && isatty(STDOUT_FILENO))
		return error_new(ERROR_USAGE,
				 "a recording is not for a terminal; send -o - to a pipe or a file");
	to->stream_fd =
		is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(to->path, O_WRONLY | O_CLOEXEC);
	if (to->stream_fd < 0)
		return error_from_errno(errno, "cannot write %s", to->path);
	SCOPED(error) no_folder = scratch_file_open(NULL, &to->fd);
	if (no_folder)
		to->fd = memfd_create("jitsight", MFD_CLOEXEC);
	return NULL;
}

struct error *destination_open(const char *path, struct destination *to)
{
	*to = (struct destination){ { begin }, path, exporter_by_suffix(path), .stream_fd = -1, .fd = -1 };
	struct stat status;
	bool is_stdout = strcmp(path, "-") == 0;
	if (is_stdout || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
		to->exporter = NULL;
		return open_stream(to, is_stdout);
	}

	TRY(staged_file_open_beside(&to->draft, path, 0600));
	to->draft.keeps_old = true;
	to->fd = fd_take(&to->draft.fd);
	return NULL;
}

/* A recording that is only the source of an export goes on without a name. */
struct error *destination_commit(struct destination *to)
{
	if (to->stream_fd < 0 && !to->exporter)
		TRY(staged_file_commit(&to->draft, path_base(to->path)));
	staged_file_deinit(&to->draft);
	return NULL;
}

static struct error *export(const struct destination *to, const struct profile *profile)
{
	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, to->path, 0666));
	TRY(to->exporter->write(profile, &(struct export_options){ 0 }, output.file));
	output.draft.keeps_old = true;
	return output_commit(&output);
}

struct error *destination_finish(struct destination *to, struct profile **profile_out)
{
	*profile_out = NULL;
	if (to->fd < 0 || lseek(to->fd, 0, SEEK_SET) != 0)
		return NULL;
	SCOPED(profile) profile = profile_create();
	TRY(profile_read(profile, to->fd, to->path));
	if (to->exporter)
		TRY(export(to, profile));
	*profile_out = TAKE(profile);
	return NULL;
}

void destination_deinit(struct destination *to)
{
	if (!to->path)
		return;
	staged_file_deinit(&to->draft);
	fd_close(&to->stream_fd);
	fd_close(&to->fd);
}
