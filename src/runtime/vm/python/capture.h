/* Copies and names the Python frames of a thread that stands still. */
#pragma once

#include "capture/plan.h"
#include "runtime/vm/python/frames.h"

/* Of struct python_frame, innermost first. Each holds its function, unless that could not be read. */
extern const struct attachment_type python_frames_type;

/* A capture has one of these too, unless the thread runs in several interpreters, or in none. */
struct python_thread {
	uint64_t state, end_of_frames;
	pid_t own_tid;
};

extern const struct attachment_type python_thread_type;

void python_publish_reader(struct capture_plan *plan, const struct python_vm *vm);
