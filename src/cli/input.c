#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "convert/perf_import.h"
#include "profile/events.h"
#include "profile/measure.h"
#include "profile/source_index.h"
#include "source/perf_data/build_cache.h"

static const struct option filter_options[] = {
	{ "input", required_argument, NULL, 'i' },
	{ "process", required_argument, NULL, 'p' },
	{ "thread", required_argument, NULL, 't' },
	{ "container", required_argument, NULL, INPUT_CONTAINER },
	{ "from", required_argument, NULL, INPUT_FROM },
	{ "to", required_argument, NULL, INPUT_TO },
	{ "focus", required_argument, NULL, INPUT_FOCUS },
	{ "ignore", required_argument, NULL, INPUT_IGNORE },
	{ "state", required_argument, NULL, INPUT_STATE },
	{ "event", required_argument, NULL, INPUT_EVENT },
	{ "label", required_argument, NULL, INPUT_LABEL },
	{ "no-idle", no_argument, NULL, INPUT_NO_IDLE },
	{ "with-warm-up", no_argument, NULL, INPUT_WITH_WARM_UP },
	{ "jit-dir", required_argument, NULL, INPUT_JIT_DIR },
	{ "guess-inlining", no_argument, NULL, INPUT_GUESS_INLINING },
	{ "source", required_argument, NULL, INPUT_SOURCE },
	{ "frames", required_argument, NULL, INPUT_FRAMES },
	{ "only", required_argument, NULL, INPUT_ONLY },
	{ "application", required_argument, NULL, INPUT_APPLICATION },
	{ "lines", no_argument, NULL, INPUT_LINES },
	{ "names", required_argument, NULL, INPUT_NAMES },
	{ 0 },
};

static struct error *parse_state(const char *text, enum filter_state *state_out)
{
	if (strcmp(text, "running") != 0 && strcmp(text, "waiting") != 0)
		return error_new(ERROR_USAGE, "--state takes running or waiting, not '%s'", text);
	*state_out = text[0] == 'r' ? FILTER_RUNNING : FILTER_WAITING;
	return NULL;
}

static struct error *parse_time(const char *option, const char *text, uint64_t *ns_out,
				struct clock_time *clock_out)
{
	*ns_out = 0;
	*clock_out = (struct clock_time){ 0 };
	if (text_to_duration(text, ns_out) || clock_time_parse(text, clock_out))
		return NULL;
	return error_new(ERROR_USAGE,
			 "%s takes a time such as 30, 1.5s or 250ms from the start, or such as 14:03:20 or "
			 "2027-01-02T14:03:20.250Z, not '%s'",
			 option, text);
}

static struct error *check_range(const struct filter *filter, bool has_end)
{
	if (has_end && filter->to_ns <= filter->from_ns)
		return error_new(ERROR_USAGE, "--to must be later than --from; both count from the start");
	return NULL;
}

struct option *input_join_options(const struct option *first, const struct option *second)
{
	VEC(struct option) all = { 0 };
	for (; first->name; first++)
		vec_push(&all, *first);
	for (; second->name; second++)
		vec_push(&all, *second);
	vec_push(&all, (struct option){ 0 });
	return all.items;
}

struct error *input_parse_jit_dir(const char *text, const char **folder_out)
{
	AUTO_FD fd = open(text, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "cannot open the folder %s", text);
	*folder_out = text;
	return NULL;
}

static const struct option *find_filter_option(int option)
{
	const struct option *known = filter_options;
	while (known->name && known->val != option)
		known++;
	return known->name ? known : NULL;
}

/* So that a page can say what it leaves out. What --ignore removes must not come back as its pattern. */
static void note_option(struct filter *filter, int option)
{
	static const int narrowing[] = { 'p',	      't',	   INPUT_CONTAINER, INPUT_FROM,
					 INPUT_TO,    INPUT_FOCUS, INPUT_IGNORE,    INPUT_STATE,
					 INPUT_EVENT, INPUT_LABEL, INPUT_FRAMES,    INPUT_ONLY };

	for (size_t i = 0; i < ARRAY_SIZE(narrowing); i++) {
		if (narrowing[i] != option || (option == INPUT_FRAMES && strcmp(optarg, "all") == 0))
			continue;
		AUTO_FREE char *value = path_for_shell(option == INPUT_IGNORE ? "..." : optarg);
		vec_push(&filter->options, xasprintf("--%s %s", find_filter_option(option)->name, value));
	}
}

