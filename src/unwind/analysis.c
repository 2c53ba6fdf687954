/* Steps out of code without unwind data by what its instructions do, and believes only a checked result. */
#include "arch/frame_rule.h"
#include "arch/insn.h"
#include "base/hash.h"
#include "unwind/frame_setup.h"
#include "unwind/unwinder_private.h"

enum {
	MAX_JOINED_FRAME_SIZE = 1024, // What code that was jumped into may have added to its host's frame.
	MAX_WRAPPER_SIZE = 512,
	MAX_SCANNED_FRAME_SIZE = 4096,
	FIRST_SETUP_REACH = 1 << 10, // How far before the pc to look for the making of its frame.
	LAST_SETUP_REACH = 4 << 10,
	MAX_SETUP_JUMPS = 3,
	READ_AHEAD = 256,
};

#define NO_HEIGHT UINT64_MAX

/* What the instructions at one place come to. Interned, with only as many rules as there are. */
struct code_analysis {
	uint32_t rule_count;
	uint16_t may_use_fp, has_record;
	uint64_t fp_height; // How far a frame pointer that is not known must be above the sp, or NO_HEIGHT.
	struct frame_rule rules[MAX_FRAME_RULES + 1];
};

struct source {
	struct walk *walk;
	const struct suspect *suspect;
	uint64_t function_start, function_end; // If the search must stay inside one that has unwind data.
	uint64_t held_address;
	size_t held_size;
	uint8_t held[READ_AHEAD];
};

static size_t read_code(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
	struct source *source = context;
	const struct code *code = source->suspect ? source->suspect->code : NULL;
	uint64_t offset = code ? address - source->suspect->start : 0;
	if (code && code->bytes && offset < code->size) {
		size = MIN(size, code->size - offset);
		memcpy(bytes, code->bytes + offset, size);
		return size;
	}

	offset = address - source->held_address;
	if (offset > source->held_size || source->held_size - offset < size) {
		source->held_address = address;
		source->held_size = walk_read_code(source->walk, address, source->held, sizeof(source->held));
		offset = 0;
	}
	size = MIN(size, source->held_size - offset);
	memcpy(bytes, source->held + offset, size);
	return size;
}

static const struct cfi_row *native_row(const struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = process_mapping_at(walk->process, address);
	return mapping && mapping->image ? cfi_find(image_cfi(mapping->image), address - mapping->bias)
					 : NULL;
}

static bool is_described(void *context, uint64_t address)
{
	return native_row(((struct source *)context)->walk, address);
}

static struct frame_setup read_setup(struct walk *walk, uint64_t pc, bool returns)
{
	uint8_t bytes[LAST_SETUP_REACH + LAST_SETUP_REACH / 4];
	struct frame_setup setup = { 0 };
	for (size_t reach = FIRST_SETUP_REACH; reach <= LAST_SETUP_REACH && !setup.has_record && !setup.entry;
	     reach *= 4) {
		uint64_t before = MIN(pc - walk->mapping->start, reach);
		struct code_window window = { HOST_MACHINE, pc - before, bytes };
		window.size = walk_read_code(walk, window.address, bytes, before + reach / 4);
		if (window.size > before)
			setup = frame_setup_at(&window, pc, returns);
	}
	return setup;
}

static struct frame_setup find_setup(struct walk *walk)
{
	const struct mapping *mapping = walk->mapping;
	struct frame_setup setup = read_setup(walk, walk_pc(walk), !walk->interrupted);
	for (int i = 0;
	     i < MAX_SETUP_JUMPS && setup.jumps_to >= mapping->start && setup.jumps_to < mapping->end; i++) {
		setup = read_setup(walk, setup.jumps_to, false);
		setup.entry = 0;
	}
	return setup;
}

/* @param entry 0 if the prologue was too far away to be seen. */
static uint64_t measure_from_prologue(struct walk *walk, const struct code_reader *reader, uint64_t entry)
{
	const struct mapping *mapping = walk->mapping;
	uint64_t start, end, height;
	if (!entry && image_guess_bounds(mapping->image, walk_lookup_pc(walk) - mapping->bias, &start, &end))
		entry = start + mapping->bias;
	return entry && frame_fp_height(reader, entry, walk_pc(walk), &height) ? height : NO_HEIGHT;
}

