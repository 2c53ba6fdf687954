#include "capture/capturer.h"

#include "base/cache.h"
#include "base/thread.h"
#include "capture/native_locks.h"
#include "os/task.h"

/* The most that a thread waits for its frames to be read. Names that were read by then are kept. */
#define MAX_CAPTURE_NS (5 * NS_PER_MS)
#define MAX_THOROUGH_CAPTURE_NS (200 * NS_PER_MS)

enum {
	COMPARED_STACK_SIZE = 1536, // Enough to reach from a system call to the interpreter's loop.
	MAX_SYSCALL_RESULT = 256, // That of statx.
	STACK_BEYOND_GAP = 2048, // Only the frames that started the thread are there.
	MAX_READERS = 256,
	MAX_OWN_TIDS = 1 << 14,
};

struct planned_capturer {
	struct capturer capturer;
	struct capture_plans *plans;
	struct read_cache *cache, *lock_cache; // Each learns what its kind of read takes.
	struct cache readers; // Our copies, by their hash.
	struct cache own_tids;

	// The last process that had no plan.
	pid_t unplanned_pid;
	uint64_t unplanned_program;

	// For the last sample.
	VEC(struct frame_reader *) chosen;
	uint64_t stack_end;
	bool has_own_pids;
};

static struct planned_capturer *self(struct capturer *capturer)
{
	return container_of(capturer, struct planned_capturer, capturer);
}

static void drop_reader(void *pointer)
{
	AUTO_FREE struct frame_reader *reader = pointer;
	if (reader->ops->deinit)
		reader->ops->deinit(reader);
}

static const struct cache_policy reader_policy = { CACHE_LONG_IDLE_NS, drop_reader };

/* Nothing tells a capturer that a process has ended. */
static void forget_idle(struct planned_capturer *own, uint64_t now_ns)
{
	own->chosen.count = 0;
	if (cache_count(&own->readers) > MAX_READERS)
		cache_clear(&own->readers, &reader_policy);
	cache_expire(&own->readers, &reader_policy, now_ns);
	cache_expire(&own->own_tids, &cache_of_costly_values, now_ns);
	read_cache_expire(own->cache, now_ns);
}

/* A fork may have ended before it has a plan, so it goes by that of any process with its program. Locked. */
static const struct capture_plan *find_plan(struct planned_capturer *own, const struct event *event)
{
	struct capture_plans *plans = own->plans;
	const struct capture_plan *plan = map_get(&plans->by_pid, (uint32_t)event->pid);
	if (plan || event->pid <= 0)
		return plan;
	if (own->unplanned_pid != event->pid) {
		pthread_mutex_unlock(&plans->lock);
		own->unplanned_pid = event->pid;
		own->unplanned_program = task_program(event->tid);
		pthread_mutex_lock(&plans->lock);
	}
	map_for_each(entry, &plans->by_pid) {
		plan = entry->pointer;
		if (plan->program && plan->program == own->unplanned_program)
			return plan;
	}
	return NULL;
}

static void choose_reader(struct planned_capturer *own, const struct published_reader *published)
{
	struct map_entry *entry = cache_insert(&own->readers, published->hash);
	entry->pointer = entry->pointer ?: xmemdup(published->reader, published->reader->ops->size);
	vec_push(&own->chosen, entry->pointer);
}

static void choose_readers(struct planned_capturer *own, const struct capture_plan *plan, uint32_t breakpoint)
{
	vec_for_each(published, &plan->readers) {
		if (published->reader->ops->read &&
		    (!published->breakpoint || published->breakpoint == breakpoint))
			choose_reader(own, published);
	}
}

static bool goes_beyond_copy(const struct sample_event *sample, uint64_t stack_end)
{
	const struct stack_segment *copy = &sample->stack;
	return copy->bytes && stack_end > copy->remote_addr + copy->size &&
	       stack_end - copy->remote_addr <= CAPTURE_MAX_STACK;
}

static pid_t own_tid(struct planned_capturer *own, pid_t tid)
{
	if (!own->has_own_pids || own->plans->saved_memory)
		return tid;
	if (cache_count(&own->own_tids) > MAX_OWN_TIDS)
		cache_clear(&own->own_tids, &cache_of_costly_values);
	struct map_entry *entry = cache_insert(&own->own_tids, (uint32_t)tid);
	struct proc_status status;
	if (!entry->value && proc_read_status(tid, &status))
		entry->value = (uint64_t)status.own_tid;
	return (pid_t)entry->value;
}

