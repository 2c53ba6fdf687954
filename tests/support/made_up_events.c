/*
 * Writes a recording of several events and markers, whose every figure is known, to standard output.
 * Usage: made_up_events [fixed | lossy | stackless]
 */
#include <elf.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/marker_kinds.h"
#include "base/text.h"
#include "recording/writer.h"

enum { ALLOC, CPU, LOCK, OFF_CPU, PROBE, JIT };
enum { PROCESS = 1, MAIN = 1, WORKER };

#define START_NS NS_PER_S
#define LABELS(...) \
	writer_add_labels(writer, (struct label[]){ __VA_ARGS__ }, \
			  sizeof((struct label[]){ __VA_ARGS__ }) / sizeof(struct label))

static struct writer *writer;

/* "Shop.pack:12" is Java, "[class X]" a leaf, "schedule" the kernel, and any other name is in libc. */
static uint32_t add_frame(char *text)
{
	const char *name = *text == '[' ? TAKE(text) : strsep(&text, ":");
	const char *file = !text ? NULL : text_after(name, "Shop.") ? "Shop.java" : "Library.java";
	enum code_kind kind = text ? CODE_OPTIMIZED : *name == '[' ? CODE_UNKNOWN : CODE_NATIVE;
	if (strcmp(name, "schedule") == 0)
		kind = CODE_KERNEL;
	SCOPED(function) function =
		function_create(name, file, 0, kind == CODE_NATIVE ? "/lib/libc.so.6" : NULL);
	return writer_add_frame(writer,
				&(struct stored_frame){ STORED_SOURCE, .tier_kind = kind,
							.subject = writer_add_function(writer, function),
							.position = text ? strtoul(text, NULL, 10) : 0 });
}

static uint32_t add_stack(const char *frames)
{
	AUTO_FREE char *copy = xstrdup(frames);
	AUTO_VEC(uint32_t) numbers = { 0 };
	for (char *rest = copy, *frame; (frame = strsep(&rest, ";"));)
		vec_push(&numbers, add_frame(frame));
	return writer_add_stack(writer, numbers.items, numbers.count);
}

/* Spreads @p count samples over the recording's one second. */
static void add_samples(uint16_t stream, uint32_t thread, unsigned count, uint64_t weight, const char *frames,
			uint32_t labels)
{
	uint16_t flags = stream == LOCK || stream == OFF_CPU ? SAMPLE_WAITING : 0;
	uint32_t stack = add_stack(frames);
	for (unsigned i = 0; i < count; i++)
		writer_add_sample(writer,
				  &(struct stored_sample){ START_NS + i * NS_PER_S / count, weight, thread,
							   stack, .labels = labels, stream, flags });
}

static void add_marker(const char *kind, uint64_t at_ms, uint64_t length_ms, const char *frames,
		       uint32_t labels)
{
	writer_add_marker(
		writer, &(struct stored_marker){ START_NS + at_ms * NS_PER_MS, length_ms * NS_PER_MS,
						 writer_add_string(writer, kind), PROCESS, frames ? MAIN : 0,
						 labels, frames ? add_stack(frames) : 0 });
}

static void add_streams(void)
{
	static const struct stream streams[] = {
		[ALLOC] = { STREAM_ALLOCATION, "alloc", "perf" },
		[CPU] = { STREAM_CPU, "cpu-clock", "perf", 1000 },
		[LOCK] = { STREAM_LOCK, "lock", "stop" },
		[OFF_CPU] = { STREAM_OFF_CPU, "off-cpu", "perf" },
		[PROBE] = { STREAM_COUNT, "probe:never", "perf" },
		[JIT] = { STREAM_COUNT, "jit", "perf" },
	};
	for (uint32_t i = 0; i < ARRAY_SIZE(streams); i++)
		writer_add_stream(writer, i, &streams[i]);
}

