#include "record/sampler_choice.h"

#include "source/perf/perf_sampler.h"
#include "source/ptrace/stop_sampler.h"
#include "source/ptrace/tracer.h"
#include "source/wall_sampler.h"

struct error *sampler_choose(const struct sampling_options *options, enum sampler_choice choice,
			     struct event_sink *sink, struct sampler **sampler_out)
{
	if (choice == SAMPLER_STOP)
		return stop_sampler_create(options, sink, STOP_ANY_THREAD, sampler_out);

	enum stream_kind kind = event_source_kind(event_list_or_default(&options->events)->items[0].source);
	SCOPED(error) err = kind == STREAM_WALL ? wall_sampler_create(options, sink, sampler_out)
						: perf_sampler_create(options, sink, sampler_out);
	if (!err || err->kind != ERROR_DENIED || choice == SAMPLER_PERF || kind == STREAM_COUNT)
		return TAKE(err);
	SCOPED(error) no_ptrace = tracer_check(getpid());
	if (no_ptrace)
		return error_new(ERROR_DENIED, "%s. The stop sampler cannot stand in: %s", err->message,
				 no_ptrace->message);
	AUTO_FREE char *text =
		xasprintf("sampled by stopping threads, without kernel frames, because %s", err->message);
	sink->note(sink, NOTE_INFO, text);
	return stop_sampler_create(options, sink, STOP_NO_INTERPRETER, sampler_out);
}
