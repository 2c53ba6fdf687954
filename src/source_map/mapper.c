#include "source_map/mapper.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "format/url.h"
#include "source_map/fit.h"
#include "source_map/names.h"

enum {
	MAX_REACH = 512, // Columns. Further from any mapping, text is taken for the bundler's own.
	NEAR_LINES = 4, // More than annotate and the viewer show around a line.
	MAX_NOTES = 100,
	USES_BETWEEN_SWEEPS = 1 << 18,
};

struct source_mapper {
	struct map_loader *loader;
	struct mapper_listener listener;
	struct map function_by_serial; // The original of each function.
	struct map module_by_source; // The top level of each source.
	struct map lines_told, scripts_told;
	uint64_t uses;
};

struct source_mapper *source_mapper_create(struct map_store *store)
{
	struct source_mapper *mapper = NEW(struct source_mapper);
	mapper->loader = map_loader_create(store);
	return mapper;
}

static void drop_functions(struct map *functions)
{
	map_for_each(entry, functions)
		function_drop(entry->pointer);
	map_deinit(functions);
}

static void forget(struct source_mapper *mapper)
{
	drop_functions(&mapper->function_by_serial);
	drop_functions(&mapper->module_by_source);
	map_deinit(&mapper->lines_told);
	map_deinit(&mapper->scripts_told);
}

void source_mapper_destroy(struct source_mapper *mapper)
{
	forget(mapper);
	map_loader_destroy(mapper->loader);
	free(mapper);
}

void source_mapper_begin(struct source_mapper *mapper, struct mapper_listener listener)
{
	forget(mapper);
	map_loader_sweep(mapper->loader);
	mapper->listener = listener;
}

static void tell(struct source_mapper *mapper, const struct script *script, bool is_warning, const char *text)
{
	if (mapper->scripts_told.count < MAX_NOTES &&
	    !map_insert(&mapper->scripts_told, script->hash)->value++)
		mapper->listener.note(mapper->listener.context, script, is_warning, text);
}

bool source_mapper_has_map(struct source_mapper *mapper, const struct script *script)
{
	return map_loader_find(mapper->loader, script)->map;
}

/* NULL if no map applies to the function. */
static const struct map_search *map_of(struct source_mapper *mapper, const struct function *function)
{
	if (!function->in_script)
		return NULL;
	const struct script *script = function->in_script->script;
	const struct map_search *found = map_loader_find(mapper->loader, script);
	if (found->problem)
		tell(mapper, script, found->is_warning, found->problem);
	if (!found->map || source_map_fits_probe(found->map, &function->in_script->probe))
		return found->map ? found : NULL;

	AUTO_FREE char *text =
		xasprintf("the source map of %s does not fit some of its functions, which keep "
			  "their generated names; build the two together",
			  *script->name ? script->name : "evaluated code");
	tell(mapper, script, true, text);
	return NULL;
}

static struct script_place place_of(struct source_position position)
{
	int64_t line = (int64_t)position.line - 1 - position.function->in_script->script->line_offset;
	return position.line && position.column && line >= 0
		       ? (struct script_place){ (uint32_t)line, position.column - 1 }
		       : SCRIPT_NOWHERE;
}

static const struct source_mapping *mapping_at(const struct source_map *map, struct script_place place)
{
	const struct source_mapping *mapping = source_map_find(map, place.line, place.column);
	return mapping && place.column - mapping->column <= MAX_REACH ? mapping : NULL;
}

static struct source_position start_of(struct function *function)
{
	return (struct source_position){ function, function->line, function->column };
}

static struct function *create_function(const struct map_search *found, uint32_t source, const char *name,
					uint32_t line, uint32_t column)
{
	AUTO_FREE char *path = url_resolve(found->path, found->map->sources.items[source].url);
	AUTO_FREE char *file = text_printable(path), *printable_name = text_printable(name);
	return javascript_function(printable_name, file, line, column);
}

/* A script's top level has no one original, and neither has a bundler's own function. */
static const struct source_mapping *mapping_of(const struct source_map *map, struct function *function)
{
	struct script_place start = place_of(start_of(function));
	if (!start.line && !start.column && javascript_is_anonymous(function->name))
		return NULL;
	// Where the compiler wrote the heading itself, the first parameter is still the programmer's.
	return mapping_at(map, start)
		       ?: mapping_at(map, (struct script_place){ start.line, start.column + 1 });
}

static struct function *original_function(struct source_mapper *mapper, const struct map_search *found,
					  struct function *function, const struct source_mapping *start)
{
	struct map_entry *entry = map_insert(&mapper->function_by_serial, function->shared.serial);
	if (!entry->pointer) {
		AUTO_FREE char *name = source_map_function_name(
			found->map, javascript_is_anonymous(function->name) ? "" : function->name,
			place_of(start_of(function)), function->in_script);
		entry->pointer = create_function(found, start->source, name, start->original_line + 1,
						 start->original_column + 1);
	}
	return entry->pointer;
}

