/* Which argument of a command line says what is run: the main class, jar, script or module. */
#pragma once

#include <stddef.h>

enum main_kind {
	MAIN_PROGRAM, // There is none, so it is the program: argv[0].
	MAIN_FILE, // A script, jar or assembly, by its path.
	MAIN_CLASS, // As in com.example.Main, or shop/com.example.Main if a module is named.
	MAIN_MODULE, // As in `python -m http.server`.
};

struct main_argument {
	enum main_kind kind;
	size_t index;
	const char *text; // That argument, less any option that is joined to it, as in -mhttp.server.
};

/** @p argv has at least one item. Java's @files are passed over, since they are not read. */
struct main_argument command_line_find_main(char *const *argv, size_t argc);

/** The end of its text, without the folder or the package: "Main", "app.py". A module has no shorter name. */
const char *main_argument_short_name(const struct main_argument *argument);
