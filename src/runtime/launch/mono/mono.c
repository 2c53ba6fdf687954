/*
 * Mono writes a perf map if asked to. It always goes to /tmp, so one that only we wanted is removed.
 * Mono never flushes it, so the last methods, which tend to be the hot ones, are read from its memory.
 */
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/rooted.h"
#include "base/text.h"
#include "format/perf_map.h"
#include "os/proc.h"
#include "runtime/launch/mono/pending.h"
#include "runtime/runtime.h"

#define SYMBOL "mono_jit_init"
#define VARIABLE "MONO_ENV_OPTIONS"
#define OPTION "--jitmap"

#define POLL_INTERVAL_NS (50 * NS_PER_MS)

enum { MAX_SPLIT_LINE = 4096 };

struct mono {
	struct runtime runtime;
	struct target *target;
	bool is_ours; // Nobody else asked for the map.
	char *path;
	int fd; // Of the map; -1 until Mono has it open.
	uint64_t stream;
	uint64_t claimed_size; // Of the map, as if it were flushed.
	uint64_t looked_ns;
};

static void prepare_launch(struct launch_setup *setup)
{
	const char *theirs = launch_getenv(setup, VARIABLE) ?: "";
	for (char *const *word = setup->argv; *word; word++) {
		if (strstr(*word, OPTION))
			return;
	}
	if (strstr(theirs, OPTION))
		return;
	AUTO_FREE char *options = xasprintf(OPTION "%s%s", *theirs ? " " : "", theirs);
	launch_setenv(setup, VARIABLE, options);
}

static struct error *attach(struct target *target, const struct mapping *mapping,
			    struct runtime **runtime_out)
{
	const struct process *process = target->process;
	if (!process->live || mapping->inherited || !mapping_export(mapping, SYMBOL))
		return NULL;
	AUTO_FREE char *command = proc_command_line(process->pid);
	struct mono *mono = NEW(struct mono);
	*mono = (struct mono){ .target = target,
			       .is_ours =
				       launch_gave(target, VARIABLE) && !(command && strstr(command, OPTION)),
			       .path = xasprintf("/tmp/perf-%d.map", process->own_pid),
			       .fd = -1 };
	*runtime_out = &mono->runtime;
	return NULL;
}

static bool find_map(struct mono *mono)
{
	const struct process *process = mono->target->process;
	if (mono->stream)
		return true;
	if (mono->fd < 0)
		mono->fd = process_open_file(process, mono->path);
	int number;
	AUTO_FREE char *pattern = xasprintf("*%s", mono->path);
	AUTO_FREE char *found = mono->fd >= 0 ? proc_find_open_file(process->pid, pattern, &number) : NULL;
	mono->stream = found ? pending_find_stream(process, number) : 0;
	return mono->stream;
}

static uint64_t flushed_size(const struct mono *mono)
{
	struct stat status;
	return fstat(mono->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static void claim_pending(struct mono *mono, uint64_t absent_ns)
{
	// A flush may have cut a line in two.
	uint64_t flushed = flushed_size(mono), tail_size = MIN(flushed, MAX_SPLIT_LINE);
	AUTO_BUFFER text = { 0 };
	if (fd_read_at(mono->fd, buffer_grow(&text, tail_size), tail_size, flushed - tail_size) != tail_size)
		return;
	size_t line_start = tail_size;
	while (line_start && text.items[line_start - 1] != '\n')
		line_start--;
	if ((flushed && !line_start) || !pending_read(mono->target->process->memory, mono->stream, &text) ||
	    flushed_size(mono) != flushed)
		return;

	struct cursor input = buffer_cursor(&text);
	uint64_t text_offset = flushed - tail_size;
	cursor_bytes(&input, MAX(text_offset + line_start, mono->claimed_size) - text_offset);
	struct perf_map_entry entry;
	while (perf_map_next(&input, false, &entry) == PERF_MAP_OK) {
		AUTO_FREE char *name = xstrndup(entry.name, entry.name_length);
		SCOPED(code) code = name_parser_make_code(name, NULL, entry.start, (uint32_t)entry.size);
		target_claim_seen(mono->target, code, absent_ns, clock_now_ns());
		mono->claimed_size = text_offset + text.count - input.left;
	}
}

static void poll_map(struct runtime *runtime, bool last)
{
	struct mono *mono = container_of(runtime, struct mono, runtime);
	uint64_t now_ns = clock_now_ns();
	if (!last && now_ns - mono->looked_ns < POLL_INTERVAL_NS)
		return;
	if (find_map(mono))
		claim_pending(mono, mono->looked_ns);
	mono->looked_ns = now_ns;
}

static void detach(struct runtime *runtime)
{
	AUTO_FREE struct mono *mono = container_of(runtime, struct mono, runtime);
	if (mono->is_ours)
		rooted_unlink(mono->target->process->root_fd, "/tmp", path_base(mono->path));
	fd_close(&mono->fd);
	free(mono->path);
}

/* Space.Class:method (int,string), perhaps after "(wrapper managed-to-native) ". */
static struct parsed_name unpack_name(char *text, const char *file)
{
	char *kind_end = text_after(text, "(wrapper ") ? strstr(text, ") ") : NULL;
	char *name = kind_end ? kind_end + 2 : text;
	char *colon = strchr(name, ':'), *parameters = strstr(name, " (");
	if (!colon || !parameters || colon > parameters || colon != strrchr(name, ':') ||
	    !text_ends_with(name, ")") || strcspn(name, " ") < strcspn(name, ":<") || colon[1] == ' ' ||
	    (colon[1] >= '0' && colon[1] <= '9'))
		return (struct parsed_name){ 0 };
	*colon = '.';
	*parameters = '\0';

	// A DynamicMethod counts as a wrapper, though it is the user's own code.
	if (kind_end && !text_after(text, "(wrapper dynamic-method)"))
		return name_parser_stub(name);
	return (struct parsed_name){ function_create_with_signature(name, parameters + 1, file, 0, NULL),
				     { CODE_GENERATED } };
}

const struct runtime_ops mono_ops = {
	.name = "Mono",
	.hint = { SYMBOL, "start it with `" OPTION "`" },
	.parse_name = unpack_name,
	.prepare_launch = prepare_launch,
	.attach = attach,
	.poll = poll_map,
	.detach = detach,
};