static struct function *original_module(struct source_mapper *mapper, const struct map_search *found,
					uint32_t source)
{
	uint64_t key = hash_bytes(&source, sizeof(source), (uintptr_t)found);
	struct map_entry *entry = map_insert(&mapper->module_by_source, key);
	return entry->pointer = entry->pointer ?: create_function(found, source, "", 1, 1);
}

static void tell_lines(struct source_mapper *mapper, struct source_map *map, const char *file,
		       const struct source_mapping *mapping)
{
	if (!map->sources.items[mapping->source].text)
		return;
	uint64_t key = hash_bytes(file, strlen(file), (uintptr_t)&map->sources.items[mapping->source]);
	for (uint32_t line = mapping->original_line - MIN(mapping->original_line, NEAR_LINES);
	     line <= mapping->original_line + NEAR_LINES; line++) {
		if (map_insert(&mapper->lines_told, key + line)->value++)
			continue;
		struct cursor whole = source_map_line(map, mapping->source, line);
		if (!whole.next)
			continue;
		AUTO_FREE char *text =
			xstrndup((const char *)whole.next, MIN(whole.left, SOURCE_LINE_MAX_SIZE));
		mapper->listener.line(mapper->listener.context, file, line + 1, text);
	}
}

static struct source_position translate(struct source_mapper *mapper, struct source_position position)
{
	const struct map_search *found = map_of(mapper, position.function);
	if (!found)
		return position;
	const struct source_mapping *start = mapping_of(found->map, position.function),
				    *here = mapping_at(found->map, place_of(position));
	struct source_position original = { 0 };
	if (start) {
		original.function = original_function(mapper, found, position.function, start);
		tell_lines(mapper, found->map, original.function->file, start);
	} else if (here && javascript_is_anonymous(position.function->name)) {
		original.function = original_module(mapper, found, here->source);
	} else {
		return position;
	}

	// A line is one of its function's file, so code that a bundler moved in from another has none.
	if (here && (!start || start->source == here->source)) {
		original.line = here->original_line + 1;
		tell_lines(mapper, found->map, original.function->file, here);
	}
	return original;
}

/* For a long recording of a program that keeps making scripts. */
static void bound_memory(struct source_mapper *mapper)
{
	if (++mapper->uses % USES_BETWEEN_SWEEPS == 0)
		source_mapper_begin(mapper, mapper->listener);
}

struct source_position source_mapper_position(struct source_mapper *mapper, struct source_position position)
{
	if (position.function->in_script)
		bound_memory(mapper);
	return translate(mapper, position);
}

/* The code of a top level is that of one source if all its lines are, and else stays the bundle's. */
static struct function *function_of_code(struct source_mapper *mapper, const struct code *code,
					 const struct source_position *positions)
{
	struct function *own = translate(mapper, (struct source_position){ code->function }).function;
	struct function *module = NULL;
	for (size_t i = 0; own == code->function && i < code->sites.count; i++) {
		if (code->sites.items[i].caller != NO_SITE || positions[i].function == own)
			continue;
		if (module && module != positions[i].function)
			return own;
		module = positions[i].function;
	}
	return module ?: own;
}

struct code *source_mapper_code(struct source_mapper *mapper, const struct code *code)
{
	if (!code_has_columns(code))
		return NULL;
	bound_memory(mapper);
	AUTO_VEC(struct source_position) positions = { 0 };
	bool changed = false;
	vec_for_each(site, &code->sites) {
		vec_push(&positions, translate(mapper, (struct source_position){ site->function, site->line,
										 site->column }));
		changed |= vec_last(&positions)->function != site->function;
	}
	struct function *own = function_of_code(mapper, code, positions.items);
	if (!changed && own == code->function)
		return NULL;

	struct code *mapped = code_create(own, code->tier, code->start, code->size);
	mapped->coarse = code->coarse;
	mapped->short_lived = code->short_lived;
	mapped->compiled_ns = code->compiled_ns;
	for (size_t i = 0; i < positions.count; i++) {
		struct source_position position = positions.items[i];
		if (position.function == code->function && own != code->function)
			position = (struct source_position){ own };
		code_add_site(mapped, position.function, position.line, code->sites.items[i].caller);
		vec_last(&mapped->sites)->column = position.column;
	}
	vec_for_each(span, &code->spans)
		code_add_span(mapped, span->offset, span->site);
	code_merge_sites(mapped);
	return mapped;
}
