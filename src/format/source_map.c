#include "format/source_map.h"

#include <json_object.h>
#include <json_tokener.h>

#include "base/text.h"
#include "format/url.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { OBJECT_WEIGHT = 8, MAX_URL_SIZE = 4096 };
enum { VLQ_BITS = 5, VLQ_MORE = 1 << VLQ_BITS, VLQ_MAX_DIGITS = 7 };
enum { AT_COLUMN, AT_SOURCE, AT_ORIGINAL_LINE, AT_ORIGINAL_COLUMN, AT_NAME, MAPPING_FIELDS };

DEFINE_SCOPED_WITH(json_object, json_object_put);
DEFINE_SCOPED_WITH(json_tokener, json_tokener_free);

/* Where a map lies in the generated text, and in the tables that all sections share. */
struct map_section {
	int64_t line, column;
	size_t first_source, first_name;
};

static struct error *damaged(const char *what)
{
	return error_new(ERROR_BAD_INPUT, "%s", what);
}

static int vlq_digit(uint8_t c)
{
	return c >= 'A' && c <= 'Z'   ? c - 'A'
	       : c >= 'a' && c <= 'z' ? c - 'a' + 26
	       : c >= '0' && c <= '9' ? c - '0' + 52
	       : c == '+'	      ? 62
	       : c == '/'	      ? 63
				      : -1;
}

/* The lowest bit is the sign. */
static bool add_vlq(struct cursor *text, int64_t *sum)
{
	int64_t value = 0;
	for (int i = 0; i < VLQ_MAX_DIGITS; i++) {
		int digit = vlq_digit(cursor_u8(text));
		if (digit < 0)
			return false;
		value |= (int64_t)(digit % VLQ_MORE) << (i * VLQ_BITS);
		if (digit < VLQ_MORE) {
			*sum += value & 1 ? -(value >> 1) : value >> 1;
			return *sum >= 0 && *sum <= INT32_MAX;
		}
	}
	return false;
}

static bool ends_mapping(const struct cursor *text)
{
	return !text->left || *text->next == ',' || *text->next == ';';
}

static struct error *add_mapping(struct source_map *map, struct source_mapping mapping)
{
	if (map->mappings.count == SOURCE_MAP_MAX_MAPPINGS)
		return error_new(ERROR_BAD_INPUT, "it has more than %d mappings", SOURCE_MAP_MAX_MAPPINGS);
	vec_push(&map->mappings, mapping);
	return NULL;
}

/* Each field is a difference from the last of its kind. Only the column begins again with each line. */
static struct error *add_mappings(struct source_map *map, struct cursor text, struct map_section section)
{
	int64_t fields[MAPPING_FIELDS] = { 0 };
	while (text.left) {
		if (ends_mapping(&text)) {
			if (cursor_u8(&text) == ';') {
				section.line++;
				section.column = fields[AT_COLUMN] = 0;
			}
			continue;
		}
		int count = 0;
		while (!ends_mapping(&text)) {
			if (count == MAPPING_FIELDS || !add_vlq(&text, &fields[count++]))
				return damaged("its mappings are malformed");
		}
		size_t source = section.first_source + (size_t)fields[AT_SOURCE],
		       name = section.first_name + (size_t)fields[AT_NAME];
		bool has_source = count > AT_SOURCE, has_name = count > AT_NAME;
		if (has_source && count <= AT_ORIGINAL_COLUMN)
			return damaged("its mappings are malformed");
		if ((has_source && source >= map->sources.count) || (has_name && name >= map->names.count))
			return damaged("its mappings refer to a source or a name that it lacks");
		TRY(add_mapping(map, (struct source_mapping){ (uint32_t)section.line,
							      (uint32_t)(section.column + fields[AT_COLUMN]),
							      has_source ? (uint32_t)source : SOURCE_MAP_NONE,
							      (uint32_t)fields[AT_ORIGINAL_LINE],
							      (uint32_t)fields[AT_ORIGINAL_COLUMN],
							      has_name ? (uint32_t)name : SOURCE_MAP_NONE }));
	}
	return NULL;
}

static struct json_object *member(struct json_object *object, const char *key, enum json_type type)
{
	struct json_object *value = json_object_object_get(object, key);
	return json_object_is_type(value, type) ? value : NULL;
}

