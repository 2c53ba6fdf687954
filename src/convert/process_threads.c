/* The threads of a space, and their names. */
#include "convert/process_state.h"
#include "os/proc.h"

/* A runtime may name a thread a little after it starts, and seldom renames one later. */
#define FIRST_ASK_INTERVAL_NS (50 * NS_PER_MS)
#define LAST_ASK_INTERVAL_NS (5 * NS_PER_S)

struct thread *space_thread(struct space *space, pid_t tid)
{
	struct map_entry *entry = map_insert(&space->threads, (uint32_t)tid);
	if (!entry->pointer) {
		struct thread thread = { ++space->context->last_number,
					 .ask_interval_ns = FIRST_ASK_INTERVAL_NS };
		entry->pointer = xmemdup(&thread, sizeof(thread));
		space->running_threads++;
	}
	return entry->pointer;
}

static void replace_text(char **text, const char *new)
{
	char *copy = xstrdup(new);
	free(*text);
	*text = copy;
}

void space_rename_thread(struct space *space, pid_t tid, const char *name)
{
	struct thread *thread = space_thread(space, tid);
	if (tid == space->target.process->pid) {
		replace_text(&space->name, name);
		space->published = false;
	}
	replace_text(&thread->name, name);
	thread->published = false;
	thread->ask_at_ns = 0;
}

void space_end_thread(struct space *space, pid_t tid)
{
	struct thread *thread = map_get(&space->threads, (uint32_t)tid);
	if (thread && !thread->exited) {
		thread->exited = true;
		space->running_threads--;
	}
}

void space_forget_ended_threads(struct space *space)
{
	AUTO_VEC(uint64_t) ended = { 0 };
	map_for_each(entry, &space->threads) {
		if (((struct thread *)entry->pointer)->exited)
			vec_push(&ended, map_key(entry));
	}
	vec_for_each(tid, &ended) {
		AUTO_FREE struct thread *thread = map_remove(&space->threads, *tid);
		frames_truncate(&thread->previewed, 0);
		vec_free(&thread->previewed);
		free(thread->name);
		free(thread->runtime_name);
	}
}

static void ask_runtimes(struct space *space, struct thread *thread, pid_t tid)
{
	vec_for_each(slot, &space->runtimes) {
		struct runtime *runtime = slot->runtime;
		AUTO_FREE char *name =
			runtime && runtime->ops->thread_name ? runtime->ops->thread_name(runtime, tid) : NULL;
		if (name && (!thread->runtime_name || strcmp(name, thread->runtime_name) != 0)) {
			replace_text(&thread->runtime_name, name);
			thread->published = false;
		}
		if (name)
			return;
	}
}

uint32_t space_publish_thread(struct space *space, pid_t tid, uint64_t time_ns)
{
	const struct process *process = space->target.process;
	struct thread *thread = space_thread(space, tid);
	if (time_ns >= thread->ask_at_ns) {
		if (!thread->name && process->live)
			thread->name = proc_thread_name(process->pid, tid);
		ask_runtimes(space, thread, tid);
		thread->ask_at_ns = time_ns + thread->ask_interval_ns;
		thread->ask_interval_ns = MIN(2 * thread->ask_interval_ns, LAST_ASK_INTERVAL_NS);
	}

	struct findings *out = space->context->findings;
	if (!space->published)
		findings_add(out, &(struct finding){
					  FINDING_PROCESS, space->number, space->name,
					  .task = { space->number, process->pid, process->container } });
	if (!thread->published)
		findings_add(out, &(struct finding){ FINDING_THREAD, space->number, thread->runtime_name ?: thread->name ?: space->name,
						     .task = { thread->number, tid } });
	space->published = thread->published = true;
	return thread->number;
}
