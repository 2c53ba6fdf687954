/* A JVMTI agent that announces a JVM's code through libjitsight. docs/jvm-agent.md has its options. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "sources.h"

/* HotSpot queues its events for a service thread, while the new code is already running. */
#define LATE_NS (100 * NS_PER_MS)

/* Events carry no context, and a JVM has one agent. */
static struct {
	JavaVM *vm;
	jvmtiEnv *jvmti;
	bool skip_lines;
	atomic_bool vm_live;

	pthread_rwlock_t jit_lock; // Keeps the handle from being closed during a call.
	struct jitsight *jit;
} agent = { .jit_lock = PTHREAD_RWLOCK_INITIALIZER };

static struct method_cache methods;
static pthread_mutex_t methods_lock = PTHREAD_MUTEX_INITIALIZER;

/* The library's result for a call on the handle. */
#define WITH_JIT(call, ...) \
	({ \
		pthread_rwlock_rdlock(&agent.jit_lock); \
		int result_ = call(agent.jit, ##__VA_ARGS__); \
		pthread_rwlock_unlock(&agent.jit_lock); \
		result_; \
	})

static void JNICALL method_loaded(jvmtiEnv *jvmti, jmethodID id, jint size, const void *address,
				  jint location_count, const jvmtiAddrLocationMap *locations,
				  const void *compile_info)
{
	if (!WITH_JIT(jitsight_active))
		return;
	pthread_mutex_lock(&methods_lock);
	method_cache_age(&methods);
	// Even code that has lost its name must replace the name of what was there before.
	struct jitsight_code code = { sizeof(code), "[unloaded method]", address, size };
	struct sources sources = { 0 };
	const struct method *method = method_find(&methods, id);
	if (method) {
		code.name = method->name;
		code.file = method->file;
		code.line = method->first_line;
		if (!agent.skip_lines)
			sources_describe(&sources, &methods, method, compile_info, &code);
	}
	WITH_JIT(jitsight_announce, &code);
	pthread_mutex_unlock(&methods_lock);
	sources_deinit(&sources);
}

static void JNICALL method_unloaded(jvmtiEnv *jvmti, jmethodID id, const void *address)
{
	WITH_JIT(jitsight_retire, address);
}

static void JNICALL stub_generated(jvmtiEnv *jvmti, const char *name, const void *address, jint size)
{
	struct jitsight_code code = { sizeof(code), name, address, size };
	code.tier = strcmp(name, "Interpreter") == 0 ? JITSIGHT_TIER_INTERPRETER : JITSIGHT_TIER_STUB;
	WITH_JIT(jitsight_announce, &code);
}

static void announce_existing(void)
{
	if (WITH_JIT(jitsight_active)) {
		(*agent.jvmti)->GenerateEvents(agent.jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		(*agent.jvmti)->GenerateEvents(agent.jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	}
}

/* Runs on the library's thread. A JVM that is still starting will announce its code in vm_started. */
static void replay(struct jitsight *jit, void *context)
{
	JNIEnv *jni;
	JavaVMAttachArgs arguments = { JNI_VERSION_1_2, "jitsight" };
	if (!agent.vm_live ||
	    (*agent.vm)->AttachCurrentThreadAsDaemon(agent.vm, (void **)&jni, &arguments) != JNI_OK)
		return;
	announce_existing();
	(*agent.vm)->DetachCurrentThread(agent.vm);
}

/* Methods compiled before this get no event of their own. */
static void JNICALL vm_started(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	agent.vm_live = true;
	announce_existing();
}

static void JNICALL vm_ending(jvmtiEnv *jvmti, JNIEnv *jni)
{
	pthread_rwlock_wrlock(&agent.jit_lock);
	struct jitsight *jit = TAKE(agent.jit);
	pthread_rwlock_unlock(&agent.jit_lock);
	jitsight_close(jit);
}

static bool parse_megabytes(const char *text, uint64_t *bytes_out)
{
	char *end;
	unsigned long megabytes = strtoul(text, &end, 10);
	*bytes_out = (uint64_t)megabytes << 20;
	return megabytes > 0 && megabytes <= UINT32_MAX && !*end;
}

static bool parse_option(const char *option, struct jitsight_options *options)
{
	if (strncmp(option, "dir=", strlen("dir=")) == 0)
		options->directory = option + strlen("dir=");
	else if (strncmp(option, "max-mb=", strlen("max-mb=")) == 0)
		return parse_megabytes(option + strlen("max-mb="), &options->max_bytes);
	else if (strcmp(option, "dormant") == 0)
		options->flags |= JITSIGHT_DORMANT;
	else if (strcmp(option, "perf-map") == 0)
		options->flags |= JITSIGHT_PERF_MAP;
	else if (strcmp(option, "no-lines") == 0)
		agent.skip_lines = true;
	else
		return option[0] == '\0';
	return true;
}

/* Cuts up @p text, which the options then point into. */
static bool parse_options(char *text, struct jitsight_options *options)
{
	agent.skip_lines = false;
	for (const char *option; (option = strsep(&text, ","));) {
		if (!parse_option(option, options)) {
			fprintf(stderr,
				"jitsight: bad agent option '%s'; the options are "
				"dir=PATH, max-mb=N, dormant, perf-map and no-lines\n",
				option);
			return false;
		}
	}
	return true;
}

static bool subscribe(jvmtiEnv *jvmti)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH,
					     JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
					     JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
					     JVMTI_EVENT_COMPILED_METHOD_LOAD };
	const jvmtiCapabilities capabilities = { .can_generate_compiled_method_load_events = 1,
						 .can_get_line_numbers = 1,
						 .can_get_source_file_name = 1 };
	const jvmtiEventCallbacks callbacks = { .VMInit = vm_started,
						.VMDeath = vm_ending,
						.DynamicCodeGenerated = stub_generated,
						.CompiledMethodUnload = method_unloaded,
						.CompiledMethodLoad = method_loaded };
	jvmtiError error = (*jvmti)->AddCapabilities(jvmti, &capabilities)
				   ?: (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; !error && i < ARRAY_SIZE(events); i++)
		error = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
	return !error;
}

static bool start(JavaVM *vm, const struct jitsight_options *options)
{
	agent.vm = vm;
	if (!agent.jvmti && (*vm)->GetEnv(vm, (void **)&agent.jvmti, JVMTI_VERSION_1_0) != JNI_OK) {
		fputs("jitsight: this JVM has no JVMTI, so its code will not be announced\n", stderr);
		return false;
	}
	methods.jvmti = agent.jvmti;

	// A profiler may wake the handle at once, and the replay must find it in place.
	pthread_rwlock_wrlock(&agent.jit_lock);
	int status = jitsight_open(options, &agent.jit);
	pthread_rwlock_unlock(&agent.jit_lock);
	if (status < 0) {
		fprintf(stderr,
			"jitsight: cannot start the jitdump: %s; the option dir=PATH chooses its folder\n",
			strerror(-status));
	} else if (!subscribe(agent.jvmti)) {
		fputs("jitsight: this JVM does not report compiled methods, so they will not be announced\n",
		      stderr);
		vm_ending(NULL, NULL);
	}
	return agent.jit;
}

enum outcome { STARTED, ALREADY_RUNNING, BAD_OPTIONS, FAILED };

static enum outcome load(JavaVM *vm, const char *text)
{
	if (agent.jit)
		return ALREADY_RUNNING;
	struct jitsight_options options = { sizeof(options), .late_ns = LATE_NS, .replay = replay };
	char *copy = strdup(text ?: "");
	enum outcome outcome = !parse_options(copy, &options) ? BAD_OPTIONS
			       : start(vm, &options)	      ? STARTED
							      : FAILED;
	free(copy);
	return outcome;
}

/* An error here ends the JVM, which a mistyped option deserves and a full disk does not. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	return load(vm, options) == BAD_OPTIONS ? JNI_ERR : JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	enum outcome outcome = load(vm, options);
	if (outcome == STARTED)
		vm_started(agent.jvmti, NULL, NULL);
	return outcome == STARTED || outcome == ALREADY_RUNNING ? JNI_OK : JNI_ERR;
}
