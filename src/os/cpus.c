#include "os/cpus.h"

#include <sched.h>
#include <sys/stat.h>

#include "base/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

enum { MAX_CPUS = 8192 }; // The kernel's limit.

struct cpu_list cpus_online(void)
{
	// A container may lack the file, or have one that lxcfs made up, so our own CPUs count too.
	cpu_set_t set[MAX_CPUS / CPU_SETSIZE] = { 0 };
	sched_getaffinity(0, sizeof(set), set);

	// Such as "0-3,8".
	AUTO_FREE char *text = file_read_text(CPU_FOLDER "/online");
	for (char *rest = text, *range; (range = strsep(&rest, ","));) {
		unsigned long first = strtoul(range, &range, 10);
		unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
		for (unsigned long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
			CPU_SET_S(cpu, sizeof(set), set);
	}

	struct cpu_list cpus = { 0 };
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(set), set))
			vec_push(&cpus, cpu);
	}
	return cpus;
}

/* The kernel makes this folder anew each time. */
uint64_t cpu_online_mark(int cpu)
{
	AUTO_FREE char *path = xasprintf(CPU_FOLDER "/cpu%d/topology", cpu);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}
