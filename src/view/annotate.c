#include "view/annotate.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/markers.h"

enum {
	MAX_VERSIONS_DISASSEMBLED = 3,
	LEAST_VERSION_PERCENT = 10,
	CONTEXT_LINES = 2,
	MAX_MARKERS_AT_LINE = 4,
	TEXT_COLUMN = 2 * PAGE_SHARE_WIDTH + 10,
};

static const struct profile_function *function_of(const struct annotation *annotation)
{
	return &annotation->tally->profile->functions.items[annotation->function];
}

static void put_marker(const struct annotation *annotation, const struct marker_sum *sum, struct page *page)
{
	const struct profile *profile = annotation->tally->profile;
	struct profile_frame site = marker_site(profile, sum->first);
	page_put(page, STYLE_WARM, "! %s", sum->first->kind);
	if (marker_is(sum->first, MARKER_DEOPT) && sum->count > 1)
		page_put(page, STYLE_WARM, " %" PRIu64 " times", sum->count);
	if (marker_is(sum->first, MARKER_NOT_INLINED) && site.function == annotation->function) {
		uint32_t callee = marker_frame(profile, sum->first).function;
		page_put(page, STYLE_TARGET, " %s", profile->functions.items[callee].label);
	} else if (marker_is(sum->first, MARKER_NOT_INLINED) && site.function != PROFILE_NONE) {
		page_put(page, STYLE_PLAIN, " into ");
		page_frame(page, profile, site);
	}
	AUTO_FREE char *description = marker_describe(profile, sum->first);
	page_line(page, STYLE_PLAIN, "%s%s", *description ? ": " : "", description);
}

static void put_markers(const struct annotation *annotation, uint32_t line,
			const struct annotate_options *options, struct page *page)
{
	int indent = line ? TEXT_COLUMN : 0;
	size_t count = 0, most = options->min_percent > 0 ? MAX_MARKERS_AT_LINE : SIZE_MAX;
	for (size_t i = annotation_markers_from(annotation, line);
	     i < annotation->markers.count && annotation->markers.items[i].line == line; i++) {
		if (count++ >= most)
			continue;
		page_put(page, STYLE_PLAIN, "%*s", indent, "");
		put_marker(annotation, annotation->markers.items[i].sum, page);
	}
	if (count > most)
		page_line(page, STYLE_FAINT, "%*s! %zu more, which --full shows", indent, "", count - most);
}

static bool has_markers(const struct annotation *annotation, uint32_t line)
{
	size_t at = annotation_markers_from(annotation, line);
	return at < annotation->markers.count && annotation->markers.items[at].line == line;
}

/* Each one adds a compilation to the table that comes before the lines. */
static void put_deopt_count(const struct annotation *annotation, struct page *page)
{
	uint64_t count = 0;
	vec_for_each(marker, &annotation->markers)
		count += marker->line && marker_is(marker->sum->first, MARKER_DEOPT) ? marker->sum->count : 0;
	if (count > 1)
		page_line(page, STYLE_WARM, "! deopt %" PRIu64 " times, at the lines that are marked below",
			  count);
}

static void put_heading(const struct annotation *annotation, struct page *page)
{
	const struct measure *measure = &annotation->tally->measure;
	const struct profile_function *function = function_of(annotation);
	struct cost cost = annotation->tally->functions[annotation->function];

	page_put(page, STYLE_TITLE, "%s", function->label);
	if (*function->file)
		page_put(page, STYLE_FAINT, function->line ? "  %s:%u" : "  %s", function->file,
			 function->line);
	page_put(page, STYLE_FAINT, "  %s", function->module);
	page_end_line(page);
	page_line(page, STYLE_PLAIN, "%.2f%% self (%s of %s), %.2f%% total",
		  measure_percent(measure, cost.self), measure_format(measure, cost.self).text,
		  measure_format_with_unit(measure, measure->total).text,
		  measure_percent(measure, cost.total));
}

static bool has_several_pids(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		if (process->pid != profile->processes.items[0].pid)
			return true;
	}
	return false;
}

