/* A flame graph as a picture. It has tooltips but no script, so it can be shown wherever an image can. */
#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "export/exporter.h"
#include "export/flame_tree.h"
#include "export/overlay.h"
#include "profile/title.h"

/* In pixels. */
enum {
	WIDTH = 1200,
	MARGIN = 10,
	GRAPH_WIDTH = WIDTH - 2 * MARGIN,
	HEAD_HEIGHT = 58,
	ROW_HEIGHT = 17,
	PADDING = 3,
	SWATCH_SIZE = 10
};
static const double LEAST_BOX_WIDTH = 0.2;
static const double CHARACTER_WIDTH = 6.65; // Of the usual fixed-width fonts at 11 pixels.

enum { LEAST_LABEL_LENGTH = 3, MAX_TITLE_LENGTH = 125 };

/* The light colours of web/style.css. */
static const char *const kind_colours[CODE_KIND_COUNT] = {
	[CODE_UNKNOWN] = "#c6cbd3",	[CODE_NATIVE] = "#f4a08f",    [CODE_KERNEL] = "#f5ae5b",
	[CODE_INTERPRETED] = "#f7d560", [CODE_BASELINE] = "#8fb8f5",  [CODE_MIDTIER] = "#68cdd0",
	[CODE_OPTIMIZED] = "#74cc8f",	[CODE_GENERATED] = "#b7d86c", [CODE_STUB] = "#c2aaee",
	[CODE_UNNAMED] = "#cdbba7",
};
static const char GREW_COLOUR[] = "#ee6a5f", SHRANK_COLOUR[] = "#5b9bf0", PLAIN_COLOUR[] = "#dde0e5";

/* Writes at most @p max_length characters of a printable text, ending with an ellipsis if there are more. */
static void put_text(FILE *out, const char *text, size_t max_length)
{
	for (size_t length = 1; *text; length++) {
		uint32_t point = '?';
		size_t size = utf8_decode(text, &point);
		text += size ?: 1;
		if (length == max_length && *text) {
			fputs("&#8230;", out);
			return;
		}
		if (point == '<' || point == '>' || point == '&' || point > '~')
			fprintf(out, "&#%u;", point);
		else
			fputc((int)point, out);
	}
}

static uint32_t height_of(const struct flame_tree *tree)
{
	return HEAD_HEIGHT + (tree->nodes.count ? vec_last(&tree->nodes)->depth + 1 : 0) * ROW_HEIGHT +
	       MARGIN;
}

static void begin_picture(FILE *out, const struct flame_tree *tree, const char *title)
{
	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
		"font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"11\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text x=\"%d\" y=\"24\" font-size=\"15\" font-weight=\"bold\">",
		WIDTH, height_of(tree), WIDTH, height_of(tree), MARGIN);
	put_text(out, title, MAX_TITLE_LENGTH);
	fputs("</text>\n", out);
}

/* Moves @p x past the entry. */
static void put_legend_entry(FILE *out, double *x, const char *colour, const char *label)
{
	fprintf(out,
		"<rect x=\"%.0f\" y=\"36\" width=\"%d\" height=\"%d\" fill=\"%s\"/><text x=\"%.0f\" "
		"y=\"45\">",
		*x, SWATCH_SIZE, SWATCH_SIZE, colour, *x + SWATCH_SIZE + PADDING);
	put_text(out, label, SIZE_MAX);
	fputs("</text>\n", out);
	*x += SWATCH_SIZE + (double)(strlen(label) + 3) * CHARACTER_WIDTH;
}

/* "Class.method" of "org.pkg.Class.method", and likewise with "::"; any other name as it is. */
static const char *without_package(const char *name)
{
	const char *rest = name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.:");
	return rest > name && strchr(".:", rest[-1]) && isupper((uint8_t)*rest) && strpbrk(rest, ".:") ? rest
												       : name;
}

