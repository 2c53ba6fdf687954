/* Which lock a repeated wait is given, with a real thread and a made-up reader that can wake it. */
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/thread.h"
#include "source/lock/lock_look.h"
#include "unit.h"

static struct {
	struct lock_looks looks;
	struct looked_thread thread;
	int ready_fd;
	pthread_t waiter;
	sem_t wake, has_run;
	bool is_over;

	// What the reader does.
	const char *lock;
	bool wakes;

	// The last sample.
	enum sample_role role;
	struct lock_wait wait;
} run;

static void *wait_again_and_again(UNUSED void *argument)
{
	run.thread.tid = gettid();
	do {
		sem_post(&run.has_run);
		sem_wait(&run.wake);
	} while (!run.is_over);
	return NULL;
}

static void await_next_wait(void)
{
	sem_wait(&run.has_run);
	struct regs regs;
	for (struct futex_call futex = { 0 }; futex.remote_addr - (uintptr_t)&run.wake >= sizeof(run.wake);
	     sched_yield())
		assert_int_not_equal(task_locate(run.thread.tasks_fd, run.thread.tid, &regs, &futex),
				     TASK_UNREADABLE);
}

static enum lock_verdict find_lock(UNUSED struct capturer *capturer, struct lock_query *query)
{
	if (run.wakes) {
		sem_post(&run.wake);
		await_next_wait();
	}
	query->wait = (struct lock_wait){ xstrdup(run.lock), xstrdup("holder"), .runtime_image = 1 };
	return LOCK_WAITING;
}

static unsigned needs_nothing(UNUSED struct capturer *capturer, UNUSED const struct event *event)
{
	return 0;
}

static void begin_batch(UNUSED struct event_sink *sink)
{
}

static void handle(UNUSED struct event_sink *sink, const struct event *event)
{
	const struct lock_wait *wait = sample_lock_wait(&event->sample);
	lock_wait_deinit(&run.wait);
	run.role = event->sample.role;
	run.wait = *wait;
	run.wait.name = wait->name ? xstrdup(wait->name) : NULL;
	run.wait.holder = wait->holder ? xstrdup(wait->holder) : NULL;
}

static void look(const char *lock, bool wakes)
{
	run.lock = lock;
	run.wakes = wakes;
	lock_look(&run.looks, &run.thread, 1);
	handoff_flush(run.looks.handoff);
	assert_true(handoff_deliver(run.looks.handoff,
				    &(struct event_sink){ .begin_batch = begin_batch, .handle = handle }));
}

/* Under qemu-user, /proc shows the system calls of the emulator. */
static bool proc_shows_our_calls(void)
{
	char call[16] = "";
	AUTO_FD fd = open("/proc/thread-self/syscall", O_RDONLY);
	assert_true(read(fd, call, sizeof(call) - 1) > 0);
	return strtol(call, NULL, 10) == SYS_read;
}

static void sample_first_wait(void)
{
	if (!proc_shows_our_calls()) {
		print_message("/proc does not show where an emulated thread waits\n");
		skip();
	}
	await_next_wait();
	look("first", false);
	assert_int_not_equal(run.role, SAMPLE_REPEAT);
	assert_string_equal(run.wait.name, "first");
}

static int begin(UNUSED void **state)
{
	static struct capturer capturer = { .needs = needs_nothing, .find_lock = find_lock };
	memset(&run, 0, sizeof(run));
	run.ready_fd = wakeup_create();
	run.looks.handoff = handoff_create(run.ready_fd);
	run.looks.capturer = &capturer;
	run.thread = (struct looked_thread){ getpid(), .tasks_fd = open("/proc/self/task", O_PATH), -1 };
	sem_init(&run.wake, 0, 0);
	sem_init(&run.has_run, 0, 0);
	return pthread_create(&run.waiter, NULL, wait_again_and_again, NULL);
}

static int end(UNUSED void **state)
{
	run.is_over = true;
	sem_post(&run.wake);
	pthread_join(run.waiter, NULL);
	lock_look_deinit(&run.looks, &run.thread);
	lock_wait_deinit(&run.wait);
	handoff_destroy(run.looks.handoff);
	fd_close(&run.thread.tasks_fd);
	fd_close(&run.ready_fd);
	return 0;
}

/* As when it is notified, and must take its monitor back. */
TEST(a_thread_that_stood_still_may_come_to_wait_for_another_lock)
{
	sample_first_wait();
	look("second", false);
	assert_int_equal(run.role, SAMPLE_REPEAT);
	assert_string_equal(run.wait.name, "second");
	assert_string_equal(run.wait.holder, "holder");
}

TEST(the_next_wait_does_not_lend_its_lock_to_the_last_stack)
{
	sample_first_wait();
	look("second", true);
	assert_int_equal(run.role, SAMPLE_REPEAT);
	assert_null(run.wait.name);
	assert_null(run.wait.holder);
	assert_int_equal(run.wait.runtime_image, 1);

	look("second", false);
	assert_int_not_equal(run.role, SAMPLE_REPEAT);
	assert_string_equal(run.wait.name, "second");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_thread_that_stood_still_may_come_to_wait_for_another_lock,
						begin, end),
		cmocka_unit_test_setup_teardown(the_next_wait_does_not_lend_its_lock_to_the_last_stack, begin,
						end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
