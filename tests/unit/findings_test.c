/* The judgement of findings, on profiles whose every figure is known. Each lasts ten seconds. */
#include "profile/findings.h"

#include <elf.h>
#include <stdio.h>

#include "arch/disasm.h"
#include "base/clock.h"
#include "base/marker_kinds.h"
#include "profile/filter.h"
#include "unit.h"

enum { CPU, ALLOC, LOCK, OFF_CPU };

static struct profile *profile;
static struct findings *findings;

static int begin(UNUSED void **state)
{
	profile = profile_create();
	profile->duration_ns = 10 * NS_PER_S;
	vec_push(&profile->runs, (struct profile_run){ .end_ns = profile->duration_ns });
	vec_push(&profile->processes, (struct profile_process){ 1, 0, "java", "" });
	vec_push(&profile->threads, (struct profile_thread){ 1, 0, "main" });
	vec_push(&profile->streams, (struct stream){ STREAM_CPU, "cpu-clock", "perf", 1000 });
	vec_push(&profile->streams, (struct stream){ STREAM_ALLOCATION, "alloc", "perf" });
	vec_push(&profile->streams, (struct stream){ STREAM_LOCK, "lock", "stop" });
	vec_push(&profile->streams, (struct stream){ STREAM_OFF_CPU, "off-cpu", "perf" });
	return 0;
}

static int end(UNUSED void **state)
{
	if (findings)
		findings_destroy(TAKE(findings));
	profile_destroy(profile);
	return 0;
}

static uint32_t call(uint32_t caller, const char *name, uint32_t line, enum code_kind kind)
{
	SCOPED(function) function = function_create(name, line ? "App.java" : NULL, line ? 1 : 0, NULL);
	struct profile_location location = { .frame_count = 1,
					     .tier = profile_add_tier(profile, tier_make(kind, "")),
					     .code = PROFILE_NONE };
	struct profile_frame frame = { profile_add_function(profile, function, kind), line };
	return profile_add_stack(profile, caller, profile_add_location(profile, &location, &frame));
}

static uint32_t main_at(uint32_t line)
{
	return call(PROFILE_NONE, "App.main", line, CODE_OPTIMIZED);
}

static uint32_t native(const char *name)
{
	return call(PROFILE_NONE, name, 0, CODE_NATIVE);
}

static void run_for(uint32_t stack, unsigned ms)
{
	while (ms--)
		samples_push(&profile->samples, (struct profile_sample){ 5 * NS_PER_S, NS_PER_MS, stack });
}

static void add_sample(uint16_t stream, uint32_t stack, uint64_t weight, struct label label)
{
	samples_push(&profile->samples,
		     (struct profile_sample){ 0, weight, stack, 0, profile_add_labels(profile, &label, 1),
					      stream });
}

/* @p count of them, @p every_ms apart. */
static void mark(const char *kind, uint32_t stack, const char *reason, unsigned count, unsigned every_ms,
		 unsigned length_ms)
{
	uint32_t labels = profile_add_labels(profile, &(struct label){ LABEL_REASON, reason }, 1);
	for (uint64_t i = 0; i < count; i++)
		vec_push(&profile->markers,
			 (struct profile_marker){ profile_string(profile, kind), i * every_ms * NS_PER_MS,
						  length_ms * NS_PER_MS, 0, labels, PROFILE_NONE, stack });
}

/* Each finding as "kind function:line percent". */
static void expect(const char *expected)
{
	if (findings)
		findings_destroy(findings);
	findings = findings_create(profile);
	char text[400] = "";
	vec_for_each(finding, &findings->list) {
		uint32_t function = finding->frame.function;
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s %s:%u %.0f",
			 *text ? ", " : "", finding->kind,
			 function == PROFILE_NONE ? "" : profile->functions.items[function].name,
			 finding->frame.line, 100 * finding->share);
	}
	assert_string_equal(text, expected);
}

static bool has_note(const char *part)
{
	vec_for_each(note, &findings->notes) {
		if (strstr(*note, part))
			return true;
	}
	return false;
}

