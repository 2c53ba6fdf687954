#include "convert/probes.h"

#include "base/text.h"
#include "convert/process_state.h"

struct armed_probe {
	uint32_t number;
	unsigned holders; // The process, and those of its forks that have inherited it.
	struct probed_event *event;
	uint64_t remote_addr, image_serial, armed_ns;
	bool has_captures, had_deep_stack;
	double part_of_call; // What the whole calls so far have left over.

	// Unless the user has named the function.
	struct runtime *runtime;
	const struct probe *probe;
	size_t symbol;
	pid_t pid;
};

static struct probed_event *find_event(const struct probes *probes, enum event_source source)
{
	vec_for_each(event, &probes->events) {
		if (event->wanted.source == source)
			return event;
	}
	return NULL;
}

static void tell_unavailable(struct process_state *state, const struct probed_event *event, const char *what,
			     const struct error *cause)
{
	target_note(&state->target, event->wanted.is_optional ? NOTE_INFO : NOTE_WARNING,
		    "-e %s lacks the %s of process %d: %s", event->wanted.name, what,
		    state->target.process->pid, cause->message);
}

static const char *subject_of(const struct armed_probe *armed)
{
	return armed->probe ? armed->probe->what : "calls";
}

static bool is_for_thread(void *context, pid_t tid)
{
	const struct armed_probe *armed = context;
	return !armed->probe || !armed->probe->is_for || armed->probe->is_for(armed->runtime, tid);
}

/* A capture makes a hit cost severalfold, so a deep stack counts only if it is at the probe. */
static bool wants_captures(const struct process_state *state, const struct armed_probe *armed)
{
	return armed->had_deep_stack || capture_plan_reads_frames(state->target.capture_plan);
}

/* Sets a breakpoint for a copy of @p model. */
static bool arm(struct process_state *state, const struct armed_probe *model,
		const struct frame_reader *reader)
{
	struct probes *probes = &state->context->probes;
	struct capture_plan *plan = state->target.capture_plan;
	struct armed_probe *armed = xmemdup(model, sizeof(*model));
	armed->number = ++probes->last_number;
	armed->holders = 1;
	armed->pid = state->target.process->pid;
	armed->has_captures = reader || wants_captures(state, armed);
	if (reader)
		capture_plan_add_hit_reader(plan, armed->number, reader);

	struct breakpoint_request request = {
		armed->number,
		armed->pid,
		armed->remote_addr,
		.stack_size = armed->probe ? armed->probe->stack_size : 0,
		.needs_captures = armed->has_captures,
		.comes_in_bursts = armed->event->wanted.source == SOURCE_JIT,
		.is_for = is_for_thread,
		.context = armed,
	};
	SCOPED(error) err = probes->breakpoints->set(probes->breakpoints, &request);
	if (err)
		tell_unavailable(state, armed->event, subject_of(armed), err);
	armed->armed_ns = clock_now_ns();
	vec_push(&state->probes, armed);
	map_insert(&probes->by_number, armed->number)->pointer = armed;
	return !err;
}

static void release(struct probes *probes, struct armed_probe *armed)
{
	if (--armed->holders)
		return;
	if (probes->breakpoints)
		probes->breakpoints->clear(probes->breakpoints, armed->number);
	free(map_remove(&probes->by_number, armed->number));
}

bool probes_are_wanted(const struct target *target, enum event_source event)
{
	const struct process_state *state = container_of(target, struct process_state, target);
	struct probed_event *found = find_event(&state->context->probes, event);
	if (found)
		found->has_target = true;
	return found && state->context->probes.breakpoints;
}

/* It has one thread and is about to exec, and the breakpoints that it has inherited take its room. */
static bool is_of_forked_vm(const struct process_state *state, uint64_t remote_addr)
{
	const struct mapping *mapping = process_mapping_at(state->target.process, remote_addr);
	return mapping && mapping->inherited;
}

