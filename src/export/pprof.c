#include "export/pprof.h"

#include "base/marker_kinds.h"
#include "export/exporter.h"
#include "export/sample_group.h"
#include "export/used.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "profile/path.h"

/* Field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STR };
enum {
	MAPPING_ID = 1,
	MAPPING_MEMORY_LIMIT = 3,
	MAPPING_FILENAME = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_INLINE_FRAMES = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION_ID = 1, LINE_LINE };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILENAME = 4, FUNCTION_START_LINE = 5 };

/* Ids count from 1. */
struct pprof_encoder {
	const struct profile *profile;
	const struct used *used;
	enum pprof_labels labels;
	struct measure measure;
	struct intern_table strings, mappings;
	struct buffer *out;
};

struct pprof_types pprof_types_of(const struct measure *measure)
{
	// Those of Go's profiles, which the stores know.
	static const struct pprof_types known[STREAM_COUNT + 1] = {
		[STREAM_CPU] = { "process_cpu", { "cpu", "nanoseconds" }, { "cpu", "nanoseconds" } },
		[STREAM_WALL] = { "wall", { "wall", "nanoseconds" }, { "wall", "nanoseconds" } },
		[STREAM_OFF_CPU] = { "off_cpu", { "off_cpu", "nanoseconds" }, { "off_cpu", "nanoseconds" } },
		[STREAM_ALLOCATION] = { "memory", { "alloc_space", "bytes" }, { "space", "bytes" } },
		[STREAM_LOCK] = { "mutex", { "delay", "nanoseconds" }, { "contentions", "count" } },
	};
	if (known[measure->kind].weight.name)
		return known[measure->kind];
	struct pprof_type count = { measure->event, "count" };
	return (struct pprof_types){ measure->event, count, count };
}

uint64_t pprof_address(const struct profile *profile, const struct profile_location *location)
{
	if (location->code == PROFILE_NONE)
		return 0;
	return profile->codes.items[location->code].code->start + location->offset - location->returns;
}

const char *pprof_mapping_name(const struct profile *profile, const struct profile_location *location)
{
	const char *module =
		profile->functions.items[profile_location_frames(profile, location)->function].module;
	enum code_kind kind = profile->tiers.items[location->tier].kind;
	return *module		      ? module
	       : kind == CODE_KERNEL  ? "[kernel]"
	       : kind == CODE_UNKNOWN ? "[unknown]"
				      : "[jit]";
}

uint64_t pprof_wall_ns(const struct profile *profile, const struct profile_sample *sample)
{
	uint32_t process = profile->threads.items[sample->thread].process;
	const struct profile_run *run = &profile->runs.items[profile->processes.items[process].run];
	return run->wall_ns + (sample->time_ns - run->start_ns);
}

const char *pprof_state(const struct profile *profile, const struct profile_sample *sample)
{
	const char *wait = profile_sample_label(profile, sample, LABEL_WAIT);
	return *wait ? wait : profile_sample_waits(profile, sample) ? "waiting" : "running";
}

bool pprof_is_in_state(const struct label *label)
{
	return strcmp(label->name, LABEL_WAIT) == 0 || strcmp(label->name, LABEL_WAITING.name) == 0;
}

const char *pprof_tier(const struct profile *profile, const struct profile_sample *sample)
{
	return tier_name(&profile->tiers.items[stack_self_location(profile, sample->stack)->tier]);
}

static void put_string(struct pprof_encoder *encoder, unsigned field, const char *text)
{
	protobuf_uint(encoder->out, field, intern_string(&encoder->strings, text));
}

static void put_type(struct pprof_encoder *encoder, unsigned field, struct pprof_type type)
{
	size_t mark = protobuf_begin(encoder->out, field);
	put_string(encoder, VALUE_TYPE_TYPE, type.name);
	put_string(encoder, VALUE_TYPE_UNIT, type.unit);
	protobuf_end(encoder->out, mark);
}

