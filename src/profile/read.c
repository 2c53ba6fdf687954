/* Adds recordings to a profile. */
#include <malloc.h>

#include "base/clock.h"
#include "profile/activity.h"
#include "profile/idle.h"
#include "profile/namesakes.h"
#include "profile/origin.h"
#include "profile/read_scripts.h"
#include "profile/resolver.h"
#include "profile/source.h"
#include "recording/last_use.h"
#include "recording/repeats.h"
#include "runtime/runtime.h"

/* Each map leads from a stored number to an index in the profile, plus one. */
struct run_numbers {
	struct profile *profile;
	uint32_t run;
	struct map streams, processes, threads, label_sets;
};

/* Each of these adds a blank entry if there is none, since damage may have cost its description. */

static uint32_t stream_index(struct run_numbers *numbers, uint32_t number)
{
	struct map_entry *entry = map_insert(&numbers->streams, number);
	if (!entry->value) {
		vec_push(&numbers->profile->streams, (struct stream){ STREAM_COUNT, "unknown", "" });
		entry->value = numbers->profile->streams.count;
	}
	return (uint32_t)entry->value - 1;
}

static uint32_t process_index(struct run_numbers *numbers, uint32_t number)
{
	struct map_entry *entry = map_insert(&numbers->processes, number);
	if (!entry->value) {
		vec_push(&numbers->profile->processes, (struct profile_process){ 0, numbers->run, "", "" });
		entry->value = numbers->profile->processes.count;
	}
	return (uint32_t)entry->value - 1;
}

static uint32_t thread_index(struct run_numbers *numbers, uint32_t number, uint32_t process)
{
	struct map_entry *entry = map_insert(&numbers->threads, number);
	if (!entry->value) {
		vec_push(&numbers->profile->threads,
			 (struct profile_thread){ 0, process_index(numbers, process), "" });
		entry->value = numbers->profile->threads.count;
	}
	return (uint32_t)entry->value - 1;
}

/* The state is stored as a flag, which the first release reads too. */
static uint32_t labels_index(struct run_numbers *numbers, const struct recording *recording, uint32_t number,
			     bool waiting)
{
	if (!number && !waiting)
		return 0;
	struct map_entry *entry = map_insert(&numbers->label_sets, map_pair(number, waiting));
	if (!entry->value) {
		AUTO_FREE struct labels labels = { 0 };
		vec_for_each(label, &recording->label_sets.items[number])
			vec_push(&labels, *label);
		if (waiting)
			vec_push(&labels, LABEL_WAITING);
		entry->value = 1 + profile_add_labels(numbers->profile, labels.items, labels.count);
	}
	return (uint32_t)entry->value - 1;
}

/* Runs with the same event share a stream, so that their samples add up. */
static void add_stream(struct run_numbers *numbers, const struct stored_stream *stored)
{
	struct profile *profile = numbers->profile;
	struct stream stream = { stored->stream.kind, profile_string(profile, stored->stream.event),
				 profile_string(profile, stored->stream.sampler),
				 stored->stream.frequency_hz };
	size_t at = 0;
	for (const struct stream *known = profile->streams.items;
	     at < MIN(profile->streams.count, UINT16_MAX); at++) {
		if (known[at].event == stream.event && known[at].kind == stream.kind &&
		    known[at].sampler == stream.sampler && known[at].frequency_hz == stream.frequency_hz)
			break;
	}
	if (at == profile->streams.count)
		vec_push(&profile->streams, stream);
	profile->streams.items[at].limits |= stored->stream.limits;
	map_insert(&numbers->streams, stored->number)->value = at + 1;
}

static void add_tasks(struct run_numbers *numbers, const struct recording *recording)
{
	struct profile *profile = numbers->profile;
	vec_for_each(stored, &recording->processes) {
		uint32_t index = process_index(numbers, stored->number);
		profile->processes.items[index] =
			(struct profile_process){ stored->id, numbers->run,
						  profile_string(profile, stored->name),
						  profile_string(profile, stored->container) };
	}
	vec_for_each(stored, &recording->threads) {
		uint32_t index = thread_index(numbers, stored->number, stored->process);
		profile->threads.items[index].tid = stored->id;
		profile->threads.items[index].name = profile_string(profile, stored->name);
	}
}

