#include <inttypes.h>
#include <time.h>

#include "base/hash.h"
#include "base/text.h"
#include "dump/thread_dump.h"
#include "profile/path.h"

enum { MAX_NAMES_IN_GROUP = 32, NAMES_WIDTH = 110, MAX_SHOWN_COMMAND = 200 };

/* Recursion through this many functions at most is folded, once it has gone round that often. */
enum { MAX_FOLDED_FRAMES = 16, MIN_FOLDED_ROUNDS = 4 };

struct thread_group {
	VEC(const struct dumped_thread *) threads;
};

static const char *id_word(const struct dumped_thread *thread)
{
	return thread->virtual_id ? "virtual" : "tid";
}

static void put_thread(struct page *page, enum style style, const struct dumped_thread *thread)
{
	page_put(page, style, "\"%s\"", thread->name);
	page_put(page, STYLE_FAINT, " (%s %" PRIu64, id_word(thread), dumped_thread_id(thread));
	if (thread->virtual_id && thread->tid)
		page_put(page, STYLE_FAINT, ", on tid %d", thread->tid);
	page_put(page, STYLE_FAINT, ")");
}

static void put_lock(struct page *page, const struct thread_dump *dump, const struct dumped_thread *thread)
{
	page_put(page, STYLE_WARM, "%s", thread->lock.name);
	if (thread->lock.remote_addr)
		page_put(page, STYLE_FAINT, " <%#" PRIx64 ">", thread->lock.remote_addr);
	if (thread->holder != DUMP_NOBODY) {
		page_put(page, STYLE_PLAIN, ", held by ");
		put_thread(page, STYLE_PLAIN, &dump->threads.items[thread->holder]);
	} else if (thread->lock.holder) {
		page_put(page, STYLE_PLAIN, ", held by \"%s\", which may have ended", thread->lock.holder);
	}
}

static void write_state(struct page *page, const struct thread_dump *dump, const struct dumped_thread *thread)
{
	page_put(page, thread->state == DUMPED_RUNNING ? STYLE_GOOD : STYLE_PLAIN, " %s",
		 dumped_state_name(thread->state));
	if (thread->lock.name) {
		page_put(page, STYLE_PLAIN, thread->state == DUMPED_BLOCKED ? " on " : ", and blocked on ");
		put_lock(page, dump, thread);
	} else if (thread->held_lock) {
		page_put(page, STYLE_PLAIN, ", and holding ");
		page_put(page, STYLE_WARM, "%s", thread->held_lock);
	}
	page_end_line(page);
}

static void write_frame(struct page *page, const struct profile *profile, const struct path_step *step)
{
	const struct profile_function *function = &profile->functions.items[step->function];
	const char *place = function->kind == NAME_KERNEL ? "kernel"
			    : *function->file		  ? function->file
							  : path_base(function->module);
	page_put(page, function->origin == ORIGIN_APPLICATION ? STYLE_TITLE : STYLE_PLAIN, "    %s",
		 function->name);
	if (*place && step->line)
		page_put(page, STYLE_FAINT, " (%s:%u)", place, step->line);
	else if (*place && function->kind != NAME_NO_SYMBOL)
		page_put(page, STYLE_FAINT, " (%s)", place);
	page_end_line(page);
}

/* How often the last @p length of @p count steps come in a row. */
static size_t count_rounds(const struct path_step *steps, size_t count, size_t length)
{
	size_t at = count;
	while (at > length && steps[at - 1].function == steps[at - 1 - length].function &&
	       steps[at - 1].line == steps[at - 1 - length].line)
		at--;
	return (count - at) / length + 1;
}

static void write_stack(struct page *page, const struct profile *profile, uint32_t stack)
{
	AUTO_PATH path = { 0 };
	call_path_of_stack(profile, stack, &path);
	for (size_t left = path.count; left;) {
		size_t length = 0, rounds = 1;
		while (rounds < MIN_FOLDED_ROUNDS && ++length <= MAX_FOLDED_FRAMES)
			rounds = count_rounds(path.items, left, length);
		if (rounds < MIN_FOLDED_ROUNDS)
			length = rounds = 1;
		for (size_t i = 1; i <= length; i++)
			write_frame(page, profile, &path.items[left - i]);
		if (rounds > 1 && length > 1)
			page_line(page, STYLE_FAINT, "    ... these %zu frames %zu more times", length,
				  rounds - 1);
		else if (rounds > 1)
			page_line(page, STYLE_FAINT, "    ... this frame %zu more times", rounds - 1);
		left -= length * rounds;
	}
}

static void write_names(struct page *page, const struct thread_group *group)
{
	size_t shown = MIN(group->threads.count, MAX_NAMES_IN_GROUP), line_start = page->text.count;
	for (size_t i = 0; i < shown; i++) {
		const struct dumped_thread *thread = group->threads.items[i];
		if (i && page->text.count - line_start + strlen(thread->name) >
				 NAMES_WIDTH - sizeof("\"\" (tid 1234567)")) {
			page_end_line(page);
			line_start = page->text.count;
		}
		page_put(page, STYLE_PLAIN, page->text.count == line_start ? "  " : " ");
		put_thread(page, STYLE_PLAIN, thread);
		page_put(page, STYLE_PLAIN, i + 1 < group->threads.count ? "," : "");
	}
	page_end_line(page);
	if (shown < group->threads.count)
		page_line(page, STYLE_FAINT, "  and %zu more, which --json lists",
			  group->threads.count - shown);
}

static void write_group(struct page *page, const struct thread_dump *dump, const struct thread_group *group)
{
	const struct dumped_thread *first = group->threads.items[0];
	page_end_line(page);
	if (group->threads.count > 1)
		page_put(page, STYLE_TITLE, "%zu threads", group->threads.count);
	else
		put_thread(page, STYLE_TITLE, first);
	write_state(page, dump, first);
	if (group->threads.count > 1)
		write_names(page, group);
	write_stack(page, dump->profile, first->stack);
}

