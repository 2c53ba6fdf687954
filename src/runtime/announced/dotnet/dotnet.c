/*
 * .NET writes a jitdump and a perf map when asked to: by the environment at launch, or over its diagnostics
 * socket later. The general readers do the rest. Only the dump has times and precompiled methods.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "native/image_version.h"
#include "os/proc.h"
#include "runtime/announced/dotnet/ipc.h"
#include "runtime/announced/dotnet/name_parser.h"
#include "runtime/runtime.h"

#define SYMBOL "g_dacTable"
#define MAP_NAME "perf-%d.map"
#define DUMP_NAME "jit-%d.dump"

/* A request that comes while the runtime is starting can crash it. */
#define MIN_AGE_NS (500 * NS_PER_MS)
#define START_POLL_NS (100 * NS_PER_MS)
#define FIRST_INTERVAL_NS NS_PER_S

enum { EARLY_THREADS = 256 };

struct dotnet {
	struct runtime runtime;
	struct target *target;
	bool switched_on; // By us, so we switch it off.
	int reply_fd; // -1 unless a request is under way.
	uint64_t check_at_ns, interval_ns;
	char *folder; // Of its files.
};

static bool launch_has_setting(const struct launch_setup *setup, const char *name)
{
	AUTO_FREE char *current = xasprintf("DOTNET_%s", name), *legacy = xasprintf("COMPlus_%s", name);
	return launch_getenv(setup, current) || launch_getenv(setup, legacy);
}

static void prepare_launch(struct launch_setup *setup)
{
	if (launch_has_setting(setup, "PerfMapEnabled") || launch_has_setting(setup, "PerfMapJitDumpPath") ||
	    !launch_scratch_dir(setup))
		return;
	launch_setenv(setup, "DOTNET_PerfMapEnabled", "2");
	launch_setenv(setup, "DOTNET_PerfMapJitDumpPath", launch_scratch_dir(setup));

	// Has stubs listed one by one. .NET 10.0.12 gives up its dump at the first block of them.
	if (!launch_has_setting(setup, "PerfMapStubGranularity"))
		launch_setenv(setup, "DOTNET_PerfMapStubGranularity", "2");
}

static char *read_setting(const struct process *process, const char *name)
{
	AUTO_FREE char *current = xasprintf("DOTNET_%s", name), *legacy = xasprintf("COMPlus_%s", name);
	return process_getenv(process, current) ?: process_getenv(process, legacy);
}

static struct error *explain_no_socket(const struct process *process, int errno_value)
{
	return error_new(ERROR_DENIED,
			 "cannot reach the diagnostics socket of .NET process %d (%s); run as its owner and "
			 "leave DOTNET_EnableDiagnostics on, or start it with DOTNET_PerfMapEnabled=1",
			 process->pid, strerror(errno_value));
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	const struct process *process = target->process;
	const struct runtime_options *options = target->options;
	if (!process->live || (options->read_only && !options->rehearsal) || mapping->inherited ||
	    !mapping_export(mapping, SYMBOL))
		return NULL;
	AUTO_FREE char *enabled = read_setting(process, "PerfMapEnabled");
	if (enabled && launch_gave(target, "DOTNET_PerfMapJitDumpPath") && process->uid &&
	    process->uid != geteuid())
		return error_new(ERROR_DENIED,
				 ".NET process %d runs as another user, and cannot write to our folder; set "
				 "DOTNET_PerfMapJitDumpPath=/tmp, or attach to it",
				 process->pid);
	if (enabled && strtoul(enabled, NULL, 16))
		return NULL;
	if (options->rehearsal) {
		AUTO_FD fd = ipc_connect(process);
		return fd < 0 ? explain_no_socket(process, -fd) : NULL;
	}

	struct dotnet *dotnet = NEW(struct dotnet);
	*dotnet = (struct dotnet){ .target = target,
				   .reply_fd = -1,
				   .interval_ns = FIRST_INTERVAL_NS,
				   .folder = read_setting(process, "PerfMapJitDumpPath") ?: xstrdup("/tmp") };
	*runtime_out = &dotnet->runtime;
	return NULL;
}

static bool has_started(const struct process *process)
{
	if (clock_wall_ns() < process->began_wall_ns + MIN_AGE_NS)
		return false;
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(process->pid, &tids);
	for (size_t i = 0; i < MIN(tids.count, EARLY_THREADS); i++) {
		AUTO_FREE char *name = proc_thread_name(process->pid, tids.items[i]);
		if (name && text_after(name, ".NET Finalizer"))
			return true;
	}
	return false;
}

/* Its descriptor in the process, or -1. One that was removed does not count. */
static int find_output(const struct process *process, const char *name_format)
{
	int number;
	AUTO_FREE char *name = xasprintf(name_format, process->own_pid), *pattern = xasprintf("*/%s", name);
	AUTO_FREE char *path = proc_find_open_file(process->pid, pattern, &number);
	return path ? number : -1;
}

/*
 * Output that someone else has switched on is left alone, and taken over if they switch it off. A dump
 * that the runtime has given up, as 10.0.12 does, is begun again for the precompiled methods that it missed.
 */
