#include "cli/screen.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"
#include "cli/display.h"

// Last, since it defines a macro for each capability, and one of those is "lines".
#include <term.h>
#undef lines

enum { ESCAPE = 0x1b, DELETE = 0x7f, ESCAPE_DELAY_MS = 50, DEFAULT_COLOUR = -1 };

struct screen {
	SCREEN *terminal;
	struct page_device device;
};

static const struct {
	attr_t attributes;
	short colour;
} looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { A_NORMAL, DEFAULT_COLOUR }, [STYLE_TITLE] = { A_BOLD, DEFAULT_COLOUR },
	[STYLE_FAINT] = { A_DIM, DEFAULT_COLOUR },    [STYLE_RULE] = { A_DIM, DEFAULT_COLOUR },
	[STYLE_HOT] = { A_BOLD, COLOR_RED },	      [STYLE_WARM] = { A_NORMAL, COLOR_YELLOW },
	[STYLE_GOOD] = { A_NORMAL, COLOR_GREEN },     [STYLE_SOURCE] = { A_NORMAL, COLOR_CYAN },
	[STYLE_TARGET] = { A_NORMAL, COLOR_MAGENTA },
};

static struct error *unknown_terminal(void)
{
	return error_new(ERROR_UNSUPPORTED,
			 "cannot draw on a terminal of type '%s'; set TERM, such as to xterm",
			 getenv("TERM") ?: "");
}

struct error *screen_check(void)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_new(
			ERROR_UNSUPPORTED,
			"top needs a terminal; in a script, use `jitsight record` and `jitsight report`");
	int status;
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return unknown_terminal();
	bool can_move = tigetstr("cup") != NULL;
	del_curterm(cur_term);
	return can_move ? NULL : unknown_terminal();
}

struct error *screen_create(struct screen **screen_out)
{
	struct page_device device = display_device(&(struct display){ COLOUR_AUTO });
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return unknown_terminal();

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	device.colour = device.colour && has_colors() && start_color() == OK && use_default_colors() == OK;
	for (short style = STYLE_PLAIN + 1; device.colour && style < STYLE_COUNT; style++)
		init_pair(style, looks[style].colour, DEFAULT_COLOUR);

	*screen_out = NEW(struct screen);
	**screen_out = (struct screen){ terminal, device };
	return NULL;
}

void screen_destroy(struct screen *screen)
{
	endwin();
	delscreen(screen->terminal);
	free(screen);
}

/* Draws what fits from @p column on, which is negative left of the screen, and moves that on. */
static void draw_text(int row, long *column, const char *text)
{
	for (size_t size; *text && *column < COLS; text += MAX(size, 1)) {
		uint32_t point = '?';
		size = utf8_decode(text, &point);
		wchar_t character = wcwidth((wchar_t)point) < 0 ? L'?' : (wchar_t)point;
		int width = wcwidth(character);
		if (*column >= 0 && *column + width <= COLS)
			mvaddnwstr(row, (int)*column, &character, 1);
		*column += width;
	}
}

static void draw_line(const struct screen *screen, int row, const struct page *page, size_t line,
		      size_t first_column)
{
	if (line >= page->lines.count)
		return;
	long column = -(long)first_column;
	for (size_t span = page->lines.items[line].first_span; span < page->lines.items[line].end_span;
	     span++) {
		enum style style = page->spans.items[span].style;
		AUTO_FREE char *text = page_span_for(page, span, screen->device);
		attr_set(looks[style].attributes, screen->device.colour ? (short)style : 0, NULL);
		draw_text(row, &column, text);
	}
}

void screen_draw(struct screen *screen, struct browser *browser)
{
	int height = MAX(LINES - BROWSER_HEADER_LINES - BROWSER_FOOTER_LINES, 1);
	struct browser_frame frame = browser_draw(browser, (size_t)height);

	erase();
	for (int row = 0; row < BROWSER_HEADER_LINES; row++)
		draw_line(screen, row, frame.header, (size_t)row, 0);
	for (int row = 0; row < height; row++) {
		size_t line = frame.first_line + (size_t)row;
		draw_line(screen, BROWSER_HEADER_LINES + row, frame.body, line, frame.first_column);
		if (line == frame.cursor)
			mvchgat(BROWSER_HEADER_LINES + row, 0, -1, A_REVERSE, 0, NULL);
	}
	draw_line(screen, BROWSER_HEADER_LINES + height, frame.footer, 0, 0);
	refresh();
}

static bool translate(bool is_function_key, wint_t code, uint32_t *key_out)
{
	static const struct {
		bool is_function_key;
		wint_t code;
		enum browser_key key;
	} keys[] = {
		{ true, KEY_UP, BROWSER_UP },		{ true, KEY_DOWN, BROWSER_DOWN },
		{ true, KEY_LEFT, BROWSER_LEFT },	{ true, KEY_RIGHT, BROWSER_RIGHT },
		{ true, KEY_PPAGE, BROWSER_PAGE_UP },	{ true, KEY_NPAGE, BROWSER_PAGE_DOWN },
		{ true, KEY_HOME, BROWSER_HOME },	{ true, KEY_END, BROWSER_END },
		{ true, KEY_ENTER, BROWSER_ENTER },	{ false, '\n', BROWSER_ENTER },
		{ true, KEY_BACKSPACE, BROWSER_ERASE }, { false, DELETE, BROWSER_ERASE },
		{ false, '\b', BROWSER_ERASE },		{ false, ESCAPE, BROWSER_ESCAPE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (keys[i].is_function_key == is_function_key && keys[i].code == code) {
			*key_out = keys[i].key;
			return true;
		}
	}
	*key_out = code;
	return !is_function_key;
}

enum screen_event screen_wait(int timeout_ms, uint32_t *key_out)
{
	wint_t code;
	timeout(timeout_ms);
	int status = get_wch(&code);
	if (status == ERR) {
		struct pollfd input = { .fd = STDIN_FILENO };
		return poll(&input, 1, 0) > 0 ? SCREEN_CLOSED : SCREEN_IDLE;
	}
	if (status == KEY_CODE_YES && code == KEY_RESIZE)
		return SCREEN_RESIZED;
	return translate(status == KEY_CODE_YES, code, key_out) ? SCREEN_KEY : SCREEN_IDLE;
}
