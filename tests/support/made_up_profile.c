/*
 * Exports a profile whose every figure is known, or a large random one.
 * Usage: made_up_profile FORMAT (small [NAME...] | large STACKS | causes MARKERS [TEXT] | diff shares | diff
 * absolute)
 */
#include <elf.h>

#include "base/clock.h"
#include "base/marker_kinds.h"
#include "export/exporter.h"
#include "profile/idle.h"

enum { MAIN_THREAD, WORKER_THREAD, OTHER_PROCESS_THREAD };
enum { LARGE_FUNCTIONS = 5000, LARGE_DEPTH = 60 };

static struct profile *profile;

static uint32_t add_function(const char *name, const char *file, uint32_t line, enum code_kind kind)
{
	SCOPED(function) function = function_create(name, file, line, NULL);
	return profile_add_function(profile, function, kind);
}

/* A location without code. */
static uint32_t add_plain(const char *name, const char *file, uint32_t line, enum code_kind kind)
{
	struct profile_frame frame = { add_function(name, file, line, kind), line };
	struct profile_location location = { .frame_count = 1,
					     .tier = profile_add_tier(profile, tier_make(kind, "")),
					     .code = PROFILE_NONE };
	return profile_add_location(profile, &location, &frame);
}

static uint32_t call(uint32_t caller, const char *name, enum code_kind kind)
{
	return profile_add_stack(profile, caller, add_plain(name, NULL, 0, kind));
}

static uint32_t call_at(uint32_t caller, uint32_t function, uint32_t line)
{
	struct profile_location location = { .frame_count = 1,
					     .tier = profile_add_tier(profile,
								      tier_make(CODE_INTERPRETED, "")),
					     .code = PROFILE_NONE };
	return profile_add_stack(
		profile, caller,
		profile_add_location(profile, &location, &(struct profile_frame){ function, line }));
}

/* Spreads @p count samples evenly over one second. */
static void add_samples(uint32_t stack, uint32_t thread, uint64_t second, uint64_t count, bool waiting)
{
	for (uint64_t i = 0; i < count; i++) {
		uint64_t time_ns = second * NS_PER_S + i * NS_PER_S / count;
		samples_push(&profile->samples,
			     (struct profile_sample){ time_ns, NS_PER_MS, stack, thread,
						      profile_add_labels(profile, &LABEL_WAITING, waiting) });
	}
}

/* run() in app.js: line 2 is an add, and line 3 calls step(), whose line 7 was inlined as an imul. */
static void add_compiled_run(uint32_t caller)
{
	static const uint8_t bytes[] = { 0x48, 0x01, 0xf8, 0x48, 0x0f, 0xaf, 0xc0, 0xeb, 0xf7 };
	SCOPED(function) run = function_create("run", "app.js", 1, NULL);
	SCOPED(function) step = function_create("step", "app.js", 6, NULL);
	struct code *code = code_create(run, tier_make(CODE_OPTIMIZED, "turbofan"), 0x1000, sizeof(bytes));
	code->bytes = xmemdup(bytes, sizeof(bytes));
	code->compiled_ns = NS_PER_S;
	code_add_span(code, 0, code_add_site(code, run, 2, NO_SITE));
	code_add_span(code, 3, code_add_site(code, step, 7, code_add_site(code, run, 3, NO_SITE)));

	struct profile_frame frames[] = { { profile_add_function(profile, run, CODE_OPTIMIZED), 2 },
					  { profile_add_function(profile, step, CODE_OPTIMIZED), 7 } };
	struct profile_location location = { .frame_count = 1,
					     .tier = profile_add_tier(profile, code->tier) };
	vec_push(&profile->codes, (struct profile_code){ .code = code,
							 .function = frames[0].function,
							 .tier = location.tier,
							 .machine = EM_X86_64,
							 .appeared_ns = NS_PER_S });
	add_samples(profile_add_stack(profile, caller, profile_add_location(profile, &location, frames)),
		    MAIN_THREAD, 1, 100, false);

	frames[0].line = 3;
	location.frame_count = 2;
	location.offset = 3;
	add_samples(profile_add_stack(profile, caller, profile_add_location(profile, &location, frames)),
		    MAIN_THREAD, 1, 400, false);
}

