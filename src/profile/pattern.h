/*
 * What users type to pick names. A name matches if it contains the text, or fits it as an extended regular
 * expression; so `Map$Node.get` needs no escapes and `^(get|put)$` works too. A pattern that begins with a
 * bracket, such as [broken], is only text.
 */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "base/error.h"

struct pattern {
	const char *text; // Borrowed.
	bool is_regex;
	regex_t regex;
};

void pattern_init(struct pattern *pattern, const char *text);
void pattern_deinit(struct pattern *pattern);
bool pattern_matches(const struct pattern *pattern, const char *name);

#define AUTO_PATTERN CLEANUP(pattern_deinit) struct pattern

/**
 * The error for a pattern that matches nothing, which offers the nearest of @p names.
 * @param noun What was looked for, such as "thread".
 */
MUST_USE struct error *pattern_not_found(const char *text, const char *noun, const char *const *names,
					 size_t count);