static size_t length_of(struct json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

static const char *string_at(struct json_object *array, size_t index)
{
	struct json_object *value = index < length_of(array) ? json_object_array_get_idx(array, index) : NULL;
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static char *rooted_url(const char *root, const char *url)
{
	if (!*root || url_has_scheme(url))
		return xstrndup(url, MAX_URL_SIZE);
	return xasprintf("%s%s%.*s", root, text_ends_with(root, "/") ? "" : "/", MAX_URL_SIZE, url);
}

static struct error *add_plain_map(struct source_map *map, struct json_object *json, int64_t line,
				   int64_t column)
{
	struct json_object *mappings = member(json, "mappings", json_type_string),
			   *sources = member(json, "sources", json_type_array),
			   *texts = member(json, "sourcesContent", json_type_array),
			   *names = member(json, "names", json_type_array);
	if (!mappings || !sources)
		return damaged("it lacks its mappings or its sources");
	const char *root = json_object_get_string(member(json, "sourceRoot", json_type_string)) ?: "";
	if (strlen(root) > MAX_URL_SIZE || strlen(root) * length_of(sources) > SOURCE_MAP_MAX_SIZE)
		return damaged("its sourceRoot is too long");

	struct map_section section = { line, column, map->sources.count, map->names.count };
	for (size_t i = 0; i < length_of(sources); i++) {
		const char *url = string_at(sources, i), *text = string_at(texts, i);
		vec_push(&map->sources,
			 (struct original_source){ url && *url ? rooted_url(root, url) : NULL,
						   text ? xstrdup(text_after(text, BYTE_ORDER_MARK) ?: text)
							: NULL });
	}
	for (size_t i = 0; i < length_of(names); i++)
		vec_push(&map->names, xstrdup(string_at(names, i) ?: ""));
	return add_mappings(
		map,
		cursor_over(json_object_get_string(mappings), (size_t)json_object_get_string_len(mappings)),
		section);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth of the JSON is limited. */
static struct error *add_map(struct source_map *map, struct json_object *json, int64_t line, int64_t column)
{
	if (json_object_get_int(json_object_object_get(json, "version")) != 3)
		return damaged("it is not a source map of version 3");
	struct json_object *sections = member(json, "sections", json_type_array);
	if (!sections)
		return add_plain_map(map, json, line, column);

	for (size_t i = 0; i < length_of(sections); i++) {
		struct json_object *section = json_object_array_get_idx(sections, i),
				   *inner = member(section, "map", json_type_object),
				   *offset = member(section, "offset", json_type_object),
				   *lines = member(offset, "line", json_type_int),
				   *columns = member(offset, "column", json_type_int);
		int64_t down = json_object_get_int(lines), right = json_object_get_int(columns);
		if (!inner || !lines || !columns || down < 0 || right < 0 || line + down > INT32_MAX ||
		    column + right > INT32_MAX)
			return damaged("a section lacks its map or its offset");
		right += down ? 0 : column;

		// The last mapping of the section before ends here.
		TRY(add_mapping(map, (struct source_mapping){ (uint32_t)(line + down), (uint32_t)right,
							      SOURCE_MAP_NONE, .name = SOURCE_MAP_NONE }));
		TRY(add_map(map, inner, line + down, right));
	}
	return NULL;
}

/* Of several mappings at one place the last counts, so the one that says the most goes last. */
static int by_place(const void *left, const void *right)
{
	const struct source_mapping *a = left, *b = right;
	int place = COMPARE(a->line, b->line) ?: COMPARE(a->column, b->column);
	int source = COMPARE(a->source != SOURCE_MAP_NONE, b->source != SOURCE_MAP_NONE);
	return place ?: source ?: COMPARE(a->name != SOURCE_MAP_NONE, b->name != SOURCE_MAP_NONE);
}

static void sort_mappings(struct source_map *map)
{
	size_t sorted = 1;
	while (sorted < map->mappings.count &&
	       by_place(&map->mappings.items[sorted - 1], &map->mappings.items[sorted]) <= 0)
		sorted++;
	if (sorted < map->mappings.count)
		vec_sort(&map->mappings, by_place);
}

/* A value of two bytes takes hundreds in the JSON library, which sets no limit of its own. */
static bool has_too_many_values(struct cursor text)
{
	size_t values = 0;
	bool in_string = false;
	for (size_t i = 0; i < text.left; i++) {
		uint8_t c = text.next[i];
		if (c == '"')
			in_string = !in_string;
		else if (in_string)
			i += c == '\\';
		else if (c == '/' || c == '\'') // The library would take these for a comment or a string.
			return true;
		else
			values += c == '{' ? OBJECT_WEIGHT : c == '[' || c == ',';
	}
	return values > SOURCE_MAP_MAX_VALUES;
}

static bool skip_prefix(struct cursor *text, const char *prefix)
{
	size_t size = strlen(prefix);
	return text->left >= size && memcmp(text->next, prefix, size) == 0 && cursor_bytes(text, size);
}

struct error *source_map_parse(struct cursor text, struct source_map **map_out)
{
	if (text.left > SOURCE_MAP_MAX_SIZE)
		return error_new(ERROR_BAD_INPUT, "it is larger than %d MiB", SOURCE_MAP_MAX_SIZE >> 20);
	skip_prefix(&text, BYTE_ORDER_MARK);
	// A server may put a line first that keeps a browser from running the map as a script.
	if (skip_prefix(&text, ")]}'")) {
		while (text.left && *text.next != '\n' && *text.next != '\r')
			cursor_u8(&text);
	}
	if (has_too_many_values(text))
		return damaged("it is not JSON, or has too many values");

	SCOPED(json_tokener) tokener = json_tokener_new();
	SCOPED(json_object) json =
		text.left ? json_tokener_parse_ex(tokener, (const char *)text.next, (int)text.left) : NULL;
	if (!json)
		return damaged("it is not JSON, or is cut short");
	SCOPED(source_map) map = NEW(struct source_map);
	TRY(add_map(map, json, 0, 0));
	sort_mappings(map);
	*map_out = TAKE(map);
	return NULL;
}

void source_map_destroy(struct source_map *map)
{
	vec_for_each(source, &map->sources) {
		free(source->url);
		free(source->text);
		vec_free(&source->line_starts);
	}
	vec_for_each(name, &map->names)
		free(*name);
	vec_free(&map->mappings);
	vec_free(&map->sources);
	vec_free(&map->names);
	free(map);
}

size_t source_map_first_from(const struct source_map *map, uint32_t line, uint32_t column)
{
	return vec_partition_point(&map->mappings, mapping,
				   mapping->line < line ||
					   (mapping->line == line && mapping->column < column));
}

const struct source_mapping *source_map_find(const struct source_map *map, uint32_t line, uint32_t column)
{
	size_t after = source_map_first_from(map, line, column + 1);
	const struct source_mapping *mapping = after ? &map->mappings.items[after - 1] : NULL;
	bool leads_somewhere = mapping && mapping->line == line && mapping->source != SOURCE_MAP_NONE &&
			       map->sources.items[mapping->source].url;
	return leads_somewhere ? mapping : NULL;
}

/* The size of the line end at @p text, as JavaScript counts them, or 0. */
static size_t line_end_size(const char *text)
{
	if (*text == '\r' || *text == '\n')
		return 1 + (text[0] == '\r' && text[1] == '\n');
	return *text == '\xe2' && (text_after(text, "\u2028") || text_after(text, "\u2029")) ? 3 : 0;
}

static size_t line_size(const char *text)
{
	size_t size = 0;
	while (text[size] && !line_end_size(text + size))
		size++;
	return size;
}

struct cursor source_map_line(struct source_map *map, uint32_t source, uint32_t line)
{
	struct original_source *original = &map->sources.items[source];
	const char *text = original->text;
	if (text && !original->line_starts.count) {
		for (size_t at = 0; text[at]; at += line_end_size(text + at)) {
			vec_push(&original->line_starts, (uint32_t)at);
			at += line_size(text + at);
		}
	}
	if (!text || line >= original->line_starts.count)
		return cursor_over(NULL, 0);
	text += original->line_starts.items[line];
	return cursor_over(text, line_size(text));
}
