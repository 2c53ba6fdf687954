#include "profile/profile.h"

#include "base/hash.h"
#include "base/text.h"
#include "code/inlining.h"
#include "profile/origin.h"

/* With only_sums, how many stacks are remembered so that equal ones can share an entry. */
enum { MAX_SHARED_STACKS = 700000 };

struct profile *profile_create(void)
{
	struct profile *profile = NEW(struct profile);
	vec_extend_to(&profile->label_sets, 1);
	vec_extend_to(&profile->label_set_waits, 1);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	vec_for_each(code, &profile->codes) {
		code_drop(code->code);
		call_targets_deinit(&code->calls);
	}
	vec_for_each(labels, &profile->label_sets)
		vec_free(labels);
	samples_deinit(&profile->samples);
	packed_deinit(&profile->whole_stacks);
	vec_free(&profile->markers);
	vec_free(&profile->label_sets);
	vec_free(&profile->label_set_waits);
	packed_tree_deinit(&profile->stacks);
	vec_free(&profile->locations);
	vec_free(&profile->frames);
	vec_free(&profile->functions);
	vec_free(&profile->codes);
	vec_free(&profile->tiers);
	vec_free(&profile->threads);
	vec_free(&profile->processes);
	vec_free(&profile->streams);
	vec_free(&profile->runs);
	vec_free(&profile->notes);
	vec_free(&profile->counters);
	vec_free(&profile->lost_by_stream);
	intern_table_deinit(&profile->strings);
	intern_table_deinit(&profile->function_ids);
	intern_table_deinit(&profile->location_ids);
	intern_table_deinit(&profile->tier_ids);
	intern_table_deinit(&profile->label_set_ids);
	map_deinit(&profile->stack_ids);
	map_deinit(&profile->empty_code_ids);
	map_deinit(&profile->source_lines);
	free(profile);
}

const char *profile_string(struct profile *profile, const char *untrusted)
{
	AUTO_FREE char *printable = text_printable(untrusted);
	return intern_copy(&profile->strings, printable);
}

/* The kind of code decides first, so that a target cannot name a function "[broken]" and be believed. */
static enum name_kind classify(const char *name, enum code_kind kind)
{
	static const struct {
		enum code_kind kind;
		const char *prefix;
		enum name_kind means;
	} rules[] = {
		{ CODE_KERNEL, "", NAME_KERNEL },
		{ CODE_UNNAMED, "", NAME_UNNAMED },
		{ CODE_NATIVE, "[", NAME_NO_SYMBOL },
		{ CODE_BASELINE, INLINED_MARK, NAME_INLINED },
		{ CODE_OPTIMIZED, INLINED_MARK, NAME_INLINED },
		{ CODE_INTERPRETED, "[interpreted]", NAME_UNNAMED },
		{ CODE_UNKNOWN, "[ambiguous", NAME_AMBIGUOUS },
		{ CODE_UNKNOWN, "[truncated]", NAME_TRUNCATED },
		{ CODE_UNKNOWN, "[broken]", NAME_BROKEN },
		{ CODE_UNKNOWN, "[partial]", NAME_PARTIAL },
		{ CODE_UNKNOWN, "[class ", NAME_OBJECT },
		{ CODE_UNKNOWN, "[lock ", NAME_OBJECT },
		{ CODE_UNKNOWN, "[", NAME_UNKNOWN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (rules[i].kind == kind && text_after(name, rules[i].prefix))
			return rules[i].means;
	}
	return NAME_FUNCTION;
}

struct profile_function profile_function_named(struct profile *profile, const char *name, enum name_kind kind)
{
	const char *none = intern_copy(&profile->strings, "");
	name = profile_string(profile, name);
	return (struct profile_function){
		name, none, none, none, .kind = kind, .label = name, .export_name = name, .short_path = none
	};
}

uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function)
{
	bool added;
	uint32_t id = intern(&profile->function_ids, function,
			     offsetof(struct profile_function, has_overloads), &added);
	if (added)
		vec_push(&profile->functions, *function);
	return id;
}

