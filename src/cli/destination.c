#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/output.h"
#include "profile/filter.h"

static struct error *begin(struct recording_output *output, struct output_file *file_out)
{
	struct destination *to = container_of(output, struct destination, output);
	const char *name = strcmp(to->path, "-") == 0 ? "the output" : to->recording_path ?: to->path;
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
	to->recording_path = xasprintf("%s%s", path, to->exporter ? ".rec" : "");
	to->fd = fcntl(to->draft.fd, F_DUPFD_CLOEXEC, 0);
	return to->fd < 0 ? error_from_errno(errno, "cannot write %s", path) : NULL;
}

struct error *destination_commit(struct destination *to)
{
	if (to->recording_path)
		TRY(staged_file_commit(&to->draft, path_base(to->recording_path)));
	staged_file_deinit(&to->draft);
	return NULL;
}

static struct error *export(const struct destination *to, const struct profile *profile)
{
	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, to->path, 0666));
	TRY(exporter_write(to->exporter, profile, &(struct export_options){ 0 }, output.file));
	output.draft.keeps_old = true;

	// The recording is about to go, so the disk must have taken all of this.
	TRY(output_flush(output.file, output.name));
	if (fsync(fileno(output.file)) != 0 && errno != EINVAL)
		return error_from_errno(errno, "cannot write %s", output.name);
	return output_commit(&output);
}

struct error *destination_explain(const struct destination *to, struct error *failure)
{
	if (!failure || !to->exporter)
		return failure;
	SCOPED(error) cause = failure;
	AUTO_FREE char *page = path_for_shell(to->path), *recording = path_for_shell(to->recording_path);
	return error_new(ERROR_SYSTEM,
			 "%s. What was recorded is in %s; `jitsight export -o %s %s` converts it",
			 cause->message, to->recording_path, page, recording);
}

struct error *destination_finish(struct destination *to, struct profile **profile_out)
{
	*profile_out = NULL;
	if (to->fd < 0 || lseek(to->fd, 0, SEEK_SET) != 0)
		return NULL;
	SCOPED(profile) profile = profile_create();
	TRY(profile_read(profile, to->fd, to->path));
	to->warm_up_samples = filter_drop_warm_up(profile);
	if (to->exporter) {
		TRY(export(to, profile));
		if (fd_is_at(to->fd, to->recording_path)) // Another recorder may have taken the name.
			unlink(to->recording_path);
	}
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
	free(to->recording_path);
}
