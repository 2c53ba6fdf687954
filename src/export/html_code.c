/* Compilations for the viewer, with the instructions and source lines that are near samples. */
#include "base/clock.h"
#include "base/hash.h"
#include "export/html.h"
#include "profile/listing.h"
#include "profile/source.h"

enum {
	INSTRUCTION_BUDGET = 80000, // About 4 MB. The hottest code is served first.
	SMALL_LISTING = 100, // Up to so many instructions, none is folded.
	NEAR_INSTRUCTIONS = 6,
	NEAR_LINES = 3,
};

struct code_writer {
	struct html_writer *html;
	struct json *json;
	const struct tally *tally;
	struct map labels; // By place_key, for the functions that have namesakes.
};

static void want_line(struct html_writer *html, const char *file, uint32_t line)
{
	if (*file && line)
		map_insert(&html->lines, map_pair(intern_string(&html->strings, file), line));
}

void html_want_lines_near(struct html_writer *html, struct profile_frame frame)
{
	const struct profile_function *function = &html->profile->functions.items[frame.function];
	uint32_t line = frame.line ?: function->line;
	uint32_t first = MAX(line, NEAR_LINES + 1) - NEAR_LINES;
	for (uint32_t i = 0; line && i <= 2 * NEAR_LINES; i++)
		want_line(html, function->file, first + i);
}

static void want_sampled_lines(struct html_writer *html)
{
	const struct profile *profile = html->profile;
	vec_for_each(index, &html->used.locations.indexes) {
		const struct profile_location *location = &profile->locations.items[*index];
		for (uint32_t f = 0; f < location->frame_count; f++)
			html_want_lines_near(html, profile_location_frames(profile, location)[f]);
	}
}

/* As [file, line, text]. */
static void put_sources(struct code_writer *writer, const struct export_options *options)
{
	AUTO_VEC(uint64_t) keys = { 0 };
	map_for_each(entry, &writer->html->lines)
		vec_push(&keys, map_key(entry));
	vec_sort(&keys, compare_u64);

	SCOPED(source_files) sources =
		source_files_create(options->source_folders, options->source_folder_count);
	json_begin_array(writer->json, "sources");
	vec_for_each(key, &keys) {
		uint32_t file = *key >> 32, line = (uint32_t)*key;
		const char *text = source_files_line(sources, writer->html->profile,
						     intern_get(&writer->html->strings, file), line);
		if (!text)
			continue;
		json_begin_array(writer->json, NULL);
		json_uint(writer->json, NULL, file);
		json_uint(writer->json, NULL, line);
		json_string(writer->json, NULL, text);
		json_end_array(writer->json);
	}
	json_end_array(writer->json);
}

static bool is_shown(const struct listing *listing, size_t index)
{
	size_t end = MIN(index + NEAR_INSTRUCTIONS + 1, listing->rows.count);
	for (size_t near = index - MIN(index, NEAR_INSTRUCTIONS); near < end; near++) {
		if (listing->rows.items[near].self || listing->rows.items[near].callees)
			return true;
	}
	return listing->rows.count <= SMALL_LISTING;
}

/* @p sites numbers those that the listing needs, in the order in which they come up. */
static void put_site_number(struct json *json, struct intern_table *sites, uint32_t site)
{
	json_int(json, NULL, site == NO_SITE ? -1 : (int64_t)intern(sites, &site, sizeof(site), NULL));
}

static void put_instruction(struct json *json, struct intern_table *sites, const struct listing_row *row)
{
	AUTO_FREE char *text = xasprintf("%-7s %s", row->mnemonic, row->operands);
	json_begin_array(json, NULL);
	json_uint(json, NULL, row->offset);
	json_uint(json, NULL, row->size);
	put_site_number(json, sites, row->site);
	json_uint(json, NULL, row->label);
	json_string(json, NULL, text);
	if (*row->comment)
		json_string(json, NULL, row->comment);
	json_end_array(json);
}

static uint64_t place_key(const char *name, const char *signature, const char *file, uint32_t line,
			  uint32_t column)
{
	AUTO_FREE char *text = xasprintf("%s\n%s\n%s", name, signature, file);
	return hash_bytes(text, strlen(text), map_pair(line, column));
}

static void collect_labels(struct code_writer *writer)
{
	vec_for_each(it, &writer->html->profile->functions) {
		if (it->label != it->name && !it->is_one_line)
			map_insert(&writer->labels,
				   place_key(it->name, it->signature, it->file, it->line, it->column))
				->pointer = (void *)it->label;
	}
}

