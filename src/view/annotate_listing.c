/* Instructions as lines of a page, with the source that they came from between them. */
#include "base/text.h"
#include "view/annotate.h"
#include "view/layout.h"

enum { OFFSET_WIDTH = 7, MNEMONIC_WIDTH = 9, OPERANDS_WIDTH = 28, BYTES_WIDTH = 2 * 11, MAX_INDENT = 24 };
enum { FOLDED_CALLS_WIDTH = 60 };

/* The sites of an instruction, outermost first. */
struct chain {
	struct code_site sites[CODE_MAX_INLINE_DEPTH];
	size_t depth;
};

struct printer {
	const struct annotation_version *version;
	const struct listing *listing;
	const struct annotate_options *options;
	struct layout layout;
	struct chain chain; // The one that was last shown.
	struct page *page;
	const struct profile *profile;
};

enum place { ABOVE_ROW, AT_LABEL, BELOW_LABEL, AT_ROW };

static const char *lane_glyph(const struct layout *layout, unsigned lane, uint32_t row, enum place place)
{
	vec_for_each(loop, &layout->loops) {
		if (loop->lane != lane || row < loop->first_row || row > loop->last_row)
			continue;
		if (row == loop->first_row && place <= AT_LABEL)
			return place == AT_LABEL ? "┌" : " ";
		return row == loop->last_row && place == AT_ROW ? "└" : "│";
	}
	return " ";
}

static void put_lanes(const struct printer *printer, uint32_t row, enum place place)
{
	page_put(printer->page, STYLE_PLAIN, " ");
	for (unsigned lane = printer->layout.lanes; lane-- > 0;)
		page_put(printer->page, STYLE_RULE, "%s", lane_glyph(&printer->layout, lane, row, place));
	page_put(printer->page, STYLE_PLAIN, " ");
}

/* Begins a line that is no instruction. */
static void put_margin(const struct printer *printer, uint32_t row, enum place place)
{
	page_put(printer->page, STYLE_PLAIN, "%*s", 2 * PAGE_SHARE_WIDTH + OFFSET_WIDTH, "");
	put_lanes(printer, row, place);
}

static void put_label(const struct printer *printer, uint32_t row)
{
	put_margin(printer, row, AT_LABEL);
	page_put(printer->page, STYLE_TITLE, "L%u:", printer->listing->rows.items[row].label);
	vec_for_each(loop, &printer->layout.loops) {
		if (loop->first_row == row && loop->self && printer->version->own)
			page_put(printer->page, STYLE_FAINT, "  loop of %u instructions, %.1f%%",
				 loop->last_row - row + 1,
				 100.0 * (double)loop->self / (double)printer->version->own);
	}
	page_end_line(printer->page);
}

static void find_chain(const struct code *code, uint32_t site, struct chain *chain)
{
	chain->depth = 0;
	for (uint32_t at = site; at != NO_SITE && chain->depth < CODE_MAX_INLINE_DEPTH;
	     at = code->sites.items[at].caller)
		chain->depth++;
	for (size_t i = chain->depth; i-- > 0; site = code->sites.items[site].caller)
		chain->sites[i] = code->sites.items[site];
	if (chain->depth == 0)
		chain->sites[chain->depth++] = (struct code_site){ .function = code->function };
}

static bool same_line(const struct code_site *a, const struct code_site *b)
{
	return a->line == b->line && function_names_match(a->function, b->function) &&
	       strcmp(a->function->file, b->function->file) == 0;
}

static void put_site(const struct printer *printer, uint32_t row, const struct code_site *site, size_t depth)
{
	struct page *page = printer->page;
	const struct function *function = site->function;
	put_margin(printer, row, BELOW_LABEL);
	page_put(page, STYLE_FAINT, "; %*s", (int)MIN(2 * depth, MAX_INDENT), "");
	if (depth || !site->line)
		page_put(page, STYLE_TARGET, "%s ", function->name);
	if (site->line)
		page_put(page, STYLE_FAINT, "%s%s%u  ", path_base(function->file),
			 *function->file ? ":" : "line ", site->line);

	const char *text =
		source_files_line(printer->options->sources, printer->profile, function->file, site->line);
	if (text)
		page_put(page, STYLE_SOURCE, "%s", text + strspn(text, " "));
	page_end_line(page);
}

/* Shows the chain from where it leaves the last one, so that the indents read as the tree of inlining. */
static void put_chain(struct printer *printer, uint32_t row)
{
	struct chain chain;
	find_chain(printer->listing->code->code, printer->listing->rows.items[row].site, &chain);
	size_t common = 0;
	while (common < MIN(chain.depth, printer->chain.depth) &&
	       same_line(&chain.sites[common], &printer->chain.sites[common]))
		common++;
	if (common == chain.depth && common == printer->chain.depth)
		return;

	for (size_t depth = MIN(common, chain.depth - 1); depth < chain.depth; depth++)
		put_site(printer, row, &chain.sites[depth], depth);
	printer->chain = chain;
}

static void put_shares(const struct printer *printer, uint64_t self, uint64_t callees, bool heat)
{
	page_share(printer->page, self, printer->version->own, heat);
	page_share(printer->page, callees, printer->version->cost.total, heat);
}

