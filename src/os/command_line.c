#include "os/command_line.h"

#include "base/macros.h"
#include "base/text.h"

/* How a runtime's launcher reads its options. Each list is of words with spaces between, and may be NULL. */
static const struct launcher {
	const char *programs; // Without a version, as in python3.11.
	const char *value_options; // Those that take the next argument, unless a value is joined to them.
	const char *joined_options; // Letters whose value is only ever joined to them.
	const char *code_options; // With these, the program is on the command line and has no name.
	const char *module_options;
	const char *subcommands;
	const char *file_endings; // If any, an operand with another ending is a class, or else nothing.
	bool runs_classes;
	bool joins_letters; // -um is -u -m.
} launchers[] = {
	{ "java",
	  "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --limit-modules "
	  "--add-exports --add-opens --add-reads --patch-module --enable-native-access --source",
	  .module_options = "-m --module", .file_endings = ".jar .war .java", .runs_classes = true },
	{ "node nodejs",
	  "-r --require --import --loader --experimental-loader -C --conditions --input-type --title "
	  "--env-file --env-file-if-exists --inspect-port --debug-port --icu-data-dir --openssl-config "
	  "--redirect-warnings --disable-warning --unhandled-rejections --max-http-header-size "
	  "--dns-result-order --watch-path --diagnostic-dir --report-dir --report-directory "
	  "--report-filename "
	  "--report-signal --cpu-prof-dir --cpu-prof-name --cpu-prof-interval --heap-prof-dir "
	  "--heap-prof-name --heapsnapshot-signal --trace-event-categories --tls-cipher-list --v8-pool-size "
	  "--allow-fs-read --allow-fs-write --snapshot-blob --test-reporter --test-name-pattern",
	  .code_options = "-e --eval -p --print -pe" },
	{ "bun bun.exe",
	  "-r --preload --require --import -d --define -l --loader --cwd --env-file --conditions --port "
	  "--title --tsconfig-override --main-fields --extension-order -F --filter --user-agent --shell",
	  .code_options = "-e --eval -p --print", .subcommands = "run" },
	{ "deno",
	  "-c --config --import-map --cert --location --seed -L --log-level --ext --port --host --preload "
	  "--require --conditions",
	  .code_options = "eval", .subcommands = "run serve task" },
	{ "python pypy", "-W -X --check-hash-based-pycs --jit", .code_options = "-c", .module_options = "-m",
	  .joins_letters = true },
	{ "ruby", "-I -r -C -X -E --encoding --external-encoding --internal-encoding --enable --disable",
	  "-0 -F -i -K -W -x", .code_options = "-e", .joins_letters = true },
	{ "dotnet",
	  "--depsfile --runtimeconfig --additionalprobingpath --additional-deps --fx-version "
	  "--roll-forward",
	  .subcommands = "exec", .file_endings = ".dll .exe" },
	{ "mono mono-sgen", "--config", .file_endings = ".dll .exe" },
	{ "php", "-c -d -z -t --define --php-ini", .code_options = "-r -S", .joins_letters = true },
	{ "lua luajit", "-l -j -e", "-O", .joins_letters = true },
	{ "julia",
	  "-t --threads -p --procs -J --sysimage -L --load -C --cpu-target -H --home --machine-file "
	  "--gcthreads --heap-size-hint",
	  "-O -g", .code_options = "-e --eval -E --print", .module_options = "-m --module",
	  .joins_letters = true },
};

static bool is_listed(const char *list, const char *word, size_t length)
{
	while (list && *list) {
		size_t listed = strcspn(list, " ");
		if (listed == length && strncmp(list, word, length) == 0)
			return true;
		list += listed + (list[listed] == ' ');
	}
	return false;
}

static const struct launcher *find_launcher(const char *program)
{
	const char *name = path_base(program);
	size_t length = strcspn(name, "0123456789");
	if (length && name[length] && name[length - 1] == '-')
		length--;
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		if (is_listed(launchers[i].programs, name, length))
			return &launchers[i];
	}
	return NULL;
}

enum option_kind { OPTION_PLAIN, OPTION_VALUE, OPTION_JOINED, OPTION_CODE, OPTION_MODULE };

static enum option_kind kind_of(const struct launcher *launcher, const char *option, size_t length)
{
	return is_listed(launcher->value_options, option, length)    ? OPTION_VALUE
	       : is_listed(launcher->joined_options, option, length) ? OPTION_JOINED
	       : is_listed(launcher->code_options, option, length)   ? OPTION_CODE
	       : is_listed(launcher->module_options, option, length) ? OPTION_MODULE
								     : OPTION_PLAIN;
}

/* @param joined_out The value that the argument itself holds, or NULL. */
static enum option_kind read_option(const struct launcher *launcher, const char *argument,
				    const char **joined_out)
{
	if (argument[1] == '-' || !launcher->joins_letters) {
		size_t length = strcspn(argument, "=");
		*joined_out = argument[length] ? argument + length + 1 : NULL;
		return kind_of(launcher, argument, length);
	}
	enum option_kind kind = OPTION_PLAIN;
	while (kind == OPTION_PLAIN && *++argument)
		kind = kind_of(launcher, (char[]){ '-', *argument }, 2);
	*joined_out = *argument && argument[1] ? argument + 1 : NULL;
	return kind;
}

static enum main_kind kind_of_operand(const struct launcher *launcher, const char *operand)
{
	const char *ending = strrchr(operand, '.') ?: "";
	if (!*operand || strcmp(operand, "-") == 0) // Standard input.
		return MAIN_PROGRAM;
	if (!launcher->file_endings || is_listed(launcher->file_endings, ending, strlen(ending)))
		return MAIN_FILE;
	if (!launcher->runs_classes)
		return MAIN_PROGRAM;
	return operand[0] == '/' || operand[0] == '.' ? MAIN_FILE : MAIN_CLASS;
}

static struct main_argument find_main(const struct launcher *launcher, char *const *argv, size_t argc)
{
	bool options_ended = false;
	for (size_t i = 1; i < argc; i++) {
		const char *argument = argv[i], *joined;
		if ((launcher->runs_classes && argument[0] == '@') ||
		    is_listed(launcher->subcommands, argument, strlen(argument)))
			continue;
		if (!options_ended && is_listed(launcher->code_options, argument, strlen(argument)))
			break;
		if (options_ended || argument[0] != '-' || !argument[1])
			return (struct main_argument){ kind_of_operand(launcher, argument), i, argument };

		options_ended = strcmp(argument, "--") == 0;
		enum option_kind kind = read_option(launcher, argument, &joined);
		if (kind == OPTION_CODE)
			break;
		i += !joined && (kind == OPTION_VALUE || kind == OPTION_MODULE);
		if (kind == OPTION_MODULE && i < argc)
			return (struct main_argument){ launcher->runs_classes ? MAIN_CLASS : MAIN_MODULE, i,
						       joined ?: argv[i] };
	}
	return (struct main_argument){ MAIN_PROGRAM };
}

struct main_argument command_line_find_main(char *const *argv, size_t argc)
{
	const struct launcher *launcher = find_launcher(argv[0]);
	struct main_argument found = launcher ? find_main(launcher, argv, argc) : (struct main_argument){ 0 };
	return found.kind == MAIN_PROGRAM ? (struct main_argument){ MAIN_PROGRAM, 0, argv[0] } : found;
}

const char *main_argument_short_name(const struct main_argument *argument)
{
	const char *name = path_base(argument->text), *dot = strrchr(name, '.');
	if (argument->kind == MAIN_CLASS && dot)
		name = dot + 1;
	return *name ? name : argument->text;
}
