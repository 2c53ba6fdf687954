/* Tells the user how to get names from a runtime whose code was sampled and stayed unnamed. */
#include "runtime/runtime.h"

enum { KEPT_SAMPLES = 256, MIN_UNNAMED = 8 };

struct watcher {
	struct runtime runtime;
	struct target *target;
	VEC(const struct runtime_ops *) hinting; // Found with the first sample, while the process is there.

	// The latest addresses. They are judged at the end, for a name can come long after its code.
	uint64_t sampled[KEPT_SAMPLES];
	uint64_t sample_count;
};

static void find_hints(struct watcher *watcher)
{
	bool was_asked = watcher->target->process->live && !watcher->target->options->read_only;
	for (const struct runtime_ops *const *ops = runtime_table; *ops; ops++) {
		if (!((*ops)->hint.only_if_read_only && was_asked) &&
		    runtime_hint_applies(*ops, watcher->target))
			vec_push(&watcher->hinting, *ops);
	}
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct watcher *watcher = container_of(stepper, struct watcher, runtime.stepper);
	if (!walk->mapping || walk->mapping->kind != MAPPING_GENERATED)
		return STEP_NOT_MINE;
	if (!watcher->sample_count)
		find_hints(watcher);
	watcher->sampled[watcher->sample_count++ % KEPT_SAMPLES] = walk_lookup_pc(walk);
	return STEP_NOT_MINE;
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (mapping->kind != MAPPING_GENERATED)
		return NULL;
	struct watcher *watcher = NEW(struct watcher);
	*watcher = (struct watcher){ { .stepper.step = step, .max_delay_ns = RUNTIME_LONGEST_DELAY_NS },
				     target };
	*runtime_out = &watcher->runtime;
	return NULL;
}

static bool is_mostly_unnamed(const struct watcher *watcher)
{
	size_t count = MIN(watcher->sample_count, KEPT_SAMPLES), unnamed = 0;
	for (size_t i = 0; i < count; i++)
		unnamed += !code_map_find(watcher->target->code_map, watcher->sampled[i], UINT64_MAX).before;
	return unnamed >= MIN_UNNAMED && unnamed > count / 2;
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct watcher *watcher = container_of(runtime, struct watcher, runtime);
	if (is_mostly_unnamed(watcher)) {
		vec_for_each(ops, &watcher->hinting)
			target_note(watcher->target, NOTE_WARNING, "%s did not name its generated code; %s",
				    (*ops)->name, (*ops)->hint.remedy);
	}
	vec_free(&watcher->hinting);
}

const struct runtime_ops hints_ops = {
	.name = "hints", .is_general = true, .attach = attach, .detach = detach
};
