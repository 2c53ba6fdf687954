/*
 * The runtime readers, over a damaged image of a real process: the one of JITSIGHT_FUZZ_PID.
 *
 * That process is sampled a few times and then left stopped. A first, clean run over the samples lists the
 * words that the readers depend on, in memory, stack copies and registers. An input is a list of changes to
 * those words.
 */
#include <err.h>
#include <poll.h>
#include <signal.h>

#include "../replay/stop_hook.h"
#include "base/clock.h"
#include "base/thread.h"
#include "capture/capturer.h"
#include "convert/process_state.h"
#include "fuzz.h"
#include "source/ptrace/stop_sampler.h"

enum { SAMPLES = 12, WORD = 8, PAGE = 4096, STACK_WORDS_LISTED = 256, READ_WORDS_LISTED = 64 };

struct change {
	uint16_t word; // Of those listed.
	uint8_t operation, shift;
	uint32_t operand;
};

struct old_word {
	uint64_t *word, value;
};

static struct {
	pid_t pid;
	VEC(struct event) samples;
	atomic_bool has_samples;
	struct memory *memory;
	struct map pages; // Its image. Filled as the readers ask; to NULL where nothing is mapped.
	bool listing;
	struct map listed;
	VEC(uint64_t *) words; // In pages, stack copies and registers.
	struct process_context context;
} subject;

static void list_word(const void *word)
{
	if (subject.listing && !map_insert(&subject.listed, (uintptr_t)word)->value++)
		vec_push(&subject.words, (uint64_t *)word);
}

static const uint8_t *page_at(uint64_t start)
{
	const struct map_entry *known = map_find(&subject.pages, start);
	if (known)
		return known->pointer;
	void *page = memory_copy(subject.memory, start, PAGE);
	return page ? map_insert(&subject.pages, start)->pointer = page : NULL;
}

static bool read_image(UNUSED struct memory_source *source, uint64_t remote_addr, void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t within = (remote_addr + done) % PAGE;
		const uint8_t *page = page_at(remote_addr + done - within);
		if (!page)
			return false;
		part = MIN(size - done, PAGE - within);
		memcpy((uint8_t *)bytes + done, page + within, part);
		for (size_t at = within - within % WORD;
		     !done && at < within + MIN(part, READ_WORDS_LISTED * WORD); at += WORD)
			list_word(page + at);
	}
	return true;
}

static struct memory_source image = { read_image };

