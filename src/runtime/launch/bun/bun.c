/* Bun's JavaScriptCore writes a jitdump if a variable asks it to. */
#include <fnmatch.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/rooted.h"
#include "base/text.h"
#include "runtime/launch/bun/frames.h"
#include "runtime/launch/bun/names.h"
#include "runtime/launch/launch_programs.h"
#include "runtime/vm/v8/embedder.h"

#define OPTION_PREFIX "BUN_JSC_"
#define FOLDER_VARIABLE OPTION_PREFIX "jitDumpDirectory"
#define MEMORY_FOLDER "/dev/shm"

enum { MIN_UNNAMED = 8 };

struct bun {
	struct runtime runtime;
	struct bun_frames frames;
	uint64_t generated_frames;
	bool was_asked, was_asked_by_us;
	char *dump_path; // Of one that only we wanted.
};

/* It imitates some of V8 for addons. So does what `bun build --compile` makes. */
static bool is_bun(struct image *image)
{
	struct symbol symbol;
	int major, minor;
	return image_find_symbol(image, V8_CURRENT_ISOLATE, false, &symbol) &&
	       !v8_image_version(image, &major, &minor) && program_has_text(image, OPTION_PREFIX);
}

/* Bun exits at an option that it does not have, and this one has been renamed. NULL if it has neither. */
static const char *variable_of(struct image *image)
{
	static const char *const variables[] = { OPTION_PREFIX "useJITDump",
						 OPTION_PREFIX "logJITCodeForPerf" };
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		if (program_has_text(image, variables[i] + strlen(OPTION_PREFIX)))
			return variables[i];
	}
	return NULL;
}

/* Bun aborts unless it can make the file and map it as code. */
static bool can_hold_dump(const char *folder)
{
	struct statvfs status;
	return !folder || !*folder ||
	       (access(folder, W_OK | X_OK) == 0 && statvfs(folder, &status) == 0 &&
		!(status.f_flag & ST_NOEXEC));
}

/* So no private folder will do: a Bun may start after that is gone, or as another user. */
static void prepare_launch(struct launch_setup *setup)
{
	CLEANUP(launch_programs_deinit)
	struct launch_programs buns = launch_programs_find(setup, "bun", is_bun);
	const char *variable = buns.count ? variable_of(buns.items[0]) : NULL;
	vec_for_each(image, &buns)
		variable = variable_of(*image) == variable ? variable : NULL;

	if (!variable || launch_getenv(setup, variable))
		return;

	// Bun syncs the file after each record, which costs nothing only in memory.
	if (can_hold_dump(MEMORY_FOLDER))
		launch_setenv_default(setup, FOLDER_VARIABLE, MEMORY_FOLDER);
	const char *chosen = launch_getenv(setup, FOLDER_VARIABLE);
	if (chosen && *chosen ? can_hold_dump(chosen)
			      : can_hold_dump("/tmp") && can_hold_dump(launch_getenv(setup, "TMPDIR")))
		launch_setenv(setup, variable, "1");
}

static enum step_result step(struct stepper *stepper, struct walk *walk)
{
	struct bun *bun = container_of(stepper, struct bun, runtime.stepper);
	bun->generated_frames += walk->mapping && walk->mapping->kind == MAPPING_GENERATED;
	return bun_frames_step(&bun->frames, walk);
}

static bool is_true(const char *value)
{
	return value && (!strcmp(value, "1") || !strcasecmp(value, "true") || !strcasecmp(value, "yes"));
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	if (mapping->kind != MAPPING_IMAGE || !is_bun(mapping->image))
		return NULL;
	const char *variable = variable_of(mapping->image);
	AUTO_FREE char *value = variable ? process_getenv(target->process, variable) : NULL;
	struct bun *bun = NEW(struct bun);
	*bun = (struct bun){
		.runtime = { .stepper.step = step, .max_delay_ns = RUNTIME_LONGEST_DELAY_NS },
		.frames = bun_frames_make(target, mapping),
		.was_asked_by_us = variable && launch_gave(target, variable),
	};
	bun->was_asked = bun->was_asked_by_us || is_true(value);
	*runtime_out = &bun->runtime;
	return NULL;
}

static void mapped(struct runtime *runtime, const struct mapping *mapping)
{
	struct bun *bun = container_of(runtime, struct bun, runtime);
	if (bun->was_asked_by_us && !bun->dump_path && !mapping->image && !mapping->inherited &&
	    fnmatch("jit-[0-9]*.dump", path_base(mapping->path), 0) == 0)
		bun->dump_path = xstrdup(mapping->path);
}

static void poll_bun(struct runtime *runtime, bool last)
{
	struct bun *bun = container_of(runtime, struct bun, runtime);
	struct target *target = bun->frames.target;
	bool matters = target->options->rehearsal ? process_has_generated_code(target->process)
						  : last && bun->generated_frames >= MIN_UNNAMED;
	if (!matters || bun->was_asked || code_map_claim_count(target->code_map))
		return;
	const char *variable = variable_of(bun->frames.image);
	AUTO_FREE char *remedy = variable ? xasprintf("start it with %s=1", variable) : NULL;
	target_note(target, NOTE_WARNING, "Bun did not name its generated code; %s",
		    remedy ?: "this version cannot, so use another");
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct bun *bun = container_of(runtime, struct bun, runtime);
	if (bun->dump_path) {
		const char *name = path_base(bun->dump_path);
		AUTO_FREE char *folder = xstrndup(bun->dump_path, (size_t)(name - bun->dump_path));
		rooted_unlink(bun->frames.target->process->root_fd, folder, name);
	}
	free(bun->dump_path);
	bun_frames_deinit(&bun->frames);
}

const struct runtime_ops bun_ops = {
	.name = "Bun",
	.release = { .is_in = is_bun, .version_prefix = "Bun v" },
	.parse_name = bun_parse_name,
	.prepare_launch = prepare_launch,
	.attach = attach,
	.mapped = mapped,
	.poll = poll_bun,
	.detach = detach,
};
