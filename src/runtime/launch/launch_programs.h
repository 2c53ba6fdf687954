/*
 * The programs that a command is seen to start. Some runtimes exit at a variable that their version does not
 * know, so it can be set only for those.
 */
#pragma once

#include "runtime/runtime.h"

struct launch_programs {
	struct image **items;
	size_t count, capacity;
};

/**
 * Those that @p is_wanted among the files that the command's words, or its scripts, name. Without any, what
 * @p usual_name would run, as a package's script or from the PATH.
 */
struct launch_programs launch_programs_find(const struct launch_setup *setup, const char *usual_name,
					    bool (*is_wanted)(struct image *image));
void launch_programs_deinit(struct launch_programs *programs);

/** Whether the file's constants hold @p text. */
bool program_has_text(struct image *image, const char *text);