/* A thousand samples, and ten more for each of @p names. */
static void fill_small(char **names)
{
	uint32_t root = call(PROFILE_NONE, "main", CODE_NATIVE);
	uint32_t interpreted = add_plain("run", "app.js", 1, CODE_INTERPRETED);
	add_samples(profile_add_stack(profile, root, interpreted), MAIN_THREAD, 0, 150, false);
	add_compiled_run(root);
	add_samples(call(call(root, "fib", CODE_BASELINE), "fib", CODE_BASELINE), WORKER_THREAD, 0, 200,
		    false);
	add_samples(call(root, "futex_wait", CODE_KERNEL), WORKER_THREAD, 1, 100, true);
	add_samples(call(call(PROFILE_NONE, "[broken]", CODE_UNKNOWN), "orphan", CODE_NATIVE),
		    OTHER_PROCESS_THREAD, 0, 50, false);
	for (; *names; names++) {
		add_samples(profile_add_stack(profile, PROFILE_NONE,
					      add_plain(*names, *names, 1, CODE_GENERATED)),
			    OTHER_PROCESS_THREAD, 0, 10, false);
		profile->threads.items[OTHER_PROCESS_THREAD].name = profile->processes.items[1].name =
			profile->runs.items[0].command = profile_string(profile, *names);
	}
}

/* Each sample has a stack of its own. As in real programs, most calls are the usual one. */
static void fill_large(size_t stacks)
{
	uint32_t locations[LARGE_FUNCTIONS];
	for (unsigned i = 0; i < LARGE_FUNCTIONS; i++) {
		AUTO_FREE char *name = xasprintf("com.example.Part%u.work%u", i / 10, i);
		locations[i] = add_plain(name, NULL, 0, CODE_INTERPRETED + i % 4);
	}
	unsigned short seed[3] = { 0 };
	while (profile->samples.count < stacks) {
		size_t known = profile->stacks.count;
		uint32_t stack = PROFILE_NONE, function = 0;
		for (long depth = LARGE_DEPTH / 2 + nrand48(seed) % (LARGE_DEPTH / 2); depth > 0; depth--) {
			stack = profile_add_stack(profile, stack, locations[function]);
			function = (function * 31 + 1 + (nrand48(seed) % 8 ? 0 : nrand48(seed) % 6)) %
				   LARGE_FUNCTIONS;
		}
		if (profile->stacks.count > known)
			samples_push(&profile->samples,
				     (struct profile_sample){ profile->samples.count * profile->duration_ns /
								      stacks,
							      NS_PER_MS, stack, nrand48(seed) % 2 });
	}
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct profile_sample *)a)->time_ns,
		       ((const struct profile_sample *)b)->time_ns);
}

static void sort_samples(void)
{
	AUTO_VEC(struct profile_sample) samples = { 0 };
	samples_for_each(sample, &profile->samples)
		vec_push(&samples, *sample);
	vec_sort(&samples, compare_times);
	samples_deinit(&profile->samples);
	vec_for_each(sample, &samples)
		samples_push(&profile->samples, *sample);
}

static void add_marker(const char *kind, uint64_t time_ns, uint64_t duration_ns, uint32_t stack,
		       const char *reason)
{
	uint32_t labels = profile_add_labels(profile, &(struct label){ LABEL_REASON, reason }, 1);
	vec_push(&profile->markers, (struct profile_marker){ profile_string(profile, kind), time_ns,
							     duration_ns, 0, labels, PROFILE_NONE, stack });
}

/* A sample of a new event, whose leaf is @p object. */
static void add_event(struct stream stream, uint32_t caller, const char *object, struct label label,
		      uint64_t weight)
{
	uint32_t stack = call(caller, object, CODE_UNKNOWN);
	samples_push(&profile->samples, (struct profile_sample){ NS_PER_S, weight, stack, WORKER_THREAD,
								 profile_add_labels(profile, &label, 1),
								 profile->streams.count });
	vec_push(&profile->streams, stream);
}

