/* The records that stand for each thing that a JIT reports. */
#pragma once

#include "dump.h"
#include "jitsight.h"

enum { MAX_TEXT = 4095 };

/* Its parts are optional, and reach the file together or not at all. */
struct report {
	uint64_t jit_id, late_ns;
	const void *retired;
	const struct jitsight_code *code;
	bool stopped;
	int stop_error; // An errno, or 0 for going to sleep.
};

/** Whether the description makes sense and has all that is required. */
bool jitsight_code_valid(const struct jitsight_code *code);

int jitsight_report_write(const struct report *report, struct dump *dump);
