/* The public calls, and the life of a handle: dormant, logging, stopped by an error, or newly forked. */
#include "jitsight.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "map_file.h"
#include "records.h"
#include "wake_server.h"

enum { DEFAULT_MAX_BYTES = 1 << 30, MIN_MAX_BYTES = 4096 };

/* A state below zero is the error that stopped the logging. */
enum { DORMANT, LOGGING, FORKED };

struct jitsight {
	_Atomic int state;
	uint64_t id;
	struct jitsight_options options; // With a directory of its own.
	struct descriptor map_file;
	struct wake_server server;
	pthread_t thread;
	bool has_thread;
	atomic_bool closing;
	struct jitsight *next;
	struct dump dump;
};

/* Every handle, for the sake of fork. The lock covers opening and closing files, and never a callback. */
static struct jitsight *handles;
static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_handles(void)
{
	pthread_mutex_lock(&handles_lock);
}

static void unlock_handles(void)
{
	pthread_mutex_unlock(&handles_lock);
}

/* Most children only exec, so files and threads wait for the first call. */
static void leave_parent(void)
{
	for (struct jitsight *jit = handles; jit; jit = jit->next) {
		jitsight_dump_abandon(&jit->dump);
		jitsight_wake_server_close(&jit->server);
		descriptor_close(&jit->map_file);
		jit->has_thread = false;
		jit->state = FORKED;
	}
	unlock_handles();
}

static void watch_forks(void)
{
	pthread_atfork(lock_handles, unlock_handles, leave_parent);
}

/* Called with the lock held. Files stay open during sleep, as a slow thread may still be writing. */
static int open_files(struct jitsight *jit)
{
	int status = 0;
	if (jit->options.flags & JITSIGHT_PERF_MAP && !jit->map_file.open)
		status = jitsight_map_file_open(&jit->map_file);
	if (status == 0 && !jit->dump.base)
		status = jitsight_dump_open(&jit->dump, jit->options.directory, jit->options.max_bytes);
	return status;
}

/* Of several threads that try at once, one tells the readers. */
static void stop_logging(struct jitsight *jit, int new_state)
{
	int expected = LOGGING;
	if (atomic_compare_exchange_strong(&jit->state, &expected, new_state)) {
		struct report report = { .jit_id = jit->id, .stopped = true, .stop_error = -new_state };
		jitsight_report_write(&report, &jit->dump);
	}
}

static void *replay(void *handle)
{
	struct jitsight *jit = handle;
	if (jit->options.replay)
		jit->options.replay(jit, jit->options.context);
	return NULL;
}

static void wake(struct jitsight *jit)
{
	lock_handles();
	int status = open_files(jit);
	unlock_handles();
	// Logging begins first, so that no code falls between the replay and the JIT's own announcements.
	jit->state = status ?: LOGGING;
	if (status == 0) {
		memcpy(jit->server.page->dump_path, jit->dump.path, PATH_MAX);
		replay(jit);
	}
}

static void *serve_profilers(void *handle)
{
	struct jitsight *jit = handle;
	for (;;) {
		uint32_t asked = jit->server.page->asked;
		if (jit->closing)
			return NULL;
		bool held = jitsight_wake_server_held(&jit->server);
		if (held && jit->state == DORMANT) {
			wake(jit);
		} else if (!held) {
			stop_logging(jit, DORMANT);
			jit->state = DORMANT; // The next profiler may find the disk less full.
		}
		int state = jit->state;
		jit->server.page->error = MAX(-state, 0);
		jitsight_wake_server_answer(&jit->server, asked, held);
	}
}

/* The thread takes none of the host's signals, but for those that its own faults raise. */
static int start_thread(struct jitsight *jit, void *(*run)(void *))
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	sigset_t blocked, old;
	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &old);
	int error = pthread_create(&jit->thread, NULL, run, jit);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	jit->has_thread = error == 0;
	if (jit->has_thread)
		pthread_setname_np(jit->thread, "libjitsight");
	return -error;
}

/* Called with the lock held, once in each process. */
static int start(struct jitsight *jit)
{
	bool dormant = jit->options.flags & JITSIGHT_DORMANT, forked = jit->state == FORKED;
	int status = dormant ? jitsight_wake_server_open(&jit->server) : open_files(jit);
	if (status == 0) {
		jit->state = dormant ? DORMANT : LOGGING;
		if (dormant || (forked && jit->options.replay))
			status = start_thread(jit, dormant ? serve_profilers : replay);
	}
	if (status < 0) {
		jitsight_wake_server_close(&jit->server);
		jit->state = status;
	}
	return status;
}

