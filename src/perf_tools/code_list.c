#include "perf_tools/code_list.h"

#include "base/hash.h"
#include "base/map.h"

void code_list_deinit(struct code_list *list)
{
	vec_for_each(code, list)
		code_drop(*code);
	vec_free(list);
}

/* The sites of one function that share a caller are lines of one call. */
static void find_calls(struct code_lines *map, const struct code *code)
{
	CLEANUP(map_deinit) struct map numbers = { 0 };
	vec_for_each(site, &code->sites) {
		if (site->caller == NO_SITE) {
			vec_push(&map->call_of_site, ELF_NO_CALL);
			continue;
		}
		const char *callee = site->function->name;
		struct map_entry *number =
			map_insert(&numbers, hash_bytes(callee, strlen(callee), site->caller));
		if (!number->value) {
			const struct code_site *caller = &code->sites.items[site->caller];
			vec_push(&map->calls, (struct elf_call){ callee, caller->function->file, caller->line,
								 map->call_of_site.items[site->caller] });
			number->value = map->calls.count;
		}
		vec_push(&map->call_of_site, (uint32_t)number->value - 1);
	}
}

static struct elf_line line_of(const struct code_lines *map, const struct code *code,
			       const struct code_span *span)
{
	if (span->site == NO_SITE)
		return (struct elf_line){ span->offset, 0, code->function->file, ELF_NO_CALL };
	const struct code_site *site = &code->sites.items[span->site];
	return (struct elf_line){ span->offset, site->nameless ? site->nameless->line : site->line,
				  (site->nameless ?: site->function)->file,
				  map->call_of_site.items[span->site] };
}

void code_lines_fill(struct code_lines *map, const struct code *code)
{
	map->lines.count = map->calls.count = map->call_of_site.count = 0;
	find_calls(map, code);
	vec_for_each(span, &code->spans) {
		if (span->offset < code->size)
			vec_push(&map->lines, line_of(map, code, span));
	}
}

void code_lines_deinit(struct code_lines *map)
{
	vec_free(&map->lines);
	vec_free(&map->calls);
	vec_free(&map->call_of_site);
}
