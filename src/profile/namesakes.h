/* Functions that share a name. A name gains a signature, a path, a line or a column only where it needs one.
 */
#pragma once

#include "profile/profile.h"

/** Sets the short path, the label and the exported name of each function, and the flags that say why. */
void namesakes_label(struct profile *profile);

/** For `--names full`: programs get the labels too. */
void namesakes_use_labels(struct profile *profile);

/** For `--lines`: makes a labelled @p function stand for one of its lines, which may be 0. */
void function_move_to_line(struct profile *profile, struct profile_function *function, uint32_t line);

/** The name, and the signature if there is one. The caller frees it. */
char *function_full_name(const struct profile_function *function);

/** The length of the name without the place that ends "(anonymous) app.js:12" or "<module> app.py". */
int function_bare_length(const struct profile_function *function);

/** Its source file, or else its module, or else "". */
static inline const char *function_path(const struct profile_function *function)
{
	return *function->file ? function->file : function->module;
}

static inline uint32_t function_shown_line(const struct profile_function *function)
{
	return function->is_one_line ? function->frame_line : function->line;
}

/** The name for formats that have a file and a line beside it, such as JSON. */
static inline const char *function_script_name(const struct profile_function *function)
{
	return function->is_named_in_full ? function->label : function->name;
}

/** What a table shows after the name, or "". A list of parameters is left out unless it is needed. */
static inline const char *function_shown_signature(const struct profile_function *function)
{
	bool is_wanted =
		function->has_overloads || function->is_named_in_full || function->signature[0] != '(';
	return is_wanted ? function->signature : "";
}
