/* What inject keeps for each address space: the plan of its mappings, and its code that no file holds yet. */
#pragma once

#include "convert/converter.h"
#include "perf_tools/code_list.h"
#include "perf_tools/inject/mmap_plan.h"
#include "perf_tools/inject/patch_records.h"

struct subject {
	pid_t pid;
	uint32_t number; // The tracker's.
	uint64_t end_ns; // When its pid came to mean another, or UINT64_MAX.
	struct plan *plan;
	struct code_list new_code;
	bool has_own_code, may_inherit_code, ran_generated_code;
	struct map first_sampled; // When each new address of generated code was first sampled.
	struct map checked; // The addresses of earlier batches.
};

struct subjects {
	struct tracker *tracker;
	bool await_names; // Keep the sampled addresses, for subjects_lack_names.
	struct map by_number, current_by_pid;
};

void subjects_deinit(struct subjects *subjects);

/** The part of a mapping record that the output needs. Ask before the tracker has seen the record. */
struct address_range subjects_new_part(const struct subjects *subjects, const struct event *event);

/* Call these once the tracker has seen the event. */
void subjects_note_change(struct subjects *subjects, const struct event *event);
void subjects_note_mapping(struct subjects *subjects, const struct event *event, struct address_range part,
			   bool executable);

void subjects_note_sample(struct subjects *subjects, const struct space *space, const struct event *event);
void subjects_add_claim(struct subjects *subjects, uint32_t number, const struct claim *claim);

bool subjects_have_new_code(const struct subjects *subjects);

/** Whether a process that announces its code was sampled where it has announced none so far. */
bool subjects_lack_names(const struct subjects *subjects);

/** Forgets what the batch that has just been written needed, and the processes that the tracker has let go.
 */
void subjects_end_batch(struct subjects *subjects);
