#include "convert/symbolizer.h"

#include "arch/insn.h"
#include "base/cache.h"
#include "base/hash.h"
#include "base/prefetch.h"
#include "native/image_code.h"
#include "native/kernel.h"
#include "source_map/mapper.h"

enum { MAX_FRAMES_REMEMBERED = 1 << 20, RECENT_STACKS = 1 << 15 };

struct recent_stack {
	uint64_t hash;
	uint32_t number;
};

struct symbolizer {
	struct writer *writer;
	struct kernel_symbols *kernel;
	struct source_mapper *mapper;
	struct map frame_by_hash;
	uint64_t frames_since_ns; // The clock of the images, which hear of a frame only once in each such
				  // span.
	struct cache script_code_by_serial; // The numbers of code that source maps were tried on.
	struct cache bodies_written; // By the number of native code.
	VEC(uint32_t) stack;
	VEC(uint64_t) stack_hashes; // From the root to each frame.
	struct recent_stack
		*recent_stacks; // By their hashes. A sample's callers then take one lookup in all.
};

struct symbolizer *symbolizer_create(void)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	symbolizer->mapper = source_mapper_create(NULL);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (symbolizer->kernel)
		kernel_symbols_destroy(symbolizer->kernel);
	source_mapper_destroy(symbolizer->mapper);
	map_deinit(&symbolizer->frame_by_hash);
	cache_clear(&symbolizer->script_code_by_serial, &cache_of_values);
	cache_clear(&symbolizer->bodies_written, &cache_of_values);
	vec_free(&symbolizer->stack);
	vec_free(&symbolizer->stack_hashes);
	free(symbolizer->recent_stacks);
	free(symbolizer);
}

static void write_map_note(void *writer, const struct script *script, bool is_warning, const char *text)
{
	writer_add_script_note(writer, script, is_warning ? NOTE_WARNING : NOTE_INFO, text);
}

static void write_source_line(void *writer, const char *file, uint32_t line, const char *text)
{
	writer_add_source_line(writer, file, line, text);
}

static void forget_frames(struct symbolizer *symbolizer)
{
	map_deinit(&symbolizer->frame_by_hash);
	symbolizer->frames_since_ns = 0;
	free(symbolizer->recent_stacks);
	symbolizer->recent_stacks = xcalloc(RECENT_STACKS, sizeof(*symbolizer->recent_stacks));
	source_mapper_begin(symbolizer->mapper, (struct mapper_listener){ write_map_note, write_source_line,
									  symbolizer->writer });
}

/* All frames go, so that the writer is asked again for what is still in use, and keeps it. */
static void expire(struct symbolizer *symbolizer, uint64_t time_ns)
{
	if (!writer_expire(symbolizer->writer, time_ns))
		return;
	forget_frames(symbolizer);
	cache_expire(&symbolizer->script_code_by_serial, &cache_of_values, time_ns);
	cache_expire(&symbolizer->bodies_written, &cache_of_values, time_ns);
}

void symbolizer_begin(struct symbolizer *symbolizer, struct writer *writer)
{
	symbolizer->writer = writer;
	forget_frames(symbolizer);
	cache_clear(&symbolizer->script_code_by_serial, &cache_of_values);
	cache_clear(&symbolizer->bodies_written, &cache_of_values);
}

static uint32_t write_code(struct symbolizer *symbolizer, const struct code *code)
{
	const struct map_entry *known = cache_find(&symbolizer->script_code_by_serial, code->shared.serial);
	if (known)
		return (uint32_t)known->value;
	if (code->tier.kind < CODE_INTERPRETED || !code_has_columns(code))
		return writer_add_code(symbolizer->writer, code);

	SCOPED(code) mapped = source_mapper_code(symbolizer->mapper, code);
	uint32_t number = writer_add_code(symbolizer->writer, mapped ?: code);
	if (mapped && code->bytes)
		writer_add_bytes(symbolizer->writer, number, code->bytes, code->size);
	if (cache_count(&symbolizer->script_code_by_serial) == MAX_FRAMES_REMEMBERED)
		cache_clear(&symbolizer->script_code_by_serial, &cache_of_values);
	cache_insert(&symbolizer->script_code_by_serial, code->shared.serial)->value = number;
	return number;
}

static void write_native_call(struct symbolizer *symbolizer, uint32_t caller, uint64_t address,
			      struct image *image, uint64_t elf_vaddr)
{
	AUTO_FREE char *name = image_name_of_entry(image, elf_vaddr);
	if (name)
		writer_add_call(symbolizer->writer, caller, address, name);
}