bool probes_arm(struct target *target, const struct probe_request *request)
{
	struct process_state *state = container_of(target, struct process_state, target);
	struct armed_probe model = { .event = find_event(&state->context->probes, request->probe->event),
				     .image_serial = image_serial(request->image),
				     .runtime = request->runtime,
				     .probe = request->probe };
	if (probe_find_symbol(request->probe, request->image, &model.symbol, &model.remote_addr)) {
		model.remote_addr += request->bias;
		return !is_of_forked_vm(state, model.remote_addr) && arm(state, &model, request->reader);
	}
	SCOPED(error) err = error_new(ERROR_NOT_FOUND,
				      "%s has no symbol for them; install its debug symbols, or use a build "
				      "that is not stripped",
				      path_base(image_path(request->image)));
	tell_unavailable(state, model.event, request->probe->what, err);
	return false;
}

static bool is_armed(const struct process_state *state, const struct armed_probe *model)
{
	vec_for_each(armed, &state->probes) {
		if ((*armed)->event == model->event && (*armed)->remote_addr == model->remote_addr &&
		    (*armed)->image_serial == model->image_serial)
			return true;
	}
	return false;
}

static struct error *check_functions(const struct probe_functions *found, const struct image *image)
{
	if (found->is_indirect)
		return error_new(
			ERROR_UNSUPPORTED,
			"%s chooses among versions of it for each CPU; give the name that a profile of "
			"CPU time shows",
			path_base(image_path(image)));
	if (found->are_too_many)
		return error_new(ERROR_UNSUPPORTED,
				 "%s has more functions of that name than a thread has breakpoints; give a "
				 "mangled name, as `nm` shows it",
				 path_base(image_path(image)));
	return NULL;
}

static void arm_function(struct process_state *state, struct probed_event *event,
			 const struct mapping *mapping)
{
	struct probe_functions found =
		probe_find_functions(mapping->image, text_after(event->wanted.name, EVENT_FUNCTION_PREFIX));
	event->has_target |= found.count;
	SCOPED(error) err = check_functions(&found, mapping->image);
	if (err) {
		tell_unavailable(state, event, "calls", err);
		return;
	}
	vec_for_each(elf_vaddr, &found) {
		struct armed_probe model = { .event = event,
					     .remote_addr = *elf_vaddr + mapping->bias,
					     .image_serial = image_serial(mapping->image) };
		if (model.remote_addr >= mapping->start && model.remote_addr < mapping->end &&
		    !is_armed(state, &model))
			arm(state, &model, NULL);
	}
}

void probes_arm_functions(struct process_state *state, const struct mapping *mapping)
{
	if (!state->context->probes.breakpoints || !mapping->image)
		return;
	vec_for_each(event, &state->context->probes.events) {
		if (event->wanted.source == SOURCE_FUNCTION)
			arm_function(state, event, mapping);
	}
}

/* Events come late, so the parent may have been armed only after the fork. */
void probes_inherit(struct process_state *state, const struct process_state *parent, uint64_t time_ns)
{
	vec_for_each(armed, &parent->probes) {
		if ((*armed)->probe)
			continue;
		if ((*armed)->armed_ns > time_ns) {
			arm(state, *armed, NULL);
			continue;
		}
		(*armed)->holders++;
		vec_push(&state->probes, *armed);
	}
}

void probes_follow_plan(struct process_state *state)
{
	struct probes *probes = &state->context->probes;
	if (!probes->breakpoints)
		return;
	for (size_t i = state->probes.count; i-- > 0;) {
		struct armed_probe *old = state->probes.items[i], model = *old;
		if (old->has_captures || (old->probe && old->probe->stack_size) ||
		    !wants_captures(state, old))
			continue;
		vec_splice(&state->probes, i, 1, 0);
		release(probes, old);
		arm(state, &model, NULL);
	}
}

void probes_release(struct process_state *state)
{
	vec_for_each(armed, &state->probes)
		release(&state->context->probes, *armed);
	vec_free(&state->probes);
}

