/*
 * OProfile's calls on top of libjitsight. There the lines come after the code, and in a jitdump before it.
 * So live code is remembered, and announced a second time when its lines arrive.
 */
#include "opagent.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "jitsight.h"

struct agent {
	struct jitsight *jit;
	void *live; // A tree of struct live_code, none overlapping.
};

struct live_code {
	uint64_t vma;
	uint32_t size;
	bool readable;
	const uint8_t *copy; // Follows the name, if the bytes were given somewhere other than at vma.
	char name[];
};

/* One for all agents, so that fork can find it. It is never held while the jitdump is written. */
static pthread_mutex_t trees_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_trees(void)
{
	pthread_mutex_lock(&trees_lock);
}

static void unlock_trees(void)
{
	pthread_mutex_unlock(&trees_lock);
}

static void watch_forks(void)
{
	pthread_atfork(lock_trees, unlock_trees, unlock_trees);
}

static int to_errno(int status)
{
	if (status < 0)
		errno = -status;
	return status < 0 ? -1 : 0;
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct live_code *a = left, *b = right;
	return a->vma < b->vma ? -(b->vma - a->vma >= a->size) : a->vma - b->vma >= b->size;
}

/* Removes some code that overlaps the range, for the caller to free. Called with the lock held. */
static struct live_code *take_out(struct agent *agent, uint64_t vma, uint32_t size)
{
	const struct live_code key = { vma, size };
	struct live_code **found = tfind(&key, &agent->live, compare_ranges);
	struct live_code *code = found ? *found : NULL;
	if (code)
		tdelete(code, &agent->live, compare_ranges);
	return code;
}

/* Takes over @p code. */
static int remember(struct agent *agent, struct live_code *code)
{
	lock_trees();
	for (struct live_code *old; (old = take_out(agent, code->vma, code->size));)
		free(old);
	bool added = tsearch(code, &agent->live, compare_ranges);
	unlock_trees();
	if (!added)
		free(code);
	return added ? 0 : -ENOMEM;
}

static int announce(struct agent *agent, const struct live_code *code, const struct jitsight_line *lines,
		    size_t line_count)
{
	const struct jitsight_code description = {
		.struct_size = sizeof(description),
		.name = code->name,
		.address = (const void *)(uintptr_t)code->vma,
		.size = code->size,
		.bytes = code->copy,
		.flags = code->readable ? 0 : JITSIGHT_NO_BYTES,
		.file = line_count ? lines[0].file : NULL,
		.lines = lines,
		.line_count = line_count,
	};
	return jitsight_announce(agent->jit, &description);
}

op_agent_t op_open_agent(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, watch_forks);
	struct agent *agent = calloc(1, sizeof(*agent));
	int status = agent ? jitsight_open(NULL, &agent->jit) : -ENOMEM;
	if (status < 0)
		free(TAKE(agent));
	to_errno(status);
	return agent;
}

int op_close_agent(op_agent_t agent)
{
	struct agent *state = agent;
	if (!state)
		return to_errno(-EINVAL);
	jitsight_close(state->jit);
	tdestroy(state->live, free);
	free(state);
	return 0;
}

int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size)
{
	if (!agent || !name)
		return to_errno(-EINVAL);
	if (size == 0) // Some virtual machines report empty stubs, where no sample can fall.
		return 0;
	size_t name_size = strlen(name) + 1, copy_size = code && (uintptr_t)code != vma ? size : 0;
	struct live_code *live = malloc(sizeof(*live) + name_size + copy_size);
	if (!live)
		return to_errno(-ENOMEM);
	*live = (struct live_code){ vma, size, code != NULL };
	memcpy(live->name, name, name_size);
	if (copy_size)
		live->copy = memcpy(live->name + name_size, code, copy_size);

	int status = announce(agent, live, NULL, 0);
	if (status == 0)
		return to_errno(remember(agent, live));
	free(live);
	return to_errno(status);
}

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(((const struct jitsight_line *)left)->offset,
		       ((const struct jitsight_line *)right)->offset);
}

static int announce_lines(struct agent *agent, const struct live_code *code,
			  const struct debug_line_info *entries, size_t count)
{
	struct jitsight_line *lines = calloc(count, sizeof(*lines));
	if (!lines)
		return -ENOMEM;
	size_t kept = 0;
	for (const struct debug_line_info *entry = entries; entry < entries + count; entry++) {
		if (entry->vma - code->vma < code->size)
			lines[kept++] = (struct jitsight_line){ entry->vma - code->vma, entry->lineno,
								.file = entry->filename };
	}
	qsort(lines, kept, sizeof(*lines), compare_offsets);
	int status = announce(agent, code, lines, kept);
	free(lines);
	return status;
}

int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *entries)
{
	if (!agent || (count && !entries))
		return to_errno(-EINVAL);
	if (count == 0)
		return 0;

	// The pointer may be that of a buffer which has served many functions; then the entries tell which.
	lock_trees();
	struct live_code *live = take_out(agent, (uintptr_t)code, 1);
	for (size_t i = 0; !live && i < count; i++)
		live = take_out(agent, entries[i].vma, 1);
	unlock_trees();
	if (!live)
		return to_errno(-EINVAL);
	int status = announce_lines(agent, live, entries, count);
	int remembered = remember(agent, live);
	return to_errno(status ?: remembered);
}

int op_unload_native_code(op_agent_t agent, uint64_t vma)
{
	struct agent *state = agent;
	if (!state)
		return to_errno(-EINVAL);
	lock_trees();
	free(take_out(state, vma, 1));
	unlock_trees();
	return to_errno(jitsight_retire(state->jit, (const void *)(uintptr_t)vma));
}

int op_major_version(void)
{
	return 1;
}

int op_minor_version(void)
{
	return 0;
}
