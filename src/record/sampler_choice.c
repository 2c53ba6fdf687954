#include "record/sampler_choice.h"

#include "base/buffer.h"
#include "source/lock/lock_sampler.h"
#include "source/perf/perf_sampler.h"
#include "source/ptrace/stop_sampler.h"
#include "source/ptrace/tracer.h"
#include "source/wall_sampler.h"

static bool can_do_without_perf(const struct sampling_options *options)
{
	return stop_sampler_event(options) || sampling_find(options, SOURCE_LOCK);
}

/* Those that came with "all" are only worth a note. */
static void tell_left_out(const struct sampling_options *options, bool optional, const char *remedy,
			  struct event_sink *sink)
{
	AUTO_BUFFER names = { 0 };
	vec_for_each(event, &options->events) {
		if (event != stop_sampler_event(options) && event->source != SOURCE_LOCK &&
		    event->is_optional == optional)
			buffer_printf(&names, "%s%s", names.count ? "," : "", event->name);
	}
	if (!names.count)
		return;
	AUTO_FREE char *text =
		xasprintf("-e %s is left out, since the stop sampler takes only locks, and CPU "
			  "time or wall time; %s",
			  buffer_text(&names), remedy);
	sink->note(sink, optional ? NOTE_INFO : NOTE_WARNING, text);
}

static struct error *create_stop(const struct sampling_options *options, enum stop_role role,
				 const char *remedy, struct event_sink *sink, struct sampler **sampler_out)
{
	TRY(stop_sampler_create(options, sink, role, sampler_out));
	tell_left_out(options, false, remedy, sink);
	tell_left_out(options, true, remedy, sink);
	return NULL;
}

/* Locks alone take no stops, and lose nothing by it. */
static struct error *stand_in(const struct sampling_options *options, const struct error *denial,
			      struct event_sink *sink, struct sampler **sampler_out)
{
	if (!stop_sampler_event(options))
		return create_stop(options, STOP_NO_INTERPRETER, denial->message, sink, sampler_out);
	SCOPED(error) no_ptrace = tracer_check(getpid());
	if (no_ptrace)
		return error_new(ERROR_DENIED, "%s. The stop sampler cannot stand in: %s", denial->message,
				 no_ptrace->message);
	AUTO_FREE char *text =
		xasprintf("sampled by stopping threads, without kernel frames, because %s", denial->message);
	sink->note(sink, NOTE_INFO, text);
	return create_stop(options, STOP_NO_INTERPRETER, "allow perf events", sink, sampler_out);
}

/* It tells the sink of processes and mappings, and takes every event but locks. */
static struct error *create_main(const struct sampling_options *options, enum sampler_choice choice,
				 struct event_sink *sink, struct sampler **sampler_out)
{
	if (choice == SAMPLER_STOP && !can_do_without_perf(options))
		return error_new(ERROR_USAGE,
				 "the stop sampler takes CPU time or wall time, and not %s; "
				 "that needs perf events",
				 options->events.items[0].name);
	if (choice == SAMPLER_STOP)
		return create_stop(options, STOP_ANY_THREAD, "use --sampler perf", sink, sampler_out);

	SCOPED(error) err = sampling_find(options, SOURCE_WALL)
				    ? wall_sampler_create(options, sink, sampler_out)
				    : perf_sampler_create(options, sink, sampler_out);
	if (!err || err->kind != ERROR_DENIED || choice == SAMPLER_PERF || !can_do_without_perf(options))
		return TAKE(err);
	return stand_in(options, err, sink, sampler_out);
}

struct error *sampler_choose(const struct sampling_options *options, enum sampler_choice choice,
			     struct event_sink *sink, struct sampler **sampler_out)
{
	TRY(create_main(options, choice, sink, sampler_out));
	if (sampling_find(options, SOURCE_LOCK))
		*sampler_out = lock_sampler_create(options, sink, *sampler_out);
	return NULL;
}
