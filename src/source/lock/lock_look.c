#include "source/lock/lock_look.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

/* Or time would show much later than it was spent. */
#define LONGEST_CARRY_NS (2 * NS_PER_S)

enum { MAX_CARRIED = 32, COMPARED_STACK_SIZE = 4096 };

/* In a long wait the stack is copied again at this look, and at each power of two after it. */
enum { FIRST_RENEWAL = 8 };

static bool read_usage(const struct looked_thread *thread, struct task_usage *usage_out)
{
	if (thread->usage_fd >= 0)
		return task_read_usage(thread->usage_fd, usage_out);
	AUTO_FD fd = task_open_usage(thread->tasks_fd, thread->tid);
	return task_read_usage(fd, usage_out);
}

/* For a thread that was blocked. */
static bool stood_still(struct looked_thread *thread)
{
	struct task_usage usage;
	if (!read_usage(thread, &usage) || usage.turns != thread->usage.turns)
		return false;
	thread->usage = usage;
	return true;
}

static struct event sample_of(const struct lock_looks *looks, const struct looked_thread *thread,
			      uint64_t weight)
{
	return (struct event){ EVENT_SAMPLE, clock_now_ns(), thread->pid, thread->tid,
			       .sample = { looks->stream, weight, .waiting = true } };
}

/* Takes the wait over, and the sample's capture if it has one. */
static void send(struct lock_looks *looks, struct event *event, struct lock_wait *wait)
{
	SCOPED(capture) capture = event->sample.capture ?: capture_create();
	vec_push(&capture->attachments,
		 (struct attachment){ &lock_wait_type, xmemdup(wait, sizeof(*wait)), 1 });
	*wait = (struct lock_wait){ 0 };
	event->sample.capture = capture;
	handoff_add(looks->handoff, event);
}

void lock_look_unmounted(struct lock_looks *looks, pid_t pid, uint64_t weight)
{
	struct event event = { EVENT_SAMPLE, clock_now_ns(), pid, pid,
			       .sample = { looks->stream, weight, .role = SAMPLE_UNMOUNTED } };
	send(looks, &event, &(struct lock_wait){ 0 });
}

static void send_oldest_carried(struct lock_looks *looks, struct looked_thread *thread)
{
	const struct carried_wait *carried = thread->carried.items;
	struct event event = sample_of(looks, thread, carried->weight);
	if (carried->name) // Only a stack could have told a native lock.
		send(looks, &event, &(struct lock_wait){ carried->name });
	vec_splice(&thread->carried, 0, 1, 0);
}

void lock_look_deinit(struct lock_looks *looks, struct looked_thread *thread)
{
	while (thread->carried.count)
		send_oldest_carried(looks, thread);
	vec_free(&thread->carried);
	fd_close(&thread->usage_fd);
}

/* What is carried for these goes to the thread's next sample for that lock, wherever that is. */
static const struct regs unknown_regs;

/* Two waits of a thread that agree in all this almost always have the same stack. */
static uint64_t place_of(const struct regs *regs, const struct lock_wait *wait)
{
	const char *name = wait->name ?: "";
	uint64_t place[] = { regs->value[REG_PC], regs->value[REG_SP], hash_bytes(name, strlen(name), 0) };
	return hash_bytes(place, sizeof(place), 0);
}

static uint64_t take_carried(struct looked_thread *thread, uint64_t place)
{
	for (size_t i = 0; i < thread->carried.count; i++) {
		struct carried_wait *carried = &thread->carried.items[i];
		uint64_t weight = carried->weight;
		if (carried->place == place) {
			free(carried->name);
			vec_splice(&thread->carried, i, 1, 0);
			return weight;
		}
	}
	return 0;
}

/* Takes the name of the lock over. The holder is left to the sample that gets the weight. */
static void carry(struct lock_looks *looks, struct looked_thread *thread, struct lock_wait *wait,
		  uint64_t place, uint64_t weight)
{
	vec_for_each(carried, &thread->carried) {
		if (carried->place == place) {
			carried->weight += weight;
			return;
		}
	}
	if (thread->carried.count == MAX_CARRIED)
		send_oldest_carried(looks, thread);
	vec_push(&thread->carried, (struct carried_wait){ place, weight, clock_now_ns(), TAKE(wait->name) });
}

/* A thread that spins, or queues for a CPU, has no other proof than that a second read finds the same. */
static bool is_still_waiting(struct lock_looks *looks, const struct event *event, uint64_t place)
{
	const struct stack_segment *copy = &event->sample.stack;
	struct lock_query again = { event->pid, event->tid };
	bool is_same = looks->capturer->find_lock(looks->capturer, &again) == LOCK_WAITING &&
		       place_of(&again.regs, &again.wait) == place;
	lock_wait_deinit(&again.wait);

	uint8_t stack[COMPARED_STACK_SIZE];
	size_t size = MIN(copy->size, sizeof(stack));
	return is_same && task_read_memory(event->tid, copy->remote_addr, stack, size) == size &&
	       memcmp(stack, copy->bytes, size) == 0;
}

