#include "runtime/announced/dotnet/ipc.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "os/proc.h"

static const char magic[] = "DOTNET_IPC_V1";

enum {
	HEADER_SIZE = sizeof(magic) + 6,
	PROCESS_COMMANDS = 4,
	ENABLE_PERF_MAP = 5,
	DISABLE_PERF_MAP = 6,
	REPLY_OK = 0,
};

/* /proc gives each reader a start time on its own clock. */
static uint64_t own_start_ticks(const struct process *process)
{
	int64_t ahead_ns = (int64_t)(process->time_offsets.boot_ns - time_offsets_own().boot_ns);
	return proc_start_ticks(process->pid) +
	       (uint64_t)(ahead_ns / ((int64_t)NS_PER_S / sysconf(_SC_CLK_TCK)));
}

int ipc_connect(const struct process *process)
{
	AUTO_FREE char *folder = process_getenv(process, "TMPDIR");
	AUTO_FREE char *path =
		xasprintf("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket", folder && *folder ? folder : "/tmp",
			  process->own_pid, own_start_ticks(process));
	AUTO_FD fd = rooted_connect(process->root_fd, path);
	if (fd < 0)
		return fd;

	// Anyone can make a socket of that name.
	struct ucred peer;
	socklen_t size = sizeof(peer);
	bool is_theirs =
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == process->pid;
	return is_theirs ? fd_take(&fd) : -EPERM;
}

int ipc_request_output(const struct process *process, enum dotnet_output output)
{
	AUTO_BUFFER request = { 0 };
	buffer_put(&request, magic, sizeof(magic));
	buffer_u16(&request, HEADER_SIZE + (output ? sizeof(uint32_t) : 0));
	buffer_u8(&request, PROCESS_COMMANDS);
	buffer_u8(&request, output ? ENABLE_PERF_MAP : DISABLE_PERF_MAP);
	buffer_u16(&request, 0);
	if (output)
		buffer_u32(&request, output);

	AUTO_FD fd = ipc_connect(process);
	if (fd >= 0 && send(fd, request.items, request.count, MSG_NOSIGNAL) < 0)
		return -errno;
	return fd_take(&fd);
}

enum ipc_reply ipc_await_reply(int fd, int timeout_ms)
{
	// The runtime closes the connection after its reply, so by then all of it is there.
	struct pollfd closed = { fd, POLLRDHUP };
	if (TEMP_FAILURE_RETRY(poll(&closed, 1, timeout_ms)) <= 0)
		return IPC_PENDING;

	uint8_t bytes[HEADER_SIZE + sizeof(uint32_t)];
	ssize_t size = recv(fd, bytes, sizeof(bytes), 0);
	struct cursor reply = cursor_over(bytes, (size_t)MAX(size, 0));
	cursor_bytes(&reply, sizeof(magic) + sizeof(uint16_t) + 1);
	uint8_t status = cursor_u8(&reply);
	cursor_u16(&reply);
	uint32_t result = cursor_u32(&reply);
	return !reply.overrun && status == REPLY_OK && result == 0 ? IPC_DONE : IPC_REFUSED;
}
