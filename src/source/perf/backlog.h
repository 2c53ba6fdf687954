/* What is given up while events wait for the consumer: first the rate, then samples, then all events. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_BACKLOG_SIZE = 64 << 20 };

struct backlog_limits {
	unsigned halvings; // Of the rate.
	bool drops_samples, drops_changes;
};

/** For a read of the rings that begins with so many bytes queued. */
struct backlog_limits backlog_limits(size_t queued);

/** How many of that read's @p bytes to count as queued. */
size_t backlog_charge(size_t queued, size_t bytes);
