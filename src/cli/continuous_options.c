#include "cli/continuous_options.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/exporter.h"

#define LEAST_PERIOD_NS (100 * NS_PER_MS)
#define DEFAULT_PUSH_PERIOD_NS (15 * NS_PER_S)
#define DEFAULT_MAX_BYTES (UINT64_C(1) << 30)
#define LABEL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_."

enum {
	OPTION_ROTATE = FIRST_RECORD_COMMAND_OPTION,
	OPTION_MAX_DISK,
	OPTION_PUSH,
	OPTION_PUSH_FORMAT,
	OPTION_PUSH_AUTH,
	OPTION_PUSH_CA,
	OPTION_LABEL,
};

const struct option continuous_long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "rotate", required_argument, NULL, OPTION_ROTATE },
	{ "max-disk", required_argument, NULL, OPTION_MAX_DISK },
	{ "push", required_argument, NULL, OPTION_PUSH },
	{ "push-format", required_argument, NULL, OPTION_PUSH_FORMAT },
	{ "push-auth", required_argument, NULL, OPTION_PUSH_AUTH },
	{ "push-ca", required_argument, NULL, OPTION_PUSH_CA },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ 0 },
};

static const char *own(struct continuous_options *options, char *text)
{
	vec_push(&options->owned_texts, text);
	return text;
}

static struct error *parse_max_disk(const char *text, uint64_t *bytes_out)
{
	static const char units[] = "KMGT";

	char *suffix;
	double bytes = strtod(text, &suffix);
	const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : NULL;
	if (unit) {
		bytes *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
		suffix++;
	}
	if (*suffix || !(bytes >= ROTATION_MIN_BYTES && bytes < (double)INT64_MAX))
		return error_new(ERROR_USAGE,
				 "--max-disk takes a size of %dK or more, such as 500M or 2G, not '%s'",
				 ROTATION_MIN_BYTES >> 10, text);
	*bytes_out = (uint64_t)bytes;
	return NULL;
}

static struct error *add_label(struct continuous_options *options, const char *text)
{
	size_t length = strspn(text, LABEL_LETTERS);
	if (!isalpha((unsigned char)*text) || text[length] != '=' || !text[length + 1])
		return error_new(
			ERROR_USAGE,
			"--label takes NAME=VALUE, with a name of letters, digits, dots and underscores "
			"that begins with a letter, not '%s'",
			text);
	const char *name = own(options, xstrndup(text, length));
	if (labels_find(&options->push.labels, name))
		return error_new(ERROR_USAGE, "the label %s is given twice", name);
	vec_push(&options->push.labels,
		 (struct label){ name, own(options, text_printable(text + length + 1)) });
	return NULL;
}

struct error *continuous_take_option(struct continuous_options *options, int option)
{
	switch (option) {
	case OPTION_ROTATE:
		TRY(command_parse_duration("--rotate", optarg, &options->period_ns));
		if (options->period_ns < LEAST_PERIOD_NS)
			return error_new(ERROR_USAGE, "--rotate takes a time of 100ms or more");
		return NULL;
	case OPTION_MAX_DISK:
		return parse_max_disk(optarg, &options->rotation.max_bytes);
	case OPTION_PUSH:
		if (options->push.url)
			return error_new(ERROR_USAGE, "--push takes one URL");
		options->push.url = optarg;
		return NULL;
	case OPTION_PUSH_FORMAT:
		options->push.protocol = protocol_by_name(optarg);
		if (!options->push.protocol)
			return error_new(ERROR_USAGE, "--push-format takes " PROTOCOL_NAMES ", not '%s'",
					 optarg);
		return NULL;
	case OPTION_PUSH_AUTH:
		options->push.credentials_path = optarg;
		return NULL;
	case OPTION_PUSH_CA:
		options->push.ca_path = optarg;
		return NULL;
	case OPTION_LABEL:
		return add_label(options, optarg);
	default:
		return NULL;
	}
}

static struct error *settle_push(struct continuous_options *options)
{
	struct push_options *push = &options->push;

	// A launched command must not inherit it.
	const char *credentials = getenv(CREDENTIALS_VARIABLE);
	push->credentials = credentials ? own(options, xstrdup(credentials)) : NULL;
	unsetenv(CREDENTIALS_VARIABLE);

	if (!push->url && (push->protocol || push->credentials_path || push->ca_path || push->labels.count))
		return error_new(ERROR_USAGE,
				 "--label, --push-format, --push-auth and --push-ca need --push URL");
	if (!push->url)
		return NULL;
	push->protocol = push->protocol ?: protocol_by_route(push->url);
	if (!push->protocol)
		return error_new(
			ERROR_USAGE,
			"the URL does not say what the server is; add --push-format " PROTOCOL_NAMES);
	push->period_ns = options->period_ns = options->period_ns ?: DEFAULT_PUSH_PERIOD_NS;
	push->say = command_say;
	return NULL;
}

struct error *continuous_settle_options(struct continuous_options *options, const char *path)
{
	TRY(settle_push(options));
	if (!options->period_ns && options->rotation.max_bytes)
		return error_new(ERROR_USAGE, "--max-disk needs --rotate or --push");
	if (options->period_ns && path && (strcmp(path, "-") == 0 || exporter_by_suffix(path)))
		return error_new(ERROR_USAGE, "with --rotate or --push, -o names a folder, not '%s'", path);
	options->rotation = (struct rotation_options){ path ?: CONTINUOUS_DEFAULT_FOLDER,
						       options->rotation.max_bytes ?: DEFAULT_MAX_BYTES,
						       options->push.url != NULL, command_say };
	return NULL;
}

void continuous_options_deinit(struct continuous_options *options)
{
	vec_for_each(text, &options->owned_texts)
		free(*text);
	vec_free(&options->owned_texts);
	vec_free(&options->push.labels);
}
