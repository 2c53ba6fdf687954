/*
 * A recording with every frame named: all that views and exporters see.
 *
 * Tables refer to each other by index. A sample has a stack; a stack is a location and the stack of its
 * caller; a location is one machine frame, which holds several frames where functions were inlined.
 * Every string here has been through text_printable, and lives as long as the profile.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/label.h"
#include "base/packed_tree.h"
#include "code/code.h"
#include "code/evidence.h"
#include "profile/samples.h"
#include "source/stream.h"

#define PROFILE_NONE UINT32_MAX

/* A sample without this label is of a thread that was running. */
#define LABEL_WAITING ((struct label){ "state", "waiting" })

/* What a function's name stands for. */
enum name_kind {
	NAME_FUNCTION, // Stubs too.
	NAME_KERNEL, // The name does not include the "_[k]" that collapsed output adds.
	NAME_NO_SYMBOL, // [libfoo.so+0x1a2b]
	NAME_UNNAMED, // [jit 3fa94c21], [unnamed], [interpreted]
	NAME_AMBIGUOUS,
	NAME_UNKNOWN,
	NAME_TRUNCATED,
	NAME_BROKEN,
	NAME_PARTIAL,
	NAME_INLINED, // In its caller, or in what was inlined into that.
	NAME_OBJECT, // [class byte[]], [lock GIL]: no code, but what its caller allocated or waited for.
	NAME_LEFT_OUT, // [collector], [other]: all the frames of a stack, where frame_filter.h has left none.
};

/** Whether it marks a place where frames are missing. */
static inline bool name_is_gap(enum name_kind kind)
{
	return kind == NAME_TRUNCATED || kind == NAME_BROKEN || kind == NAME_PARTIAL;
}

/* Whose a function is; see origin.h. The later ones matter more to the user. */
enum origin {
	ORIGIN_NATIVE, // No function of a language: also the kernel, stubs and marks.
	ORIGIN_STANDARD, // It came with the runtime.
	ORIGIN_DEPENDENCY,
	ORIGIN_APPLICATION,
};

/* What a sample's time went to; see activity.h. */
enum activity {
	ACTIVITY_APPLICATION,
	ACTIVITY_COLLECTOR,
	ACTIVITY_COMPILER,
	ACTIVITY_RUNTIME,
	ACTIVITY_KERNEL,
	ACTIVITY_COUNT,
};

/* One for all compilations, processes and merged recordings. Two may share a name. */
struct profile_function {
	const char *name, *file, *module; // The last two may be "".
	const char *signature; // As in struct function.
	uint32_t line, column;
	enum name_kind kind;
	uint32_t frame_line; // The line that it stands for, if it is_one_line.
	bool is_one_line; // `--lines` has split a function, and this is a part of it.

	// What is above identifies it. For the rest, see namesakes.h.
	bool has_overloads; // Another has its name, and another signature.
	bool shares_line; // Another differs from it only by its column.
	bool is_named_in_full;
	enum origin origin;
	const char *label; // For people: the name, and if it has namesakes, what tells it from them.
	const char *export_name; // For other tools, which have its file and line: it tells only the rest.
	const char *short_path; // Enough of its file, or else of its module, to tell that from the others.
};

/** Whether it is written in the runtime's language, or is generated code whose name is not known for sure. */
static inline bool function_is_managed(const struct profile_function *function)
{
	return function->origin != ORIGIN_NATIVE || function->kind == NAME_UNNAMED ||
	       function->kind == NAME_AMBIGUOUS;
}

struct profile_frame {
	uint32_t function;
	uint32_t line; // 0 if unknown.
};

/* A compilation that some sample was in or under. */
struct profile_code {
	struct code *code; // Its bytes, sites and spans. Strings in there are printable too.
	struct call_targets calls; // By address.
	uint32_t function, tier;
	uint32_t process; // PROFILE_NONE for code in a file or the kernel.
	uint16_t machine; // ELF machine number.
	uint64_t appeared_ns; // On the profile's clock: when it was compiled, if known, else first sampled.
};

struct profile_location {
	uint32_t first_frame,
		frame_count; // In profile.frames, outermost first; those after the first are inlined.
	uint32_t tier;
	uint32_t code; // PROFILE_NONE for interpreted frames and marks.
	uint32_t offset; // In the code.
	bool returns; // The offset is a return address: the instruction meant is the one before it.
};

struct profile_stack {
	uint32_t caller; // An earlier stack, or PROFILE_NONE at the root.
	uint32_t location;
};

/* Something that happened, such as a collection. Markers have no weight, and are never added to samples. */
struct profile_marker {
	const char *kind;
	uint64_t time_ns, duration_ns; // On the profile's clock.
	uint32_t process, labels;
	uint32_t thread, stack; // Each may be PROFILE_NONE.
};

/* One recording; a merged or rotated file has several. */
struct profile_run {
	const char *command, *host, *kernel, *recorder_version;
	uint16_t machine;
	uint64_t wall_ns; // When it began, since the epoch.
	uint64_t start_ns, end_ns; // On the profile's clock, where runs follow one another.
	bool complete; // The recorder ended it properly.
	bool damaged;
};

