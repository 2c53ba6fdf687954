/* Collapsed stacks: a line for each, with the frames from the root joined by semicolons, then a count. */
#include <inttypes.h>

#include "base/buffer.h"
#include "export/exporter.h"
#include "profile/measure.h"
#include "profile/path.h"

struct collapsed_line {
	const char *frames;
	uint64_t value;
};

/* The format has no escapes, so a semicolon in a name becomes a colon. */
static void put_name(struct buffer *text, const char *name)
{
	size_t start = text->count;
	buffer_puts(text, *name ? name : "?");
	for (size_t i = start; i < text->count; i++) {
		if (text->items[i] == ';')
			text->items[i] = ':';
	}
}

static void put_frames(struct buffer *text, const struct profile *profile, const struct call_path *path)
{
	vec_for_each(step, path) {
		const struct profile_function *function = &profile->functions.items[step->function];
		if (step != path->items)
			buffer_u8(text, ';');
		// Scripts match Java methods by their plain names.
		bool is_plain =
			!function->shares_line && !function->is_one_line && !function->is_named_in_full;
		put_name(text, is_plain ? function->name : function->export_name);
		if (function->kind == NAME_KERNEL)
			buffer_puts(text, "_[k]");
	}
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct collapsed_line *)a)->frames, ((const struct collapsed_line *)b)->frames);
}

static struct error *write_collapsed(const struct profile *profile, const struct export_options *options,
				     FILE *out)
{
	struct measure measure = measure_of(profile);
	CLEANUP(map_deinit) struct map values = { 0 };
	samples_for_each(sample, &profile->samples) {
		uint64_t key = map_pair(owner_of(sample, options->owners), sample->stack);
		map_insert(&values, key)->value += measure_value(&measure, sample);
	}

	// Stacks that differ only in addresses or tiers make one line.
	CLEANUP(intern_table_deinit) struct intern_table texts = { 0 };
	CLEANUP(intern_table_deinit) struct intern_table owner_names = { 0 };
	AUTO_VEC(struct collapsed_line) lines = { 0 };
	AUTO_BUFFER text = { 0 };
	AUTO_PATH path = { 0 };
	map_for_each(entry, &values) {
		text.count = 0;
		struct owner_frames owners = owner_frames_of(profile, (uint32_t)(map_key(entry) >> 32),
							     options->owners, &owner_names);
		for (size_t i = 0; i < owners.count; i++) {
			put_name(&text, owners.items[i]);
			buffer_u8(&text, ';');
		}
		call_path_of_stack(profile, (uint32_t)map_key(entry), &path);
		put_frames(&text, profile, &path);

		uint32_t id = intern_string(&texts, buffer_text(&text));
		if (id >= lines.count)
			vec_push(&lines, (struct collapsed_line){ intern_get(&texts, id) });
		lines.items[id].value += entry->value;
	}

	vec_sort(&lines, compare_lines);
	vec_for_each(line, &lines)
		fprintf(out, "%s %" PRIu64 "\n", line->frames, line->value);
	return NULL;
}

const struct exporter collapsed_exporter = {
	.name = "collapsed",
	.suffix = ".collapsed",
	.write = write_collapsed,
};
