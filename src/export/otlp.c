#include "export/otlp.h"

#include "base/text.h"
#include "config.h"
#include "export/exporter.h"
#include "export/pprof.h"
#include "export/sample_group.h"
#include "format/protobuf.h"
#include "profile/namesakes.h"

/* Field numbers of profiles.proto and common.proto. */
enum { DATA_RESOURCE_PROFILES = 1, DATA_DICTIONARY };
enum otlp_table { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLE_END };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILES };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLES,
	PROFILE_TIME_UNIX_NANO,
	PROFILE_DURATION_NANO,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_STACK_INDEX = 1, SAMPLE_ATTRIBUTE_INDICES = 2, SAMPLE_VALUES = 4, SAMPLE_TIMESTAMPS = 5 };
enum { STACK_LOCATION_INDICES = 1 };
enum { MAPPING_FILENAME = 4 };
enum { LOCATION_MAPPING_INDEX = 1, LOCATION_ADDRESS, LOCATION_LINES, LOCATION_ATTRIBUTE_INDICES };
enum { LINE_FUNCTION_INDEX = 1, LINE_LINE };
enum { FUNCTION_NAME = 1, FUNCTION_SYSTEM_NAME, FUNCTION_FILENAME, FUNCTION_START_LINE };
enum { KEY_VALUE_KEY = 1, KEY_VALUE_VALUE }; // KeyValueAndUnit has the same.
enum { ANY_STRING = 1, ANY_INT = 3 };

struct otlp_encoder {
	const struct profile *profile;
	const struct labels *labels;
	struct measure measure;
	struct pprof_types types;
	struct intern_table tables[TABLE_END]; // Of encoded entries, so that no two are equal.
	uint32_t *location_entries; // By the profile's index; 0 until it has one.
	struct buffer *out;
};

/* Has a number if it has no text. */
struct attribute {
	const char *key, *text;
	uint64_t number;
};

static uint32_t add_entry(struct otlp_encoder *encoder, enum otlp_table table, struct buffer *entry)
{
	return intern(&encoder->tables[table], buffer_text(entry), entry->count, NULL);
}

static void put_string(struct otlp_encoder *encoder, struct buffer *out, unsigned field, const char *text)
{
	protobuf_uint(out, field, intern_string(&encoder->tables[STRINGS], text));
}

static void put_value(struct buffer *out, struct attribute attribute)
{
	size_t mark = protobuf_begin(out, KEY_VALUE_VALUE);
	if (attribute.text)
		protobuf_string(out, ANY_STRING, attribute.text);
	else
		protobuf_present_uint(out, ANY_INT, attribute.number);
	protobuf_end(out, mark);
}

static uint32_t add_attribute(struct otlp_encoder *encoder, struct attribute attribute)
{
	AUTO_BUFFER entry = { 0 };
	put_string(encoder, &entry, KEY_VALUE_KEY, attribute.key);
	put_value(&entry, attribute);
	return add_entry(encoder, ATTRIBUTES, &entry);
}

static uint32_t add_mapping(struct otlp_encoder *encoder, const char *name)
{
	AUTO_BUFFER entry = { 0 };
	put_string(encoder, &entry, MAPPING_FILENAME, name);
	return add_entry(encoder, MAPPINGS, &entry);
}

static uint32_t add_function(struct otlp_encoder *encoder, const struct profile_function *function)
{
	AUTO_BUFFER entry = { 0 };
	put_string(encoder, &entry, FUNCTION_NAME,
		   function->is_one_line ? function->export_name : function_script_name(function));
	if (*function->signature) {
		AUTO_FREE char *full_name = function_full_name(function);
		put_string(encoder, &entry, FUNCTION_SYSTEM_NAME, full_name);
	}
	put_string(encoder, &entry, FUNCTION_FILENAME, function->file);
	protobuf_uint(&entry, FUNCTION_START_LINE, function->line);
	return add_entry(encoder, FUNCTIONS, &entry);
}

/* Elasticsearch refuses a location without one. A recording does not name the runtime, but these give it
 * away. */
static const char *frame_type(const struct profile *profile, const struct profile_location *location)
{
	static const struct {
		const char *type, *tiers[8], *file_suffixes[8];
	} runtimes[] = {
		{ "jvm",
		  { "C1", "C2", "Graal", "interpreter", "native wrapper" },
		  { ".java", ".kt", ".scala" } },
		{ "v8js",
		  { "Ignition", "Sparkplug", "Maglev", "TurboFan", "Liftoff", "Wasm" },
		  { ".js", ".mjs", ".cjs", ".ts" } },
		{ "dotnet",
		  { "PreJIT", "Quick", "Optimized", "Instrumented", "MinOpt", "Tier" },
		  { ".cs", ".fs" } },
		{ "beam", { "BeamAsm" }, { ".erl", ".ex" } },
		{ "ruby", { "YJIT", "ZJIT" }, { ".rb" } },
		{ "cpython", { 0 }, { ".py" } },
		{ "php", { 0 }, { ".php" } },
	};

	const struct tier *tier = &profile->tiers.items[location->tier];
	if (tier->kind == CODE_NATIVE || tier->kind == CODE_KERNEL)
		return code_kind_name(tier->kind);
	const char *file =
		profile->functions.items[profile_location_frames(profile, location)->function].file;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		for (const char *const *name = runtimes[i].tiers; *name; name++) {
			if (text_after(tier->name, *name))
				return runtimes[i].type;
		}
		for (const char *const *suffix = runtimes[i].file_suffixes; *suffix; suffix++) {
			if (text_ends_with(file, *suffix))
				return runtimes[i].type;
		}
	}
	return "native";
}

