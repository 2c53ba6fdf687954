#include "profile/activity.h"

#include "base/text.h"
#include "profile/path.h"
#include "profile/stack_traits.h"

static const double NAMELESS_SHARE = 0.02;

/* For a runtime that has no symbols, and for broken stacks. The kernel cuts a name at 15 bytes. */
static enum activity activity_of_thread(const char *name)
{
	static const struct {
		const char *prefix;
		enum activity activity;
	} rules[] = {
		{ "GC Thread#", ACTIVITY_COLLECTOR },
		{ "GC task thread", ACTIVITY_COLLECTOR },
		{ "ParGC Thread#", ACTIVITY_COLLECTOR },
		{ "Gang worker#", ACTIVITY_COLLECTOR },
		{ "G1 ", ACTIVITY_COLLECTOR },
		{ "ZWorker", ACTIVITY_COLLECTOR },
		{ "ZDriver", ACTIVITY_COLLECTOR },
		{ "ZDirector", ACTIVITY_COLLECTOR },
		{ "XWorker", ACTIVITY_COLLECTOR },
		{ "Shenandoah", ACTIVITY_COLLECTOR },
		{ ".NET BGC", ACTIVITY_COLLECTOR },
		{ ".NET Server GC", ACTIVITY_COLLECTOR },
		{ "SGen worker", ACTIVITY_COLLECTOR },
		{ "C1 CompilerThre", ACTIVITY_COMPILER },
		{ "C2 CompilerThre", ACTIVITY_COMPILER },
		{ "JVMCI", ACTIVITY_COMPILER },
		{ ".NET Tiered", ACTIVITY_COMPILER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (text_after(name, rules[i].prefix))
			return rules[i].activity;
	}
	return ACTIVITY_RUNTIME;
}

static bool ends_in_kernel(const struct profile *profile, uint32_t stack)
{
	return profile->functions.items[stack_frame_at(profile, stack, 0).function].kind == NAME_KERNEL;
}

static bool hides_collector(const struct profile *profile, const struct stack_traits *traits)
{
	size_t managed = 0, native = 0, nameless = 0;
	samples_for_each(sample, &profile->samples) {
		if (sample->activity == ACTIVITY_COLLECTOR)
			return false;
		const struct profile_function *leaf =
			&profile->functions.items[stack_frame_at(profile, sample->stack, 0).function];
		managed += traits[sample->stack].in_language;
		nameless += traits[sample->stack].in_language && leaf->kind == NAME_NO_SYMBOL;
	}
	vec_for_each(function, &profile->functions)
		native += *function->module != '\0';
	return managed && (!native || (double)nameless >= NAMELESS_SHARE * (double)managed);
}

void activities_assign(struct profile *profile)
{
	AUTO_FREE struct stack_traits *traits = stack_traits_of(profile);
	AUTO_FREE bool *has_runtime = xcalloc(profile->processes.count, sizeof(*has_runtime));
	samples_for_each(sample, &profile->samples)
		has_runtime[profile->threads.items[sample->thread].process] |=
			traits[sample->stack].in_language || traits[sample->stack].runtime;
	AUTO_FREE uint8_t *of_thread = xcalloc(profile->threads.count, sizeof(*of_thread));
	for (size_t i = 0; i < profile->threads.count; i++) {
		const struct profile_thread *thread = &profile->threads.items[i];
		of_thread[i] = has_runtime[thread->process] ? activity_of_thread(thread->name)
							    : ACTIVITY_APPLICATION;
	}

	AUTO_PACKED activities = { 0 };
	samples_for_each(sample, &profile->samples) {
		enum runtime_work work = traits[sample->stack].work;
		enum activity activity = work == WORK_GC		     ? ACTIVITY_COLLECTOR
					 : work == WORK_COMPILE		     ? ACTIVITY_COMPILER
					 : traits[sample->stack].in_language ? ACTIVITY_APPLICATION
									     : of_thread[sample->thread];
		bool is_special = activity == ACTIVITY_COLLECTOR || activity == ACTIVITY_COMPILER;
		packed_push(&activities, !is_special && ends_in_kernel(profile, sample->stack)
						 ? ACTIVITY_KERNEL
						 : activity);
	}
	packed_swap_column(&profile->samples.rows, COLUMN_ACTIVITY, &activities);
	profile->hides_collector = hides_collector(profile, traits);
}

const char *activity_name(enum activity activity)
{
	static const char *const names[ACTIVITY_COUNT] = { "application", "collector", "compiler", "runtime",
							   "kernel" };
	return names[activity];
}

const char *activity_title(enum activity activity)
{
	return activity == ACTIVITY_RUNTIME ? "other runtime" : activity_name(activity);
}

const char *activity_stand_in(enum activity activity)
{
	return activity == ACTIVITY_APPLICATION ? "other" : activity_name(activity);
}