static inline int current_state(struct jitsight *jit)
{
	int state = jit ? atomic_load_explicit(&jit->state, memory_order_acquire) : DORMANT;
	if (state != FORKED)
		return state;
	lock_handles();
	if (jit->state == FORKED)
		start(jit);
	unlock_handles();
	return jit->state;
}

/* Members that this version lacks must be zero. So far every version of a struct is at least our size. */
static bool struct_understood(const void *given, size_t given_size, size_t our_size)
{
	for (size_t i = our_size; i < given_size; i++) {
		if (((const uint8_t *)given)[i])
			return false;
	}
	return given_size >= our_size;
}

static int set_options(struct jitsight *jit, const struct jitsight_options *given)
{
	struct jitsight_options options = { 0 };
	if (given && !struct_understood(given, given->struct_size, sizeof(*given)))
		return -EINVAL;
	if (given)
		options = *given;
	options.max_bytes = options.max_bytes ?: DEFAULT_MAX_BYTES;
	if (options.flags & ~(JITSIGHT_DORMANT | JITSIGHT_PERF_MAP) || options.max_bytes < MIN_MAX_BYTES)
		return -EINVAL;

	// Resolved now, for the host may have changed its directory by the time of a wake-up or a fork.
	const char *directory = options.directory ?: secure_getenv("JITDUMPDIR");
	options.directory = realpath(directory && directory[0] ? directory : "/tmp", NULL);
	if (!options.directory)
		return -errno;
	jit->options = options;
	return 0;
}

int jitsight_open(const struct jitsight_options *options, struct jitsight **jit_out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (!jit_out)
		return -EINVAL;
	*jit_out = NULL;
	struct jitsight *jit = calloc(1, sizeof(*jit));
	if (!jit)
		return -ENOMEM;
	int status = set_options(jit, options);
	if (status < 0) {
		free(jit);
		return status;
	}
	pthread_once(&once, watch_forks);
	lock_handles();
	jit->id = clock_now_ns();
	jit->next = handles;
	handles = jit;
	status = start(jit);
	unlock_handles();
	if (status < 0)
		jitsight_close(jit);
	else
		*jit_out = jit;
	return status;
}

void jitsight_close(struct jitsight *jit)
{
	if (!jit)
		return;
	if (jit->has_thread) {
		jit->closing = true;
		if (jit->server.page)
			jitsight_wake_server_signal(&jit->server);
		pthread_join(jit->thread, NULL);
	}
	lock_handles();
	struct jitsight **link = &handles;
	while (*link != jit)
		link = &(*link)->next;
	*link = jit->next;
	jitsight_dump_close(&jit->dump);
	jitsight_wake_server_close(&jit->server);
	descriptor_close(&jit->map_file);
	unlock_handles();
	free((char *)jit->options.directory);
	free(jit);
}

static int write_report(struct jitsight *jit, const void *retired, const struct jitsight_code *code)
{
	struct report report = { jit->id, jit->options.late_ns, retired, code };
	int status = jitsight_report_write(&report, &jit->dump);
	if (status == 0 && code && jit->map_file.open)
		status = jitsight_map_file_write(&jit->map_file, code);
	if (status < 0 && status != -E2BIG)
		stop_logging(jit, status);
	return status;
}

static bool acceptable(const struct jitsight_code *code)
{
	return code && struct_understood(code, code->struct_size, sizeof(*code)) && jitsight_code_valid(code);
}

int jitsight_announce(struct jitsight *jit, const struct jitsight_code *code)
{
	int state = current_state(jit);
	if (state != LOGGING)
		return state;
	return acceptable(code) ? write_report(jit, NULL, code) : -EINVAL;
}

int jitsight_move(struct jitsight *jit, const void *old_address, const struct jitsight_code *code)
{
	int state = current_state(jit);
	if (state != LOGGING)
		return state;
	return old_address && acceptable(code) ? write_report(jit, old_address, code) : -EINVAL;
}

int jitsight_retire(struct jitsight *jit, const void *address)
{
	int state = current_state(jit);
	if (state != LOGGING)
		return state;
	return address ? write_report(jit, address, NULL) : -EINVAL;
}

bool jitsight_active(struct jitsight *jit)
{
	return current_state(jit) == LOGGING;
}
