/* The whole terminal, through ncurses: draws a browser's frames and reads its keys. */
#pragma once

#include "view/browser.h"

struct screen;

/** Fails unless standard input and output are a terminal that ncurses knows. */
struct error *screen_check(void);

/** After screen_check. Signal handlers that are in place stay so. */
struct error *screen_create(struct screen **screen_out);

/** Puts the terminal back as it was. */
void screen_destroy(struct screen *screen);
DEFINE_SCOPED(screen);

void screen_draw(struct screen *screen, struct browser *browser);

enum screen_event { SCREEN_IDLE, SCREEN_KEY, SCREEN_RESIZED, SCREEN_CLOSED };

/** Waits up to @p timeout_ms, or for a signal. */
enum screen_event screen_wait(int timeout_ms, uint32_t *key_out);
