/* What all commands that read a recording share: the filter options, and opening FILE. */
#pragma once

#include "cli/command.h"
#include "profile/filter.h"
#include "profile/source.h"

#define INPUT_DEFAULT_PATH "jitsight.rec"

#define INPUT_FILE_HELP "FILE is " INPUT_DEFAULT_PATH " by default, and may follow -i; - is standard input.\n"

#define INPUT_JIT_DIR_HELP "      --jit-dir DIR      look there for jitdumps and maps that have moved\n"

#define INPUT_PERF_HELP "FILE may also be a perf.data:\n" INPUT_JIT_DIR_HELP

#define INPUT_FILTER_HELP \
	"Filters:\n" \
	"  -p, --process WHICH    only these processes: ids such as 12,15, or a PATTERN\n" \
	"  -t, --thread WHICH     only these threads, likewise\n" \
	"      --container PATTERN\n" \
	"                         only the processes of these containers\n" \
	"      --from TIME        begin at TIME: 1.5s from the start, or 14:03:20 as in a log\n" \
	"      --to TIME          stop at TIME, likewise\n" \
	"      --focus PATTERN    only stacks with a function that matches\n" \
	"      --ignore PATTERN   no stacks with a function that matches\n" \
	"      --state STATE      only samples of running, or of waiting, threads\n" \
	"      --no-idle          of wall time, no samples of threads that have nothing to do\n" \
	"      --event NAME       cpu, alloc, lock, off-cpu or another that was recorded; the\n" \
	"                         default is CPU time, or else the first with samples\n" \
	"      --label NAME=VALUE only samples with this label, such as wait=blocked\n" \
	"      --with-warm-up     also the samples from before `record --recompile` took effect\n" \
	"A PATTERN is a part of a name, file or module, or an extended regular expression.\n\n" \
	"Frames and names:\n" \
	"      --frames WHICH     all; managed, for only the language's; or application. The time\n" \
	"                         of the others counts for their nearest caller that is shown\n" \
	"      --only PATTERN     only frames that match, in the same way\n" \
	"      --application PATTERN\n" \
	"                         which functions are the application's, if the guess is wrong\n" \
	"      --lines            a frame for each line of a function\n" \
	"      --names full       tell namesakes apart in JSON and exports too; whole paths in " \
	"tables\n" INPUT_SOURCE_HELP \
	"      --guess-inlining   show a guess in place of [inlined]; it is often wrong\n" \
	"\n" INPUT_PERF_HELP

#define INPUT_SOURCE_HELP \
	"      --source PATH      a folder, jar or zip with source files and source maps, or one\n" \
	"                         .map; may be repeated\n"

/* A command's own options that have no letter count up from here. */
enum { FIRST_LONG_OPTION = 256 };

/* The filter options that have no letter. */
enum {
	INPUT_FROM = 4 * FIRST_LONG_OPTION,
	INPUT_TO,
	INPUT_CONTAINER,
	INPUT_FOCUS,
	INPUT_IGNORE,
	INPUT_STATE,
	INPUT_EVENT,
	INPUT_LABEL,
	INPUT_NO_IDLE,
	INPUT_WITH_WARM_UP,
	INPUT_JIT_DIR,
	INPUT_GUESS_INLINING,
	INPUT_SOURCE,
	INPUT_FRAMES,
	INPUT_ONLY,
	INPUT_APPLICATION,
	INPUT_LINES,
	INPUT_NAMES,
};

/** For a command that has only some of the filter options. It passes over any other. */
struct error *input_take_option(struct filter *filter, int option);

/** What --source has named. */
struct source_files *input_sources(const struct filter *filter);

/** command_next_option, except that it puts the filter options into @p filter and returns only the others. */
struct error *input_next_option(int argc, char **argv, const char *short_options,
				const struct option *long_options, struct filter *filter, int *option_out);

/** Both tables as one, for the caller to free. */
struct option *input_join_options(const struct option *first, const struct option *second);

/** The one optional FILE that follows the options, or that -i names. */
struct error *input_operand(int argc, char **argv, const struct filter *filter, const char **path_out);

/** For a command with several files: refuses a second "-" among them. */
struct error *input_check_operands(int argc, char **argv);

/** Checks the value of --jit-dir. */
struct error *input_parse_jit_dir(const char *text, const char **folder_out);

/** Opens a path or "-", making a recording of it if it is a perf.data. The caller closes the result. */
struct error *input_open(const char *path, const char *jit_dir, int *fd_out);

/** Opens a path or "-" as it is. @p wanted ends the advice "name ...". */
struct error *input_open_as(const char *path, const char *wanted, int *fd_out);

void input_say_warning(const char *text);

/** Says what filter_drop_warm_up has removed, if anything. */
void input_say_warm_up(size_t samples, bool has_recording);

/** Says which event was chosen, if there are others. */
void input_say_other_event(const struct profile *profile);

/** How messages call @p path. */
const char *input_name(const char *path);

/** What to append to a command so that it reads @p path. The caller frees it. */
char *input_as_operand(const char *path);

/** Reads all samples, and warns on standard error if the file is damaged or cut short. */
struct error *input_read(int fd, const char *name, struct profile *profile);

/** Reads and filters, and says so on standard error if that leaves nothing or hides an event. */
struct error *input_load(const char *path, const struct filter *filter, struct profile **profile_out);
