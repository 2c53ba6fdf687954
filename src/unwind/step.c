/* The step out of a frame that no runtime owns. */
#include <unistd.h>

#include "arch/insn.h"
#include "source/sampler.h"
#include "unwind/unwinder_private.h"

enum {
	ENTRY_CODE_SIZE = 128, // The loader's entry point has no unwind data to say that it is the root.
	EXIT_CODE_SIZE = 32,
	MAX_OPEN_TABLES = 1024,
	MAX_ANALYSES = 1 << 18,
};

static bool read_stack(void *walk, uint64_t remote_addr, uint64_t *value_out)
{
	return walk_read(walk, remote_addr, value_out);
}

static enum step_result follow_row(struct walk *walk, const struct cfi_row *row)
{
	enum cfi_result result = cfi_step(row, (struct stack_reader){ read_stack, walk }, &walk->regs);
	if (result == CFI_OUTERMOST || result == CFI_FAILED)
		return result == CFI_OUTERMOST ? STEP_ROOT : STEP_BROKEN;
	walk->interrupted = result == CFI_INTERRUPTED;
	walk->sp_is_low = false;
	return STEP_CALLER;
}

/* A row may count from the stack pointer even if its function keeps a frame pointer, which then gives it. */
enum step_result walk_step_by_row(struct walk *walk, const struct cfi_row *row)
{
	uint64_t sp = walk->sp_is_low ? cfi_sp_from_fp(row, walk_fp(walk)) : 0;
	if (sp > walk_sp(walk)) {
		struct walk trial = *walk;
		regs_set(&trial.regs, REG_SP, sp);
		if (follow_row(&trial, row) == STEP_CALLER &&
		    walk_is_return_address(&trial, walk_pc(&trial))) {
			*walk = trial;
			return STEP_CALLER;
		}
	}
	return follow_row(walk, row);
}

static enum step_result step_signal_frame(struct walk *walk)
{
	struct regs regs = { 0 };
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		uint64_t value;
		if (!walk_read(walk, walk_sp(walk) + regs_offset_in_signal_frame(reg), &value))
			return STEP_BROKEN;
		regs_set(&regs, reg, value);
	}
	walk->regs = regs;
	walk->interrupted = true;
	walk->sp_is_low = false;
	return STEP_CALLER;
}

/*
 * The kernel's copy of a stack ends at the first page that was never touched, such as the middle of a
 * large array. Reading such pages maps the shared page of zeroes there, and later copies are whole.
 */
static bool bridge_gap(struct walk *walk)
{
	const struct sample_event *sample = &walk->event->sample;
	uint64_t depth = walk->missed_addr - sample->stack.remote_addr, page = (uint64_t)getpagesize(),
		 at = sample->stack.remote_addr + sample->stack.size;
	if (sample->stack_cut || walk->missed_addr < at || depth >= CAPTURE_MAX_STACK)
		return false;
	if (depth >= MAX_STACK_COPY) // Only a capture reaches that far.
		at = walk->missed_addr;
	for (uint8_t byte; (at & -page) <= walk->missed_addr; at += page) {
		if (!memory_read(walk->process->memory, at & -page, &byte, 1))
			return false;
	}
	return true;
}

static enum step_result step_native(struct walk *walk, const struct cfi_row *row)
{
	walk->missed_addr = 0;
	enum step_result result = walk_step_by_row(walk, row);
	if (result == STEP_BROKEN && !regs_has(&walk->regs, REG_FP))
		result = walk_step_without_fp(walk, row);
	walk->ran_out |= result == STEP_BROKEN && bridge_gap(walk);
	return result;
}

static void drop_cfi(void *cfi)
{
	cfi_destroy(cfi);
}

static const struct cache_policy cfi_policy = { CACHE_IDLE_NS, drop_cfi };

void unwinder_expire_steps(struct unwinder *unwinder, uint64_t now_ns)
{
	cache_expire(&unwinder->cfi_by_code, &cfi_policy, now_ns);
	cache_expire(&unwinder->analysis_by_place, &cache_of_costly_values, now_ns);
	cache_expire(&unwinder->code_uses_fp, &cache_of_costly_values, now_ns);
	cache_expire(&unwinder->follows_call, &cache_of_costly_values, now_ns);
	cache_expire(&unwinder->fp_heights, &cache_of_costly_values, now_ns);
}

void unwinder_forget_steps(struct unwinder *unwinder)
{
	cache_clear(&unwinder->cfi_by_code, &cfi_policy);
	cache_clear(&unwinder->analysis_by_place, &cache_of_costly_values);
	cache_clear(&unwinder->code_uses_fp, &cache_of_costly_values);
	cache_clear(&unwinder->follows_call, &cache_of_costly_values);
	cache_clear(&unwinder->fp_heights, &cache_of_costly_values);
	intern_table_deinit(&unwinder->analyses);
}

