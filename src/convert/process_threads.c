/* The threads of a process, and their names. */
#include "convert/process_state.h"
#include "os/proc.h"

/* A runtime may name a thread a little after it starts, and seldom renames one later. */
#define FIRST_ASK_INTERVAL_NS (50 * NS_PER_MS)
#define LAST_ASK_INTERVAL_NS (5 * NS_PER_S)

struct thread *process_state_thread(struct process_state *state, pid_t tid)
{
	struct map_entry *entry = map_insert(&state->threads, (uint32_t)tid);
	if (!entry->pointer) {
		struct thread thread = { ++state->context->last_number,
					 .ask_interval_ns = FIRST_ASK_INTERVAL_NS };
		entry->pointer = xmemdup(&thread, sizeof(thread));
		state->running_threads++;
	}
	return entry->pointer;
}

static void replace_text(char **text, const char *new)
{
	char *copy = xstrdup(new);
	free(*text);
	*text = copy;
}

struct preview *process_state_wait(struct process_state *state, const struct event *event)
{
	struct thread *thread = process_state_thread(state, event->tid);
	while (thread->waits.count <= event->sample.stream)
		vec_push(&thread->waits, (struct preview){ 0 });
	return &thread->waits.items[event->sample.stream];
}

void process_state_rename_thread(struct process_state *state, pid_t tid, const char *name)
{
	struct thread *thread = process_state_thread(state, tid);
	if (tid == state->target.process->pid) {
		replace_text(&state->name, name);
		state->published = false;
	}
	replace_text(&thread->name, name);
	thread->published = false;
	thread->ask_at_ns = 0;
}

void process_state_end_thread(struct process_state *state, pid_t tid)
{
	struct thread *thread = map_get(&state->threads, (uint32_t)tid);
	if (thread && !thread->exited) {
		thread->exited = true;
		state->running_threads--;
	}
}

void process_state_forget_ended_threads(struct process_state *state)
{
	AUTO_VEC(uint64_t) ended = { 0 };
	map_for_each(entry, &state->threads) {
		if (((struct thread *)entry->pointer)->exited)
			vec_push(&ended, map_key(entry));
	}
	vec_for_each(tid, &ended) {
		AUTO_FREE struct thread *thread = map_remove(&state->threads, *tid);
		vec_for_each(wait, &thread->waits)
			preview_deinit(wait);
		vec_free(&thread->waits);
		lock_preview_deinit(&thread->lock);
		free(thread->name);
		free(thread->runtime_name);
	}
}

static void ask_runtimes(struct process_state *state, struct thread *thread, pid_t tid)
{
	vec_for_each(slot, &state->runtimes) {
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

void process_state_publish(struct process_state *state)
{
	const struct process *process = state->target.process;
	if (!state->published && process->is_32_bit)
		target_note(&state->target, NOTE_WARNING,
			    "%s is a 32-bit program, so its samples have neither symbols nor callers; use a "
			    "64-bit build",
			    state->name);
	if (!state->published)
		record_batch_add(state->context->records,
				 &(struct batch_record){
					 BATCH_PROCESS, state->number, state->name,
					 .task = { state->number, process->pid, process->container } });
	state->published = true;
}

static char *best_name(struct process_state *state, struct thread *thread, pid_t tid, uint64_t time_ns)
{
	const struct process *process = state->target.process;
	if (time_ns >= thread->ask_at_ns) {
		if (!thread->name && process->live)
			thread->name = proc_thread_name(process->pid, tid);
		ask_runtimes(state, thread, tid);
		thread->ask_at_ns = time_ns + thread->ask_interval_ns;
		thread->ask_interval_ns = MIN(2 * thread->ask_interval_ns, LAST_ASK_INTERVAL_NS);
	}
	return thread->runtime_name ?: thread->name ?: state->name;
}

const char *process_state_name_thread(struct process_state *state, pid_t tid, uint64_t time_ns)
{
	return best_name(state, process_state_thread(state, tid), tid, time_ns);
}

static pid_t find_own_tid(const struct process_state *state, pid_t own_tid)
{
	const struct process *process = state->target.process;
	if (process->own_pid == process->pid)
		return own_tid;
	map_for_each(entry, &state->threads) {
		struct thread *thread = entry->pointer;
		if (!thread->exited && !thread->own_tid)
			thread->own_tid = process_own_tid(process, (pid_t)map_key(entry));
		if (!thread->exited && thread->own_tid == own_tid)
			return (pid_t)map_key(entry);
	}
	return 0;
}

const char *process_state_name_own_tid(struct process_state *state, pid_t own_tid, uint64_t time_ns)
{
	pid_t tid = own_tid ? find_own_tid(state, own_tid) : 0;
	struct thread *thread = tid ? map_get(&state->threads, (uint32_t)tid) : NULL;
	return thread ? best_name(state, thread, tid, time_ns) : NULL;
}

uint32_t process_state_publish_thread(struct process_state *state, pid_t tid, uint64_t time_ns)
{
	struct thread *thread = process_state_thread(state, tid);
	char *name = best_name(state, thread, tid, time_ns);
	process_state_publish(state);
	if (!thread->published)
		record_batch_add(state->context->records,
				 &(struct batch_record){ BATCH_THREAD, state->number, name,
							 .task = { thread->number, tid } });
	thread->published = true;
	return thread->number;
}
