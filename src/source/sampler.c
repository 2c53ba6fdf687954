#include "source/sampler.h"

bool sampling_copies_little(const struct sampling_options *options)
{
	return options->stack_size && options->stack_size < MAX_STACK_COPY;
}