TEST(deoptimization_must_recur_and_cost)
{
	uint32_t check = call(main_at(2), "App.pick", 9, CODE_OPTIMIZED);
	run_for(main_at(2), 9000);
	mark(MARKER_DEOPT, check, "unstable_if", 20, 300, 0);
	expect("");
	run_for(call(main_at(2), "App.pick", 8, CODE_BASELINE), 1000);
	expect("deopt App.pick:9 5");
	assert_string_equal(findings->list.items[0].reason, "unstable_if");

	// A warm-up, and many threads that fail at once.
	profile->markers.count = 0;
	mark(MARKER_DEOPT, check, "unstable_if", 4, 300, 0);
	mark(MARKER_DEOPT, check, "class_check", 64, 0, 0);
	expect("");
}

TEST(a_line_may_fail_once_wherever_it_was_inlined)
{
	run_for(call(main_at(2), "App.hash", 8, CODE_INTERPRETED), 400);
	run_for(main_at(2), 2000);
	for (unsigned i = 0; i < 20; i++) {
		AUTO_FREE char *name = xasprintf("App.user%u", i);
		mark(MARKER_DEOPT,
		     call(call(PROFILE_NONE, name, 3, CODE_OPTIMIZED), "App.hash", 9, CODE_OPTIMIZED),
		     "class_check", 1, 0, 0);
		vec_last(&profile->markers)->time_ns = 100 * NS_PER_MS * i;
	}
	expect("");
}

/* A compiled App.callee that runs at the offset 2, called from line 3. */
static uint32_t compiled_callee(const uint8_t *bytes, uint32_t size)
{
	SCOPED(function) function = function_create("App.callee", "App.java", 20, NULL);
	struct code *code = code_create(function, tier_make(CODE_OPTIMIZED, "C2"), 0x1000, size);
	code->bytes = xmemdup(bytes, size);
	struct profile_frame frame = { profile_add_function(profile, function, CODE_OPTIMIZED), 21 };
	struct profile_location location = { .frame_count = 1,
					     .tier = profile_add_tier(profile, code->tier),
					     .offset = 2 };
	vec_push(&profile->codes, (struct profile_code){ code, .function = frame.function,
							 .tier = location.tier, .machine = EM_X86_64 });
	return profile_add_stack(profile, main_at(3), profile_add_location(profile, &location, &frame));
}

static void skip_without_disassembler(void)
{
	SCOPED(disassembler) disassembler = NULL;
	SCOPED(error) err = disassembler_create(EM_X86_64, SYNTAX_INTEL, &disassembler);
	if (err) {
		print_message("%s\n", err->message);
		skip();
	}
}

TEST(a_refusal_matters_if_calls_are_short)
{
	skip_without_disassembler();
	uint32_t callee = compiled_callee((uint8_t[]){ 0x90, 0x90, 0x90, 0xc3 }, 4); // nop, nop, nop, ret
	run_for(callee, 530);
	run_for(main_at(4), 470);
	mark(MARKER_NOT_INLINED, callee, "recursive inlining is too deep", 1, 0, 0);
	expect("");
	mark(MARKER_NOT_INLINED, callee, "hot method too big", 1, 0, 0);
	expect("not-inlined App.callee:20 50");
	assert_int_equal(findings->list.items[0].places.items[1].frame.line, 3);
}

TEST(a_refusal_does_not_matter_if_the_callee_loops)
{
	skip_without_disassembler();
	uint32_t callee =
		compiled_callee((uint8_t[]){ 0x90, 0x90, 0x90, 0x75, 0xfc, 0xc3 }, 6); // With a jne to 1.
	run_for(callee, 1000);
	mark(MARKER_NOT_INLINED, callee, "hot method too big", 1, 0, 0);
	expect("");
}

TEST(a_lookup_in_the_library_is_shown_at_the_users_line)
{
	run_for(call(call(main_at(7), "java.util.HashMap.hash", 338, CODE_OPTIMIZED), "[stub vtable chunks]",
		     0, CODE_STUB),
		200);
	run_for(call(call(main_at(8), "App.warming", 5, CODE_BASELINE), "[stub vtable chunks]", 0, CODE_STUB),
		200);
	run_for(main_at(2), 600);
	expect("megamorphic App.main:7 20");
}

