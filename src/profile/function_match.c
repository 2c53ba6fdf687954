#include "profile/function_match.h"

#include "profile/namesakes.h"
#include "profile/pattern.h"

/* Not counting the file in "(anonymous) app.js:12", nor the module in "[libfoo.so+0x1a2b]". */
static bool fits_some_name(const struct profile *profile, const struct pattern *pattern)
{
	vec_for_each(function, &profile->functions) {
		if (function->kind == NAME_NO_SYMBOL || !pattern_matches(pattern, function->name))
			continue;
		AUTO_FREE char *bare = xasprintf("%.*s", function_bare_length(function), function->name);
		if (pattern_matches(pattern, bare))
			return true;
	}
	return false;
}

static bool fits_path(const struct pattern *pattern, const char *path)
{
	return *path && pattern_matches(pattern, path);
}

static void mark(const struct profile *profile, const char *text, enum match_scope scope, bool *flags)
{
	AUTO_PATTERN pattern;
	pattern_init(&pattern, text);
	bool with_paths =
		scope == MATCH_NAMES_AND_PATHS || strchr(text, '/') || !fits_some_name(profile, &pattern);
	for (size_t i = 0; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		flags[i] |= pattern_matches(&pattern, function->name) || strcmp(function->label, text) == 0 ||
			    (with_paths &&
			     (fits_path(&pattern, function->file) || fits_path(&pattern, function->module)));
	}
}

bool *functions_matching(const struct profile *profile, const struct filter_terms *terms,
			 enum match_scope scope)
{
	bool *flags = xcalloc(profile->functions.count, sizeof(*flags));
	vec_for_each(term, terms)
		mark(profile, *term, scope, flags);
	return flags;
}

bool *functions_matching_text(const struct profile *profile, const char *text, enum match_scope scope)
{
	return functions_matching(profile, &(struct filter_terms){ &text, 1 }, scope);
}

struct error *functions_check_terms(const struct profile *profile, const struct filter_terms *terms)
{
	AUTO_FREE bool *flags = functions_matching(profile, terms, MATCH_NAMES_AND_PATHS);
	if (!terms->count || memchr(flags, true, profile->functions.count))
		return NULL;
	AUTO_VEC(const char *) names = { 0 };
	vec_for_each(function, &profile->functions)
		vec_push(&names, function->name);
	return pattern_not_found(terms->items[0], "function", names.items, names.count);
}
