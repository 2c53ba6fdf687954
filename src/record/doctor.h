/* What a recording could do here, found by trying it. No setting and no target is changed. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

enum check_status {
	CHECK_OK,
	CHECK_WARNING, // A recording would lack something.
	CHECK_FAILED, // There would be no recording.
	CHECK_SKIPPED, // It cannot be tried until an earlier check passes.
};

struct check {
	const char *name; // Scripts rely on it. A name comes once for each thing that is wrong.
	enum check_status status;
	char *finding;
	char *fix; // NULL if there is none.
};

struct doctor {
	pid_t pid; // 0 if only the machine was checked.
	VEC(struct check) checks;
	VEC(const char *) runtimes;
	const char *sampler; // The one that a recording would use, or NULL if it would fail.
};

/** Call before any thread is started. It fails only if @p pid, which may be 0, is not a process. */
struct error *doctor_run(struct doctor *doctor, pid_t pid);
void doctor_deinit(struct doctor *doctor);
