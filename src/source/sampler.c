#include "source/sampler.h"

#include <string.h>

enum stream_kind sampling_kind(const struct sampling_options *options)
{
	const char *event = options->event ?: "cpu";
	if (strcmp(event, "cpu") == 0 || strcmp(event, "cpu-clock") == 0 || strcmp(event, "task-clock") == 0)
		return STREAM_CPU;
	return strcmp(event, "wall") == 0 ? STREAM_WALL : STREAM_COUNT;
}

bool sampling_copies_little(const struct sampling_options *options)
{
	return options->stack_size && options->stack_size < MAX_STACK_COPY;
}
