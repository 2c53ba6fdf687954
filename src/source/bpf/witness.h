/* The BPF witness: keeps the code bytes around each sampled pc, where BPF is permitted and built in. */
#pragma once

#include "base/error.h"
#include "source/event.h"

struct witnesses;

/** NULL if BPF cannot be used. */
struct witnesses *witnesses_create(void);
void witnesses_destroy(struct witnesses *witnesses);

/** Tries to create them. The error says why not, and what to do. */
struct error *witnesses_check(void);

/** The descriptor of the program, for another to hand over to. */
int witnesses_program(const struct witnesses *witnesses);

/** Covers the event and all that inherit it. */
void witnesses_watch(struct witnesses *witnesses, int event_fd);

/** Call after looking at the sample rings, since a witness is written before its sample. */
void witnesses_collect(struct witnesses *witnesses);

/** The witness of a sample, valid until the next collection, or NULL. Ask in each CPU's order. */
const uint8_t *witnesses_match(struct witnesses *witnesses, int cpu, const struct event *event);

/** NULL unless the kernel lets the program write compact samples too, which the next two are for. */
struct known_codes *witnesses_known_codes(const struct witnesses *witnesses);
bool witnesses_set_output(struct witnesses *witnesses, int cpu, int event_fd);

/** NULL withdraws it. */
bool witnesses_set_plan(struct witnesses *witnesses, pid_t tid, const struct thread_plan *plan);
