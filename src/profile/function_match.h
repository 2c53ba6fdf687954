/* Which functions a pattern means: by name, by source file, or by module. See pattern.h. */
#pragma once

#include "profile/profile.h"

/* Borrowed texts, of which any one may match. */
struct filter_terms {
	const char **items;
	size_t count, capacity;
};

enum match_scope {
	/*
	 * A pattern that fits a name means names alone, unless it has a slash. Or else `main` would take all
	 * of main.py, and `java` every Java method.
	 */
	MATCH_NAMES_FIRST,
	MATCH_NAMES_AND_PATHS,
};

/** A flag for each of the profile's functions, for the caller to free. */
bool *functions_matching(const struct profile *profile, const struct filter_terms *terms,
			 enum match_scope scope);

/** The same for one pattern. */
bool *functions_matching_text(const struct profile *profile, const char *text, enum match_scope scope);

/** Fails, offering near names, if there are @p terms and none matches. */
struct error *functions_check_terms(const struct profile *profile, const struct filter_terms *terms);
