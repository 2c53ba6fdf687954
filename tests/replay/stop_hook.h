/* A capturer that captures nothing, but has the stop sampler call back while a thread is stopped. */
#pragma once

#include "source/event.h"

struct stop_hook {
	struct capturer capturer;
	void (*on_stop)(const struct event *event); // Runs on the sampler's thread.
};

static unsigned stop_hook_needs(UNUSED struct capturer *capturer, UNUSED const struct event *event)
{
	return CAPTURE_FRAMES;
}

static struct capture *stop_hook_capture(struct capturer *capturer, const struct event *event,
					 UNUSED bool may_have_run)
{
	container_of(capturer, struct stop_hook, capturer)->on_stop(event);
	return NULL;
}

static bool stop_hook_plan_thread(UNUSED struct capturer *capturer, UNUSED const struct event *event,
				  struct thread_plan *plan_out)
{
	*plan_out = (struct thread_plan){ 0 };
	return false;
}

static void stop_hook_use_known_codes(UNUSED struct capturer *capturer, UNUSED struct known_codes *known)
{
}

static void stop_hook_destroy(struct capturer *capturer)
{
	free(container_of(capturer, struct stop_hook, capturer));
}

static struct capturer *stop_hook_create(void (*on_stop)(const struct event *event))
{
	struct stop_hook *hook = NEW(struct stop_hook);
	*hook = (struct stop_hook){ { stop_hook_needs, stop_hook_capture, .destroy = stop_hook_destroy,
				      stop_hook_plan_thread, stop_hook_use_known_codes },
				    on_stop };
	return &hook->capturer;
}
