/*
 * Carries events from the thread that stops targets to the one that has the sink. Most wait in a queue; a
 * held sample is handed over directly, and taken back if the other thread is busy.
 */
#pragma once

#include "source/sampler.h"

struct courier;

/** @param ready_fd An eventfd, which is signalled when there is something to deliver. */
struct courier *courier_create(int ready_fd);
void courier_destroy(struct courier *courier);

/** Keeps a copy, which goes out with the next flush. */
void courier_add(struct courier *courier, const struct event *event);
void courier_flush(struct courier *courier);
void courier_note(struct courier *courier, const char *text);

/** Whether all that was flushed has been handled. */
bool courier_is_idle(struct courier *courier);
bool courier_is_full(struct courier *courier);

/** Flushes, and waits while the sink handles @p event. @return False if it could not begin soon. */
bool courier_hand_over(struct courier *courier, const struct event *event);

/** For the receiving thread. @return False if nothing was waiting. */
bool courier_deliver(struct courier *courier, struct event_sink *sink);
