#include "cli/record_options.h"

#include "base/text.h"
#include "cli/process_operand.h"

enum { MAX_HZ = 1000000, MIN_STACK_COPY = 512 };
enum {
	OPTION_STACK_SIZE = 256,
	OPTION_CGROUP,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_SAMPLER,
	OPTION_LATE_WINDOW,
	OPTION_NO_WITNESS,
	OPTION_PRECISE_INLINING,
	OPTION_RECOMPILE,
	OPTION_READ_ONLY,
	OPTION_CALL_GRAPH
};

#define SHARED_LETTERS "p:aF:r:d:e:c:g"

static const struct option shared_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "all", no_argument, NULL, 'a' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "duration", required_argument, NULL, 'd' },
	{ "event", required_argument, NULL, 'e' },
	{ "count", required_argument, NULL, 'c' },
	{ "sampler", required_argument, NULL, OPTION_SAMPLER },
	{ "stack-size", required_argument, NULL, OPTION_STACK_SIZE },
	{ "late-window", required_argument, NULL, OPTION_LATE_WINDOW },
	{ "no-witness", no_argument, NULL, OPTION_NO_WITNESS },
	{ "precise-inlining", no_argument, NULL, OPTION_PRECISE_INLINING },
	{ "recompile", no_argument, NULL, OPTION_RECOMPILE },
	{ "read-only", no_argument, NULL, OPTION_READ_ONLY },

	// As perf and py-spy spell them.
	{ "rate", required_argument, NULL, 'r' },
	{ "call-graph", required_argument, NULL, OPTION_CALL_GRAPH },
};

static struct error *parse_pids(const char *text, struct pid_list *pids)
{
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		pid_t pid;
		TRY(process_operand_resolve(word, &pid));
		vec_push(pids, pid);
	}
	return NULL;
}

static struct error *parse_u32(const char *option, uint32_t least, uint32_t most, uint32_t *value_out)
{
	uint64_t value;
	TRY(command_parse_number(option, optarg, least, most, &value));
	*value_out = (uint32_t)value;
	return NULL;
}

static struct error *parse_sampler(const char *text, enum sampler_choice *choice_out)
{
	if (strcmp(text, "perf") != 0 && strcmp(text, "stop") != 0)
		return error_new(ERROR_USAGE, "--sampler takes perf or stop, not '%s'", text);
	*choice_out = strcmp(text, "perf") == 0 ? SAMPLER_PERF : SAMPLER_STOP;
	return NULL;
}

static struct error *parse_events(const char *text, struct recorder_options *options)
{
	if (options->event_names)
		command_say("only the last -e counts; for several events give a list, as in -e cpu,alloc");
	free(options->event_names);
	options->event_names = xstrdup(text);
	return event_list_parse(options->event_names, &options->sampling.events);
}

/* Sets @p option to 0 if it is one of ours. */
static struct error *take_option(int *option, struct recorder_options *options)
{
	int taken = *option;
	*option = 0;
	switch (taken) {
	case 'p':
		return parse_pids(optarg, &options->pids);
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		options->descendants = taken == OPTION_CHILDREN ? DESCENDANTS_ALL : DESCENDANTS_NONE;
		return NULL;
	case OPTION_CGROUP:
		if (options->cgroup || !*optarg)
			return error_new(ERROR_USAGE,
					 "--cgroup takes one path; the cgroups below it are included");
		options->cgroup = optarg;
		return NULL;
	case 'a':
		options->all_processes = true;
		return NULL;
	case 'F':
		return parse_u32("-F", 1, MAX_HZ, &options->sampling.frequency_hz);
	case 'r':
		return parse_u32("--rate", 1, MAX_HZ, &options->sampling.frequency_hz);
	case 'g':
	case OPTION_CALL_GRAPH:
		return NULL; // Stacks are always recorded.
	case 'd':
		TRY(command_parse_duration("-d", optarg, &options->duration_ns));
		return options->duration_ns ? NULL : error_new(ERROR_USAGE, "-d takes a time above zero");
	case 'e':
		return parse_events(optarg, options);
	case 'c':
		return command_parse_number("-c", optarg, 1, INT64_MAX, &options->sampling.period);
	case OPTION_SAMPLER:
		return parse_sampler(optarg, &options->sampler);
	case OPTION_STACK_SIZE:
		return parse_u32("--stack-size", MIN_STACK_COPY, MAX_STACK_COPY,
				 &options->sampling.stack_size);
	case OPTION_LATE_WINDOW:
		return command_parse_duration("--late-window", optarg, &options->runtimes.late_window_ns);
	case OPTION_NO_WITNESS:
		options->sampling.no_witness = true;
		return NULL;
	case OPTION_PRECISE_INLINING:
		options->runtimes.precise_inlining = true;
		return NULL;
	case OPTION_RECOMPILE:
		options->runtimes.recompile = true;
		return NULL;
	case OPTION_READ_ONLY:
		options->runtimes.read_only = true;
		return NULL;
	default:
		*option = taken;
		return NULL;
	}
}

