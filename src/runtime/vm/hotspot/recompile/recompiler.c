#include "runtime/vm/hotspot/recompile/recompiler.h"

#include "base/text.h"
#include "os/proc.h"
#include "runtime/vm/hotspot/code_cache.h"
#include "runtime/vm/hotspot/recompile/deoptimizer.h"

/* Samples are judged a window at a time. One ends when it has enough of them, within these times. */
#define MIN_WINDOW_NS (500 * NS_PER_MS)
#define MAX_WINDOW_NS (2 * NS_PER_S)
#define MAX_SURVEY_NS (4 * NS_PER_S)

#define CLEAN_UP_WAIT_NS NS_PER_S

enum {
	WINDOW_SAMPLES = 200,
	FOLLOW_UP_SAMPLES = 700,
	MIN_COARSE_SAMPLES = 5,
	MAX_METHODS = 1000, // In one round.
	MAX_ROUNDS = 20,
	MAX_KNOWN_THREADS = 1 << 16,

	// The share of coarse code that is worth a round: at first, and once there is new code to lose.
	FIRST_COARSE_PERCENT = 2,
	LATER_COARSE_PERCENT = 10,

	UNSEEN_PERCENT = 1, // How much coarse code a survey may miss.

	// The JVM is warm again when the share of warming up is this near to what it was before.
	WARMING_MARGIN_PERCENT = 5,
};

enum recompiler_state {
	FINISHED,
	WATCHING, // For code that was compiled early, and only now gets hot.

	// During these the recording does not end.
	SURVEYING, // The first window.
	ASKING,
	COMPILING,
};

struct sample_window {
	uint64_t start_ns;
	uint64_t samples; // Of running threads.
	uint64_t java; // In the code cache.
	uint64_t coarse; // In coarse code that has yet to be asked for.
	uint64_t kept; // In coarse code that has been asked for.
	int64_t seen_once; // Methods with one coarse sample.
	uint64_t warming; // In the interpreter, in code that gathers a profile, or in a compiler.
};

struct hotspot_recompiler {
	struct runtime *runtime;
	struct target *target;
	struct hotspot_vm *vm;
	struct hotspot_deoptimizer deoptimizer;

	enum recompiler_state state;
	struct sample_window window;
	uint64_t lag_ns; // How long the last sample was queued. Windows go by the times of samples.
	uint64_t usual_warming_percent;
	unsigned rounds;
	uint64_t delay_ns; // Of all warm-ups that have ended.

	// One warm-up, which may take several rounds.
	uint64_t began_ns, marked_ns;
	size_t asked_before;
	bool is_first_window; // Of compiling.

	// A method's key is its struct agent_method.
	struct map key_by_compile_id; // 0 if the method could not be read.
	struct map samples_by_key, asked;
	struct map is_compiler_by_tid;
};

static void warn(struct target *target, const char *cause)
{
	target_note(target, NOTE_WARNING, "cannot recompile in JVM %d: %s", target->process->pid, cause);
	target_count(target, COUNTER_NOT_RECOMPILED, 1);
}

static void set_state(struct hotspot_recompiler *recompiler, enum recompiler_state state)
{
	recompiler->target->options->recompile_progress->unready +=
		(state >= SURVEYING) - (recompiler->state >= SURVEYING);
	recompiler->state = state;
}

struct hotspot_recompiler *hotspot_recompiler_create(struct runtime *runtime, struct target *target,
						     struct hotspot_vm *vm, const struct image *libjvm,
						     uint64_t bias)
{
	struct hotspot_deoptimizer deoptimizer;
	SCOPED(error) err = hotspot_deoptimizer_init(&deoptimizer, vm, target->process->pid, libjvm, bias);
	if (err) {
		warn(target, err->message);
		return NULL;
	}
	struct hotspot_recompiler *recompiler = NEW(struct hotspot_recompiler);
	*recompiler = (struct hotspot_recompiler){ runtime, target, vm, deoptimizer };
	recompiler->window.start_ns = clock_now_ns();
	set_state(recompiler, SURVEYING);
	return recompiler;
}

static char *thread_name(struct hotspot_recompiler *recompiler, pid_t tid)
{
	return recompiler->runtime->ops->thread_name(recompiler->runtime, tid)
		       ?: proc_thread_name(recompiler->target->process->pid, tid);
}