static void put_label(struct pprof_encoder *encoder, const char *key, const char *value)
{
	if (!*value)
		return;
	size_t mark = protobuf_begin(encoder->out, SAMPLE_LABEL);
	put_string(encoder, LABEL_KEY, key);
	put_string(encoder, LABEL_STR, value);
	protobuf_end(encoder->out, mark);
}

static void put_owner_labels(struct pprof_encoder *encoder, const struct profile_thread *thread)
{
	const struct profile_process *process = &encoder->profile->processes.items[thread->process];
	// As text, because pprof takes a numeric label for a quantity and scales it.
	AUTO_FREE char *pid = xasprintf("%d", process->pid), *tid = xasprintf("%d", thread->tid);
	put_label(encoder, "process", process->name);
	put_label(encoder, "pid", pid);
	put_label(encoder, "container", process->container);
	put_label(encoder, "thread", thread->name);
	put_label(encoder, "tid", tid);
}

static void put_labels(struct pprof_encoder *encoder, const struct profile_sample *sample)
{
	const struct profile *profile = encoder->profile;
	bool all = encoder->labels == PPROF_ALL_LABELS;
	if (all)
		put_owner_labels(encoder, &profile->threads.items[sample->thread]);
	if (encoder->labels == PPROF_NO_LABELS)
		return;
	put_label(encoder, all ? "state" : PPROF_STATE_LABEL, pprof_state(profile, sample));
	put_label(encoder, all ? "tier" : PPROF_TIER_LABEL, pprof_tier(profile, sample));
	vec_for_each(label, &profile->label_sets.items[sample->labels]) {
		if (all && !pprof_is_in_state(label))
			put_label(encoder, label->name, label->value);
	}
}

static void put_sample(struct pprof_encoder *encoder, const struct sample_group *group)
{
	const struct profile *profile = encoder->profile;
	struct buffer *out = encoder->out;
	size_t mark = protobuf_begin(out, PROFILE_SAMPLE);

	size_t ids = protobuf_begin(out, SAMPLE_LOCATION_ID);
	for (uint32_t at = group->items[0]->stack; at != PROFILE_NONE;
	     at = profile_stack_at(profile, at).caller)
		buffer_varint(out,
			      encoder->used->locations.numbers[profile_stack_at(profile, at).location] + 1);
	protobuf_end(out, ids);

	const struct measure *measure = &encoder->measure;
	uint64_t count = 0, weight = 0;
	vec_for_each(sample, group) {
		count += measure->is_time && !measure->is_amount ? measure_value(measure, *sample) : 1;
		weight += (*sample)->weight;
	}
	size_t values = protobuf_begin(out, SAMPLE_VALUE);
	buffer_varint(out, count);
	buffer_varint(out, weight);
	protobuf_end(out, values);

	put_labels(encoder, group->items[0]);
	protobuf_end(out, mark);
}

static void put_location(struct pprof_encoder *encoder, uint32_t index)
{
	const struct profile *profile = encoder->profile;
	const struct profile_location *location = &profile->locations.items[index];
	struct buffer *out = encoder->out;
	size_t mark = protobuf_begin(out, PROFILE_LOCATION);
	protobuf_uint(out, LOCATION_ID, encoder->used->locations.numbers[index] + 1);
	protobuf_uint(out, LOCATION_MAPPING_ID,
		      intern_string(&encoder->mappings, pprof_mapping_name(profile, location)) + 1);
	protobuf_uint(out, LOCATION_ADDRESS, pprof_address(profile, location));
	for (uint32_t f = location->frame_count; f-- > 0;) {
		const struct profile_frame *frame = &profile_location_frames(profile, location)[f];
		size_t line = protobuf_begin(out, LOCATION_LINE);
		protobuf_uint(out, LINE_FUNCTION_ID, encoder->used->functions.numbers[frame->function] + 1);
		protobuf_uint(out, LINE_LINE, frame->line);
		protobuf_end(out, line);
	}
	protobuf_end(out, mark);
}

