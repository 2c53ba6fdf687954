/*
 * What top shows and how keys change it, without the terminal: a stack of views over a profile that is
 * replaced every so often. Views and the cursor hold on to a function by its name and place.
 */
#pragma once

#include "profile/frame_filter.h"
#include "view/annotate.h"

/* Any other key is its character. */
enum browser_key {
	BROWSER_UP = 0x110000,
	BROWSER_DOWN,
	BROWSER_LEFT,
	BROWSER_RIGHT,
	BROWSER_PAGE_UP,
	BROWSER_PAGE_DOWN,
	BROWSER_HOME,
	BROWSER_END,
	BROWSER_ENTER,
	BROWSER_ESCAPE,
	BROWSER_ERASE,
};

enum { BROWSER_HEADER_LINES = 4, BROWSER_FOOTER_LINES = 1 };

/* Valid until the next call on the browser. */
struct browser_frame {
	const struct page *header, *body, *footer;
	size_t first_line, first_column; // Of the body.
	size_t cursor; // A line of the body, or SIZE_MAX.
};

struct browser;

/** Borrows the sources of @p options, and the patterns of @p frames. */
struct browser *browser_create(const struct annotate_options *options, const struct frame_filter *frames);
void browser_destroy(struct browser *browser);
DEFINE_SCOPED(browser);

/** Takes @p profile over. It may have several events. */
void browser_show(struct browser *browser, struct profile *profile);

/** A word on the target, such as that it has ended; borrowed. */
void browser_set_status(struct browser *browser, const char *status);

/** While it is, it wants no new profile. */
bool browser_is_paused(const struct browser *browser);

/** @return False once the user quits. */
bool browser_press(struct browser *browser, uint32_t key);

/** @param height The lines that there is room for in the body. */
struct browser_frame browser_draw(struct browser *browser, size_t height);
