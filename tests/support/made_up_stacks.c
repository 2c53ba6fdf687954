/*
 * Turns the stacks that made_up.py describes on standard input into a recording on standard output.
 * Usage: made_up_stacks cpu|wall|lock|off-cpu COMMAND SECONDS_SINCE_THE_EPOCH
 */
#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "recording/writer.h"

enum { PROCESS = 1, FIRST_TID = 100 };
enum { NOP = 0x90, CODE_SIZE = 90, CODE_SPACING = 100 };

#define START_NS NS_PER_S
#define LENGTH_NS (10 * NS_PER_S)

static enum code_kind kind_called(const char *name)
{
	static const char *const names[CODE_KIND_COUNT] = { [CODE_NATIVE] = "native",
							    [CODE_KERNEL] = "kernel",
							    [CODE_OPTIMIZED] = "managed",
							    [CODE_STUB] = "stub" };
	for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++) {
		if (names[kind] && strcmp(name, names[kind]) == 0)
			return kind;
	}
	return CODE_UNKNOWN;
}

static uint32_t take_number(char **text, const char *separator)
{
	return (uint32_t)strtoul(strsep(text, separator), NULL, 10);
}

static uint32_t add_compiled_frame(struct writer *writer, struct function *function, uint32_t line,
				   uint32_t offset)
{
	SCOPED(code) code = code_create(function, tier_make(CODE_OPTIMIZED, ""),
					0x1000 + offset - offset % CODE_SPACING, CODE_SIZE);
	code->bytes = memset(xmalloc(CODE_SIZE), NOP, CODE_SIZE);
	for (uint32_t half = 0; half < 2; half++)
		code_add_span(code, half * CODE_SIZE / 2,
			      code_add_site(code, function, line + half, NO_SITE));
	return writer_add_frame(writer,
				&(struct stored_frame){ STORED_CODE, .subject = writer_add_code(writer, code),
							PROCESS, .position = offset % CODE_SPACING });
}

static uint32_t add_frame(struct writer *writer, char *text)
{
	enum code_kind kind = kind_called(strsep(&text, "|"));
	const char *name = strsep(&text, "|"), *path = strsep(&text, "|");
	uint32_t first_line = take_number(&text, "|"), line = take_number(&text, "|");
	uint32_t offset = take_number(&text, "|");
	SCOPED(function) function = function_create_with_signature(
		name, text, kind == CODE_NATIVE ? NULL : path, first_line, kind == CODE_NATIVE ? path : NULL);
	if (offset != UINT32_MAX)
		return add_compiled_frame(writer, function, line, offset);
	return writer_add_frame(writer,
				&(struct stored_frame){ STORED_SOURCE, .tier_kind = kind,
							.subject = writer_add_function(writer, function),
							.position = line });
}

static void add_line(struct writer *writer, struct intern_table *threads, char *text)
{
	const char *thread_name = strsep(&text, "\t");
	uint32_t thread = 1 + intern_string(threads, thread_name);
	writer_add_thread(writer, thread, PROCESS, (pid_t)(FIRST_TID + thread), thread_name);
	uint32_t count = take_number(&text, "\t"), periods = take_number(&text, "\t");
	uint64_t from_ns = take_number(&text, "\t") * NS_PER_MS, to_ns = take_number(&text, "\t") * NS_PER_MS;
	uint16_t flags = strcmp(strsep(&text, "\t"), "waiting") == 0 ? SAMPLE_WAITING : 0;
	AUTO_VEC(uint32_t) frames = { 0 };
	while (text)
		vec_push(&frames, add_frame(writer, strsep(&text, "\t")));
	uint32_t stack = writer_add_stack(writer, frames.items, frames.count);
	for (uint32_t i = 0; i < count; i++)
		writer_add_sample(writer, &(struct stored_sample){
						  START_NS + from_ns + i * (to_ns - from_ns) / count,
						  periods * NS_PER_MS, thread, stack, .flags = flags });
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	uint64_t wall_ns = strtoull(argv[3], NULL, 10) * NS_PER_S;
	SCOPED(writer) writer = writer_create(
		STDOUT_FILENO, "the output",
		&(struct run_info){ START_NS, wall_ns, EM_X86_64, argv[2], "host", "6.1", "0" });
	enum stream_kind kind = STREAM_CPU;
	while (kind < STREAM_COUNT && strcmp(argv[1], stream_kind_name(kind)) != 0)
		kind++;
	writer_add_stream(writer, 0, &(struct stream){ kind, argv[1], "perf", 1000 });
	writer_add_process(writer, PROCESS, FIRST_TID, "app", "");

	CLEANUP(intern_table_deinit) struct intern_table threads = { 0 };
	AUTO_FREE char *line = NULL;
	for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		add_line(writer, &threads, line);
	}
	writer_add_end(writer, START_NS + LENGTH_NS);
	SCOPED(error) err = writer_flush(writer);
	return err != NULL;
}
