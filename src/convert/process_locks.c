/* The samples of threads that wait for locks, with the name of the lock and of its holder. */
#include "base/text.h"
#include "convert/process_state.h"
#include "source/lock_wait.h"

/* From the system call to the function that the program called. */
enum { MAX_LIBC_DEPTH = 5 };

#define MUTEX "pthread_mutex_t"

/* By how their names begin, after any underscores. */
static const struct {
	const char *function, *lock;
} locking_functions[] = {
	{ "pthread_mutex_", MUTEX },
	{ "pthread_rwlock_", "pthread_rwlock_t" },
	{ "lll_lock_wait_private", "libc" },
};

static const char *lock_of_function(const struct frame *frame)
{
	struct symbol symbol;
	if (!image_symbol_at(frame->image, frame->address - frame->returns, &symbol))
		return NULL;
	const char *name = symbol.name + strspn(symbol.name, "_");
	name = text_after(name, "GI___") ?: name;
	for (size_t i = 0; i < ARRAY_SIZE(locking_functions); i++) {
		if (text_after(name, locking_functions[i].function))
			return locking_functions[i].lock;
	}
	return NULL;
}

static bool is_in(const struct frame *frame, const struct image *image)
{
	return frame->kind == FRAME_NATIVE && frame->image == image;
}

static bool is_runtimes_own(const struct lock_wait *wait, const struct frames *frames)
{
	vec_for_each(frame, frames) {
		if (!is_in(frame, frames->items[0].image))
			return frame->kind == FRAME_NATIVE &&
			       image_serial(frame->image) == wait->runtime_image;
	}
	return false;
}

/* Some functions of a stripped glibc have no symbols, so a mutex is also known by its owner. */
static const char *native_lock_name(const struct lock_wait *wait, const struct frames *frames,
				    bool has_holder)
{
	if (frames->items[0].kind != FRAME_NATIVE || is_runtimes_own(wait, frames))
		return NULL;
	const struct image *libc = frames->items[0].image;
	for (size_t i = 0; i < MIN(frames->count, MAX_LIBC_DEPTH) && is_in(&frames->items[i], libc); i++) {
		const char *name = lock_of_function(&frames->items[i]);
		if (name)
			return name;
	}
	return wait->looks_like_mutex && has_holder ? MUTEX : NULL;
}

static void name_lock(struct lock_preview *preview, const struct lock_wait *wait, bool has_holder)
{
	const char *name = wait->name;
	if (!name && !preview->name)
		name = native_lock_name(wait, &preview->stack.frames, has_holder);
	if (!name)
		return;
	free(preview->name);
	preview->name = xstrdup(name);
	preview->is_native = !wait->name;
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
	name_lock(preview, wait, holder);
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
