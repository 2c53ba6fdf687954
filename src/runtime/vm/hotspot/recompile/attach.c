/*
 * The JVM listens on /tmp/.java_pidN once it gets SIGQUIT while /tmp/.attach_pidN exists. At any other time
 * that signal prints a thread dump, or kills it.
 */
#include "runtime/vm/hotspot/recompile/attach.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "os/cgroup.h"
#include "os/task.h"

#define LISTEN_WAIT_NS (10 * NS_PER_S)
#define QUIT_BIT (UINT64_C(1) << (SIGQUIT - 1))

enum { POLL_MS = 5, MAX_ANSWER = 4096 };

bool hotspot_attach_act_as_jvm(const struct hotspot_attach *attach, bool as_jvm)
{
	if (!as_jvm)
		return seteuid(getuid()) == 0 && setegid(getgid()) == 0;

	// An owner who is in another group cannot change that, and only some JVMs mind.
	return (setegid(attach->status.gid) == 0 || geteuid() == attach->status.uid) &&
	       seteuid(attach->status.uid) == 0;
}

/* Addresses that were found before an exec would crash the JVM that came after it. */
static bool is_same_program(const struct hotspot_attach *attach)
{
	hotspot_attach_act_as_jvm(attach, false);
	bool is_same = task_program(attach->pid) == attach->program;
	return hotspot_attach_act_as_jvm(attach, true) && is_same;
}

static struct error *has_ended(void)
{
	return error_new(ERROR_SYSTEM, "it has ended");
}

/* Gives -1 if nobody listens. */
static struct error *connect_socket(const struct hotspot_attach *attach, int *fd_out)
{
	AUTO_FREE char *path = xasprintf("/tmp/.java_pid%d", attach->status.own_pid);
	AUTO_FD fd = rooted_connect(attach->root_fd, path);
	*fd_out = -1;
	if (fd == -ENOENT || fd == -ECONNREFUSED)
		return NULL;
	if (fd < 0)
		return error_from_errno(-fd, "cannot connect to its %s", path);

	// Containers may share a /tmp, and each have a process of this number.
	struct ucred peer = { 0 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	if (peer.pid != attach->pid)
		return error_new(ERROR_DENIED, "another process listens on its %s; give it a /tmp of its own",
				 path);
	if (!is_same_program(attach))
		return has_ended();
	fcntl(fd, F_SETFL, 0);
	*fd_out = fd_take(&fd);
	return NULL;
}

static struct error *check_listening(const struct hotspot_attach *attach, bool *listens_out)
{
	AUTO_FD fd = -1;
	TRY(connect_socket(attach, &fd));
	*listens_out = fd >= 0;
	return NULL;
}

/* The time does not count while the signal has yet to arrive: the file must still be there when it does. */
static struct error *await_listening(const struct hotspot_attach *attach, const char *remedy)
{
	for (uint64_t since_ns = clock_now_ns(); clock_now_ns() < since_ns + LISTEN_WAIT_NS;) {
		bool listens;
		TRY(check_listening(attach, &listens));
		if (listens)
			return NULL;
		struct proc_status status;
		if (!is_same_program(attach) || !proc_read_status(attach->pid, &status))
			return has_ended();
		if (tolower(status.state) == 't' || status.pending_signals & QUIT_BIT)
			since_ns = clock_now_ns();
		poll(NULL, 0, POLL_MS);
	}
	return error_new(ERROR_SYSTEM, "it did not open its attach socket; %s", remedy);
}

static struct error *check_signal(const struct hotspot_attach *attach, const char *trigger)
{
	if (attach->signal_obstacle)
		return error_new(ERROR_UNSUPPORTED, "%s", attach->signal_obstacle);
	struct proc_status status;
	if (!is_same_program(attach) || !proc_read_status(attach->pid, &status))
		return has_ended();
	if (!(status.caught_signals & QUIT_BIT))
		return error_new(ERROR_UNSUPPORTED, "it does not catch SIGQUIT, which begins an attach; "
						    "start it with -XX:+StartAttachListener");

