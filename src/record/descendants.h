/* The processes that a target had started before the attach, such as the workers of a server. */
#pragma once

#include "os/proc.h"
#include "source/sampler.h"

enum descendant_choice {
	DESCENDANTS_ALIKE, // Those that run the same executable as their target.
	DESCENDANTS_ALL,
	DESCENDANTS_NONE,
};

/** For the caller to free. */
struct pid_list descendants_list(const struct pid_list *targets, enum descendant_choice choice);

size_t descendants_count_threads(const struct pid_list *targets, enum descendant_choice choice);

/** Call once the targets are attached, so that no child falls between. It notes how many it took and left. */
void descendants_attach(const struct pid_list *targets, enum descendant_choice choice,
			struct sampler *sampler, struct event_sink *sink);
