#include "code/code.h"

#include "base/intern.h"

struct code *code_create(struct function *function, struct tier tier, uint64_t start, uint32_t size)
{
	struct code *code = NEW(struct code);
	shared_init(&code->shared);
	code->function = function_hold(function);
	code->tier = tier;
	code->start = start;
	code->size = size;
	return code;
}

void code_drop(struct code *code)
{
	if (!code || !shared_drop(&code->shared))
		return;
	vec_for_each(site, &code->sites) {
		function_drop(site->function);
		function_drop(site->nameless);
	}
	vec_free(&code->sites);
	vec_free(&code->spans);
	vec_free(&code->facts);
	function_drop(code->function);
	free(code->announced_name);
	free(code->bytes);
	free(code->eh_frame.bytes);
	free(code);
}

uint32_t code_add_site(struct code *code, struct function *function, uint32_t line, uint32_t caller)
{
	uint32_t site = (uint32_t)code->sites.count;
	vec_push(&code->sites,
		 (struct code_site){ function_hold(function), line, caller < site ? caller : NO_SITE });
	return site;
}

void code_add_span(struct code *code, uint32_t offset, uint32_t site)
{
	if (code->spans.count && offset < vec_last(&code->spans)->offset)
		return;
	if (code->spans.count && offset == vec_last(&code->spans)->offset)
		code->spans.count--;
	if (site >= code->sites.count)
		site = NO_SITE;
	if (site != (code->spans.count ? vec_last(&code->spans)->site : NO_SITE))
		vec_push(&code->spans, (struct code_span){ offset, site });
}

uint32_t code_site_at(const struct code *code, uint32_t offset)
{
	size_t before = vec_partition_point(&code->spans, span, span->offset <= offset);
	return before ? code->spans.items[before - 1].site : NO_SITE;
}

bool code_has_columns(const struct code *code)
{
	vec_for_each(site, &code->sites) {
		if (site->function->in_script)
			return true;
	}
	return code->function->in_script;
}

void code_merge_sites(struct code *code)
{
	CLEANUP(intern_table_deinit) struct intern_table places = { 0 };
	AUTO_FREE uint32_t *merged = xcalloc(code->sites.count, sizeof(*merged));
	for (size_t i = 0; i < code->sites.count; i++) {
		struct code_site site = code->sites.items[i];
		site.caller = site.caller == NO_SITE ? NO_SITE : merged[site.caller];
		uint64_t key[] = { site.function->shared.serial, map_pair(site.line, site.column),
				   site.caller };
		bool added;
		merged[i] = intern(&places, key, sizeof(key), &added);
		if (added) {
			code->sites.items[merged[i]] = site;
		} else {
			function_drop(site.function);
			function_drop(site.nameless);
		}
	}
	code->sites.count = places.keys.count;

	AUTO_FREE __auto_type spans = code->spans;
	code->spans = (__typeof__(spans)){ 0 };
	vec_for_each(span, &spans)
		code_add_span(code, span->offset, span->site == NO_SITE ? NO_SITE : merged[span->site]);
}

void call_targets_deinit(struct call_targets *targets)
{
	vec_for_each(target, targets)
		free(target->name);
	vec_free(targets);
}