static void add_note(struct profile *profile, bool warning, const char *text)
{
	size_t known = profile->strings.keys.count;
	text = profile_string(profile, text);
	if (profile->strings.keys.count > known)
		vec_push(&profile->notes, (struct profile_note){ warning, text });
}

static void add_count(struct profile *profile, const char *name, uint64_t amount)
{
	enum { MAX_COUNTERS = 256 };

	name = profile_string(profile, name);
	vec_for_each(counter, &profile->counters) {
		if (counter->name == name) {
			counter->value += amount;
			return;
		}
	}
	if (profile->counters.count < MAX_COUNTERS)
		vec_push(&profile->counters, (struct profile_counter){ name, amount });
}

static void add_remarks(struct profile *profile, const struct recording *recording)
{
	vec_for_each(note, &recording->notes)
		add_note(profile, note->value != NOTE_INFO, note->text);
	vec_for_each(counter, &recording->counters) {
		if (strcmp(counter->text, COUNTER_LOST) == 0)
			profile->lost += counter->value;
		else
			add_count(profile, counter->text, counter->value);
	}
	if (recording->damage_count) {
		add_count(profile, "damaged_chunks", recording->damage_count);
		add_note(profile, true,
			 "the file is damaged, and what depended on the damaged part is missing or "
			 "[unknown]; copy it again");
	}
	if (!recording->end_ns)
		add_note(profile, true,
			 "the recording lacks its end, because it is still being written, its recorder "
			 "failed or was killed, or a copy was cut short");
}

static int markers_by_time(const void *a, const void *b)
{
	const struct stored_marker *x = a, *y = b;
	return COMPARE(x->time_ns, y->time_ns) ?: COMPARE(x->thread, y->thread);
}

static struct profile_run describe_run(struct profile *profile, struct recording *recording)
{
	struct run_info *info = &recording->run;
	uint64_t end_ns = recording->end_ns;
	if (recording->samples.count) {
		// Samples that were under way at a rotation are a little older than their recording.
		uint64_t first_ns = stored_sample_at(&recording->samples, 0).time_ns;
		info->wall_ns = time_before(info->wall_ns, time_before(info->start_ns, first_ns));
		if (!info->start_ns || info->start_ns > first_ns)
			info->start_ns = first_ns;
		end_ns = MAX(end_ns,
			     stored_sample_at(&recording->samples, recording->samples.count - 1).time_ns);
	}
	return (struct profile_run){
		.command = profile_string(profile, info->command),
		.host = profile_string(profile, info->host),
		.kernel = profile_string(profile, info->kernel),
		.recorder_version = profile_string(profile, info->recorder_version),
		.machine = info->machine,
		.wall_ns = info->wall_ns,
		.start_ns = profile->duration_ns,
		.end_ns = profile->duration_ns + time_before(end_ns, info->start_ns),
		.complete = recording->end_ns != 0,
		.damaged = recording->damage_count != 0,
	};
}

static void add_samples(struct run_numbers *numbers, struct recording *recording, struct resolver *resolver)
{
	const struct profile_run *run = vec_last(&numbers->profile->runs);
	AUTO_FREE struct last_uses last_uses = last_uses_of(recording);
	struct stored_sample last = { 0 };
	struct profile_sample sample = { 0 };
	for (size_t i = 0; i < recording->samples.count; i++) {
		struct stored_sample stored = stored_sample_at(&recording->samples, i);
		sample.time_ns = run->start_ns + (stored.time_ns - recording->run.start_ns);
		sample.weight = stored.weight;
		// These mostly stay the same from one to the next.
		if (!i || stored.thread != last.thread)
			sample.thread = thread_index(numbers, stored.thread, 0);
		if (!i || stored.stream != last.stream)
			sample.stream = (uint16_t)stream_index(numbers, stored.stream);
		if (stored.labels != last.labels || stored.flags != last.flags)
			sample.labels = labels_index(numbers, recording, stored.labels,
						     stored.flags & SAMPLE_WAITING);
		last = stored;
		resolver_name_sample(resolver, &stored, &sample);
		samples_push(&numbers->profile->samples, sample);
		recording_forget_sample(recording, i, &last_uses);
	}
}