TEST(small_lookups_add_up)
{
	for (uint32_t line = 1; line <= 10; line++)
		run_for(call(main_at(line), "[stub LoadIC_Megamorphic]", 0, CODE_STUB), line == 4 ? 20 : 10);
	run_for(call(main_at(11), "[stub LoadIC]", 0, CODE_STUB), 300);
	run_for(main_at(2), 590);
	expect("megamorphic App.main:4 11");
	mark(MARKER_MEGAMORPHIC, main_at(11), "load", 1, 0, 0);
	expect("megamorphic App.main:11 30, megamorphic App.main:4 11");
}

TEST(slow_tiers_have_one_explanation)
{
	uint32_t huge = call(main_at(2), "App.huge", 30, CODE_INTERPRETED);
	run_for(main_at(2), 600);
	run_for(huge, 400);
	expect("");
	mark(MARKER_NOT_COMPILED, huge, "too large", 1, 0, 0);
	expect("not-compiled App.huge:1 36");

	profile->markers.count = 0;
	run_for(huge, 1000);
	expect("not-compiled App.huge:1 63");
	mark(MARKER_CODE_CACHE, PROFILE_NONE, "full", 1, 0, 0);
	expect("code-cache App.huge:1 63");

	// The marker is from before the samples that remain.
	filter_apply(&(struct filter){ .from_ns = NS_PER_S, .all_events = true, .lasting_markers = true },
		     profile);
	expect("code-cache App.huge:1 63");
}

TEST(a_full_code_cache_may_do_no_harm)
{
	run_for(main_at(2), 1000);
	mark(MARKER_CODE_CACHE, PROFILE_NONE, "full", 1, 0, 0);
	expect("");
	assert_true(has_note("code cache"));
}

TEST(allocation_includes_its_collections)
{
	run_for(main_at(2), 10000);
	uint32_t copy = call(main_at(5), "java.util.Arrays.copyOf", 3537, CODE_OPTIMIZED);
	add_sample(ALLOC, copy, 1200000000, (struct label){ LABEL_CLASS, "byte[]" });
	add_sample(ALLOC, main_at(6), 800000000, (struct label){ LABEL_CLASS, "App" });
	mark(MARKER_GC, PROFILE_NONE, "Allocation Failure", 10, 1000, 20);
	expect("");
	mark(MARKER_GC, PROFILE_NONE, "Allocation Failure", 10, 1000, 280);
	expect("alloc App.main:5 32, gc App.main:5 30");
	assert_string_equal(findings->list.items[0].reason, "byte[]");
	assert_string_equal(findings->list.items[0].places.items[0].text,
			    "60% of the bytes, byte[], in java.util.Arrays.copyOf");

	profile->markers.count = 0;
	mark(MARKER_GC, PROFILE_NONE, "System.gc()", 10, 1000, 300);
	expect("gc :0 30");
	assert_non_null(strstr(findings->list.items[0].advice, "DisableExplicitGC"));
}

TEST(page_faults_neither_make_nor_hide_a_finding_of_allocation)
{
	run_for(main_at(2), 1000);
	run_for(call(main_at(7), "handle_mm_fault", 0, CODE_KERNEL), 400);
	run_for(call(call(main_at(5), "handle_mm_fault", 0, CODE_KERNEL), "clear_page", 0, CODE_KERNEL),
		3000);
	add_sample(ALLOC, main_at(5), 1000000000, (struct label){ LABEL_CLASS, "byte[]" });
	expect("");
	add_sample(ALLOC, main_at(5), 500000000, (struct label){ LABEL_CLASS, "byte[]" });
	expect("alloc App.main:5 72");
}

TEST(a_collector_shows_without_markers)
{
	run_for(main_at(2), 700);
	run_for(call(native("WorkerThread::run"), "memmove", 0, CODE_NATIVE), 300);
	expect("gc :0 30");
}

TEST(pauses_that_only_a_busy_machine_makes_long_do_not_count)
{
	run_for(main_at(2), 2000);
	run_for(native("VMThread::run"), 20);
	run_for(native("WorkerThread::run"), 40);
	mark(MARKER_GC, PROFILE_NONE, "Allocation Failure", 10, 1000, 200);
	mark(MARKER_SAFEPOINT, PROFILE_NONE, "ThreadDump", 10, 1000, 200);
	expect("");
	run_for(native("VMThread::run"), 2000);
	expect("gc :0 20, safepoint :0 20");
}