static void put_box(FILE *out, const struct flame_tree *tree, const struct flame_node *node,
		    const char *colour, const char *figures)
{
	double x = MARGIN + node->left * GRAPH_WIDTH, width = node->width * GRAPH_WIDTH;
	uint32_t y = height_of(tree) - MARGIN - (node->depth + 1) * ROW_HEIGHT;
	fputs("<g><title>", out);
	put_text(out, node->name, SIZE_MAX);
	put_text(out, figures, SIZE_MAX);
	fprintf(out, "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>", x, y,
		width > PADDING ? width - 1 : width, ROW_HEIGHT - 1, colour);

	size_t room = (size_t)(MAX(width - 2 * PADDING, 0) / CHARACTER_WIDTH);
	if (room >= LEAST_LABEL_LENGTH) {
		fprintf(out, "<text x=\"%.1f\" y=\"%u\">", x + PADDING, y + ROW_HEIGHT - 5);
		put_text(out, strlen(node->name) > room ? without_package(node->name) : node->name, room);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static void put_tier_legend(FILE *out, const struct profile *profile, const struct measure *measure)
{
	AUTO_FREE uint64_t *values = xcalloc(profile->tiers.count, sizeof(*values));
	samples_for_each(sample, &profile->samples)
		values[stack_self_location(profile, sample->stack)->tier] += measure_value(measure, sample);
	double x = MARGIN;
	for (size_t i = 0; i < profile->tiers.count; i++) {
		const struct tier *tier = &profile->tiers.items[i];
		AUTO_FREE char *label =
			xasprintf("%s %.1f%%", tier_name(tier), measure_percent(measure, values[i]));
		if (values[i] || tier->kind != CODE_UNKNOWN)
			put_legend_entry(out, &x, kind_colours[tier->kind], label);
	}
}

static char *title_of(const struct profile *profile, const struct measure *measure)
{
	if (!profile->samples.count)
		return xstrdup("No samples");
	AUTO_FREE char *command = title_of_command(export_title(profile));
	if (!measure->is_amount)
		return TAKE(command);
	return xasprintf("%s of %s: %s", measure_format(measure, measure->total).text, measure->event,
			 command);
}

static struct error *write_svg(const struct profile *profile, const struct export_options *options, FILE *out)
{
	struct measure measure = measure_of(profile);
	struct flame_options shape = { LEAST_BOX_WIDTH / GRAPH_WIDTH, options->owners };
	AUTO_FLAME_TREE tree = flame_tree_of(profile, &shape);
	AUTO_FREE char *title = title_of(profile, &measure);
	begin_picture(out, &tree, title);
	put_tier_legend(out, profile, &measure);
	vec_for_each(node, &tree.nodes) {
		const struct tier *tier =
			node->tier == PROFILE_NONE ? NULL : &profile->tiers.items[node->tier];
		AUTO_FREE char *figures = xasprintf(
			" (%s, %.2f%%%s%s)", measure_format_with_unit(&measure, node->values[0]).text,
			100 * node->width, tier ? ", " : "", tier ? tier_name(tier) : "");
		put_box(out, &tree, node, tier ? kind_colours[tier->kind] : PLAIN_COLOUR, figures);
	}
	fputs("</svg>\n", out);
	return NULL;
}

static void write_svg_diff(const struct diff *diff, const char *const names[DIFF_SIDES], FILE *out)
{
	SCOPED(profile) overlay = overlay_create(diff);
	struct flame_options shape = { LEAST_BOX_WIDTH / GRAPH_WIDTH, .diff = diff };
	AUTO_FLAME_TREE tree = flame_tree_of(overlay, &shape);
	AUTO_FREE char *title = xasprintf("%s → %s", names[DIFF_BEFORE], names[DIFF_AFTER]);
	begin_picture(out, &tree, title);
	double x = MARGIN;
	put_legend_entry(out, &x, GREW_COLOUR, "grew");
	put_legend_entry(out, &x, SHRANK_COLOUR, "shrank");
	put_legend_entry(out, &x, PLAIN_COLOUR, "within noise");

	const struct measure *measure = &diff->tally[DIFF_AFTER]->measure;
	vec_for_each(node, &tree.nodes) {
		uint64_t before = node->values[DIFF_BEFORE], after = node->values[DIFF_AFTER];
		struct diff_change change = diff_judge(diff, before, after);
		double points = fabs(change.points) < 0.005 ? 0 : change.points; // Never "-0.00".
		AUTO_FREE char *figures =
			xasprintf(" (%s → %s, %+.2f points%s)", measure_format(measure, before).text,
				  measure_format_with_unit(measure, after).text, points,
				  change.significant ? "" : ", within noise");
		const char *colour = change.points > 0 ? GREW_COLOUR : SHRANK_COLOUR;
		put_box(out, &tree, node, change.significant ? colour : PLAIN_COLOUR, figures);
	}
	fputs("</svg>\n", out);
}

const struct exporter svg_exporter = {
	.name = "svg",
	.suffix = ".svg",
	.write = write_svg,
	.write_diff = write_svg_diff,
};
