#include "base/error.h"

#include <errno.h>
#include <string.h>

static const struct {
	int errno_value;
	enum error_kind kind;
	const char *remedy;
} usual_causes[] = {
	{ ENOENT, ERROR_NOT_FOUND, "check the path" },
	{ ENOTDIR, ERROR_NOT_FOUND, "check the path" },
	{ EISDIR, ERROR_BAD_INPUT, "name a file" },
	{ ESRCH, ERROR_NOT_FOUND, "check the pid" },
	{ EACCES, ERROR_DENIED, "check its permissions, or run as its owner" },
	{ EPERM, ERROR_DENIED, "check its permissions, or run as its owner" },
	{ ENOSPC, ERROR_SYSTEM, "free some space, or write elsewhere with -o" },
	{ EDQUOT, ERROR_SYSTEM, "free some space, or write elsewhere with -o" },
	{ EFBIG, ERROR_SYSTEM, "raise the limit on file size (ulimit -f)" },
	{ EROFS, ERROR_SYSTEM, "write elsewhere with -o" },
	{ EMFILE, ERROR_SYSTEM, "raise the hard limit on open files (ulimit -Hn)" },
	{ EPIPE, ERROR_CLOSED_PIPE, "the reader has gone" },
};

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	struct error *error = NEW(struct error);
	va_list args;
	va_start(args, format);
	*error = (struct error){ kind, xvasprintf(format, args) };
	va_end(args);
	return error;
}

struct error *error_from_errno(int errno_value, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *what = xvasprintf(format, args);
	va_end(args);

	for (size_t i = 0; i < ARRAY_SIZE(usual_causes); i++) {
		if (usual_causes[i].errno_value == errno_value)
			return error_new(usual_causes[i].kind, "%s: %s; %s", what, strerror(errno_value),
					 usual_causes[i].remedy);
	}
	return error_new(ERROR_SYSTEM, "%s: %s", what, strerror(errno_value));
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}