/* One that began before the recording did keeps its end. */
static void add_markers(struct run_numbers *numbers, struct recording *recording, struct resolver *resolver)
{
	const struct profile_run *run = vec_last(&numbers->profile->runs);
	if (recording->markers.count)
		resolver_rewind(resolver);
	vec_sort(&recording->markers, markers_by_time);
	vec_for_each(stored, &recording->markers) {
		uint64_t start_ns = MAX(stored->time_ns, recording->run.start_ns);
		struct profile_marker marker = {
			.kind = profile_string(numbers->profile,
					       recording->strings.items[stored->kind] ?: "unknown"),
			.time_ns = run->start_ns +
				   MIN(start_ns - recording->run.start_ns, run->end_ns - run->start_ns),
			.duration_ns = time_before(stored->duration_ns, start_ns - stored->time_ns),
			.process = process_index(numbers, stored->process),
			.labels = labels_index(numbers, recording, stored->labels, false),
			.thread = stored->thread ? thread_index(numbers, stored->thread, stored->process)
						 : PROFILE_NONE,
			.stack = resolver_name_stack(resolver, stored->stack, stored->time_ns),
		};
		vec_push(&numbers->profile->markers, marker);
	}
}

/*
 * Events share the kernel's rings, which do not say whose samples they dropped. A full ring drops whatever
 * comes, so each stream is taken to have lost in proportion to what it has. Locks are found by polling.
 */
static void share_out_lost(struct run_numbers *numbers, const struct recording *recording, uint64_t lost)
{
	struct profile *profile = numbers->profile;
	if (!lost || !recording->streams.count)
		return;
	CLEANUP(map_deinit) struct map counts = { 0 };
	uint64_t all = 0;
	for (size_t first = 0, end = 0; first < recording->samples.count; first = end) {
		uint16_t number = stored_sample_at(&recording->samples, first).stream;
		while (end < recording->samples.count &&
		       stored_sample_at(&recording->samples, end).stream == number)
			end++;
		uint32_t stream = stream_index(numbers, number);
		if (profile->streams.items[stream].kind != STREAM_LOCK) {
			map_insert(&counts, stream)->value += end - first;
			all += end - first;
		}
	}

	vec_extend_to(&profile->lost_by_stream, profile->streams.count);
	uint64_t left = lost;
	map_for_each(entry, &counts) {
		uint64_t part = (uint64_t)((unsigned __int128)lost * entry->value / MAX(all, 1));
		profile->lost_by_stream.items[map_key(entry)] += part;
		left -= part;
	}
	profile->lost_by_stream.items[stream_index(numbers, recording->streams.items[0].number)] += left;
}

static void add_recording(void *context, struct recording *recording)
{
	struct profile *profile = context;
	struct run_numbers numbers = { profile, (uint32_t)profile->runs.count };

	recording_join_repeats(recording);
	struct profile_run run = describe_run(profile, recording);
	vec_push(&profile->runs, run);
	profile->duration_ns = run.end_ns;
	vec_for_each(stream, &recording->streams)
		add_stream(&numbers, stream);
	add_tasks(&numbers, recording);
	recording_map_scripts(recording, profile->mapper);
	uint64_t lost_before = profile->lost;
	add_remarks(profile, recording);
	share_out_lost(&numbers, recording, profile->lost - lost_before);
	vec_for_each(stored, &recording->source_lines)
		profile_add_source_line(profile, stored->file, stored->line, stored->text);

	SCOPED(resolver) resolver = resolver_create(profile, recording, &numbers.processes, &run);
	add_samples(&numbers, recording, resolver);
	add_markers(&numbers, recording, resolver);
	map_deinit(&numbers.label_sets);
	map_deinit(&numbers.streams);
	map_deinit(&numbers.processes);
	map_deinit(&numbers.threads);
}

struct error *profile_read(struct profile *profile, int fd, const char *name)
{
	struct error *err = recording_read_all(fd, name, profile->only_sums, add_recording, profile);
	malloc_trim(0); // What the recordings took lies between the profile's blocks.
	namesakes_label(profile);
	origins_find_launchers(profile);
	activities_assign(profile);
	samples_mark_idle(profile);
	return err;
}
