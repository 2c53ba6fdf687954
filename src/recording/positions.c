#include "recording/positions.h"

void positions_pack(struct recording *recording, struct stored_code *stored)
{
	struct code *code = stored->code;
	if (!stored->is_packed) {
		stored->is_packed = true;
		stored->sites = (struct stored_rows){ recording->sites.count, code->sites.count };
		stored->spans = (struct stored_rows){ recording->spans.count, code->spans.count };
		// The recording holds the functions. Adding one turns NO_SITE into 0.
		vec_for_each(site, &code->sites)
			packed_push(&recording->sites, (uintptr_t)site->function, site->line,
				    site->caller + 1, site->column);
		vec_for_each(span, &code->spans)
			packed_push(&recording->spans, span->offset, span->site + 1);
	}
	vec_for_each(site, &code->sites)
		function_drop(site->function);
	vec_free(&code->sites);
	vec_free(&code->spans);
}

struct code_site positions_site(const struct recording *recording, const struct stored_code *stored,
				uint32_t site)
{
	if (!stored->is_packed)
		return stored->code->sites.items[site];
	const struct packed_table *sites = &recording->sites;
	size_t row = stored->sites.first + site;
	return (struct code_site){ (struct function *)(uintptr_t)packed_get(sites, row, 0),
				   packed_get(sites, row, 1), packed_get(sites, row, 2) - 1,
				   packed_get(sites, row, 3) };
}

static struct code_span packed_span(const struct recording *recording, const struct stored_code *stored,
				    size_t span)
{
	size_t row = stored->spans.first + span;
	return (struct code_span){ packed_get(&recording->spans, row, 0),
				   packed_get(&recording->spans, row, 1) - 1 };
}

void positions_unpack(const struct recording *recording, struct stored_code *stored)
{
	for (uint32_t i = 0; stored->is_packed && i < stored->sites.count; i++) {
		vec_push(&stored->code->sites, positions_site(recording, stored, i));
		function_hold(vec_last(&stored->code->sites)->function);
	}
	for (size_t i = 0; stored->is_packed && i < stored->spans.count; i++)
		vec_push(&stored->code->spans, packed_span(recording, stored, i));
}

uint32_t positions_site_at(const struct recording *recording, const struct stored_code *stored,
			   uint32_t offset)
{
	if (!stored->is_packed)
		return code_site_at(stored->code, offset);
	size_t low = 0, high = stored->spans.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (packed_span(recording, stored, middle).offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? packed_span(recording, stored, low - 1).site : NO_SITE;
}
