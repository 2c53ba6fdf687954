/* The samples of threads that wait for locks, with the name of the lock and of its holder. */
#include "convert/process_state.h"

/* A repeat may lack the name, or have one where the first sample found no lock. */
static void name_lock(struct process_state *state, struct lock_preview *preview, const struct lock_wait *wait,
		      bool has_holder)
{
	if (wait->name) {
		free(preview->name);
		preview->name = xstrdup(wait->name);
		preview->is_native = false;
	} else if (!preview->name) {
		preview->name = native_lock_name(&state->native_locks, state->target.process, wait,
						 &preview->stack.frames, has_holder);
		preview->is_native = true;
	}
}

bool process_state_add_lock_sample(struct process_state *state, const struct event *event)
{
	const struct lock_wait *wait = sample_lock_wait(&event->sample);
	struct lock_preview *preview = &process_state_thread(state, event->tid)->lock;
	CLEANUP(lock_preview_deinit) struct lock_preview stackless = { 0 };
	if (event->sample.role != SAMPLE_REPEAT && !event->sample.regs.known)
		preview = &stackless;
	if (event->sample.role != SAMPLE_REPEAT || !preview->stack.frames.count) {
		lock_preview_deinit(preview);
		process_state_preview_sample(state, event, &preview->stack);
	}

	const char *holder =
		wait->holder ?: process_state_name_own_tid(state, wait->holder_tid, event->time_ns);
	name_lock(state, preview, wait, holder);
	if (!preview->name)
		return false;
	process_state_add_sample_of(state, event,
				    &(struct sample_subject){ { "lock", preview->name },
							      { "holder", holder },
							      preview->is_native,
							      &preview->stack });
	return true;
}

void lock_preview_deinit(struct lock_preview *preview)
{
	preview_deinit(&preview->stack);
	free(TAKE(preview->name));
}