/* The kernel keeps 15 characters of a name. */
static bool has_thread(struct hotspot_recompiler *recompiler, const char *name_start)
{
	AUTO_FREE struct pid_list tids = { 0 };
	proc_list_threads(recompiler->target->process->pid, &tids);
	vec_for_each(tid, &tids) {
		AUTO_FREE char *name = thread_name(recompiler, *tid);
		if (name && text_after(name, name_start))
			return true;
	}
	return false;
}

static bool is_compiler(struct hotspot_recompiler *recompiler, pid_t tid)
{
	const struct map_entry *known = map_find(&recompiler->is_compiler_by_tid, tid);
	if (known)
		return known->value;
	if (recompiler->is_compiler_by_tid.count == MAX_KNOWN_THREADS)
		map_clear(&recompiler->is_compiler_by_tid);
	AUTO_FREE char *name = thread_name(recompiler, tid);
	bool compiles = name && (text_after(name, "C1 Compiler") || text_after(name, "C2 Compiler") ||
				 text_after(name, "JVMCI"));
	map_insert(&recompiler->is_compiler_by_tid, tid)->value = compiles;
	return compiles;
}

/* A method is asked for only once, so that code which stays coarse cannot keep the JVM compiling. */
static void note_coarse(struct hotspot_recompiler *recompiler, const struct hotspot_blob *blob)
{
	struct map_entry *key = map_insert(&recompiler->key_by_compile_id, blob->compile_id);
	struct agent_method method;
	if (!key->value && hotspot_deoptimizer_identify(recompiler->vm, blob, &method))
		key->value = map_pair(method.class_hash, method.own_hash);
	if (key->value && !map_find(&recompiler->asked, key->value)) {
		uint64_t count = ++map_insert(&recompiler->samples_by_key, key->value)->value;
		recompiler->window.seen_once += (count == 1) - (count == 2);
		recompiler->window.coarse++;
	} else {
		recompiler->window.kept++;
	}
}

/* Only the innermost frame matters, since a return address is exact in any code. */
void hotspot_recompiler_note_sample(struct hotspot_recompiler *recompiler, const struct event *event)
{
	struct sample_window *window = &recompiler->window;
	recompiler->lag_ns = time_before(clock_now_ns(), event->time_ns);
	if (recompiler->state == FINISHED || event->sample.waiting || event->time_ns < window->start_ns)
		return;
	window->samples++;
	uint64_t pc = event->sample.regs.value[REG_PC];
	if (!hotspot_vm_heap_at(recompiler->vm, pc)) {
		window->warming += is_compiler(recompiler, event->tid);
		return;
	}
	const struct hotspot_blob *blob = hotspot_code_cache_find(recompiler->vm, pc, false, event->time_ns);
	if (!blob)
		return;
	window->java++;
	window->warming += blob->kind == BLOB_INTERPRETER || strstr(blob->code->tier.name, "profiling");
	if (blob->kind == BLOB_METHOD && blob->code->coarse)
		note_coarse(recompiler, blob);
}

static uint64_t percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * part / whole : 0;
}

static int by_falling_value(const void *a, const void *b)
{
	return COMPARE(((const struct map_entry *)b)->value, ((const struct map_entry *)a)->value);
}

static struct error *ask(struct hotspot_recompiler *recompiler)
{
	AUTO_VEC(struct map_entry) hot = { 0 };
	map_for_each(entry, &recompiler->samples_by_key)
		vec_push(&hot, *entry);
	vec_sort(&hot, by_falling_value);
	AUTO_VEC(struct agent_method) methods = { 0 };
	for (size_t i = 0; i < MIN(hot.count, MAX_METHODS); i++) {
		uint64_t key = map_key(&hot.items[i]);
		map_insert(&recompiler->asked, key);
		vec_push(&methods, (struct agent_method){ key >> 32, (uint32_t)key });
	}
	map_clear(&recompiler->samples_by_key);
	recompiler->rounds++;
	set_state(recompiler, ASKING);
	return hotspot_deoptimizer_start(
		&recompiler->deoptimizer, recompiler->vm, recompiler->target->process,
		has_thread(recompiler, "Attach Listener"), methods.items, methods.count);
}

