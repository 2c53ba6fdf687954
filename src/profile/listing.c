#include "profile/listing.h"

#include <inttypes.h>

#include "base/buffer.h"

enum { MAX_CALLEES_NAMED = 3 };

/* What only the building needs to know of a row. */
struct operand_address {
	uint64_t address;
	bool is_direct;
};

struct listing_builder {
	struct listing *listing;
	const struct tally *tally;
	uint32_t code_index;
	const struct code *code;
	VEC(struct operand_address) addresses; // One for each row.
};

uint32_t listing_row_at(const struct listing *listing, uint32_t offset)
{
	size_t before = vec_partition_point(&listing->rows, row, row->offset <= offset);
	return before && offset < listing->code->code->size ? (uint32_t)before - 1 : PROFILE_NONE;
}

uint32_t listing_row_of(const struct listing *listing, const struct profile_location *location)
{
	return listing_row_at(listing, location->offset - (location->returns && location->offset));
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/*
 * Data amid the code, or a patch, can put a decoder out of step. An instruction is known to begin wherever
 * a sample stopped or a call returned, so none is allowed to reach across such a place.
 */
static void decode_rows(struct listing_builder *builder, struct disassembler *disassembler)
{
	const struct tally *tally = builder->tally;
	const struct code *code = builder->code;
	struct listing *listing = builder->listing;

	AUTO_VEC(uint32_t) starts = { 0 };
	for (uint32_t at = tally->first_location_of_code[builder->code_index]; at != PROFILE_NONE;
	     at = tally->next_location[at])
		vec_push(&starts, MIN(tally->profile->locations.items[at].offset, code->size));
	vec_push(&starts, code->size);
	vec_sort(&starts, compare_offsets);

	const uint32_t *next_start = starts.items;
	for (uint32_t offset = 0; offset < code->size;) {
		while (*next_start <= offset)
			next_start++;
		struct disasm_insn insn = disassembler->decode(disassembler, code->bytes + offset,
							       *next_start - offset, code->start + offset);
		struct listing_row row = {
			.offset = offset,
			.size = insn.size,
			.mnemonic = intern_copy(&listing->strings, insn.mnemonic),
			.operands = intern_copy(&listing->strings, insn.operands),
			.comment = "",
			.flow = insn.flow,
			.target_row = PROFILE_NONE,
			// As for its frames, a call goes by its last byte.
			.site = code_site_at(code, insn.flow == FLOW_CALL ? offset + insn.size - 1 : offset),
		};
		vec_push(&listing->rows, row);
		vec_push(&builder->addresses, (struct operand_address){ insn.address, insn.is_direct });
		offset += insn.size;
	}
}

static void add_samples(const struct listing_builder *builder)
{
	const struct tally *tally = builder->tally;
	for (uint32_t at = tally->first_location_of_code[builder->code_index]; at != PROFILE_NONE;
	     at = tally->next_location[at]) {
		uint32_t row = listing_row_of(builder->listing, &tally->profile->locations.items[at]);
		if (row == PROFILE_NONE)
			continue;
		builder->listing->rows.items[row].self += tally->locations[at].self;
		builder->listing->rows.items[row].callees +=
			tally->locations[at].total - tally->locations[at].self;
	}
}

static void place_labels(const struct listing_builder *builder)
{
	struct listing *listing = builder->listing;
	for (size_t i = 0; i < listing->rows.count; i++) {
		uint64_t offset = builder->addresses.items[i].address - builder->code->start;
		bool is_recursion = offset == 0 && listing->rows.items[i].flow == FLOW_CALL;
		if (!builder->addresses.items[i].is_direct || offset >= builder->code->size || is_recursion)
			continue;
		uint32_t target = listing_row_at(listing, (uint32_t)offset);
		if (listing->rows.items[target].offset == offset) {
			listing->rows.items[i].target_row = target;
			listing->rows.items[target].label = 1;
		}
	}

	uint32_t labels = 0;
	vec_for_each(row, &listing->rows)
		row->label = row->label ? ++labels : 0;
}

static const char *name_of_address(const struct listing_builder *builder, uint64_t address)
{
	const struct call_targets *calls = &builder->listing->code->calls;
	size_t at = vec_partition_point(calls, call, call->address < address);
	if (at < calls->count && calls->items[at].address == address)
		return calls->items[at].name;
	return address == builder->code->start ? builder->code->function->name : NULL;
}

static void name_addresses(const struct listing_builder *builder)
{
	struct listing *listing = builder->listing;
	AUTO_BUFFER text = { 0 };
	for (size_t i = 0; i < listing->rows.count; i++) {
		struct listing_row *row = &listing->rows.items[i];
		struct operand_address operand = builder->addresses.items[i];
		const char *name = operand.address ? name_of_address(builder, operand.address) : NULL;
		if (!operand.is_direct) {
			row->comment = name ?: "";
			continue;
		}

		text.count = 0;
		buffer_puts(&text, row->operands);
		if (row->target_row != PROFILE_NONE)
			buffer_printf(&text, "L%u", listing->rows.items[row->target_row].label);
		else if (name)
			buffer_puts(&text, name);
		else
			buffer_printf(&text, "0x%" PRIx64, operand.address);
		row->named_target = name && row->target_row == PROFILE_NONE;
		row->operands = intern_copy(&listing->strings, buffer_text(&text));
	}
}

/* Samples that were under one row, in one function. */
struct row_callee {
	uint32_t row, function;
	uint64_t value;
};

static int compare_callees(const void *left, const void *right)
{
	const struct row_callee *a = left, *b = right;
	return COMPARE(a->row, b->row) ?: COMPARE(b->value, a->value) ?: COMPARE(a->function, b->function);
}

/* Such as "a 70%, b 20%, 4 more", or just the name if there is one. */
static void describe_callees(const struct listing_builder *builder, const struct row_callee *callees,
			     size_t count)
{
	const struct profile *profile = builder->tally->profile;
	struct listing_row *row = &builder->listing->rows.items[callees->row];
	const char *first = profile->functions.items[callees->function].name;
	if (count == 1 && row->named_target && strstr(row->operands, first))
		return;

	uint64_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += callees[i].value;

	AUTO_BUFFER text = { 0 };
	buffer_puts(&text, "-> ");
	for (size_t i = 0; i < MIN(count, MAX_CALLEES_NAMED); i++) {
		buffer_printf(&text, "%s%s", i ? ", " : "",
			      profile->functions.items[callees[i].function].name);
		if (count > 1)
			buffer_printf(&text, " %.0f%%", 100.0 * (double)callees[i].value / (double)total);
	}
	if (count > MAX_CALLEES_NAMED)
		buffer_printf(&text, ", %zu more", count - MAX_CALLEES_NAMED);
	row->comment = intern_copy(&builder->listing->strings, buffer_text(&text));
}

/* The bytes cannot say where a virtual call or an inline cache leads, but the stacks can. */
static void name_sampled_callees(const struct listing_builder *builder)
{
	const struct tally *tally = builder->tally;
	const struct profile *profile = tally->profile;
	CLEANUP(map_deinit) struct map values = { 0 };
	for (uint32_t at = tally->first_location_of_code[builder->code_index]; at != PROFILE_NONE;
	     at = tally->next_location[at]) {
		uint32_t row = listing_row_of(builder->listing, &profile->locations.items[at]);
		if (row == PROFILE_NONE || builder->listing->rows.items[row].flow != FLOW_CALL ||
		    !profile->locations.items[at].returns)
			continue;
		for (uint32_t stack = tally->first_callee_of_location[at]; stack != PROFILE_NONE;
		     stack = tally->next_callee[stack]) {
			uint32_t function =
				profile_location_frames(profile, profile_stack_location(profile, stack))
					->function;
			map_insert(&values, map_pair(row, function))->value += tally->stack_totals[stack];
		}
	}

	AUTO_VEC(struct row_callee) callees = { 0 };
	map_for_each(entry, &values)
		vec_push(&callees,
			 (struct row_callee){ map_key(entry) >> 32, (uint32_t)map_key(entry), entry->value });
	vec_sort(&callees, compare_callees);
	for (size_t first = 0, end = 0; first < callees.count; first = end) {
		while (end < callees.count && callees.items[end].row == callees.items[first].row)
			end++;
		describe_callees(builder, &callees.items[first], end - first);
	}
}

static bool was_running(const struct listing_builder *builder)
{
	const struct tally *tally = builder->tally;
	for (uint32_t at = tally->first_location_of_code[builder->code_index]; at != PROFILE_NONE;
	     at = tally->next_location[at]) {
		if (!tally->profile->locations.items[at].returns)
			return true;
	}
	return false;
}

static const char *why_no_bytes(const struct listing_builder *builder)
{
	const struct code *code = builder->code;
	if (code->size > CODE_MAX_BYTES)
		return "the code is larger than the 16 MiB that a recording keeps of one function";
	if (code->size <= 1)
		return "no symbol says where this code begins and ends; install the file's debug symbols";
	if (code->tier.kind == CODE_NATIVE && !was_running(builder))
		return "a recording keeps native code only if a sample stopped in it, and this was only a "
		       "caller; annotate what it calls";
	if (code->tier.kind == CODE_NATIVE)
		return "its file could not be read during the recording; record as its owner";
	return "whatever named this code gave no bytes, and it could not be read from the process in time; "
	       "have the runtime write a jitdump, which holds them";
}

struct listing *listing_create(const struct tally *tally, uint32_t code, enum disasm_syntax syntax)
{
	struct listing *listing = NEW(struct listing);
	listing->code = &tally->profile->codes.items[code];
	struct listing_builder builder = { listing, tally, code, listing->code->code };
	if (!builder.code->bytes || !builder.code->size) {
		listing->problem = why_no_bytes(&builder);
		return listing;
	}

	SCOPED(disassembler) disassembler = NULL;
	SCOPED(error) err = disassembler_create(listing->code->machine, syntax, &disassembler);
	if (err) {
		listing->problem = intern_copy(&listing->strings, err->message);
		return listing;
	}
	decode_rows(&builder, disassembler);
	add_samples(&builder);
	place_labels(&builder);
	name_addresses(&builder);
	name_sampled_callees(&builder);
	vec_free(&builder.addresses);
	return listing;
}

void listing_destroy(struct listing *listing)
{
	vec_free(&listing->rows);
	intern_table_deinit(&listing->strings);
	free(listing);
}

/* A slow path that lies out of line also ends with a jump back, but cannot be reached from its target. */
bool listing_closes_loop(const struct listing *listing, uint32_t last)
{
	enum { LONGEST_LOOP = 2000 };
	uint32_t first = listing->rows.items[last].target_row;
	if (first > last || last - first >= LONGEST_LOOP || listing->rows.items[last].flow == FLOW_CALL)
		return false;

	bool reached[LONGEST_LOOP] = { true };
	for (uint32_t i = first; i < last; i++) {
		const struct listing_row *row = &listing->rows.items[i];
		if (!reached[i - first])
			continue;
		if (row->target_row > i && row->target_row <= last)
			reached[row->target_row - first] = true;
		if (row->flow != FLOW_JUMP && row->flow != FLOW_RETURN && row->flow != FLOW_TRAP)
			reached[i + 1 - first] = true;
	}
	return reached[last - first];
}
