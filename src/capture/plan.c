#include "capture/plan.h"

#include "base/hash.h"
#include "base/thread.h"
#include "os/task.h"

#define DEEP_STACK_LIFE_NS (10 * NS_PER_S)

enum {
	MAX_VAIN_COPIES = 16, // In a row. Then the stack is too deep or is broken, and is let be for a while.

	// Enough for Java and Node. Other memory may adjoin a stack, and 8 MB take milliseconds to copy.
	FIRST_GUESSED_SIZE = 1 << 20,
};

struct deep_stack {
	uint64_t end, needed_ns;
	size_t guessed_size; // From the stack pointer on. 0 while the end is known.
	unsigned vain_copies;
};

static bool is_wish(const struct published_reader *published)
{
	return published->reader->ops->read && !published->breakpoint;
}

static void add_reader(struct capture_plan *plan, const struct frame_reader *reader, uint32_t breakpoint)
{
	size_t size = reader->ops->size;
	vec_push(&plan->readers,
		 (struct published_reader){ xmemdup(reader, size), hash_bytes(reader, size, 0), breakpoint });
	plan->plans->wishes += is_wish(vec_last(&plan->readers));
	if (reader->ops->find_lock)
		plan->version = ++plan->plans->last_version;
}

static void remove_reader(struct capture_plan *plan, size_t index)
{
	plan->plans->wishes -= is_wish(&plan->readers.items[index]);
	free(plan->readers.items[index].reader);
	vec_splice(&plan->readers, index, 1, 0);
}

static size_t reader_index(const struct capture_plan *plan, const struct frame_reader_ops *ops)
{
	size_t index = 0;
	while (index < plan->readers.count && plan->readers.items[index].reader->ops != ops)
		index++;
	return index;
}

struct capture_plan *capture_plan_create(struct capture_plans *plans, pid_t pid, bool has_own_pids,
					 const struct capture_plan *parent)
{
	struct capture_plan *plan = NEW(struct capture_plan);
	*plan = (struct capture_plan){ plans, pid, has_own_pids, parent && parent->is_interpreter,
				       parent ? parent->program : 0 };
	LOCK(&plan->plans->lock);
	plan->version = ++plans->last_version;
	for (size_t i = 0; parent && i < parent->readers.count; i++)
		add_reader(plan, parent->readers.items[i].reader, parent->readers.items[i].breakpoint);
	return map_insert(&plans->by_pid, (uint32_t)pid)->pointer = plan;
}

void capture_plan_destroy(struct capture_plan *plan)
{
	capture_plan_expire(plan, UINT64_MAX);
	LOCK(&plan->plans->lock);
	while (plan->readers.count)
		remove_reader(plan, 0);
	if (map_get(&plan->plans->by_pid, (uint32_t)plan->pid) == plan)
		map_remove(&plan->plans->by_pid, (uint32_t)plan->pid);
	vec_free(&plan->readers);
	map_deinit(&plan->deep_stacks);
	free(plan);
}

void capture_plan_mark_interpreter(struct capture_plan *plan)
{
	uint64_t program = plan->program ?: task_program(plan->pid);
	LOCK(&plan->plans->lock);
	plan->is_interpreter = true;
	plan->program = program;
}

void capture_plan_add_reader(struct capture_plan *plan, const struct frame_reader *reader)
{
	LOCK(&plan->plans->lock);
	size_t old = reader_index(plan, reader->ops);
	if (old < plan->readers.count)
		remove_reader(plan, old);
	add_reader(plan, reader, 0);
}

void capture_plan_add_hit_reader(struct capture_plan *plan, uint32_t breakpoint,
				 const struct frame_reader *reader)
{
	LOCK(&plan->plans->lock);
	add_reader(plan, reader, breakpoint);
}

bool capture_plan_reads_frames(const struct capture_plan *plan)
{
	vec_for_each(published, &plan->readers) {
		if (is_wish(published))
			return true;
	}
	return false;
}

void capture_plan_remove_reader(struct capture_plan *plan, const struct frame_reader_ops *ops)
{
	LOCK(&plan->plans->lock);
	size_t index = reader_index(plan, ops);
	if (index < plan->readers.count)
		remove_reader(plan, index);
}

const struct frame_reader *capture_plan_reader(const struct capture_plan *plan,
					       const struct frame_reader_ops *ops)
{
	size_t index = reader_index(plan, ops);
	return index < plan->readers.count ? plan->readers.items[index].reader : NULL;
}

void capture_plan_learn(struct capture_plan *plan, const struct event *sample, struct stack_extent extent)
{
	LOCK(&plan->plans->lock);
	thread_plans_learn(&plan->threads, sample, extent);
	struct deep_stack *stack = map_get(&plan->deep_stacks, (uint32_t)sample->tid);
	if (stack ? stack->vain_copies == MAX_VAIN_COPIES : !extent.overflowed)
		return;
	if (!stack) {
		stack = map_insert(&plan->deep_stacks, (uint32_t)sample->tid)->pointer =
			NEW(struct deep_stack);
		plan->plans->wishes++;
	}

	const struct stack_segment *own_copy = &sample->sample.stack;
	if (extent.overflowed || extent.root_sp > own_copy->remote_addr + own_copy->size)
		stack->needed_ns = sample->time_ns;
	const struct capture *capture = sample->sample.capture;
	if (extent.root_sp) {
		*stack = (struct deep_stack){ extent.root_sp + ROOT_FRAME_SIZE, stack->needed_ns };
	} else if (stack->guessed_size && capture && capture->stack.count) {
		const struct stack_segment *last = vec_last(&capture->stack);
		if (extent.overflowed &&
		    last->remote_addr + last->size == own_copy->remote_addr + FIRST_GUESSED_SIZE)
			stack->guessed_size = CAPTURE_MAX_STACK;
		else
			stack->vain_copies++;
	} else if (extent.overflowed && (!stack->end || !sample->sample.capture_missed)) {
		// If the end was known, the thread may have gone over to another stack.
		stack->guessed_size = stack->guessed_size ?: FIRST_GUESSED_SIZE;
	}
}

void capture_plan_set_frame_list(struct capture_plan *plan, pid_t tid, const struct frame_list *frames)
{
	LOCK(&plan->plans->lock);
	thread_plans_set_frames(&plan->threads, tid, frames);
}

bool capture_plan_was_deep(const struct capture_plan *plan, const struct event *sample)
{
	const struct deep_stack *stack = map_get(&plan->deep_stacks, (uint32_t)sample->tid);
	return stack && stack->needed_ns == sample->time_ns;
}

void capture_plan_expire(struct capture_plan *plan, uint64_t time_ns)
{
	AUTO_VEC(uint64_t) expired = { 0 };
	map_for_each(entry, &plan->deep_stacks) {
		if (((const struct deep_stack *)entry->pointer)->needed_ns + DEEP_STACK_LIFE_NS < time_ns)
			vec_push(&expired, map_key(entry));
	}
	LOCK(&plan->plans->lock);
	thread_plans_expire(&plan->threads, time_ns);
	vec_for_each(tid, &expired) {
		free(map_remove(&plan->deep_stacks, *tid));
		plan->plans->wishes--;
	}
}

uint64_t capture_plan_stack_end(const struct capture_plan *plan, const struct event *sample)
{
	const struct deep_stack *stack = map_get(&plan->deep_stacks, (uint32_t)sample->tid);
	if (!stack || stack->vain_copies == MAX_VAIN_COPIES)
		return 0;
	return stack->guessed_size ? sample->sample.stack.remote_addr + stack->guessed_size : stack->end;
}