static void put_bytes(const struct printer *printer, const struct listing_row *row)
{
	AUTO_BUFFER hex = { 0 };
	for (uint32_t i = 0; i < row->size; i++)
		buffer_printf(&hex, "%02x", printer->listing->code->code->bytes[row->offset + i]);
	page_put(printer->page, STYLE_FAINT, "%-*s ", BYTES_WIDTH, buffer_text(&hex));
}

static void put_instruction(const struct printer *printer, uint32_t index)
{
	struct page *page = printer->page;
	const struct listing_row *row = &printer->listing->rows.items[index];
	bool covered = printer->layout.covered[index];
	put_shares(printer, covered ? row->self : 0, covered ? row->callees : 0, true);
	page_put(page, STYLE_FAINT, "%*x", OFFSET_WIDTH, row->offset);
	put_lanes(printer, index, AT_ROW);
	page_put(page, STYLE_PLAIN, "    ");
	if (printer->options->show_bytes)
		put_bytes(printer, row);

	enum style style = covered && row->flow != FLOW_NOP ? STYLE_PLAIN : STYLE_FAINT;
	page_put(page, style, "%-*s ", MNEMONIC_WIDTH, row->mnemonic);
	page_put(page, row->named_target ? STYLE_TARGET : style, "%-*s", *row->comment ? OPERANDS_WIDTH : 0,
		 row->operands);
	if (row->target_row != PROFILE_NONE)
		page_put(page, STYLE_RULE, row->target_row <= index ? " ↑" : " ↓");
	page_put(page, STYLE_TARGET, "  %s", row->comment);
	page_end_line(page);
}

/* Even cold code is easier to place by what it calls. */
static void put_folded_calls(const struct printer *printer, uint32_t first, uint32_t end)
{
	CLEANUP(intern_table_deinit) struct intern_table names = { 0 };
	for (uint32_t i = first; i < end; i++) {
		const struct listing_row *row = &printer->listing->rows.items[i];
		if (row->flow == FLOW_CALL && row->named_target && printer->layout.covered[i])
			intern_string(&names, row->operands);
	}

	uint32_t listed = 0;
	for (size_t width = 0; listed < names.keys.count; listed++) {
		width += names.keys.items[listed].size + strlen(", ");
		if (listed && width > FOLDED_CALLS_WIDTH)
			break;
		page_put(printer->page, STYLE_FAINT, "%s%s", listed ? ", " : ", with calls to ",
			 intern_get(&names, listed));
	}
	if (listed < names.keys.count)
		page_put(printer->page, STYLE_FAINT, " and %zu more", names.keys.count - listed);
}

/** @return The next row that is shown. */
static uint32_t put_fold(const struct printer *printer, uint32_t first)
{
	uint64_t self = 0, callees = 0;
	uint32_t end = first;
	for (; end < printer->listing->rows.count && !printer->layout.shown[end]; end++) {
		self += printer->layout.covered[end] ? printer->listing->rows.items[end].self : 0;
		callees += printer->layout.covered[end] ? printer->listing->rows.items[end].callees : 0;
	}
	put_shares(printer, self, callees, false);
	page_put(printer->page, STYLE_RULE, "%*s┆", OFFSET_WIDTH - 1, "");
	put_lanes(printer, first, ABOVE_ROW);
	page_put(printer->page, STYLE_FAINT, "    ... %u instructions", end - first);
	put_folded_calls(printer, first, end);
	page_end_line(printer->page);
	return end;
}

static void put_heading(const struct printer *printer, const struct measure *measure)
{
	const struct annotation_version *version = printer->version;
	page_put(printer->page, STYLE_FAINT, "self is a share of the %s in these instructions",
		 measure_format_with_unit(measure, version->own).text);
	if (version->cost.total > version->own)
		page_put(printer->page, STYLE_FAINT, "; calls, of the %s in and under them",
			 measure_format(measure, version->cost.total).text);
	page_end_line(printer->page);
	if (!measure->is_amount)
		page_line(printer->page, STYLE_FAINT,
			  "A sample tends to land just after the instruction that took the time.");
	if (printer->listing->code->code->coarse)
		page_line(printer->page, STYLE_FAINT,
			  "The compiler kept lines only at calls, checks and safepoints; between those they "
			  "are "
			  "approximate.");
	page_line(printer->page, STYLE_TITLE, "%8s%8s%*s", "self", "calls", OFFSET_WIDTH, "offset");
}

void annotate_listing(const struct annotation *annotation, const struct annotation_version *version,
		      const struct listing *listing, const struct annotate_options *options,
		      struct page *page)
{
	struct printer printer = {
		.version = version,
		.listing = listing,
		.options = options,
		.profile = annotation->tally->profile,
		.layout = layout_of(listing, annotation, version, options->min_percent),
		.page = page,
	};
	find_chain(listing->code->code, NO_SITE, &printer.chain);
	put_heading(&printer, &annotation->tally->measure);

	for (uint32_t row = 0; row < listing->rows.count;) {
		if (!printer.layout.shown[row]) {
			row = put_fold(&printer, row);
			continue;
		}
		if (listing->rows.items[row].label)
			put_label(&printer, row);
		put_chain(&printer, row);
		put_instruction(&printer, row++);
	}
	layout_deinit(&printer.layout);
}