static void keep_readers_for(struct planned_capturer *own, pid_t tid)
{
	size_t kept = 0;
	vec_for_each(reader, &own->chosen) {
		if (!(*reader)->ops->is_for || (*reader)->ops->is_for(*reader, own_tid(own, tid)))
			own->chosen.items[kept++] = *reader;
	}
	own->chosen.count = kept;
}

static unsigned needs(struct capturer *capturer, const struct event *event)
{
	struct planned_capturer *own = self(capturer);
	forget_idle(own, event->time_ns);

	pthread_mutex_lock(&own->plans->lock);
	const struct capture_plan *plan = find_plan(own, event);
	if (plan)
		choose_readers(own, plan, event->sample.hit.breakpoint);
	own->stack_end = plan ? capture_plan_stack_end(plan, event) : 0;
	own->has_own_pids = plan && plan->has_own_pids;
	bool is_interpreter = plan && plan->is_interpreter;
	pthread_mutex_unlock(&own->plans->lock);

	keep_readers_for(own, event->tid);
	if (event->sample.stack.bytes && !goes_beyond_copy(&event->sample, own->stack_end))
		own->stack_end = 0;
	return (own->chosen.count ? CAPTURE_FRAMES : 0) | (own->stack_end ? CAPTURE_STACK : 0) |
	       (is_interpreter ? CAPTURE_NO_STOP : 0);
}

static void read_frames(struct planned_capturer *own, struct capture_job *job)
{
	job->own_tid = own_tid(own, job->event->tid);
	bool found = false;
	vec_for_each(reader, &own->chosen)
		found |= (*reader)->ops->read(*reader, job);
	if (!found) // The tid may have come to mean another thread.
		cache_remove(&own->own_tids, (uint32_t)job->event->tid);
}

static void copy_stack_range(struct capture_job *job, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	uint8_t *bytes = xmalloc(end - start);
	size_t size = read_cache_copy(job->cache, start, bytes, end - start);
	if (size < end - start)
		bytes = xreallocarray(bytes, size, 1);
	vec_push(&job->capture->stack, (struct stack_segment){ start, bytes, size });
}

static void copy_stack(struct capture_job *job, uint64_t end)
{
	const struct stack_segment *copy = &job->event->sample.stack;
	uint64_t start = copy->remote_addr + copy->size;
	if (job->gap_start > copy->remote_addr && job->gap_start < job->gap_end &&
	    goes_beyond_copy(&job->event->sample, job->gap_end + STACK_BEYOND_GAP)) {
		copy_stack_range(job, start, job->gap_start);
		start = MAX(start, job->gap_end);
		end = MAX(end, job->gap_end + STACK_BEYOND_GAP);
	}
	if (copy->bytes)
		copy_stack_range(job, start, MIN(end, copy->remote_addr + CAPTURE_MAX_STACK));
}

/* A system call may have gone on after the sample, and have put its results where its arguments point. */
static void undo_results(const struct sample_event *sample, uint8_t *stack, size_t size)
{
	for (unsigned reg = 0; reg < REG_COUNT; reg++) {
		uint64_t at = sample->regs.value[reg] - sample->stack.remote_addr;
		if ((uint64_t)REGS_SYSCALL_ARGUMENTS >> reg & 1 && at < size)
			memcpy(stack + at, sample->stack.bytes + at, MIN(size - at, MAX_SYSCALL_RESULT));
	}
}

static bool stack_is_unchanged(struct memory *memory, const struct sample_event *sample)
{
	uint8_t now[COMPARED_STACK_SIZE];
	size_t size = MIN(sample->stack.size, sizeof(now));
	if (!size || !memory_read(memory, sample->stack.remote_addr, now, size))
		return false;
	if (sample->kernel_depth)
		undo_results(sample, now, size);
	return memcmp(now, sample->stack.bytes, size) == 0;
}