/* Two compilations of a function are other stacks in the profile, but read the same. */
static uint64_t hash_of_thread(const struct profile *profile, const struct dumped_thread *thread)
{
	const char *lock = thread->lock.name ?: "";
	uint64_t traits[] = { thread->state, thread->lock.remote_addr, thread->holder,
			      (uintptr_t)thread->held_lock };
	uint64_t hash = hash_bytes(traits, sizeof(traits), hash_bytes(lock, strlen(lock), 0));
	AUTO_PATH path = { 0 };
	call_path_of_stack(profile, thread->stack, &path);
	vec_for_each(step, &path)
		hash = hash_bytes((uint32_t[]){ step->function, step->line }, 2 * sizeof(uint32_t), hash);
	return hash;
}

static int compare_groups(const void *a, const void *b)
{
	const struct dumped_thread *x = ((const struct thread_group *)a)->threads.items[0],
				   *y = ((const struct thread_group *)b)->threads.items[0];
	return COMPARE(y->is_deadlocked, x->is_deadlocked) ?: COMPARE(!x->held_lock, !y->held_lock) ?: COMPARE(y->origin, x->origin) ?: COMPARE(x->state, y->state) ?: COMPARE(x, y);
}

/* Beside the language's threads, the runtime's idle helpers would take most of the lines. */
static bool is_idle_helper(const struct dumped_thread *thread)
{
	return thread->origin == ORIGIN_NATIVE && !thread->lock.name && !thread->held_lock &&
	       !thread->virtual_id && thread->state == DUMPED_WAITING;
}

static bool hides_idle_helpers(const struct thread_dump *dump)
{
	vec_for_each(thread, &dump->threads) {
		if (thread->origin != ORIGIN_NATIVE)
			return dump->frames != FRAMES_ALL;
	}
	return false;
}

static void write_idle_helpers(struct page *page, const struct thread_group *helpers)
{
	page_end_line(page);
	page_put(page, STYLE_TITLE, "%zu thread%s", helpers->threads.count, plural(helpers->threads.count));
	page_put(page, STYLE_PLAIN, " waiting in native code");
	page_line(page, STYLE_FAINT, ", which --frames all shows");
	write_names(page, helpers);
}

static void write_groups(struct page *page, const struct thread_dump *dump)
{
	AUTO_VEC(struct thread_group) groups = { 0 };
	CLEANUP(map_deinit) struct map numbers = { 0 };
	struct thread_group helpers = { 0 };
	bool hides_helpers = hides_idle_helpers(dump);
	vec_for_each(thread, &dump->threads) {
		if (hides_helpers && is_idle_helper(thread)) {
			vec_push(&helpers.threads, thread);
			continue;
		}
		struct map_entry *entry = map_insert(&numbers, hash_of_thread(dump->profile, thread));
		entry->value = entry->value ?: groups.count + 1;
		vec_extend_to(&groups, entry->value);
		vec_push(&groups.items[entry->value - 1].threads, thread);
	}
	vec_sort(&groups, compare_groups);
	vec_for_each(group, &groups) {
		write_group(page, dump, group);
		vec_free(&group->threads);
	}
	if (helpers.threads.count)
		write_idle_helpers(page, &helpers);
	vec_free(&helpers.threads);
}

static void write_deadlock(struct page *page, const struct thread_dump *dump, const struct deadlock *deadlock)
{
	page_end_line(page);
	page_line(page, STYLE_HOT, "Found a deadlock of %zu thread%s:", deadlock->count,
		  plural(deadlock->count));
	vec_for_each(index, deadlock) {
		page_put(page, STYLE_PLAIN, "  ");
		put_thread(page, STYLE_TITLE, &dump->threads.items[*index]);
		page_put(page, STYLE_PLAIN, " waits for ");
		put_lock(page, dump, &dump->threads.items[*index]);
		page_end_line(page);
	}
}

static void write_header(struct page *page, const struct thread_dump *dump)
{
	const struct listed_process *process = &dump->process;
	AUTO_BUFFER title = { 0 };
	buffer_put_cut(&title, process->name.command, strlen(process->name.command), MAX_SHOWN_COMMAND);
	buffer_printf(&title, " (%s%s%s)", process->runtime.name, process->runtime.version ? " " : "",
		      process->runtime.version ?: "");
	AUTO_FREE char *printable = text_printable(buffer_text(&title));
	page_line(page, STYLE_TITLE, "Process %d: %s", process->pid, printable);

	char clock[sizeof("2000-01-01 00:00:00")] = "";
	struct tm local;
	if (localtime_r(&(time_t){ (time_t)(dump->wall_ns / NS_PER_S) }, &local))
		strftime(clock, sizeof(clock), "%F %T", &local);
	page_put(page, STYLE_PLAIN, "%zu thread%s at %s", dump->threads.count, plural(dump->threads.count),
		 clock);
	size_t counts[DUMPED_STATE_COUNT] = { 0 }, shown = 0;
	vec_for_each(thread, &dump->threads)
		counts[thread->state]++;
	for (enum dumped_state state = 0; state < DUMPED_STATE_COUNT; state++) {
		if (counts[state])
			page_put(page, STYLE_PLAIN, "%s %zu %s", shown++ ? "," : ":", counts[state],
				 dumped_state_name(state));
	}
	page_end_line(page);
}

void thread_dump_write_page(const struct thread_dump *dump, struct page *page)
{
	write_header(page, dump);
	vec_for_each(deadlock, &dump->deadlocks)
		write_deadlock(page, dump, deadlock);
	write_groups(page, dump);
}
