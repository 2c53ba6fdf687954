#include "source/perf/event_templates.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "os/tracepoint.h"
#include "source/perf/decode.h"

#define ALLOW_KERNEL "or allow it with `sysctl kernel.perf_event_paranoid=1`"

/* For a period below the timer's floor. At the floor itself most samples are lost. */
#define RAISED_PERIOD_NS (100 * NS_PER_US)

enum { DEFAULT_HZ = 999 };

struct chooser {
	struct ring_set *set;
	const struct sampling_options *options;
	struct event_sink *sink;
};

static void tell(const struct chooser *chooser, enum note_level level, const char *text)
{
	if (chooser->sink)
		chooser->sink->note(chooser->sink, level, text);
}

static struct perf_event_attr plain_attr(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.disabled = true,
		.inherit = true,
		.exclude_hv = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static struct perf_event_attr dummy_attr(void)
{
	struct perf_event_attr attr = plain_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.exclude_kernel = true;
	return attr;
}

/* It samples each event. */
static struct perf_event_attr stack_attr(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = plain_attr(type, config);
	attr.sample_period = 1;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST;
	attr.sample_regs_user = REGS_PERF_MASK;
	attr.exclude_callchain_user = true;
	return attr;
}

/*
 * Tries the event on ourselves, to tell what the machine refuses from what a target does, and does without
 * what it must. @return 0 or an errno.
 */
static int try_attr(struct perf_event_attr *attr)
{
	AUTO_FD fd = perf_event_open(attr, 0, -1, 0);
	if (fd == -EINVAL) {
		attr->read_format &= ~(uint64_t)FORMAT_LOST;
		fd = perf_event_open(attr, 0, -1, 0);
	}
	if (fd == -EACCES || fd == -EPERM) {
		attr->exclude_kernel = attr->exclude_callchain_kernel = true;
		fd = perf_event_open(attr, 0, -1, 0);
	}
	return fd < 0 ? -fd : 0;
}

static void add(const struct chooser *chooser, enum event_role role, const char *name,
		const struct perf_event_attr *attr)
{
	chooser->set->counts_losses |= attr->read_format & FORMAT_LOST;
	vec_push(&chooser->set->templates, (struct event_template){ *attr, role, name });
}

static struct error *add_changes(const struct chooser *chooser)
{
	struct perf_event_attr attr = dummy_attr();
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	int failure = try_attr(&attr);
	add(chooser, ROLE_CHANGES, "dummy", &attr);
	return failure ? perf_event_explain(failure, &attr, "dummy", 0) : NULL;
}

static struct error *add_samples(const struct chooser *chooser, const struct wanted_event *event)
{
	struct perf_event_kind kind;
	TRY(perf_event_by_name(event->name, &kind));
	struct perf_event_attr attr = stack_attr(kind.type, kind.config);
	uint64_t period = event->frequency_hz ? 0 : chooser->options->period;
	attr.freq = !period;
	attr.sample_period = period ?: event->frequency_hz ?: chooser->options->frequency_hz ?: DEFAULT_HZ;
	if (period && period < PERF_MIN_CLOCK_PERIOD_NS && kind.counts_time)
		attr.sample_period = RAISED_PERIOD_NS;
	// Asked for the period, the kernel samples every software event, whatever period was set.
	attr.sample_type |= attr.freq ? PERF_SAMPLE_PERIOD : 0;
	attr.exclude_idle = kind.counts_time;

	int failure = try_attr(&attr);
	if (failure)
		return perf_event_explain(failure, &attr, event->name, 0);
	if (kind.only_in_kernel && attr.exclude_kernel)
		return error_new(ERROR_DENIED,
				 "%s happen only in the kernel, which may not be sampled; %s, " ALLOW_KERNEL,
				 event->name, PRIVILEGE_REMEDY("CAP_PERFMON"));
	if (period && period < attr.sample_period)
		tell(chooser, NOTE_INFO,
		     "-c was raised to 100000: it counts nanoseconds, and the kernel's timer stops at 10000");
	add(chooser, ROLE_SAMPLES, event->name, &attr);
	return NULL;
}

static struct error *add_wakeups(const struct chooser *chooser)
{
	struct tracepoint wakeup;
	TRY(tracepoint_find("sched/sched_wakeup", &wakeup));
	struct perf_event_attr attr = plain_attr(PERF_TYPE_TRACEPOINT, wakeup.id);
	attr.sample_period = 1;
	attr.sample_type |= PERF_SAMPLE_RAW;
	if (try_attr(&attr) || attr.exclude_kernel)
		return error_new(ERROR_DENIED, "tracepoints are denied; %s", PRIVILEGE_REMEDY("CAP_PERFMON"));
	chooser->set->woken_tid_offset = wakeup.tid_offset;
	add(chooser, ROLE_WAKEUPS, "sched_wakeup", &attr);
	return NULL;
}

static struct error *add_off_cpu(const struct chooser *chooser, const struct wanted_event *event)
{
	struct perf_event_attr attr = stack_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	int failure = try_attr(&attr);
	if (failure)
		return perf_event_explain(failure, &attr, event->name, 0);
	if (attr.exclude_kernel)
		return error_new(ERROR_UNSUPPORTED,
				 "-e off-cpu samples context switches, which is not permitted; use -e wall, "
				 "which shows waits too, or %s",
				 PRIVILEGE_REMEDY("CAP_PERFMON"));
	add(chooser, ROLE_WAITS, event->name, &attr);
	attr = dummy_attr();
	attr.context_switch = true;
	add(chooser, ROLE_SWITCHES, event->name, &attr);

	SCOPED(error) err = add_wakeups(chooser);
	AUTO_FREE char *text = err ? xasprintf("a thread that was woken counts as blocked until it gets a "
					       "CPU, because %s",
					       err->message)
				   : NULL;
	if (text)
		tell(chooser, NOTE_INFO, text);
	return NULL;
}

static struct error *add_breakpoints(const struct chooser *chooser, const struct wanted_event *event)
{
	if (ring_set_template(chooser->set, ROLE_BREAKPOINT))
		return NULL;
	struct perf_event_attr attr = stack_attr(0, 0);
	perf_event_make_breakpoint(&attr, (uintptr_t)add_breakpoints);
	attr.remove_on_exec = true; // In another program the address means nothing.

	// It is the target's registers that matter, and not ours.
	int failure = try_attr(&attr);
	if (failure && failure != ENOSPC)
		return error_new(ERROR_UNSUPPORTED, "-e %s needs hardware breakpoints, %s", event->name,
				 failure == EINVAL ? "and for those Linux 5.13; use a newer kernel"
						   : "which this machine or its kernel lacks; use another");
	add(chooser, ROLE_BREAKPOINT, event->name, &attr);
	return NULL;
}

static struct error *add_event(const struct chooser *chooser, const struct wanted_event *event)
{
	if (event->source == SOURCE_CPU || event->source == SOURCE_PERF)
		return add_samples(chooser, event);
	if (event->source == SOURCE_OFF_CPU)
		return add_off_cpu(chooser, event);
	return event_source_is_probe(event->source) ? add_breakpoints(chooser, event) : NULL;
}

struct error *event_templates_choose(struct ring_set *set, const struct sampling_options *options,
				     struct event_sink *sink)
{
	const struct chooser chooser = { set, options, sink };
	const struct event_list *events = event_list_or_default(&options->events);
	size_t left = events->count;
	TRY(add_changes(&chooser));
	vec_for_each(event, events) {
		SCOPED(error) err = add_event(&chooser, event);
		if (!err)
			continue;
		if (err->kind == ERROR_USAGE || event->source == SOURCE_CPU || !--left)
			return TAKE(err);
		AUTO_FREE char *text = xasprintf("%s was left out: %s", event->name, err->message);
		tell(&chooser, event->is_optional ? NOTE_INFO : NOTE_WARNING, text);
	}
	return NULL;
}

uint64_t event_templates_rate(const struct ring_set *set)
{
	uint64_t sampled_hz = 0, paced_hz = 0;
	vec_for_each(template, &set->templates) {
		const struct perf_event_attr *attr = &template->attr;
		if (template->role == ROLE_SAMPLES)
			sampled_hz += attr->freq		  ? attr->sample_freq
				      : perf_event_is_clock(attr) ? NS_PER_S / attr->sample_period
								  : DEFAULT_HZ;
		else if (template->role == ROLE_WAITS || template->role == ROLE_BREAKPOINT)
			paced_hz = DEFAULT_HZ;
	}
	return sampled_hz + paced_hz;
}

struct error *event_templates_kernel_limit(const struct ring_set *set)
{
	const struct event_template *samples = ring_set_template(set, ROLE_SAMPLES);
	if (!samples || !samples->attr.exclude_kernel)
		return NULL;
	return error_new(ERROR_DENIED, "time in the kernel is not sampled; %s, " ALLOW_KERNEL,
			 PRIVILEGE_REMEDY("CAP_PERFMON"));
}
