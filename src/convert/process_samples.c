/* A sample's way into the batch, with the evidence and the names that reading it will take. */
#include "arch/insn.h"
#include "convert/process_state.h"
#include "process/moved_text.h"

enum { MAX_SCANNED_SIZE = 1 << 20, MAX_CODES_REMEMBERED = 1 << 18 };

static bool is_certain(const struct verdict *verdict)
{
	return verdict->count && verdict->evidence != EVIDENCE_AMBIGUOUS && !verdict->overwritten;
}

/* Addresses are reused, so a callee's name needs the same evidence as a frame's. */
static const char *announced_name(const struct process_state *state, uint64_t address, uint64_t time_ns)
{
	struct candidates found = code_map_find(state->target.code_map, address, time_ns);
	if (!found.before || !found.before->code)
		return NULL;

	uint8_t witness[WITNESS_SIZE];
	struct sighting sighting = { HOST_MACHINE, address, time_ns, .witness_is_later = true };
	if (memory_read(state->target.process->memory, witness_start(address), witness, sizeof(witness)))
		sighting.witness = witness;
	struct verdict verdict = verdict_of(&found, &sighting);
	return is_certain(&verdict) ? verdict.claims[0]->code->function->name : NULL;
}

static void name_call_target(struct process_state *state, struct code *caller, uint64_t address,
			     uint64_t time_ns)
{
	const struct mapping *mapping = process_mapping_at(state->target.process, address);
	if (!mapping)
		return;

	AUTO_FREE char *name = NULL;
	vec_for_each(slot, &state->runtimes) {
		if (!name && slot->runtime && slot->runtime->ops->name_call_target)
			name = slot->runtime->ops->name_call_target(slot->runtime, address);
	}
	struct batch_record record = { BATCH_CALL, state->number, name, .call = { caller, address } };
	if (!name && mapping->image) {
		record.call.image = mapping->image;
		record.call.elf_vaddr = address - mapping->bias;
	} else if (!name) {
		record.text = (char *)announced_name(state, address, time_ns);
	}
	if (record.text || record.call.image)
		record_batch_add(state->context->records, &record);
}

/* What hot code calls was mostly not sampled itself, and only now can the process say what it is. */
static void name_call_targets(struct process_state *state, struct code *code, uint64_t time_ns)
{
	if (!code->bytes || code->size > MAX_SCANNED_SIZE ||
	    cache_find(&state->calls_named, code->shared.serial))
		return;
	if (cache_count(&state->calls_named) == MAX_CODES_REMEMBERED)
		cache_clear(&state->calls_named, &cache_of_costly_values);
	cache_insert(&state->calls_named, code->shared.serial);

	AUTO_FREE struct addresses targets =
		insn_outside_targets(HOST_MACHINE, code->bytes, code->size, code->start);
	vec_for_each(address, &targets)
		name_call_target(state, code, *address, time_ns);
}

static struct verdict sight(struct process_state *state, const struct event *event, const struct frame *frame,
			    struct sample_record *witnessed)
{
	struct sighting sighting = { HOST_MACHINE, frame->address - frame->returns, event->time_ns };
	if (witnessed) {
		witnessed->has_witness = sighting_add_witness(
			&sighting, &event->sample, state->target.process->memory, witnessed->witness);
		witnessed->witness_is_later = sighting.witness_is_later;
	}
	struct verdict verdict = claim_filter_add_sighting(state->filter, &sighting, state->context->records);
	if (witnessed && verdict.overwritten)
		witnessed->witness_delay_us =
			(uint32_t)((memory_now_ns(state->target.process->memory) - event->time_ns) /
					   NS_PER_US +
				   1);
	return verdict;
}

/* @return The code whose calls can be named as of this sample, or NULL. */
static struct code *settled_code(const struct frame *frame, const struct verdict *verdict, uint64_t time_ns)
{
	if (!verdict->count)
		return frame->kind == FRAME_CODE || frame->kind == FRAME_GENERATED ? frame->code : NULL;
	// Before its own claim, those of its callees may be missing too.
	const struct claim *claim = verdict->claims[0];
	return is_certain(verdict) && claim->since_ns <= time_ns ? claim->code : NULL;
}

static void unwind(struct process_state *state, const struct event *event, struct frames *frames)
{
	moved_text_check(state->target.process, event->sample.regs.value[REG_PC]);
	unwinder_ignore_claims(state->unwinder,
			       state->target.files_behind || event->time_ns < state->claims_from_ns);
	struct stack_extent extent = unwinder_walk(state->unwinder, event, frames);
	if (!state->context->cuts_stacks)
		capture_plan_learn(state->target.capture_plan, event, extent);
}

void preview_deinit(struct preview *preview)
{
	frames_deinit(&preview->frames);
	labels_free_copies(&preview->labels);
	virtual_thread_assign(&preview->virtual, NULL);
}

void process_state_preview_sample(struct process_state *state, const struct event *event,
				  struct preview *preview)
{
	preview_deinit(preview);
	unwind(state, event, &preview->frames);
	preview->labels = labels_copy(unwinder_labels(state->unwinder));
	virtual_thread_assign(&preview->virtual, unwinder_virtual_thread(state->unwinder));
}

/* What a walk tells besides frames. */
struct sample_traits {
	const struct labels *labels;
	const struct virtual_thread *virtual;
};

