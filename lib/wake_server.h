/*
 * How a dormant handle hears of profilers. It keeps a page in a memfd, which they reach through /proc/PID/fd,
 * so the kernel admits only the process's own user and root. Each holds a lock on it for as long as it stays.
 */
#pragma once

#include "descriptor.h"
#include "format/wake_page.h"

struct doorbell {
	struct descriptor file;
	struct wake_page *page; // NULL unless it is open.
	void *marker;
};

int jitsight_doorbell_open(struct doorbell *bell);

/** Does nothing that the other holders of the page would notice, so a forked child may call it. */
void jitsight_doorbell_close(struct doorbell *bell);

/** Whether a profiler is attached. */
bool jitsight_doorbell_held(const struct doorbell *bell);

void jitsight_doorbell_ring(struct doorbell *bell);

/** Tells the profilers that every ring up to @p asked has been acted on, and waits until a change is
 * possible. */
void jitsight_doorbell_answer(struct doorbell *bell, uint32_t asked, bool held);