static void request_missing_output(struct dotnet *dotnet)
{
	const struct process *process = dotnet->target->process;
	if (find_output(process, DUMP_NAME) >= 0 ||
	    (!dotnet->switched_on && find_output(process, MAP_NAME) >= 0))
		return;
	dotnet->reply_fd =
		ipc_request_output(process, dotnet->switched_on ? DOTNET_DUMP : DOTNET_MAP_AND_DUMP);
	if (dotnet->reply_fd < 0 && !dotnet->switched_on && has_started(process)) {
		SCOPED(error) err = explain_no_socket(process, -dotnet->reply_fd);
		target_note(dotnet->target, NOTE_WARNING, "%s", err->message);
	}
	dotnet->switched_on |= dotnet->reply_fd >= 0;
	dotnet->target->requests += dotnet->reply_fd >= 0;
}

static int patience_ms(const struct target *target)
{
	return (int)(time_before(target->wait_until_ns, clock_now_ns()) / NS_PER_MS);
}

static void collect_reply(struct dotnet *dotnet, int timeout_ms)
{
	enum ipc_reply reply =
		dotnet->reply_fd >= 0 ? ipc_await_reply(dotnet->reply_fd, timeout_ms) : IPC_PENDING;
	if (reply != IPC_PENDING) {
		fd_close(&dotnet->reply_fd);
		dotnet->target->answers++;
	}
	if (reply == IPC_REFUSED && has_started(dotnet->target->process)) {
		target_note(dotnet->target, NOTE_WARNING,
			    ".NET process %d would not list its code, which takes .NET 8 or later; start it "
			    "with DOTNET_PerfMapEnabled=1",
			    dotnet->target->process->pid);
		dotnet->check_at_ns = UINT64_MAX;
	}
}

static void poll_runtime(struct runtime *runtime, bool last)
{
	struct dotnet *dotnet = container_of(runtime, struct dotnet, runtime);
	uint64_t now_ns = clock_now_ns();
	if (dotnet->reply_fd < 0 && (last ? dotnet->switched_on : now_ns >= dotnet->check_at_ns)) {
		dotnet->check_at_ns = now_ns + START_POLL_NS;
		if (has_started(dotnet->target->process)) {
			// Listing all code again costs the target some time, so it happens ever less often.
			dotnet->check_at_ns = now_ns + dotnet->interval_ns;
			dotnet->interval_ns *= 2;
			request_missing_output(dotnet);
		}
	}
	if (last && dotnet->interval_ns == FIRST_INTERVAL_NS)
		target_note(dotnet->target, NOTE_WARNING,
			    ".NET is not asked for names in its first half second; record for longer, or "
			    "start it with DOTNET_PerfMapEnabled=1");
	collect_reply(dotnet, last ? patience_ms(dotnet->target) : 0);
	if (last && dotnet->reply_fd >= 0 && find_output(dotnet->target->process, DUMP_NAME) < 0)
		target_note(
			dotnet->target, NOTE_WARNING,
			".NET process %d did not answer, so its code may be unnamed; check that it is not "
			"stopped, and remove the files that it may yet write in %s",
			dotnet->target->process->pid, dotnet->folder);
}

/* .NET 8 never closes its dump, which would hold disk space, and give the next recording stale names. */
static void empty_if_removed(const struct process *process, int path_fd)
{
	struct stat status;
	if (fstat(path_fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink ||
	    status.st_uid != process->uid)
		return;
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", path_fd);
	UNUSED AUTO_FD fd = open(link, O_WRONLY | O_TRUNC | O_NONBLOCK | O_CLOEXEC);
}

static void switch_off(const struct dotnet *dotnet)
{
	static const char *const files[] = { MAP_NAME, "perfinfo-%d.map", DUMP_NAME };

	const struct process *process = dotnet->target->process;
	AUTO_FD fd = ipc_request_output(process, DOTNET_NOTHING);
	if (fd >= 0) // One that is slow to answer still obeys, after we have gone.
		ipc_await_reply(fd, patience_ms(dotnet->target));
	AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", process->pid, find_output(process, DUMP_NAME));
	AUTO_FD dump_fd = open(link, O_PATH | O_CLOEXEC);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_FREE char *name = xasprintf(files[i], process->own_pid);
		rooted_unlink(process->root_fd, dotnet->folder, name);
	}
	empty_if_removed(process, dump_fd);
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct dotnet *dotnet = container_of(runtime, struct dotnet, runtime);
	if (dotnet->switched_on)
		switch_off(dotnet);
	fd_close(&dotnet->reply_fd);
	free(dotnet->folder);
}

/* The file itself has only a build number. */
static void read_release(struct image *image, struct runtime_release *release)
{
	release->version = text_version_after(image_path(image), "/Microsoft.NETCore.App/");
}

const struct runtime_ops dotnet_ops = {
	.name = ".NET",
	.hint = { SYMBOL, "record without --read-only, or start it with DOTNET_PerfMapEnabled=1",
		  .only_if_read_only = true },
	.release.read = read_release,
	.parse_name = dotnet_parse_name,
	.prepare_launch = prepare_launch,
	.attach = attach,
	.poll = poll_runtime,
	.detach = detach,
};
