/* For a build without BPF. */
#include <stddef.h>

#include "base/macros.h"
#include "source/bpf/sample_filter.h"

struct sample_filter *sample_filter_create(UNUSED int next_program_fd)
{
	return NULL;
}

void sample_filter_destroy(UNUSED struct sample_filter *filter)
{
}

void sample_filter_add(UNUSED struct sample_filter *filter, UNUSED pid_t pid)
{
}

int sample_filter_watch(UNUSED struct sample_filter *filter, UNUSED int event_fd, UNUSED bool runs_next)
{
	return 0;
}