/* A site has a function of the code, and no entry of the profile. */
static const char *label_at(const struct code_writer *writer, const struct code_site *site)
{
	const struct function *it = site->function;
	return map_get(&writer->labels, place_key(it->name, it->signature, it->file, it->line, it->column))
		       ?: it->name;
}

static void put_sites(struct code_writer *writer, const struct code *code, struct intern_table *sites)
{
	json_begin_array(writer->json, "sites");
	// The table grows meanwhile, as callers come up.
	for (uint32_t i = 0; i < sites->keys.count; i++) {
		const struct code_site *site = &code->sites.items[*(const uint32_t *)intern_get(sites, i)];
		want_line(writer->html, site->function->file, site->line);
		json_begin_array(writer->json, NULL);
		json_uint(writer->json, NULL, intern_string(&writer->html->strings, site->function->name));
		json_uint(writer->json, NULL, intern_string(&writer->html->strings, site->function->file));
		json_uint(writer->json, NULL, site->line);
		put_site_number(writer->json, sites, site->caller);
		json_uint(writer->json, NULL,
			  intern_string(&writer->html->strings, site->function->signature));
		json_uint(writer->json, NULL, site->function->line);
		json_uint(writer->json, NULL, intern_string(&writer->html->strings, label_at(writer, site)));
		json_end_array(writer->json);
	}
	json_end_array(writer->json);
}

/* @return How many instructions it wrote. */
static size_t put_listing(struct code_writer *writer, uint32_t code)
{
	SCOPED(listing) listing = listing_create(writer->tally, code, SYNTAX_INTEL);
	CLEANUP(intern_table_deinit) struct intern_table sites = { 0 };
	size_t written = 0;
	json_begin_object(writer->json, NULL);
	json_uint(writer->json, "code", code);
	if (listing->problem)
		json_uint(writer->json, "problem", intern_string(&writer->html->strings, listing->problem));
	json_bool(writer->json, "coarse", listing->code->code->coarse);
	json_begin_array(writer->json, "instructions");
	for (size_t i = 0; i < listing->rows.count; i++) {
		if (is_shown(listing, i)) {
			put_instruction(writer->json, &sites, &listing->rows.items[i]);
			written++;
		}
	}
	json_end_array(writer->json);
	put_sites(writer, listing->code->code, &sites);
	json_end_object(writer->json);
	return written;
}

static int compare_hottest_first(const void *left, const void *right, void *costs)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct cost *cost = costs;
	return COMPARE(cost[b].total, cost[a].total) ?: COMPARE(a, b);
}

static void put_listings(struct code_writer *writer)
{
	const struct tally *tally = writer->tally;
	size_t count = tally->profile->codes.count;
	AUTO_FREE uint32_t *codes = xcalloc(count, sizeof(*codes));
	for (uint32_t i = 0; i < count; i++)
		codes[i] = i;
	qsort_r(codes, count, sizeof(*codes), compare_hottest_first, tally->codes);

	size_t written = 0;
	for (size_t i = 0; i < count && tally->codes[codes[i]].total && written < INSTRUCTION_BUDGET; i++)
		written += put_listing(writer, codes[i]);
}

static void put_code(struct code_writer *writer, uint32_t index)
{
	const struct used *used = &writer->html->used;
	const struct profile_code *code = &writer->html->profile->codes.items[index];
	json_begin_object(writer->json, NULL);
	json_uint(writer->json, "id", writer->tally->first_equal_code[index]);
	json_int(writer->json, "function", used_number(&used->functions, code->function));
	json_int(writer->json, "tier", used_number(&used->tiers, code->tier));
	json_int(writer->json, "process", used_number(&used->processes, code->process));
	json_uint(writer->json, "size", code->code->size);
	json_uint(writer->json, "time_us", code->appeared_ns / NS_PER_US);
	json_bool(writer->json, "dated", code->code->compiled_ns != 0);
	json_end_object(writer->json);
}

void html_put_codes(struct html_writer *html, const struct export_options *options)
{
	// Over all events. Its sums only choose the code and the instructions to show.
	SCOPED(tally) tally = tally_create(html->profile);
	struct code_writer writer = { html, &html->json, tally };
	JSON_ARRAY(writer.json, "codes", index, &html->used.codes.indexes, put_code(&writer, *index));

	json_bool(writer.json, "no_code", options->no_code);
	json_begin_array(writer.json, "listings");
	if (options->no_code) {
		map_clear(&html->lines);
	} else {
		collect_labels(&writer);
		put_listings(&writer);
		map_deinit(&writer.labels);
		want_sampled_lines(html);
	}
	json_end_array(writer.json);
	put_sources(&writer, options);
}
