/* Deno's V8 is read by vm/v8. A launch has it keep lines, or announce its code if that V8 is unknown. */
#include <unistd.h>

#include "native/image_version.h"
#include "runtime/launch/launch_programs.h"
#include "runtime/vm/v8/embedder.h"
#include "runtime/vm/v8/layout.h"

/* Node has both by default. */
#define LINE_FLAGS "--detailed-line-info,--no-enable-lazy-source-positions"

/*
 * Deno aborts if it cannot make the file, so no private folder will do: it may start after that is gone, or
 * as another user. It keeps the deleted file open, and so that can still be read. The flags also open
 * a log, for which "+" is a nameless file.
 */
#define JITDUMP_FOLDER "/tmp"
#define JITDUMP_FLAGS \
	"--perf-prof,--perf-prof-path=" JITDUMP_FOLDER ",--perf-prof-delete-file," \
	"--interpreted-frames-native-stack,--no-logfile-per-isolate,--logfile=+"

/* How V8 spells those flags. */
static const char *const line_flags[] = { "detailed_line_info", "enable_lazy_source_positions", NULL };
static const char *const jitdump_flags[] = { "perf_prof_path", "perf_prof_delete_file", "logfile_per_isolate",
					     "interpreted_frames_native_stack", NULL };

static bool has_flags(struct image *image, const char *const *flags)
{
	while (*flags && program_has_text(image, *flags))
		flags++;
	return !*flags;
}

static bool has_known_layout(struct image *image)
{
	int major, minor;
	struct v8_layout layout;
	if (!v8_image_version(image, &major, &minor))
		return false;
	SCOPED(error) err = v8_layout_of_version(major, minor, &layout);
	return !err;
}

static bool user_announces(const struct launch_setup *setup)
{
	for (char *const *word = setup->argv; *word; word++) {
		if (v8_flags_announce(*word))
			return true;
	}
	return v8_flags_announce(launch_getenv(setup, DENO_FLAGS_VARIABLE));
}

/* Deno exits at a flag that its V8 does not have. Of two that disagree, the last counts. */
static void prepare_launch(struct launch_setup *setup)
{
	CLEANUP(launch_programs_deinit)
	struct launch_programs denos = launch_programs_find(setup, "deno", v8_image_is_deno);
	bool takes_lines = denos.count, takes_jitdump = !user_announces(setup), needs_jitdump = false;
	vec_for_each(image, &denos) {
		bool is_known = has_known_layout(*image);
		takes_lines &= has_flags(*image, line_flags);
		takes_jitdump &= is_known || has_flags(*image, jitdump_flags);
		needs_jitdump |= !is_known;
	}
	if (!takes_lines)
		return;

	AUTO_BUFFER flags = { 0 };
	buffer_puts(&flags, LINE_FLAGS);
	if (needs_jitdump && takes_jitdump && access(JITDUMP_FOLDER, W_OK | X_OK) == 0)
		buffer_puts(&flags, "," JITDUMP_FLAGS);
	const char *own = launch_getenv(setup, DENO_FLAGS_VARIABLE);
	if (own && *own)
		buffer_printf(&flags, ",%s", own);
	launch_setenv(setup, DENO_FLAGS_VARIABLE, buffer_text(&flags));
}

/* Rust's strings have no end, so the digits of the next may follow. The version is there more than once. */
static void read_release(struct image *image, struct runtime_release *release)
{
	for (char *version = release->version; version && *version; version[strlen(version) - 1] = '\0') {
		AUTO_FREE char *with_commit = xasprintf("Deno/%s+", version);
		AUTO_FREE char *twice = xasprintf("%sDeno/%s", version, version);
		if (program_has_text(image, with_commit) || program_has_text(image, twice))
			return;
	}
	free(TAKE(release->version));
}

const struct runtime_ops deno_ops = {
	.name = "Deno",
	.release = { .is_in = v8_image_is_deno, .version_prefix = "Deno/", .read = read_release },
	.prepare_launch = prepare_launch,
};