struct error *input_take_option(struct filter *filter, int option)
{
	note_option(filter, option);
	switch (option) {
	case 'i':
		filter->input = optarg;
		break;
	case 'p':
		vec_push(&filter->processes, optarg);
		break;
	case 't':
		vec_push(&filter->threads, optarg);
		break;
	case INPUT_CONTAINER:
		vec_push(&filter->containers, optarg);
		break;
	case INPUT_FROM:
		TRY(parse_time("--from", optarg, &filter->from_ns, &filter->from_clock));
		return check_range(filter, filter->to_ns != 0);
	case INPUT_TO:
		TRY(parse_time("--to", optarg, &filter->to_ns, &filter->to_clock));
		return check_range(filter, !filter->to_clock.is_set);
	case INPUT_FOCUS:
		vec_push(&filter->focus, optarg);
		break;
	case INPUT_IGNORE:
		vec_push(&filter->ignore, optarg);
		break;
	case INPUT_STATE:
		TRY(parse_state(optarg, &filter->state));
		break;
	case INPUT_EVENT:
		filter->event = optarg;
		break;
	case INPUT_LABEL:
		if (!strchr(optarg, '='))
			return error_new(ERROR_USAGE,
					 "--label takes NAME=VALUE, such as wait=blocked, not '%s'", optarg);
		vec_push(&filter->labels, optarg);
		break;
	case INPUT_NO_IDLE:
		filter->no_idle = true;
		vec_push(&filter->options, xstrdup("--no-idle"));
		break;
	case INPUT_WITH_WARM_UP:
		filter->with_warm_up = true;
		break;
	case INPUT_JIT_DIR:
		TRY(input_parse_jit_dir(optarg, &filter->jit_dir));
		break;
	case INPUT_GUESS_INLINING:
		filter->guess_inlining = true;
		break;
	case INPUT_SOURCE:
		TRY(source_root_check(optarg));
		vec_push(&filter->source_roots, optarg);
		break;
	case INPUT_FRAMES:
		return frame_choice_parse(optarg, &filter->frames.frames);
	case INPUT_ONLY:
		vec_push(&filter->frames.only, optarg);
		break;
	case INPUT_APPLICATION:
		vec_push(&filter->application, optarg);
		break;
	case INPUT_LINES:
		filter->frames.by_line = true;
		break;
	case INPUT_NAMES:
		if (strcmp(optarg, "full") != 0 && strcmp(optarg, "short") != 0)
			return error_new(ERROR_USAGE, "--names takes short or full, not '%s'", optarg);
		filter->full_names = optarg[0] == 'f';
		break;
	}
	return NULL;
}

struct error *input_next_option(int argc, char **argv, const char *short_options,
				const struct option *long_options, struct filter *filter, int *option_out)
{
	AUTO_FREE char *all_short = xasprintf("%si:p:t:", short_options);
	AUTO_FREE struct option *all_long = input_join_options(long_options, filter_options);
	for (;;) {
		TRY(command_next_option(argc, argv, all_short, all_long, option_out));
		if (!find_filter_option(*option_out))
			return NULL;
		TRY(input_take_option(filter, *option_out));
	}
}

struct source_files *input_sources(const struct filter *filter)
{
	return source_files_create(filter->source_roots.items, filter->source_roots.count);
}

struct error *input_operand(int argc, char **argv, const struct filter *filter, const char **path_out)
{
	if (filter->input && optind < argc)
		return error_new(ERROR_USAGE, "unexpected '%s': -i names the one FILE", argv[optind]);
	if (argc - optind > 1)
		return error_new(ERROR_USAGE, "unexpected '%s': this reads one FILE", argv[optind + 1]);
	*path_out = optind < argc ? argv[optind] : filter->input ?: INPUT_DEFAULT_PATH;
	return NULL;
}

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

struct error *input_check_operands(int argc, char **argv)
{
	int uses = 0;
	for (int i = optind; i < argc; i++)
		uses += is_standard_input(argv[i]);
	return uses > 1 ? error_new(ERROR_USAGE, "standard input can be read only once") : NULL;
}

