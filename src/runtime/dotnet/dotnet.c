/*
 * .NET writes a jitdump and a perf map when asked to: by the environment at launch, or over its diagnostics
 * socket later. The general readers do the rest. Only the dump has times and precompiled methods.
 */
#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "runtime/dotnet/dialect.h"
#include "runtime/dotnet/ipc.h"
#include "runtime/runtime.h"
#include "sample/proc.h"

#define SYMBOL "g_dacTable"

/* A request that comes while the runtime is starting can crash it. */
#define MIN_AGE_NS (500 * NS_PER_MS)
#define START_POLL_NS (100 * NS_PER_MS)
#define FIRST_INTERVAL_NS NS_PER_S

enum { REPLY_TIMEOUT_MS = 2000, EARLY_THREADS = 256 };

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

static bool is_writing(const struct process *process, const char *stem, const char *extension)
{
	AUTO_FREE char *pattern = xasprintf("*/%s-%d.%s*", stem, process->own_pid, extension);
	AUTO_FREE char *path = proc_find_open_file(process->pid, pattern, NULL);
	return path;
}

/*
 * Output that someone else has switched on is left alone, and taken over if they switch it off. A dump
 * that the runtime has given up, as 10.0.12 does, is begun again for the precompiled methods that it missed.
 */
static void request_missing_output(struct dotnet *dotnet)
{
	const struct process *process = dotnet->target->process;
	if (is_writing(process, "jit", "dump") ||
	    (!dotnet->switched_on && is_writing(process, "perf", "map")))
		return;
	dotnet->reply_fd =
		ipc_request_output(process, dotnet->switched_on ? DOTNET_DUMP : DOTNET_MAP_AND_DUMP);
	if (dotnet->reply_fd < 0 && !dotnet->switched_on && has_started(process)) {
		SCOPED(error) err = explain_no_socket(process, -dotnet->reply_fd);
		target_note(dotnet->target, NOTE_WARNING, "%s", err->message);
	}
	dotnet->switched_on |= dotnet->reply_fd >= 0;
}

static void collect_reply(struct dotnet *dotnet, int timeout_ms)
{
	enum ipc_reply reply =
		dotnet->reply_fd >= 0 ? ipc_await_reply(dotnet->reply_fd, timeout_ms) : IPC_PENDING;
	if (reply != IPC_PENDING)
		fd_close(&dotnet->reply_fd);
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
	collect_reply(dotnet, last ? REPLY_TIMEOUT_MS : 0);
}

static void switch_off(const struct dotnet *dotnet)
{
	static const char *const files[] = { "perf-%d.map", "perfinfo-%d.map", "jit-%d.dump" };

	const struct process *process = dotnet->target->process;
	AUTO_FD fd = ipc_request_output(process, DOTNET_NOTHING);
	if (fd >= 0)
		ipc_await_reply(fd, REPLY_TIMEOUT_MS);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_FREE char *name = xasprintf(files[i], process->own_pid);
		rooted_unlink(process->root_fd, dotnet->folder, name);
	}
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct dotnet *dotnet = container_of(runtime, struct dotnet, runtime);
	if (dotnet->switched_on)
		switch_off(dotnet);
	fd_close(&dotnet->reply_fd);
	free(dotnet->folder);
}

const struct runtime_ops dotnet_ops = {
	.name = ".NET",
	.hint = { SYMBOL, "record without --read-only, or start it with DOTNET_PerfMapEnabled=1",
		  .only_if_read_only = true },
	.dialect = dotnet_dialect,
	.prepare_launch = prepare_launch,
	.attach = attach,
	.poll = poll_runtime,
	.detach = detach,
};