uint32_t profile_add_function(struct profile *profile, const struct function *function, enum code_kind kind)
{
	struct profile_function entry =
		profile_function_named(profile, function->name, classify(function->name, kind));
	entry.file = profile_string(profile, function->file);
	entry.module = profile_string(profile, function->module);
	entry.signature = profile_string(profile, function->signature ?: "");
	entry.line = function->line;
	entry.column = function->column;
	entry.short_path = path_base(*entry.file ? entry.file : entry.module);
	entry.origin = origin_of(&entry, kind);
	return profile_intern_function(profile, &entry);
}

uint32_t profile_add_tier(struct profile *profile, struct tier tier)
{
	tier = tier_make(tier.kind, tier.name);
	for (char *c = tier.name; *c; c++) {
		if ((uint8_t)*c < ' ' || (uint8_t)*c > '~')
			*c = '?';
	}
	bool added;
	uint32_t id = intern(&profile->tier_ids, &tier, sizeof(tier), &added);
	if (added)
		vec_push(&profile->tiers, tier);
	return id;
}

uint32_t profile_add_location(struct profile *profile, const struct profile_location *location,
			      const struct profile_frame *frames)
{
	// Code and offset determine the frames only until some are left out.
	uint64_t key[] = { map_pair(location->code, location->offset),
			   map_pair(location->tier, location->returns),
			   hash_bytes(frames, location->frame_count * sizeof(*frames), 0) };
	bool added;
	uint32_t id = intern(&profile->location_ids, key, sizeof(key), &added);
	if (added) {
		vec_push(&profile->locations, *location);
		vec_last(&profile->locations)->first_frame = (uint32_t)profile->frames.count;
		for (uint32_t i = 0; i < location->frame_count; i++)
			vec_push(&profile->frames, frames[i]);
	}
	return id;
}

uint32_t profile_add_plain_location(struct profile *profile, uint32_t tier, struct profile_frame frame)
{
	struct profile_location location = { .frame_count = 1, .tier = tier, .code = PROFILE_NONE };
	return profile_add_location(profile, &location, &frame);
}

uint32_t profile_append_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	uint32_t stack = (uint32_t)profile->stacks.count;
	packed_tree_push(&profile->stacks, caller == PROFILE_NONE ? 0 : stack - caller, location);
	return stack;
}

uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	// Most stacks directly follow their caller, and those need no entry in the map.
	uint32_t next = caller + 1;
	if (next == profile->stacks.count)
		return profile_append_stack(profile, caller, location);
	if (profile_stack_is(profile, next, caller, location))
		return next;

	if (profile->only_sums && profile->stack_ids.count == MAX_SHARED_STACKS)
		map_clear(&profile->stack_ids);
	struct map_entry *entry = map_insert(&profile->stack_ids, map_pair(caller, location));
	if (!entry->value)
		entry->value = 1 + profile_append_stack(profile, caller, location);
	return (uint32_t)entry->value - 1;
}

uint32_t profile_add_labels(struct profile *profile, const struct label *labels, size_t count)
{
	AUTO_FREE struct labels set = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct label label = { profile_string(profile, labels[i].name),
				       profile_string(profile, labels[i].value) };
		size_t at = vec_partition_point(&set, other, strcmp(other->name, label.name) < 0);
		*vec_splice(&set, at, at < set.count && set.items[at].name == label.name, 1) = label;
	}
	if (!count)
		return 0;
	bool added;
	uint32_t id = 1 + intern(&profile->label_set_ids, set.items, set.count * sizeof(*set.items), &added);
	if (added) {
		vec_push(&profile->label_sets, (struct labels){ TAKE(set.items), set.count, set.capacity });
		const char *state = labels_find(vec_last(&profile->label_sets), LABEL_WAITING.name);
		vec_push(&profile->label_set_waits, state && strcmp(state, LABEL_WAITING.value) == 0);
	}
	return id;
}