static void analyse(struct walk *walk, const struct suspect *suspect, struct code_analysis *analysis)
{
	const struct mapping *mapping = walk->mapping;
	struct source source = { walk, suspect };
	struct code_reader reader = { read_code, is_described, &source,
				      suspect ? suspect->start + suspect->code->size : 0 };
	struct frame_rules found;
	frame_rules_to_return(&reader, walk_pc(walk), &found);
	memcpy(analysis->rules, found.rules, found.count * sizeof(*found.rules));
	analysis->rule_count = (uint32_t)found.count;

	// With no bytes to go by, the frame pointer is the only hope.
	uint8_t byte;
	analysis->may_use_fp = found.addresses_by_fp || !read_code(&source, walk_lookup_pc(walk), &byte, 1);
	if (found.count && frame_rule_uses_fp(&found.rules[0]) && regs_has(&walk->regs, REG_FP))
		return;

	uint64_t entry = suspect ? suspect->start : 0;
	if (mapping->image) {
		struct frame_setup setup = find_setup(walk);
		struct symbol symbol;
		analysis->has_record = setup.has_record;
		if (setup.has_record && !regs_has(&walk->regs, REG_FP))
			analysis->fp_height = measure_from_prologue(walk, &reader, setup.entry);
		if (!found.count)
			entry = image_symbol_at(mapping->image, walk_lookup_pc(walk) - mapping->bias, &symbol)
					? symbol.elf_vaddr + mapping->bias
					: setup.entry;
	}
	if (entry &&
	    frame_rule_from_entry(&reader, entry, walk_pc(walk), &analysis->rules[analysis->rule_count]))
		analysis->rule_count++;
}

static const struct code_analysis *analysis_at(struct walk *walk, const struct suspect *suspect)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t place[] = { walk_pc(walk), map_pair(walk->interrupted, regs_has(&walk->regs, REG_FP)), 0,
			     0 };
	if (suspect || walk->mapping->image) {
		place[2] = suspect ? suspect->code->shared.serial : image_serial(walk->mapping->image);
		place[3] = suspect ? suspect->start : walk->mapping->bias;
	} else {
		place[3] = memory_epoch(walk->process->memory);
	}

	struct map_entry *entry =
		cache_insert(&unwinder->analysis_by_place, hash_bytes(place, sizeof(place), 0));
	if (!entry->pointer) {
		struct code_analysis analysis = { .fp_height = NO_HEIGHT };
		analyse(walk, suspect, &analysis);
		size_t size = offsetof(struct code_analysis, rules) +
			      analysis.rule_count * sizeof(struct frame_rule);
		entry->pointer = (void *)intern_get(&unwinder->analyses,
						    intern(&unwinder->analyses, &analysis, size, NULL));
	}
	return entry->pointer;
}

static bool evaluate(struct walk *walk, const struct term *term, uint64_t *value_out)
{
	if (!regs_has(&walk->regs, term->base))
		return false;
	uint64_t value = walk->regs.value[term->base] + (uint64_t)term->offsets[0];
	for (uint32_t i = 1; i <= term->loads; i++) {
		if (!walk_read(walk, value, &value))
			return false;
		value += (uint64_t)term->offsets[i];
	}
	*value_out = value;
	return true;
}

/* Whether calling @p target leads into the function from @p start to @p end. */
static bool leads_into(struct walk *walk, uint64_t target, uint64_t start, uint64_t end)
{
	if (target - start < end - start)
		return true;

	// It may be a wrapper that ends by jumping there.
	uint8_t bytes[MAX_WRAPPER_SIZE];
	uint64_t wrapper_start, wrapper_end;
	const struct mapping *mapping = process_mapping_at(walk->process, target);
	if (!mapping || !mapping->image ||
	    !image_function_bounds(mapping->image, target - mapping->bias, &wrapper_start, &wrapper_end))
		return false;
	size_t size =
		walk_read_code(walk, target, bytes, MIN(sizeof(bytes), wrapper_end + mapping->bias - target));
	struct insn insn;
	for (size_t at = 0; at < size && insn_decode(HOST_MACHINE, bytes + at, size - at, target + at, &insn);
	     at += insn.size) {
		if (insn.flow == FLOW_JUMP && insn.target - start < end - start)
			return true;
	}
	return false;
}

