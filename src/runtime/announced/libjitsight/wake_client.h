/* The profiler's side of waking a dormant libjitsight, which stays awake for as long as a client exists. */
#pragma once

#include "base/error.h"
#include "format/wake_page.h"
#include "process/process.h"

struct wake_client {
	int fd;
	struct wake_page *page; // The target can write anything there.
	uint32_t question;
};

bool wake_client_recognises(const struct mapping *mapping);

/** Does not wait for the answer. Leaves client_out->page NULL if the library has been closed since. */
struct error *wake_client_init(const struct process *process, const struct mapping *mapping,
			       struct wake_client *client_out);
void wake_client_deinit(struct wake_client *client);

/** Whether the library has replayed its code, or failed to start, within @p timeout_ns. */
bool wake_client_wait(const struct wake_client *client, uint64_t timeout_ns);

/** The errno that keeps the library from logging, or 0. */
int wake_client_error(const struct wake_client *client);

/** For the caller to free. */
char *wake_client_dump_path(const struct wake_client *client);