/* Marks follow the warm-up as it goes on, so that each file of a rotation gets its own. */
static void mark_until(struct hotspot_recompiler *recompiler, uint64_t time_ns)
{
	target_mark(recompiler->target, &(struct marker){ MARKER_RECOMPILE, recompiler->marked_ns,
							  time_ns - recompiler->marked_ns });
	recompiler->marked_ns = time_ns;
}

static void end_warm_up(struct hotspot_recompiler *recompiler, enum recompiler_state next)
{
	struct recompile_progress *progress = recompiler->target->options->recompile_progress;
	recompiler->delay_ns += time_before(recompiler->marked_ns, recompiler->began_ns);
	progress->delay_ns = MAX(progress->delay_ns, recompiler->delay_ns);
	set_state(recompiler, recompiler->rounds < MAX_ROUNDS ? next : FINISHED);
	map_clear(&recompiler->samples_by_key);
}

static bool is_worth_a_round(const struct hotspot_recompiler *recompiler)
{
	const struct sample_window *window = &recompiler->window;
	bool is_early = recompiler->state == SURVEYING || recompiler->is_first_window;
	return recompiler->rounds < MAX_ROUNDS && window->coarse >= MIN_COARSE_SAMPLES &&
	       percent(window->coarse, window->java) >=
		       (is_early ? FIRST_COARSE_PERCENT : LATER_COARSE_PERCENT);
}

/* Its signal handler is in place before the thread that serves it, which a JVM with -Xrs never has. */
static bool has_started(struct hotspot_recompiler *recompiler)
{
	return has_thread(recompiler, "Signal Dispatch") ||
	       hotspot_vm_find_flag(recompiler->vm, "ReduceSignalUsage").on;
}

static struct error *judge_warm_window(struct hotspot_recompiler *recompiler)
{
	const struct sample_window *window = &recompiler->window;
	if (!is_worth_a_round(recompiler) || !has_started(recompiler)) {
		set_state(recompiler, WATCHING);
		map_clear(&recompiler->samples_by_key);
		return NULL;
	}
	recompiler->usual_warming_percent = percent(window->warming, window->samples);
	recompiler->asked_before = recompiler->asked.count;
	recompiler->is_first_window = true;
	recompiler->began_ns = window->start_ns;

	// The first warm-up includes the samples from before the JVM was found.
	recompiler->marked_ns = recompiler->state == SURVEYING ? 0 : window->start_ns;
	return ask(recompiler);
}

static void report_warm_up(const struct hotspot_recompiler *recompiler, bool is_warm)
{
	struct target *target = recompiler->target;
	pid_t pid = target->process->pid;
	size_t methods = recompiler->asked.count - recompiler->asked_before;
	target_count(target, COUNTER_RECOMPILED, methods);
	if (percent(recompiler->window.kept, recompiler->window.java) >= LATER_COARSE_PERCENT)
		target_note(
			target, NOTE_WARNING,
			"JVM %d kept the old code of some hot methods, as it does while their class is being "
			"initialized; launch it through jitsight",
			pid);
	else
		target_note(target, NOTE_INFO, "JVM %d recompiled %zu hot method%s in %.1f s", pid, methods,
			    methods == 1 ? "" : "s",
			    (double)(recompiler->marked_ns - recompiler->began_ns) / NS_PER_S);
	if (!is_warm)
		target_note(target, NOTE_WARNING,
			    "JVM %d was still compiling when jitsight gave up waiting, so the profile shows "
			    "that; record again once it is warm",
			    pid);
}

static struct error *judge_compiling_window(struct hotspot_recompiler *recompiler, uint64_t now_ns)
{
	const struct sample_window *window = &recompiler->window;
	bool is_warm = percent(window->warming, window->samples) <=
		       recompiler->usual_warming_percent + WARMING_MARGIN_PERCENT;
	bool is_late = now_ns - recompiler->began_ns >= RECOMPILE_MAX_DELAY_NS;

	/*
	 * The interpreter calls what the discarded code had inlined, whose own old code shows up only now. A
	 * round also discards the new code that has inlined its methods, so it comes at once or else only if
	 * it must.
	 */
	bool asks = is_worth_a_round(recompiler) && (is_warm || recompiler->is_first_window);
	recompiler->is_first_window = false;
	if (!is_late && (!is_warm || asks)) {
		mark_until(recompiler, now_ns);
		return asks ? ask(recompiler) : NULL;
	}

