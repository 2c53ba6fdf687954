/*
 * A function that can fail returns a struct error, or NULL for success. The message is one line: what
 * failed, on what, and after a semicolon what to do next. Only cli/ prints it.
 */
#pragma once

#include <unistd.h>

#include "base/alloc.h"

enum error_kind {
	ERROR_SYSTEM,
	ERROR_USAGE, // The call was wrong: exit status 2.
	ERROR_DENIED,
	ERROR_NOT_FOUND,
	ERROR_BAD_INPUT,
	ERROR_UNSUPPORTED,
	ERROR_CLOSED_PIPE, // The reader of our output left, which is not worth a message.
};

struct error {
	enum error_kind kind;
	char *message;
};

MUST_USE NEVER_NULL struct error *error_new(enum error_kind kind, const char *format, ...) PRINTF(2, 3);

/** Appends the text of @p errno_value, and a remedy where that value has a usual one. */
MUST_USE NEVER_NULL struct error *error_from_errno(int errno_value, const char *format, ...) PRINTF(2, 3);

/* Root in a container lacks most capabilities, and is not to be told to run as root. */
#define PRIVILEGE_REMEDY(capability) (geteuid() ? "run as root" : "grant " capability)

/** Accepts NULL. */
void error_destroy(struct error *error);
DEFINE_SCOPED(error);

/** Returns @p first if there is one, else @p second; the other is destroyed. */
MUST_USE struct error *error_first(struct error *first, struct error *second);

/** Tells the user of something that does not end the run. Any thread may call it. */
typedef void say_fn(const char *format, ...) PRINTF(1, 2);

/* Returns from the calling function if @p call fails. */
#define TRY(call) \
	do { \
		struct error *failure_ = (call); \
		if (failure_) \
			return failure_; \
	} while (0)
