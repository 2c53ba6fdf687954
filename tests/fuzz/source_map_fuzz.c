/* Each input is a source map, which is then asked about every place that it maps. It is a script too. */
#include "format/javascript.h"
#include "format/url.h"
#include "fuzz.h"
#include "source_map/fit.h"
#include "source_map/names.h"

static void ask(struct source_map *map, struct script_place place)
{
	const struct source_mapping *mapping = source_map_find(map, place.line, place.column);
	if (mapping)
		free(url_resolve("/app/a.js.map", map->sources.items[mapping->source].url));
	struct script_function function = { NULL, place, place, place, { place, 0x5555, 0xaaaa } };
	source_map_fits_probe(map, &function.probe);
	for (const char *const *name = (const char *[]){ "", "#a", "a.b", "get c", NULL }; *name; name++)
		free(source_map_function_name(map, *name, place, &function));
}

static void read_as_script(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	size_t at = size ? data[0] * strlen(text) / UINT8_MAX : 0;
	js_head_before(text, at);
	js_class_around(text, at);
	js_variable_around(text, at);
	AUTO_BUFFER decoded = { 0 };
	url_decode_data(text, &decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_as_script(data, size);
	SCOPED(source_map) map = NULL;
	SCOPED(error) refusal = source_map_parse(cursor_over(data, size), &map);
	if (refusal)
		return 0;
	vec_for_each(mapping, &map->mappings)
		ask(map, (struct script_place){ mapping->line, mapping->column });
	return 0;
}