static bool was_call_into(struct walk *walk, uint64_t return_address, uint64_t start, uint64_t end)
{
	uint8_t before[sizeof(uint64_t)];
	if (walk_read_code(walk, return_address - sizeof(before), before, sizeof(before)) != sizeof(before))
		return false;
	uint64_t target = insn_last_call_target(before, sizeof(before), return_address);
	return target && leads_into(walk, target, start, end);
}

/*
 * Code that ends by jumping into a native function is either making a tail call, or runs in that
 * function's frame, as a trace does in its interpreter's. It may have added to that frame, so look further
 * up for a return address, but only for one whose call was to that very function.
 */
static bool step_through_host(struct walk *trial, uint64_t host_pc)
{
	const struct mapping *mapping = process_mapping_at(trial->process, host_pc);
	const struct cfi_row *row = native_row(trial, host_pc);
	uint64_t start = 0, end = 0, sp = walk_sp(trial);
	if (!row)
		return false;
	image_function_bounds(mapping->image, host_pc - mapping->bias, &start, &end);
	start += mapping->bias;
	end += mapping->bias;
	regs_set(&trial->regs, REG_PC, host_pc);

	for (uint64_t added = 0; added <= MAX_JOINED_FRAME_SIZE; added += sizeof(uint64_t)) {
		struct walk attempt = *trial;
		regs_set(&attempt.regs, REG_SP, sp + added);
		if (walk_step_by_row(&attempt, row) != STEP_CALLER ||
		    !walk_is_return_address(&attempt, walk_pc(&attempt)))
			continue;
		bool is_tail_call = added == 0 && walk_sp(&attempt) <= sp + CALL_PUSH_SIZE;
		if (is_tail_call || was_call_into(&attempt, walk_pc(&attempt), start, end)) {
			*trial = attempt;
			return true;
		}
	}
	return false;
}

static bool try_rule(struct walk *walk, const struct frame_rule *rule)
{
	struct walk trial = *walk;
	trial.regs.known = 0;
	trial.interrupted = trial.sp_is_low = false;
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		uint64_t value;
		if (evaluate(walk, &rule->regs[reg], &value))
			regs_set(&trial.regs, reg, reg == REG_PC ? regs_code_address(value) : value);
		else
			regs_forget(&trial.regs, reg);
	}
	bool sound = regs_has(&trial.regs, REG_SP) &&
		     (rule->joins ? step_through_host(&trial, rule->joins)
				  : walk_is_return_address(walk, walk_pc(&trial))) &&
		     walk_sp(&trial) >= walk_sp(walk);
	if (sound)
		*walk = trial;
	return sound;
}

static bool try_frame_pointer(struct walk *walk)
{
	struct walk trial = *walk;
	bool sound =
		walk_return_by_fp(&trial) == STEP_CALLER && walk_is_return_address(&trial, walk_pc(&trial));
	walk->ran_out |= trial.ran_out;
	if (sound)
		*walk = trial;
	return sound;
}

/* A blocked thread's frame pointer is not known until some function has saved it. */
static bool try_own_record(struct walk *walk, const struct code_analysis *analysis)
{
	if (regs_has(&walk->regs, REG_FP) || analysis->fp_height == NO_HEIGHT)
		return try_frame_pointer(walk);
	regs_set(&walk->regs, REG_FP, walk_sp(walk) + analysis->fp_height);
	if (try_frame_pointer(walk))
		return true;
	regs_forget(&walk->regs, REG_FP);
	return false;
}