/* Of each event, the stack with the most samples is not the one with the most weight. */
static void add_all_samples(bool is_fixed)
{
	add_samples(CPU, MAIN, 700, NS_PER_MS, "Shop.main:3;Shop.price:8", 0);
	add_samples(CPU, MAIN, 300, NS_PER_MS, "Shop.main:4;Shop.pack:12", 0);

	add_samples(ALLOC, MAIN, is_fixed ? 20 : 200, 3000000,
		    "Shop.main:4;Shop.pack:12;java.util.Arrays.copyOf:90;[class byte[]]",
		    LABELS({ LABEL_CLASS, "byte[]" }));
	add_samples(ALLOC, WORKER, 300, 1000000, "Shop.work:20;Shop.order:24;[class Shop$Order]",
		    LABELS({ LABEL_CLASS, "Shop$Order" }));
	add_samples(ALLOC, WORKER, 100, 1000000, "[broken];Shop.order:25", 0);

	const char *park = "Shop.work:21;Shop.book:30;jdk.internal.misc.Unsafe.park:0;[lock ReentrantLock]";
	add_samples(LOCK, WORKER, 3, 100 * NS_PER_MS, "Shop.work:22;Shop.pay:34;[lock Shop$Ledger]",
		    LABELS({ LABEL_LOCK, "Shop$Ledger" }, { LABEL_HOLDER, "a\033b" }));
	add_samples(LOCK, WORKER, 10, 10 * NS_PER_MS, park, LABELS({ LABEL_LOCK, "ReentrantLock" }));

	add_samples(OFF_CPU, WORKER, 4, 200 * NS_PER_MS, "Shop.work:23;Shop.fetch:40;read;schedule",
		    LABELS({ LABEL_WAIT, "blocked" }));
	add_samples(OFF_CPU, WORKER, 10, 900 * NS_PER_MS, "java.lang.Thread.run:5;futex;schedule",
		    LABELS({ LABEL_WAIT, "blocked" }));
	add_samples(OFF_CPU, MAIN, 100, 2 * NS_PER_MS, "Shop.main:3;Shop.price:8",
		    LABELS({ LABEL_WAIT, "queueing" }));
}

static void add_all_markers(void)
{
	uint32_t young = LABELS({ LABEL_REASON, "Allocation Failure" }, { LABEL_COLLECTOR, "Copy" });
	add_marker(MARKER_GC, 100, 5, NULL, young);
	add_marker(MARKER_GC, 600, 30, NULL,
		   LABELS({ LABEL_REASON, "Allocation Failure" }, { LABEL_COUNT, "3" }));
	for (unsigned i = 0; i < 2; i++)
		add_marker(MARKER_DEOPT, 200 + 500 * i, 0, "Shop.main:3;Shop.price:9",
			   LABELS({ LABEL_REASON, "unstable_if" }));
	add_marker(MARKER_NOT_INLINED, 300, 0, "Shop.price:8;Shop.tax:0",
		   LABELS({ LABEL_REASON, "hot method too big" }, { LABEL_SIZE, "348" },
			  { LABEL_LIMIT, "325" }));
}

int main(int argc, char **argv)
{
	const char *variant = argc > 1 ? argv[1] : "";
	writer = writer_create(
		STDOUT_FILENO, "the output",
		&(struct run_info){ START_NS, 1700000000 * NS_PER_S, EM_X86_64, "shop", "host", "6.1", "0" });
	add_streams();
	writer_add_process(writer, PROCESS, 100, "shop", "");
	writer_add_thread(writer, MAIN, PROCESS, 100, "main");
	writer_add_thread(writer, WORKER, PROCESS, 101, "worker");
	add_all_samples(strcmp(variant, "fixed") == 0);
	if (strcmp(variant, "stackless") == 0)
		add_samples(OFF_CPU, WORKER, 20, NS_PER_MS, "[unknown]", LABELS({ LABEL_WAIT, "blocked" }));
	add_all_markers();
	if (strcmp(variant, "lossy") == 0)
		writer_add_count(writer, COUNTER_LOST, 1714); // As many as it has, but for locks.
	writer_add_end(writer, START_NS + NS_PER_S);
	SCOPED(error) err = writer_flush(writer);
	writer_destroy(writer);
	return err != NULL;
}