/* It has no system name: given one that equals the name, pprof would strip all that is in brackets. */
static void put_function(struct pprof_encoder *encoder, uint32_t index)
{
	const struct profile_function *function = &encoder->profile->functions.items[index];
	size_t mark = protobuf_begin(encoder->out, PROFILE_FUNCTION);
	protobuf_uint(encoder->out, FUNCTION_ID, encoder->used->functions.numbers[index] + 1);
	// A store adds up many profiles by name, and which namesakes were sampled differs between them.
	put_string(encoder, FUNCTION_NAME,
		   encoder->labels == PPROF_ALL_LABELS ? function->export_name : function->name);
	put_string(encoder, FUNCTION_FILENAME, function->file);
	protobuf_uint(encoder->out, FUNCTION_START_LINE, function->line);
	protobuf_end(encoder->out, mark);
}

static void put_mapping(struct pprof_encoder *encoder, uint32_t number)
{
	size_t mark = protobuf_begin(encoder->out, PROFILE_MAPPING);
	protobuf_uint(encoder->out, MAPPING_ID, number + 1);
	protobuf_uint(encoder->out, MAPPING_MEMORY_LIMIT, UINT64_MAX);
	put_string(encoder, MAPPING_FILENAME, intern_get(&encoder->mappings, number));
	// Functions, files, lines and inlining are all here, so that no reader goes looking for the binary.
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		protobuf_uint(encoder->out, field, true);
	protobuf_end(encoder->out, mark);
}

static void put_header(struct pprof_encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	struct pprof_types types = pprof_types_of(&encoder->measure);
	put_type(encoder, PROFILE_SAMPLE_TYPE, (struct pprof_type){ "samples", "count" });
	put_type(encoder, PROFILE_SAMPLE_TYPE, types.weight);
	put_type(encoder, PROFILE_PERIOD_TYPE, types.period);
	protobuf_uint(encoder->out, PROFILE_PERIOD, encoder->measure.quantum);
	protobuf_uint(encoder->out, PROFILE_DURATION_NANOS,
		      profile->duration_ns - profile->cut_start_ns - profile->cut_end_ns);
	if (profile->runs.count) {
		protobuf_uint(encoder->out, PROFILE_TIME_NANOS,
			      profile->runs.items[0].wall_ns + profile->cut_start_ns);
		put_string(encoder, PROFILE_COMMENT, profile->runs.items[0].command);
	}
}

void pprof_encode(const struct profile *profile, enum pprof_labels labels, struct buffer *out)
{
	AUTO_USED used = used_of(profile);
	AUTO_SAMPLE_GROUPS groups = sample_groups_of(profile, GROUP_BY_STACK);
	struct pprof_encoder encoder = { .profile = profile,
					 .used = &used,
					 .labels = labels,
					 .measure = measure_of(profile),
					 .out = out };
	intern_string(&encoder.strings, "");

	put_header(&encoder);
	vec_for_each(group, &groups)
		put_sample(&encoder, group);
	vec_for_each(location, &used.locations.indexes)
		put_location(&encoder, *location);
	vec_for_each(function, &used.functions.indexes)
		put_function(&encoder, *function);
	for (uint32_t i = 0; i < encoder.mappings.keys.count; i++)
		put_mapping(&encoder, i);
	vec_for_each(string, &encoder.strings.keys)
		protobuf_string(out, PROFILE_STRING_TABLE, string->bytes);

	intern_table_deinit(&encoder.strings);
	intern_table_deinit(&encoder.mappings);
}

static struct error *write_pprof(const struct profile *profile, const struct export_options *options,
				 FILE *out)
{
	(void)options;
	AUTO_BUFFER message = { 0 };
	AUTO_BUFFER compressed = { 0 };
	pprof_encode(profile, PPROF_ALL_LABELS, &message);
	TRY(gzip_compress(&message, &compressed));
	fwrite(compressed.items, 1, compressed.count, out);
	return NULL;
}

const struct exporter pprof_exporter = {
	.name = "pprof",
	.suffix = ".pb.gz",
	.binary = true,
	.write = write_pprof,
};
