/* The code that is live at the end of a jitdump. */
#pragma once

#include "runtime/runtime.h"

/** Takes @p fd over, and adds nothing to the target's own code map. The visitor is as for list_code. */
void dump_list_code(struct target *target, int fd, const char *path,
		    void (*visit)(void *context, struct code *code), void *context);