static void write_native_body(struct symbolizer *symbolizer, struct image *image, const struct code *code,
			      uint32_t number)
{
	if (code->size <= 1 || code->size > CODE_MAX_BYTES || cache_find(&symbolizer->bodies_written, number))
		return;
	cache_insert(&symbolizer->bodies_written, number);
	AUTO_FREE uint8_t *bytes = xmalloc(code->size);
	if (!image_read(image, code->start, bytes, code->size))
		return;
	writer_add_bytes(symbolizer->writer, number, bytes, code->size);

	AUTO_FREE struct addresses targets =
		insn_outside_targets(HOST_MACHINE, bytes, code->size, code->start);
	vec_for_each(address, &targets)
		write_native_call(symbolizer, number, *address, image, *address);
}

static struct stored_frame code_frame(struct symbolizer *symbolizer, const struct frame *frame,
				      const struct code *code, uint32_t process)
{
	return (struct stored_frame){ STORED_CODE, frame->returns, .subject = write_code(symbolizer, code),
				      .process = process, .position = frame->address - code->start };
}

static struct stored_frame source_frame(struct symbolizer *symbolizer, const struct frame *frame)
{
	struct source_position at = source_mapper_position(
		symbolizer->mapper, (struct source_position){ frame->function, frame->line, frame->column });
	return (struct stored_frame){ STORED_SOURCE,
				      .tier_kind = frame->tier.kind,
				      .subject = writer_add_function(symbolizer->writer, at.function),
				      .tier_name = writer_add_string(symbolizer->writer, frame->tier.name),
				      .position = at.line,
				      .column = at.column };
}

static struct stored_frame native_frame(struct symbolizer *symbolizer, const struct frame *frame)
{
	const struct code *code =
		image_code_at(frame->image, frame->address - frame->returns, symbolizer->frames_since_ns);
	struct stored_frame stored = code_frame(symbolizer, frame, code, 0);

	// Only code that was itself running is worth its bytes.
	if (!frame->returns)
		write_native_body(symbolizer, frame->image, code, stored.subject);
	return stored;
}

static struct stored_frame store_frame(struct symbolizer *symbolizer, const struct frame *frame,
				       uint32_t process)
{
	switch (frame->kind) {
	case FRAME_NATIVE:
		return native_frame(symbolizer, frame);
	case FRAME_CODE:
		return code_frame(symbolizer, frame, frame->code, process);
	case FRAME_SOURCE:
		return source_frame(symbolizer, frame);
	default:
		return (struct stored_frame){
			STORED_GENERATED, frame->returns,
			.subject = frame->code ? writer_add_code(symbolizer->writer, frame->code) : 0,
			.process = process, .position = frame->address
		};
	}
}

static uint64_t hash_frame(const struct frame *frame, uint32_t process, uint64_t seed)
{
	uint64_t key[6] = { map_pair(frame->kind, frame->returns), frame->address };
	if (frame->kind == FRAME_NATIVE) {
		key[2] = image_serial(frame->image);
	} else if (frame->kind == FRAME_SOURCE) {
		key[1] = map_pair(frame->line, frame->column);
		key[2] = frame->function->shared.serial;
		memcpy(&key[3], &frame->tier, sizeof(frame->tier));
	} else {
		key[2] = frame->code ? frame->code->shared.serial : 0;
		key[3] = process;
	}
	return hash_bytes(key, sizeof(key), seed);
}

static uint32_t write_frame(struct symbolizer *symbolizer, const struct frame *frame, uint32_t process)
{
	if (symbolizer->frame_by_hash.count == MAX_FRAMES_REMEMBERED)
		map_clear(&symbolizer->frame_by_hash);
	struct map_entry *entry = map_insert(&symbolizer->frame_by_hash, hash_frame(frame, process, 0));
	if (!entry->value) {
		struct stored_frame stored = store_frame(symbolizer, frame, process);
		entry->value = writer_add_frame(symbolizer->writer, &stored);
	}
	return (uint32_t)entry->value;
}

/* By its function and not by its address, where other code may be by the next sample. */
static uint32_t write_kernel_frame(struct symbolizer *symbolizer, const struct frame *frame, uint64_t time_ns)
{
	symbolizer->kernel = symbolizer->kernel ?: kernel_symbols_load();
	struct function *function =
		kernel_function_at(symbolizer->kernel, frame->address - frame->returns, time_ns);
	return write_frame(symbolizer,
			   &(struct frame){ FRAME_SOURCE, .function = function, .tier = { CODE_KERNEL } }, 0);
}

static struct recent_stack *recent_stack(const struct symbolizer *symbolizer, uint64_t hash)
{
	return &symbolizer->recent_stacks[hash % RECENT_STACKS];
}

/* @return How many frames from the root on are a recent stack. The kernel's never are. */
static size_t find_recent_stack(struct symbolizer *symbolizer, const struct frame *frames, size_t count,
				uint32_t process)
{
	__auto_type hashes = &symbolizer->stack_hashes;
	hashes->count = 0;
	for (uint64_t hash = 0; count-- > 0 && frames[count].kind != FRAME_KERNEL;)
		vec_push(hashes, hash = hash_frame(&frames[count], process, hash));
	size_t depth = hashes->count;
	while (depth && recent_stack(symbolizer, hashes->items[depth - 1])->hash != hashes->items[depth - 1])
		depth--;
	return depth;
}

