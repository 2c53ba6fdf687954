/* Requests over .NET's diagnostics socket. Each takes a connection of its own. */
#pragma once

#include "process/process.h"

/* These numbers are the protocol's. */
enum dotnet_output { DOTNET_NOTHING, DOTNET_MAP_AND_DUMP, DOTNET_DUMP };

enum ipc_reply { IPC_PENDING, IPC_DONE, IPC_REFUSED };

/** @return The descriptor, or a negative errno. */
int ipc_connect(const struct process *process);

/**
 * Asks the runtime to list its code, present and future, or with DOTNET_NOTHING to stop. It does not wait.
 * @return The descriptor on which the reply will come, or a negative errno.
 */
int ipc_request_output(const struct process *process, enum dotnet_output output);

/** The runtime replies once it has listed all present code. */
enum ipc_reply ipc_await_reply(int fd, int timeout_ms);
