#include "os/time_namespace.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "os/proc.h"

enum { MAX_ANCESTORS = 64 };

static ino_t namespace_of(pid_t pid, const char *kind)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/ns/%s", pid, kind);
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* A line is "CLOCK SECONDS NANOSECONDS", and only the seconds have a sign. */
static uint64_t parse_offset(char *text, const char *clock)
{
	char *rest = strstr(text, clock);
	if (!rest)
		return 0;
	uint64_t seconds = (uint64_t)strtoll(rest + strlen(clock), &rest, 10);
	return seconds * NS_PER_S + strtoull(rest, NULL, 10);
}

/* The file tells of the namespace of a process's children, which after an unshare is not its own. */
struct time_offsets time_offsets_of(pid_t pid, struct time_offsets fallback)
{
	ino_t own = namespace_of(pid, "time");
	struct proc_status status;
	for (int i = 0; own && i < MAX_ANCESTORS && namespace_of(pid, "time_for_children") != own; i++)
		pid = proc_read_status(pid, &status) ? status.parent : 0;

	AUTO_FREE char *text = file_read_text("/proc/%d/timens_offsets", pid);
	if (!text || !*text)
		return fallback;
	return (struct time_offsets){ parse_offset(text, "monotonic"), parse_offset(text, "boottime") };
}

static struct time_offsets own_offsets;

static void read_own_offsets(void)
{
	own_offsets = time_offsets_of(getpid(), (struct time_offsets){ 0 });
}

/* The offsets of a namespace are fixed once it has a process. */
struct time_offsets time_offsets_own(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, read_own_offsets);
	return own_offsets;
}
