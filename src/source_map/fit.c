#include "source_map/fit.h"

/* Some tools misplace a mapping now and then. A shift of the text misplaces many of those that follow. */
enum { FORGIVEN_IN_PROBE = 1, FORGIVEN_ONE_IN = 50, LEAST_FOR_A_GUESS = 6 };

struct fit_score {
	unsigned seen, misplaced;
};

/* Some tools map every character. */
static bool continues(const struct source_mapping *before, const struct source_mapping *mapping)
{
	return before->line == mapping->line && before->column + 1 == mapping->column &&
	       before->original_column + 1 == mapping->original_column && mapping->name == SOURCE_MAP_NONE;
}

static struct fit_score score_probe(const struct source_map *map, const struct script_probe *probe)
{
	struct fit_score score = { 0 };
	for (size_t i = source_map_first_from(map, probe->from.line, probe->from.column);
	     i < map->mappings.count; i++) {
		const struct source_mapping *mapping = &map->mappings.items[i];
		uint32_t bit = mapping->column - probe->from.column;
		if (mapping->line != probe->from.line || bit >= SCRIPT_PROBE_COLUMNS)
			break;
		if (!bit || mapping->source == SOURCE_MAP_NONE || (i && continues(mapping - 1, mapping)))
			continue;
		score.seen++;
		uint64_t barred = probe->no_token | (mapping->name == SOURCE_MAP_NONE ? 0 : probe->no_name);
		score.misplaced += barred >> bit & 1;
	}
	return score;
}

bool source_map_fits_probe(const struct source_map *map, const struct script_probe *probe)
{
	return score_probe(map, probe).misplaced <= FORGIVEN_IN_PROBE;
}

static bool has_more_lines(const struct source_map *map, const struct script *script)
{
	for (size_t i = source_map_first_from(map, script->line_count, 0); i < map->mappings.count; i++) {
		if (map->mappings.items[i].source != SOURCE_MAP_NONE && map->mappings.items[i].column)
			return true;
	}
	return false;
}

bool source_map_fits_script(const struct source_map *map, const struct script *script, bool is_guess)
{
	struct fit_score total = { 0 };
	vec_for_each(probe, &script->probes) {
		struct fit_score score = score_probe(map, probe);
		if (score.misplaced > 2 * FORGIVEN_IN_PROBE) // More is at stake than one function.
			return false;
		total.seen += score.seen;
		total.misplaced += score.misplaced;
	}
	return total.misplaced <= 1 + total.seen / FORGIVEN_ONE_IN && !has_more_lines(map, script) &&
	       (!is_guess || total.seen >= LEAST_FOR_A_GUESS);
}