enum step_result walk_step_by_analysis(struct walk *walk, const struct suspect *suspect)
{
	// A function that has its frame pointer at one call has it at all, which saves most of the work.
	struct cache *uses_fp = &walk->unwinder->code_uses_fp;
	bool at_call = suspect && !walk->interrupted;
	if (at_call && cache_find(uses_fp, suspect->code->shared.serial) && try_frame_pointer(walk))
		return STEP_CALLER;

	// Rules that count from a stack pointer that is too low could find a stale return address.
	if (walk->sp_is_low && try_frame_pointer(walk))
		return STEP_CALLER;

	const struct code_analysis *analysis = analysis_at(walk, suspect);

	// The search for a return runs on into the next function if this call never returns.
	if (analysis->has_record && !walk->interrupted && try_own_record(walk, analysis))
		return STEP_CALLER;
	for (uint32_t i = 0; i < analysis->rule_count; i++) {
		const struct frame_rule *rule = &analysis->rules[i];
		if (!try_rule(walk, rule))
			continue;
		if (at_call && frame_rule_uses_fp(rule))
			cache_insert(uses_fp, suspect->code->shared.serial);
		return STEP_CALLER;
	}
	return (analysis->may_use_fp || analysis->has_record) && try_own_record(walk, analysis) ? STEP_CALLER
												: STEP_BROKEN;
}

/* If there is none, the record at the frame pointer must hold this function's. */
static bool may_have_return_below_fp(struct walk *walk)
{
	if (!CALL_PUSH_SIZE || walk_fp(walk) - walk_sp(walk) > MAX_SCANNED_FRAME_SIZE)
		return true;
	for (uint64_t at = walk_sp(walk), word; at < walk_fp(walk); at += sizeof(word)) {
		if (!walk_read(walk, at, &word) || walk_is_return_address(walk, word))
			return true;
	}
	return false;
}

enum step_result walk_skip_to_record(struct walk *walk)
{
	struct walk caller = *walk;
	if (!try_frame_pointer(&caller))
		return STEP_BROKEN;
	if (may_have_return_below_fp(walk)) {
		// A register that holds just any address might point at what an earlier call left behind.
		struct walk beyond = caller;
		beyond.mapping = process_mapping_at(walk->process, walk_lookup_pc(&beyond));
		if (walk_step_default(&beyond) == STEP_BROKEN && !try_frame_pointer(&beyond))
			return STEP_BROKEN;
		walk_push_mark(walk, MARK_PARTIAL);
	}
	*walk = caller;
	return STEP_CALLER;
}

static bool is_outside_function(void *context, uint64_t address)
{
	const struct source *source = context;
	return address < source->function_start || address >= source->function_end;
}

static bool measure_fp_height(struct walk *walk, uint64_t *height_out)
{
	const struct mapping *mapping = walk->mapping;
	uint64_t start, end;
	if (!image_function_bounds(mapping->image, walk_lookup_pc(walk) - mapping->bias, &start, &end))
		return false;
	struct source source = { walk, .function_start = start + mapping->bias,
				 .function_end = end + mapping->bias };
	return frame_fp_height(
		&(struct code_reader){ read_code, is_outside_function, &source, source.function_end },
		source.function_start, walk_pc(walk), height_out);
}

enum step_result walk_step_without_fp(struct walk *walk, const struct cfi_row *row)
{
	uint64_t place[] = { image_serial(walk->mapping->image), walk_pc(walk) - walk->mapping->bias },
		 height;
	struct map_entry *known =
		cache_insert(&walk->unwinder->fp_heights, hash_bytes(place, sizeof(place), 0));
	if (!known->value)
		known->value = measure_fp_height(walk, &height) ? height + 1 : NO_HEIGHT;
	if (known->value == NO_HEIGHT)
		return STEP_BROKEN;

	struct walk trial = *walk;
	regs_set(&trial.regs, REG_FP, walk_sp(walk) + known->value - 1);
	bool sound = walk_step_by_row(&trial, row) == STEP_CALLER &&
		     walk_is_return_address(&trial, walk_pc(&trial));
	walk->ran_out |= trial.ran_out;
	if (sound)
		*walk = trial;
	return sound ? STEP_CALLER : STEP_BROKEN;
}