static void put_whereabouts(const struct profile *profile, const struct annotation_version *version,
			    struct page *page)
{
	const struct profile_code *code = &profile->codes.items[version->code];
	if (version->inlined) {
		page_put(page, STYLE_PLAIN, "inlined in ");
		page_put(page, STYLE_TARGET, "%s", profile->functions.items[code->function].label);
		page_put(page, STYLE_PLAIN, ", ");
	}
	page_put(page, STYLE_PLAIN, "%u byte%s at 0x%" PRIx64, code->code->size, plural(code->code->size),
		 code->code->start);
	if (code->process == PROFILE_NONE)
		return;
	if (has_several_pids(profile))
		page_put(page, STYLE_FAINT, ", pid %d", profile->processes.items[code->process].pid);
	if (code->appeared_ns)
		page_put(page, STYLE_FAINT, ", %s at %.2f s",
			 code->code->compiled_ns ? "compiled" : "first sampled",
			 (double)code->appeared_ns / (double)NS_PER_S);
}

static void put_versions(const struct annotation *annotation, struct page *page)
{
	const struct profile *profile = annotation->tally->profile;
	uint64_t all = annotation->tally->measure.total;
	int tier_width = (int)strlen("tier");
	vec_for_each(version, &annotation->versions)
		tier_width = MAX(tier_width, (int)strlen(tier_name(&profile->tiers.items[version->tier])));

	page_put(page, STYLE_TITLE, "Compilations");
	page_line(page, STYLE_FAINT, "  shares of all samples; inlined: in the functions inlined into it");
	page_line(page, STYLE_TITLE, "%8s%8s%8s %4s  %-*s  code", "self", "inlined", "total", "#", tier_width,
		  "tier");
	vec_for_each(version, &annotation->versions) {
		page_share(page, version->cost.self, all, true);
		page_share(page, version->own - version->cost.self, all, true);
		page_share(page, version->cost.total, all, false);
		page_put(page, STYLE_PLAIN, " %4td  ", version - annotation->versions.items + 1);
		page_put(page, STYLE_SOURCE, "%-*s  ", tier_width,
			 tier_name(&profile->tiers.items[version->tier]));
		if (version->code != PROFILE_NONE)
			put_whereabouts(profile, version, page);
		page_end_line(page);
	}
}

static bool is_warm(const struct annotation_line *line, struct cost whole, double min_percent)
{
	return (line->cost.self && 100 * (double)line->cost.self >= min_percent * (double)whole.self) ||
	       100 * (double)line->cost.total >= min_percent * (double)whole.total;
}

static void put_line(const struct annotation *annotation, uint32_t number, const char *text,
		     const struct annotate_options *options, struct page *page)
{
	struct cost whole = annotation->tally->functions[annotation->function];
	size_t at = vec_partition_point(&annotation->lines, item, item->line < number);
	struct annotation_line line = { .callee = PROFILE_NONE };
	if (at < annotation->lines.count && annotation->lines.items[at].line == number)
		line = annotation->lines.items[at];

	page_share(page, line.cost.self, whole.self, true);
	page_share(page, line.cost.total, whole.total, false);
	page_put(page, STYLE_FAINT, " %7u  ", number);
	if (text)
		page_put(page, line.cost.total ? STYLE_SOURCE : STYLE_FAINT, "%s  ", text);

	// The text says what it calls, but not always which class or lock it means. Without it, the stacks
	// do.
	const struct profile_function *functions = annotation->tally->profile->functions.items;
	if (line.callee != PROFILE_NONE && (!text || functions[line.callee].kind == NAME_OBJECT))
		page_put(page, STYLE_TARGET, "-> %s", functions[line.callee].label);
	page_end_line(page);
	put_markers(annotation, number, options, page);
}

static uint64_t last_recorded_wall_ns(const struct profile *profile)
{
	uint64_t last = 0;
	vec_for_each(run, &profile->runs)
		last = MAX(last, run->wall_ns + (run->end_ns - run->start_ns));
	return last;
}

static void put_lines_heading(const struct annotation *annotation, struct source_files *sources,
			      struct page *page)
{
	const char *file = function_of(annotation)->file;
	bool is_on_disk = *file && !profile_has_source(annotation->tally->profile, file);
	uint64_t changed_wall_ns = is_on_disk ? source_files_changed_wall_ns(sources, file) : 0;
	page_put(page, STYLE_TITLE, "Lines");
	page_line(page, STYLE_FAINT, "  shares of the function's self and total, in all compilations");
	if (is_on_disk && !changed_wall_ns)
		page_line(page, STYLE_FAINT,
			  "%s was not found; name a folder or a jar that holds it with --source.",
			  path_base(file));
	else if (changed_wall_ns > last_recorded_wall_ns(annotation->tally->profile))
		page_line(page, STYLE_WARM, "%s is newer than the recording, so its lines may have moved.",
			  path_base(file));
	page_line(page, STYLE_TITLE, "%8s%8s %7s", "self", "total", "line");
}