static uint32_t add_location(struct otlp_encoder *encoder, const struct profile_location *location)
{
	const struct profile *profile = encoder->profile;
	AUTO_BUFFER entry = { 0 };
	protobuf_uint(&entry, LOCATION_MAPPING_INDEX,
		      add_mapping(encoder, pprof_mapping_name(profile, location)));
	protobuf_uint(&entry, LOCATION_ADDRESS, pprof_address(profile, location));
	for (uint32_t f = location->frame_count; f-- > 0;) {
		const struct profile_frame *frame = &profile_location_frames(profile, location)[f];
		size_t line = protobuf_begin(&entry, LOCATION_LINES);
		protobuf_uint(&entry, LINE_FUNCTION_INDEX,
			      add_function(encoder, &profile->functions.items[frame->function]));
		protobuf_uint(&entry, LINE_LINE, frame->line);
		protobuf_end(&entry, line);
	}

	const struct tier *tier = &profile->tiers.items[location->tier];
	size_t attributes = protobuf_begin(&entry, LOCATION_ATTRIBUTE_INDICES);
	buffer_varint(&entry, add_attribute(encoder, (struct attribute){ "jitsight.tier", tier_name(tier) }));
	buffer_varint(&entry, add_attribute(encoder, (struct attribute){ "profile.frame.type",
									 frame_type(profile, location) }));
	protobuf_end(&entry, attributes);
	return add_entry(encoder, LOCATIONS, &entry);
}

static uint32_t add_stack(struct otlp_encoder *encoder, uint32_t stack)
{
	const struct profile *profile = encoder->profile;
	AUTO_BUFFER entry = { 0 };
	size_t mark = protobuf_begin(&entry, STACK_LOCATION_INDICES);
	for (; stack != PROFILE_NONE; stack = profile_stack_at(profile, stack).caller) {
		uint32_t *location = &encoder->location_entries[profile_stack_at(profile, stack).location];
		if (!*location)
			*location = add_location(encoder, profile_stack_location(profile, stack));
		buffer_varint(&entry, *location);
	}
	protobuf_end(&entry, mark);
	return add_entry(encoder, STACKS, &entry);
}

/* The schema lets a Sample hold many observations, but Pyroscope refuses one with more than one value. */
static void put_samples(struct otlp_encoder *encoder, const struct sample_group *group)
{
	const struct profile_sample *first = group->items[0];
	const struct profile_thread *thread = &encoder->profile->threads.items[first->thread];
	const struct attribute attributes[] = {
		{ "thread.name", thread->name },
		{ "thread.id", .number = thread->tid },
		{ "jitsight.state", pprof_state(encoder->profile, first) },
	};
	AUTO_BUFFER identity = { 0 };
	protobuf_uint(&identity, SAMPLE_STACK_INDEX, add_stack(encoder, first->stack));
	size_t packed = protobuf_begin(&identity, SAMPLE_ATTRIBUTE_INDICES);
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		buffer_varint(&identity, add_attribute(encoder, attributes[i]));
	vec_for_each(label, &encoder->profile->label_sets.items[first->labels]) {
		if (pprof_is_in_state(label))
			continue;
		AUTO_FREE char *key = xasprintf("jitsight.%s", label->name);
		buffer_varint(&identity, add_attribute(encoder, (struct attribute){ key, label->value }));
	}
	protobuf_end(&identity, packed);

	struct buffer *out = encoder->out;
	vec_for_each(sample, group) {
		size_t mark = protobuf_begin(out, PROFILE_SAMPLES);
		buffer_put(out, identity.items, identity.count);
		packed = protobuf_begin(out, SAMPLE_VALUES);
		buffer_varint(out, measure_value(&encoder->measure, *sample));
		protobuf_end(out, packed);
		packed = protobuf_begin(out, SAMPLE_TIMESTAMPS);
		buffer_u64(out, pprof_wall_ns(encoder->profile, *sample));
		protobuf_end(out, packed);
		protobuf_end(out, mark);
	}
}

static void put_type(struct otlp_encoder *encoder, unsigned field, struct pprof_type type)
{
	size_t mark = protobuf_begin(encoder->out, field);
	put_string(encoder, encoder->out, VALUE_TYPE_TYPE, type.name);
	put_string(encoder, encoder->out, VALUE_TYPE_UNIT, type.unit);
	protobuf_end(encoder->out, mark);
}

