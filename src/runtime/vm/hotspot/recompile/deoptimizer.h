/*
 * Has a JVM discard the compiled code of some methods. A child process does the attach: it can act as the
 * JVM's user, may block, and cleans up even if jitsight is killed.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/vm/hotspot/blob.h"
#include "runtime/vm/hotspot/recompile/agent_request.h"

struct hotspot_deoptimizer {
	uint64_t function_addr; // The JVM's own, which the agent calls.
	uint64_t program; // That it was found in: see task_program.
	pid_t child; // 0 unless a request is under way.
	int result_fd; // The child's error message, and then the end of the file.
};

/** Fails, and leaves the JVM untouched, if its build or its flags rule a request out. */
struct error *hotspot_deoptimizer_init(struct hotspot_deoptimizer *deoptimizer, const struct hotspot_vm *vm,
				       pid_t pid, const struct image *libjvm, uint64_t bias);

/** What to ask for to be rid of @p blob. False if its method cannot be read. */
bool hotspot_deoptimizer_identify(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
				  struct agent_method *method_out);

/** Only for a JVM that has finished starting. @p has_listener: it has a thread that listens for an attach. */
struct error *hotspot_deoptimizer_start(struct hotspot_deoptimizer *deoptimizer, const struct hotspot_vm *vm,
					const struct process *process, bool has_listener,
					const struct agent_method *methods, size_t count);

/** Takes the result, if there is one by @p until_ns. Otherwise the request is still under way. */
struct error *hotspot_deoptimizer_finish(struct hotspot_deoptimizer *deoptimizer, uint64_t until_ns);

/** A request that is under way asks nothing more of the JVM, and ends by itself. */
void hotspot_deoptimizer_abandon(struct hotspot_deoptimizer *deoptimizer);
