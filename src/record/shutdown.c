#include "record/shutdown.h"

#include <poll.h>

#include "base/clock.h"
#include "os/proc.h"

/* How long to wait for a command that nobody but us has told to end, and for one that ignores that. */
#define OWN_REQUEST_WAIT_NS (30 * NS_PER_S)
#define IGNORED_WAIT_NS (2 * NS_PER_S)

#define SILENT_WAIT_NS NS_PER_S

/* timeout(1), sudo and npm deliver one signal twice. */
#define SAME_SIGNAL_NS (250 * NS_PER_MS)

enum { POLL_MS = 10 };

bool shutdown_ask(struct shutdown *shutdown, int signal_number)
{
	if (signal_number && !shutdown->signal_number) {
		shutdown->signal_number = signal_number;
		shutdown->signal_ns = clock_now_ns();
	} else if (signal_number && clock_now_ns() > shutdown->signal_ns + SAME_SIGNAL_NS) {
		shutdown->signalled_again = true;
	}
	return !atomic_exchange(&shutdown->asked, true);
}

/* @return False if it still runs at @p until_ns, or when @p give_up is set. */
static bool await(struct child *child, uint64_t until_ns, const atomic_bool *give_up)
{
	while (!child_has_ended(child)) {
		if (*give_up || clock_now_ns() >= until_ns)
			return false;
		child_reap_orphans(child);
		poll(NULL, 0, POLL_MS);
	}
	return true;
}

void shutdown_outlive_failure(struct shutdown *shutdown, struct child *child, const struct error *failure,
			      uint64_t due_ns)
{
	if (shutdown->say && !child_has_ended(child))
		shutdown->say("the command goes on unrecorded: %s", failure->message);
	await(child, due_ns, &shutdown->asked);
}

/* Whoever signals us would have waited for the command itself. And when pid 1 ends, all else is killed. */
static uint64_t deadline_ns(const struct child *child, int signal_number)
{
	if (getpid() == 1 || (signal_number && !sigismember(&child->signals.ignored, signal_number)))
		return UINT64_MAX;
	struct proc_status status;
	bool ignores = proc_read_status(child->pid, &status) &&
		       status.ignored_signals >> ((signal_number ?: SIGTERM) - 1) & 1;
	return clock_now_ns() + (ignores ? IGNORED_WAIT_NS : OWN_REQUEST_WAIT_NS);
}

void shutdown_end_command(struct shutdown *shutdown, struct child *child)
{
	if (child_has_ended(child))
		return;
	int signal_number = shutdown->signal_number;
	if (!signal_number)
		child_terminate(child);
	uint64_t until_ns = deadline_ns(child, signal_number);
	if (await(child, clock_now_ns() + SILENT_WAIT_NS, &shutdown->signalled_again))
		return;
	if (shutdown->say && !shutdown->signalled_again)
		shutdown->say("waiting for the command to end; press Ctrl-C %s to leave it running",
			      shutdown->signal_number ? "again" : "twice");
	await(child, until_ns, &shutdown->signalled_again);
}
