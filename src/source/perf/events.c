#include "source/perf/events.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>

#include "arch/regs.h"
#include "base/file.h"
#include "base/text.h"

static const struct {
	const char *name, *alias;
	struct perf_event_kind kind;
} named_events[] = {
	{ "cpu-clock", "cpu", { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true } },
	{ "task-clock", NULL, { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, true } },
	{ "page-faults", "faults", { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS } },
	{ "minor-faults", NULL, { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN } },
	{ "major-faults", NULL, { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ } },
	{ "context-switches",
	  "cs",
	  { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, .only_in_kernel = true } },
	{ "cpu-migrations",
	  "migrations",
	  { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, .only_in_kernel = true } },
	{ "alignment-faults", NULL, { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS } },
	{ "emulation-faults", NULL, { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS } },
	{ "cycles", "cpu-cycles", { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES } },
	{ "instructions", NULL, { PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS } },
	{ "cache-references", NULL, { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES } },
	{ "cache-misses", NULL, { PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES } },
	{ "branches", "branch-instructions", { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS } },
	{ "branch-misses", NULL, { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES } },
	{ "bus-cycles", NULL, { PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES } },
	{ "ref-cycles", NULL, { PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES } },
	{ "stalled-cycles-frontend",
	  "idle-cycles-frontend",
	  { PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND } },
	{ "stalled-cycles-backend",
	  "idle-cycles-backend",
	  { PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND } },
};

/* Such as L1-dcache-load-misses. Both lists are in the kernel's order. */
static bool parse_cache_event(const char *name, uint64_t *config_out)
{
	static const char *const caches[] = { "L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
					      "iTLB-",	    "branch-",	  "node-" };
	static const char *const actions[] = { "loads",	       "load-misses", "stores",
					       "store-misses", "prefetches",  "prefetch-misses" };

	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		const char *rest = text_after(name, caches[cache]);
		for (size_t action = 0; rest && action < ARRAY_SIZE(actions); action++) {
			*config_out = cache | action / 2 << 8 | action % 2 << 16;
			if (strcmp(rest, actions[action]) == 0)
				return true;
		}
	}
	return false;
}

static bool parse_raw_event(const char *name, uint64_t *config_out)
{
	if (name[0] != 'r' || !isxdigit((unsigned char)name[1]))
		return false;
	char *end;
	*config_out = strtoull(name + 1, &end, 16);
	return !*end;
}

struct error *perf_event_by_name(const char *name, struct perf_event_kind *kind_out)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_events); i++) {
		if (strcmp(name, named_events[i].name) == 0 ||
		    (named_events[i].alias && strcmp(name, named_events[i].alias) == 0)) {
			*kind_out = named_events[i].kind;
			return NULL;
		}
	}
	uint64_t config;
	if (parse_cache_event(name, &config))
		*kind_out = (struct perf_event_kind){ PERF_TYPE_HW_CACHE, config };
	else if (parse_raw_event(name, &config))
		*kind_out = (struct perf_event_kind){ PERF_TYPE_RAW, config };
	else
		return error_new(ERROR_USAGE, "unknown event '%s'", name);
	return NULL;
}

bool perf_event_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

void perf_event_make_breakpoint(struct perf_event_attr *attr, uint64_t remote_addr)
{
	attr->type = PERF_TYPE_BREAKPOINT;
	attr->bp_type = HW_BREAKPOINT_X;
	attr->bp_addr = remote_addr;
	attr->bp_len = BREAKPOINT_LENGTH;
	attr->exclude_kernel = attr->exclude_callchain_kernel = attr->exclude_hv = true;
}

void perf_event_add_counts(int fd, struct perf_counts *counts)
{
	struct perf_counts own = { 0 };
	if (read(fd, &own, sizeof(own)) > 0)
		*counts = (struct perf_counts){ counts->hits + own.hits, counts->cpu_ns + own.cpu_ns,
						counts->lost + own.lost };
}

static long kernel_setting(const char *name)
{
	AUTO_FREE char *text = file_read_text("/proc/sys/kernel/%s", name);
	return text ? strtol(text, NULL, 10) : 0;
}

static struct error *explain_denial(void)
{
	if (access("/proc/sys/kernel", F_OK) == 0 &&
	    access("/proc/sys/kernel/perf_event_paranoid", F_OK) != 0)
		return error_new(ERROR_DENIED,
				 "this kernel has no perf events; use one with CONFIG_PERF_EVENTS");

	// The kernel rejects unknown flags before it asks who may do what, so another answer is a filter's.
	if (perf_event_open(NULL, 0, -1, ULONG_MAX) != -EINVAL)
		return error_new(ERROR_DENIED, "perf events are denied by a seccomp filter; in a container, "
					       "add CAP_PERFMON");
	if (kernel_setting("perf_event_paranoid") > 2)
		return error_new(ERROR_DENIED,
				 "perf events are denied; %s, or allow them with `sysctl "
				 "kernel.perf_event_paranoid=2`",
				 PRIVILEGE_REMEDY("CAP_SYS_ADMIN"));
	return error_new(ERROR_DENIED,
			 "perf events are denied, probably by a security module such as SELinux; "
			 "allow perf_event in its policy");
}

struct error *perf_event_explain(int errno_value, const struct perf_event_attr *attr, const char *name,
				 pid_t pid)
{
	bool denied = errno_value == EACCES || errno_value == EPERM || errno_value == ENOSYS;
	long max_hz = kernel_setting("perf_event_max_sample_rate");

	if (denied && pid)
		return error_new(ERROR_DENIED, "not permitted to profile process %d; run as its owner, or %s",
				 pid, PRIVILEGE_REMEDY("CAP_SYS_PTRACE"));
	if (denied)
		return explain_denial();
	if (attr->freq && max_hz && attr->sample_freq > (uint64_t)max_hz)
		return error_new(ERROR_UNSUPPORTED,
				 "the kernel allows at most %ld samples a second; lower -F", max_hz);
	if (attr->type != PERF_TYPE_SOFTWARE && (errno_value == ENOENT || errno_value == EOPNOTSUPP ||
						 errno_value == ENODEV || errno_value == EINVAL))
		return error_new(ERROR_UNSUPPORTED,
				 "this machine has no hardware counter for %s, as is usual in a virtual one; "
				 "leave out -e to sample CPU time",
				 name);
	return error_from_errno(errno_value, "cannot open the event %s", name);
}
