/* The profiler's side of waking a dormant libjitsight, which stays awake for as long as a waker exists. */
#pragma once

#include "base/error.h"
#include "format/wake_page.h"
#include "process/process.h"

struct waker {
	int fd;
	struct wake_page *page; // The target can write anything there.
	uint32_t question;
};

bool waker_recognises(const struct mapping *mapping);

/** Does not wait for the answer. Leaves waker_out->page NULL if the library has been closed since. */
struct error *waker_init(const struct process *process, const struct mapping *mapping,
			 struct waker *waker_out);
void waker_deinit(struct waker *waker);

/** Whether the library has replayed its code, or failed to start, within @p timeout_ns. */
bool waker_wait(const struct waker *waker, uint64_t timeout_ns);

/** The errno that keeps the library from logging, or 0. */
int waker_error(const struct waker *waker);

/** For the caller to free. */
char *waker_dump_path(const struct waker *waker);
