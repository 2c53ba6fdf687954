/* What inject keeps for each address space: the plan of its mappings, and its code that no file holds yet. */
#pragma once

#include "convert/converter.h"
#include "perf_tools/code_list.h"
#include "perf_tools/inject/mmap_plan.h"
#include "perf_tools/inject/patch_records.h"

struct process_code {
	pid_t pid;
	uint32_t number; // The converter's.
	uint64_t end_ns; // When its pid came to mean another, or UINT64_MAX.
	struct mmap_plan *plan;
	struct code_list new_code;
	bool has_own_code, may_inherit_code, ran_generated_code;
	struct map first_sampled; // When each new address of generated code was first sampled.
	struct map checked; // The addresses of earlier batches.
};

struct process_codes {
	struct converter *converter;
	bool await_names; // Keep the sampled addresses, for process_codes_lack_names.
	struct map by_number, current_by_pid;
};

void process_codes_deinit(struct process_codes *processes);

/** The part of a mapping record that the output needs. Ask before the converter has seen the record. */
struct address_range process_codes_new_part(const struct process_codes *processes, const struct event *event);

/* Call these once the converter has seen the event. */
void process_codes_note_change(struct process_codes *processes, const struct event *event);
void process_codes_note_mapping(struct process_codes *processes, const struct event *event,
				struct address_range part, bool executable);

void process_codes_note_sample(struct process_codes *processes, const struct process_state *state,
			       const struct event *event);
void process_codes_add_claim(struct process_codes *processes, uint32_t number, const struct claim *claim);

bool process_codes_have_new_code(const struct process_codes *processes);

/** Whether a process that announces its code was sampled where it has announced none so far. */
bool process_codes_lack_names(const struct process_codes *processes);

/** Forgets what the last batch needed, and the processes that the converter has let go. */
void process_codes_end_batch(struct process_codes *processes);
