/*
 * Makes a long recording of a short one, for reading.py.
 * Usage: lengthen SAMPLES < SHORT > LONG
 *
 * It plays the samples, and then their second half over and over. What was new in that half is new in each
 * round: its code is another copy, and its branches of the call tree hang from other callers. So code and
 * stacks go on growing as fast as they did then. Claims, witnesses, labels and markers are left out.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "recording/recording.h"
#include "recording/writer.h"

enum { SAMPLES_PER_FLUSH = 700 };

struct player {
	const struct recording *from;
	struct writer *writer;
	uint32_t last_old_stack, last_old_code; // Those of the first half.
	VEC(uint32_t) callers; // Of each stack, in this round.
	VEC(uint32_t) branches; // The new stacks that have an old caller.
	VEC(uint32_t) frames, codes; // Their numbers in the output, or 0.
	VEC(uint32_t) path;
	unsigned short seed[3];
};

static uint32_t code_number(struct player *player, uint32_t stored)
{
	const struct code *code = player->from->codes.items[stored].code;
	if (code && !player->codes.items[stored]) {
		struct code copy = *code;
		shared_init(&copy.shared); // The writer knows code by its serial.
		player->codes.items[stored] = writer_add_code(player->writer, &copy);
	}
	return player->codes.items[stored];
}

static uint32_t frame_number(struct player *player, uint32_t stored)
{
	if (player->frames.items[stored])
		return player->frames.items[stored];
	const struct recording *from = player->from;
	struct stored_frame frame = stored_frame_at(&from->frames, stored);
	frame.tier_name = writer_add_string(player->writer, from->strings.items[frame.tier_name] ?: "");
	frame.subject = frame.kind == STORED_SOURCE
				? writer_add_function(player->writer, from->functions.items[frame.subject])
				: code_number(player, frame.subject);
	return player->frames.items[stored] = writer_add_frame(player->writer, &frame);
}

static uint32_t stack_number(struct player *player, uint32_t stored)
{
	uint32_t *end = player->path.items + player->path.count, *root = end;
	for (; stored && root > player->path.items; stored = player->callers.items[stored])
		*--root = frame_number(player, stored_stack_at(&player->from->stacks, stored).frame);
	return writer_add_stack(player->writer, root, (size_t)(end - root));
}

static void find_what_is_new(struct player *player)
{
	const struct recording *from = player->from;
	for (size_t i = 0; i < from->samples.count / 2; i++)
		player->last_old_stack =
			MAX(player->last_old_stack, stored_sample_at(&from->samples, i).stack);
	for (uint32_t i = 0; i < from->stacks.count; i++) {
		struct stored_stack stack = stored_stack_at(&from->stacks, i);
		struct stored_frame frame = stored_frame_at(&from->frames, stack.frame);
		vec_push(&player->callers, stack.caller);
		if (i <= player->last_old_stack && frame.kind != STORED_SOURCE)
			player->last_old_code = MAX(player->last_old_code, frame.subject);
		if (i > player->last_old_stack && stack.caller <= player->last_old_stack)
			vec_push(&player->branches, i);
	}
}

static void begin_round(struct player *player)
{
	const struct recording *from = player->from;
	vec_for_each(branch, &player->branches) {
		uint32_t other =
			player->branches.items[(size_t)nrand48(player->seed) % player->branches.count];
		player->callers.items[*branch] = stored_stack_at(&from->stacks, other).caller;
	}
	for (size_t i = player->last_old_code + 1; i < from->codes.count; i++)
		player->codes.items[i] = 0;
	for (uint32_t i = 0; i < from->frames.count; i++) {
		struct stored_frame frame = stored_frame_at(&from->frames, i);
		if (frame.kind != STORED_SOURCE && frame.subject > player->last_old_code)
			player->frames.items[i] = 0;
	}
}

static void add_tasks(struct writer *writer, const struct recording *from)
{
	vec_for_each(stream, &from->streams)
		writer_add_stream(writer, stream->number, &stream->stream);
	vec_for_each(process, &from->processes)
		writer_add_process(writer, process->number, process->id, process->name, process->container);
	vec_for_each(thread, &from->threads)
		writer_add_thread(writer, thread->number, thread->process, thread->id, thread->name);
}

static void flush(struct writer *writer)
{
	SCOPED(error) err = writer_flush(writer);
	if (err) {
		fprintf(stderr, "%s\n", err->message);
		exit(1);
	}
}

static void play(void *wanted, struct recording *from)
{
	SCOPED(writer) writer = writer_create(STDOUT_FILENO, "the output", &from->run);
	struct player player = { from, writer };
	vec_extend_to(&player.frames, from->frames.count);
	vec_extend_to(&player.codes, from->codes.count);
	vec_extend_to(&player.path, RECORDING_MAX_DEPTH);
	find_what_is_new(&player);
	add_tasks(writer, from);

	size_t count = from->samples.count;
	uint64_t later_ns = 0, last_ns = 0;
	for (size_t written = 0, next = 0; count && written < *(size_t *)wanted; written++) {
		if (next == count) {
			next = count / 2;
			later_ns = last_ns + NS_PER_MS - stored_sample_at(&from->samples, next).time_ns;
			begin_round(&player);
		}
		struct stored_sample real = stored_sample_at(&from->samples, next++);
		last_ns = real.time_ns + later_ns;
		writer_add_sample(writer, &(struct stored_sample){ last_ns, real.weight, real.thread,
								   stack_number(&player, real.stack),
								   .stream = real.stream });
		if (written % SAMPLES_PER_FLUSH == 0)
			flush(writer);
	}
	writer_add_end(writer, last_ns);
	flush(writer);
	vec_free(&player.callers);
	vec_free(&player.branches);
	vec_free(&player.frames);
	vec_free(&player.codes);
	vec_free(&player.path);
}

int main(int argc, char **argv)
{
	size_t wanted = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
	SCOPED(error) err = wanted ? recording_read_all(STDIN_FILENO, "the input", false, play, &wanted)
				   : error_new(ERROR_USAGE, "usage: lengthen SAMPLES < SHORT > LONG");
	if (err)
		fprintf(stderr, "%s\n", err->message);
	return err != NULL;
}
