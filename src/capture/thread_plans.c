#include "capture/thread_plans.h"

#include "base/clock.h"
#include "source/sampler.h"

#define IDLE_NS (60 * NS_PER_S)

enum { FIRST_NEEDED_WALKS = 4, MAX_NEEDED_WALKS = 1 << 14, DISTRUST_FACTOR = 8 };

struct planned_thread {
	uint64_t root_sp, used_ns;
	uint64_t walks, needed_walks; // That agree on the root.
	struct frame_list frames;
};

void thread_plans_learn(struct thread_plans *plans, const struct event *sample, struct stack_extent extent)
{
	struct planned_thread *thread = map_get(&plans->by_tid, (uint32_t)sample->tid);
	if (!thread && !extent.root_sp)
		return;
	if (!thread)
		thread = map_insert(&plans->by_tid, (uint32_t)sample->tid)->pointer = xmemdup(
			&(struct planned_thread){ extent.root_sp, .needed_walks = FIRST_NEEDED_WALKS },
			sizeof(*thread));
	thread->used_ns = sample->time_ns;
	if (extent.root_sp == thread->root_sp) {
		thread->walks++;
	} else if (extent.root_sp) {
		thread->root_sp = extent.root_sp;
		thread->walks = 0;
		thread->needed_walks = MIN(DISTRUST_FACTOR * thread->needed_walks, MAX_NEEDED_WALKS);
	} else if (extent.missed_addr - thread->root_sp < MAX_STACK_COPY) {
		thread->walks = 0; // Whole copies will tell whether the stack goes on.
	}
}

void thread_plans_set_frames(struct thread_plans *plans, pid_t tid, const struct frame_list *frames)
{
	struct planned_thread *thread = map_get(&plans->by_tid, (uint32_t)tid);
	if (thread)
		thread->frames = *frames;
}

struct thread_plan thread_plans_get(const struct thread_plans *plans, pid_t tid)
{
	const struct planned_thread *thread = map_get(&plans->by_tid, (uint32_t)tid);
	if (!thread || thread->walks < thread->needed_walks)
		return (struct thread_plan){ 0 };
	return (struct thread_plan){ thread->root_sp + ROOT_FRAME_SIZE, thread->frames };
}

void thread_plans_expire(struct thread_plans *plans, uint64_t time_ns)
{
	AUTO_VEC(uint64_t) expired = { 0 };
	map_for_each(entry, &plans->by_tid) {
		if (((const struct planned_thread *)entry->pointer)->used_ns < time_before(time_ns, IDLE_NS))
			vec_push(&expired, map_key(entry));
	}
	vec_for_each(tid, &expired)
		free(map_remove(&plans->by_tid, *tid));
	if (!plans->by_tid.count)
		map_deinit(&plans->by_tid);
}
