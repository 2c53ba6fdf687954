/*
 * What a process has written to a file through glibc's stdio, but has not flushed. It is lost if a signal
 * ends the process.
 */
#pragma once

#include "process/process.h"

/** The address of the FILE that writes to descriptor @p number, or 0. */
uint64_t pending_find_stream(const struct process *process, int number);

/** Appends the unflushed bytes. False if they cannot be read, or are being flushed. */
bool pending_read(struct memory *memory, uint64_t stream, struct buffer *out);