static void add_sample(struct process_state *state, const struct probed_event *probed,
		       const struct event *hit, uint64_t weight, const struct sample_subject *subject)
{
	struct event event = *hit;
	event.sample.stream = probed->stream;
	event.sample.weight = weight;
	process_state_add_sample_of(state, &event, subject);
	state->context->probes.has_sampled = true;
}

void probes_add_allocation(struct target *target, const struct event *event, uint64_t bytes,
			   const char *class_name)
{
	struct process_state *state = container_of(target, struct process_state, target);
	if (bytes)
		add_sample(state, find_event(&state->context->probes, SOURCE_ALLOC), event, bytes,
			   &(struct sample_subject){ { LABEL_CLASS, class_name } });
}

/* The file may have been unloaded, or an exec may have come just before the arming. */
static bool is_at_function(const struct process_state *state, const struct armed_probe *armed)
{
	const struct mapping *mapping = process_mapping_at(state->target.process, armed->remote_addr);
	return mapping && mapping->image && image_serial(mapping->image) == armed->image_serial;
}

static void tell_of_backoff(struct process_state *state, struct probed_event *event,
			    const struct sample_event *sample)
{
	if (sample->hit.calls > 1 + sample->left_out && event->told_of_backoff != state->target.period + 1) {
		event->told_of_backoff = state->target.period + 1;
		target_note(&state->target, NOTE_INFO,
			    "%s fired too often to take each call, so it took some and scaled their weights",
			    event->wanted.name);
	}
	if (sample->hit.is_too_dense && event->told_of_density != state->target.period + 1) {
		event->told_of_density = state->target.period + 1;
		target_note(&state->target, NOTE_WARNING,
			    "%s fired so often that its own cost hid the rate, so its totals are unsure and "
			    "may be far too low; %s",
			    event->wanted.name,
			    event->wanted.source == SOURCE_FUNCTION
				    ? "probe a function that is called less often"
				    : "go by its shares");
	}
}

bool probes_handle_hit(struct process_state *state, const struct event *event)
{
	struct probes *probes = &state->context->probes;
	struct armed_probe *armed = map_get(&probes->by_number, event->sample.hit.breakpoint);
	if (!armed || (armed->probe && armed->pid != event->pid) || !is_at_function(state, armed))
		return false;

	tell_of_backoff(state, armed->event, &event->sample);
	armed->part_of_call += event->sample.hit.calls;
	uint64_t whole_calls = (uint64_t)armed->part_of_call;
	armed->part_of_call -= (double)whole_calls;
	probes->has_sampled = false;
	if (armed->probe)
		armed->probe->handle(armed->runtime,
				     &(struct probe_hit){ armed->probe, event, armed->symbol,
							  event->sample.hit.calls, whole_calls });
	else
		add_sample(state, armed->event, event, whole_calls, NULL);
	armed->had_deep_stack |= capture_plan_was_deep(state->target.capture_plan, event);
	return probes->has_sampled;
}

void probes_warn_of_unused(struct process_context *context)
{
	vec_for_each(event, &context->probes.events) {
		if (event->has_target || event->wanted.is_optional)
			continue;
		const char *name = event->wanted.name;
		AUTO_FREE char *text =
			event->wanted.source == SOURCE_FUNCTION
				? xasprintf(
					  "-e %s recorded nothing, since no file of the target has a native "
					  "function of that name; give it as a profile or `nm` shows it",
					  name)
				: xasprintf("-e %s recorded nothing, since no HotSpot JVM or V8 was found%s",
					    name,
					    event->wanted.source == SOURCE_ALLOC
						    ? "; -e probe:malloc counts native allocations"
						    : "; leave it out");
		process_context_note(context, NOTE_WARNING, text);
	}
}

void probes_deinit(struct probes *probes)
{
	vec_free(&probes->events);
	map_deinit(&probes->by_number);
}
