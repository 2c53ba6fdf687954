/*
 * Carries events from the thread that stops targets to the one that has the sink. Most wait in a queue; a
 * held sample is offered directly for its capture, and taken back if the other thread is busy.
 */
#pragma once

#include "source/sampler.h"

struct handoff;

/** @param ready_fd An eventfd, which is signalled when there is something to deliver. */
struct handoff *handoff_create(int ready_fd);
void handoff_destroy(struct handoff *handoff);

/** Keeps a copy, which goes out with the next flush. */
void handoff_add(struct handoff *handoff, const struct event *event);
void handoff_flush(struct handoff *handoff);
void handoff_note(struct handoff *handoff, const char *text);

/** Whether all that was flushed has been handled. */
bool handoff_is_idle(struct handoff *handoff);
bool handoff_is_full(struct handoff *handoff);

/** Flushes, and waits while the sink captures @p event. @return False if it could not begin soon. */
bool handoff_offer(struct handoff *handoff, const struct event *event);
bool handoff_has_offer(struct handoff *handoff);

/** For the receiving thread. @return False if nothing was waiting. */
bool handoff_deliver(struct handoff *handoff, struct event_sink *sink);
