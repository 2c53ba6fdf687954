/*
 * Off-CPU time. The records of context switches and wake-ups give each wait its length. Its stack is that of
 * a sample at the switch, or is read from outside if the wait is long and had none.
 *
 * While those samples back off, a wait without a stack adds to the thread's next one of its kind and of about
 * its length. So a thread's total is true, unless records were lost.
 */
#pragma once

#include "source/sampler.h"

struct off_cpu;

struct off_cpu *off_cpu_create(struct event_sink *sink, uint32_t stream, uint32_t stack_size);
void off_cpu_destroy(struct off_cpu *off_cpu);

/** Takes every event in place of the sink, and passes on those that are for it. */
void off_cpu_handle(struct off_cpu *off_cpu, const struct event *event);

/** Waits count from now. */
void off_cpu_start(struct off_cpu *off_cpu);

/** Call between batches, when every event up to @p until_ns has been handled. */
void off_cpu_poll(struct off_cpu *off_cpu, uint64_t until_ns);

/** Gives the sink the waits that have not ended, and the time that found no stack. */
void off_cpu_finish(struct off_cpu *off_cpu, uint64_t end_ns);
