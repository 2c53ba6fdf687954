/*
 * Whose a function is. No runtime records that, so it is a guess from paths and package names.
 *
 * A wrong guess never changes a name or a sum, only the table in which a function leads.
 */
#pragma once

#include "profile/function_match.h"

enum origin origin_of(const struct profile_function *function, enum code_kind kind);

/** Corrects that for a script such as PREFIX/bin/gunicorn, which was installed with the packages in
 * PREFIX/lib. */
void origins_find_launchers(struct profile *profile);

/** Overrules the guess: of the language's functions, the application's are just those that @p terms match. */
void origins_choose_application(struct profile *profile, const struct filter_terms *terms);

const char *origin_name(enum origin origin);

/** Whether it came with the runtime. A package that the user installed did not. */
bool is_in_language_library(const struct profile_function *function);
