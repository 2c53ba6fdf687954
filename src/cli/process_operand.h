/* The process that a user means by a pid or a name. */
#pragma once

#include <sys/types.h>

#include "cli/command.h"

#define PROCESS_OPTION_HELP \
	"  -p, --pid PID            the same as the operand. In place of a PID, give a name that\n" \
	"                           `jitsight ps` shows, a simple class name, or a program\n"

/** A pid is not checked. If a name fits several unrelated processes, this lists them and fails. */
struct error *process_operand_resolve(const char *text, pid_t *pid_out);

/* Collects what -p and the operands give, for a command that takes one process. All zeroes is none. */
struct process_operand {
	const char *text;
	size_t count;
};

/** Call with each result of command_next_option. At the last, it takes the operands. */
void process_operand_take(struct process_operand *operand, int option, int argc, char **argv);

/** Resolves it, and fails unless there is exactly one. */
struct error *process_operand_need(const struct process_operand *operand, pid_t *pid_out);
