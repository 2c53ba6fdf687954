/*
 * The samplers of a recording, and the choice among them. Where perf events work they follow every process,
 * and the stop sampler takes over the samples of those that must be held. Each moment of a process's CPU time
 * belongs to just one of the two. The calls are those of a sampler, and come from one thread.
 */
#pragma once

#include "convert/converter.h"

enum sampler_choice { SAMPLER_BEST, SAMPLER_PERF, SAMPLER_STOP };

struct sources;

/** Their events go to @p converter. It and @p options must outlive them. */
struct error *sources_create(const struct sampling_options *options, enum sampler_choice choice,
			     struct converter *converter, struct sources **sources_out);
void sources_destroy(struct sources *sources);
DEFINE_SCOPED(sources);

struct error *sources_add_child(struct sources *sources, pid_t pid);
struct error *sources_attach(struct sources *sources, pid_t pid);
struct error *sources_add_cgroup(struct sources *sources, int fd);
struct error *sources_start(struct sources *sources);

/** Call sources_deliver when this eventfd is readable, and by that time, which may be UINT64_MAX. */
int sources_fd(const struct sources *sources);
uint64_t sources_due_ns(const struct sources *sources);
bool sources_deliver(struct sources *sources);
void sources_stop(struct sources *sources);

/** "perf" or "stop": the one that would sample a process that has been attached. */
const char *sources_sampler_of(const struct sources *sources, pid_t pid);
