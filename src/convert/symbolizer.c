#include "convert/symbolizer.h"

#include "arch/insn.h"
#include "base/hash.h"
#include "native/image_code.h"
#include "native/kernel.h"

enum { MAX_FRAMES_REMEMBERED = 1 << 20 };

struct journal {
	struct writer *writer;
	struct kernel_symbols *kernel;
	struct map frame_by_hash;
	struct map bodies_written; // By the number of native code.
	VEC(uint32_t) stack;
};

struct journal *journal_create(void)
{
	return NEW(struct journal);
}

void journal_destroy(struct journal *journal)
{
	if (journal->kernel)
		kernel_symbols_destroy(journal->kernel);
	map_deinit(&journal->frame_by_hash);
	map_deinit(&journal->bodies_written);
	vec_free(&journal->stack);
	free(journal);
}

void journal_begin(struct journal *journal, struct writer *writer)
{
	journal->writer = writer;
	map_clear(&journal->frame_by_hash);
	map_clear(&journal->bodies_written);
}

static void write_native_call(struct journal *journal, uint32_t caller, uint64_t address, struct image *image,
			      uint64_t elf_vaddr)
{
	AUTO_FREE char *name = image_name_of_entry(image, elf_vaddr);
	if (name)
		writer_add_call(journal->writer, caller, address, name);
}

static void write_native_body(struct journal *journal, struct image *image, const struct code *code,
			      uint32_t number)
{
	if (code->size <= 1 || code->size > CODE_MAX_BYTES || map_find(&journal->bodies_written, number))
		return;
	map_insert(&journal->bodies_written, number);
	AUTO_FREE uint8_t *bytes = xmalloc(code->size);
	if (!image_read(image, code->start, bytes, code->size))
		return;
	writer_add_bytes(journal->writer, number, bytes, code->size);

	AUTO_FREE struct addresses targets =
		insn_outside_targets(HOST_MACHINE, bytes, code->size, code->start);
	vec_for_each(address, &targets)
		write_native_call(journal, number, *address, image, *address);
}

static struct stored_frame code_frame(struct journal *journal, const struct frame *frame,
				      const struct code *code, uint32_t process)
{
	return (struct stored_frame){ STORED_CODE, frame->returns,
				      .subject = writer_add_code(journal->writer, code), .process = process,
				      .position = frame->address - code->start };
}

static struct stored_frame source_frame(struct journal *journal, const struct function *function,
					uint32_t line, const struct tier *tier)
{
	return (struct stored_frame){ STORED_SOURCE, .tier_kind = tier->kind,
				      .subject = writer_add_function(journal->writer, function),
				      .tier_name = writer_add_string(journal->writer, tier->name),
				      .position = line };
}

static struct stored_frame native_frame(struct journal *journal, const struct frame *frame)
{
	const struct code *code = image_code_at(frame->image, frame->address - frame->returns);
	struct stored_frame stored = code_frame(journal, frame, code, 0);

	// Only code that was itself running is worth its bytes.
	if (!frame->returns)
		write_native_body(journal, frame->image, code, stored.subject);
	return stored;
}

static struct stored_frame store_frame(struct journal *journal, const struct frame *frame, uint32_t process)
{
	switch (frame->kind) {
	case FRAME_NATIVE:
		return native_frame(journal, frame);
	case FRAME_KERNEL:
		journal->kernel = journal->kernel ?: kernel_symbols_load();
		return source_frame(journal,
				    kernel_function_at(journal->kernel, frame->address - frame->returns), 0,
				    &(struct tier){ CODE_KERNEL });
	case FRAME_CODE:
		return code_frame(journal, frame, frame->code, process);
	case FRAME_SOURCE:
		return source_frame(journal, frame->function, frame->line, &frame->tier);
	default:
		return (struct stored_frame){
			STORED_GENERATED, frame->returns,
			.subject = frame->code ? writer_add_code(journal->writer, frame->code) : 0,
			.process = process, .position = frame->address
		};
	}
}