/* The linker puts this in the place of memory_open. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
struct memory *__real_memory_open(pid_t pid);
struct memory *__wrap_memory_open(pid_t pid);
struct memory *__wrap_memory_open(UNUSED pid_t pid)
{
	return memory_from_source(&image);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void keep_sample(const struct event *event)
{
	if (subject.has_samples)
		return;
	struct event copy = *event;
	copy.sample.stack.bytes = xmemdup(event->sample.stack.bytes, event->sample.stack.size);
	copy.sample.witness = NULL;
	vec_push(&subject.samples, copy);

	// The thread is held, so it stops just where this sample shows it.
	if (subject.samples.count == SAMPLES)
		subject.has_samples = tgkill(event->pid, event->tid, SIGSTOP) == 0;
}

static struct capturer *create_capturer(UNUSED struct event_sink *sink)
{
	return stop_hook_create(keep_sample);
}

static uint32_t add_stream(UNUSED struct event_sink *sink, UNUSED const struct stream *stream)
{
	return 0;
}

static void begin_batch(UNUSED struct event_sink *sink)
{
}

static void handle(UNUSED struct event_sink *sink, UNUSED const struct event *event)
{
}

static void note(UNUSED struct event_sink *sink, UNUSED enum note_level level, UNUSED const char *text)
{
}

static struct error *take_samples(void)
{
	struct event_sink sink = { add_stream,	    begin_batch, handle,	 note,
				   create_capturer, NULL,	 wakeup_create() };
	struct sampling_options options = { 0 };
	struct sampler *sampler;
	TRY(stop_sampler_create(&options, &sink, STOP_ANY_THREAD, &sampler));
	struct error *error = sampler->ops->attach(sampler, subject.pid) ?: sampler->ops->start(sampler);
	while (!error && !subject.has_samples) {
		if (!sampler->ops->deliver(sampler))
			poll(NULL, 0, 1);
	}
	sampler_destroy(sampler);
	return error;
}

static void visit_code(UNUSED void *context, UNUSED struct code *code)
{
}

/* @return How many frames were named by something else than a file. */
static size_t unwind_samples(bool list_code)
{
	SCOPED(record_batch) records = subject.context.records = NEW(struct record_batch);
	struct process_state *state =
		process_state_create(&subject.context, subject.pid, NULL, false, clock_now_ns());
	state->target.process->attached = true;
	process_state_read_proc(state, clock_now_ns());
	struct capturer *capturer = capturer_create(&subject.context.capture_plans);
	uint64_t batch = 0;
	vec_for_each(sample, &subject.samples) {
		process_state_prepare(state, ++batch);
		struct event event = *sample;
		event.time_ns = clock_now_ns();
		UNUSED SCOPED(capture) capture = capture_if_needed(capturer, &event);
		process_state_add_sample(state, &event);
	}
	process_state_add_unmounted(state,
				    &(struct event){ EVENT_SAMPLE, clock_now_ns(), .sample.weight = 1 });
	capturer->destroy(capturer);
	vec_for_each(slot, &state->runtimes) {
		if (list_code && slot->runtime && slot->runtime->ops->list_code)
			error_destroy(slot->runtime->ops->list_code(slot->runtime, visit_code, NULL));
	}
	process_state_destroy(state, 0);

	size_t named = 0;
	vec_for_each(frame, &records->frames)
		named += frame->kind == FRAME_CODE ||
			 (frame->kind == FRAME_SOURCE && frame->function->name[0] != '[');
	vec_for_each(record, &records->list)
		named += record->kind == BATCH_CLAIM;
	return named;
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	static const struct runtime_options options = { .read_only = true };
	subject.context =
		(struct process_context){ &options, .live = true, .capture_plans.saved_memory = &image };
	subject.pid = (pid_t)strtol(getenv("JITSIGHT_FUZZ_PID") ?: "0", NULL, 10);
	subject.memory = __real_memory_open(subject.pid);
	struct error *error = take_samples();
	if (error)
		errx(1, "%s", error->message);

	subject.listing = true;
	vec_for_each(event, &subject.samples) {
		for (size_t reg = 0; reg < REG_COUNT; reg++)
			list_word(&event->sample.regs.value[reg]);
		for (size_t i = 0; i < MIN(event->sample.stack.size / WORD, STACK_WORDS_LISTED); i++)
			list_word(event->sample.stack.bytes + i * WORD);
	}
	size_t named = unwind_samples(false);
	subject.listing = false;
	if (!named)
		errx(1, "no reader names a frame of the undamaged process, so fuzzing would prove nothing");
	warnx("%zu frames named, from %zu words", named, subject.words.count);
	return 0;
}

static uint64_t changed(uint64_t word, const struct change *change)
{
	unsigned shift = change->shift % WORD * 8;
	switch (change->operation % 5) {
	case 0:
		return word ^ (uint64_t)change->operand << shift;
	case 1:
		return word + ((uint64_t)(int8_t)change->operand << shift);
	case 2:
		return word | (uint64_t)UINT32_MAX << shift;
	case 3:
		return (uint64_t)(int32_t)change->operand;
	default: // A pointer that is sound in itself makes cycles and confuses types.
		return *subject.words.items[change->operand % subject.words.count];
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_VEC(struct old_word) undo = { 0 };
	for (struct change change; size >= sizeof(change); data += sizeof(change), size -= sizeof(change)) {
		memcpy(&change, data, sizeof(change));
		uint64_t *word = subject.words.items[((size_t)change.shift / WORD << 16 | change.word) %
						     subject.words.count];
		vec_push(&undo, (struct old_word){ word, *word });
		*word = changed(*word, &change);
	}
	unwind_samples(size == 1);
	while (undo.count--)
		*undo.items[undo.count].word = undo.items[undo.count].value;
	return 0;
}