/* An exec begins a new one. */
struct profile_process {
	pid_t pid;
	uint32_t run;
	const char *name, *container; // The second is "" outside of one.
};

struct profile_thread {
	pid_t tid;
	uint32_t process;
	const char *name;
};

struct profile_note {
	bool warning;
	const char *text;
};

struct profile_counter {
	const char *name;
	uint64_t value;
};

struct source_mapper;

struct profile {
	bool guess_inlining; // Set before reading, it keeps the spans that code/inlining.h would replace.

	// Set before reading, for views that only add up by function, line and tier. It saves most of the
	// memory: locations have no offset, one empty code stands for a function's like compilations, and
	// equal stacks may have several entries.
	bool only_sums;

	struct profile_samples samples; // By time.
	VEC(struct profile_marker) markers; // Likewise.
	struct packed_table whole_stacks; // Of each sample, if frame_filter.h has given it another.
	VEC(struct labels) label_sets; // Each is sorted by name, and has a name only once.
	VEC(bool) label_set_waits; // Whether each has LABEL_WAITING.
	struct packed_tree stacks; // See profile_stack_at.
	VEC(struct profile_location) locations;
	VEC(struct profile_frame) frames;
	VEC(struct profile_function) functions;
	VEC(struct profile_code) codes;
	VEC(struct tier) tiers;
	VEC(struct profile_thread) threads;
	VEC(struct profile_process) processes;
	VEC(struct stream) streams;
	VEC(struct profile_run) runs;
	VEC(struct profile_note) notes;
	VEC(struct profile_counter) counters;
	uint64_t duration_ns;
	uint64_t cut_start_ns, cut_end_ns; // How much of that a filter has removed, at each end.
	struct stream chosen; // The one event that is left, even with no samples; all zeroes before that.
	bool is_filtered; // A filter has removed samples.
	bool hides_collector; // Its time, if any, counts as the application's: see activity.h.
	bool has_chosen_frames; // The user has said which to show, if only by asking for all.
	const char *filter_text; // The options that chose its samples and frames, or NULL.
	uint64_t lost; // Samples that were taken but did not reach the recording.
	VEC(uint64_t) lost_by_stream; // An estimate. It may end before the streams do.

	struct intern_table strings, function_ids, location_ids, tier_ids, label_set_ids;
	struct map stack_ids, empty_code_ids;
	struct map source_lines; // The text that source maps carried: see source.h.
	struct source_mapper *mapper; // Borrowed. If it is set before reading, its source maps are applied.
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_SCOPED(profile);

/** Adds all the recordings that @p fd holds; it need not be seekable. @p name is for messages. */
struct error *profile_read(struct profile *profile, int fd, const char *name);

/* Building blocks for readers and tests. Each gives the index of an equal entry if there is one. */
const char *profile_string(struct profile *profile, const char *untrusted);
uint32_t profile_add_function(struct profile *profile, const struct function *function, enum code_kind kind);
uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_add_tier(struct profile *profile, struct tier tier);
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t location);
uint32_t profile_add_labels(struct profile *profile, const struct label *labels, size_t count);

/** Does not look for an equal one. */
uint32_t profile_append_stack(struct profile *profile, uint32_t caller, uint32_t location);

/** One that has nothing but a name, to be interned. */
struct profile_function profile_function_named(struct profile *profile, const char *name,
					       enum name_kind kind);

/** Takes all but first_frame from @p location. */
uint32_t profile_add_location(struct profile *profile, const struct profile_location *location,
			      const struct profile_frame *frames);

/** One of a single frame, with no code. */
uint32_t profile_add_plain_location(struct profile *profile, uint32_t tier, struct profile_frame frame);

/** The value of a sample's label, or "". */
static inline const char *profile_sample_label(const struct profile *profile,
					       const struct profile_sample *sample, const char *name)
{
	return labels_find(&profile->label_sets.items[sample->labels], name) ?: "";
}

static inline bool profile_sample_waits(const struct profile *profile, const struct profile_sample *sample)
{
	return profile->label_set_waits.items[sample->labels];
}

/** The stack that a sample has with all of its frames. */
static inline uint32_t profile_whole_stack(const struct profile *profile, size_t sample)
{
	return profile->whole_stacks.count ? packed_get(&profile->whole_stacks, sample, 0)
					   : packed_get(&profile->samples.rows, sample, COLUMN_STACK);
}

static ALWAYS_INLINE struct profile_stack profile_stack_at(const struct profile *profile, uint32_t stack)
{
	uint32_t back = packed_tree_distance(&profile->stacks, stack);
	return (struct profile_stack){ back ? stack - back : PROFILE_NONE,
				       packed_tree_value(&profile->stacks, stack) };
}

static inline bool profile_stack_is(const struct profile *profile, uint32_t stack, uint32_t caller,
				    uint32_t location)
{
	struct profile_stack known = profile_stack_at(profile, stack);
	return known.caller == caller && known.location == location;
}

static inline const struct profile_location *profile_stack_location(const struct profile *profile,
								    uint32_t stack)
{
	return &profile->locations.items[profile_stack_at(profile, stack).location];
}

static inline const struct profile_frame *profile_location_frames(const struct profile *profile,
								  const struct profile_location *location)
{
	return &profile->frames.items[location->first_frame];
}
