/* Whole recordings, one after another, are a recording. Merging adds only the checks. */
#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "profile/events.h"
#include "profile/measure.h"

enum { COPY_SIZE = 64 * 1024, OPTION_JIT_DIR = FIRST_LONG_OPTION };

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "jit-dir", required_argument, NULL, OPTION_JIT_DIR },
	{ 0 },
};

/* What the inputs so far have brought. */
struct merged {
	struct intern_table runs;
	struct stream
		first; // The default of the first input with samples. Its event is from xmalloc, or NULL.
};

static void merged_deinit(struct merged *merged)
{
	intern_table_deinit(&merged->runs);
	free((char *)merged->first.event);
}

static struct error *copy(int from, const char *from_name, int to, const char *to_name)
{
	uint8_t block[COPY_SIZE];
	for (;;) {
		ssize_t size = TEMP_FAILURE_RETRY(read(from, block, sizeof(block)));
		if (size <= 0)
			return size ? error_from_errno(errno, "cannot read %s", from_name) : NULL;
		int status = fd_write_all(to, block, (size_t)size);
		if (status < 0)
			return error_from_errno(-status, "cannot write %s", to_name);
	}
}

/* An input is read twice, so a pipe is replaced by a copy in memory. */
static struct error *make_seekable(int *fd, const char *name)
{
	if (lseek(*fd, 0, SEEK_CUR) >= 0)
		return NULL;
	AUTO_FD stream = fd_take(fd);
	*fd = memfd_create("jitsight-merge", MFD_CLOEXEC);
	if (*fd < 0)
		return error_from_errno(errno, "cannot hold a copy of %s", name);
	TRY(copy(stream, name, *fd, "a copy of the input"));
	lseek(*fd, 0, SEEK_SET);
	return NULL;
}

/* Counting a run twice would make every difference look surer than it is. */
static void mention_repeats(const struct profile *profile, const char *name, struct intern_table *seen)
{
	bool repeats = false;
	vec_for_each(run, &profile->runs) {
		AUTO_FREE char *identity = xasprintf("%s\n%ju", run->host, (uintmax_t)run->wall_ns);
		bool is_new;
		intern(seen, identity, strlen(identity), &is_new);
		repeats |= !is_new;
	}
	if (repeats)
		command_say("%s repeats a recording that is already in the result, which now counts twice",
			    name);
}

static void mention_other_kind(const struct profile *profile, const char *name, struct merged *merged)
{
	if (!profile->samples.count)
		return;
	AUTO_EVENTS events = events_of(profile);
	const struct stream *own = &events_default(&events)->stream;
	if (!merged->first.event)
		merged->first = (struct stream){ own->kind, xstrdup(own->event) };
	else if (!events_find(&events, stream_general_name(&merged->first)))
		command_say("warning: %s measures %s, which does not add up with %s; both are kept, and "
			    "--event chooses",
			    name, own->event, merged->first.event);
}

static struct error *append(const char *path, const char *jit_dir, struct merged *merged,
			    const struct output *output)
{
	const char *name = input_name(path);
	AUTO_FD fd = -1;
	TRY(input_open(path, jit_dir, &fd));
	TRY(make_seekable(&fd, name));
	off_t start = lseek(fd, 0, SEEK_CUR);

	SCOPED(profile) profile = profile_create();
	profile->only_sums = true;
	TRY(input_read(fd, name, profile));
	mention_repeats(profile, name, &merged->runs);
	mention_other_kind(profile, name, merged);
	lseek(fd, start, SEEK_SET);
	return copy(fd, name, fileno(output->file), output->name);
}

static struct error *run_merge(int argc, char **argv, int *exit_status_out)
{
	(void)exit_status_out;
	const char *output_path = NULL, *jit_dir = NULL;
	for (int option = 0; option != -1;) {
		TRY(command_next_option(argc, argv, "o:", long_options, &option));
		if (option == 'o')
			output_path = optarg;
		else if (option == OPTION_JIT_DIR)
			TRY(input_parse_jit_dir(optarg, &jit_dir));
	}
	if (optind == argc)
		return error_new(ERROR_USAGE, "name the recordings to merge");
	TRY(input_check_operands(argc, argv));

	AUTO_OUTPUT output = { 0 };
	TRY(output_open(&output, output_path, 0600));
	if (isatty(fileno(output.file)))
		return error_new(ERROR_USAGE, "a recording is binary, so name a file with -o");

	CLEANUP(merged_deinit) struct merged merged = { 0 };
	for (int i = optind; i < argc; i++) {
		if (fd_is_at(fileno(output.file), argv[i]))
			return error_new(ERROR_USAGE, "%s is also standard output; to add to it, use -o",
					 argv[i]);
		TRY(append(argv[i], jit_dir, &merged, &output));
	}
	output.draft.keeps_old = true;
	return output_commit(&output);
}

const struct command merge_command = {
	.name = "merge",
	.summary = "Join recordings from many runs or hosts into one",
	.help = "Usage: jitsight merge [-o OUT] FILE...\n\n"
		"Joins recordings into one, in which they follow one another in time. Each keeps its own\n"
		"processes and code; equal functions add up. One FILE may be -, for standard input.\n\n"
		"  -o, --output OUT       the default is standard output. OUT may be one of the inputs;\n"
		"                         a file that was there is kept as OUT.old\n\n" INPUT_PERF_HELP,
	.run = run_merge,
};
