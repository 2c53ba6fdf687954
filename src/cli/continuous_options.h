/* The options of `record` that make it rotate its recordings and push them. */
#pragma once

#include "cli/record_options.h"
#include "record/push/pusher.h"

#define CONTINUOUS_DEFAULT_FOLDER "jitsight-recordings"

#define CONTINUOUS_HELP \
	"Continuous mode, in which -o names a folder (" CONTINUOUS_DEFAULT_FOLDER "):\n" \
	"      --rotate TIME        begin a new, self-contained recording every TIME\n" \
	"      --max-disk SIZE      delete the oldest to stay within SIZE, such as 500M (1G)\n" \
	"      --push URL           also send each to a server; --rotate is then 15s by default\n" \
	"      --push-format NAME   " PROTOCOL_NAMES "; not needed if URL ends with its route\n" \
	"      --push-auth FILE     lines with a token, USER:PASSWORD or a header; by default, those\n" \
	"                           of the variable " CREDENTIALS_VARIABLE "\n" \
	"      --push-ca FILE       trust these certificates, and not the system's\n" \
	"      --label NAME=VALUE   add a label to what is pushed; may be repeated\n"

struct continuous_options {
	uint64_t period_ns; // 0 unless the mode is on.
	struct rotation_options rotation;
	struct push_options push; // Its URL is NULL if there is no pushing.
	VEC(char *) owned_texts;
};

/** Ends with zeroes. It includes --output, which is the caller's to take. */
extern const struct option continuous_long_options[];

/** Ignores an option that is not one of these. */
struct error *continuous_take_option(struct continuous_options *options, int option);

/** Checks the options against each other, and fills in the defaults. @p path is that of -o, or NULL. */
struct error *continuous_settle_options(struct continuous_options *options, const char *path);
void continuous_options_deinit(struct continuous_options *options);