static void put_lines(const struct annotation *annotation, const struct annotate_options *options,
		      struct page *page)
{
	const struct profile_function *function = function_of(annotation);
	struct cost whole = annotation->tally->functions[annotation->function];
	put_lines_heading(annotation, options->sources, page);

	uint64_t next = 0; // The first line that has not been shown or skipped.
	vec_for_each(line, &annotation->lines) {
		if (!is_warm(line, whole, options->min_percent) && !has_markers(annotation, line->line))
			continue;
		uint32_t context = source_files_line(options->sources, annotation->tally->profile,
						     function->file, line->line)
					   ? CONTEXT_LINES
					   : 0;
		uint64_t first = line->line - MIN(line->line - 1, context);
		if (line->line >= function->line)
			first = MAX(first, function->line);
		if (next && context && first > next + 1)
			page_line(page, STYLE_RULE, "%*s┆", 2 * PAGE_SHARE_WIDTH + 7, "");
		else if (next && context)
			first = next;

		for (next = first; next <= (uint64_t)line->line + context; next++) {
			const char *text = source_files_line(options->sources, annotation->tally->profile,
							     function->file, (uint32_t)next);
			if (text || !context)
				put_line(annotation, (uint32_t)next, text, options, page);
		}
	}
}

static void put_version(const struct annotation *annotation, const struct annotation_version *version,
			const struct annotate_options *options, struct page *page)
{
	const struct profile *profile = annotation->tally->profile;
	page_end_line(page);
	page_put(page, STYLE_TITLE, "Compilation %td: %s  ", version - annotation->versions.items + 1,
		 tier_name(&profile->tiers.items[version->tier]));
	SCOPED(listing) listing = NULL;
	if (version->code != PROFILE_NONE) {
		put_whereabouts(profile, version, page);
		listing = listing_create(annotation->tally, version->code, options->syntax);
	}
	page_end_line(page);

	const char *problem = listing ? listing->problem : annotation_why_no_code(annotation, version);
	if (problem)
		page_line(page, STYLE_WARM, "No instructions: %s.", problem);
	else
		annotate_listing(annotation, version, listing, options, page);
}

/* The hottest, the hottest that has code, and others while they hold a good part of the function. */
static void put_chosen_versions(const struct annotation *annotation, const struct annotate_options *options,
				struct page *page)
{
	uint64_t all_own = 0;
	vec_for_each(version, &annotation->versions)
		all_own += version->own;

	size_t shown = 0, with_code = 0;
	vec_for_each(version, &annotation->versions) {
		bool has_code = version->code != PROFILE_NONE;
		bool matters = with_code < MAX_VERSIONS_DISASSEMBLED && version->own &&
			       100 * (double)version->own >= LEAST_VERSION_PERCENT * (double)all_own;
		if (options->all_versions || !shown || (has_code && (!with_code || matters))) {
			put_version(annotation, version, options, page);
			shown++;
			with_code += has_code;
		}
	}
	if (shown < annotation->versions.count) {
		page_end_line(page);
		page_line(page, STYLE_FAINT,
			  "%zu more: `annotate -c N` shows one compilation, and --all shows all.",
			  annotation->versions.count - shown);
	}
}

void annotate_report(const struct annotation *annotation, const struct annotate_options *options,
		     struct page *page)
{
	put_heading(annotation, page);
	put_deopt_count(annotation, page);
	put_markers(annotation, 0, options, page);
	if (annotation->versions.count) {
		page_end_line(page);
		put_versions(annotation, page);
	}
	if (annotation->lines.count) {
		page_end_line(page);
		put_lines(annotation, options, page);
	}
	if (options->version)
		put_version(annotation, &annotation->versions.items[options->version - 1], options, page);
	else
		put_chosen_versions(annotation, options, page);
}