static struct capture *capture(struct capturer *capturer, const struct event *event, bool may_have_run)
{
	struct planned_capturer *own = self(capturer);
	uint64_t limit_ns = event->sample.is_thorough ? MAX_THOROUGH_CAPTURE_NS : MAX_CAPTURE_NS;
	struct memory *memory = read_cache_begin(own->cache, event->tid, clock_now_ns() + limit_ns);
	if (may_have_run && !stack_is_unchanged(memory, &event->sample))
		return NULL;

	SCOPED(capture) made = capture_create();
	struct capture_job job = { event, .cache = own->cache, memory, made, own->stack_end };
	if (own->chosen.count)
		read_frames(own, &job);
	if (job.failed || memory_is_late(memory))
		return NULL;
	copy_stack(&job, own->stack_end);
	return TAKE(made);
}

static void choose_lock_readers(struct planned_capturer *own, pid_t pid)
{
	forget_idle(own, clock_now_ns());
	pthread_mutex_lock(&own->plans->lock);
	const struct capture_plan *plan = map_get(&own->plans->by_pid, (uint32_t)pid);
	for (size_t i = 0; plan && i < plan->readers.count; i++) {
		if (plan->readers.items[i].reader->ops->find_lock)
			choose_reader(own, &plan->readers.items[i]);
	}
	own->has_own_pids = plan && plan->has_own_pids;
	pthread_mutex_unlock(&own->plans->lock);
}

static enum lock_verdict find_lock(struct capturer *capturer, struct lock_query *query)
{
	struct planned_capturer *own = self(capturer);
	choose_lock_readers(own, query->pid);
	struct capture_job job = { &(struct event){ EVENT_SAMPLE, 0, query->pid, query->tid },
				   own->chosen.count ? own_tid(own, query->tid) : 0, own->lock_cache,
				   read_cache_begin(own->lock_cache, query->tid, UINT64_MAX) };
	enum lock_verdict otherwise = LOCK_NONE;
	vec_for_each(reader, &own->chosen) {
		enum lock_verdict verdict = (*reader)->ops->find_lock(*reader, &job, query);
		if (verdict == LOCK_NOT_YET)
			otherwise = verdict;
		else if (verdict != LOCK_NOT_MINE)
			return verdict;
	}
	return native_lock_find(read_cache_bypass(own->lock_cache), query) ? LOCK_WAITING : otherwise;
}

static void list_processes(struct capturer *capturer, struct known_processes *processes)
{
	struct capture_plans *plans = self(capturer)->plans;
	pthread_mutex_lock(&plans->lock);
	map_for_each(entry, &plans->by_pid) {
		const struct capture_plan *plan = entry->pointer;
		vec_push(processes, (struct known_process){ plan->pid, plan->version });
	}
	pthread_mutex_unlock(&plans->lock);
}

static struct thread_plan plan_of_thread(struct capture_plans *plans, const struct event *event)
{
	LOCK(&plans->lock);
	const struct capture_plan *plan = map_get(&plans->by_pid, (uint32_t)event->pid);
	return plan ? thread_plans_get(&plan->threads, event->tid) : (struct thread_plan){ 0 };
}

static bool plan_thread(struct capturer *capturer, const struct event *event, struct thread_plan *plan_out)
{
	*plan_out = plan_of_thread(self(capturer)->plans, event);
	if (!plan_out->stack_end)
		return false;
	needs(capturer, event);
	return self(capturer)->chosen.count == (plan_out->frames.state_addr ? 1 : 0);
}

static void use_known_codes(struct capturer *capturer, struct known_codes *known)
{
	self(capturer)->plans->known_codes = known;
}

static void destroy(struct capturer *capturer)
{
	struct planned_capturer *own = self(capturer);
	cache_clear(&own->readers, &reader_policy);
	read_cache_destroy(own->cache);
	read_cache_destroy(own->lock_cache);
	cache_clear(&own->own_tids, &cache_of_costly_values);
	vec_free(&own->chosen);
	free(own);
}

struct capturer *capturer_create(struct capture_plans *plans)
{
	struct planned_capturer *own = NEW(struct planned_capturer);
	*own = (struct planned_capturer){ { needs, capture, find_lock, list_processes, destroy, plan_thread,
					    use_known_codes },
					  plans,
					  read_cache_create(plans->saved_memory),
					  read_cache_create(plans->saved_memory) };
	return &own->capturer;
}