const char *input_name(const char *path)
{
	return is_standard_input(path) ? "standard input" : path;
}

char *input_as_operand(const char *path)
{
	AUTO_FREE char *word = path_for_shell(path);
	return strcmp(path, INPUT_DEFAULT_PATH) == 0 ? xstrdup("") : xasprintf(" %s", word);
}

void input_say_warning(const char *text)
{
	command_say("warning: %s", text);
}

struct error *input_open_as(const char *path, const char *wanted, int *fd_out)
{
	if (is_standard_input(path) && isatty(STDIN_FILENO))
		return error_new(ERROR_USAGE, "standard input is a terminal; name %s", wanted);

	int fd = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					 : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return error_new(ERROR_NOT_FOUND, "there is no file %s; name %s", path, wanted);
	if (fd < 0)
		return error_from_errno(errno, "cannot open %s", input_name(path));
	*fd_out = fd;
	return NULL;
}

struct error *input_open(const char *path, const char *jit_dir, int *fd_out)
{
	AUTO_FD fd = -1;
	TRY(input_open_as(path, "a recording, or make one with `jitsight record`", &fd));
	if (!perf_data_sniff(fd)) {
		*fd_out = fd_take(&fd);
		return NULL;
	}
	AUTO_FREE char *build_cache = build_cache_default();
	struct perf_playback_options options = { fd,
						 input_name(path),
						 is_standard_input(path) ? NULL : path,
						 build_cache,
						 .runtimes.jit_dir = jit_dir,
						 .on_warning = input_say_warning };
	return import_perf_data(&options, fd_out);
}

static void mention_damage(const struct profile *profile, const char *name)
{
	bool damaged = false, cut = false;
	vec_for_each(run, &profile->runs) {
		damaged |= run->damaged;
		cut |= !run->complete;
	}
	if (damaged)
		command_say("warning: %s is damaged, so samples or names are missing; copy it again", name);
	else if (cut)
		command_say("warning: %s is cut short, so its last samples are missing", name);
}

struct error *input_read(int fd, const char *name, struct profile *profile)
{
	TRY(profile_read(profile, fd, name));
	mention_damage(profile, name);
	return NULL;
}

void input_say_other_event(const struct profile *profile)
{
	vec_for_each(stream, &profile->streams) {
		if (!streams_add_up(stream, &profile->chosen) && !stream_is_jit(stream)) {
			command_say("showing %s; choose another event, such as %s, with --event",
				    profile->chosen.event, stream->event);
			return;
		}
	}
}

static size_t count_samples(const struct profile *profile, const char *event)
{
	if (!event)
		return profile->samples.count;
	size_t count = 0;
	samples_for_each(sample, &profile->samples)
		count += stream_is_called(&profile->streams.items[sample->stream], event);
	return count;
}

void input_say_warm_up(size_t samples, bool has_recording)
{
	if (samples)
		command_say("%zu samples from before --recompile took effect are left out%s", samples,
			    has_recording ? "; --with-warm-up shows them" : "");
}

struct error *input_load(const char *path, const struct filter *filter, struct profile **profile_out)
{
	SCOPED(profile) profile = profile_create();
	profile->guess_inlining = filter->guess_inlining;
	profile->only_sums = filter->only_sums;
	AUTO_FD fd = -1;
	TRY(input_open(path, filter->jit_dir, &fd));
	SCOPED(source_files) sources = input_sources(filter);
	profile->mapper = source_files_mapper(sources);
	TRY(input_read(fd, input_name(path), profile));
	profile->mapper = NULL;
	TRY(filter_check(filter, profile));

	if (!filter->with_warm_up)
		input_say_warm_up(filter_drop_warm_up(profile), true);
	size_t recorded = count_samples(profile, filter->event);
	filter_apply(filter, profile);
	frame_filter_apply(&filter->frames, profile);
	if (recorded && !profile->samples.count)
		command_say("none of the %zu samples in %s passes the filters", recorded, input_name(path));
	else if (recorded && !filter->event && !filter->all_events)
		input_say_other_event(profile);
	else if (!recorded && filter->event)
		command_say("%s has no samples of %s", input_name(path), filter->event);
	*profile_out = TAKE(profile);
	return NULL;
}