	report_warm_up(recompiler, is_warm);
	end_warm_up(recompiler, WATCHING);
	return NULL;
}

static struct error *await_answer(struct hotspot_recompiler *recompiler, uint64_t now_ns)
{
	TRY(hotspot_deoptimizer_finish(&recompiler->deoptimizer, 0));
	if (recompiler->deoptimizer.child && now_ns - recompiler->window.start_ns >= RECOMPILE_MAX_DELAY_NS)
		return error_new(ERROR_SYSTEM, "it does not answer; see whether it is stopped, or `jcmd` can "
					       "reach it");
	if (!recompiler->deoptimizer.child) {
		mark_until(recompiler, now_ns);
		set_state(recompiler, COMPILING);
		recompiler->window = (struct sample_window){ now_ns };
	}
	return NULL;
}

/* Sampling costs the JVM less than another round. Methods seen once estimate the share of the unseen. */
static bool is_window_over(const struct hotspot_recompiler *recompiler, uint64_t now_ns)
{
	const struct sample_window *window = &recompiler->window;
	uint64_t elapsed_ns = time_before(now_ns, window->start_ns);
	bool misses_some = is_worth_a_round(recompiler) &&
			   100 * window->seen_once > UNSEEN_PERCENT * (int64_t)window->java;
	if (misses_some && recompiler->state != COMPILING)
		return elapsed_ns >= MAX_SURVEY_NS;
	bool has_enough = misses_some && recompiler->is_first_window ? window->java >= FOLLOW_UP_SAMPLES
								     : window->samples >= WINDOW_SAMPLES;
	return elapsed_ns >= (has_enough ? MIN_WINDOW_NS : MAX_WINDOW_NS);
}

static struct error *advance(struct hotspot_recompiler *recompiler, uint64_t now_ns)
{
	if (recompiler->state == ASKING)
		return await_answer(recompiler, now_ns);
	now_ns -= recompiler->lag_ns;
	if (!is_window_over(recompiler, now_ns))
		return NULL;
	struct error *err = recompiler->state == COMPILING ? judge_compiling_window(recompiler, now_ns)
							   : judge_warm_window(recompiler);
	recompiler->window = (struct sample_window){ now_ns };
	return err;
}

static void end_early(struct hotspot_recompiler *recompiler, uint64_t now_ns)
{
	if (recompiler->state == COMPILING)
		mark_until(recompiler, now_ns);
	if (recompiler->state == ASKING || recompiler->state == COMPILING || recompiler->window.coarse)
		target_note(recompiler->target, NOTE_WARNING,
			    "the recording of JVM %d ended before --recompile took effect; record for longer",
			    recompiler->target->process->pid);
}

void hotspot_recompiler_poll(struct hotspot_recompiler *recompiler, bool last)
{
	uint64_t now_ns = clock_now_ns();
	if (recompiler->state == FINISHED)
		return;
	if (last || runtime_is_overdue(recompiler->target->options)) {
		if (last && recompiler->state >= SURVEYING)
			end_early(recompiler, now_ns);
		return;
	}
	SCOPED(error) err = advance(recompiler, now_ns);
	if (err) {
		warn(recompiler->target, err->message);
		hotspot_deoptimizer_abandon(&recompiler->deoptimizer);
		end_warm_up(recompiler, FINISHED);
	}
}

void hotspot_recompiler_destroy(struct hotspot_recompiler *recompiler)
{
	if (!recompiler)
		return;
	set_state(recompiler, FINISHED);

	// So that, as a rule, its files are gone by the time that jitsight is.
	error_destroy(
		hotspot_deoptimizer_finish(&recompiler->deoptimizer, clock_now_ns() + CLEAN_UP_WAIT_NS));
	hotspot_deoptimizer_abandon(&recompiler->deoptimizer);
	map_deinit(&recompiler->key_by_compile_id);
	map_deinit(&recompiler->samples_by_key);
	map_deinit(&recompiler->asked);
	map_deinit(&recompiler->is_compiler_by_tid);
	free(recompiler);
}