TEST(waits_outrank_what_little_runs)
{
	run_for(call(main_at(7), "[stub vtable chunks]", 0, CODE_STUB), 1000);
	uint32_t park = call(main_at(9), "java.util.concurrent.locks.LockSupport.park", 211, CODE_OPTIMIZED);
	add_sample(LOCK, park, 3 * NS_PER_S, (struct label){ LABEL_LOCK, "Ledger" });
	add_sample(LOCK, native("uv_cond_wait"), NS_PER_S, (struct label){ LABEL_LOCK, "pthread mutex" });
	expect("lock App.main:9 75, megamorphic App.main:7 25");
}

TEST(waits_that_a_crowd_of_threads_causes_are_no_contention)
{
	run_for(main_at(2), 6400);
	add_sample(LOCK, main_at(9), 2 * NS_PER_S, (struct label){ LABEL_LOCK, "Ledger" });
	expect("lock App.main:9 24");
	add_sample(OFF_CPU, main_at(2), 100 * NS_PER_S, (struct label){ LABEL_WAIT, "queueing" });
	expect("");

	// The same with no -e off-cpu.
	AUTO_SAMPLES all = profile->samples;
	profile->samples = (struct profile_samples){ 0 };
	for (uint32_t i = 0; i < all.count - 1; i++) {
		struct profile_sample sample = sample_at(&all, i);
		if (i && i < 64) {
			vec_push(&profile->threads, (struct profile_thread){ (pid_t)i + 1, 0, "worker" });
			sample.thread = i;
		}
		samples_push(&profile->samples, sample);
	}
	expect("");
	uint32_t pool =
		call(PROFILE_NONE, "java.util.concurrent.ThreadPoolExecutor.getTask", 9, CODE_OPTIMIZED);
	add_sample(LOCK, pool, 30 * NS_PER_S, (struct label){ LABEL_LOCK, "ReentrantLock" });
	expect("");
	add_sample(LOCK, pool, 300 * NS_PER_S, (struct label){ LABEL_LOCK, "ReentrantLock" });
	expect("lock java.util.concurrent.ThreadPoolExecutor.getTask:9 98");
}

TEST(an_idle_program_has_no_findings)
{
	run_for(call(main_at(7), "[stub vtable chunks]", 0, CODE_STUB), 8);
	add_sample(LOCK, main_at(9), 30 * NS_PER_MS, (struct label){ LABEL_LOCK, "Ledger" });
	expect("");
	assert_true(has_note("where it waits"));
}

TEST(a_busy_machine_and_a_warm_up_are_only_notes)
{
	run_for(main_at(2), 2000);
	run_for(native("CompileBroker::compiler_thread_loop"), 2000);
	add_sample(OFF_CPU, main_at(2), 8 * NS_PER_S, (struct label){ LABEL_WAIT, "queueing" });
	expect("");
	assert_true(has_note("warming up") && has_note("queued for a CPU for 8.00 s"));
	assert_int_equal(findings->missing_events.count, 1);
	assert_string_equal(findings->missing_events.items[0], "jit");
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(deoptimization_must_recur_and_cost),
		CASE(a_line_may_fail_once_wherever_it_was_inlined),
		CASE(a_refusal_matters_if_calls_are_short),
		CASE(a_refusal_does_not_matter_if_the_callee_loops),
		CASE(a_lookup_in_the_library_is_shown_at_the_users_line),
		CASE(small_lookups_add_up),
		CASE(slow_tiers_have_one_explanation),
		CASE(a_full_code_cache_may_do_no_harm),
		CASE(allocation_includes_its_collections),
		CASE(page_faults_neither_make_nor_hide_a_finding_of_allocation),
		CASE(a_collector_shows_without_markers),
		CASE(pauses_that_only_a_busy_machine_makes_long_do_not_count),
		CASE(waits_outrank_what_little_runs),
		CASE(waits_that_a_crowd_of_threads_causes_are_no_contention),
		CASE(an_idle_program_has_no_findings),
		CASE(a_busy_machine_and_a_warm_up_are_only_notes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
