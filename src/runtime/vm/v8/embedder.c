#include "runtime/vm/v8/embedder.h"

#include <ctype.h>

#include "os/proc.h"
#include "runtime/vm/v8/layout.h"

/* Deno is stripped. Its V8 has this at the end of its version, as in "15.0.245.2-rusty". */
#define DENO_SUFFIX "-rusty"
enum { MAX_SUFFIXES = 8 };

static bool read_exported_int(struct image *image, const char *name, int *value_out)
{
	struct symbol symbol;
	return image_find_symbol(image, name, false, &symbol) &&
	       image_read(image, symbol.elf_vaddr, value_out, sizeof(*value_out));
}

static bool read_exported_version(struct image *image, int *major_out, int *minor_out)
{
	return read_exported_int(image, V8_INTERNAL "7Version6major_E", major_out) &&
	       read_exported_int(image, V8_INTERNAL "7Version6minor_E", minor_out);
}

static bool read_version_before(struct image *image, uint64_t end, int *major_out, int *minor_out)
{
	char text[24] = "", *dot;
	size_t start = sizeof(text) - 1;
	if (!image_read(image, end - start, text, start))
		return false;
	while (start && (isdigit((unsigned char)text[start - 1]) || text[start - 1] == '.'))
		start--;
	*major_out = (int)strtol(text + start, &dot, 10);
	*minor_out = *dot == '.' ? (int)strtol(dot + 1, &dot, 10) : 0;
	return *dot == '.';
}

static bool read_deno_version(struct image *image, int *major_out, int *minor_out)
{
	// It exports the interface for addons, which spares nearly all other files the search.
	struct symbol symbol;
	if (!image_find_symbol(image, "napi_create_function", false, &symbol) ||
	    image_find_symbol(image, V8_CURRENT_ISOLATE, false, &symbol))
		return false;
	uint64_t end = 0;
	for (int i = 0;
	     i < MAX_SUFFIXES && image_find_bytes(image, end + 1, DENO_SUFFIX, sizeof(DENO_SUFFIX), &end);
	     i++) {
		if (read_version_before(image, end, major_out, minor_out))
			return true;
	}
	return false;
}

bool v8_image_version(struct image *image, int *major_out, int *minor_out)
{
	return read_exported_version(image, major_out, minor_out) ||
	       read_deno_version(image, major_out, minor_out);
}

bool v8_image_is_deno(struct image *image)
{
	int major, minor;
	return read_deno_version(image, &major, &minor);
}

static bool has_flag(const char *flags, const char *flag)
{
	for (const char *at = flags; (at = strstr(at, flag)); at++) {
		if (at[strlen(flag)] != '-' || !strncmp(at + strlen(flag), "-only", strlen("-only")))
			return true;
	}
	return false;
}

bool v8_flags_announce(const char *flags)
{
	AUTO_FREE char *plain = xstrdup(flags ?: "");
	for (char *at = plain; (at = strchr(at, '_'));)
		*at = '-';
	return has_flag(plain, "--perf-prof") || has_flag(plain, "--perf-basic-prof");
}

/* V8 buffers its jitdump, so the latest code of a running program is only in the perf map. */
#define DENO_ADVISED_FLAGS "--perf-prof,--perf-basic-prof"

const char *v8_fallback_advice(struct image *image)
{
	if (!v8_image_is_deno(image))
		return "start node with --perf-prof or --perf-basic-prof";
	return "start Deno with " DENO_FLAGS_VARIABLE "=" DENO_ADVISED_FLAGS
	       ", or give those to `deno compile` with --v8-flags";
}

static bool is_told_to_announce(const struct target *target, const char *variable)
{
	const struct process *process = target->process;
	AUTO_FREE char *flags = process_getenv(process, variable);
	AUTO_BUFFER arguments = { 0 };
	if (process->live)
		proc_read_file(process->pid, "cmdline", &arguments);
	vec_for_each(byte, &arguments)
		*byte = *byte ?: ' ';
	return v8_flags_announce(flags) || v8_flags_announce(buffer_text(&arguments)) ||
	       (launch_gave(target, variable) &&
		v8_flags_announce(launch_getenv(target->options->launch, variable)));
}

void v8_note_unreadable(struct target *target, struct image *image, const char *why)
{
	if (is_told_to_announce(target, v8_image_is_deno(image) ? DENO_FLAGS_VARIABLE : "NODE_OPTIONS"))
		target_note(target, NOTE_INFO, "%s, so names come from its jitdump or perf map", why);
	else
		target_note(target, NOTE_WARNING, "%s; for JavaScript names, %s", why,
			    v8_fallback_advice(image));
}
