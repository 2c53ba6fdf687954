/* A sample's way into the findings, with the evidence and the names that reading it will take. */
#include "arch/insn.h"
#include "convert/process_state.h"

enum { MAX_SCANNED_SIZE = 1 << 20, MAX_CODES_REMEMBERED = 1 << 18 };

static void name_call_target(struct space *space, struct code *caller, uint64_t address, uint64_t time_ns)
{
	const struct mapping *mapping = process_mapping_at(space->target.process, address);
	if (!mapping)
		return;

	AUTO_FREE char *name = NULL;
	vec_for_each(slot, &space->runtimes) {
		if (!name && slot->runtime && slot->runtime->ops->name_call_target)
			name = slot->runtime->ops->name_call_target(slot->runtime, address);
	}
	struct finding finding = { FINDING_CALL, space->number, name, .call = { caller, address } };
	const struct claim *claim = timeline_find(space->target.timeline, address, time_ns).before;
	if (!name && mapping->image) {
		finding.call.image = mapping->image;
		finding.call.elf_vaddr = address - mapping->bias;
	} else if (!name && claim && claim->code) {
		finding.text = (char *)claim->code->function->name;
	}
	if (finding.text || finding.call.image)
		findings_add(space->context->findings, &finding);
}

/* What hot code calls was mostly not sampled itself, and only now can the process say what it is. */
static void name_call_targets(struct space *space, struct code *code, uint64_t time_ns)
{
	if (!code->bytes || code->size > MAX_SCANNED_SIZE ||
	    map_find(&space->calls_named, code->shared.serial))
		return;
	if (space->calls_named.count == MAX_CODES_REMEMBERED)
		map_clear(&space->calls_named);
	map_insert(&space->calls_named, code->shared.serial);

	AUTO_FREE struct addresses targets =
		insn_outside_targets(HOST_MACHINE, code->bytes, code->size, code->start);
	vec_for_each(address, &targets)
		name_call_target(space, code, *address, time_ns);
}

/* @return The announced code that the frame seems to be in, or NULL. */
static struct code *sight(struct space *space, const struct event *event, const struct frame *frame,
			  struct found_sample *witnessed)
{
	struct sighting sighting = { HOST_MACHINE, frame->address - frame->returns, event->time_ns };
	if (witnessed) {
		witnessed->has_witness = sighting_add_witness(
			&sighting, &event->sample, space->target.process->memory, witnessed->witness);
		witnessed->witness_is_later = sighting.witness_is_later;
	}
	struct verdict verdict = ledger_sight(space->ledger, &sighting, space->context->findings);
	if (witnessed && verdict.overwritten)
		witnessed->witness_delay_us =
			(uint32_t)((memory_now_ns(space->target.process->memory) - event->time_ns) /
					   NS_PER_US +
				   1);
	return verdict.count ? verdict.claims[0]->code : NULL;
}

void space_preview_sample(struct space *space, const struct event *event)
{
	struct frames *previewed = &space_thread(space, event->tid)->previewed;
	frames_truncate(previewed, 0);
	unwinder_walk(space->unwinder, event, previewed);
}

static void repeat_preview(struct space *space, pid_t tid, struct frames *frames)
{
	vec_for_each(frame, &space_thread(space, tid)->previewed) {
		frame_hold(frame);
		vec_push(frames, *frame);
	}
}

static bool has_impatient_runtime(const struct space *space)
{
	vec_for_each(slot, &space->runtimes) {
		if (slot->runtime && slot->runtime->stepper.step && !slot->runtime->is_patient)
			return true;
	}
	return false;
}

static bool is_unsettled(const struct frame *frame)
{
	return frame->kind == FRAME_GENERATED ||
	       (frame->kind == FRAME_SOURCE && frame->function->name[0] == '[');
}

bool space_add_sample(struct space *space, const struct event *event)
{
	struct findings *out = space->context->findings;
	struct found_sample found = {
		.time_ns = event->time_ns,
		.weight = event->sample.weight,
		.thread = space_publish_thread(space, event->tid, event->time_ns),
		.stream = event->sample.stream,
		.first_frame = (uint32_t)out->frames.count,
		.waiting = event->sample.waiting,
	};
	if (event->sample.role == SAMPLE_REPEAT)
		repeat_preview(space, event->tid, &out->frames);
	if (out->frames.count == found.first_frame)
		unwinder_walk(space->unwinder, event, &out->frames);
	found.frame_count = (uint32_t)out->frames.count - found.first_frame;

	// A sample keeps one witness, for its innermost generated frame.
	struct found_sample *unwitnessed = &found;
	bool urgent = has_impatient_runtime(space);
	for (uint32_t i = 0; i < found.frame_count; i++) {
		const struct frame *frame = &out->frames.items[found.first_frame + i];
		struct code *code =
			frame->kind == FRAME_CODE || frame->kind == FRAME_GENERATED ? frame->code : NULL;
		if (frame->kind == FRAME_GENERATED)
			code = sight(space, event, frame, TAKE(unwitnessed)) ?: code;
		if (code && !frame->returns)
			name_call_targets(space, code, event->time_ns);
		urgent |= is_unsettled(frame);
	}
	findings_add(out, &(struct finding){ FINDING_SAMPLE, space->number, .sample = found });
	return urgent;
}