/*
 * The small profile, with 2 GB allocated at line 7 and a wait of 900 ms at line 2. In the first second are
 * @p deopts deoptimizations at line 3, and in the second a pause of 100 ms. @p text is their reason.
 */
static void fill_causes(uint64_t deopts, const char *text)
{
	fill_small((char *[]){ NULL });
	uint32_t run = add_function("run", "app.js", 1, CODE_INTERPRETED);
	uint32_t step = add_function("step", "app.js", 6, CODE_INTERPRETED);
	uint32_t root = call(PROFILE_NONE, "main", CODE_NATIVE);
	add_event((struct stream){ STREAM_ALLOCATION, "alloc", "perf" }, call_at(root, step, 7),
		  "[class Box]", (struct label){ LABEL_CLASS, "Box" }, 2000000000);
	add_event((struct stream){ STREAM_LOCK, "lock", "stop" }, call_at(root, run, 2), "[lock Ledger]",
		  (struct label){ LABEL_LOCK, text }, 900 * NS_PER_MS);
	for (uint64_t i = 0; i < deopts; i++)
		add_marker(MARKER_DEOPT, i * NS_PER_S / deopts, 0, call_at(root, run, 3), text);
	add_marker(MARKER_GC, 1500 * NS_PER_MS, 100 * NS_PER_MS, PROFILE_NONE, text);
}

static void begin_profile(void)
{
	profile = profile_create();
	profile->duration_ns = 2 * NS_PER_S;
	vec_push(&profile->runs,
		 (struct profile_run){ "app", "host", "6.1", "0", EM_X86_64, 1700000000 * NS_PER_S, 0,
				       profile->duration_ns, true });
	vec_push(&profile->streams, (struct stream){ STREAM_WALL, "wall", "stop", 1000 });
	vec_push(&profile->processes, (struct profile_process){ 100, 0, "app", "" });
	vec_push(&profile->processes, (struct profile_process){ 200, 0, "other", "" });
	vec_push(&profile->threads, (struct profile_thread){ 100, 0, "app" });
	vec_push(&profile->threads, (struct profile_thread){ 101, 0, "worker" });
	vec_push(&profile->threads, (struct profile_thread){ 200, 1, "other" });
}

/* Between the two, fib grows by much and orphan by one sample. */
static struct error *export_diff(const struct exporter *exporter, bool absolute)
{
	char *no_names[] = { NULL };
	fill_small(no_names);
	SCOPED(profile) before = profile;
	begin_profile();
	fill_small(no_names);
	add_samples(call(call(PROFILE_NONE, "main", CODE_NATIVE), "fib", CODE_BASELINE), WORKER_THREAD, 1,
		    330, false);
	add_samples(call(call(PROFILE_NONE, "[broken]", CODE_UNKNOWN), "orphan", CODE_NATIVE),
		    OTHER_PROCESS_THREAD, 1, 1, false);

	SCOPED(diff) diff = NULL;
	TRY(diff_create(before, profile, &(struct diff_options){ .absolute = absolute }, &diff));
	exporter->write_diff(diff, (const char *[]){ "before", "after" }, stdout);
	return NULL;
}

static struct error *export_scene(const struct exporter *exporter, const char *scene, char **arguments)
{
	if (strcmp(scene, "small") == 0)
		fill_small(arguments);
	else if (!arguments[0])
		return error_new(ERROR_USAGE, "an argument is missing");
	else if (strcmp(scene, "diff") == 0)
		return export_diff(exporter, strcmp(arguments[0], "absolute") == 0);
	else if (strcmp(scene, "causes") == 0)
		fill_causes(strtoul(arguments[0], NULL, 10), arguments[1] ?: "why");
	else
		fill_large(strtoul(arguments[0], NULL, 10));
	sort_samples();
	samples_mark_idle(profile);
	return exporter->write(profile, &(struct export_options){ 0 }, stdout);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	begin_profile();
	SCOPED(error) err = export_scene(exporter_by_name(argv[1]), argv[2], argv + 3);
	profile_destroy(profile);
	return err != NULL;
}