static uint32_t write_stack(struct symbolizer *symbolizer, const struct frame *frames, size_t count,
			    uint32_t process, uint64_t time_ns)
{
	expire(symbolizer, time_ns);
	symbolizer->frames_since_ns = symbolizer->frames_since_ns ?: time_ns;
	size_t known = find_recent_stack(symbolizer, frames, count, process);
	const uint64_t *hashes = symbolizer->stack_hashes.items;
	symbolizer->stack.count = 0;
	for (size_t i = count - known; i-- > 0;)
		vec_push(&symbolizer->stack, frames[i].kind == FRAME_KERNEL
						     ? write_kernel_frame(symbolizer, &frames[i], time_ns)
						     : write_frame(symbolizer, &frames[i], process));
	uint32_t callers = known ? recent_stack(symbolizer, hashes[known - 1])->number : 0;
	uint32_t stack =
		writer_extend_stack(symbolizer->writer, callers, symbolizer->stack.items, count - known);
	for (size_t i = known; i < symbolizer->stack_hashes.count; i++)
		*recent_stack(symbolizer, hashes[i]) =
			(struct recent_stack){ hashes[i], symbolizer->stack.items[i - known] };
	return stack;
}

static void write_sample(struct symbolizer *symbolizer, const struct batch_record *record,
			 const struct frame *frames)
{
	const struct sample_record *sample = &record->sample;

	// The next sample's frames follow, and are read backwards.
	prefetch(&frames[sample->first_frame + sample->frame_count], sample->frame_count * sizeof(*frames));
	uint32_t stack = write_stack(symbolizer, &frames[sample->first_frame], sample->frame_count,
				     record->process, sample->time_ns);
	struct stored_sample stored = {
		.time_ns = sample->time_ns,
		.weight = sample->weight,
		.thread = sample->thread,
		.stack = stack,
		.witness = sample->has_witness ? writer_add_witness(symbolizer->writer, sample->witness) : 0,
		.witness_delay_us = sample->witness_delay_us,
		.labels = writer_add_labels(symbolizer->writer, record->labels.items, record->labels.count),
		.stream = (uint16_t)sample->stream,
		.flags = (sample->waiting ? SAMPLE_WAITING : 0) |
			 (sample->witness_is_later ? SAMPLE_WITNESS_IS_LATER : 0),
	};
	writer_add_sample(symbolizer->writer, &stored);
}

static void write_marker(struct symbolizer *symbolizer, const struct batch_record *record)
{
	struct writer *writer = symbolizer->writer;
	struct stored_marker marker = record->marker.stored;
	const struct frames *frames = &record->marker.frames;
	if (frames->count)
		marker.stack = write_stack(symbolizer, frames->items, frames->count, record->process,
					   marker.time_ns);
	marker.kind = writer_add_string(writer, record->text);
	marker.labels = writer_add_labels(writer, record->labels.items, record->labels.count);
	writer_add_marker(writer, &marker);
}

static void write_call(struct symbolizer *symbolizer, const struct batch_record *record)
{
	const struct call_record *call = &record->call;
	uint32_t caller = write_code(symbolizer, call->caller);
	if (record->text)
		writer_add_call(symbolizer->writer, caller, call->address, record->text);
	else
		write_native_call(symbolizer, caller, call->address, call->image, call->elf_vaddr);
}

void symbolizer_write(struct symbolizer *symbolizer, const struct record_batch *records,
		      struct writer *last_period)
{
	struct writer *writer = symbolizer->writer;
	vec_for_each(record, &records->list) {
		switch (record->kind) {
		case BATCH_STREAM:
			writer_add_stream(writer, record->stream.number, &record->stream.description);
			break;
		case BATCH_PROCESS:
			writer_add_process(writer, record->process, record->task.id, record->text,
					   record->task.container ?: "");
			break;
		case BATCH_THREAD:
			writer_add_thread(writer, record->task.number, record->process, record->task.id,
					  record->text);
			break;
		case BATCH_SAMPLE:
			write_sample(symbolizer, record, records->frames.items);
			break;
		case BATCH_MARKER:
			write_marker(symbolizer, record);
			break;
		case BATCH_CLAIM:
			if (last_period || !record->for_last_period)
				writer_add_claim(record->for_last_period ? last_period : writer,
						 record->process, &record->claim);
			break;
		case BATCH_CALL:
			write_call(symbolizer, record);
			break;
		case BATCH_NOTE:
			writer_add_note(writer, record->level, record->text);
			break;
		case BATCH_COUNT:
			writer_add_count(writer, record->text, record->amount);
			break;
		}
	}
}