static uint64_t hash_frame(const struct frame *frame, uint32_t process)
{
	uint64_t key[6] = { map_pair(frame->kind, frame->returns), frame->address };
	if (frame->kind == FRAME_NATIVE) {
		key[2] = image_serial(frame->image);
	} else if (frame->kind == FRAME_SOURCE) {
		key[1] = frame->line;
		key[2] = frame->function->shared.serial;
		memcpy(&key[3], &frame->tier, sizeof(frame->tier));
	} else if (frame->kind != FRAME_KERNEL) {
		key[2] = frame->code ? frame->code->shared.serial : 0;
		key[3] = process;
	}
	return hash_bytes(key, sizeof(key), 0);
}

static uint32_t write_frame(struct journal *journal, const struct frame *frame, uint32_t process)
{
	if (journal->frame_by_hash.count == MAX_FRAMES_REMEMBERED)
		map_clear(&journal->frame_by_hash);
	struct map_entry *entry = map_insert(&journal->frame_by_hash, hash_frame(frame, process));
	if (!entry->value) {
		struct stored_frame stored = store_frame(journal, frame, process);
		entry->value = writer_add_frame(journal->writer, &stored);
	}
	return (uint32_t)entry->value;
}

static void write_sample(struct journal *journal, const struct finding *finding, const struct frame *frames)
{
	const struct found_sample *sample = &finding->sample;
	journal->stack.count = 0;
	for (uint32_t i = sample->frame_count; i-- > 0;)
		vec_push(&journal->stack,
			 write_frame(journal, &frames[sample->first_frame + i], finding->process));

	struct stored_sample stored = {
		.time_ns = sample->time_ns,
		.weight = sample->weight,
		.thread = sample->thread,
		.stack = writer_add_stack(journal->writer, journal->stack.items, journal->stack.count),
		.witness = sample->has_witness ? writer_add_witness(journal->writer, sample->witness) : 0,
		.witness_delay_us = sample->witness_delay_us,
		.stream = (uint16_t)sample->stream,
		.flags = (sample->waiting ? SAMPLE_WAITING : 0) |
			 (sample->witness_is_later ? SAMPLE_WITNESS_IS_LATER : 0),
	};
	writer_add_sample(journal->writer, &stored);
}

static void write_call(struct journal *journal, const struct finding *finding)
{
	const struct found_call *call = &finding->call;
	uint32_t caller = writer_add_code(journal->writer, call->caller);
	if (finding->text)
		writer_add_call(journal->writer, caller, call->address, finding->text);
	else
		write_native_call(journal, caller, call->address, call->image, call->elf_vaddr);
}

void journal_write(struct journal *journal, const struct findings *findings, struct writer *last_period)
{
	struct writer *writer = journal->writer;
	vec_for_each(finding, &findings->list) {
		switch (finding->kind) {
		case FINDING_STREAM:
			writer_add_stream(writer, finding->stream.number, &finding->stream.description);
			break;
		case FINDING_PROCESS:
			writer_add_process(writer, finding->process, finding->task.id, finding->text,
					   finding->task.container ?: "");
			break;
		case FINDING_THREAD:
			writer_add_thread(writer, finding->task.number, finding->process, finding->task.id,
					  finding->text);
			break;
		case FINDING_SAMPLE:
			write_sample(journal, finding, findings->frames.items);
			break;
		case FINDING_CLAIM:
			if (last_period || !finding->for_last_period)
				writer_add_claim(finding->for_last_period ? last_period : writer,
						 finding->process, &finding->claim);
			break;
		case FINDING_CALL:
			write_call(journal, finding);
			break;
		case FINDING_NOTE:
			writer_add_note(writer, finding->level, finding->text);
			break;
		case FINDING_COUNT:
			writer_add_count(writer, finding->text, finding->amount);
			break;
		}
	}
}