	// It ends itself if it cannot start the thread that listens.
	if (cgroup_is_full(attach->pid))
		return error_new(ERROR_SYSTEM, "its cgroup allows no more threads; raise pids.max");

	// It looks in its working folder first, and no further if what it finds there is a stranger's.
	AUTO_FREE char *first = xasprintf("/proc/%d/cwd/%s", attach->pid, trigger);
	struct stat file;
	if (stat(first, &file) == 0 && file.st_uid != status.uid)
		return error_new(ERROR_DENIED, "another user's %s is in its working folder; remove that",
				 trigger);
	return NULL;
}

static struct error *signal_and_await(const struct hotspot_attach *attach, int trigger_fd)
{
	struct stat file;
	if (fstat(trigger_fd, &file) != 0 || file.st_uid != attach->status.uid)
		return error_new(ERROR_UNSUPPORTED,
				 "its /tmp does not keep the owners of files; mount a tmpfs there");

	// Another client may have come and gone since the last look.
	bool listens;
	TRY(check_listening(attach, &listens));
	if (listens)
		return NULL;
	if (kill(attach->pid, SIGQUIT) != 0)
		return error_from_errno(errno, "cannot signal it");
	return await_listening(attach, "see whether `jcmd` can reach it");
}

static struct error *start_listener(const struct hotspot_attach *attach)
{
	AUTO_FREE char *trigger = xasprintf(".attach_pid%d", attach->status.own_pid);
	TRY(check_signal(attach, trigger));

	AUTO_FD folder_fd = rooted_open_folder(attach->root_fd, "/tmp");
	AUTO_FD fd = folder_fd < 0
			     ? -1
			     : openat(folder_fd, trigger, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int cause = folder_fd < 0 ? -folder_fd : errno;
	if (fd < 0 && cause == EEXIST) {
		// Another client is at it, and a second signal would print a thread dump.
		AUTO_FREE char *remedy = xasprintf("remove its /tmp/%s, which another tool left", trigger);
		return await_listening(attach, remedy);
	}
	if (fd < 0)
		return error_new(ERROR_DENIED,
				 "it cannot make its attach socket in /tmp (%s); mount a tmpfs there",
				 strerror(cause));
	struct error *err = signal_and_await(attach, fd);
	unlinkat(folder_fd, trigger, 0);
	return err;
}

struct error *hotspot_attach_begin(const struct hotspot_attach *attach)
{
	if (!hotspot_attach_act_as_jvm(attach, true))
		return error_new(ERROR_DENIED,
				 "it takes an attach only from user %u; run as that user, or %s",
				 attach->status.uid, PRIVILEGE_REMEDY("CAP_SETUID and CAP_SETGID"));
	bool listens;
	TRY(check_listening(attach, &listens));
	return listens ? NULL : start_listener(attach);
}

/* There is no time limit: once the request is sent, the path must stay ours until the JVM has opened it. */
struct error *hotspot_attach_load(const struct hotspot_attach *attach, const char *path, const char *options)
{
	AUTO_FD fd = -1;
	TRY(connect_socket(attach, &fd));
	if (fd < 0)
		return has_ended();

	// The protocol's version, the command and its arguments; "true" says that the path is whole.
	const char *const words[] = { "1", "load", path, "true", options };
	AUTO_BUFFER request = { 0 }, answer = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		buffer_put(&request, words[i], strlen(words[i]) + 1);
	if (fd_write_all(fd, request.items, request.count) == 0)
		fd_read_all(fd, MAX_ANSWER, &answer);

	// The command's status, then the agent's or a message.
	char *text = buffer_text(&answer);
	if (strcmp(text, "0\nreturn code: 0\n") == 0 || strcmp(text, "0\n0\n") == 0)
		return NULL;
	if (!*text && !is_same_program(attach))
		return has_ended();
	if (!*text)
		return error_new(ERROR_DENIED, "it hung up on the attach; run as its user and group");
	for (char *end = strchr(text, '\n'); end; end = strchr(end, '\n'))
		*end = end[1] ? ' ' : '\0';
	return error_new(ERROR_NOT_FOUND, "it answered \"%s\"", text);
}