static const struct cfi_row *producers_row(struct walk *walk, const struct suspect *suspect)
{
	const struct code *code = suspect->code;
	if (!code->eh_frame.size)
		return NULL;
	struct map_entry *entry = cache_insert(&walk->unwinder->cfi_by_code, code->shared.serial);
	if (!entry->pointer)
		entry->pointer =
			cfi_from_eh_frame(code->eh_frame.bytes, code->eh_frame.size, code->eh_frame.address);
	return cfi_find(entry->pointer, walk_lookup_pc(walk) - suspect->start + code->start);
}

/* Producers' unwind data is wrong often enough to be checked like any other guess. */
static enum step_result step_as(struct walk *walk, const struct suspect *suspect)
{
	const struct cfi_row *row = producers_row(walk, suspect);
	struct walk trial = *walk;
	if (row && walk_step_by_row(&trial, row) == STEP_CALLER &&
	    walk_is_return_address(&trial, walk_pc(&trial))) {
		*walk = trial;
		return STEP_CALLER;
	}
	return walk_step_by_analysis(walk, suspect);
}

/* Two functions that leave by the same frame record may still drop different numbers of arguments. */
static bool is_same_caller(const struct walk *walk, const struct walk *a, const struct walk *b)
{
	bool by_same_record = walk_fp(a) == walk_fp(b) && walk_fp(a) > walk_fp(walk);
	return walk_pc(a) == walk_pc(b) && (walk_sp(a) == walk_sp(b) || by_same_record);
}

/* If the frame may be in any of several functions, those that give a caller must give the same one. */
static enum step_result step_generated(struct walk *walk)
{
	const struct suspects *suspects = generated_suspects(walk);
	if (suspects->count <= 1)
		return suspects->count ? step_as(walk, &suspects->list[0])
				       : walk_step_by_analysis(walk, NULL);

	struct walk agreed = { 0 };
	for (size_t i = 0; i < suspects->count; i++) {
		struct walk trial = *walk;
		enum step_result result = step_as(&trial, &suspects->list[i]);
		walk->ran_out |= trial.ran_out;
		if (result != STEP_CALLER)
			continue;
		if (agreed.process && !is_same_caller(walk, &agreed, &trial))
			return STEP_BROKEN;
		if (!agreed.process || walk_sp(&trial) < walk_sp(&agreed))
			agreed = trial;
	}
	if (!agreed.process)
		return STEP_BROKEN;
	*walk = agreed;
	return STEP_CALLER;
}

/*
 * musl has no unwind data, and the functions that call main and a thread's routine never return. They are
 * known by what they do with the result.
 */
static bool goes_on_to_exit(struct walk *walk)
{
	uint8_t bytes[EXIT_CODE_SIZE];
	size_t size = walk->interrupted ? 0 : walk_read_code(walk, walk_pc(walk), bytes, sizeof(bytes));
	struct insn insn;
	for (size_t at = 0;
	     at < size && insn_decode(HOST_MACHINE, bytes + at, size - at, walk_pc(walk) + at, &insn);
	     at += insn.size) {
		if (insn.flow != FLOW_NEXT)
			return insn.flow == FLOW_CALL && insn.target &&
			       (insn.target == mapping_export(walk->mapping, "exit") ||
				insn.target == mapping_export(walk->mapping, "pthread_exit"));
	}
	return false;
}

enum step_result walk_step_default(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct mapping *mapping = walk->mapping;
	if (!mapping || !regs_has(&walk->regs, REG_SP))
		return STEP_BROKEN;
	if (cache_count(&unwinder->cfi_by_code) > MAX_OPEN_TABLES ||
	    MAX(cache_count(&unwinder->analysis_by_place), unwinder->analyses.keys.count) > MAX_ANALYSES)
		unwinder_forget_steps(unwinder);
	if (mapping->kind == MAPPING_GENERATED)
		return step_generated(walk);

	if (mapping->image) {
		uint64_t vaddr = walk_lookup_pc(walk) - mapping->bias;
		const struct cfi_row *row = cfi_find(image_cfi(mapping->image), vaddr);
		if (row)
			return step_native(walk, row);
		if (walk_is_signal_return(walk, walk_pc(walk)))
			return step_signal_frame(walk);
		if (vaddr - image_entry(mapping->image) < ENTRY_CODE_SIZE)
			return STEP_ROOT;
	}
	walk->missed_addr = 0;
	enum step_result result = walk_step_by_analysis(walk, NULL);
	if (result != STEP_BROKEN || !mapping->image)
		return result;
	walk->ran_out |= bridge_gap(walk);
	return goes_on_to_exit(walk) ? STEP_ROOT : STEP_BROKEN;
}

enum step_result walk_skip_frame(struct walk *walk)
{
	enum step_result result = walk_step_default(walk);
	if (result != STEP_CALLER)
		return result;
	walk->mapping = process_mapping_at(walk->process, walk_lookup_pc(walk));
	return walk_pc(walk) ? STEP_CALLER : STEP_ROOT;
}
