/*
 * A map names tokens and not functions, and the mapping that covers a function's start is as often that of
 * a parameter or of the statement before. So only a mapping that begins at the very token is believed.
 */
#include "source_map/names.h"

#include "base/text.h"
#include "format/javascript.h"

/* The original line of a mapping, which is "" if the map does not carry it. */
struct original_line {
	char *text;
	size_t at;
};

static struct original_line original_of(struct source_map *map, const struct source_mapping *mapping)
{
	struct cursor line = source_map_line(map, mapping->source, mapping->original_line);
	struct original_line original = { xstrndup((const char *)line.next ?: "", line.left) };
	for (uint32_t column = 0, point; column < mapping->original_column && original.text[original.at];) {
		size_t size = utf8_decode(original.text + original.at, &point) ?: 1;
		original.at += size;
		column += size == 4 ? 2 : 1;
	}
	return original;
}

/* A bundler's own spelling of @p word: _Cart or lib_default, total2 or total$1, secret for #secret. */
static bool is_variant(const char *name, const char *word)
{
	const char *suffix = text_after(name, word);
	if (suffix)
		return !suffix[strspn(suffix, "$0123456789")];
	if (text_ends_with(name, word))
		return name[strlen(name) - strlen(word) - 1] == '_';
	return *word == '#' && strcmp(name, word + 1) == 0;
}

static char *name_of_token(struct source_map *map, struct script_place token, bool is_private)
{
	const struct source_mapping *mapping = source_map_find(map, token.line, token.column);
	if (!mapping || mapping->column != token.column)
		return NULL;
	const char *name = mapping->name == SOURCE_MAP_NONE ? "" : map->names.items[mapping->name];
	if (!*name && !is_private)
		return NULL;
	AUTO_FREE struct original_line line = original_of(map, mapping);
	AUTO_FREE char *word = xstrndup(line.text + line.at, js_word_at(line.text, line.at).size);
	if (!*name) // terser shortens a #name without listing it.
		return *word == '#' ? TAKE(word) : NULL;
	return *word && is_variant(name, word) ? TAKE(word) : xstrdup(name);
}

/* A minifier drops the name of a function that it moves to its one use, and may map the "(" before it. */
static char *name_in_original(struct source_map *map, struct script_place head)
{
	const struct source_mapping *mapping = source_map_find(map, head.line, head.column);
	if (!mapping || mapping->column + 1 < head.column)
		return NULL;
	AUTO_FREE struct original_line line = original_of(map, mapping);
	struct js_word word = js_function_name(line.text, line.at);
	return word.size ? xstrndup(line.text + word.at, word.size) : NULL;
}

char *source_map_function_name(struct source_map *map, const char *name, struct script_place start,
			       const struct script_function *function)
{
	const char *last = javascript_own_name(name);
	AUTO_FREE char *own = last == name ? name_in_original(map, function->head) : NULL;
	own = own ?: name_of_token(map, function->name, *last == '#');

	// terser gives a method's name to its parenthesis.
	bool is_method = function->head.line == start.line && function->head.column == start.column &&
			 function->name.line == start.line &&
			 function->name.column + strlen(last) == start.column;
	if (!own && is_method)
		own = name_of_token(map, start, false);

	AUTO_FREE char *owner = last > name ? name_of_token(map, function->owner, false) : NULL;
	const char *middle = owner ? MIN(strchrnul(name, '.'), last) : name;
	return xasprintf("%s%.*s%s", owner ?: "", (int)(last - middle), middle, own ?: last);
}
