/* A source of events about live processes. Every call comes from the thread that created it. */
#pragma once

#include "base/error.h"
#include "source/breakpoints.h"
#include "source/event_batch.h"
#include "source/event_list.h"

enum { MAX_STACK_COPY = 65528 };

struct sampling_options {
	struct event_list events;
	uint32_t frequency_hz; // 0 for the sampler's default.
	uint64_t period; // If not 0, one sample in this many events, in place of a frequency.
	uint32_t stack_size; // 0 for as much as fits.
	bool no_witness;
	bool of_cgroup;
	size_t threads; // About how many the processes to attach to have.
};

static inline const struct wanted_event *sampling_find(const struct sampling_options *options,
						       enum event_source source)
{
	return event_list_find(&options->events, source);
}

bool sampling_copies_little(const struct sampling_options *options);

/* Where a sampler's events go. */
struct event_sink {
	uint32_t (*add_stream)(struct event_sink *sink, const struct stream *stream);

	/** The events that follow were taken before now, so older reads of target memory are stale. */
	void (*begin_batch)(struct event_sink *sink);
	void (*handle)(struct event_sink *sink, const struct event *event);

	/** One line for the user about a limit of this recording. */
	void (*note)(struct event_sink *sink, enum note_level level, const char *text);

	struct capturer *(*create_capturer)(struct event_sink *sink);

	/** Whether, as of the events so far, any thread needs captures. */
	bool (*wants_captures)(struct event_sink *sink);

	int ready_fd; // An eventfd, which a sampler signals when its deliver has work.
};

struct sampler {
	const struct sampler_ops *ops;
	struct breakpoints *breakpoints; // NULL unless events that take them are wanted, and can be had.
};

struct sampler_ops {
	const char *name; // As a stream has it.

	/** Follows a child of ours that has yet to exec, from its exec on. */
	struct error *(*add_child)(struct sampler *sampler, pid_t pid);

	/** Follows a running process and all that it starts, and gives the sink an EVENT_ATTACH for it. */
	struct error *(*attach)(struct sampler *sampler, pid_t pid);

	/** Follows whatever is in a cgroup or below it, at any time. It must be the only target. Borrows @p
	 * fd. */
	struct error *(*add_cgroup)(struct sampler *sampler, int fd);
	struct error *(*start)(struct sampler *sampler);

	/** When to call deliver though it has not signalled. May be NULL. */
	uint64_t (*due_ns)(struct sampler *sampler);

	/** Once it has started: has the next deliver give all that has happened by then. May be NULL. */
	void (*hurry)(struct sampler *sampler);

	/** Gives the sink a bounded share of the waiting events. @return False if there were none. */
	bool (*deliver)(struct sampler *sampler);

	/** Takes no more samples. Those already taken can still be delivered. */
	void (*stop)(struct sampler *sampler);
	void (*destroy)(struct sampler *sampler);
};

static inline void sampler_destroy(struct sampler *sampler)
{
	sampler->ops->destroy(sampler);
}
DEFINE_SCOPED(sampler);