static void put_profile(struct otlp_encoder *encoder, const struct profile_run *run,
			const struct sample_groups *groups)
{
	struct buffer *out = encoder->out;
	size_t mark = protobuf_begin(out, SCOPE_PROFILES_PROFILES);
	const struct measure *measure = &encoder->measure;
	put_type(encoder, PROFILE_SAMPLE_TYPE,
		 measure->is_amount ? encoder->types.weight : (struct pprof_type){ measure->unit, "count" });
	vec_for_each(group, groups)
		put_samples(encoder, group);
	protobuf_fixed64(out, PROFILE_TIME_UNIX_NANO, run->wall_ns);
	// The range must hold every timestamp, and does not include its end.
	protobuf_uint(out, PROFILE_DURATION_NANO, run->end_ns - run->start_ns + 1);
	// Pyroscope knows off-CPU time by its having no period.
	if (measure->kind != STREAM_OFF_CPU) {
		put_type(encoder, PROFILE_PERIOD_TYPE, encoder->types.period);
		protobuf_uint(out, PROFILE_PERIOD, measure->quantum);
	}
	protobuf_end(out, mark);
}

static void put_resource_attribute(struct buffer *out, struct attribute attribute)
{
	size_t mark = protobuf_begin(out, RESOURCE_ATTRIBUTES);
	protobuf_string(out, KEY_VALUE_KEY, attribute.key);
	put_value(out, attribute);
	protobuf_end(out, mark);
}

static void put_resource(struct otlp_encoder *encoder, const struct profile_process *process,
			 const struct profile_run *run)
{
	struct attribute attributes[] = {
		{ "service.name", process->name },
		{ "process.executable.name", process->name },
		{ "process.pid", .number = process->pid },
		{ "container.id", process->container },
		{ "host.name", run->host },
	};
	size_t mark = protobuf_begin(encoder->out, RESOURCE_PROFILES_RESOURCE);
	vec_for_each(label, encoder->labels) {
		struct attribute given = { label->name, label->value };
		for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
			if (label_names_match(label->name, attributes[i].key)) {
				given.key = attributes[i].key;
				attributes[i].text = "";
			}
		}
		put_resource_attribute(encoder->out, given);
	}
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		if (!attributes[i].text || *attributes[i].text)
			put_resource_attribute(encoder->out, attributes[i]);
	}
	protobuf_end(encoder->out, mark);
}

static void put_process(struct otlp_encoder *encoder, const struct profile_process *process,
			const struct sample_groups *groups)
{
	const struct profile_run *run = &encoder->profile->runs.items[process->run];
	struct buffer *out = encoder->out;
	size_t mark = protobuf_begin(out, DATA_RESOURCE_PROFILES);
	put_resource(encoder, process, run);

	size_t scope_profiles = protobuf_begin(out, RESOURCE_PROFILES_SCOPE_PROFILES);
	size_t scope = protobuf_begin(out, SCOPE_PROFILES_SCOPE);
	protobuf_string(out, SCOPE_NAME, "jitsight");
	protobuf_string(out, SCOPE_VERSION, JITSIGHT_VERSION);
	protobuf_end(out, scope);
	put_profile(encoder, run, groups);
	protobuf_end(out, scope_profiles);
	protobuf_end(out, mark);
}

static const struct profile_process *process_of(const struct profile *profile,
						const struct sample_group *group)
{
	return &profile->processes.items[profile->threads.items[group->items[0]->thread].process];
}

void otlp_encode(const struct profile *profile, const struct labels *labels, struct buffer *out)
{
	AUTO_FREE uint32_t *location_entries = xcalloc(profile->locations.count, sizeof(uint32_t));
	struct otlp_encoder encoder = { .profile = profile,
					.labels = labels,
					.measure = measure_of(profile),
					.location_entries = location_entries,
					.out = out };
	encoder.types = pprof_types_of(&encoder.measure);
	// Each table begins with an empty entry, so that index 0 can mean none.
	for (enum otlp_table table = MAPPINGS; table < TABLE_END; table++)
		intern_string(&encoder.tables[table], "");

	AUTO_SAMPLE_GROUPS groups = sample_groups_of(profile, GROUP_BY_STACK);
	for (size_t first = 0, end = 0; first < groups.count; first = end) {
		const struct profile_process *process = process_of(profile, &groups.items[first]);
		while (end < groups.count && process_of(profile, &groups.items[end]) == process)
			end++;
		put_process(&encoder, process, &(struct sample_groups){ &groups.items[first], end - first });
	}

	size_t mark = protobuf_begin(out, DATA_DICTIONARY);
	for (enum otlp_table table = MAPPINGS; table < TABLE_END; table++) {
		vec_for_each(entry, &encoder.tables[table].keys)
			protobuf_bytes(out, table, entry->bytes, entry->size);
		intern_table_deinit(&encoder.tables[table]);
	}
	protobuf_end(out, mark);
}

static struct error *write_otlp(const struct profile *profile, const struct export_options *options,
				FILE *out)
{
	(void)options;
	AUTO_BUFFER message = { 0 };
	otlp_encode(profile, &(struct labels){ 0 }, &message);
	fwrite(message.items, 1, message.count, out);
	return NULL;
}

const struct exporter otlp_exporter = {
	.name = "otlp",
	.suffix = ".otlp",
	.binary = true,
	.write = write_otlp,
};
