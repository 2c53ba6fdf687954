/*
 * OProfile's interface for JIT agents, served by libjitsight. SPDX-License-Identifier: MIT
 *
 * Calls are thread-safe. Those that return a status give 0, or -1 with errno set.
 */
#ifndef JITSIGHT_OPAGENT_H
#define JITSIGHT_OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void *op_agent_t;

/* The source of the instructions from an address up to the next entry's. */
struct debug_line_info {
	unsigned long vma;
	unsigned int lineno;
	const char *filename;
};

/** Starts a jitdump in $JITDUMPDIR, or else /tmp. @return NULL, with errno set, on failure. */
op_agent_t op_open_agent(void);
int op_close_agent(op_agent_t agent);

/** Announces code that runs at @p vma. @p code points to its instructions, or is NULL. */
int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size);

/** Gives lines to code that was announced earlier with the same @p code pointer. */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *entries);

int op_unload_native_code(op_agent_t agent, uint64_t vma);

/** The version of the interface: 1.0. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
