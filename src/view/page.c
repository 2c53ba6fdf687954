#include "view/page.h"

#include "base/text.h"
#include "profile/lookup.h"
#include "profile/namesakes.h"

static const double HOT_PERCENT = 10, WARM_PERCENT = 2;

void page_deinit(struct page *page)
{
	buffer_deinit(&page->text);
	vec_free(&page->spans);
	vec_free(&page->lines);
}

PRINTF(3, 0) static void put_span(struct page *page, enum style style, const char *format, va_list args)
{
	AUTO_FREE char *text = xvasprintf(format, args);
	vec_push(&page->spans, (struct page_span){ page->text.count, style });
	buffer_put(&page->text, text, strlen(text) + 1);
}

void page_put(struct page *page, enum style style, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	put_span(page, style, format, args);
	va_end(args);
}

void page_line(struct page *page, enum style style, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	put_span(page, style, format, args);
	va_end(args);
	page_end_line(page);
}

/* Columns are padded, and the last ones of a line may be empty. */
static void trim_line(struct page *page, size_t first_span)
{
	for (; page->spans.count > first_span; page->spans.count--) {
		char *text = (char *)page->text.items + vec_last(&page->spans)->start;
		for (size_t length = strlen(text); length && text[length - 1] == ' ';)
			text[--length] = '\0';
		if (*text)
			return;
	}
}

void page_end_line_of(struct page *page, uint32_t function)
{
	size_t first_span = page->lines.count ? vec_last(&page->lines)->end_span : 0;
	trim_line(page, first_span);
	vec_push(&page->lines, (struct page_line){ first_span, page->spans.count, function });
}

void page_end_line(struct page *page)
{
	page_end_line_of(page, PROFILE_NONE);
}

void page_share(struct page *page, uint64_t part, uint64_t whole, bool heat)
{
	if (!part || !whole) {
		page_put(page, STYLE_PLAIN, "%*s", PAGE_SHARE_WIDTH, "");
		return;
	}
	double percent = 100.0 * (double)part / (double)whole;
	enum style style = STYLE_PLAIN;
	if (heat && percent >= WARM_PERCENT)
		style = percent >= HOT_PERCENT ? STYLE_HOT : STYLE_WARM;
	page_put(page, style, "%*.2f%%", PAGE_SHARE_WIDTH - 1, percent);
}

void page_function(struct page *page, const struct profile_function *function)
{
	AUTO_FREE char *place = function_place(function);
	const char *signature = function_shown_signature(function);
	page_put(page, STYLE_PLAIN, "%s%s%s", function->name, *signature ? " " : "", signature);
	page_put(page, STYLE_FAINT, "%s%s", *place ? "  " : "", place);
}

void page_frame(struct page *page, const struct profile *profile, struct profile_frame frame)
{
	struct profile_function at_line = profile->functions.items[frame.function];
	at_line.frame_line = frame.line;
	at_line.is_one_line = true;
	page_function(page, &at_line);
}

static char *rule_in_ascii(const char *text)
{
	static const struct {
		const char *drawn;
		char ascii;
	} glyphs[] = { { "─", '-' }, { "│", '|' }, { "├", '|' }, { "┌", '.' }, { "└", '`' },
		       { "↑", '^' }, { "↓", 'v' }, { "┆", ':' }, { "█", '#' } };

	struct buffer out = { 0 };
	while (*text) {
		size_t i = 0;
		while (i < ARRAY_SIZE(glyphs) && !text_after(text, glyphs[i].drawn))
			i++;
		bool is_drawn = i < ARRAY_SIZE(glyphs);
		buffer_u8(&out, is_drawn ? glyphs[i].ascii : *text);
		text += is_drawn ? strlen(glyphs[i].drawn) : 1;
	}
	return buffer_text(&out);
}

char *page_span_for(const struct page *page, size_t span, struct page_device device)
{
	const char *text = (const char *)page->text.items + page->spans.items[span].start;
	return page->spans.items[span].style == STYLE_RULE && !device.unicode ? rule_in_ascii(text)
									      : xstrdup(text);
}

static void print_span(const struct page *page, size_t span, struct page_device device, FILE *out)
{
	static const char *const renditions[STYLE_COUNT] = {
		[STYLE_TITLE] = "1", [STYLE_FAINT] = "2", [STYLE_RULE] = "2",	 [STYLE_HOT] = "1;31",
		[STYLE_WARM] = "33", [STYLE_GOOD] = "32", [STYLE_SOURCE] = "36", [STYLE_TARGET] = "35",
	};

	enum style style = page->spans.items[span].style;
	AUTO_FREE char *text = page_span_for(page, span, device);
	if (device.colour && renditions[style] && *text)
		fprintf(out, "\033[%sm%s\033[m", renditions[style], text);
	else
		fputs(text, out);
}

void page_print(const struct page *page, struct page_device device, FILE *out)
{
	for (size_t i = 0; i < page->lines.count && !ferror(out); i++) {
		for (size_t span = page->lines.items[i].first_span; span < page->lines.items[i].end_span;
		     span++)
			print_span(page, span, device, out);
		fputc('\n', out);
	}
}