/* Appends the sample's frames. */
static struct sample_traits unwind_or_repeat(struct process_state *state, const struct event *event,
					     const struct preview *preview, struct frames *frames)
{
	if (!preview && event->sample.role == SAMPLE_REPEAT)
		preview = process_state_wait(state, event);
	if (!preview || !preview->frames.count) {
		unwind(state, event, frames);
		return (struct sample_traits){ unwinder_labels(state->unwinder),
					       unwinder_virtual_thread(state->unwinder) };
	}
	vec_for_each(frame, &preview->frames) {
		frame_hold(frame);
		vec_push(frames, *frame);
	}
	return (struct sample_traits){ &preview->labels, &preview->virtual };
}

static uint64_t max_delay_of_runtimes(const struct process_state *state)
{
	uint64_t delay_ns = RUNTIME_LONGEST_DELAY_NS;
	vec_for_each(slot, &state->runtimes) {
		if (slot->runtime && slot->runtime->stepper.step)
			delay_ns = MIN(delay_ns, slot->runtime->max_delay_ns);
	}
	return delay_ns;
}

/* Whether an earlier read, or an earlier plan, might have told more. */
static bool is_unsettled(const struct process_state *state, const struct sample_event *sample,
			 const struct frame *frame)
{
	if (frame->kind != FRAME_SOURCE || frame->function->name[0] != '[')
		return frame->kind == FRAME_GENERATED;
	if (unwinder_is_mark(state->unwinder, frame, MARK_PARTIAL))
		return !sample->capture && !sample->capture_missed && !sample->block_count;
	return !unwinder_is_mark(state->unwinder, frame, MARK_BROKEN);
}

static void add_subject(struct process_state *state, const struct sample_subject *subject, size_t first_frame,
			struct labels *labels)
{
	struct frames *frames = &state->context->records->frames;
	if (!subject->is_native)
		frames_cut_runtime(frames, first_frame);
	if (subject->detail.value)
		vec_push(labels, subject->detail);
	if (!subject->label.value)
		return;
	leaves_add(&state->context->leaves, subject->label, frames, first_frame);
	vec_push(labels, subject->label);
}

uint64_t process_state_add_sample(struct process_state *state, const struct event *event)
{
	return process_state_add_sample_of(state, event, NULL);
}

uint64_t process_state_add_sample_of(struct process_state *state, const struct event *event,
				     const struct sample_subject *subject)
{
	struct record_batch *out = state->context->records;
	struct sample_record found = {
		.time_ns = event->time_ns,
		.weight = event->sample.weight,
		.thread = process_state_publish_thread(state, event->tid, event->time_ns),
		.stream = event->sample.stream,
		.first_frame = (uint32_t)out->frames.count,
		.waiting = event->sample.waiting,
	};
	struct sample_traits traits =
		unwind_or_repeat(state, event, subject ? subject->preview : NULL, &out->frames);
	if (traits.virtual->id)
		found.thread = process_state_publish_virtual_thread(state, traits.virtual);
	AUTO_FREE struct labels labels = { 0 };
	vec_for_each(label, traits.labels)
		vec_push(&labels, *label);
	if (event->sample.label.name)
		vec_push(&labels, event->sample.label);
	if (subject)
		add_subject(state, subject, found.first_frame, &labels);
	found.frame_count = (uint32_t)out->frames.count - found.first_frame;

	// A sample keeps one witness, for its innermost generated frame.
	struct sample_record *unwitnessed = &found;
	bool is_urgent = false;
	for (uint32_t i = 0; i < found.frame_count; i++) {
		const struct frame *frame = &out->frames.items[found.first_frame + i];
		struct verdict verdict = { 0 };
		if (frame->kind == FRAME_GENERATED)
			verdict = sight(state, event, frame, TAKE(unwitnessed));
		struct code *code = settled_code(frame, &verdict, event->time_ns);
		if (code && !frame->returns)
			name_call_targets(state, code, event->time_ns);
		is_urgent |= is_unsettled(state, &event->sample, frame);
	}
	record_batch_add(out, &(struct batch_record){ BATCH_SAMPLE, state->number, .labels = labels,
						      .sample = found });
	return is_urgent ? 0 : max_delay_of_runtimes(state);
}

/* @return The number of its thread, or 0. */
static uint32_t add_marker_frames(struct process_state *state, const struct marker *marker,
				  struct frames *frames)
{
	vec_for_each(frame, &marker->frames) {
		frame_hold(frame);
		vec_push(frames, *frame);
	}
	if (marker->sample) {
		size_t first = frames->count;
		unwind(state, marker->sample, frames);
		frames_cut_runtime(frames, first);
		for (size_t i = first; i < frames->count; i++) {
			if (frames->items[i].kind == FRAME_GENERATED)
				sight(state, marker->sample, &frames->items[i], NULL);
		}
		if (unwinder_virtual_thread(state->unwinder)->id)
			return process_state_publish_virtual_thread(state,
								    unwinder_virtual_thread(state->unwinder));
	}
	return marker->tid ? process_state_publish_thread(state, marker->tid, marker->time_ns) : 0;
}

/* A runtime may mark in the middle of a walk, whose frames are then the last of the batch. */
void process_state_add_marker(struct process_state *state, const struct marker *marker)
{
	process_state_publish(state);
	struct batch_record record = { BATCH_MARKER, state->number, (char *)marker->kind, marker->labels,
				       .marker = { { marker->time_ns, marker->duration_ns,
						     .process = state->number } } };
	record.marker.stored.thread = add_marker_frames(state, marker, &record.marker.frames);
	record_batch_add(state->context->records, &record);
}
