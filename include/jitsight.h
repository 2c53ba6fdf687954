/*
 * libjitsight: tells profilers about the code that a JIT generates. SPDX-License-Identifier: MIT
 *
 * Calls that return int give 0 or a negative errno. Any number of threads may use one handle at once;
 * signal handlers may not. Nothing that a call is given needs to outlive the call.
 *
 * Structs that begin with struct_size may grow: zero them, and set that member to their sizeof.
 * Whatever is left zero is unknown, or takes its default.
 */
#ifndef JITSIGHT_H
#define JITSIGHT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One JIT. All those of a process write to the same jitdump. */
struct jitsight;

enum jitsight_open_flags {
	/* Write nothing unless jitsight is attached. Starts a thread, which sleeps until then. */
	JITSIGHT_DORMANT = 1 << 0,
	/* Write /tmp/perf-PID.map as well. */
	JITSIGHT_PERF_MAP = 1 << 1
};

struct jitsight_options {
	size_t struct_size;
	uint64_t flags;
	const char *directory; /* For the jitdump. The default is $JITDUMPDIR, or else /tmp. */
	uint64_t max_bytes; /* Logging stops when the jitdump has this size. The default is 1 GiB. */
	uint64_t late_ns; /* How long code may have been running when it is announced. */

	/*
	 * Should announce all the code that exists. It is called when a profiler wakes a dormant handle and
	 * when a forked child first uses a handle, always on a thread of the library's own. Other threads
	 * go on meanwhile, so take the lock under which the JIT retires code.
	 */
	void (*replay)(struct jitsight *jit, void *context);
	void *context;
};

enum jitsight_tier {
	JITSIGHT_TIER_UNKNOWN,
	JITSIGHT_TIER_INTERPRETER,
	JITSIGHT_TIER_BASELINE,
	JITSIGHT_TIER_MIDTIER,
	JITSIGHT_TIER_OPTIMIZED,
	JITSIGHT_TIER_STUB /* The runtime's own code: a trampoline, an adapter. */
};

/* One inlined call. Calls are numbered from 1 in array order; 0 stands for the announced function. */
struct jitsight_inline {
	const char *name;
	const char *file;
	uint32_t line; /* Where the inlined function begins. */
	uint32_t caller; /* The call that this one was inlined into: 0 or an earlier one. */
	uint32_t call_line; /* The line in that caller. */
};

/* The source of the instructions from an offset up to the next entry's. */
struct jitsight_line {
	uint32_t offset;
	uint32_t line;
	uint32_t inlined; /* The call that they belong to, or 0. */
	const char *file; /* Only if it is not the file of that call's function. */
};

enum jitsight_code_flags {
	/* The instructions cannot or must not be read. The code is named, but cannot be disassembled. */
	JITSIGHT_NO_BYTES = 1 << 0
};

/* Only name, address and size are required. Names and files are cut at 4095 bytes. */
struct jitsight_code {
	size_t struct_size;
	const char *name;
	const void *address; /* Where it runs. */
	size_t size;
	const void *bytes; /* Where to read it, if not at its address. */
	uint32_t flags;

	uint32_t tier; /* An enum jitsight_tier. */
	const char *tier_name; /* The runtime's own word for it. */

	const char *file;
	uint64_t line; /* Where the function begins. */
	const struct jitsight_line *lines; /* By rising offset. */
	size_t line_count;
	const struct jitsight_inline *inlines;
	size_t inline_count;

	/* A CIE and an FDE in .eh_frame format, at the address that their relative pointers assume. */
	const void *eh_frame;
	size_t eh_frame_size;
};

/** @param options NULL for the defaults. */
int jitsight_open(const struct jitsight_options *options, struct jitsight **jit_out);

/**
 * Accepts NULL. It waits for a replay in progress, so hold no lock that the callback takes. No other call
 * may be using the handle. Nothing is lost if the process ends without closing.
 */
void jitsight_close(struct jitsight *jit);

/**
 * Call it once the code is in place and before it runs. It replaces whatever was at those addresses.
 *
 * -EINVAL and -E2BIG (over 64 MiB) refuse this one description. After any other error, such as -ENOSPC or
 * -EFBIG at max_bytes, logging has stopped and every call returns that error.
 * A dormant or NULL handle returns 0 at once.
 */
int jitsight_announce(struct jitsight *jit, const struct jitsight_code *code);

/** Retires the code at @p old_address and announces @p code, which describes it as moved, in one step. */
int jitsight_move(struct jitsight *jit, const void *old_address, const struct jitsight_code *code);

/** Call it when the code that begins at @p address can no longer run, and before its memory is reused. */
int jitsight_retire(struct jitsight *jit, const void *address);

/** Whether announcements are being written: if not, there is no need to prepare one. */
bool jitsight_active(struct jitsight *jit);

#ifdef __cplusplus
}
#endif

#endif
