#include "profile/markers.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "profile/measure.h"
#include "profile/path.h"

bool marker_is_lasting(const struct profile_marker *marker)
{
	return marker_is(marker, MARKER_NOT_INLINED) || marker_is(marker, MARKER_NOT_COMPILED) ||
	       marker_is(marker, MARKER_MEGAMORPHIC) || marker_is(marker, MARKER_CODE_CACHE);
}

const char *marker_label(const struct profile *profile, const struct profile_marker *marker, const char *name)
{
	return labels_find(&profile->label_sets.items[marker->labels], name) ?: "";
}

uint64_t marker_number(const struct profile *profile, const struct profile_marker *marker, const char *name)
{
	uint64_t number;
	return text_to_u64(marker_label(profile, marker, name), &number) ? number : 0;
}

uint64_t marker_count(const struct profile *profile, const struct profile_marker *marker)
{
	uint64_t count = marker_number(profile, marker, LABEL_COUNT);
	return MIN(MAX(count, 1), UINT32_MAX);
}

struct profile_frame marker_frame(const struct profile *profile, const struct profile_marker *marker)
{
	return stack_frame_at(profile, marker->stack, 0);
}

struct profile_frame marker_caller(const struct profile *profile, const struct profile_marker *marker)
{
	return stack_frame_at(profile, marker->stack, 1);
}

struct profile_frame marker_site(const struct profile *profile, const struct profile_marker *marker)
{
	return (marker_is(marker, MARKER_NOT_INLINED) ? marker_caller : marker_frame)(profile, marker);
}

static int largest_first(const void *left, const void *right)
{
	const struct marker_sum *a = left, *b = right;
	return COMPARE(b->duration_ns, a->duration_ns) ?:
		       COMPARE(b->count, a->count)     ?:
							 COMPARE(a->first, b->first);
}

/* The labels that tell causes apart. */
static const char *const cause_labels[] = { LABEL_REASON, LABEL_PROPERTY, LABEL_COLLECTOR, LABEL_COMPILER,
					    LABEL_HEAP };

static struct marker_sums add_up(const struct profile *profile, bool by_cause)
{
	CLEANUP(intern_table_deinit) struct intern_table ids = { 0 };
	struct marker_sums sums = { 0 };
	vec_for_each(marker, &profile->markers) {
		// The profile's strings are interned, so their addresses identify them.
		struct {
			const char *kind, *labels[ARRAY_SIZE(cause_labels)];
			struct profile_frame frame, site;
		} key = { marker->kind };
		if (by_cause) {
			const struct labels *labels = &profile->label_sets.items[marker->labels];
			for (size_t i = 0; i < ARRAY_SIZE(cause_labels); i++)
				key.labels[i] = labels_find(labels, cause_labels[i]);
			key.frame = marker_frame(profile, marker);
			key.site = marker_site(profile, marker);
		}
		uint32_t id = intern(&ids, &key, sizeof(key), NULL);
		if (id >= sums.count)
			vec_push(&sums, (struct marker_sum){ marker });

		struct marker_sum *sum = &sums.items[id];
		uint64_t count = marker_count(profile, marker);
		sum->count += count;
		sum->duration_ns += marker->duration_ns;
		sum->longest_ns = MAX(sum->longest_ns, marker->duration_ns / count);
	}
	vec_sort(&sums, largest_first);
	return sums;
}

struct marker_sums markers_by_kind(const struct profile *profile)
{
	return add_up(profile, false);
}

struct marker_sums markers_by_cause(const struct profile *profile)
{
	return add_up(profile, true);
}

char *markers_in_brief(const struct profile *profile)
{
	enum { MAX_KINDS = 10 };

	AUTO_MARKER_SUMS sums = markers_by_kind(profile);
	struct buffer text = { 0 };
	for (size_t i = 0; i < MIN(sums.count, MAX_KINDS); i++) {
		const struct marker_sum *sum = &sums.items[i];
		if (marker_is(sum->first, MARKER_RECOMPILE))
			continue;
		buffer_printf(&text, "%s%" PRIu64 " %s", text.count ? ", " : "", sum->count,
			      sum->first->kind);
		if (sum->duration_ns)
			buffer_printf(&text, " (%s)", amount_of_time(sum->duration_ns).text);
	}
	return buffer_text(&text);
}