static void send_with_stack(struct lock_looks *looks, struct looked_thread *thread, struct lock_query *query,
			    struct event *event)
{
	struct known_wait *known = &thread->known;
	struct sample_event *sample = &event->sample;
	sample->is_at_return = query->regs.known;
	sample->regs = query->regs.known ? query->regs : known->regs;
	uint64_t place = place_of(&sample->regs, &query->wait);
	sample_copy_stack(event, looks->stack, looks->stack_size);
	capture_if_needed(looks->capturer, event);

	if (known->is_blocked ? stood_still(thread) : is_still_waiting(looks, event, place)) {
		known->has_stack = known->is_blocked;
		known->captured_needs = sample->capture_missed ? 0 : known->captured_needs;
		sample->weight += take_carried(thread, place);
		sample->weight += take_carried(thread, place_of(&unknown_regs, &query->wait));
		send(looks, event, &query->wait);
		return;
	}
	capture_drop(sample->capture);
	carry(looks, thread, &query->wait, place, sample->weight);
}

static void send_repeat(struct lock_looks *looks, struct looked_thread *thread, struct lock_wait *wait,
			struct event *event)
{
	// What was read may be of its next wait. The sink keeps the name that goes with the stack.
	if (!stood_still(thread)) {
		free(TAKE(wait->name));
		free(TAKE(wait->holder));
		wait->holder_tid = 0;
	}
	event->sample.role = SAMPLE_REPEAT;
	send(looks, event, wait);
}

static void sample_wait(struct lock_looks *looks, struct looked_thread *thread, struct lock_query *query,
			uint64_t weight)
{
	struct known_wait *known = &thread->known;
	if (!known->is_blocked && !query->regs.known) {
		carry(looks, thread, &query->wait, place_of(&unknown_regs, &query->wait), weight);
		return;
	}
	struct event event = sample_of(looks, thread, weight);

	// The sink may since have found that it needs more of the thread, or have heard of its mappings.
	unsigned needs = looks->capturer->needs(looks->capturer, &event);
	bool is_due = ++known->repeats >= FIRST_RENEWAL && !(known->repeats & (known->repeats - 1));
	if (known->has_stack && !is_due && !(needs & ~known->captured_needs)) {
		send_repeat(looks, thread, &query->wait, &event);
		return;
	}
	known->captured_needs = needs;
	send_with_stack(looks, thread, query, &event);
}

static void find_lock(struct lock_looks *looks, struct looked_thread *thread, uint64_t weight)
{
	struct known_wait *known = &thread->known;
	struct lock_query query = { thread->pid, thread->tid, known->futex };
	enum lock_verdict verdict = looks->capturer->find_lock(looks->capturer, &query);
	thread->has_virtual_threads |= query.has_virtual_threads;
	if (verdict == LOCK_WAITING) {
		sample_wait(looks, thread, &query, weight);
	} else if (verdict == LOCK_UNREADABLE && known->verdict == LOCK_WAITING && known->has_stack) {
		struct event event = sample_of(looks, thread, weight);
		send_repeat(looks, thread, &query.wait, &event);
	}
	if (known->is_blocked && verdict != LOCK_UNREADABLE)
		known->verdict = verdict;
	lock_wait_deinit(&query.wait);
}

enum look_result lock_look(struct lock_looks *looks, struct looked_thread *thread, uint64_t weight)
{
	struct known_wait *known = &thread->known;
	while (thread->carried.count && thread->carried.items[0].since_ns + LONGEST_CARRY_NS < clock_now_ns())
		send_oldest_carried(looks, thread);

	struct task_usage usage;
	if (!read_usage(thread, &usage))
		return LOOK_GONE;
	bool has_run = !known->is_blocked || usage.turns != thread->usage.turns ||
		       usage.cpu_ns != thread->usage.cpu_ns;
	thread->usage = usage;
	if (has_run) {
		*known = (struct known_wait){ 0 };
		enum task_place place =
			task_locate(thread->tasks_fd, thread->tid, &known->regs, &known->futex);
		if (place == TASK_UNREADABLE)
			return LOOK_UNREADABLE;
		known->is_blocked = place == TASK_BLOCKED;
	}
	if (known->verdict != LOCK_NONE && (!known->is_blocked || known->futex.remote_addr))
		find_lock(looks, thread, weight);
	return has_run ? LOOK_HAS_RUN : LOOK_STOOD_STILL;
}
