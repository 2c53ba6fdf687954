#include "runtime/vm/hotspot/recompile/deoptimizer.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/file.h"
#include "os/task.h"
#include "runtime/vm/hotspot/names.h"
#include "runtime/vm/hotspot/recompile/agent_file.h"
#include "runtime/vm/hotspot/recompile/whitebox.h"

#define OR_FLAG "or with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"

enum {
	MAX_MESSAGE = 8192,
	FIRST_JDK_TO_LISTEN_AGAIN = 17, // After its socket was deleted: JDK-8225690.
	CHILD_RESULT_FD = 0,
	CHILD_ROOT_FD,
};

struct error *hotspot_deoptimizer_init(struct hotspot_deoptimizer *deoptimizer, const struct hotspot_vm *vm,
				       pid_t pid, const struct image *libjvm, uint64_t bias)
{
	if (!hotspot_agent_is_built())
		return error_new(ERROR_UNSUPPORTED,
				 "this jitsight has no agent; build it with a JDK installed");
	if (hotspot_vm_find_flag(vm, "DisableAttachMechanism").on)
		return error_new(ERROR_DENIED,
				 "it has -XX:+DisableAttachMechanism; start it without that, " OR_FLAG);
	struct hotspot_vm_flag loading = hotspot_vm_find_flag(vm, "EnableDynamicAgentLoading");
	if (loading.value_addr && !loading.on)
		return error_new(
			ERROR_DENIED,
			"it loads no agents; start it with -XX:+EnableDynamicAgentLoading, " OR_FLAG);

	*deoptimizer = (struct hotspot_deoptimizer){ .program = task_program(pid) };
	deoptimizer->function_addr = hotspot_whitebox_find(vm->memory, libjvm, bias, "deoptimizeMethod",
							   "(Ljava/lang/reflect/Executable;Z)I");
	if (!deoptimizer->function_addr)
		return error_new(
			ERROR_UNSUPPORTED,
			"its build has no known way to discard code; launch it through jitsight, " OR_FLAG);
	return NULL;
}

bool hotspot_deoptimizer_identify(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				  struct agent_method *method_out)
{
	uint64_t body = VM_GET(vm, VM_GET(vm, blob->address, nmethod_method), method_body);
	uint64_t pool = VM_GET(vm, body, body_pool);
	AUTO_FREE char *class = hotspot_symbol(vm, VM_GET(vm, VM_GET(vm, pool, pool_class), class_name));
	AUTO_FREE char *name = hotspot_pool_symbol(vm, pool, VM_GET(vm, body, body_name));
	AUTO_FREE char *signature = hotspot_pool_symbol(vm, pool, VM_GET(vm, body, body_descriptor));
	if (!class || !name || !signature)
		return false;
	bool is_loop = hotspot_blob_is_osr(vm, blob);
	*method_out =
		(struct agent_method){ agent_hash_class(class),
				       agent_hash_method(name, signature) | (is_loop ? AGENT_LOOP_BIT : 0) };
	return true;
}

static const char *signal_obstacle(const struct hotspot_vm *vm, bool has_listener)
{
	// Such a JVM listens from its start.
	if (hotspot_vm_find_flag(vm, "ReduceSignalUsage").on)
		return "it has -Xrs, and no attach socket in /tmp; restart it, and keep /tmp/.java_pid* from "
		       "being deleted";
	if (has_listener && vm->layout.jdk < FIRST_JDK_TO_LISTEN_AGAIN)
		return "its attach socket is gone from /tmp; restart it, and keep /tmp/.java_pid* from being "
		       "deleted";
	return NULL;
}

static bool is_abandoned(void)
{
	return poll(&(struct pollfd){ CHILD_RESULT_FD }, 1, 0) > 0;
}

static struct error *send_requests(const struct hotspot_attach *attach, uint64_t function_addr,
				   const struct agent_method *methods, size_t count)
{
	TRY(hotspot_attach_begin(attach));
	for (size_t done = 0; done < count && !is_abandoned();) {
		AUTO_BUFFER options = { 0 };
		buffer_printf(&options, "%08x%016" PRIx64, AGENT_VERSION, function_addr);
		for (size_t end = MIN(done + AGENT_MAX_METHODS, count); done < end; done++)
			buffer_printf(&options, "%08x%08x", methods[done].class_hash, methods[done].own_hash);
		TRY(hotspot_agent_run(attach, buffer_text(&options)));
	}
	return NULL;
}

/* It may outlive jitsight, so it must hold neither its output nor its perf events, nor get its signals. */
static void leave_parent(int result_fd, int root_fd)
{
	setsid();
	if (getuid() == 0)
		setgroups(0, NULL);
	root_fd = fcntl(root_fd, F_DUPFD, CHILD_ROOT_FD + 1);
	dup2(result_fd, CHILD_RESULT_FD);
	dup2(root_fd, CHILD_ROOT_FD);
	closefrom(CHILD_ROOT_FD + 1);
}

static pid_t fork_without_signals(void)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t child = fork();
	if (child != 0)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	return child;
}

struct error *hotspot_deoptimizer_start(struct hotspot_deoptimizer *deoptimizer, const struct hotspot_vm *vm,
					const struct process *process, bool has_listener,
					const struct agent_method *methods, size_t count)
{
	struct hotspot_attach attach = { process->pid, .program = deoptimizer->program, CHILD_ROOT_FD,
					 signal_obstacle(vm, has_listener) };
	if (process->root_fd < 0 || !proc_read_status(process->pid, &attach.status))
		return error_new(ERROR_DENIED, "cannot see its files; %s",
				 PRIVILEGE_REMEDY("CAP_SYS_PTRACE"));
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_from_errno(errno, "cannot make a pipe");
	AUTO_FD read_fd = ends[0];
	AUTO_FD write_fd = ends[1];
	pid_t child = fork_without_signals();
	if (child < 0)
		return error_from_errno(errno, "cannot start a process for the attach");
	if (child == 0) {
		leave_parent(write_fd, process->root_fd);
		const struct error *err = send_requests(&attach, deoptimizer->function_addr, methods, count);
		if (err)
			fd_write_all(CHILD_RESULT_FD, err->message, strlen(err->message));
		_exit(0);
	}
	deoptimizer->child = child;
	deoptimizer->result_fd = fd_take(&read_fd);
	return NULL;
}

struct error *hotspot_deoptimizer_finish(struct hotspot_deoptimizer *deoptimizer, uint64_t until_ns)
{
	struct timespec timeout = ns_timespec(time_before(until_ns, clock_now_ns()));
	if (!deoptimizer->child || ppoll(&(struct pollfd){ deoptimizer->result_fd }, 1, &timeout, NULL) <= 0)
		return NULL;
	AUTO_BUFFER message = { 0 };
	fd_read_all(deoptimizer->result_fd, MAX_MESSAGE, &message);
	TEMP_FAILURE_RETRY(waitpid(deoptimizer->child, NULL, 0));
	hotspot_deoptimizer_abandon(deoptimizer);
	return message.count ? error_new(ERROR_SYSTEM, "%s", buffer_text(&message)) : NULL;
}

void hotspot_deoptimizer_abandon(struct hotspot_deoptimizer *deoptimizer)
{
	if (deoptimizer->child)
		fd_close(&deoptimizer->result_fd);
	deoptimizer->child = 0;
}
