#include "profile/pattern.h"

#include <ctype.h>

#include "base/buffer.h"

enum { MAX_SUGGESTIONS = 5, MAX_SUGGESTION_SIZE = 120, MAX_COMPARED_SIZE = 128 };

void pattern_init(struct pattern *pattern, const char *text)
{
	pattern->text = text;
	pattern->is_regex = text[0] != '[' && strpbrk(text, "^$.[|()*+?{\\") &&
			    regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
}

void pattern_deinit(struct pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
	pattern->is_regex = false;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	return strstr(name, pattern->text) ||
	       (pattern->is_regex && regexec(&pattern->regex, name, 0, NULL, 0) == 0);
}

/* The fewest edits that turn @p text into some part of @p name, whatever the case (Sellers' algorithm). */
static size_t distance_within(const char *text, const char *name)
{
	size_t length = strnlen(text, MAX_COMPARED_SIZE), column[MAX_COMPARED_SIZE + 1];
	for (size_t i = 0; i <= length; i++)
		column[i] = i;

	size_t best = length;
	for (; *name; name++) {
		size_t diagonal = 0;
		for (size_t i = 1; i <= length; i++) {
			size_t replaced =
				diagonal + (tolower((uint8_t)text[i - 1]) != tolower((uint8_t)*name));
			diagonal = column[i];
			column[i] = MIN(replaced, MIN(column[i], column[i - 1]) + 1);
		}
		best = MIN(best, column[length]);
	}
	return best;
}

struct suggestion {
	const char *name;
	size_t distance, length;
};

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left, *b = right;
	return COMPARE(a->distance, b->distance) ?: COMPARE(a->length, b->length) ?: strcmp(a->name, b->name);
}

struct error *pattern_not_found(const char *text, const char *noun, const char *const *names, size_t count)
{
	if (count == 0)
		return error_new(ERROR_NOT_FOUND, "no %s matches '%s'; there are no samples to look in", noun,
				 text);

	AUTO_FREE struct suggestion *all = xcalloc(count, sizeof(*all));
	for (size_t i = 0; i < count; i++)
		all[i] = (struct suggestion){ names[i], distance_within(text, names[i]), strlen(names[i]) };
	qsort(all, count, sizeof(*all), compare_suggestions);

	// Beside a close name, far ones are only noise.
	size_t limit = 2 * all[0].distance + 1;
	AUTO_BUFFER list = { 0 };
	for (size_t i = 0, listed = 0; i < count && listed < MAX_SUGGESTIONS && all[i].distance <= limit;
	     i++) {
		if (i == 0 || strcmp(all[i].name, all[i - 1].name) != 0)
			buffer_printf(&list, "%s'%.*s'", listed++ ? ", " : "", MAX_SUGGESTION_SIZE,
				      all[i].name);
	}
	return error_new(ERROR_NOT_FOUND, "no %s matches '%s'; nearest: %s", noun, text, buffer_text(&list));
}
