/* The options that say what to sample and how, which `record` and `top` share. */
#pragma once

#include "cli/command.h"
#include "record/recorder.h"

#define RECORD_TARGET_HELP \
	"TARGET is one of:\n" \
	"  -- COMMAND...            launch it, and follow its threads and children\n" \
	"  -p, --pid PID[,PID]      attach to running processes and to the descendants that run the same\n" \
	"                           executable, such as a server's workers, and follow what they start.\n" \
	"                           In place of a PID, give a name that `jitsight ps` shows, a simple\n" \
	"                           class name, or a program\n" \
	"      --cgroup PATH        all that runs in a cgroup or below it, until it is removed. PATH is\n" \
	"                           its folder, or its name in /proc/PID/cgroup\n" \
	"  -a, --all                every process of the host; inside a container, of that container\n"

#define RECORD_SAMPLING_HELP \
	"      --children           with -p, attach to all existing descendants\n" \
	"      --no-children        with -p, attach to none of them\n" \
	"  -F, --frequency HZ       samples a second for each thread (999; 99 for wall time or stops)\n" \
	"  -r, --rate HZ            the same\n" \
	"  -d, --duration TIME      stop after TIME, such as 30 or 2m; a launched command gets SIGTERM\n" \
	"  -e, --event EVENT[,...]  what to record: cpu, for CPU time (the default); wall, for waiting\n" \
	"                           threads too; alloc; lock; off-cpu; jit, for deoptimizations and\n" \
	"                           inlining; probe:FUNCTION, for calls to a native function; all, for\n" \
	"                           cpu,alloc,lock,off-cpu,jit as far as permitted; or by perf's name:\n" \
	"                           page-faults, context-switches, cycles, cache-misses, rNNN ...\n" \
	"  -c, --count N            one sample in N of perf's events, in place of a frequency\n" \
	"      --sampler perf|stop  use only perf events, or only brief ptrace stops. By default, stops\n" \
	"                           serve only if perf events are denied, never for Python, Ruby or PHP\n" \
	"      --stack-size BYTES   copy only this much of each stack, up to 65528. By default a deeper\n" \
	"                           stack is copied whole\n" \
	"      --late-window TIME   allow for a JIT that announces code up to TIME after it first runs\n" \
	"      --no-witness         do not use BPF, which keeps code bytes and makes samples cheaper\n" \
	"      --precise-inlining   on attach, have the runtime keep finer positions for new code\n" \
	"      --recompile          the same, and have a JVM compile its hot methods again, which slows " \
	"it\n" \
	"                           for some seconds. Those do not count towards -d, and are not shown\n" \
	"      --read-only          never ask or change the target\n" \
	"  -g                       ignored, as stacks are always recorded\n" \
	"      --call-graph MODE    likewise\n"

/* A command's own options that have no letter count up from here. */
enum { FIRST_RECORD_COMMAND_OPTION = 512 };

/**
 * command_next_option, except that it puts the shared options into @p options and returns only the others.
 * After the last it takes the command to launch, and checks that there is exactly one target.
 */
struct error *record_next_option(int argc, char **argv, const char *short_options,
				 const struct option *long_options, struct recorder_options *options,
				 int *option_out);

void recorder_options_deinit(struct recorder_options *options);
