/*
 * How a dormant handle hears of profilers. It keeps a page in a memfd, which they reach through /proc/PID/fd,
 * so the kernel admits only the process's own user and root. Each holds a lock on it for as long as it stays.
 */
#pragma once

#include "descriptor.h"
#include "format/wake_page.h"

struct wake_server {
	struct descriptor file;
	struct wake_page *page; // NULL unless it is open.
	void *marker;
};

int jitsight_wake_server_open(struct wake_server *server);

/** Does nothing that the other holders of the page would notice, so a forked child may call it. */
void jitsight_wake_server_close(struct wake_server *server);

/** Whether a profiler is attached. */
bool jitsight_wake_server_held(const struct wake_server *server);

void jitsight_wake_server_signal(struct wake_server *server);

/** Tells the profilers that every request up to @p asked has been acted on, and waits until a change is
 * possible. */
void jitsight_wake_server_answer(struct wake_server *server, uint32_t asked, bool held);
