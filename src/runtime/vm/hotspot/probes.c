#include "runtime/vm/hotspot/probes.h"

#include "base/text.h"
#include "os/proc.h"
#include "runtime/vm/hotspot/allocation.h"

static uint64_t java_thread_of(struct hotspot *jvm, pid_t tid)
{
	pid_t own = process_own_tid(jvm->target->process, tid);
	return own ? hotspot_threads_find(&jvm->threads, &jvm->vm, own) : 0;
}

bool hotspot_is_compiler_thread(struct runtime *runtime, pid_t tid)
{
	struct hotspot *jvm = hotspot_of(runtime);
	uint64_t vtable = hotspot_address_of(jvm, "_ZTV14CompilerThread"), thread = java_thread_of(jvm, tid);
	return vtable && thread && memory_u64(jvm->vm.memory, thread) == vtable + VTABLE_HEADER_SIZE;
}

static bool is_vm_thread(const struct hotspot *jvm, pid_t tid)
{
	uint64_t thread = memory_u64(jvm->vm.memory, hotspot_address_of(jvm, "_ZN8VMThread10_vm_threadE"));
	return thread && hotspot_thread_tid(&jvm->vm, thread) == process_own_tid(jvm->target->process, tid);
}

/* A large machine has hundreds of these, and a probe on each would cost descriptors and slow its switches. */
static bool is_collector_thread(const struct hotspot *jvm, pid_t tid)
{
	static const char *const prefixes[] = { "GC Thread#", "ParGC Thread#", "G1 ",	     "ZWorker",
						"XWorker",    "RuntimeWorker", "Shenandoah " };
	AUTO_FREE char *name = proc_thread_name(jvm->target->process->pid, tid);
	for (size_t i = 0; name && i < ARRAY_SIZE(prefixes); i++) {
		if (text_after(name, prefixes[i]))
			return true;
	}
	return false;
}

bool hotspot_is_java_thread(struct runtime *runtime, pid_t tid)
{
	struct hotspot *jvm = hotspot_of(runtime);
	if (java_thread_of(jvm, tid))
		return !hotspot_is_compiler_thread(runtime, tid);
	return !is_vm_thread(jvm, tid) && !is_collector_thread(jvm, tid);
}

bool hotspot_arm_probe(struct hotspot *jvm, const struct probe *probe, const struct frame_reader *reader)
{
	return target_arm_probe(&jvm->runtime, jvm->target, probe, jvm->libjvm, jvm->bias, reader);
}

/* A JVM without symbols counts as ready, so that the user is told what it lacks. */
static bool is_set(const struct hotspot *jvm, const char *symbol)
{
	uint64_t address = hotspot_address_of(jvm, symbol);
	return !address || memory_u8(jvm->vm.memory, address);
}

/*
 * The main thread starts the VM thread and the first compiler threads, which would inherit its probes and
 * have no room for their own. Later compiler threads are started by those.
 */
static bool has_own_threads(const struct hotspot *jvm)
{
	return is_set(jvm, "_ZL15_init_completed") && (is_set(jvm, "_ZN13CompileBroker12_initializedE") ||
						       !hotspot_vm_find_flag(&jvm->vm, "UseCompiler").on);
}

void hotspot_probes_poll(struct hotspot *jvm)
{
	if (jvm->has_armed_probes || !has_own_threads(jvm))
		return;
	jvm->has_armed_probes = true;
	hotspot_allocation_arm(jvm);
	hotspot_deopts_arm(jvm);
	hotspot_refusals_arm(jvm);
}