/* With perf, a command after another target only sets the time. */
static void take_sleep_as_duration(struct recorder_options *options)
{
	char *const *words = options->command;
	uint64_t duration_ns;
	if (!words || strcmp(path_base(words[0]), "sleep") != 0 || !words[1] || words[2] ||
	    !text_to_duration(words[1], &duration_ns) || !duration_ns)
		return;
	options->duration_ns = MIN(options->duration_ns ?: duration_ns, duration_ns);
	options->command = NULL;
}

static struct error *check_period(const struct sampling_options *options)
{
	if (options->period && options->frequency_hz)
		return error_new(ERROR_USAGE, "give either -F or -c, not both");
	if (options->period && !sampling_find(options, SOURCE_CPU) && !sampling_find(options, SOURCE_WALL) &&
	    !sampling_find(options, SOURCE_PERF))
		return error_new(
			ERROR_USAGE,
			"-c is for time and for perf's events, and %s sets its own pace; leave it out",
			options->events.items[0].name);
	return NULL;
}

static struct error *take_target(int argc, char **argv, struct recorder_options *options)
{
	options->command = optind < argc ? argv + optind : NULL;
	if (options->pids.count || options->cgroup || options->all_processes)
		take_sleep_as_duration(options);
	uint64_t pid;
	if (options->command && strcmp(argv[optind - 1], "--") != 0 && text_to_u64(argv[optind], &pid))
		return error_new(ERROR_USAGE, "to attach to process %s, give -p %s", argv[optind],
				 argv[optind]);
	if (options->command && options->pids.count)
		return error_new(ERROR_USAGE, "give either -p or a command, not both; -d limits the time");
	int targets = (options->command || options->pids.count) + !!options->cgroup + options->all_processes;
	if (targets > 1)
		return error_new(ERROR_USAGE,
				 "--cgroup and --all take no other target; -d limits their time");
	if (!targets)
		return error_new(ERROR_USAGE,
				 "nothing to profile: give -p PID, --cgroup PATH, --all, or -- COMMAND");
	if (options->descendants == DESCENDANTS_NONE && !options->pids.count)
		return error_new(
			ERROR_USAGE,
			"--no-children leaves out the children that a process had before the attach; "
			"give -p, or leave it out");
	TRY(check_period(&options->sampling));
	if (options->runtimes.read_only &&
	    (options->runtimes.precise_inlining || options->runtimes.recompile))
		return error_new(ERROR_USAGE, "%s changes the target, which --read-only forbids",
				 options->runtimes.recompile ? "--recompile" : "--precise-inlining");
	return NULL;
}

struct error *record_next_option(int argc, char **argv, const char *short_options,
				 const struct option *long_options, struct recorder_options *options,
				 int *option_out)
{
	AUTO_FREE char *letters = xasprintf("+" SHARED_LETTERS "%s", short_options);
	AUTO_VEC(struct option) all = { 0 };
	memcpy(vec_splice(&all, 0, 0, ARRAY_SIZE(shared_options)), shared_options, sizeof(shared_options));
	for (; long_options && long_options->name; long_options++)
		vec_push(&all, *long_options);
	vec_push(&all, (struct option){ 0 });

	do {
		TRY(command_next_option(argc, argv, letters, all.items, option_out));
		TRY(take_option(option_out, options));
	} while (*option_out == 0);
	return *option_out == -1 ? take_target(argc, argv, options) : NULL;
}

void recorder_options_deinit(struct recorder_options *options)
{
	vec_free(&options->pids);
	free(options->event_names);
}
