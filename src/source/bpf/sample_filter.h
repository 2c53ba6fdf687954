/* Has the kernel keep only the samples of chosen processes, and of all that they start from then on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct sample_filter;

/**
 * @param next_program_fd A program for samples that are kept, or -1.
 * @return NULL without BPF, or before Linux 5.13 with BTF.
 */
struct sample_filter *sample_filter_create(int next_program_fd);
void sample_filter_destroy(struct sample_filter *filter);

/** Call it again after an exec, which may have replaced the first thread. */
void sample_filter_add(struct sample_filter *filter, pid_t pid);

/** @return 0 or a negative errno. */
int sample_filter_watch(struct sample_filter *filter, int event_fd, bool runs_next);
