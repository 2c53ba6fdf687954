#include "os/tracepoint.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"

#define FIRST_PID_NAMESPACE 0xeffffffc // PROC_PID_INIT_INO

/* A mount that is attached nowhere changes nothing for anyone else. */
static int mount_tracefs(void)
{
	AUTO_FD context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static char *read_format(const char *name)
{
	char *text = file_read_text("/sys/kernel/tracing/events/%s/format", name);
	AUTO_FD root = text ? -1 : mount_tracefs();
	return root < 0 ? text : file_read_text("/proc/self/fd/%d/events/%s/format", root, name);
}

static uint64_t number_after(const char *text, const char *words)
{
	const char *at = strstr(text, words);
	return at ? strtoull(at + strlen(words), NULL, 10) : 0;
}

struct error *tracepoint_find(const char *name, struct tracepoint *tracepoint_out)
{
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
		return error_new(ERROR_UNSUPPORTED,
				 "tracepoints give the host's thread ids; run jitsight in its pid namespace");
	AUTO_FREE char *format = read_format(name);
	if (!format)
		return error_new(ERROR_DENIED,
				 "tracefs cannot be read; mount it at /sys/kernel/tracing, and %s",
				 PRIVILEGE_REMEDY("CAP_DAC_READ_SEARCH"));
	*tracepoint_out = (struct tracepoint){ number_after(format, "\nID: "),
					       (uint32_t)number_after(format, "field:pid_t pid;\toffset:") };
	if (!tracepoint_out->id || !tracepoint_out->tid_offset)
		return error_new(ERROR_UNSUPPORTED, "this kernel's %s has an unknown format; update jitsight",
				 name);
	return NULL;
}
