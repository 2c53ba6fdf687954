/* Lines of styled text. Views write them; a command prints them, and top draws them. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "profile/tally.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_FAINT,
	STYLE_RULE, // Faint too, and the only style that may hold drawing characters.
	STYLE_HOT,
	STYLE_WARM,
	STYLE_GOOD,
	STYLE_SOURCE,
	STYLE_TARGET,
	STYLE_COUNT,
};

struct page_span {
	size_t start; // Of a string in the page's text.
	enum style style;
};

struct page_line {
	size_t first_span, end_span;
	uint32_t function; // The one that the line stands for, or PROFILE_NONE.
};

/* All zeroes is an empty page. */
struct page {
	struct buffer text;
	VEC(struct page_span) spans;
	VEC(struct page_line) lines;
};

void page_deinit(struct page *page);

#define AUTO_PAGE CLEANUP(page_deinit) struct page

/** Adds printable text, with no line break, to the open line. */
void page_put(struct page *page, enum style style, const char *format, ...) PRINTF(3, 4);

/** page_put and page_end_line in one. */
void page_line(struct page *page, enum style style, const char *format, ...) PRINTF(3, 4);

void page_end_line(struct page *page);
void page_end_line_of(struct page *page, uint32_t function);

enum { PAGE_SHARE_WIDTH = 8 };

/** A column with @p part as a percentage of @p whole, blank for none, and coloured by its size if @p heat. */
void page_share(struct page *page, uint64_t part, uint64_t whole, bool heat);

/** A function's name, its signature if that is needed, and then faintly where it is from. */
void page_function(struct page *page, const struct profile_function *function);

/** Likewise, but with the frame's line in place of the function's first. */
void page_frame(struct page *page, const struct profile *profile, struct profile_frame frame);

struct page_device {
	bool colour, unicode;
};

/** The text of a span as @p device can show it. The caller frees it. */
char *page_span_for(const struct page *page, size_t span, struct page_device device);

void page_print(const struct page *page, struct page_device device, FILE *out);

/** For "%zu thread%s". */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
