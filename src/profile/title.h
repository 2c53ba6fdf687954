/* The command line that heads a report or a picture. */
#pragma once

/** Cuts a long @p command down to the program, its main class or script, and what fits after. The caller
 * frees it. */
char *title_of_command(const char *command);
