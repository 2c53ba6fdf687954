#include <inttypes.h>

#include "view/annotate.h"
#include "view/markers.h"
#include "view/report.h"

static void write_markers(const struct annotation *annotation, uint32_t line, struct json *json)
{
	json_begin_array(json, "markers");
	for (size_t i = annotation_markers_from(annotation, line);
	     i < annotation->markers.count && annotation->markers.items[i].line == line; i++) {
		json_begin_object(json, NULL);
		marker_sum_write_json(annotation->tally->profile, annotation->markers.items[i].sum, json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_lines(const struct annotation *annotation, struct source_files *sources, struct json *json)
{
	const char *file = annotation->tally->profile->functions.items[annotation->function].file;
	json_begin_array(json, "lines");
	vec_for_each(line, &annotation->lines) {
		const char *text = source_files_line(sources, annotation->tally->profile, file, line->line);
		json_begin_object(json, NULL);
		json_uint(json, "line", line->line);
		cost_write_json(line->cost, json);
		if (text)
			json_string(json, "text", text);
		write_markers(annotation, line->line, json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_chain(const struct code *code, uint32_t site, struct json *json)
{
	json_begin_array(json, "source");
	for (size_t depth = 0; site != NO_SITE && depth < CODE_MAX_INLINE_DEPTH; depth++) {
		const struct code_site *entry = &code->sites.items[site];
		json_begin_object(json, NULL);
		json_string(json, "name", entry->function->name);
		json_string(json, "file", entry->function->file);
		json_uint(json, "line", entry->line);
		json_end_object(json);
		site = entry->caller;
	}
	json_end_array(json);
}

static void write_instructions(const struct listing *listing, struct json *json)
{
	json_begin_array(json, "instructions");
	vec_for_each(row, &listing->rows) {
		json_begin_object(json, NULL);
		json_uint(json, "offset", row->offset);
		json_uint(json, "size", row->size);
		if (row->label) {
			AUTO_FREE char *label = xasprintf("L%u", row->label);
			json_string(json, "label", label);
		}
		json_string(json, "mnemonic", row->mnemonic);
		json_string(json, "operands", row->operands);
		json_string(json, "comment", row->comment);
		cost_write_json((struct cost){ row->self, row->self + row->callees }, json);
		write_chain(listing->code->code, row->site, json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_code(const struct annotation *annotation, const struct annotation_version *version,
		       enum disasm_syntax syntax, struct json *json)
{
	SCOPED(listing) listing = listing_create(annotation->tally, version->code, syntax);
	const struct code *code = listing->code->code;

	// As a number, an address would lose digits in many readers.
	AUTO_FREE char *address = xasprintf("0x%" PRIx64, code->start);
	json_string(json, "address", address);
	json_uint(json, "size", code->size);
	if (version->inlined)
		json_string(json, "inlined_in", code->function->name);
	if (listing->problem)
		json_string(json, "problem", listing->problem);
	else
		write_instructions(listing, json);
}

void annotate_report_json(const struct annotation *annotation, const struct annotate_options *options,
			  struct json *json)
{
	const struct tally *tally = annotation->tally;
	json_begin_object(json, NULL);
	function_write_json(&tally->profile->functions.items[annotation->function], json);
	cost_write_json(tally->functions[annotation->function], json);
	write_markers(annotation, 0, json);
	write_lines(annotation, options->sources, json);

	json_begin_array(json, "compilations");
	for (size_t i = 0; i < annotation->versions.count; i++) {
		const struct annotation_version *version = &annotation->versions.items[i];
		if (options->version && options->version != i + 1)
			continue;
		json_begin_object(json, NULL);
		tier_write_json(&tally->profile->tiers.items[version->tier], json);
		cost_write_json(version->cost, json);
		if (version->code == PROFILE_NONE)
			json_string(json, "problem", annotation_why_no_code(annotation, version));
		else
			write_code(annotation, version, options->syntax, json);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}
